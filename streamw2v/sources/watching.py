"""Finds the files that are followed, cheaply enough to be asked several times a second."""

import logging
import math
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from streamw2v.errors import UsageError
from streamw2v.sources import listing, rotation
from streamw2v.sources.reading import Identity

RELIST_EVERY = 30.0  # seconds, for changes that leave a directory's time alone
COARSEST_CLOCK = 2.0  # a directory this fresh may change again with no change to its time

log = logging.getLogger(__name__)


class Seen(NamedTuple):
    """A file as it was last seen. If this is the same, there is nothing new in it."""

    path: str
    size: int
    modified: int


class Watcher:
    """Lists directories again only when they change, and asks each file for its size."""

    def __init__(self, paths: Sequence[str], is_excluded: listing.IsExcluded) -> None:
        self._roots = [os.path.normpath(path) for path in paths]
        self._is_excluded = is_excluded
        self._output = listing.own_output()
        self._folders: dict[str, int | None] = {}
        self._paths: list[str] = []
        self._states: list[tuple[int, int, int, int] | None] = []
        self._found: dict[Identity, Seen] = {}
        self._trees: list[Path] = []
        self._listed_at = -math.inf
        self._unreadable: set[str] = set()
        self.named: set[str] = set()  # files, with their links resolved
        self.beside_named: set[str] = set()  # their other generations, unless those are input too

    def look(self) -> dict[Identity, Seen]:
        """Returns the same object as before if nothing has changed."""
        if time.monotonic() - self._listed_at > RELIST_EVERY or any(
            modified is None or _modified(folder) != modified
            for folder, modified in self._folders.items()
        ):
            self._list()
        states = list(map(_state, self._paths))
        if states != self._states:
            self._states, self._found = states, {}
            for path, state in zip(self._paths, states, strict=True):
                if state and state[:2] not in self._output:
                    self._found.setdefault(state[:2], Seen(path, *state[2:]))
        return self._found

    def is_input(self, path: str) -> bool:
        """Whether a file of this name would be followed."""
        if path in self.named or rotation.live_path(path) in self.named:
            return True
        return any(os.pardir not in Path(os.path.relpath(path, tree)).parts for tree in self._trees)

    def _list(self) -> None:
        self._listed_at = time.monotonic()
        self._folders, self._trees, self.named = {}, [], set()
        paths: list[str] = []
        for root in self._roots:
            if Path(root).is_dir():
                self._trees.append(Path(root))
                paths += self._files_under(root)
            else:
                self.named.add(os.path.realpath(root) if Path(root).is_symlink() else root)
        beside = []
        files_and_links = self.named | (set(self._roots) - set(map(str, self._trees)))
        for folder in {Path(path).parent for path in files_and_links}:
            self._note(str(folder))
            with suppress(OSError):
                files = map(str, folder.iterdir())
                beside += [file for file in files if rotation.live_path(file) in self.named]
        self.beside_named = set(beside) - self.named - set(paths)
        self._states, self._found = [], {}
        self._paths = [*sorted(self.named), *paths, *sorted(self.beside_named)]

    def _files_under(self, root: str) -> list[str]:
        paths = []
        for folder, files in listing.walk(root, self._is_excluded):
            self._note(folder)
            if not isinstance(files, OSError):
                paths += files
            elif folder not in self._unreadable and not isinstance(files, FileNotFoundError):
                self._unreadable.add(folder)
                listing.report_skipped(folder, files)
        return paths

    def _note(self, folder: str) -> None:
        modified = _modified(folder)
        is_settled = abs(time.time() - modified / 1e9) > COARSEST_CLOCK
        self._folders[folder] = modified if is_settled else None


def check_path(path: str) -> None:
    """Raises if it cannot be followed."""
    try:
        mode = stat.S_IFIFO if path == "-" else Path(path).stat().st_mode
        if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
            raise UsageError(
                "--follow takes files and directories; a pipe is read to its end anyway."
            )
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        if not isinstance(error, FileNotFoundError) or not Path(path).parent.is_dir():
            raise listing.unreadable(path, error) from None
        log.warning("%s does not exist yet; waiting for it.", path)


def _state(path: str) -> tuple[int, int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would double the cost of idling)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _modified(folder: str) -> int:
    try:
        return Path(folder).stat().st_mtime_ns
    except OSError:
        return 0
