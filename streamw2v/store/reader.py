"""Reads a model directory, with no lock, while a trainer may be saving and pruning it."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from streamw2v.errors import Streamw2vError
from streamw2v.store import layout
from streamw2v.store.files import DamagedError, read_array, read_manifest

log = logging.getLogger(__name__)


class NoModelError(Streamw2vError):
    """The directory holds no checkpoint."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    version: int
    saved_at: float  # seconds since 1970
    manifest: dict[str, Any]
    arrays: dict[str, np.ndarray]  # read-only maps


class ModelDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def versions(self) -> list[int]:
        """Oldest first, and empty if there is no model yet."""
        return layout.numbers(self.path, layout.CHECKPOINT)

    def folder(self, version: int) -> Path:
        return layout.numbered(self.path, layout.CHECKPOINT, version)

    def open(self, names: Collection[str] | None = None) -> Checkpoint:
        """The newest checkpoint whose named arrays, or all, are intact.

        A name that the model has no array for is left out of `arrays`.
        """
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
        return Checkpoint(version, manifest["saved_at"], manifest, arrays)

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
