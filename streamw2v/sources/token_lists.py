"""Many lists of tokens to lines of UTF-8 at once.

orjson copies the tokens out of their objects several times as fast as `str.join` does. A kernel
then turns its JSON into lines, while other threads may have the GIL.
"""

from typing import Any

import numpy as np
from numpy import uint64

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled

WIDE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
QUOTE, BACKSLASH, OPEN, CLOSE, COMMA, UNDERSCORE, LF, LOWER_U = b'"\\[],_\nu'
SPECIAL, NO_LINES = 0, -1

_WIDE = np.array([int.from_bytes(space.encode().ljust(3, b"\0")) for space in WIDE_SPACES])
# What to write for each byte outside a string, and inside one.
_WRITTEN = np.array([np.full(256, SPECIAL), np.arange(256)], np.uint8)
_WRITTEN[0, [*b'"-0123456789,']] = [*b'"-0123456789 ']
_WRITTEN[1, ord(" ")] = UNDERSCORE
_WRITTEN[1, [BACKSLASH, *(_WIDE >> 16)]] = SPECIAL


def plain_lines(sentences: list[Any]) -> list[bytes] | None:
    """`line_of` each list or tuple. None if any holds something but strings and integers."""
    import orjson

    others = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
    try:
        json = np.frombuffer(orjson.dumps(sentences, option=others), np.uint8)
    except TypeError:
        return None
    lines = np.empty_like(json)
    length = _write_lines(json, _WRITTEN, _WIDE, lines)
    return None if length == NO_LINES else lines[:length].tobytes().split(b"\n")[:-1]


@compiled
def _write_lines(json: Bytes, written: Bytes, wide: Int64s, lines: Bytes) -> int:
    """A line for each list in a JSON list of lists. Returns their length, or NO_LINES."""
    at, length, in_string = 2, 0, 0
    while at < len(json) - 1:
        byte = json[uint64(at)]
        out = written[uint64(in_string), uint64(byte)]
        at += 1
        if out == SPECIAL:
            if not in_string:
                if byte != CLOSE:  # a float, a null, or a list in a list
                    return NO_LINES
                out, at = LF, at + 2  # past `,[`
            elif byte == BACKSLASH:  # all but two of the escapes are of control characters
                escaped = json[at]
                out = escaped if escaped in (QUOTE, BACKSLASH) else UNDERSCORE
                at += 5 if escaped == LOWER_U else 1
            else:
                size = _size_of_wide_space(json, at - 1, wide)
                out, at = (UNDERSCORE, at + size - 1) if size else (byte, at)
        lines[uint64(length)] = out
        length += byte != QUOTE
        in_string ^= byte == QUOTE
    return length


@compiled
def _size_of_wide_space(text: Bytes, at: int, wide: Int64s) -> int:
    """In bytes, or 0 if another character starts there."""
    size = 2 if text[at] < 0xE0 else 3
    character = text[at] << 16 | text[at + 1] << 8 | text[at + 2] * (size == 3)
    for space in wide:
        if character == space:
            return size
    return 0
