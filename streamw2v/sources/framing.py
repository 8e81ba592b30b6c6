"""Cuts a stream of bytes into blocks, at places that depend on its content alone."""

import codecs
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import xxhash

from streamw2v.arrays import Array, slices_of
from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import MARK_UNDECODABLE, PLAIN_TEXT, Block, Format, Table

MAX_RECORD_BYTES = 64 << 20  # of one JSON line, table row or msgpack object
WHOLE_LINE_BYTES = 1 << 16  # a line of text this short is never cut, however small the batch
HEAD_BYTES = 512  # of a stream, kept to recognize it by
FIRST_MILESTONE = 16
WIDE_STOPS = "\u3000\u00a0\u2028。，"
LF, CR = b"\n\r"

log = logging.getLogger(__name__)


@dataclass
class Cursor:
    """How much of a stream has been given out."""

    offset: int = 0
    record: int = 1
    head: bytes = b""
    digest: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)
    # A short hash at each power of two, by which a shorter copy of the stream can be recognized.
    milestones: str = ""

    def advance(self, data: bytes, records: int = 0) -> None:
        if self.offset < HEAD_BYTES:
            self.head += data[: HEAD_BYTES - self.offset]
        self.record += records
        rest = memoryview(data)
        while rest:
            milestone = max(FIRST_MILESTONE, 1 << self.offset.bit_length())
            step, rest = rest[: milestone - self.offset], rest[milestone - self.offset :]
            self.digest.update(step)
            self.offset += len(step)
            if self.offset == milestone:
                self.milestones += self.digest.hexdigest()[:6]


class Cutter:
    """Holds what has been read and not yet given out. `cursor` stands after the latest block."""

    table: Table | None = None

    def __init__(
        self, origin: str, size: int, cursor: Cursor, format: Format = PLAIN_TEXT,
        encoding: str = "utf-8",
    ) -> None:  # fmt: skip
        self.origin, self.size, self.cursor = origin, size, cursor
        self.format, self.encoding = format, encoding
        self.pending = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Block]:
        """The blocks that this chunk fills."""
        raise NotImplementedError

    def whole_records(self) -> Block | None:
        """A short block, for when no more is coming for now."""
        raise NotImplementedError

    def remainder(self) -> Block | None:
        """What follows the last whole record when the stream ends."""
        raise NotImplementedError

    def empty_block(self) -> Block:
        return Block(b"", self.origin, self.cursor.record)

    def _take(self, length: int) -> bytes:
        data = bytes(memoryview(self.pending)[:length])
        del self.pending[:length]
        return data


class LineCutter(Cutter):
    """Cuts at the last line end within the size. Subclasses deal with overlong lines."""

    _searched = 0  # no line ends before this index: keeps a long line's cost linear
    _after_cr = False

    def feed(self, chunk: bytes) -> Iterator[Block]:
        self.pending += chunk
        self._pass_over()
        while len(self.pending) > self.size and (block := self._full_block()):
            yield block
            self._pass_over()

    def whole_records(self) -> Block | None:
        end = self._last_line_end(len(self.pending))
        if not end:
            return None
        self._after_cr = end == len(self.pending) and self.pending[-1] == CR
        return self._block(end)

    def remainder(self) -> Block | None:
        return self._block(len(self.pending)) if self.pending else None

    def _full_block(self) -> Block | None:
        raise NotImplementedError

    def _pass_over(self) -> None:
        """Drops what is left of the line before: here, the LF of a CR LF that a pause split."""
        if self._after_cr and self.pending:
            self._after_cr = False
            if self.pending[0] == LF:
                self.cursor.advance(self._take(1))

    def _line_end(self, longest: int) -> int:
        """The last line end within the size, else the first within `longest`, else 0."""
        # The last byte is only looked at as the possible LF of a CR.
        limit = min(longest, len(self.pending) - 1)
        end = self._last_line_end(self.size) or self._first_line_end(limit)
        if not end:
            self._searched = limit
        elif self.pending[end - 1 : end + 1] == b"\r\n":
            end += 1
        return end

    def _first_line_end(self, limit: int) -> int:
        end = self.pending.find(LF, self._searched, limit) + 1
        return self.pending.find(CR, self._searched, end or limit) + 1 or end

    def _last_line_end(self, limit: int) -> int:
        end = self.pending.rfind(LF, self._searched, limit) + 1
        return max(end, self.pending.rfind(CR, max(end, self._searched), limit) + 1)

    def _block(self, end: int, unfinished: bool = False) -> Block:
        data, line = self._take(end), self.cursor.record
        self.cursor.advance(data, int(np.count_nonzero(line_ends(data))))
        self._searched = 0
        return Block(
            data, self.origin, line, unfinished=unfinished, encoding=self.encoding, table=self.table
        )


