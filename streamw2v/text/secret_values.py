"""Where the value after a key starts and ends, and whether it is a secret or more prose."""

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.text.layout import SPACE
from streamw2v.text.markers import FILLER, SECRET
from streamw2v.text.scanning import (
    BACKSLASH,
    COLON,
    COMMA,
    DASH,
    DOT,
    EQUALS,
    IDEOGRAPH,
    OTHER_LETTER,
    SLASH,
    UNDERSCORE,
    WIDE_PUNCTUATION,
    is_alphanumeric,
    is_digit,
    is_letter,
    is_line_end,
    is_lower,
    is_quote,
    is_upper,
    longest_word,
    peek,
)
from streamw2v.text.secret_words import (
    CREDENTIAL,
    LINK,
    PASSWORD,
    PIN,
    SCHEME,
    VALUE,
    SecretWords,
)

# How a value is tied to its key, from loosely to firmly.
UNTIED = 0
BESIDE = 1  # password Hunter2, password is Hunter2
LABELLED = 2  # password: Hunter2, --password Hunter2
ASSIGNED = 3  # password=Hunter2, "password": "Hunter2", <password>Hunter2

LONGEST_GAP = 64  # characters from a key to its value, and in a name
LONG_VALUE = 64  # is masked whatever it holds, so that no text is read again for each key in it

LESS, GREATER, BRACKET, BRACE, AMPERSAND, SEMICOLON, STAR, N, R, T = b"<>]{&;*nrt"
SYMBOLS = tuple(b"!#$%&*+?@^~")


@compiled
def name_edge(text: Bytes, at: int, step: int) -> int:
    """The first place from `at` on that is not part of a name such as `db.user_name`."""
    for _ in range(LONGEST_GAP):
        byte = text[at]
        if not (is_alphanumeric(byte) | (byte == UNDERSCORE) | (byte == DASH) | (byte == DOT)):
            break
        at += step
    return at


@compiled
def find_value(text: Bytes, at: int, opener: int, words: SecretWords) -> tuple[int, int]:
    """From the end of a key: where its value starts, and how it is tied to the key.

    `opener` is DASH for a flag and LESS for a tag.
    """
    key_end, tie, closed = at, UNTIED, False
    for _ in range(LONGEST_GAP):
        char, after = peek(text, at)
        arrow = char in (EQUALS, DASH) and text[after] == GREATER
        if arrow or char == EQUALS or (char == GREATER and opener == LESS):
            tie, after = ASSIGNED, after + arrow
        elif char == COLON and tie < LABELLED:
            if text[after] == COLON:  # password::reset
                return at, UNTIED
            tie = ASSIGNED if closed else LABELLED
        elif at == key_end and (is_quote(char) or char in (BRACKET, STAR)):
            if is_alphanumeric(text[after]):  # it opens the value
                break
            key_end, closed = after, True
        elif char != SPACE and not (char == COMMA and closed and tie == UNTIED):
            kind, past = longest_word(words.followers, text, at + is_quote(char), 1)
            spaced = (text[past] == SPACE) | (text[past] == COLON)
            if kind == VALUE and closed and tie == UNTIED:  # name="password" value="Hunter2"
                key_end = after = past
            elif kind == SCHEME and text[past] == SPACE and tie >= LABELLED:
                return past + 1, LABELLED
            elif kind == LINK and tie == UNTIED and (char == IDEOGRAPH or spaced):
                after = past
            else:
                break
        at = after
    if tie == UNTIED and opener == DASH and at > key_end and text[at] != DASH:
        tie = LABELLED
    elif tie == UNTIED and not closed and (at > key_end or text[at - 1] >= 0x80):
        tie = BESIDE
    elif text[at] == BRACE and not is_alphanumeric(text[at + 1]):  # an object, with its own keys
        tie = UNTIED
    return at, tie


@compiled
def starts_field(text: Bytes, at: int) -> bool:
    """Whether a `name=` starts at text[at]. The padding of base64 makes none."""
    end = name_edge(text, at, 1)
    return bool(end > at and text[end] == EQUALS and text[end + 1] != EQUALS)


@compiled
def _ends_value(text: Bytes, char: int, after: int) -> bool:
    """Punctuation ends a value only where the next field starts, since passwords hold it too."""
    following = text[after]
    if char in (AMPERSAND, SEMICOLON, COMMA):
        return is_quote(following) or starts_field(text, after)
    if char == BACKSLASH:
        return bool(is_quote(following) | (following == N) | (following == R) | (following == T))
    if is_quote(char):
        return not is_alphanumeric(following)
    if char == LESS:
        return bool(following == SLASH)
    return (char <= SPACE and not FILLER <= char <= SECRET) or char == WIDE_PUNCTUATION


@compiled
def _closing_quote(text: Bytes, at: int, quote: int) -> int:
    """Or the end of the line."""
    while not is_line_end(text[at]):
        char, after = peek(text, at)
        if char == quote and not is_alphanumeric(text[after]):
            break
        at = after + (char == BACKSLASH and not is_line_end(text[after]))
    return at


@compiled
def _is_followed_by_word(text: Bytes, at: int) -> bool:
    char, after = peek(text, at)
    end = name_edge(text, after, 1)
    return char == SPACE and is_letter(text[after]) and text[end] != COLON and text[end] != EQUALS


@compiled
def secret_end(text: Bytes, start: int, quote: int, kind: int, tie: int, in_english: bool) -> int:
    """Where the value at text[start] ends if it is a secret, and otherwise `start`.

    `quote` is the one that opened it, or 0. `kind` and `in_english` are about its key.
    """
    at = start
    may_be_chinese = tie == ASSIGNED or (tie == LABELLED and (quote != 0 or in_english))
    letters = digits = symbols = humps = length = count = previous = 0
    while True:
        char, after = peek(text, at)
        letter = is_letter(char) or char == OTHER_LETTER or (char == IDEOGRAPH and may_be_chinese)
        count += 1
        if letter or is_digit(char):
            letters, digits, length = letters + letter, digits + (not letter), count
            symbols += previous in SYMBOLS
            humps += is_lower(previous) & is_upper(char)
        elif char == IDEOGRAPH or _ends_value(text, char, after):
            break
        at, previous = after, char
    # `length` leaves out punctuation at the end, and a hump is a capital after a small letter.
    mixed = letters > 0 and (digits > 0 or symbols > 0 or humps > 2)
    if length == 0 or length >= LONG_VALUE:
        secret = length > 0 or (quote != 0 and tie == ASSIGNED and not is_quote(char))
    elif kind == PASSWORD:
        unusual = mixed or digits == length or (digits == 0 and not in_english)
        secret = tie > BESIDE or quote != 0 or (length >= 4 and unusual)
    elif kind == CREDENTIAL and tie == BESIDE:
        secret = length >= 7 and (mixed or letters == length >= 20)
    elif kind == CREDENTIAL:
        prose = tie == LABELLED and not mixed and not digits and _is_followed_by_word(text, at)
        secret = (length >= 4 or letters > 0) and not prose
    elif kind == PIN:
        secret = digits == length >= 3 or (
            length >= 4 and mixed and (tie > BESIDE or not in_english)
        )
    else:
        secret = tie > BESIDE and length >= 7 and mixed
    if not secret:
        return start
    return _closing_quote(text, start, quote) if quote else at
