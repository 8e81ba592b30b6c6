"""Kernels that read an event's time: ISO 8601, or a number counted from 1970."""

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.text.layout import LF, SPACE
from streamw2v.text.scanning import COLON, LOWER_CASE, ZERO, is_digit

NO_TIME, NOT_A_TIME = -(2**62), -(2**62) + 1  # in place of microseconds since 1970
SECOND = 1_000_000
DAYS_TO_1970 = 719_468  # from March of the year 0

PLUS, MINUS, SLASH, POINT, COMMA, UNDERSCORE = b"+-/.,_"
E, T, Z, U, C, G, M = b"etzucgm"


@compiled
def _digits(text: Bytes, at: int, most: int) -> tuple[int, int]:
    """The number in up to `most` digits, and where they end."""
    value, end = 0, at + most
    while at < end and is_digit(text[uint64(at)]):
        value = 10 * value + int(int64(text[uint64(at)])) - ZERO
        at += 1
    return value, at


@compiled
def _fraction(text: Bytes, at: int) -> tuple[float, int]:
    """The digits after a decimal point at text[at], if there is one, and where they end."""
    if text[at] != POINT and text[at] != COMMA:
        return 0.0, at
    value, end = _digits(text, at + 1, 12)
    return value / 10.0 ** (end - at - 1), _digits(text, end, 18)[1]


@compiled
def _after_spaces(text: Bytes, at: int) -> int:
    while text[uint64(at)] == UNDERSCORE or text[uint64(at)] == SPACE:
        at += 1
    return at


@compiled
def _zone(text: Bytes, at: int) -> tuple[int, int]:
    """Seconds ahead of UTC, and where the zone ends."""
    at = _after_spaces(text, at)
    if text[at] | LOWER_CASE == Z:
        return 0, at + 1
    ahead = 0
    if text[at] == PLUS or text[at] == MINUS:
        hours, end = _digits(text, at + 1, 2)
        minutes, end = _digits(text, end + (text[end] == COLON), 2)
        if end > at + 1:
            ahead = (3600 * hours + 60 * minutes) * (1 if text[at] == PLUS else -1)
            at = _after_spaces(text, end)
    first = text[at] | LOWER_CASE
    if first in (U, G) and text[at + 1] | LOWER_CASE == (T if first == U else M):
        at += 3 * (text[at + 2] | LOWER_CASE == (C if first == U else T))
    return ahead, at


@compiled
def _date(text: Bytes, start: int) -> int:
    """A date that starts with its year, with or without separators. No zone means UTC."""
    year, at = _digits(text, start, 4)
    month, at = _digits(text, at + (text[at] in (MINUS, SLASH)), 2)
    day, at = _digits(text, at + (text[at] in (MINUS, SLASH)), 2)
    hour, at = _digits(text, _after_spaces(text, at + (text[at] | LOWER_CASE == T)), 2)
    minute, at = _digits(text, at + (text[at] == COLON), 2)
    second, at = _digits(text, at + (text[at] == COLON), 2)
    fraction, at = _fraction(text, at)
    ahead, at = _zone(text, at)
    if text[_after_spaces(text, at)] != LF:
        return NOT_A_TIME
    if not (1 <= month <= 12 and 1 <= day <= 31 and hour <= 24 and minute < 60 and second <= 60):
        return NOT_A_TIME
    year -= month <= 2  # with years that start in March, a leap day is a year's last
    days = 365 * year + year // 4 - year // 100 + year // 400 - DAYS_TO_1970
    days += (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    seconds = 86_400 * days + 3600 * hour + 60 * minute + second - ahead
    return seconds * SECOND + int(fraction * SECOND + 0.5)


@compiled
def _epoch(text: Bytes, start: int) -> int:
    """Seconds, or the smaller unit that puts the number before the year 5138."""
    first = start + (text[start] == MINUS)
    whole, at = _digits(text, first, 18)
    rest, end = _digits(text, at, 2)
    fraction, after = _fraction(text, end)
    value = (whole * 10.0 ** (end - at) + rest if end > at else whole) + fraction
    if text[after] | LOWER_CASE == E:
        power, stop = _digits(text, after + 1 + (text[after + 1] in (PLUS, MINUS)), 2)
        value *= 10.0 ** (-power if text[after + 1] == MINUS else power)
        after = stop
    if at == first or text[_after_spaces(text, after)] != LF or value >= 1e20:
        return NOT_A_TIME
    unit = 1e6 if value < 1e11 else 1e3 if value < 1e14 else 1.0 if value < 1e17 else 1e-3
    return int(value * unit + 0.5) * (1 if first == start else -1)


@compiled
def _time(text: Bytes, start: int) -> int:
    if text[start] == LF:
        return NO_TIME
    number, end = _digits(text, start, 15)
    length, after = end - start, text[end]
    is_date = (
        (length == 4 and after in (MINUS, SLASH))
        or (length == 8 and after | LOWER_CASE == T)
        or (length == 14 and 19 * 10**12 <= number < 22 * 10**12)  # as milliseconds, past 2570
    )
    return _date(text, start) if is_date else _epoch(text, start)


@compiled
def read_times(text: Bytes, times: Int64s) -> None:
    """The time on each line. An underscore is a space."""
    at = 0
    for line in range(len(times)):
        times[line] = _time(text, _after_spaces(text, at))
        while text[uint64(at)] != LF:
            at += 1
        at += 1
