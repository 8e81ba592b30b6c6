"""Small kernels for reading UTF-8 text, which the rules for ids, escapes and secrets share."""

from numpy import uint64

from streamw2v.arrays import Bytes, Int32s
from streamw2v.native.kernel import compiled
from streamw2v.text.layout import CR, LF, SPACE, TAB
from streamw2v.text.markers import FILLER
from streamw2v.text.utf8 import bytes_between

ZERO, NINE, UPPER_A, UPPER_Z, LOWER_A, LOWER_F, LOWER_Z = b"09AZafz"
DASH, DOT, SLASH, COLON, COMMA, PLUS, EQUALS, UNDERSCORE = b"-./:,+=_"
QUOTE, APOSTROPHE, BACKSLASH, PERCENT = b"\"'\\%"
LOWER_CASE = 0x20  # the bit that tells the cases of an ASCII letter apart

# What `peek` gives for a character that is like none in ASCII.
OTHER_LETTER, IDEOGRAPH, WIDE_PUNCTUATION = range(0x80, 0x83)

# A node of a trie has the next node for each byte, and then the kind of the word that ends there.
KIND = 256
NODE_SIZE = 257


@compiled
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= NINE)


@compiled
def is_lower(byte: int) -> bool:
    return (byte >= LOWER_A) & (byte <= LOWER_Z)


@compiled
def is_upper(byte: int) -> bool:
    return (byte >= UPPER_A) & (byte <= UPPER_Z)


@compiled
def is_letter(byte: int) -> bool:
    return is_lower(byte | LOWER_CASE)


@compiled
def is_alphanumeric(byte: int) -> bool:
    return is_letter(byte) | is_digit(byte)


@compiled
def is_hex(byte: int) -> bool:
    return is_digit(byte) | ((byte | LOWER_CASE) >= LOWER_A) & ((byte | LOWER_CASE) <= LOWER_F)


@compiled
def is_quote(byte: int) -> bool:
    return (byte == QUOTE) | (byte == APOSTROPHE)


@compiled
def is_line_end(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@compiled
def letter_bits(text: Bytes, at: int) -> uint64:
    """Bit i is set where text[at + i] is an ASCII letter, for 64 bytes."""
    lower = bytes_between(text, at, LOWER_A, LOWER_Z)
    return uint64(lower | bytes_between(text, at, UPPER_A, UPPER_Z))


@compiled
def peek(text: Bytes, at: int) -> tuple[int, int]:
    """The character at text[at] as its ASCII look-alike, and where the next one starts."""
    lead = text[at]
    if lead < 0x80:
        return (SPACE if lead == TAB else lead), at + 1
    second, third = text[at + 1], text[at + 2]
    if lead == 0xC2 and second == 0xA0:
        return SPACE, at + 2
    if lead >> 4 != 0xE or second >> 6 != 2 or third >> 6 != 2:
        return OTHER_LETTER, at + 1
    code = (lead & 0xF) << 12 | (second & 0x3F) << 6 | third & 0x3F
    like = IDEOGRAPH if code >= 0x3040 else WIDE_PUNCTUATION if code >= 0x2000 else OTHER_LETTER
    if (code >= 0xFF01) & (code <= 0xFF5E) & (code != 0xFF0C) & (code != 0xFF1B):  # not ，；
        like = code - 0xFEE0
    elif (code >= 0x2000) & (code <= 0x200A) | (code == 0x202F) | (code == 0x3000):
        like = SPACE
    elif (code >= 0x2018) & (code <= 0x201F) | (code >= 0x300C) & (code <= 0x300F):
        like = QUOTE
    elif (code >= 0x2010) & (code <= 0x2015):
        like = DASH
    elif code >> 8 == 0xFF:
        like = WIDE_PUNCTUATION
    return like, at + 3


@compiled
def longest_word(trie: Int32s, text: Bytes, at: int, step: int) -> tuple[int, int]:
    """The kind of the trie's longest word from text[at] on, or 0, and the first place past it.

    A word that would end inside a run of letters counts only if its kind is stored negated.
    """
    node, kind, past = 0, 0, at
    while True:
        node = trie[node + text[at]]
        if not node:
            return kind, past
        at += step
        found = trie[node + KIND]
        if found:
            right = max(at, at - step)
            joined = is_letter(text[right - 1]) & is_letter(text[right])
            camel_case = is_lower(text[right - 1]) & is_upper(text[right]) & (step < 0)
            if found < 0 or camel_case or not joined:
                kind, past = abs(found), at


@compiled
def overwrite(text: Bytes, start: int, end: int, marker: int) -> None:
    for at in range(start, end):
        text[at] = marker if at == start else FILLER
