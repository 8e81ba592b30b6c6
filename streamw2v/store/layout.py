"""The names in a model directory. docs/checkpoints.md describes the format."""

import os
import re
from pathlib import Path

FORMAT_VERSION = 2

MANIFEST = "manifest.msgpack"
LOCK = "streamw2v.lock"
SET_ASIDE = "set-aside"
CHECKPOINT = "checkpoint-"
JOURNAL = "journal-"
PRIVATE = ".private"
REQUESTS = "requests"
LAST_VERSION = "last-version-"
TEMPORARY = ".tmp-checkpoint-"

# Any other array may hold the user's recent text, and is for the owner's eyes only.
PUBLIC_ARRAYS = frozenset(
    ["words", "counts", "vectors", "norms", "admitted_at", "outputs", "centre", "scores",
     "phrases", "phrase_counts", "phrase_scores", "new_rows", "counted_rows", "trained_rows"]
)  # fmt: skip


def numbered(directory: Path, prefix: str, version: int) -> Path:
    return directory / f"{prefix}{version:08}"


def numbers(directory: Path, prefix: str) -> list[int]:
    """The versions that stand after `prefix` in the directory's names, oldest first."""
    pattern = re.compile(re.escape(prefix) + "([0-9]{8}|[1-9][0-9]{8,})")
    try:
        names = [entry.name for entry in directory.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(int(found[1]) for name in names if (found := pattern.fullmatch(name)))


def sync(path: Path) -> None:
    """Make a file's content, or a directory's new and renamed entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
