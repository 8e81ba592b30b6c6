"""The rule that tells a hash or a random id from a word or a model number.

It reads ASCII in which each digit is 0, and which ends with a newline. Training runs it compiled,
and queries run the same source in Python.
"""

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.text.scanning import (
    COLON,
    DASH,
    LOWER_CASE,
    ZERO,
    is_alphanumeric,
    is_hex,
    is_letter,
    is_lower,
    is_upper,
)

ONE, X = b"1x"


@compiled
def _run_end(key: Bytes, at: int) -> int:
    while is_alphanumeric(key[at]):
        at += 1
    return at


@compiled
def _hex_end(key: Bytes, at: int) -> int:
    while is_hex(key[at]):
        at += 1
    return at


@compiled
def _blank_chains(key: Bytes, at: int, end: int) -> None:
    """Groups of hex digits: a UUID, a MAC or an IPv6 address."""
    while at < end:
        start = stop = at
        joiners = groups = gap = 0
        while True:
            group_end = _hex_end(key, stop + gap)
            if group_end == stop + gap or is_letter(key[group_end]):
                break
            stop, joiners, groups = group_end, joiners + gap, groups + 1
            gap = 2 if key[stop] == COLON and key[stop + 1] == COLON else 1
            if key[stop] != COLON and key[stop] != DASH:
                break
        if stop - start >= 17 and joiners >= 4 and groups >= 3:
            digits = 0
            for k in range(start, stop):
                digits += key[k] == ZERO
            for k in range(start, stop if 0 < digits < stop - start - joiners else start):
                if key[k] != COLON and key[k] != DASH:
                    key[k] = ONE
        at = _run_end(key, stop) + 1


@compiled
def _letters_and_digits(key: Bytes, start: int) -> tuple[int, int, int]:
    """How many letters stand at key[start], how many digits after them, and where those end."""
    at = start
    while is_letter(key[at]):
        at += 1
    middle = at
    while key[at] == ZERO:
        at += 1
    return middle - start, at - middle, at


@compiled
def _is_model_number(key: Bytes, start: int, stop: int, all_hex: bool) -> bool:
    """A series, a number and a variant, as in dcd771c2 and qn65q80c. Few hashes have that form."""
    series, number, at = _letters_and_digits(key, start)
    variant, second, at = _letters_and_digits(key, at)
    if all_hex:
        length = stop - start
        fits = length - 5 <= series <= 3 and 3 <= number <= 4 and variant == 1 and second <= 1
        return at == stop and fits and (series > 1 or second == 0)
    ending, last, at = _letters_and_digits(key, at)
    fits = 1 <= series <= 4 and 2 <= number <= 4 and variant <= 2 and second <= 4
    return at == stop and fits and number + second >= 3 and ending <= 5 and last <= 1


@compiled
def _is_size(key: Bytes, at: int, stop: int) -> bool:
    """Numbers joined by x, perhaps with a unit: 2x1000, 120x60x75cm."""
    while key[at] == ZERO:
        _, digits, at = _letters_and_digits(key, at)
        if digits > 4:
            return False
        at += key[at] | LOWER_CASE == X and key[at + 1] == ZERO
    unit, digits, at = _letters_and_digits(key, at)
    return at == stop and unit <= 2 and digits == 0


@compiled
def _is_id(key: Bytes, start: int, stop: int) -> bool:
    """For six or more letters and digits: a hash, or a mix that alternates as names do not."""
    length, digits, changes, humps = stop - start, 0, 0, 0
    for k in range(start, stop):
        digits += key[k] == ZERO
    if digits == 0 or digits == length:
        return False
    for k in range(start + 1, stop):
        changes += (key[k - 1] == ZERO) != (key[k] == ZERO)
        humps += is_lower(key[k - 1]) & is_upper(key[k])
    prefix = 2 if key[start] == ZERO and key[start + 1] | LOWER_CASE == X else 0
    all_hex = _hex_end(key, start + prefix) == stop
    if all_hex:
        random = length >= 8 or changes + humps >= 2
    else:
        random = length >= 32 or (length >= 8 and changes + humps >= max(4, length // 4))
    if not random or humps or length > 16:
        return random
    if key[start] == ZERO:
        return (all_hex and (not prefix or digits < length - 1)) or not _is_size(key, start, stop)
    return not _is_model_number(key, start, stop, all_hex)


@compiled
def blank_ids(key: Bytes, start: int, end: int) -> None:
    """Writes 1 over each character of each id in key[start:end]."""
    if end - start >= 17:
        _blank_chains(key, start, end)
    while start < end:
        stop = _run_end(key, start)
        if stop - start >= 6 and _is_id(key, start, stop):
            for k in range(start, stop):
                key[k] = ONE
        start = stop + 1
