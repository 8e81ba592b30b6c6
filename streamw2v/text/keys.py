"""A token's key: the 64-bit hash that stands for it, so that spellings are never compared."""

from numpy import uint64

from streamw2v.arrays import Bytes
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import load_u64, mix

NO_KEY = uint64(0)  # an empty slot, and the end of a sentence in a run of keys
ODD = uint64(0x9E3779B97F4A7C15)
SALT = uint64(0xD1B54A32D192ED03)  # keys are saved in checkpoints, so the hash must never change


@compiled
def _first_bytes(text: Bytes, start: int, length: int) -> uint64:
    """Up to eight bytes, with no branch on the length."""
    half = uint64(4 * max(0, min(length, 8)))
    return uint64(load_u64(text, start) & ~(~uint64(0) << half << half))


@compiled
def key_of(text: Bytes, start: int, end: int) -> uint64:
    """The key of text[start:end]. It reads up to 16 bytes past the end, and is never NO_KEY."""
    state = SALT
    while True:
        low = _first_bytes(text, start, end - start)
        high = _first_bytes(text, start + 8, end - start - 8)
        state = mix(low ^ ODD, high ^ state)
        start += 16
        if start >= end:
            return uint64(max(mix(state, ODD), uint64(1)))
