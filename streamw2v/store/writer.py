"""Writes a model directory so that no crash or full disk loses what was saved before."""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamw2v.errors import Streamw2vError
from streamw2v.store import journal, layout
from streamw2v.store.files import DamagedError, Streamed, write_array, write_manifest
from streamw2v.store.journal import Entry, Place
from streamw2v.store.lock import ModelBusyError, locked
from streamw2v.store.owner import Owner
from streamw2v.store.reader import Checkpoint, ModelDirectory

__all__ = ["ModelBusyError", "ModelWriter", "SaveError"]

DAY = 24 * 3600
WRITING_THREADS, SYNCING_THREADS = 3, 8
FOUND_IN_EMPTY_FOLDERS = {"lost+found", ".DS_Store", ".gitkeep", ".gitignore"}

Arrays = Mapping[str, np.ndarray | Streamed]

log = logging.getLogger(__name__)


class SaveError(Streamw2vError, OSError):
    """A checkpoint could not be written. Those before it are untouched."""


class ModelWriter:
    """Holds the directory's lock while it is open as a context manager."""

    def __init__(self, path: str | os.PathLike[str], fresh: bool = False) -> None:
        """A `fresh` one saves a new model, and sets aside the one that is there."""
        self.directory = ModelDirectory(path)
        self._path = self.directory.path
        self.fresh = fresh
        self.first_version = 0  # checkpoints before it are another model's
        self._last_version = 0
        self._daily: int | None = None
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        self._refuse_other_files()
        self._exit.enter_context(locked(self._path))
        self._owner = Owner(self._path)
        self._owner.give([self._path / layout.LOCK])
        self._clear_temporary()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    @property
    def has_model(self) -> bool:
        """Whether there is one to go on with."""
        return not self.fresh and bool(self.directory.versions())

    def go_on_from(self, checkpoint: Checkpoint, journal_end: Place | None = None) -> int:
        """Later saves are of this model. Cuts the journal at its end, and returns its size."""
        self.first_version = checkpoint.manifest["first_version"]
        if journal_end:
            self._last_version = max(journal.segments(self._path), default=0)
            if dropped := journal.cut(self._path, journal_end):
                log.info("The journal's last %s bytes are not used.", f"{dropped:,}")
        return journal.size(self._path)

    def save(self, manifest: Mapping[str, Any], arrays: Arrays) -> int:
        """All the steps of a checkpoint, for arrays that do not change. Returns its version."""
        self.publish(version := self.next_version(), manifest, arrays)
        self.drop_journal_before(version)
        self.prune()
        return version

    def next_version(self) -> int:
        """Above all that a checkpoint or the journal has used."""
        prefixes = layout.CHECKPOINT, layout.LAST_VERSION, layout.JOURNAL
        used = [number for prefix in prefixes for number in layout.numbers(self._path, prefix)]
        return max(self._last_version, *used, 0) + 1

    def publish(
        self, version: int, manifest: Mapping[str, Any], arrays: Arrays,
        release: Callable[[], None] = lambda: None,
    ) -> None:  # fmt: skip
        """Makes a checkpoint durable. The arrays must not change until `release` is called."""
        first_version = self.first_version or (version if self.fresh else 1)
        header = {"format_version": layout.FORMAT_VERSION, "version": version}
        manifest = {"saved_at": time.time(), **manifest, **header, "first_version": first_version}
        temporary = layout.numbered(self._path, layout.TEMPORARY, version)
        try:
            # 1. Write everything, under a name that readers ignore.
            self._write_making_room(temporary, manifest, arrays)
            release()
            files = list(temporary.iterdir())
            self._owner.give(files)
            public = [f for f in files if f.stem in layout.PUBLIC_ARRAYS or f.suffix != ".npy"]
            self._owner.give([temporary, *public], public=True)
            with ThreadPoolExecutor(SYNCING_THREADS) as pool:
                list(pool.map(layout.sync, [*files, temporary]))
            # 2. Spend the version, so that deleting the checkpoint cannot bring it back.
            self._spend(version)
            # 3. Publish.
            temporary.rename(self.directory.folder(version))
            layout.sync(self._path)
            if version == 1:
                layout.sync(self._path.resolve().parent)
        except OSError as error:
            raise self._failure("a checkpoint", error) from error
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
        self.first_version, self.fresh = first_version, False

    def drop_journal_before(self, version: int) -> None:
        """4. Only once that checkpoint is durable. Another model's is set aside with it."""
        with _only_warning():
            self._set_aside_before(self.first_version)
            journal.delete(self._path, [s for s in journal.segments(self._path) if s < version])

    def prune(self) -> None:
        """5. Keeps the newest, the intact one before it, and a daily one.

        None stays that lacks a `forget` which the newest has.
        """
        with _only_warning():
            newest, *older = self._own_versions()[::-1]
            if tainted := [v for v in older if self._forgotten(v) != self._forgotten(newest)]:
                self._delete(tainted)
            if len(older := [version for version in older if version not in tainted]) < 2:
                return
            previous = next(filter(self.directory.is_intact, older), 0)
            rest = [version for version in older if version < previous]
            # The daily one is the oldest of the last 24 hours, or else the newest of the rest.
            choices = [*filter(self._is_recent, reversed(rest)), *rest]
            self._daily = next(
                (v for v in choices if v == self._daily or self.directory.is_intact(v)), None
            )
            self._delete(version for version in older if version not in (previous, self._daily))

    def discard_older(self) -> None:
        """Deletes all that is older than the newest checkpoint, or fails."""
        *older, newest = self.directory.versions()
        journal.delete(self._path, [s for s in journal.segments(self._path) if s < newest])
        self._delete(older)
        layout.sync(self._path)

    def append(self, checkpoint: int, segment: int, entry: Entry) -> int:
        """Adds to the journal that follows `checkpoint`, and returns the entry's size."""
        self._last_version = max(self._last_version, segment)
        try:
            for needed in sorted({checkpoint, segment}.difference(journal.segments(self._path))):
                journal.begin(self._path, needed)
                public, private = journal.parts(self._path, needed)
                self._owner.give([private])
                self._owner.give([public], public=True)
            return journal.append(self._path, segment, entry)
        except OSError as error:
            raise self._failure("the journal", error) from error

    def sync_journal(self) -> None:
        paths = [p for s in journal.segments(self._path) for p in journal.parts(self._path, s)]
        for path in [*paths, self._path] if paths else ():
            with suppress(FileNotFoundError):  # a checkpoint has replaced it
                layout.sync(path)

    def room(self) -> int:
        """The bytes that a checkpoint may take, if all but the newest make way."""
        return self._room_without(self.directory.versions()[:-1])

    def _room_without(self, versions: Iterable[int]) -> int:
        try:
            room = shutil.disk_usage(self._path).free
        except OSError as error:
            raise self._failure("the model", error) from error
        for version in versions:
            with suppress(FileNotFoundError):  # it is being pruned
                room += sum(f.stat().st_size for f in self.directory.folder(version).iterdir())
        return room

    def _failure(self, what: str, error: OSError) -> SaveError:
        return SaveError(
            f"Cannot save {what} in {self._path} ({error.strerror or error}); "
            "what was saved before is intact, so free some space or check the disk."
        )

    def _write_making_room(self, folder: Path, manifest: Mapping[str, Any], arrays: Arrays) -> None:
        """On a full disk the oldest checkpoints go, but only if that leaves enough room."""
        while True:
            try:
                return _write_folder(folder, manifest, arrays)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                shutil.rmtree(folder, ignore_errors=True)
                needed = sum(array.nbytes for array in arrays.values())
                versions = self.directory.versions()
                kept = next(filter(self.directory.is_intact, reversed(versions)), 0)
                spare = [version for version in versions if version < kept]
                if not spare or self._room_without(spare) < needed:
                    raise
                log.warning("The disk is full, so checkpoint %d makes room.", spare[0])
                self._delete(spare[:1])

    def _own_versions(self) -> list[int]:
        return [v for v in self.directory.versions() if v >= self.first_version]

    def _forgotten(self, version: int) -> object:
        """What tells checkpoints with different forgotten words apart."""
        try:
            return self.directory.read(version, names=()).manifest["checksums"].get("forgotten")
        except DamagedError:
            return version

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
        self._owner.give([layout.numbered(self._path, layout.LAST_VERSION, version)])
        for number in earlier:
            layout.numbered(self._path, layout.LAST_VERSION, number).unlink()

    def _set_aside_before(self, first_version: int) -> None:
        """Inside the directory, which may be a mount point. After a crash, the next save does."""
        if older := [version for version in self.directory.versions() if version < first_version]:
            aside = layout.numbered(self._path / layout.SET_ASIDE, "before-", first_version)
            aside.mkdir(parents=True, exist_ok=True)
            self._owner.give([aside.parent, aside], public=True)
            segments = [s for s in journal.segments(self._path) if s < first_version]
            paths = [path for s in segments for path in journal.parts(self._path, s)]
            for path in [*filter(Path.exists, paths), *map(self.directory.folder, older)]:
                path.rename(aside / path.name)
            log.warning("The model that was in %s is set aside in %s.", self._path, aside)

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


@contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except (OSError, Streamw2vError) as error:
        log.warning("The checkpoint is saved, but older files remain: %s", error)


def _write_folder(folder: Path, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    def write(name: str) -> str:
        private = name not in layout.PUBLIC_ARRAYS
        return write_array(folder / f"{name}.npy", arrays[name], private)

    folder.mkdir()
    names = sorted(arrays, key=lambda name: -arrays[name].nbytes)
    streamed = [name for name in names if isinstance(arrays[name], Streamed)]
    checksums: dict[str, str] = {}
    with ThreadPoolExecutor(WRITING_THREADS) as pool:
        # Reading the streamed ones may fill in others.
        for some in (streamed, [name for name in names if name not in streamed]):
            checksums.update(zip(some, pool.map(write, some), strict=True))
    write_manifest(folder / layout.MANIFEST, {**manifest, "checksums": checksums})
