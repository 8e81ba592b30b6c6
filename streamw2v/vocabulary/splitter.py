"""Token text to keys. This needs no shared state, so every thread does it for its own block."""

from typing import NamedTuple

import numpy as np

from streamw2v.kernels.layout import TEXT_PADDING, Array
from streamw2v.kernels.native import Kernel
from streamw2v.settings import MAX_TOKEN_BYTES

_split = Kernel("tokens", "split")


class Tokens(NamedTuple):
    text: Array  # uint8, padded
    keys: Array  # uint64: a hash for each token, and 0 after each sentence
    starts: Array  # of each token in `text`
    total: int  # tokens
    dropped: int  # sentences that held too long a token
    found: tuple[int, Array] | None = None  # see `Lexicon.peek`


def split(data: Array | bytes) -> Tokens:
    """Bytes up to 0x20 separate tokens, and LF or CR ends a sentence."""
    length = len(data) + 1
    text = np.empty(length + TEXT_PADDING, np.uint8)
    text[: len(data)] = np.frombuffer(data, np.uint8)
    text[len(data)], text[length:] = ord("\n"), 0xFF
    keys, starts = np.empty(length, np.uint64), np.empty(length, np.uint32)
    found = np.empty(2, np.int64)
    n = _split(text, length, MAX_TOKEN_BYTES, keys, starts, found)
    return Tokens(text, keys[:n], starts[:n], int(found[0]), int(found[1]))
