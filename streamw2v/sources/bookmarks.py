"""How far each named file has been trained, so that no line is counted twice.

A bookmark holds a length and a hash of that much content. It applies to a file that still starts
with the same content and has the same path, or to which the content has moved (a rotated log).
"""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from streamw2v.errors import Streamw2vError
from streamw2v.sources import rotation
from streamw2v.sources.base import Positions
from streamw2v.sources.framing import FIRST_MILESTONE, HEAD_BYTES, Cursor
from streamw2v.sources.reading import CHUNK_BYTES, FileReader, Identity

PREFIX = "file:"
MAX_DEPARTED = 2000  # bookmarks kept for content that is no longer at its path

OpenFile = Callable[[str, Identity | None], FileReader]


class Bookmark(NamedTuple):
    path: bytes  # a name need not be valid UTF-8
    head: str  # hash of the first HEAD_BYTES, or of `offset` bytes if that is less
    offset: int  # in the content as its reader gave it: decompressed, and perhaps converted
    digest: str
    record: int
    finished: str | None  # the file's stamp, if it was read to its end
    inode: str = ""
    milestones: str = ""  # see `Cursor`

    def is_untouched(self) -> bool:
        try:
            return stamp(Path(os.fsdecode(self.path)).stat()) == self.finished
        except OSError:
            return False

    def saved_form(self) -> dict[str, Any]:
        return self._asdict() | {"path": self.path.hex()}


@dataclass
class Place:
    """A file that is being read. The reader and the cursor start where its bookmark points."""

    reader: FileReader
    cursor: Cursor
    serial: int | None = None  # of its bookmark
    renumbered: bool = False


