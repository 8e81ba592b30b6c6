"""Kernels that find the rows and cells of CSV and TSV.

Quoting is RFC 4180's. A quote counts only at the start of a cell, and only if its closing quote
ends the cell. Any other is text, as in `5" disk` or `"Hello" she said`.
"""

from numpy import uint64

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, count_trailing_zeros

LF, CR, SPACE, QUOTE, UNDERSCORE = b'\n\r "_'
NO_DELIMITER = LF  # for a table of one column
IS_TEXT, UNDECIDED = -1, -2  # said of a quote

# What a row is. For each, `copy_cells` reports its kind, its start, and where its text ends.
USABLE, BLANK, HEADER, TOO_SHORT, TOO_LONG = range(5)
KIND, START, TEXT_END = range(3)


@compiled
def _equal(data: Bytes, at: int, byte: int) -> uint64:
    return uint64(bytes_at_most(data, at, byte) & ~bytes_at_most(data, at, byte - 1))


@compiled
def _next_of(data: Bytes, at: int, a: int, b: int, c: int) -> int:
    """The first index from `at` on that has one of three bytes, or the length."""
    while at + 64 <= len(data):
        found = _equal(data, at, a) | _equal(data, at, b) | _equal(data, at, c)
        if found:
            return int(at + count_trailing_zeros(found))
        at += 64
    while at < len(data) and data[at] != a and data[at] != b and data[at] != c:
        at += 1
    return at


@compiled
def _after_spaces(data: Bytes, at: int) -> int:
    while at < len(data) and data[uint64(at)] == SPACE:
        at += 1
    return at


@compiled
def _separates(byte: int, delimiter: int) -> int:
    return (byte == delimiter) | (byte == LF) | (byte == CR)


@compiled
def _closing_quote(data: Bytes, opening: int, delimiter: int, final: int) -> int:
    """Its index, or IS_TEXT. Unless the data is `final`, it may also be UNDECIDED."""
    at = _next_of(data, opening + 1, QUOTE, QUOTE, QUOTE)
    while at + 1 < len(data) and data[uint64(at + 1)] == QUOTE:
        at = _next_of(data, at + 2, QUOTE, QUOTE, QUOTE)
    after = _after_spaces(data, at + 1)
    if after < len(data):
        return at if _separates(data[uint64(after)], delimiter) else IS_TEXT
    if not final:
        return UNDECIDED
    return at if at < len(data) else IS_TEXT


@compiled
def last_row_end(data: Bytes, delimiter: int, size: int, final: int) -> int:
    """Where the last whole row within `size` ends, or else the first row, or else 0."""
    at = end = 0
    while True:
        at = _next_of(data, at, QUOTE, LF, CR)
        if at == len(data) or (end and at >= size):
            return end
        if data[uint64(at)] == QUOTE:
            before = at - 1
            while before >= 0 and data[uint64(before)] == SPACE:
                before -= 1
            if before < 0 or _separates(data[uint64(before)], delimiter):
                closing = _closing_quote(data, at, delimiter, final)
                if closing == UNDECIDED:
                    return end
                at = max(at, closing)
        else:
            at += data[at] == CR and at + 1 < len(data) and data[at + 1] == LF
            end = at + 1
        at += 1


@compiled
def _copy_cell(data: Bytes, start: int, end: int, quoted: int, out: Bytes, o: int) -> int:
    """Returns where the copy ends. In a quoted cell, two quotes stand for one."""
    while start < end:
        stop = min(_next_of(data, start, QUOTE, QUOTE, QUOTE) + 1, end) if quoted else end
        for k in range(stop - start):  # with unsigned indexes, LLVM vectorizes this
            out[uint64(o + k)] = data[uint64(start + k)]
        o += stop - start
        start = stop + 1
    return o


@compiled
def _copy_token(data: Bytes, start: int, end: int, quoted: int, out: Bytes, o: int) -> int:
    """As `_copy_cell`, but trimmed, with underscores inside and a space behind."""
    while start < end and data[start] <= SPACE:
        start += 1
    while start < end and data[end - 1] <= SPACE:
        end -= 1
    stop = _copy_cell(data, start, end, quoted, out, o)
    for k in range(o, stop):
        out[k] = UNDERSCORE if out[k] <= SPACE else out[k]
    out[stop] = SPACE
    return stop + 1


@compiled
def _is_line(data: Bytes, start: int, end: int, line: Bytes) -> int:
    """Whether data[start:end] is `line`, with or without a byte order mark before it."""
    if end - start == len(line) + 3 and data[start] == 0xEF and data[start + 1] == 0xBB:
        start += 3
    if end - start != len(line):
        return 0
    k = 0
    while k < len(line) and data[start + k] == line[k]:
        k += 1
    return k == len(line)


@compiled
def copy_cells(
    data: Bytes, delimiter: int, width: int, header: Bytes, wanted: Int64s, spans: Int64s,
    as_tokens: int, out: Bytes, rows: Int64s,
) -> int:  # fmt: skip
    """Copies each usable row's `wanted` columns to `out` in that order, a line for each.

    With `as_tokens`, each is one token. With none wanted, a row becomes one line with each cell
    as a token. A row may have at most `width` cells that are not empty. Returns the number of
    `rows` [lines, 3] filled. `spans` [wanted, 3] is scratch space.
    """
    at = o = count = 0
    while at < len(data):
        row_start, text_start, column, filled = at, o, 0, 0
        while True:
            start, end, quoted = at, IS_TEXT, 0
            first = _after_spaces(data, at)
            if first < len(data) and data[uint64(first)] == QUOTE:
                end = _closing_quote(data, first, delimiter, 1)
            if end == IS_TEXT:
                at = end = _next_of(data, first, delimiter, LF, CR)
            else:
                start, quoted, at = first + 1, 1, _after_spaces(data, end + 1)
            if end > max(start, first):
                filled = column + 1
            for k in range(len(wanted)):
                if wanted[k] == column:
                    spans[k, 0], spans[k, 1], spans[k, 2] = start, end, quoted
            if len(wanted) == 0:
                o = _copy_token(data, start, end, quoted, out, o)
            column += 1
            if at == len(data) or data[uint64(at)] == LF or data[uint64(at)] == CR:
                break
            at += 1
        kind = TOO_LONG if filled > width else USABLE
        for k in range(len(wanted)):
            kind = TOO_SHORT if wanted[k] >= column else kind
        if not filled:
            kind = BLANK
        elif _is_line(data, row_start, at, header):
            kind = HEADER
        if kind != USABLE:
            o = text_start
        elif len(wanted) == 0:
            out[o - 1] = LF
        for k in range(len(wanted) if kind == USABLE else 0):
            if as_tokens:
                o = _copy_token(data, spans[k, 0], spans[k, 1], spans[k, 2], out, o) - 1
            else:
                o = _copy_cell(data, spans[k, 0], spans[k, 1], spans[k, 2], out, o)
            out[o], o = LF, o + 1
        rows[count, KIND], rows[count, START], rows[count, TEXT_END] = kind, row_start, o
        count += 1
        at += 1 + (at + 1 < len(data) and data[at] == CR and data[at + 1] == LF)
    return count