class TextCutter(LineCutter):
    """An overlong line is cut between words, or failing that between characters."""

    def _full_block(self) -> Block | None:
        longest = max(self.size, WHOLE_LINE_BYTES)
        if end := self._line_end(longest):
            return self._block(end)
        if len(self.pending) <= longest:
            return None
        # Cutting before the last word leaves the line's end with some of the line.
        limit = longest - 1
        end = max(self.pending.rfind(b" ", 0, limit), self.pending.rfind(b"\t", 0, limit)) + 1
        return self._block(end or self._last_character_end(limit), unfinished=True)

    def _last_character_end(self, limit: int) -> int:
        """Before a wide space or a Chinese stop, if there is one."""
        stops = (stop.encode(self.encoding, "ignore") for stop in WIDE_STOPS)
        end = max((self.pending.rfind(stop, 4, limit) for stop in stops if stop), default=-1)
        end = end if end > 0 else limit
        decoder = codecs.getincrementaldecoder(self.encoding)(MARK_UNDECODABLE)
        decoder.decode(bytes(self.pending[:end]))
        return end - len(decoder.getstate()[0])


class WholeLineCutter(LineCutter):
    """A line is never cut. One past the limit is skipped."""

    _dropping = False

    def _pass_over(self) -> None:
        if self._dropping and self.pending:
            end = self._first_line_end(len(self.pending))
            self._dropping = not end
            self._after_cr = self.pending[end - 1] == CR
            self.cursor.advance(self._take(end or len(self.pending)), records=bool(end))
        super()._pass_over()

    def _full_block(self) -> Block | None:
        if end := self._line_end(max(self.size, MAX_RECORD_BYTES)):
            return self._block(end)
        if len(self.pending) <= MAX_RECORD_BYTES:
            return None
        line = self.cursor.record
        log.warning(
            "Skipped line %d of %s: it is over the limit of %d MiB for one record.",
            line, self.origin, MAX_RECORD_BYTES >> 20,
        )  # fmt: skip
        self._block(self._searched)
        self._dropping = True
        return Block(b"", self.origin, line, skipped=1)


class JsonLinesCutter(WholeLineCutter):
    def remainder(self) -> Block | None:
        import msgspec

        if not self.pending:
            return None
        with suppress(ValueError, RecursionError):
            msgspec.json.decode(self.pending, type=msgspec.Raw)
            return self._block(len(self.pending))
        # It may be half written: the cursor stays before it, for when the file has grown.
        data = self._take(len(self.pending))
        return Block(data, self.origin, self.cursor.record, encoding=self.encoding)


class MsgpackCutter(Cutter):
    """Finds where objects end without building them."""

    def __init__(self, origin: str, size: int, cursor: Cursor) -> None:
        import msgpack

        super().__init__(origin, size, cursor)
        self._unpacker = msgpack.Unpacker(max_buffer_size=2 * MAX_RECORD_BYTES)
        self._out_of_data = msgpack.OutOfData
        self._edges = [0]  # in the stream, of the whole objects that are pending

    def feed(self, chunk: bytes) -> Iterator[Block]:
        self.pending += chunk
        self._unpacker.feed(chunk)
        while self._frame_a_block() and (block := self.whole_records()):
            yield block

    def whole_records(self) -> Block | None:
        if len(self._edges) == 1:
            return None
        edges = np.array(self._edges) - self._edges[0]
        data, self._edges = self._take(int(edges[-1])), self._edges[-1:]
        records = list(slices_of(data, edges[:-1], edges[1:]))
        block = Block(records, self.origin, self.cursor.record)
        self.cursor.advance(data, len(records))
        return block

    def empty_block(self) -> Block:
        return Block([], self.origin, self.cursor.record)

    def remainder(self) -> Block | None:
        if not self.pending:
            return None
        log.warning("%s ends in the middle of msgpack record %d.", self.origin, self.cursor.record)
        return Block([], self.origin, self.cursor.record, skipped=1)

    def _frame_a_block(self) -> bool:
        """Says whether enough whole objects have come for one."""
        edges, skip, tell = self._edges, self._unpacker.skip, self._unpacker.tell
        full = edges[0] + self.size
        try:
            while edges[-1] < full:
                skip()
                edges.append(tell())
        except self._out_of_data:
            if len(self.pending) - (edges[-1] - edges[0]) > MAX_RECORD_BYTES:
                raise self._lost(f"is over the limit of {MAX_RECORD_BYTES >> 20} MiB") from None
            return False
        except ValueError:
            raise self._lost("is not valid msgpack, or is nested too deeply") from None
        return True

    def _lost(self, reason: str) -> Streamw2vError:
        return Streamw2vError(
            f"Record {self.cursor.record + len(self._edges) - 1} of {self.origin} {reason}, so the "
            "records after it cannot be found; check --format, or repair the input."
        )


def line_ends(data: bytes) -> Array:
    """Which bytes end a line. Counting these is several times as fast as `bytes.count`."""
    array = np.frombuffer(data, np.uint8)
    ends: Array = array == LF
    if CR in data:
        lone = array == CR
        lone[:-1] &= ~ends[1:]
        ends |= lone
    return ends
