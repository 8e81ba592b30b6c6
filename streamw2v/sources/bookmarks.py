"""How far each named file has been trained, so that no line is counted twice.

A bookmark holds a length and a hash of that much content. It applies to a file that still starts
with the same content and has the same path, or to which the content has moved (a rotated log).
"""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict, dataclass
from itertools import chain, count
from pathlib import Path

import xxhash

from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import Positions
from streamw2v.sources.framing import HEAD_BYTES, Cursor

PREFIX = "file:"
MAX_DEPARTED = 2000  # bookmarks kept for content that is no longer at its path


@dataclass(frozen=True)
class Bookmark:
    path: bytes  # a name need not be valid UTF-8
    head: str  # hash of the first HEAD_BYTES, or of `offset` bytes if that is less
    offset: int  # in the content as UTF-8, decompressed
    digest: str
    record: int
    finished: str | None  # the file's stamp, if it was read to its end

    @property
    def head_length(self) -> int:
        return min(self.offset, HEAD_BYTES)

    def is_untouched(self) -> bool:
        try:
            return stamp(Path(os.fsdecode(self.path)).stat()) == self.finished
        except OSError:
            return False


def stamp(status: os.stat_result) -> str:
    """Changes whenever the file does."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Bookmarks:
    def __init__(self, positions: Positions, content: Callable[[str], Generator[bytes]]) -> None:
        self._content = content
        self._marks = {
            int(key.removeprefix(PREFIX)): Bookmark(
                **value | {"path": bytes.fromhex(value["path"])}
            )
            for key, value in positions.items()
            if key.startswith(PREFIX)
        }
        self._serials = count(max(self._marks, default=0) + 1)
        self._finished = {mark.finished for mark in self._marks.values()}
        self._latest = {mark.path: serial for serial, mark in sorted(self._marks.items())}
        self._by_head: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for serial, mark in self._marks.items():
            self._by_head[mark.head_length][mark.head].append(serial)

    def prune(self) -> Positions:
        """Changes that drop the oldest bookmarks of files that are gone or were replaced."""
        if len(self._marks) <= MAX_DEPARTED:
            return {}
        departed = [
            serial
            for serial, mark in sorted(self._marks.items())
            if self._latest[mark.path] != serial or not os.path.lexists(mark.path)
        ]
        return {f"{PREFIX}{serial}": None for serial in departed[:-MAX_DEPARTED]}

    def is_finished(self, status: os.stat_result) -> bool:
        return stamp(status) in self._finished

    def knows(self, path: str) -> bool:
        return _real(path) in self._latest

    def find(self, path: str, content: Callable[[], Generator[bytes]]) -> "Place":
        """Where to go on in this file: after the longest part that a bookmark vouches for."""
        real = _real(path)
        matched, start = None, Cursor()
        chunks, cursor, spare = content(), Cursor(), b""
        for serial in self._candidates(content()):
            mark = self._marks[serial]
            spare = _skip_to(mark.offset, cursor, spare, chunks)
            if cursor.digest.hexdigest() == mark.digest and not self._is_original_of(mark, real):
                matched, start = serial, cursor.copy()
        if cursor.offset != start.offset:  # a longer candidate failed
            chunks.close()
            chunks = content()
            spare = _skip_to(start.offset, Cursor(), b"", chunks)
        if matched is not None:
            start.record = self._marks.pop(matched).record  # only one file can carry it on
        return Place(next(self._serials), matched, real, start, chain([spare], chunks))

    def _candidates(self, chunks: Iterator[bytes]) -> list[int]:
        """Bookmarks of content that starts like this, shortest first."""
        cursor, found = Cursor(), []
        _skip_to(HEAD_BYTES, cursor, b"", chunks)
        for length, by_hash in self._by_head.items():
            alike = by_hash.get(xxhash.xxh3_64_hexdigest(cursor.head[:length]), [])
            # Thinning the index itself keeps the cost low when many files share a header.
            alike[:] = [s for s in alike if s in self._marks and not self._marks[s].is_untouched()]
            found += alike
        return sorted(found, key=lambda serial: self._marks[serial].offset)

    def _is_original_of(self, mark: Bookmark, path: bytes) -> bool:
        """Whether the marked file is still in its place, so that `path` is a copy: other input."""
        original, cursor = os.fsdecode(mark.path), Cursor()
        try:
            if Path(original).samefile(os.fsdecode(path)):
                return False
            _skip_to(mark.offset, cursor, b"", self._content(original))
        except (OSError, Streamw2vError):
            return False
        return cursor.digest.hexdigest() == mark.digest


@dataclass
class Place:
    """A file that is being read, and the bookmark that follows its cursor."""

    serial: int
    replaces: int | None
    path: bytes
    cursor: Cursor
    rest: Iterator[bytes]

    def positions(self, finished: str | None = None) -> Positions:
        offset = self.cursor.offset
        if not offset:
            return {}
        head = xxhash.xxh3_64_hexdigest(self.cursor.head)
        mark = Bookmark(
            self.path, head, offset, self.cursor.digest.hexdigest(), self.cursor.record, finished
        )
        dropped = {} if self.replaces is None else {f"{PREFIX}{self.replaces}": None}
        self.replaces = None
        return {**dropped, f"{PREFIX}{self.serial}": asdict(mark) | {"path": self.path.hex()}}


def _skip_to(offset: int, cursor: Cursor, spare: bytes, chunks: Iterator[bytes]) -> bytes:
    """Moves the cursor over `spare` and then `chunks`. Returns what was read past `offset`."""
    while cursor.offset < offset and (spare := spare or next(chunks, b"")):
        wanted = offset - cursor.offset
        cursor.advance(spare[:wanted])
        spare = spare[wanted:]
    return spare


def _real(path: str) -> bytes:
    return os.fsencode(os.path.realpath(path))
