"""Reads a model directory, with no lock, while a trainer may be saving and pruning it."""

import logging
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamw2v.errors import Streamw2vError
from streamw2v.store import layout
from streamw2v.store.files import DamagedError, is_intact, read_array, read_manifest
from streamw2v.store.journal import Place, read_entries, updated
from streamw2v.store.published import PHRASE_ARRAYS, PHRASE_SOURCES, Patching

ATTEMPTS = 2  # checkpoints that come faster than that leave little in the journal

log = logging.getLogger(__name__)


class NoModelError(Streamw2vError):
    """The directory holds no checkpoint."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A saved model. `open` brings its manifest and published arrays up to the journal's end."""

    version: int
    manifest: dict[str, Any]
    arrays: dict[str, np.ndarray]  # not to be changed
    journal_end: Place
    checkpoint_saved_at: float  # seconds since 1970, like all times here
    words_changed_at: float = 0.0  # when the journal last gave a word its first vector

    @property
    def saved_at(self) -> float:
        return float(self.manifest["saved_at"])


class ModelDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def versions(self) -> list[int]:
        """Oldest first, and empty if there is no model yet."""
        return layout.numbers(self.path, layout.CHECKPOINT)

    def folder(self, version: int) -> Path:
        return layout.numbered(self.path, layout.CHECKPOINT, version)

    def open(self, names: Collection[str] | None = None) -> Checkpoint:
        """The model as it was last saved, with the named arrays or all.

        A name that the model has no array for is left out of `arrays`.
        """
        if names is not None and PHRASE_ARRAYS.intersection(names):
            names = PHRASE_SOURCES.union(names)
        return self.with_journal(lambda: self.advance(self.newest_checkpoint(names)))

    def with_journal[Result](self, read: Callable[[], Result]) -> Result:
        """Calls `read` again if a checkpoint came meanwhile, since that deletes the journal."""
        for _ in range(ATTEMPTS):
            newest, result = self.versions()[-1:], read()
            if self.versions()[-1:] == newest:
                break
        return result

    def advance(self, state: Checkpoint) -> Checkpoint:
        """`state` with the journal entries that it lacks. It is not changed itself."""
        manifest, end, changed_at = state.manifest, state.journal_end, state.words_changed_at
        patching = None
        for entry, end in read_entries(self.path, state.journal_end, private=False):  # noqa: B007
            patching = patching or Patching(state.arrays, manifest["settings"]["max_vocab"])
            manifest = updated(manifest, entry)
            if patching.apply(entry.arrays):
                changed_at = manifest["saved_at"]
        if patching is None:
            return state
        arrays = patching.result(manifest["vocabulary_size"])
        return replace(
            state, manifest=manifest, arrays=arrays, journal_end=end, words_changed_at=changed_at
        )

    def newest_checkpoint(self, names: Collection[str] | None = None) -> Checkpoint:
        """The newest whose named arrays, or all, are intact, without the journal."""
        damaged: dict[int, str] = {}
        while untried := [version for version in self.versions() if version not in damaged]:
            version = untried[-1]
            try:
                checkpoint = self.read(version, names)
            except DamagedError as damage:
                if version in self.versions():  # or else it was pruned, and a newer one is there
                    damaged[version] = f"{self.folder(version)} is damaged ({damage})"
                continue
            for problem in damaged.values():
                log.warning("%s; using checkpoint %d instead.", problem, version)
            return checkpoint
        if damaged:
            raise Streamw2vError(
                f"{damaged[max(damaged)]} and no other checkpoint is intact; "
                "restore a backup, or start over with `streamw2v train --fresh`."
            )
        raise NoModelError(self._why_empty())

    def read(self, version: int, names: Collection[str] | None = None) -> Checkpoint:
        """That checkpoint, or DamagedError."""
        folder = self.folder(version)
        try:
            manifest = read_manifest(folder / layout.MANIFEST)
            if manifest["format_version"] > layout.FORMAT_VERSION:
                raise Streamw2vError(
                    f"{self.path} has checkpoint format {manifest['format_version']} and this "
                    f"streamw2v reads up to {layout.FORMAT_VERSION}; upgrade streamw2v."
                )
            arrays = {
                name: read_array(folder / f"{name}.npy", checksum)
                for name, checksum in manifest["checksums"].items()
                if names is None or name in names
            }
        except (FileNotFoundError, NotADirectoryError) as error:
            raise DamagedError(f"{Path(error.filename).name} is missing") from error
        return Checkpoint(version, manifest, arrays, Place(version), manifest["saved_at"])

    def is_intact(self, version: int) -> bool:
        try:
            checksums = self.read(version, names=()).manifest["checksums"].items()
            return all(is_intact(self.folder(version) / f"{n}.npy", c) for n, c in checksums)
        except (DamagedError, FileNotFoundError):
            return False

    def _why_empty(self) -> str:
        if self.path.is_file():
            return f"{self.path} is a file, and this command needs a model directory as --model."
        if (self.path / layout.LOCK).exists():
            return f"{self.path} has no checkpoint yet; wait for the trainer to save one."
        if (self.path / layout.MANIFEST).exists():
            return f"{self.path} is one checkpoint; give --model the directory that holds it."
        return (
            f"There is no model in {self.path}; "
            "make one with `streamw2v train`, or name its directory with --model."
        )
