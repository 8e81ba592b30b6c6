r"""Decodes the escapes of URLs, JSON and string literals: %C3%A9, \u00e9, \xc3\xa9, \303\251, \n.

An escaped control character becomes a space, so a line stays one line.
"""

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import count_trailing_zeros
from streamw2v.text.layout import SPACE
from streamw2v.text.scanning import (
    BACKSLASH,
    COLON,
    LOWER_A,
    LOWER_CASE,
    PERCENT,
    QUOTE,
    SLASH,
    ZERO,
    is_alphanumeric,
    is_digit,
    is_hex,
    is_letter,
    is_line_end,
    is_lower,
    is_quote,
)
from streamw2v.text.utf8 import bytes_between, copy, encode

ESCAPE = 0x1B  # kept, since it starts a colour code
N, R, T, U, X, UPPER_U = b"nrtuxU"


@compiled
def _number(text: Bytes, at: int, digits: int, base: int) -> int:
    """The number written at text[at] with exactly so many digits, or -1."""
    value = 0
    for k in range(digits):
        byte = text[at + k]
        digit = byte - ZERO if is_digit(byte) else (byte | LOWER_CASE) - LOWER_A + 10
        if not is_hex(byte) or digit >= base:
            return -1
        value = value * base + digit
    return value


@compiled
def _escaped_byte(text: Bytes, at: int) -> tuple[int, int]:
    r"""The value of a %C3, \xc3 or \303 at text[at], or -1, and its length."""
    first, digits, base = at + 1, 2, 16
    if text[at] == BACKSLASH:
        first, digits, base = (at + 2, 2, 16) if text[at + 1] == X else (at + 1, 3, 8)
    elif text[at] != PERCENT:
        return -1, 0
    value = _number(text, first, digits, base)
    # Most \123 in text are folders or references, and only these are ever written in octal.
    if base == 8 and (value > 0xFF or SPACE < value < 0x80):
        value = -1
    return value, first + digits - at


@compiled
def _escaped_character(text: Bytes, at: int) -> tuple[int, int]:
    """The code point that the numeric escapes at text[at] stand for, or -1, and their length."""
    if text[at + 1] == U or text[at + 1] == UPPER_U:
        digits = 4 if text[at + 1] == U else 8
        code = _number(text, at + 2, digits, 16)
        if code >> 10 == 0x36 and text[at + 6] == text[at] and text[at + 7] == U:
            low = _number(text, at + 8, 4, 16)
            if low >> 10 == 0x37:
                return 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), 12
        return code, 2 + digits
    lead, length = _escaped_byte(text, at)
    if lead < 0x80:
        return lead, length
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x7F >> width) if lead >= 0xC2 else -1
    for k in range(1, width):
        follower, its_length = _escaped_byte(text, at + k * length)
        code = code << 6 | follower & 0x3F if follower >> 6 == 2 and its_length == length else -1
    if code >= 0x80:
        return code, width * length
    is_a_word = text[at] == PERCENT and is_lower(text[at + 1]) and is_lower(text[at + 2])
    return (-1 if is_a_word else SPACE), length  # 50%cashback, or a byte of another encoding


@compiled
def _is_white_space_letter(byte: int) -> bool:
    return (byte == N) | (byte == R) | (byte == T)


@compiled
def _survey_line(text: Bytes, at: int) -> tuple[int, bool, bool]:
    r"""From a line's first backslash: where it ends, whether it has a path, and whether a \".

    A drive letter, or a backslash before a letter that makes no escape, gives away a path.
    """
    has_path = has_quote = False
    while not is_line_end(text[at]):
        if text[at] == BACKSLASH and not is_line_end(text[at + 1]):
            after = text[at + 1]
            if _is_white_space_letter(after):
                drive = text[at - 1] == COLON and is_letter(text[at - 2])
                has_path |= drive and not is_alphanumeric(text[at - 3])
            elif is_letter(after):
                numeric = after == X or after | LOWER_CASE == U
                has_path |= not (numeric and is_hex(text[at + 2]) and is_hex(text[at + 3]))
            has_quote |= after == QUOTE
            at += 1
        at += 1
    return at, has_path, has_quote


@compiled
def unescape(text: Bytes, at: int, stop: int, out: Bytes) -> int:
    """Decodes text[at:stop] to the same place in `out`, and returns where it ends there.

    Every escape is longer than what it stands for, so the same end means that there was none.
    """
    o, line_end, has_path, is_nested = at, 0, False, False
    while at < stop:
        percents = bytes_between(text, at, PERCENT, PERCENT)
        plain = count_trailing_zeros(percents | bytes_between(text, at, BACKSLASH, BACKSLASH))
        plain = min(plain, stop - at)
        copy(text, at, out, o, 64)
        at, o = at + plain, o + plain
        while text[at] == PERCENT or text[at] == BACKSLASH:
            code, length = _escaped_character(text, at)
            if code < 0 and text[at] == BACKSLASH:
                if at >= line_end:
                    line_end, has_path, is_nested = _survey_line(text, at)
                after, length = text[at + 1], 2
                if _is_white_space_letter(after) and not has_path:
                    code = SPACE
                elif after == BACKSLASH:  # only a string inside a string has \\n for a newline
                    code = SPACE if _is_white_space_letter(text[at + 2]) else BACKSLASH
                    code = BACKSLASH if is_nested else code
                elif is_quote(after) or after == SLASH:
                    code = after
            if code < 0:
                code, length = text[at], 1
            elif (code < SPACE and code != ESCAPE) or code >> 11 == 0x1B or code > 0x10FFFF:
                code = SPACE
            width = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            if width == 1:
                out[o] = code
            else:
                encode(code, width, out, o)
            at, o = at + length, o + width
    return o
