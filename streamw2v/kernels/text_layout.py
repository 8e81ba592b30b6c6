"""What the text kernels share with their callers. Safe to import without numba."""

from typing import NamedTuple

from streamw2v.kernels.layout import Array

SPACE, TAB, LF, CR = b" \t\n\r"
BAD_BYTE = 0xFF  # stands for each byte that was not UTF-8

# In the table by code point. Any other value under 0x80 is the ASCII character to put in its
# place; any above is the folded form of a plain letter, as long in UTF-8 as the letter itself.
UNSEEN, DROP, LEAVE = 0, 1, 2

# In the table by byte, which otherwise gives the byte to write: this one needs a closer look.
SPECIAL = 0

# A template is text to write, in which COPY, offset, length takes bytes from the piece.
TEMPLATE_END, COPY = 0, 1
LONGEST_SHAPE = 255  # so that an offset fits a byte
MOST_GROWTH = 3  # a remembered template gives at most this many bytes for each of the piece

# The places in the report of `clean`, and in that of `split`.
LINES, BAD_BYTES, NULL_RUNS, UNSEEN_COUNT = range(4)
HOLE_COUNT, KEY_BYTES = range(2)


class Tables(NamedTuple):
    """What the rules say about single characters."""

    by_byte: Array  # uint8 [256]
    by_code_point: Array  # uint32
    timestamp_words: Array  # uint8 [32 ** 3], by the low five bits of a word's first letters


class Memo(NamedTuple):
    """What the rules gave for the pieces seen so far."""

    slots: Array  # uint64 [power of two, 2]: a key's hash, and where its template starts
    templates: Array  # uint8
    secret: int  # scatters the keys, so that no input can crowd them
