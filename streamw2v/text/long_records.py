"""Converts a very long record a piece at a time, since each step of the tokenizer copies it."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

PIECE_BYTES = 1 << 20
CONTEXT_BYTES = 1 << 13  # on either side of a cut, for a secret's key and its value
MOST_TRIES = 8  # for one cut

_GAP = re.compile("[ \t\n]|。|，".encode())


def in_pieces(data: bytes, convert: Callable[[bytes], bytes]) -> bytes:
    """`convert(data)`, for lines that end in LF. `convert` must give a line for each line."""
    cuts = [0, *_cuts(data, convert), len(data)]
    if len(cuts) == 2:
        return convert(data)
    return b"".join([_converted(data[start:end], convert) for start, end in pairwise(cuts)])


def _cuts(data: bytes, convert: Callable[[bytes], bytes]) -> Iterator[int]:
    """Gaps at which the text on both sides gives the same, whether it is cut there or not."""
    for start in range(PIECE_BYTES, len(data) - PIECE_BYTES, PIECE_BYTES):
        for gap in islice(_GAP.finditer(data, start, start + PIECE_BYTES), MOST_TRIES):
            cut = gap.end()
            before, after = data[cut - CONTEXT_BYTES : cut], data[cut : cut + CONTEXT_BYTES]
            apart = _converted(before, convert) + _converted(after, convert)
            if apart.split() == _converted(before + after, convert).split():
                yield cut
                break


def _converted(piece: bytes, convert: Callable[[bytes], bytes]) -> bytes:
    """Without the line end that a piece from inside a line must be given."""
    return convert(piece + b"\n").rpartition(b"\n")[0]
