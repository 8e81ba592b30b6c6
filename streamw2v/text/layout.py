"""The constants and tables that the text kernels share with their callers."""

from typing import NamedTuple

from streamw2v.arrays import Bytes, UInt64s

SPACE, TAB, LF, CR = b" \t\n\r"
TEXT_PADDING = 80  # bytes that kernels may read past the end of text
BAD_BYTE = 0xFF  # stands for each byte that was not UTF-8

# For each code point, `utf8.clean` has a table of the character to write in its place, which is
# ASCII or as wide as the original. Or the table has one of these:
UNSEEN = 0  # no entry yet
DROP = 1  # write nothing
FLAGGED = 2  # write a FLAG, then the original
FENCED = 3  # as FLAGGED, with a FENCE around each run: Chinese has no spaces around its ids
FLAG = 0xFE  # a piece that holds this byte is tokenized in Python
FENCE = ord("|")

# `Tables.by_byte` gives the byte to write, or this for one whose meaning depends on its neighbours.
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
    """A hash table from the shape of a piece to the template of its tokens."""

    slots: UInt64s  # [power of two, 2]: a key's hash, and where its template starts
    templates: Bytes
    salt: int  # random, so that no input can be made to collide
