"""Where a piece of text ends, and its shape: all that the fast path knows of `text.rules`.

A piece is text that no rule reads beyond, so taking too much is slow but never wrong. `text` is
padded with newlines, which negative indexes reach too.
"""

from numpy import int64, uint64

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import count_trailing_zeros
from streamw2v.text.layout import CR, LF, LONGEST_SHAPE, SPACE, TAB, Tables
from streamw2v.text.utf8 import bytes_between, copy

ZERO, ONE, NINE, SLASH, COLON, COMMA, DASH, PLUS, EQUALS, QUOTE, APOSTROPHE = b"019/:,-+=\"'"
A, D, F, I, P, X, Z = b"adfipxz"  # noqa: E741
LOWER_CASE = 0x20
TIMESTAMP_REACH = 5  # pieces that a timestamp may have on either side of its clock


@compiled
def _is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= NINE)


@compiled
def _is_letter(byte: int, last: int) -> bool:
    return ((byte | LOWER_CASE) >= A) & ((byte | LOWER_CASE) <= last)


@compiled
def is_boundary(text: Bytes, at: int, tables: Tables) -> bool:
    if text[at] == SLASH:  # it may be part of a date
        return not (_is_digit(text[at - 1]) or _is_digit(text[at + 1]))
    written = tables.by_byte[text[at]]
    return bool((written == SPACE) | (written == LF) | (written == CR))


@compiled
def piece_edge(text: Bytes, at: int, step: int, tables: Tables) -> int:
    """The nearest boundary from `at` on, going by `step`."""
    while not is_boundary(text, at, tables):
        at += step
    return at


@compiled
def _starts_timestamp_word(text: Bytes, at: int, tables: Tables) -> bool:
    index = 0
    for k in range(3):
        if not _is_letter(text[at + k], Z):
            break
        index |= int(int64(text[at + k] & 31)) << 5 * k
    return bool(tables.timestamp_words[index])


@compiled
def _timestamp_edge(text: Bytes, edge: int, step: int, tables: Tables) -> int:
    """Moves a boundary past the neighbouring pieces that could belong to a timestamp."""
    for _ in range(TIMESTAMP_REACH):
        near = edge
        while text[near] == SPACE or text[near] == TAB or text[near] == COMMA:
            near += step
        if step > 0:  # milliseconds, an offset or a year
            fits = text[near] == PLUS or text[near] == DASH
            fits |= _is_digit(text[near]) & _is_digit(text[near + 1]) & _is_digit(text[near + 2])
            word = near
        else:
            fits, word = _is_digit(text[near]), near + 1
            while _is_letter(text[word - 1], Z):
                word -= 1
        if not (fits or _starts_timestamp_word(text, word, tables)):
            break
        edge = piece_edge(text, near, step, tables)
    return edge


@compiled
def _pid_label(text: Bytes, digit: int) -> int:
    """Where the `pid` of `pid=12` ends, or -1."""
    for at in range(digit - 1, digit - 5, -1):
        if text[at] not in (SPACE, TAB, EQUALS, COLON, QUOTE, APOSTROPHE):
            break
        last, middle, first = text[at - 1], text[at - 2], text[at - 3]
        if last | LOWER_CASE == D and middle | LOWER_CASE == I and first | LOWER_CASE == P:
            return at - 1
    return -1


@compiled
def next_wide_piece(text: Bytes, at: int, length: int, tables: Tables) -> tuple[int, int, int]:
    """The next piece that may reach across separators: one with a clock, or a labelled pid.

    Gives its start and end, and where to search on. All are `length` if there is none.
    """
    while at < length:
        digits = bytes_between(text, at, ZERO, NINE)
        candidates = digits & (~(digits << uint64(1)) | ~(digits >> uint64(1)))  # ends of runs
        while candidates:
            digit = at + count_trailing_zeros(candidates)
            candidates &= candidates - uint64(1)
            clock = text[digit + 1] == COLON and _is_digit(text[digit + 2])
            first = digit if clock and _is_digit(text[digit + 3]) else _pid_label(text, digit)
            if first >= 0:
                before = piece_edge(text, first, -1, tables)
                after = piece_edge(text, digit, 1, tables)
                # The piece that holds a pid may hold a clock as well.
                start = _timestamp_edge(text, before, -1, tables) + 1
                return start, _timestamp_edge(text, after, 1, tables), after
        at += 64
    return length, length, length


@compiled
def _run_end(key: Bytes, at: int, last_letter: int) -> int:
    while key[at] == ZERO or _is_letter(key[at], last_letter):
        at += 1
    return at


@compiled
def _blank_chains(key: Bytes, at: int, end: int) -> None:
    while at < end:
        start = stop = at
        joiners = groups = gap = 0
        while True:
            group_end = _run_end(key, stop + gap, F)
            if group_end == stop + gap or _is_letter(key[group_end], Z):
                break
            stop, joiners, groups = group_end, joiners + gap, groups + 1
            gap = 2 if key[stop] == COLON and key[stop + 1] == COLON else 1
            if key[stop] != COLON and key[stop] != DASH:
                break
        if stop - start >= 17 and joiners >= 4 and groups >= 3:
            digits = 0
            for k in range(start, stop):
                digits += key[k] == ZERO
            for k in range(start, stop if 0 < digits < stop - start - joiners else start):
                if key[k] != COLON and key[k] != DASH:
                    key[k] = ONE
        at = _run_end(key, stop, Z) + 1


@compiled
def _blank_runs(key: Bytes, start: int, end: int) -> None:
    while start < end:
        stop = _run_end(key, start, Z)
        length = stop - start
        if length >= 6:
            digits, changes = int64(key[start] == ZERO), 0
            for k in range(start + 1, stop):
                before, byte = key[k - 1], key[k]
                digits += byte == ZERO
                changes += ((before == ZERO) != (byte == ZERO)) | ((before >= A) & (byte < A))
            prefix = 2 if key[start] == ZERO and key[start + 1] | LOWER_CASE == X else 0
            if _run_end(key, start + prefix, F) == stop:
                random = length >= 8 or changes >= 2
            else:
                random = length >= 32 or (length >= 8 and changes >= max(4, length // 4))
            for k in range(start, stop if random and 0 < digits < length else start):
                key[k] = ONE
        start = stop + 1


@compiled
def write_key(text: Bytes, start: int, length: int, keys: Bytes, at: int) -> None:
    """Writes a piece's shape and a newline; or the piece as it is, if long or beyond ASCII."""
    has_digit = has_letter = beyond_ascii = False
    for k in range(length):
        byte = text[uint64(start + k)]
        has_digit |= _is_digit(byte)
        has_letter |= _is_letter(byte, Z)
        beyond_ascii |= byte >= 0x80
        keys[uint64(at + k)] = ZERO if _is_digit(byte) else max(byte, SPACE)
    keys[at + length] = LF
    if beyond_ascii or length > LONGEST_SHAPE:
        copy(text, start, keys, at, length)
    elif has_letter:
        if has_digit and length >= 17:
            _blank_chains(keys, at, at + length)
        if has_digit:
            _blank_runs(keys, at, at + length)
        for k in range(length):
            byte = keys[uint64(at + k)]
            keys[uint64(at + k)] = byte | LOWER_CASE if _is_letter(byte, Z) else byte
