"""Finds the header and the delimiter of CSV and TSV, and cuts it between rows."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from streamw2v.sources.base import MARK_UNDECODABLE, Block, Table, record_as_utf8
from streamw2v.sources.cells import NO_DELIMITER, last_row_end
from streamw2v.sources.framing import CR, WholeLineCutter

HEADER_LINES = 100  # the header is among these
HEADER_BYTES = 1 << 18
LONGEST_NAME = 40  # in bytes, for a row to be taken for a header that nobody has named
DELIMITERS = {"csv": ",;\t|", "tsv": "\t"}

_NAME = re.compile(r"(?!.*(?:\d{3}|[。？！，]))\W{0,2}[^\W\d]\S*(?: \S+){0,3}")
_EXCEL_DELIMITER = re.compile(r'"?sep=(.)"?\s*')


class Row(NamedTuple):
    first_line: int
    last_line: int
    delimiter: str
    cells: tuple[str, ...]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def columns_named(name: str, columns: Sequence[str]) -> list[int]:
    """The columns with exactly this name, or else with the same name in another case."""
    name = _tidy(name)
    return [k for k, column in enumerate(columns) if column == name] or [
        k for k, column in enumerate(columns) if column.casefold() == name.casefold()
    ]


def first_rows(
    data: bytes, format: str, encoding: str = "utf-8", most: int = HEADER_LINES
) -> list[Row]:
    """The row that starts at each of the first lines, once for each delimiter. None is blank."""
    lines = [
        line.decode(encoding, MARK_UNDECODABLE)
        for line in data[:HEADER_BYTES].splitlines(keepends=True)[:HEADER_LINES]
    ]
    declared = _EXCEL_DELIMITER.fullmatch(lines[0]) if lines else None
    delimiters = declared[1] if declared and declared[1] in DELIMITERS["csv"] else None
    rows = []
    for number in range(bool(delimiters), min(most, len(lines))):
        readings = []
        for delimiter in delimiters or DELIMITERS[format]:
            reader = csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True)
            with suppress(csv.Error):  # a cell past its limit is no column's name
                cells = tuple(map(_tidy, next(reader)))
                readings.append(Row(number, number + reader.line_num - 1, delimiter, cells))
        rows += [row for row in readings if row.filled]
    return rows


def table_without_header(rows: list[Row], format: str) -> Table:
    """The delimiter is the one that most rows have, and of those the one they have most of."""

    def evidence(delimiter: str) -> tuple[int, int]:
        widths = [len(row.cells) for row in rows if row.delimiter == delimiter]
        return sum(width > 1 for width in widths), sum(widths)

    return Table(max(DELIMITERS[format], key=evidence))


def find_header(rows: list[Row], fields: Sequence[str]) -> Row | None:
    """The first row that names every field. With no field, the table must have one column."""
    if not fields:
        first = [row for row in rows if row.first_line == rows[0].first_line]
        titled = first_regular_row(rows)
        is_narrow = all(row.filled == 1 for row in first) and not titled
        return max(first, key=lambda row: len(row.cells)) if first and is_narrow else None
    named = [row for row in rows if all(columns_named(field, row.cells) for field in fields)]
    if first_regular_row(rows):  # a lone name above rows of several cells is a title
        named = [row for row in named if row.filled > 1] or named
    return min(named, key=lambda row: (row.first_line, -row.filled), default=None)


def likely_header(rows: list[Row]) -> Row | None:
    """For a message, when no row has the names asked for."""
    return first_regular_row(rows) or max(rows[:4], key=lambda row: row.filled, default=None)


def first_regular_row(rows: list[Row]) -> Row | None:
    """The first full row with the delimiter and width of most lines, if that is above one."""
    shapes = Counter((row.delimiter, len(row.cells)) for row in rows if len(row.cells) > 1)
    for shape, lines in shapes.most_common(1):
        alike = [row for row in rows if (row.delimiter, len(row.cells)) == shape and row.filled > 1]
        if alike and 2 * lines > len({row.first_line for row in rows}):
            most = max(row.filled for row in alike)
            return next(row for row in alike if row.filled >= max(most - 1, 2))
    return None


def are_names(cells: Sequence[str]) -> bool:
    """Whether these could be a header's cells: short, unlike each other, and not numbers."""
    names = [cell for cell in cells if cell]
    return len(set(names)) == len(names) > 0 and all(
        len(name.encode(errors="replace")) <= LONGEST_NAME and _NAME.fullmatch(name)
        for name in names
    )


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name[:1000].removeprefix("\ufeff").split()))


