"""Which of a directory's files are input."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from streamw2v.errors import Streamw2vError
from streamw2v.sources.reading import CHUNK_BYTES, OPENING_BYTES, FileReader, Identity, identity

IsExcluded = Callable[[str], bool]  # of a directory

# Those that text has no use for. A run of them counts once, as a log may have a hole of zeros.
_CONTROLS = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]+")
_NULLS = re.compile(rb"\0+")

log = logging.getLogger(__name__)


def walk(root: str, is_excluded: IsExcluded) -> Iterator[tuple[str, list[str] | OSError]]:
    """Each directory from `root` down, with its files in the order of their names.

    Leaves out what is hidden, links to directories, and all but regular files and links to them.
    """
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(".")]
        except OSError as error:
            yield folder, error
            continue
        files, below = [], []
        for entry in sorted(entries, key=lambda entry: entry.name):
            with suppress(OSError):  # a loop of links
                if entry.is_dir(follow_symlinks=False):
                    below.append(os.path.normpath(entry.path))
                elif entry.is_file():
                    files.append(os.path.normpath(entry.path))
        yield folder, files
        folders += [path for path in reversed(below) if not is_excluded(path)]


def own_output() -> set[Identity]:
    """The files that this process prints to, which it must not read back."""
    found = set()
    for stream in filter(None, [sys.__stdout__, sys.__stderr__]):
        with suppress(OSError, ValueError):
            found.add(identity(os.fstat(stream.fileno())))
    return found


def is_binary(reader: FileReader) -> bool:
    """Goes by the file's start, or by what follows a hole of zeros there."""
    sample = reader.opening.lstrip(b"\0")
    if len(sample) < len(reader.opening) and not reader.compressed:
        sample = _after_hole(reader.path)
    if not sample:
        return bool(reader.opening)
    controls = len(_CONTROLS.findall(sample))
    return len(_NULLS.findall(sample)) > 1 or 20 * controls > max(len(sample), 100)


def _after_hole(path: str) -> bytes:
    """copytruncate leaves one under a program that does not write in append mode."""
    with suppress(OSError), Path(path).open("rb", buffering=0) as file:
        file.seek(0, os.SEEK_DATA)
        return file.read(CHUNK_BYTES).lstrip(b"\0")[:OPENING_BYTES]
    return b""


def unreadable(name: str, error: OSError) -> Streamw2vError:
    return Streamw2vError(f"Cannot read {name} ({error.strerror}); check its path and permissions.")


def report_skipped(path: str, error: Exception | None = None) -> None:
    """With no error, because it is binary."""
    if isinstance(error, OSError):
        log.warning("Skipped %s: it cannot be read (%s).", path, error.strerror)
    elif error:
        log.warning("%s", error)
    else:
        log.info("Skipped %s: it is binary, or in an encoding that needs --encoding.", path)
