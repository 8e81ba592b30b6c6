"""One pass that checks UTF-8, respells characters by a table, and counts lines."""

from numpy import int64, uint64

from streamw2v.kernels.compiler import compiled
from streamw2v.kernels.layout import TEXT_PADDING, Array
from streamw2v.kernels.simd import bytes_at_most, count_trailing_zeros
from streamw2v.kernels.text_layout import (
    BAD_BYTE,
    BAD_BYTES,
    CR,
    DROP,
    LEAVE,
    LF,
    LINES,
    NULL_RUNS,
    SPACE,
    UNSEEN,
    UNSEEN_COUNT,
)


@compiled
def bytes_between(data: Array, offset: int, low: int, high: int) -> uint64:
    return uint64(bytes_at_most(data, offset, high) & ~bytes_at_most(data, offset, low - 1))


@compiled
def copy(source: Array, start: int, target: Array, at: int, length: int) -> None:
    for k in range(length):  # unsigned indexes, or the test for negative ones stops vectorizing
        target[uint64(at + k)] = source[uint64(start + k)]


@compiled
def decode(data: Array, at: int) -> tuple[int, int]:
    """The code point beyond ASCII at data[at] and its width, or a width of 0 if it is invalid."""
    lead = int64(data[uint64(at)])
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + width > len(data):
        return 0, 0
    code = lead & (0x7F >> width)
    for k in range(1, width):
        follower = int64(data[uint64(at + k)]) ^ 0x80
        if follower >= 0x40:
            return 0, 0
        code = code << 6 | follower
    if width > 2 and (code >> (5 * width - 4) == 0 or code > 0x10FFFF or code >> 11 == 0x1B):
        return 0, 0  # overlong, out of range, or a surrogate
    return int(code), int(width)


@compiled
def _count_lines(text: Array, length: int) -> int:
    """Those that are not empty, so that CR LF counts once."""
    lines, before = 0, uint64(1)
    for chunk in range(0, length + 1, 64):
        ends = bytes_between(text, chunk, LF, LF) | bytes_between(text, chunk, CR, CR)
        firsts = ends & ~(ends << uint64(1) | before)
        before = ends >> uint64(63)
        while firsts:
            firsts &= firsts - uint64(1)
            lines += 1
    return lines


@compiled
def clean(data: Array, table: Array, out: Array, unseen: Array, report: Array) -> int:
    """Copies `data` to `out`, then pads it with newlines. Returns the length without them.

    Code points that `table` has no entry for are listed in `unseen`: fill those, and call again.
    """
    i = o = 0
    while i < len(data):
        if i + 64 <= len(data):
            copy(data, i, out, o, 64)
            others = ~bytes_between(data, i, 1, 0x7F)
            if not others:
                i, o = i + 64, o + 64
                continue
            plain = count_trailing_zeros(others)
            i, o = i + plain, o + plain
        if data[uint64(i)] < 0x80:
            if data[i] == 0 and (i == 0 or data[i - 1] != 0):
                report[NULL_RUNS] += 1
            out[o] = data[i]
            i, o = i + 1, o + 1
        while i < len(data) and data[uint64(i)] >= 0x80:
            code, width = decode(data, i)
            entry = table[uint64(code)]
            if width == 0:
                report[BAD_BYTES] += 1
                out[o] = BAD_BYTE
                i, o = i + 1, o + 1
            elif entry >= 0x80 or entry == LEAVE:
                out[uint64(o)], out[uint64(o + 1)] = data[uint64(i)], data[uint64(i + 1)]
                for k in (2, 3):
                    if k < width:
                        out[uint64(o + k)] = data[uint64(i + k)]
                o += width
            elif entry == UNSEEN:
                unseen[report[UNSEEN_COUNT]] = code
                report[UNSEEN_COUNT] += 1
            elif entry != DROP:
                out[o] = entry
                o += 1
            i += width
    for k in range(TEXT_PADDING):
        out[uint64(o + k)] = LF
    report[LINES] = _count_lines(out, o)
    return o


@compiled
def blank_damaged_tokens(text: Array) -> int:
    start, damaged = 0, False
    for i in range(len(text) + 1):
        if i == len(text) or text[i] <= SPACE:
            for k in range(start if damaged else i, i):
                text[k] = SPACE
            start, damaged = i + 1, False
        elif text[i] == BAD_BYTE:
            damaged = True
    return 0