def stamp(status: os.stat_result) -> str:
    """Changes whenever the file does."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Bookmarks:
    """A file that `find` gives a bookmark holds it until `release`: no other file can take it."""

    def __init__(self, positions: Positions, stopping: Callable[[], bool]) -> None:
        self._stopping = stopping
        self._marks = {
            int(key.removeprefix(PREFIX)): Bookmark(
                **value | {"path": bytes.fromhex(value["path"])}
            )
            for key, value in positions.items()
            if key.startswith(PREFIX)
        }
        self._serials = count(max(self._marks, default=0) + 1)
        self._finished = {mark.finished: serial for serial, mark in self._marks.items()}
        self._latest = {mark.path: serial for serial, mark in sorted(self._marks.items())}
        self._free: set[int] = set()
        self._untouched: set[int] = set()  # those of them that are left out of the index
        self._by_head: dict[int, dict[str, set[int]]] = defaultdict(dict)
        for serial in self._marks:
            self.release(serial)

    def number_apart(self, number: int, total: int) -> None:
        """For one of `total` readers that add to the same positions, each with its own serials."""
        first = next(self._serials)
        self._serials = count(first + (number - first) % total, total)

    def prune(self) -> Positions:
        """Changes that drop the oldest bookmarks of files that are gone or were replaced."""
        if len(self._free) <= MAX_DEPARTED:
            return {}
        departed = [
            serial
            for serial in sorted(self._free)
            if self._latest.get(path := self._marks[serial].path) != serial
            or not os.path.lexists(path)
        ]
        for serial in departed[:-MAX_DEPARTED]:
            self._drop(serial)
        return {f"{PREFIX}{serial}": None for serial in departed[:-MAX_DEPARTED]}

    def hold_finished(self, status: os.stat_result) -> int | None:
        """If this file was read to its end and has not changed, holds its bookmark unread."""
        serial = self._finished.get(stamp(status))
        if serial not in self._free:
            return None
        self._free.remove(serial)
        return serial

    def knows(self, real_path: bytes) -> bool:
        return real_path in self._latest

    def find(self, path: str, identity: Identity, open_file: OpenFile) -> Place | None:
        """Where to go on in this file: after the longest part that a bookmark vouches for.

        After a stop, the answer is of no use.
        """
        searches = [self._in_place, self._moved_here, self._read_past_the_copy]
        for search in searches if self._free else ():
            reader = open_file(path, identity)
            try:
                place = search(reader, open_file)
            except BaseException:
                reader.close()
                raise
            if place and place.serial is not None:
                self._free.remove(place.serial)
                return place
            reader.close()
        return None

    def move(self, place: Place, path: bytes, finished: str | None = None) -> Positions:
        """Brings the file's bookmark up to its cursor, and returns what that changes."""
        cursor = place.cursor
        mark = Bookmark(
            path, xxhash.xxh3_64_hexdigest(cursor.head), cursor.offset, cursor.digest.hexdigest(),
            cursor.record, finished, str(place.reader.identity[1]), cursor.milestones,
        )  # fmt: skip
        old = None if place.serial is None else self._marks[place.serial]
        if not cursor.offset or mark == old:
            return {}
        changes: dict[str, Any] = {}
        if place.serial is not None:
            self._drop(place.serial)
            changes[f"{PREFIX}{place.serial}"] = None
        if place.serial is None or not place.renumbered:  # `prune` takes the lowest as the oldest
            place.serial, place.renumbered = next(self._serials), True
        self._marks[place.serial], self._latest[path] = mark, place.serial
        self._finished[finished] = place.serial
        return changes | {f"{PREFIX}{place.serial}": mark.saved_form()}

    def release(self, serial: int | None) -> None:
        """The file is gone or truncated, and its content may turn up under another name."""
        if serial is None:
            return
        mark = self._marks[serial]
        self._free.add(serial)
        self._by_head[min(mark.offset, HEAD_BYTES)].setdefault(mark.head, set()).add(serial)

    def refresh(self) -> None:
        """Call when files may have moved since the last `find`."""
        for serial in self._untouched & self._free:
            self.release(serial)
        self._untouched.clear()

    def _drop(self, serial: int) -> None:
        mark = self._marks.pop(serial)
        self._free.discard(serial)
        if self._finished.get(mark.finished) == serial:
            del self._finished[mark.finished]
        if self._latest.get(mark.path) == serial:
            del self._latest[mark.path]
        by_hash = self._by_head.get(min(mark.offset, HEAD_BYTES), {})
        by_hash.get(mark.head, set()).discard(serial)
        if not by_hash.get(mark.head):
            by_hash.pop(mark.head, None)

    def _in_place(self, reader: FileReader, _: OpenFile) -> Place | None:
        """The usual case, which stays quick when many files start alike."""
        serial = self._finished.get(stamp(reader.status()))
        # Each generation has a rotated name in its time, and perhaps the same inode too.
        if serial is None and not rotation.is_rotated(reader.path):
            serial = self._latest.get(real_path(reader.path))
            if serial and self._marks[serial].inode != str(reader.identity[1]):
                return None
        if serial is None or serial not in self._free:
            return None
        cursor = Cursor()
        is_match = self._reaches(self._marks[serial], cursor, reader)
        return Place(reader, cursor, serial) if is_match else None

    def _moved_here(self, reader: FileReader, open_file: OpenFile) -> Place | None:
        best, cursor = None, Cursor()
        for serial in self._starting_like(reader.opening):
            mark = self._marks[serial]
            if self._reaches(mark, cursor, reader) and not self._is_other(reader, mark, open_file):
                best = serial
        if best is None:
            return None
        if cursor.offset != self._marks[best].offset:  # a longer candidate failed
            reader.close()
            reader, cursor = open_file(reader.path, reader.identity), Cursor()
        if not self._reaches(self._marks[best], cursor, reader):
            reader.close()
            return None
        return Place(reader, cursor, best)

    def _read_past_the_copy(self, reader: FileReader, open_file: OpenFile) -> Place | None:
        """Lines that come between logrotate's copying and its truncating are not in the copy.

        If they were trained, the bookmark is past the copy's end, and all of the copy was too.
        """
        if not rotation.is_rotated(reader.path):
            return None
        real, cursor = os.fsdecode(real_path(reader.path)), Cursor()
        self._skip_to(FIRST_MILESTONE, cursor, reader)
        alike = [
            (serial, mark)
            for serial in sorted(self._free, reverse=True)
            if (mark := self._marks[serial]).milestones.startswith(cursor.milestones or "none")
            and rotation.was_copied_from(real, os.fsdecode(mark.path))
        ]
        if alike:
            self._skip_to(max(mark.offset for _, mark in alike), cursor, reader)
        for serial, mark in alike:
            within = cursor.offset < mark.offset and mark.milestones.startswith(cursor.milestones)
            others = [os.fsdecode(mark.path), *rotation.generations(real)] if within else []
            if others and not any(self._is_held_at(at, mark, reader, open_file) for at in others):
                cursor.record = mark.record
                return Place(reader, cursor, serial)
        return None

    def _starting_like(self, opening: bytes) -> list[int]:
        """Bookmarks that no file holds, of content that starts like this, shortest first."""
        found: set[int] = set()
        for length, by_hash in self._by_head.items():
            alike = by_hash.get(xxhash.xxh3_64_hexdigest(opening[:length]), set())
            # Thinning the index itself keeps the cost low when many files share a header.
            alike &= self._free
            untouched = {serial for serial in alike if self._marks[serial].is_untouched()}
            self._untouched |= untouched
            alike -= untouched
            found |= alike
        return sorted(found, key=lambda serial: (self._marks[serial].offset, serial))

    def _is_other(self, reader: FileReader, mark: Bookmark, open_file: OpenFile) -> bool:
        """Whether the file is a copy of content that is still in place, and so is other input.

        Among a log's generations that proves nothing, as all may start with the same banner.
        """
        path = os.fsdecode(mark.path)
        if rotation.is_rotated(reader.path) and rotation.live_name(
            reader.path
        ) == rotation.live_name(path):
            return False
        return self._is_held_at(path, mark, reader, open_file)

    def _is_held_at(
        self, path: str, mark: Bookmark, reader: FileReader, open_file: OpenFile
    ) -> bool:
        """Whether the file at `path` has the marked content, and is not the one being read."""
        with suppress(OSError, Streamw2vError):
            if Path(path).is_file():
                with open_file(path, None) as other:
                    head = xxhash.xxh3_64_hexdigest(other.opening[: min(mark.offset, HEAD_BYTES)])
                    may_be = other.identity != reader.identity and head == mark.head
                    return may_be and self._reaches(mark, Cursor(), other)
        return False

    def _reaches(self, mark: Bookmark, cursor: Cursor, reader: FileReader) -> bool:
        """Reads on to the bookmark, and says whether the content is what it marks."""
        self._skip_to(mark.offset, cursor, reader)
        cursor.record = mark.record
        return cursor.digest.hexdigest() == mark.digest

    def _skip_to(self, offset: int, cursor: Cursor, reader: FileReader) -> None:
        while cursor.offset < offset and not self._stopping():
            if not (chunk := reader.read(min(offset - cursor.offset, CHUNK_BYTES))):
                return
            cursor.advance(chunk)


def real_path(path: str) -> bytes:
    return os.fsencode(os.path.realpath(path))
