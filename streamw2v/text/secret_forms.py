"""Masks the secrets that their form gives away: tokens, cloud keys, cards and phone numbers.

The text has newlines before and after it, and is changed in place. A *run* is made of the
characters of base64 in either alphabet, and its *parts* are the letters and digits between `+/-_`.
"""

import re
from typing import Any

from numpy import uint64

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled, interpreted
from streamw2v.native.simd import count_trailing_zeros
from streamw2v.text.digit_groups import mask_digit_groups
from streamw2v.text.layout import SPACE, TAB
from streamw2v.text.markers import ID, SECRET
from streamw2v.text.scanning import (
    COMMA,
    DASH,
    DOT,
    NINE,
    PLUS,
    SLASH,
    UNDERSCORE,
    UPPER_A,
    UPPER_Z,
    ZERO,
    is_alphanumeric,
    is_digit,
    is_letter,
    is_lower,
    is_upper,
    letter_bits,
    longest_word,
    overwrite,
)
from streamw2v.text.secret_words import PREFIX, SecretWords
from streamw2v.text.utf8 import bytes_between

SHORTEST_TOKEN = 20
SHORTEST_NUMBER = 9  # characters of a number in groups
LONG_PART = 14  # after a vendor's prefix; the parts of names such as npm_config_cache are shorter
_RUN = re.compile(rb"[A-Za-z0-9+/_-]{%d,}" % SHORTEST_TOKEN)
_NUMBER = re.compile(
    rb"[0-9](?<![0-9].)(?:(?=[^:-~]{%d})|(?<=[A-Za-z]{2}.))" % (SHORTEST_NUMBER - 1)
)


@compiled
def _is_in_run(byte: int) -> bool:
    joiner = (byte == PLUS) | (byte == SLASH) | (byte == DASH) | (byte == UNDERSCORE)
    return is_alphanumeric(byte) | joiner


@compiled
def _is_random(text: Bytes, start: int, end: int) -> bool:
    """Whether cases and digits alternate as in base64, and not as in a camelCase name."""
    upper = lower = changes = in_words = streak = 0
    for at in range(start, end):
        before, byte = text[uint64(at - 1)], text[uint64(at)]
        upper, lower = upper + is_upper(byte), lower + is_lower(byte)
        changes += is_lower(before) & is_upper(byte) | is_digit(before) & is_letter(byte)
        changes += is_letter(before) & is_digit(byte)
        streak = (streak + 1) * is_lower(byte)
        in_words += 3 * (streak == 3) + (streak > 3)
    length = end - start
    if length < SHORTEST_TOKEN or 8 * min(upper, lower) < length:
        return False
    # The more of it lies in runs of lower-case letters, the more changes it takes.
    return 8 * changes >= length and 20 * changes >= length + 7 * in_words


@compiled
def _vendor_token_end(text: Bytes, start: int, words: SecretWords) -> int:
    """The end of the token at text[start] if it has a vendor's prefix, and otherwise `start`."""
    kind, at = longest_word(words.followers, text, start, 1)
    if kind != PREFIX or text[at - 1] == SPACE:
        return start
    # AKIA... and eyJ... have nothing after the prefix to tell them from a word, but capitals.
    capitals_wanted = 5 * is_alphanumeric(text[at - 1])
    part = humps = 0
    likely = sure = False
    while (_is_in_run(text[at]) and text[at] != SLASH) or text[at] == DOT:
        part = (part + 1) * is_alphanumeric(text[at])
        humps += is_lower(text[at - 1]) & is_upper(text[at])
        capitals_wanted -= is_upper(text[at])
        likely |= (part >= LONG_PART) | (humps >= 3)
        sure = likely & (capitals_wanted <= 0)
        at += 1
        if not sure and at > start + 4 * SHORTEST_TOKEN:
            break
    return at if sure and at - start >= SHORTEST_TOKEN else start


