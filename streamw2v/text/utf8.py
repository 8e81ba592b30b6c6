"""One pass that checks UTF-8, respells characters by a table, and counts lines."""

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int32s, Int64s, UInt32s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, copy_64, count_trailing_zeros
from streamw2v.text.layout import (
    BAD_BYTE,
    BAD_BYTES,
    CR,
    DROP,
    FENCE,
    FENCED,
    FLAG,
    FLAGGED,
    LF,
    LINES,
    NULL_RUNS,
    RUN,
    SPACE,
    TEXT_PADDING,
    UNSEEN,
    UNSEEN_COUNT,
)


@compiled
def bytes_between(data: Bytes, offset: int, low: int, high: int) -> uint64:
    return uint64(bytes_at_most(data, offset, high) & ~bytes_at_most(data, offset, low - 1))


@compiled
def han_leads(data: Bytes, offset: int) -> uint64:
    """Bit i is set where a common Han character, from U+4000 to U+9FFF, starts at that byte."""
    return bytes_between(data, offset, 0xE4, 0xE9)


@compiled
def copy(source: Bytes, start: int, target: Bytes, at: int, length: int) -> None:
    for k in range(length):  # unsigned indexes, or the test for negative ones stops vectorizing
        target[uint64(at + k)] = source[uint64(start + k)]


@compiled
def decode(data: Bytes, at: int) -> tuple[int, int]:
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
def encode(code: int, width: int, out: Bytes, o: int) -> None:
    for k in range(width - 1, 0, -1):
        out[uint64(o + k)] = 0x80 | code & 0x3F
        code >>= 6
    out[uint64(o)] = 0xF00 >> width & 0xFF | code


@compiled
def _copy_simple(data: Bytes, i: int, table: UInt32s, out: Bytes, o: int) -> int:
    """Cleans up to 64 bytes, while they are ASCII or two-byte letters, and returns how many.

    Working on bit masks saves a mispredicted branch for each word of Russian or Greek.
    """
    copy_64(data, i, out, o)
    others = ~bytes_between(data, i, 1, 0x7F)
    if not others:
        return 64
    pairs = bytes_between(data, i, 0xC2, 0xDF) & bytes_between(data, i, 0x80, 0xBF) >> uint64(1)
    others &= ~(pairs | pairs << uint64(1))
    pairs &= ~others & (others - uint64(1))  # those before the first of the others
    while pairs:
        k = count_trailing_zeros(pairs)
        pairs &= pairs - uint64(1)
        entry = table[uint64((data[uint64(i + k)] & 0x1F) << 6 | data[uint64(i + k + 1)] & 0x3F)]
        if entry < 0x80:
            return int(k)
        encode(entry, 2, out, o + k)
    return int(count_trailing_zeros(others))


@compiled
def _count_lines(text: Bytes, length: int) -> int:
    """Counts the lines that are not empty, so that CR LF counts once."""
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
def clean(data: Bytes, table: UInt32s, out: Bytes, unseen: Int32s, report: Int64s) -> int:
    """Copies `data` to `out`, which is twice as long, then pads it with newlines.
    Returns the length without them.

    Code points that `table` has no entry for are listed in `unseen`: fill those, and call again.
    """
    i = o = 0
    fenced = False
    while i < len(data):
        if i + 64 <= len(data) and not fenced:
            done = _copy_simple(data, i, table, out, o)
            i, o = i + done, o + done
            if done == 64:
                continue
        code, width = decode(data, i)
        entry = table[uint64(code)]
        if fenced != (entry == FENCED) and entry != DROP:
            fenced = not fenced
            out[o], out[o + 1] = FENCE, RUN
            o += 1 + fenced
        if data[i] < 0x80:
            report[NULL_RUNS] += data[i] == 0 and (i == 0 or data[i - 1] != 0)
            out[o], o = data[i], o + 1
        elif width == 0:
            report[BAD_BYTES] += 1
            out[o], o = BAD_BYTE, o + 1
        elif entry >= 0x80 or entry in (FLAGGED, FENCED):
            out[o], o = FLAG, o + (entry == FLAGGED)
            encode(entry if entry >= 0x80 else code, width, out, o)
            o += width
        elif entry == UNSEEN:
            unseen[report[UNSEEN_COUNT]] = code
            report[UNSEEN_COUNT] += 1
        elif entry != DROP:
            out[o], o = entry, o + 1
        i += max(width, 1)
    for k in range(TEXT_PADDING):
        out[uint64(o + k)] = LF
    report[LINES] = _count_lines(out, o)
    return o


@compiled
def blank_damaged_tokens(text: Bytes) -> None:
    start, damaged = 0, False
    for i in range(len(text) + 1):
        if i == len(text) or text[i] <= SPACE:
            for k in range(start if damaged else i, i):
                text[k] = SPACE
            start, damaged = i + 1, False
        elif text[i] == BAD_BYTE:
            damaged = True
