"""Kernels that copy a few fields out of lines of JSON, with no Python object and no GIL.

They take only what is plain, and leave any other line to a real decoder. Strings, brackets and
separators are checked, which finds a torn line; the spelling of a value that is not wanted is not.
"""

from typing import NamedTuple

from numpy import uint64

from streamw2v.arrays import Bytes, Int64s, UInt64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, count_trailing_zeros
from streamw2v.text.layout import CR, LF, SPACE, TAB
from streamw2v.text.utf8 import bytes_between

QUOTE, BACKSLASH, COLON, COMMA, OPEN_LIST, CLOSE_LIST, OPEN, CLOSE = b'"\\:,[]{}'
UNDERSCORE, POINT, PLUS, MINUS, ZERO, NINE, E, N, U, L = b"_.+-09enul"
PADDING = b"\n" * 64  # that must follow the text
UNSURE = -1
MOST_DEPTH = 16
FNV_BASIS, FNV_PRIME = uint64(0xCBF29CE484222325), uint64(0x100000001B3)


class Wanted(NamedTuple):
    paths: UInt64s  # by `path_hash`
    lists: int  # so many of the first may hold a list
    spans: Int64s  # [paths, 2]: scratch space, as is the next
    parents: UInt64s  # [MOST_DEPTH]


def path_hash(name: str) -> int:
    """FNV-1a, which goes on from a parent's, so that a nested key and `a.b` are the same."""
    state = int(FNV_BASIS)
    for byte in name.encode(errors="surrogateescape"):
        state = (state ^ byte) * int(FNV_PRIME) % 2**64
    return state


@compiled
def _after_spaces(json: Bytes, at: int) -> int:
    while json[uint64(at)] == SPACE or json[uint64(at)] == TAB:
        at += 1
    return at


@compiled
def _string_end(json: Bytes, at: int) -> int:
    """After the closing quote of the string that opens at json[at], or UNSURE."""
    at += 1
    while True:
        stops = bytes_between(json, at, QUOTE, QUOTE) | bytes_at_most(json, at, SPACE - 1)
        stops |= bytes_between(json, at, BACKSLASH, BACKSLASH)
        at += count_trailing_zeros(stops)
        if stops:
            if json[uint64(at)] == QUOTE:
                return at + 1
            if json[uint64(at)] != BACKSLASH or json[at + 1] < SPACE:
                return UNSURE
            at += 2


@compiled
def _value_end(json: Bytes, at: int) -> int:
    """After the value at json[at], or UNSURE."""
    if json[uint64(at)] == QUOTE:
        return _string_end(json, at)
    start, depth = at, 0
    while True:
        byte = json[uint64(at)]
        if not depth and (byte <= SPACE or byte in (COMMA, CLOSE, CLOSE_LIST, QUOTE)):
            return at if at > start else UNSURE
        depth += (byte in (OPEN, OPEN_LIST)) - (byte in (CLOSE, CLOSE_LIST))
        at = _string_end(json, at) if byte == QUOTE else at + 1
        if at == UNSURE or byte in (LF, CR):
            return UNSURE


@compiled
def _find_fields(json: Bytes, at: int, wanted: Wanted) -> int:
    """Fills `spans` for the object at json[at]. Returns where it ends, or UNSURE."""
    if json[uint64(at)] != OPEN:
        return UNSURE
    for k in range(len(wanted.paths)):
        wanted.spans[k, 0] = wanted.spans[k, 1] = 0
    depth, wanted.parents[0] = 0, FNV_BASIS
    while depth >= 0:  # at the brace or the comma before a key
        at = _after_spaces(json, at + 1)
        if json[uint64(at)] != QUOTE:
            return UNSURE
        at, path = at + 1, wanted.parents[depth]
        while json[uint64(at)] > QUOTE or json[uint64(at)] == SPACE:
            if json[uint64(at)] == BACKSLASH:
                return UNSURE
            at, path = at + 1, (path ^ uint64(json[uint64(at)])) * FNV_PRIME
        if json[uint64(at)] != QUOTE or json[uint64(_after_spaces(json, at + 1))] != COLON:
            return UNSURE
        start = _after_spaces(json, _after_spaces(json, at + 1) + 1)
        has_keys = json[uint64(start)] == OPEN and json[_after_spaces(json, start + 1)] != CLOSE
        if has_keys and depth + 1 < MOST_DEPTH:
            at, depth = start, depth + 1
            wanted.parents[depth] = (path ^ uint64(POINT)) * FNV_PRIME
            continue
        at = UNSURE if has_keys else _value_end(json, start)
        if at == UNSURE:
            return UNSURE
        for k in range(len(wanted.paths)):
            if wanted.paths[k] == path:
                wanted.spans[k, 0], wanted.spans[k, 1] = start, at
        at = _after_spaces(json, at)
        while depth >= 0 and json[uint64(at)] == CLOSE:
            at, depth = _after_spaces(json, at + 1), depth - 1
        if depth >= 0 and json[uint64(at)] != COMMA:
            return UNSURE
    return at


@compiled
def copy_tokens(json: Bytes, at: int, end: int, lists: int, out: Bytes, o: int) -> int:
    """Writes the strings and numbers of json[at:end] as tokens, and keeps its line ends.

    Returns where they end in `out`. It is UNSURE of more than so many `lists`, and of escapes.
    """
    while at < end:
        byte = json[uint64(at)]
        at += 1
        if byte == QUOTE:
            while json[uint64(at)] != QUOTE:
                byte = json[uint64(at)]
                if byte == BACKSLASH:
                    return UNSURE
                out[uint64(o)] = UNDERSCORE if byte == SPACE else byte
                at, o = at + 1, o + 1
            at += 1
        elif byte == POINT and json[at] == ZERO and not ZERO <= json[at + 1] <= NINE:
            at += 1  # pandas writes 7.0 for 7 in a column with gaps
        elif ZERO <= byte <= NINE or byte in (LF, POINT, PLUS, MINUS) or byte | SPACE == E:
            out[uint64(o)], o = byte, o + 1
        elif byte == N and json[at] == U and json[at + 1] == json[at + 2] == L:
            at += 3
        elif byte in (SPACE, COMMA, CLOSE_LIST) or (byte == OPEN_LIST and lists):
            out[uint64(o)], o, lists = SPACE, o + 1, lists - (byte == OPEN_LIST)
        else:
            return UNSURE
    return o


@compiled
def copy_fields(json: Bytes, wanted: Wanted, out: Bytes, is_copied: Bytes) -> int:
    """For each plain line, writes a line of tokens for each wanted field. Returns their length."""
    at = o = 0
    for line in range(len(is_copied)):
        end, written = _find_fields(json, _after_spaces(json, at), wanted), o
        if end == UNSURE or (json[end] != LF and json[end] != CR):
            end, written = at, UNSURE
        for k in range(len(wanted.paths)):
            if written != UNSURE:
                start, stop = wanted.spans[k, 0], wanted.spans[k, 1]
                written = copy_tokens(json, start, stop, int(k < wanted.lists), out, written)
            if written != UNSURE:
                out[written], written = LF, written + 1
        is_copied[line], o = written != UNSURE, max(o, written)
        while json[uint64(end)] != LF and json[uint64(end)] != CR:
            end += 1
        at = end + 1 + (json[end] == CR and json[end + 1] == LF)
    return o