@compiled
def _mask_run(text: Bytes, at: int, words: SecretWords) -> int:
    """Masks the token in the run that starts at text[at], if it has one. Returns its end."""
    # The parts with a capital inside decide. The odd parts beside them go too, but not plain
    # words, so that a path keeps its folders.
    first = last = outer_first = outer_last = odd_since = 0
    start = at
    while _is_in_run(text[at]):
        part = at
        if at == start or text[at - 1] == SLASH:
            at = _vendor_token_end(text, part, words)
            overwrite(text, part, at, SECRET)
        lower = digits = capitals = 0
        while is_alphanumeric(text[uint64(at)]):
            byte = text[uint64(at)]
            lower, digits = lower + is_lower(byte), digits + is_digit(byte)
            capitals, at = capitals + is_upper(byte), at + 1
        odd = capitals > 0 or (lower > 0 and digits > 0 and at - part > 2) or at == part
        odd |= (text[part - 1] == PLUS) | (text[at] == PLUS)
        odd_since = (odd_since or part) if odd else 0
        if capitals > is_upper(text[part]) and lower + digits > 0:
            first, last, outer_first = first or part, at, outer_first or odd_since
        if 0 < odd_since < last:
            outer_last = at
        if at - part >= SHORTEST_TOKEN and digits > 0 and (lower > 0) != (capitals > 0):
            overwrite(text, part, at, ID)
        at += _is_in_run(text[at])
    if _is_random(text, first, last):
        overwrite(text, outer_first, outer_last, ID)
    return at


@compiled
def _starts_of(bits: uint64, length: int) -> uint64:
    """The bits at which `length` set bits in a row start, for a length from 8 to 32."""
    for shift in (1, 2, 4, min(8, length - 8), max(0, length - 16)):
        bits &= bits >> uint64(shift)
    return bits


@compiled
def _mask_tokens(text: Bytes, at: int, stop: int, words: SecretWords) -> None:
    while at < stop:
        alphanumeric = letter_bits(text, at) | bytes_between(text, at, ZERO, NINE)
        in_run = alphanumeric | bytes_between(text, at, UNDERSCORE, UNDERSCORE)
        in_run |= bytes_between(text, at, PLUS, SLASH) & ~bytes_between(text, at, DOT, DOT)
        in_run &= ~bytes_between(text, at, COMMA, COMMA)
        runs = _starts_of(in_run, SHORTEST_TOKEN)
        if not runs & uint64(1):
            at += min(count_trailing_zeros(runs), 64 - SHORTEST_TOKEN)
            continue
        # Most paths and UUIDs have neither a capital nor a long part.
        signs = bytes_between(text, at, UPPER_A, UPPER_Z) | _starts_of(alphanumeric, LONG_PART)
        length = count_trailing_zeros(~in_run)
        plain = count_trailing_zeros(signs) >= length and length < 64
        at = at + length if plain else _mask_run(text, at, words)


@compiled
def mask_by_form(text: Bytes, start: int, stop: int, words: SecretWords) -> None:
    _mask_tokens(text, start, stop, words)
    step = 64 - SHORTEST_NUMBER
    for chunk in range(start, stop, step):
        digits = bytes_between(text, chunk, ZERO, NINE)
        if not digits:
            continue
        # A number starts with digits and separators alone, and an IBAN with two letters.
        beyond_ascii = ~bytes_between(text, chunk, 1, 0x7F)
        numbers = _starts_of(bytes_between(text, chunk, TAB, NINE) | beyond_ascii, SHORTEST_NUMBER)
        inner = bytes_between(text, chunk - 1, DASH, DOT)  # as the 2 of 10.2
        numbers &= ~(inner & bytes_between(text, chunk - 2, ZERO, NINE))
        after_letter = letter_bits(text, chunk - 1)
        ibans = after_letter & letter_bits(text, chunk - 2) & digits >> uint64(1)
        ibans &= ~(letter_bits(text, chunk - 3) | bytes_between(text, chunk - 3, ZERO, NINE))
        firsts = digits & ~bytes_between(text, chunk - 1, ZERO, NINE)
        firsts &= (numbers & ~after_letter | ibans) & ~(~uint64(0) << uint64(step))
        while firsts:
            mask_digit_groups(text, chunk + count_trailing_zeros(firsts))
            firsts &= firsts - uint64(1)


def mask_by_form_in_python(text: Any, words: SecretWords) -> None:
    """The same for a bytearray, where regular expressions are the fast way to find the places."""
    for run in _RUN.finditer(text):
        interpreted(_mask_run)(text, run.start(), words)
    for number in _NUMBER.finditer(text):
        interpreted(mask_digit_groups)(text, number.start())
