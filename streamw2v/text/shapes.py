"""Cuts text into pieces, and writes the shape by which a piece's tokens are looked up.

A *piece* is a stretch of text that no rule of `text.rules` reads beyond, so one that is too long is
slow but never wrong. `text` ends with newlines, which negative indexes reach too.
"""

from numpy import int64, uint64

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import count_trailing_zeros
from streamw2v.text.ids import blank_ids
from streamw2v.text.layout import LF, LONGEST_SHAPE, SPACE, SPECIAL, TAB, Tables
from streamw2v.text.scanning import (
    APOSTROPHE,
    COLON,
    COMMA,
    DASH,
    EQUALS,
    LOWER_CASE,
    NINE,
    PLUS,
    QUOTE,
    SLASH,
    ZERO,
    is_digit,
    is_letter,
)
from streamw2v.text.utf8 import bytes_between, copy

D, I, P = b"dip"  # noqa: E741
TIMESTAMP_REACH = 5  # pieces that a timestamp may have on either side of its clock


@compiled
def is_boundary(text: Bytes, at: int, tables: Tables) -> bool:
    if text[at] == SLASH:  # it may be part of a date
        return not (is_digit(text[at - 1]) or is_digit(text[at + 1]))
    written = tables.by_byte[text[at]]
    return bool((written != SPECIAL) & (written <= SPACE))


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
        if not is_letter(text[at + k]):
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
            fits |= is_digit(text[near]) & is_digit(text[near + 1]) & is_digit(text[near + 2])
            word = near
        else:
            fits, word = is_digit(text[near]), near + 1
            while is_letter(text[word - 1]):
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
            clock = text[digit + 1] == COLON and is_digit(text[digit + 2])
            first = digit if clock and is_digit(text[digit + 3]) else _pid_label(text, digit)
            if first >= 0:
                before = piece_edge(text, first, -1, tables)
                after = piece_edge(text, digit, 1, tables)
                # The piece that holds a pid may hold a clock as well.
                start = _timestamp_edge(text, before, -1, tables) + 1
                return start, _timestamp_edge(text, after, 1, tables), after
        at += 64
    return length, length, length


@compiled
def write_key(text: Bytes, start: int, length: int, keys: Bytes, at: int) -> bool:
    """Writes a piece's shape and a newline; or the piece as it is, if long or beyond ASCII.

    Says whether it wrote a shape.
    """
    has_digit = has_letter = beyond_ascii = False
    for k in range(length):
        byte = text[uint64(start + k)]
        has_digit |= is_digit(byte)
        has_letter |= is_letter(byte)
        beyond_ascii |= byte >= 0x80
        keys[uint64(at + k)] = ZERO if is_digit(byte) else max(byte, SPACE)
    keys[at + length] = LF
    if beyond_ascii or length > LONGEST_SHAPE:
        copy(text, start, keys, at, length)
        return False
    if has_letter:
        if has_digit:
            blank_ids(keys, at, at + length)
        for k in range(length):
            byte = keys[uint64(at + k)]
            keys[uint64(at + k)] = byte | LOWER_CASE if is_letter(byte) else byte
    return True
