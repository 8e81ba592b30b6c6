"""The constants and tables that the text kernels share with their callers."""

from typing import NamedTuple

from streamw2v.arrays import Bytes, Int64s, UInt64s

SPACE, TAB, LF, CR = b" \t\n\r"
TEXT_PADDING = 80  # bytes that kernels may read past the end of text
BAD_BYTE = 0xFF  # stands for each byte that was not UTF-8

# For each code point, `utf8.clean` has a table of the character to write in its place, which is
# ASCII or as wide as the original. Or the table has one of these:
UNSEEN = 0  # no entry yet
DROP = 1  # write nothing
FLAGGED = 2  # write a FLAG, then the original
FENCED = 3  # write the original, with a FENCE and RUN before each run of these, and a FENCE after
FLAG = 0xFE  # a piece that holds this byte is tokenized in Python
RUN = 0xFD  # starts a piece of a script without spaces
FENCE = ord("|")

# `Tables.by_byte` gives the byte to write, or this for one whose meaning depends on its neighbours.
SPECIAL = 0

# A template is text to write, in which COPY, offset, length takes bytes from the piece.
TEMPLATE_END, COPY = 0, 1
LONGEST_SHAPE = 255  # so that an offset fits a byte
LONGEST_REMEMBERED = 64  # bytes of a piece that has no shape; a longer one will hardly come again
LONGEST_TEMPLATE = 1024  # that is remembered
MOST_GROWTH = 3  # a remembered template gives at most this many bytes for each of the piece

# The places in the report of `clean`.
LINES, BAD_BYTES, NULL_RUNS, UNSEEN_COUNT = range(4)

# What cuts a piece into tokens: the rules, or for a run, one of the segmenters directly.
RULES, JIEBA, ICU = KINDS = range(3)

# The columns of `Missed.holes`. KEY is 0 for a piece that is not worth remembering.
PLACE, START, LENGTH, KIND, KEY = range(5)
HOLE_COLUMNS = 5


class Tables(NamedTuple):
    """What the rules say about single bytes and words."""

    by_byte: Bytes  # [256]
    timestamp_words: Bytes  # [32 ** 3], by the low five bits of a word's first letters


class Memo(NamedTuple):
    """A hash table from the shape of a piece to the template of its tokens."""

    slots: UInt64s  # [power of two, 2]: a key's hash, and where its template starts
    templates: Bytes
    used: Int64s  # [2]: slots, and bytes of `templates`
    salt: int  # random, so that no input can be made to collide


class Missed(NamedTuple):
    """The pieces of a block that the memo lacks."""

    holes: Int64s  # a row for each: its place in the output, where it is in the text, its hash
    lines: Bytes  # [KINDS, bytes]: a line for each, with its key or its run
    used: Int64s  # [KINDS + 1]: the bytes of each kind's lines, and then the number of holes
