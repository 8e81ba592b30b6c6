"""One file's progress from its bookmark on, as `FileSource` and `FollowSource` both need it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import xxhash

from streamw2v.sources import framing, rotation
from streamw2v.sources.base import PLAIN_TEXT, Block, Format, Positions, Source, Table
from streamw2v.sources.bookmarks import Bookmarks, Place, real_path, stamp
from streamw2v.sources.framing import Cursor, Cutter
from streamw2v.sources.listing import IsExcluded
from streamw2v.sources.parts import Parts
from streamw2v.sources.reading import (
    FileReader,
    Identity,
    block_encoding,
    codec_name,
    identity,
)

TABLE_PREFIX = "columns:"


def new_cutter(format: Format, origin: str, size: int, cursor: Cursor, encoding: str) -> Cutter:
    kind: type[Cutter]
    if format.name == "msgpack":
        return framing.MsgpackCutter(origin, size, cursor)
    if format.is_table:
        from streamw2v.sources.tables import TableCutter as kind
    elif format.name == "jsonl":
        kind = framing.JsonLinesCutter
    else:
        kind = framing.WholeLineCutter if format.whole_lines else framing.TextCutter
    return kind(origin, size, cursor, format, encoding)


def path_key(prefix: str, path: str) -> str:
    """A key in the positions that is the same for all generations of a log."""
    live = Path(path).parent.resolve() / rotation.live_name(path)
    return prefix + xxhash.xxh3_64_hexdigest(os.fsencode(live))


class PathSource(Source):
    """With `remember`, a file goes on from where an earlier run left it."""

    follows = False

    def __init__(
        self, paths: Sequence[str], format: Format = PLAIN_TEXT, encoding: str = "utf-8",
        remember: bool = True, is_excluded: IsExcluded = lambda _: False,
    ) -> None:  # fmt: skip
        self.paths = ["-" if path == "/dev/stdin" else os.fspath(path) for path in paths] or ["-"]
        self.format, self.remember, self.is_excluded = format, remember, is_excluded
        self.encoding = codec_name(encoding, format.name)
        self._restore({})

    def _restore(self, positions: Positions) -> None:
        positions = positions if self.remember else {}
        self.bookmarks = Bookmarks(positions, lambda: self.stopping)
        self.bookmarks.number_apart(self.share.number, self.share.total)
        self.parts = Parts(positions)
        self.tables = {
            key: value for key, value in positions.items() if key.startswith(TABLE_PREFIX)
        }

    def open(self, path: str, expected: Identity | None = None) -> FileReader:
        return FileReader(path, self.encoding, block_encoding(self.encoding), expected)

    def _open_as_utf8(self, path: str, expected: Identity | None) -> FileReader:
        return FileReader(path, self.encoding, "utf-8", expected)

    def _track(self, path: str, expected: Identity, size: int) -> "TrackedFile":
        place = self.bookmarks.find(path, expected, self.open)
        if not place and block_encoding(self.encoding) != "utf-8":
            # Bookmarks saved by version 0.1 count the bytes of the converted text.
            place = self.bookmarks.find(path, expected, self._open_as_utf8)
        place = place or Place(self.open(path, expected), Cursor())
        try:
            return TrackedFile(self, place, size)
        except BaseException:
            place.reader.close()
            self.bookmarks.release(place.serial)
            raise


class TrackedFile:
    """Gives a file's blocks, each with the change to its bookmark."""

    def __init__(self, source: PathSource, place: Place, size: int) -> None:
        self._source, self._place, self._size = source, place, size
        self.reader, self.cursor = place.reader, place.cursor
        path = self.reader.path
        self._cutter = new_cutter(source.format, path, size, self.cursor, self.reader.encoding)
        self.real_path = real_path(path)
        if source.format.is_table:
            self._table_key = path_key(TABLE_PREFIX, path)
            self._find_header()

    @property
    def has_unfinished_record(self) -> bool:
        return bool(self._cutter.pending)

    def renamed(self, path: str) -> None:
        if path != self.reader.path:
            self.reader.path = self._cutter.origin = path
            self.real_path = real_path(path)

    def full_blocks(self, chunk: bytes) -> Iterator[Block]:
        for block in self._cutter.feed(chunk):
            yield from self._marked(block)

    def whole_records(self) -> Iterator[Block]:
        """All that has been read, but for a record that has yet to end."""
        yield from self._marked(self._cutter.whole_records())

    def last_blocks(self, status: os.stat_result | None) -> Iterator[Block]:
        """For a file that has ended. If its `status` is still the same later, it is not opened."""
        yield from self.full_blocks(self.reader.leftover())
        block = self._cutter.whole_records()
        if self._cutter.pending:
            yield from self._marked(block)
            block = self._cutter.remainder()
        yield from self._marked(block, stamp(status) if status else None)

    def still_finished(self) -> Iterator[Block]:
        """For a file that had ended, and has been renamed."""
        finished = None
        with suppress(OSError):
            status = Path(self.reader.path).stat()
            finished = stamp(status) if identity(status) == self.reader.identity else None
        yield from self._marked(None, finished)

    def release(self) -> None:
        self.reader.close()
        self._source.bookmarks.release(self._place.serial)

    def _marked(self, block: Block | None, finished: str | None = None) -> Iterator[Block]:
        """With no block, an empty one carries any change to the bookmark."""
        source = self._source
        changes = {**source.bookmarks.move(self._place, self.real_path, finished)}
        table = self._cutter.table
        if source.follows and table and table.columns:
            saved: list[Any] = [table.delimiter, [*table.columns]]
            if source.tables.get(self._table_key) != saved:
                changes[self._table_key] = source.tables[self._table_key] = saved
        positions = changes if source.remember else {}
        if block or positions:
            block = block or self._cutter.empty_block()
            block = replace(block, positions=positions, followed=source.follows)
            yield from source.parts.of(block, self._size)

    def _find_header(self) -> None:
        from streamw2v.sources.tables import HEADER_BYTES, TableCutter

        assert isinstance(self._cutter, TableCutter)
        if saved := self._source.tables.get(self._table_key):
            self._cutter.earlier = Table(saved[0], tuple(saved[1]))
        if self.cursor.offset:
            reader = self.reader
            with FileReader(
                reader.path, self._source.encoding, reader.encoding, reader.identity
            ) as start:
                self._cutter.resume(start.read_fully(min(self.cursor.offset, HEADER_BYTES)))
