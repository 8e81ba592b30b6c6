"""Token text to keys. This needs no shared state, so every thread does it for its own block."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int64s, UInt32s, UInt64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, count_trailing_zeros
from streamw2v.settings import MAX_TOKEN_BYTES
from streamw2v.text.keys import NO_KEY, key_of
from streamw2v.text.layout import CR, LF, SPACE, TEXT_PADDING

USUAL_BYTES = 3  # for each key, at least; room for the worst case would cost megabytes a thread
SPARE = 65  # keys that 64 bytes can end


class Tokens(NamedTuple):
    text: Array  # uint8, padded
    keys: Array  # uint64: a hash for each token, and 0 after each sentence
    starts: Array  # of each token in `text`
    total: int  # tokens
    dropped: int  # sentences that held too long a token


def split(data: Array | bytes) -> Tokens:
    """Bytes up to 0x20 separate tokens, and LF or CR ends a sentence."""
    length = len(data) + 1
    text = np.empty(length + TEXT_PADDING, np.uint8)
    text[: len(data)] = np.frombuffer(data, np.uint8)
    text[len(data)], text[length:] = ord("\n"), 0xFF
    found = np.empty(2, np.int64)
    for most in (length // USUAL_BYTES, length):
        keys, starts = np.empty(most + SPARE, np.uint64), np.empty(most + SPARE, np.uint32)
        if (n := _split(text, length, MAX_TOKEN_BYTES, keys, starts, found)) >= 0:
            break
    return Tokens(text, keys[:n], starts[:n], int(found[0]), int(found[1]))


@compiled
def _split(
    text: Bytes, length: int, longest: int, keys: UInt64s, starts: UInt32s, found: Int64s
) -> int:
    """Fills `keys` and `starts` for text[:length], which ends with a newline.

    Returns how many were filled, or -1 if they may be too few. `found` gets the number of tokens,
    and of sentences that were dropped for a token over `longest` bytes.
    """
    n = start = sentence = sentences = dropped = 0
    too_long = False
    for chunk in range(0, length, 64):
        if n + SPARE > len(keys):
            return -1
        separators = bytes_at_most(text, chunk, SPACE)
        while separators:
            end = chunk + count_trailing_zeros(separators)
            separators &= separators - uint64(1)
            if end - start > longest:
                too_long = True
            elif end > start:
                keys[uint64(n)] = key_of(text, start, end)
                starts[uint64(n)] = start
                n += 1
            start = end + 1
            separator = text[uint64(end)]
            if separator != SPACE and (separator == LF) | (separator == CR):
                if too_long:
                    n, too_long = sentence, False
                    dropped += 1
                elif n > sentence:
                    keys[n] = NO_KEY
                    sentence = n = n + 1
                    sentences += 1
    found[0], found[1] = n - sentences, dropped
    return n
