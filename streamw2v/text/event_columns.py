"""The key, the time and the items of each event in a block, and how tables and text give them.

Each comes as a column: a line for each event, with tokens that have underscores for their spaces.
A missing value is a blank line.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.sources import cells
from streamw2v.sources.base import Block, Format, Table
from streamw2v.sources.framing import line_ends
from streamw2v.text.columns import ColumnExtractor, lines_at, row_faults
from streamw2v.text.layout import LF, SPACE
from streamw2v.text.screening import Fault
from streamw2v.text.values import plain_entries

_UNSPACED = bytes.maketrans(bytes(range(SPACE + 1)), b"_" * (SPACE + 1))
_WHOLE_FLOAT = re.compile(rb"(?m)^(-?[0-9]+)\.0$")


class Columns(NamedTuple):
    places: Array  # of each event among the block's lines or records, in any order
    faults: list[Fault]  # of the records that are not among those
    items: bytes  # with a line for each --field
    keys: bytes = b""
    times: bytes = b""


class LineColumns:
    """A Kafka value of plain text is one item."""

    def columns(self, block: Block) -> Columns:
        entries = list(plain_entries(block))
        sound = [entry for entry in entries if not entry.fault]
        items = b"".join([token_of(entry.text.strip()) + b"\n" for entry in sound])
        places = np.array([entry.place for entry in sound], np.int64)
        return Columns(places, [entry.fault for entry in entries if entry.fault], items)


class TableColumns(ColumnExtractor):
    """`key` and `time` name columns, or are empty if those come from elsewhere."""

    def __init__(self, format: Format, key: str, time: str) -> None:
        super().__init__(format)
        self._names = {"--field": format.fields}
        self._names |= {"--session-key": (key,) * bool(key), "--session-time": (time,) * bool(time)}
        self._is_ready = True

    def columns(self, block: Block) -> Columns:
        data, text, rows = self._copied(block)
        if isinstance(block.data, list):
            ends = np.cumsum([len(record) + 1 for record in block.data])
            places = ends.searchsorted(rows[:, cells.START], "right")
        elif len(rows) == count_lines(data):
            places = np.arange(len(rows))
        else:
            places = np.array(lines_at(data, rows[:, cells.START]), np.int64)
        counts = list(map(len, self._names.values()))
        items, keys, times = dealt(np.frombuffer(text, np.uint8), counts)
        places, faults = places[rows[:, cells.KIND] == cells.USABLE], row_faults(data, rows)
        return Columns(places, faults, _as_integers(items), _as_integers(keys), times)

    def _wanted(self, table: Table) -> list[int]:
        return [self._column(table, n, flag) for flag, names in self._names.items() for n in names]


def _as_integers(ids: bytes) -> bytes:
    """A data frame writes 50 as 50.0 once its column has a missing value."""
    return _WHOLE_FLOAT.sub(rb"\1", ids) if b".0\n" in ids else ids


def token_of(value: bytes) -> bytes:
    return value.translate(_UNSPACED)


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(line_ends(data))) + (data[-1:] not in b"\r\n")


def dealt(lines: Array, counts: Sequence[int]) -> list[bytes]:
    """Deals out the lines to columns, so many to each in turn."""
    out, lengths = np.empty((len(counts), len(lines)), np.uint8), np.zeros(len(counts), np.int64)
    _deal(lines, np.repeat(np.arange(len(counts)), counts), out, lengths)
    return [column[:length].tobytes() for column, length in zip(out, lengths, strict=True)]


@compiled
def _deal(lines: Bytes, turns: Int64s, out: Bytes, lengths: Int64s) -> None:
    at = 0
    while at < len(lines):
        for column in turns:
            own, o = out[column], lengths[column]
            while lines[uint64(at)] != LF:
                own[uint64(o)] = lines[uint64(at)]
                at, o = at + 1, o + 1
            own[o], lengths[column], at = LF, o + 1, at + 1
