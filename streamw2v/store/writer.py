"""Saves checkpoints so that a crash or a full disk, at any moment, loses none saved before."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamw2v.errors import Streamw2vError
from streamw2v.store import layout
from streamw2v.store.files import DamagedError, write_array, write_manifest
from streamw2v.store.lock import ModelBusyError, locked
from streamw2v.store.reader import Checkpoint, ModelDirectory

__all__ = ["ModelBusyError", "ModelWriter", "SaveError"]

DAY = 24 * 3600
WRITING_THREADS = 6  # they mostly wait for the disk
FOUND_IN_EMPTY_FOLDERS = {"lost+found", ".DS_Store", ".gitkeep", ".gitignore"}

log = logging.getLogger(__name__)


class SaveError(Streamw2vError, OSError):
    """A checkpoint could not be written. Those before it are untouched."""


class ModelWriter:
    """Holds the directory's lock while it is open as a context manager."""

    def __init__(self, path: str | os.PathLike[str], fresh: bool = False) -> None:
        self.directory = ModelDirectory(path)
        self._path = self.directory.path
        self._fresh = fresh
        self._first_version: int | None = None  # checkpoints before it are another model's
        self._daily: int | None = None
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        self._refuse_other_files()
        self._exit.enter_context(locked(self._path))
        self._clear_temporary()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def resume(self) -> Checkpoint | None:
        """The newest intact checkpoint, or None for a new or fresh model."""
        if self._fresh or not self.directory.versions():
            return None
        checkpoint = self.directory.open()
        self._first_version = checkpoint.manifest["first_version"]
        return checkpoint

    def save(
        self,
        manifest: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
        release: Callable[[], None] = lambda: None,
    ) -> int:
        """Return the new version. The arrays must not change until `release` is called."""
        used = self.directory.versions() + layout.numbers(self._path, layout.LAST_VERSION)
        version = max(used, default=0) + 1
        first_version = self._first_version or (version if self._fresh else 1)
        header = {
            "format_version": layout.FORMAT_VERSION,
            "version": version,
            "first_version": first_version,
            "saved_at": time.time(),
        }
        temporary = layout.numbered(self._path, layout.TEMPORARY, version)
        try:
            # 1. Write everything, under a name that readers ignore.
            _write_folder(temporary, {**manifest, **header}, arrays)
            release()
            with ThreadPoolExecutor(WRITING_THREADS) as pool:
                list(pool.map(layout.sync, [*temporary.iterdir(), temporary]))
            # 2. Spend the version, so that deleting the checkpoint cannot bring it back.
            self._spend(version)
            # 3. Publish.
            temporary.rename(self.directory.folder(version))
            layout.sync(self._path)
            if version == 1:
                layout.sync(self._path.resolve().parent)
        except OSError as error:
            raise SaveError(
                f"Cannot save a checkpoint in {self._path} ({error.strerror or error}); "
                "earlier ones are intact, so free some space or check the disk."
            ) from error
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
        self._first_version, self._fresh = first_version, False
        # 4. Only now let older ones go.
        try:
            self._set_aside_before(first_version)
            self._prune()
        except (OSError, Streamw2vError) as error:
            log.warning("Checkpoint %d is saved, but older ones remain: %s", version, error)
        return version

    def discard_older(self) -> None:
        """Delete every checkpoint but the newest."""
        self._delete(self.directory.versions()[:-1])
        layout.sync(self._path)
        if (aside := self._path / layout.SET_ASIDE).exists():
            log.warning("The models in %s are unchanged; delete them if they must go too.", aside)

    def _refuse_other_files(self) -> None:
        if not self._path.exists():
            return
        if self._path.is_dir():
            names = {entry.name for entry in self._path.iterdir()} - FOUND_IN_EMPTY_FOLDERS
            folders = map(self.directory.folder, self.directory.versions())
            if not names or layout.LOCK in names:
                return
            if any((folder / layout.MANIFEST).exists() for folder in folders):
                return
        raise Streamw2vError(
            f"{self._path} exists and is not a streamw2v model; "
            "give --model a new or empty directory."
        )

    def _spend(self, version: int) -> None:
        """The number is an empty file's name, which no crash can leave half written."""
        earlier = layout.numbers(self._path, layout.LAST_VERSION)
        layout.numbered(self._path, layout.LAST_VERSION, version).touch()
        for number in earlier:
            layout.numbered(self._path, layout.LAST_VERSION, number).unlink()

    def _set_aside_before(self, first_version: int) -> None:
        """Inside the directory, which may be a mount point. After a crash, the next save does."""
        if older := [version for version in self.directory.versions() if version < first_version]:
            aside = layout.numbered(self._path / layout.SET_ASIDE, "before-", first_version)
            aside.mkdir(parents=True, exist_ok=True)
            for folder in map(self.directory.folder, older):
                folder.rename(aside / folder.name)
            log.info("The old model is set aside in %s.", aside)

    def _prune(self) -> None:
        """Keep the newest, the intact one before it, and a daily one."""
        older = self.directory.versions()[-2::-1]  # newest first
        if len(older) < 2:
            return
        previous = next(filter(self._is_intact, older), 0)
        rest = [version for version in older if version < previous]
        # The daily one is the oldest of the last 24 hours, or else the newest of the rest.
        choices = [*filter(self._is_recent, reversed(rest)), *rest]
        self._daily = next((v for v in choices if v == self._daily or self._is_intact(v)), None)
        self._delete(version for version in older if version not in (previous, self._daily))

    def _is_intact(self, version: int) -> bool:
        try:
            self.directory.read(version)
        except DamagedError:
            return False
        return True

    def _is_recent(self, version: int) -> bool:
        try:
            return time.time() - self.directory.read(version, names=()).saved_at < DAY
        except DamagedError:
            return False

    def _delete(self, versions: Iterable[int]) -> None:
        for version in versions:  # renamed first, so that no reader finds half a checkpoint
            doomed = layout.numbered(self._path, layout.TEMPORARY, version)
            self.directory.folder(version).rename(doomed)
        self._clear_temporary()

    def _clear_temporary(self) -> None:
        for folder in self._path.glob(f"{layout.TEMPORARY}*"):
            shutil.rmtree(folder, ignore_errors=True)


def _write_folder(
    folder: Path, manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    def write(name: str) -> str:
        private = name not in layout.PUBLIC_ARRAYS
        return write_array(folder / f"{name}.npy", arrays[name], private)

    folder.mkdir()
    names = sorted(arrays, key=lambda name: -arrays[name].nbytes)
    with ThreadPoolExecutor(WRITING_THREADS) as pool:
        checksums = dict(zip(names, pool.map(write, names), strict=True))
    write_manifest(folder / layout.MANIFEST, {**manifest, "checksums": checksums})
