"""Masks the secrets that a key gives away: `password=x`, JSON, flags, headers and URLs.

The text has newlines before and after it, and is changed in place.
"""

import re
from typing import Any

from numpy import uint64

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled, interpreted
from streamw2v.native.simd import bytes_at_most, count_trailing_zeros, load_u64
from streamw2v.text.digit_groups import labelled_number_end
from streamw2v.text.layout import SPACE
from streamw2v.text.markers import ID, SECRET
from streamw2v.text.scanning import (
    BACKSLASH,
    COLON,
    COMMA,
    DASH,
    DOT,
    EQUALS,
    LOWER_A,
    LOWER_CASE,
    LOWER_Z,
    QUOTE,
    SLASH,
    UNDERSCORE,
    UPPER_A,
    UPPER_Z,
    is_alphanumeric,
    is_digit,
    is_letter,
    is_line_end,
    is_quote,
    letter_bits,
    longest_word,
    overwrite,
    peek,
)
from streamw2v.text.secret_values import (
    ASSIGNED,
    BESIDE,
    LABELLED,
    LESS,
    SEMICOLON,
    UNTIED,
    find_value,
    name_edge,
    secret_end,
    starts_field,
)
from streamw2v.text.secret_words import (
    ACCOUNT,
    COOKIE,
    CREDENTIAL,
    CURL,
    ID_LABEL,
    LITERAL,
    MYSQL,
    PASSWORD,
    POSSIBLE,
    PREFIX,
    REDIS,
    Kinds,
    SecretWords,
)
from streamw2v.text.utf8 import bytes_between

REACH = 256  # bytes from a program's name to its flag, and from a URL's scheme to its @
AT_SIGN, BAR, OPENING, CLOSING, QUESTION_MARK, A, P, U, W = b"@|()?apuw"
USER_FLAG = uint64(int.from_bytes(b"\0\0--user", "little"))
_PLACE = re.compile(rb"[A-Z]++[a-z]*+|[a-z]++|[\xe3-\xe9][\x80-\xbf]{2}|@")


@compiled
def _flag_value(text: Bytes, at: int, program: int) -> int:
    """Where the password among a program's arguments starts, or 0."""
    letter = A if program == REDIS else U if program == CURL else P
    for dash in range(at + 1, at + REACH):
        if is_line_end(text[dash - 1]) or text[dash] == BAR or text[dash] == SEMICOLON:
            break
        if text[dash] != DASH or text[dash - 1] != SPACE:
            continue
        value = dash + 2
        if program == CURL and load_u64(text, dash) << uint64(16) == USER_FLAG:
            value += 4
        elif text[dash + 1] != letter:
            continue
        value += (text[value] == SPACE or text[value] == EQUALS) and program != MYSQL
        if program != CURL:
            return 0 if text[value] == DASH else value
        user_end = name_edge(text, value + is_quote(text[value]), 1)
        if text[user_end] == AT_SIGN:
            user_end = name_edge(text, user_end + 1, 1)
        if text[user_end] == COLON:
            return user_end + 1
    return 0


@compiled
def _cookies_end(text: Bytes, at: int) -> int:
    """The end of `a=1; b=2`."""
    while text[at] > SPACE or (text[at] == SPACE and text[at - 1] == SEMICOLON):
        opens_value = text[at - 1] == EQUALS or text[at + 1] == SEMICOLON
        if (is_quote(text[at]) and not opens_value) or text[at] == BACKSLASH:
            break
        at += 1
    return at


@compiled
def _short_id_end(text: Bytes, start: int) -> int:
    """After a label, a mix of letters and digits is an id even if it could be a model number."""
    at, changes = start, 0
    while is_alphanumeric(text[at]) and at < start + 20:
        changes += at > start and is_digit(text[at]) != is_digit(text[at - 1])
        at += 1
    joined = text[at] == DASH or text[at] == DOT or text[at] == COLON or text[at] == UNDERSCORE
    goes_on = is_alphanumeric(text[at + joined])
    return at if at - start >= 6 and changes >= 2 and not goes_on else start


@compiled
def _is_no_value(text: Bytes, at: int, quote: int, tie: int, words: SecretWords) -> bool:
    """Whether prose goes on at text[at], or the next field starts."""
    left_empty = text[at - 2] == EQUALS and text[at - 3] != SPACE
    if text[at - 1] == SPACE and (tie == BESIDE or left_empty) and starts_field(text, at):
        return True
    if text[at] == BACKSLASH and tie < ASSIGNED:  # judged once it is decoded
        return True
    kind, past = longest_word(words.followers, text, at, 1)
    after, next_after = text[past], text[past + 1]
    ends = (after <= SPACE) | (after == COMMA) | (after == CLOSING) | (next_after <= SPACE)
    ends |= (after == COLON) & (next_after == SLASH)  # of https://
    ends = is_quote(after) or (ends and not quote and not is_alphanumeric(after))
    return ends and (kind == LITERAL or (0 < kind < PREFIX and tie < ASSIGNED))


