"""What the text kernels share with their callers."""

from typing import NamedTuple

from streamw2v.arrays import Bytes, UInt64s

SPACE, TAB, LF, CR = b" \t\n\r"
TEXT_PADDING = 80  # bytes that kernels may read past the end of text
BAD_BYTE = 0xFF  # stands for each byte that was not UTF-8

# The table by code point gives the character to write, in ASCII or as wide as the original, or:
UNSEEN = 0
DROP = 1
FLAGGED = 2  # the original behind a FLAG
FENCED = 3  # a run of these, flagged, between FENCEs: Chinese has no spaces around its ids
FLAG = 0xFE  # the rules must see the piece that holds this
FENCE = ord("|")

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
    """What the rules say about single bytes and words."""

    by_byte: Bytes  # [256]
    timestamp_words: Bytes  # [32 ** 3], by the low five bits of a word's first letters


class Memo(NamedTuple):
    """What the rules gave for the pieces seen so far."""

    slots: UInt64s  # [power of two, 2]: a key's hash, and where its template starts
    templates: Bytes
    secret: int  # scatters the keys, so that no input can crowd them
