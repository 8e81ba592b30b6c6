"""The rows of CSV and TSV to the text in their named columns."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from streamw2v.arrays import Array
from streamw2v.sources import cells, tables
from streamw2v.sources.base import Block, Format, Table
from streamw2v.sources.framing import line_ends
from streamw2v.sources.reading import compression
from streamw2v.text import sniffing
from streamw2v.text.cleaning import clean_spaces
from streamw2v.text.screening import Fault, UnreadableError
from streamw2v.text.values import Entry, Values

MOST_COLUMNS_LISTED = 30
ANY_WIDTH = 1 << 30
PROBLEMS = {
    cells.TOO_SHORT: ("has too few cells", ""),
    cells.TOO_LONG: (
        "has more cells than the header",
        "a cell that holds the delimiter needs double quotes around it",
    ),
}


class ColumnExtractor:
    def __init__(self, format: Format) -> None:
        self._format = format
        self._is_ready = not format.header and not format.fields  # each cell is a token

    def values(self, block: Block) -> Values:
        data, text, rows = self._copied(block)
        used = int(np.count_nonzero(rows[:, cells.KIND] == cells.USABLE))
        return Values(
            *((b"", text) if self._is_ready else (text, b"")), used, row_faults(data, rows)
        )

    def entries(self, block: Block) -> Iterator[Entry]:
        data, text, rows = self._copied(block)
        start, places = 0, lines_at(data, rows[:, cells.START])
        for place, (kind, _, end) in zip(places, rows.tolist(), strict=True):
            if kind == cells.USABLE:
                own, start = text[start : end - 1], end
                yield Entry(place, ready=own) if self._is_ready else Entry(place, own)
            elif kind == cells.BLANK:
                yield Entry(place, is_blank=True)
            elif kind != cells.HEADER:
                yield Entry(place, fault=Fault(place, *PROBLEMS[kind]))

    def finish(self) -> None:
        """A missing column is reported at once, so nothing is left to say."""

    def _copied(self, block: Block) -> tuple[bytes, bytes, Array]:
        """The block's bytes, the wanted cells, and the kernel's report on each row."""
        data = block.data if isinstance(block.data, bytes) else b"\n".join(block.data)
        if not data or (not block.table and data.isspace()):
            return data, b"", np.empty((0, 3), np.int64)
        table = block.table or self._table_of(data)
        wanted = np.array(self._wanted(table), np.int64)
        lines = int(np.count_nonzero(line_ends(data))) + 1
        out = np.empty(len(data) + 2 + lines * len(wanted), np.uint8)
        rows = np.empty((lines, 3), np.int64)
        count = cells.copy_cells(
            np.frombuffer(data, np.uint8), ord(table.delimiter), len(table.columns) or ANY_WIDTH,
            np.frombuffer(table.header, np.uint8), wanted, np.empty((len(wanted), 3), np.int64),
            self._is_ready, out, rows,
        )  # fmt: skip
        return data, out[: rows[count - 1, cells.TEXT_END]].tobytes(), rows[:count]

    def _wanted(self, table: Table) -> list[int]:
        if self._format.header and not self._format.fields:
            return [next(k for k, name in enumerate(table.columns) if name)]
        return [
            *dict.fromkeys(self._column(table, name, "--field") for name in self._format.fields)
        ]

    def _column(self, table: Table, name: str, flag: str) -> int:
        if not self._format.header:
            return int(name) - 1
        found = tables.columns_named(name, table.columns)
        if not found:
            raise UnreadableError(f"has no column {name}", _choice_of(table.columns, flag))
        if len(found) > 1:
            raise UnreadableError(f"has {len(found)} columns named {name}", "rename them")
        return found[0]

    def _table_of(self, data: bytes) -> Table:
        """For rows from Kafka, or from a source that found no header in them."""
        name, fields = self._format.name, self._format.fields
        if clean_spaces(data[:4096]).is_garbled or compression(data):
            raise UnreadableError(*sniffing.why_not_text(data))
        if not self._format.header:
            return tables.table_without_header(tables.first_rows(data[:4096], name), name)
        if other := sniffing.record_format(data[:4096]):
            raise UnreadableError("is not a table", f"try --format {other}")
        if name == "tsv" and fields and tables.find_header(tables.first_rows(data, "csv"), fields):
            raise UnreadableError("is not separated by tabs", "try --format csv")
        header = tables.likely_header(tables.first_rows(data, name))
        columns = header.cells if header and tables.are_names(header.cells) else ()
        if not fields:
            raise UnreadableError("has several columns", _choice_of(columns))
        missing = [field for field in fields if not tables.columns_named(field, columns)]
        raise UnreadableError(
            f"has no column {' or '.join(missing or fields)}", _choice_of(columns)
        )


def row_faults(data: bytes, rows: Array) -> list[Fault]:
    bad = rows[rows[:, cells.KIND] >= cells.TOO_SHORT]
    places, kinds = lines_at(data, bad[:, cells.START]), bad[:, cells.KIND].tolist()
    return [Fault(place, *PROBLEMS[kind]) for place, kind in zip(places, kinds, strict=True)]


def _choice_of(columns: Sequence[str], flag: str = "--field") -> str:
    if not columns:
        return (
            "if it has no header, add --no-header, which takes each cell as a token, "
            "or with --field N reads column N"
        )
    return f"name one with {flag}: {listed(columns)}"


def listed(columns: Sequence[str]) -> str:
    return ", ".join(map(sniffing.shown, islice(filter(None, columns), MOST_COLUMNS_LISTED)))


def lines_at(data: bytes, offsets: Array) -> list[int]:
    if not len(offsets):
        return []
    lines: list[int] = np.flatnonzero(line_ends(data)).searchsorted(offsets).tolist()
    return lines
