"""Random numbers for kernels: each is a function of a seed and an index."""

from numpy import float32, uint32, uint64

from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix


@compiled
def random_bits(seed: int, index: int) -> uint64:
    """The index-th number of wyrand's sequence, so that no draw waits for the one before."""
    state = uint64(seed) + uint64(index) * uint64(0xA0761D6478BD642F)
    return uint64(mix(state, state ^ uint64(0xE7037ED1A0B428DB)))


@compiled
def random_fraction(seed: int, index: int) -> float32:
    """Uniform from 0 to just under 1."""
    return float32(uint32(random_bits(seed, index) >> uint64(40))) * float32(2**-24)
