"""What every source gives the trainer."""

import codecs
from collections.abc import Generator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

from streamw2v.arrays import Array
from streamw2v.errors import UsageError
from streamw2v.sources.share import WHOLE

# Where each file or partition stands, by a key that the source chooses. Saved with the weights.
Positions = Mapping[str, Any]

FORMATS = ("text", "jsonl", "csv", "tsv", "msgpack")
SILENCE = 0.1  # seconds with no input after which a short block is given out

# An undecodable sequence becomes a lone surrogate, which is not valid UTF-8 once encoded.
MARK_UNDECODABLE = "streamw2v.mark"
codecs.register_error(MARK_UNDECODABLE, lambda error: ("\udcff", error.end))


@dataclass(frozen=True)
class Format:
    """How the input divides into records, and where their text is."""

    name: str = "text"
    fields: tuple[str, ...] = ()
    header: bool = True  # whether a table has one
    whole_lines: bool = False  # never cut a long line of plain text

    def __post_init__(self) -> None:
        if self.name == "text" and self.fields:
            raise UsageError("--field needs --format jsonl, csv, tsv or msgpack.")
        if not self.header and not self.is_table:
            raise UsageError("--no-header needs --format csv or tsv.")
        if not self.header and not all(name.isdecimal() and int(name) for name in self.fields):
            raise UsageError("With --no-header, --field takes a column's number, from 1 up.")

    @property
    def is_table(self) -> bool:
        return self.name in ("csv", "tsv")


PLAIN_TEXT = Format()


class Table(NamedTuple):
    """What the start of a CSV or TSV input says about its rows."""

    delimiter: str
    columns: tuple[str, ...] = ()  # their names, if there is a header
    header: bytes = b""  # as it was written, to know it when it comes again
    first_row: int = 1  # the number of the line below it


class Part(NamedTuple):
    """One of several blocks that have the same very long `data`, and share out its text."""

    start: int
    end: int
    total: int  # the part has the text from start / total to end / total
    shared: dict[str, Any]  # where the reader keeps that text for the other parts


class Envelopes(NamedTuple):
    """What Kafka holds beside each record's value."""

    data: bytes
    key_starts: Array  # in `data`
    key_ends: Array
    timestamps: Array  # in milliseconds, or -1


@dataclass(frozen=True)
class Block:
    """About one batch of input.

    `data` is either lines in one piece, or separate records (Kafka values, msgpack objects).
    """

    data: bytes | list[bytes]
    origin: str = "input"  # for messages: "stdin", a path, a topic and partition
    first_record: int = 1  # for messages: the line number or offset at which `data` starts
    positions: Positions = field(default_factory=dict)  # those that change once this is trained
    unfinished: bool = False  # the last line of plain text goes on in the next block
    skipped: int = 0  # records that the source itself had to drop
    topic: str | None = None  # from Kafka
    tokenized: bool = False  # each record is tokens that the user has cut, joined by spaces
    _: KW_ONLY
    encoding: str = "utf-8"
    table: Table | None = None
    part: Part | None = None
    envelopes: Envelopes | None = None
    followed: bool = False  # from a file that is followed as it grows

    @property
    def is_start(self) -> bool:
        """Whether no record of its file or partition comes before it."""
        return self.first_record <= (self.table.first_row if self.table else 1)

    def decoded(self) -> "Block":
        """The block with its `data` in UTF-8. What cannot be decoded stays invalid.

        Only one thread at a time reads a source, so a source leaves costly unpacking to this
        method, which any thread may run. A subclass may override it.
        """
        if self.encoding == "utf-8":
            return self
        data: bytes | list[bytes]
        if isinstance(self.data, bytes):
            data = record_as_utf8(self.data, self.encoding).removeprefix(codecs.BOM_UTF8)
        else:
            data = [record_as_utf8(record, self.encoding) for record in self.data]
        return replace(self, data=data, encoding="utf-8")


def record_as_utf8(record: bytes, encoding: str) -> bytes:
    return record.decode(encoding, MARK_UNDECODABLE).encode(errors="surrogatepass")


class Source:
    """A stream of blocks. One thread at a time advances `blocks`; any may call the rest."""

    stopping = False
    can_reread = False  # whether what it gives can be had again from older positions
    share = WHOLE  # set before `start` if other readers add to the same positions

    def start(self, positions: Positions) -> Positions:
        """Get ready to go on from `positions`, or fail before anything is trained.

        Returns the positions that must be saved before any block is read.
        """
        return {}

    def blocks(self, size: int) -> Generator[Block | None]:
        """Blocks of about `size` bytes, and None after each tenth of a second with nothing."""
        raise NotImplementedError

    def has_more(self) -> bool:
        """Whether `blocks` is sure to give its next, or end, without waiting for input."""
        return False

    def stop(self) -> None:
        """End `blocks` once all that was already read is given out. Safe in a signal handler."""
        self.stopping = True

    def saved(self, positions: Positions) -> None:
        """These positions are now safe on disk."""

    def close(self) -> None:
        """Release what `start` opened. Comes after the last `saved`."""

    def lag(self) -> int | None:
        """Records waiting to be read, where that is known."""
        return None

    def fraction_done(self) -> float | None:
        """How much of the input has been read, where its size is known."""
        return None