class TableCutter(WholeLineCutter):
    """Blocks hold whole rows, without the header and what is above it.

    If no header is found, they have no `table`, and their reader says what is wrong.
    """

    earlier: Table | None = None  # applies if there is no header, as after a log's truncation
    _started = False
    _retry_at = 0  # keeps the cost of a very long row linear

    def resume(self, start: bytes) -> None:
        """For a cursor in the middle of a stream that starts like this."""
        self._started = True
        self._read_header(start)

    def feed(self, chunk: bytes) -> Iterator[Block]:
        if not self._started:
            self.pending += chunk
            if len(self.pending) < HEADER_BYTES and self.pending.count(b"\n") <= HEADER_LINES:
                return
            chunk = b""
            self._start(final=True)
        yield from super().feed(chunk)

    def whole_records(self) -> Block | None:
        if not self._started and not self._start(final=False):
            return None
        self._pass_over()
        end = self._row_end(len(self.pending))
        self._after_cr |= end == len(self.pending) > 0 and self.pending[-1] == CR
        return self._block(end) if end else None

    def remainder(self) -> Block | None:
        if not self._started:
            self._start(final=True)
        return super().remainder()

    def _start(self, final: bool) -> bool:
        """Takes the header off, if it has come or never will."""
        whole = len(self.pending) if final else self._last_line_end(len(self.pending))
        start = bytes(self.pending[: min(whole, HEADER_BYTES)])
        end = self._read_header(start)
        self._started = final or bool(self.table) or self._is_past_any_title(start)
        if end:
            self._after_cr = end == len(self.pending) and self.pending[-1] == CR
            self._block(end)
        return self._started

    def _is_past_any_title(self, start: bytes) -> bool:
        rows = first_rows(start, self.format.name, self.encoding)
        return bool(rows) and rows[-1].last_line >= 2 and bool(first_regular_row(rows))

    def _read_header(self, start: bytes) -> int:
        """Sets `table` if it can. Returns where its rows begin."""
        rows = first_rows(start, self.format.name, self.encoding, most=1)
        header = find_header(rows, self.format.fields) if self.format.header else None
        if not (header and header.filled > 1):  # or else no later row could change the answer
            rows = first_rows(start, self.format.name, self.encoding)
        if not rows:
            return 0
        lines = start.splitlines(keepends=True)
        if not self.format.header:
            self.table = table_without_header(rows, self.format.name)
            return sum(map(len, lines[: rows[0].first_line])) if start.startswith(b"sep=") else 0
        if header := find_header(rows, self.format.fields):
            text = b"".join(lines[header.first_line : header.last_line + 1]).rstrip(b"\r\n")
            text = record_as_utf8(text, self.encoding)
            self.table = Table(header.delimiter, header.cells, text, header.last_line + 2)
            if len(header.cells) == 1:  # its commas are text, and so is a row that reads like it
                self.table = self.table._replace(delimiter=chr(NO_DELIMITER), header=b"")
            return sum(map(len, lines[: header.last_line + 1]))
        if self.earlier and _goes_on(self.earlier, rows):
            self.table = self.earlier
        return 0

    def _line_end(self, longest: int) -> int:
        over = len(self.pending) > longest
        if len(self.pending) < self._retry_at and not over:
            return 0
        end = self._row_end(self.size, final=over)
        if end > longest or (end == len(self.pending) and not over):  # an LF may follow a CR
            end = 0
        self._retry_at = 0 if end else min(2 * len(self.pending), len(self.pending) + (4 << 20))
        self._searched = min(longest, len(self.pending) - 1) if over and not end else 0
        return end

    def _row_end(self, size: int, final: bool = False) -> int:
        delimiter = ord(self.table.delimiter) if self.table else NO_DELIMITER
        return last_row_end(np.frombuffer(self.pending, np.uint8), delimiter, size, int(final))


def _goes_on(table: Table, rows: list[Row]) -> bool:
    """Whether these are more rows of that table, rather than a table with another header."""
    alike = [row for row in rows if row.delimiter == table.delimiter]
    if not alike:
        return len(table.columns) == 1
    names = set(table.columns) - {""}
    fits = any(len(row.cells) == len(table.columns) for row in alike[:2])
    return fits and names.isdisjoint(alike[0].cells)