@compiled
def _mask_after_key(text: Bytes, end: int, words: SecretWords, kinds: Kinds) -> None:
    """If a key ends before text[end], masks its value."""
    kind, before = longest_word(words.keys, text, end - 1, -1)
    if not kinds.first <= kind <= kinds.last:
        return
    in_english = text[end - 1] < 0x80
    if MYSQL <= kind <= CURL:
        at = _flag_value(text, end, kind)
        kind, tie = PASSWORD, ASSIGNED if at else UNTIED
    else:
        name_start = name_edge(text, before, -1) + 1 if kind < ID_LABEL else end
        opener = text[name_start] if text[name_start] == DASH else text[name_start - 1]
        if opener == LESS and kind == POSSIBLE:  # a property list's <key> holds a name
            return
        name_end = name_edge(text, end, 1) if in_english and kind <= CREDENTIAL else end
        at, tie = find_value(text, name_end, opener, words)
        after_word = text[at - 1] == SPACE and is_letter(text[at - 2])
        if name_end > end and not is_digit(text[end]):  # PASSWORD_PROD=, but also token_type=
            kind, tie = POSSIBLE, tie if tie == ASSIGNED else UNTIED
        elif kind == ID_LABEL and text[end] == DASH:
            at, tie = end + 1, BESIDE
        elif end - before == 4 and text[end - 2] | LOWER_CASE == W and text[at] == SLASH:
            tie = UNTIED  # the shell's PWD=/home
        elif kind == CREDENTIAL and tie == LABELLED and after_word:
            kind = PASSWORD  # after Bearer or a flag there is no prose
    if tie == UNTIED:
        return
    quote, after = peek(text, at)
    quote, at = (quote, after) if is_quote(quote) else (0, at)
    if kind == ID_LABEL:
        overwrite(text, at, _short_id_end(text, at), ID)
    elif kind == ACCOUNT:
        overwrite(text, at, labelled_number_end(text, at), ID)
    elif kind == COOKIE and tie >= LABELLED and starts_field(text, at):
        overwrite(text, at, _cookies_end(text, at), SECRET)
    elif not _is_no_value(text, at, quote, tie, words):
        overwrite(text, at, secret_end(text, at, quote, kind, tie, in_english), SECRET)


@compiled
def _mask_url_password(text: Bytes, at_sign: int) -> None:
    """In scheme://user:password@host, and in Go's user:password@tcp(host)."""
    colon, at = 0, at_sign - 1
    while at > at_sign - REACH and not is_line_end(text[at]):
        if text[at] == SPACE or text[at] == QUOTE:
            break
        if text[at] == SLASH and text[at - 1] == SLASH and text[at - 2] == COLON:
            break
        if text[at] == COLON:
            colon = at
        at -= 1
    if not colon or not (text[at] == SLASH or text[at_sign + 4] == OPENING):
        return
    for k in range(at + 1, colon):
        if text[k] == SLASH or text[k] == QUESTION_MARK:  # the @ is in the path or the query
            return
    port_end = colon + 1
    while is_digit(text[port_end]):
        port_end += 1
    if port_end == colon + 1 or (text[port_end] != SLASH and text[port_end] != QUESTION_MARK):
        overwrite(text, colon + 1, at_sign, SECRET)


@compiled
def _mask_at(text: Bytes, last: int, words: SecretWords, kinds: Kinds) -> None:
    """text[last] is an @, or ends a word, a part of a camelCase name, or an ideograph."""
    byte = text[uint64(last)]
    ending = (byte & 31) << 10 | (text[uint64(last - 1)] & 31) << 5 | text[uint64(last - 2)] & 31
    if byte == AT_SIGN and kinds.first == PASSWORD:
        _mask_url_password(text, last)
    elif words.key_ends[uint64(ending)]:
        _mask_after_key(text, last + 1, words, kinds)


@compiled
def mask_by_key(text: Bytes, start: int, stop: int, words: SecretWords, kinds: Kinds) -> None:
    """Masks the values of the keys of these kinds. A URL counts as PASSWORD."""
    for chunk in range(start, stop, 64):
        lower = bytes_between(text, chunk, LOWER_A, LOWER_Z)
        lasts = letter_bits(text, chunk) & ~letter_bits(text, chunk + 1)
        lasts |= lower & bytes_between(text, chunk + 1, UPPER_A, UPPER_Z)
        lasts &= ~bytes_at_most(text, chunk - 1, AT_SIGN)  # no key is a single letter
        lasts |= bytes_between(text, chunk - 2, 0xE3, 0xE9)
        lasts |= bytes_between(text, chunk, AT_SIGN, AT_SIGN)
        while lasts:
            _mask_at(text, chunk + count_trailing_zeros(lasts), words, kinds)
            lasts &= lasts - uint64(1)


def mask_by_key_in_python(text: Any, words: SecretWords, kinds: Kinds) -> None:
    """The same for a bytearray, where a regular expression is the fast way to find the places."""
    mask_at = interpreted(_mask_at)
    for match in _PLACE.finditer(text):
        mask_at(text, match.end() - 1, words, kinds)
