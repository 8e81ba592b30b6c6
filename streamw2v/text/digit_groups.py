"""Card numbers, IBANs and phone numbers that are written in groups.

Written in one run they are ids by the ordinary rules, so in groups they become `<id>` too. A layout
has a hex digit for the length of each group: 0x334 is 415.555.2671.
"""

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.text.layout import SPACE
from streamw2v.text.markers import ID
from streamw2v.text.scanning import (
    COLON,
    DASH,
    DOT,
    PLUS,
    QUOTE,
    ZERO,
    is_alphanumeric,
    is_digit,
    is_letter,
    is_lower,
    overwrite,
    peek,
)

OPENING, CLOSING, ONE, TWO, THREE = b"()123"
FIRST_TWO_GROUPS = (0x13, 0x32, 0x33, 0x34, 0x44, 0x46)  # of the layouts below
MOST_GROUPS = 7
LONGEST_GROUP = 15


@compiled
def _digits_end(text: Bytes, start: int) -> int:
    at = start
    while is_digit(text[at]) and at < start + LONGEST_GROUP:
        at += 1
    return at


@compiled
def _next_group(text: Bytes, end: int) -> tuple[int, int]:
    """Where the next group of a number starts, or 0, and the character that joins it on."""
    at = end + (text[end] == CLOSING)
    joiner, after = peek(text, at)
    if (joiner == SPACE) | (joiner == DOT) | (joiner == DASH) | (joiner == PLUS):
        at = after
    at += text[at] == OPENING
    return (at if at > end and is_digit(text[at]) else 0), joiner


@compiled
def _passes_luhn(text: Bytes, start: int, end: int) -> bool:
    total, doubled = 0, False
    for at in range(end - 1, start - 1, -1):
        if is_digit(text[at]):
            digit = (text[at] - ZERO) * (1 + doubled)
            total, doubled = total + digit // 10 + digit % 10, not doubled
    return total % 10 == 0


@compiled
def _groups_of_four(text: Bytes, space: int, step: int) -> int:
    """How many of the next two words past text[space] are numbers of four digits."""
    for count in range(2):
        digits = 0
        while digits < 5 and is_digit(text[space + step * (digits + 1)]):
            digits += 1
        if text[space] != SPACE or digits != 4:
            return count
        space += 5 * step
    return 2


@compiled
def _is_year(text: Bytes, at: int) -> bool:
    return bool(text[at] == ONE or (text[at] == TWO and text[at + 1] == ZERO))


@compiled
def _is_card(text: Bytes, start: int, end: int, layout: int) -> bool:
    """A mistyped number is still private, so the checksum only decides where there is doubt."""
    if layout == 0x465 or layout == 0x464:
        return bool(text[start] == THREE)
    if layout != 0x4444 and layout != 0x44443:
        return False
    if _is_year(text, start) and _is_year(text, start + 5):
        return False
    neighbours = _groups_of_four(text, start - 1, -1) + _groups_of_four(text, end, 1)
    sure = neighbours == 0 and layout == 0x4444
    return sure or (neighbours < 2 and _passes_luhn(text, start, end))


@compiled
def _is_national_number(text: Bytes, start: int, layout: int, digits: int) -> bool:
    """A phone number without a country code, or a US social security number."""
    if layout == 0x334:  # no exchange starts with 0 or 1, but 370 000 2010 is a count and a year
        return bool(text[start + 3] != SPACE or text[start + 4] > ONE)
    if layout == 0x324:
        return True
    if (layout == 0x1334 or layout == 0x344) and text[start] == ONE:  # the US, and Chinese mobiles
        return True
    area_code = _digits_end(text, start) - start
    trunk_prefix = text[start] == ZERO and text[start + 1] != ZERO and text[start - 1] != DASH
    return trunk_prefix and 2 <= area_code <= 5 and 10 <= digits <= 11


