"""A few hashes of parts of each record, such that lines of one template share at least one."""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int64s, UInt32s, UInt64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, mix
from streamw2v.text.keys import NO_KEY, ODD
from streamw2v.text.layout import SPACE
from streamw2v.text.splitter import Tokens

SIGNED = 5  # words under one signature of a long record
PIECE = 64  # tokens; a longer record is taken as several
MOST_SIGNATURES = 4
ZERO, NINE = b"09"


class Signed(NamedTuple):
    """A block's tokens, in pieces that are records or parts of long ones."""

    text: Bytes
    keys: UInt64s
    starts: UInt32s
    pieces: Int64s  # [pieces, 3]: its start, its end, and the end of its signatures
    signatures: UInt64s


def signed(tokens: Tokens) -> Signed:
    text, keys, starts = tokens.text, tokens.keys, tokens.starts
    pieces, signatures = np.empty((len(keys) // 2 + 1, 3), np.int64), np.empty_like(keys)
    n = _sign(text, keys, starts, np.empty(PIECE, np.uint64), pieces, signatures)
    return Signed(text, keys, starts, pieces[:n], signatures)


@compiled
def has_digit(text: Bytes, starts: UInt32s, token: int) -> bool:
    """Looks at the token's first 64 bytes."""
    start = int(int64(starts[uint64(token)]))
    ends = bytes_at_most(text, start, SPACE)
    digits = bytes_at_most(text, start, NINE) & ~bytes_at_most(text, start, ZERO - 1)
    return bool(digits & ~ends & (ends - uint64(1)))


@compiled
def _signature(words: UInt64s, start: int, end: int, gap: int, gap_end: int) -> uint64:
    """A hash of words[start:end] without words[gap:gap_end]."""
    state = ODD
    for i in range(start, end):
        if not gap <= i < gap_end:
            state = mix(state ^ words[uint64(i)], ODD)
    return uint64(state)


@compiled
def _sign_piece(words: UInt64s, n: int, signatures: UInt64s, at: int) -> int:
    """Writes the signatures of words[:n] from signatures[at] on, and returns where they end."""
    if n < SIGNED:
        signatures[at] = _signature(words, 0, n, 0, 0)
        return at + 1
    if n < 2 * SIGNED:  # all but a quarter, for each quarter
        for k in range(MOST_SIGNATURES):
            gap, gap_end = k * n // MOST_SIGNATURES, (k + 1) * n // MOST_SIGNATURES
            signatures[at + k] = _signature(words, 0, n, gap, gap_end)
        return at + MOST_SIGNATURES
    # From both ends, so that a part whose length varies does not shift them all.
    for k in range(MOST_SIGNATURES):
        first = (0, n - SIGNED, (n - SIGNED) // 2, min(SIGNED, n - SIGNED - 1))[k]
        signatures[at + k] = _signature(words, first, first + SIGNED, 0, 0) ^ uint64(k)
    return at + MOST_SIGNATURES


@compiled
def _sign(
    text: Bytes, keys: UInt64s, starts: UInt32s, words: UInt64s, pieces: Int64s,
    signatures: UInt64s,
) -> int:  # fmt: skip
    """Fills `pieces` and `signatures`, and returns the number of pieces. Ids are not signed."""
    n = filled = start = 0
    while start < len(keys):
        end, wordy = start, 0
        while end - start < PIECE and keys[uint64(end)] != NO_KEY:
            end += 1
        i = start
        while i < end:
            words[uint64(wordy)] = keys[uint64(i)]
            wordy += not has_digit(text, starts, i)
            i += 1
            if wordy == 2 * SIGNED:  # the middle of a long piece is not worth reading
                i = max(i, end - 2 * SIGNED)
        if wordy < 2 or (wordy < SIGNED and 4 * wordy < end - start):  # item ids are its words
            wordy = end - start
            for i in range(wordy):
                words[i] = keys[start + i]
        filled = _sign_piece(words, wordy, signatures, filled)
        pieces[n, 0], pieces[n, 1], pieces[n, 2] = start, end, filled
        n, start = n + 1, end + (keys[uint64(end)] == NO_KEY)
    return n