@compiled
def _grouped_number_end(text: Bytes, start: int) -> int:
    """The end of the longest card or phone number at text[start], or `start`."""
    international = text[start - 1] == PLUS and not is_alphanumeric(text[start - 2])
    international &= text[start] != ZERO
    bracketed = text[start - 1] == OPENING
    best, at, layout, digits, joiners, joiner = start, start, 0, 0, 0, 0
    for _ in range(MOST_GROUPS):
        end = _digits_end(text, at)
        layout, digits = layout << 4 | end - at, digits + end - at
        international &= at > start or end - at <= 3 or end - at > 7
        possible = end - at <= 5 if at == start else layout > 0xFF or layout in FIRST_TWO_GROUPS
        if not (possible or international or (at > start and text[start] == ZERO)):
            break  # soon, since logs are full of dates and addresses
        if digits >= 8 and at > start:
            joined = (text[end] == DOT) | (text[end] == COLON) | (text[end] == DASH)
            whole = not is_letter(text[end]) and not is_digit(text[end + joined])
            # Among other numbers it is more likely a table's row, or an HTTP status and size.
            in_a_row = text[start - 1] == SPACE and (
                is_digit(text[start - 2]) or text[start - 2] == QUOTE
            )
            in_a_row = joiner == SPACE and (in_a_row or _next_group(text, end)[0] > 0)
            plain = bracketed or (joiners == 1 and not in_a_row) or layout == 0x1334
            if whole and (
                (international and digits <= 15)
                or _is_card(text, start, end, layout)
                or (plain and _is_national_number(text, start, layout, digits))
            ):
                best = end
        at, next_joiner = _next_group(text, end)
        if not at:
            break
        joiners, joiner = joiners + (next_joiner != joiner), next_joiner
    return best


@compiled
def _iban_end(text: Bytes, start: int) -> int:
    """The end of the IBAN whose country code is at text[start], or `start`."""
    at, length, digits = start, 0, 0
    best = start
    while length < 34:
        end, own_digits, has_lower = at, 0, False
        while is_alphanumeric(text[end]) and end <= at + 34:
            own_digits, has_lower = (
                own_digits + is_digit(text[end]),
                has_lower | is_lower(text[end]),
            )
            end += 1
        size = end - at
        is_a_word = own_digits == 0 and length > 4 and (has_lower or size < 4)
        if size == 0 or size > (4 if length else 34) or is_a_word:
            break
        length, digits = length + size, digits + own_digits
        if length >= 15 and digits >= 10:
            best = end
        joiner, at = peek(text, end)
        if size != 4 or (joiner != SPACE and joiner != DASH):
            break
    return best


@compiled
def mask_digit_groups(text: Bytes, digit: int) -> None:
    """Masks any number whose first digit is text[digit]. An IBAN has two letters more."""
    before, earlier = text[digit - 1], text[digit - 3]
    if not is_digit(text[digit]):  # it has just been masked
        return
    if not is_letter(before):
        joined = (before == DOT) | (before == COLON) | (before == DASH)
        if not (joined and is_digit(text[digit - 2])):
            overwrite(text, digit, _grouped_number_end(text, digit), ID)
        return
    starts_word = not is_alphanumeric(earlier) and earlier != DASH  # a dash, as inside a UUID
    if starts_word and is_letter(text[digit - 2]) and is_digit(text[digit + 1]):
        overwrite(text, digit - 2, _iban_end(text, digit - 2), ID)


@compiled
def labelled_number_end(text: Bytes, start: int) -> int:
    """After a word such as `phone`, any groups of seven digits or more. Else `start`."""
    at = start + (text[start] == PLUS)
    at += text[at] == OPENING
    end, digits = at, 0
    for _ in range(MOST_GROUPS):
        if not at or not is_digit(text[at]):
            break
        end = _digits_end(text, at)
        digits, at = digits + end - at, _next_group(text, end)[0]
    is_a_date = _is_year(text, start) and _digits_end(text, start) == start + 4 and digits <= 10
    whole = not is_alphanumeric(text[end + (text[end] == COLON)])
    return end if digits >= 7 and whole and not is_a_date else start
