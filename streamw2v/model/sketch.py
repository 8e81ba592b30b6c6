"""Approximate counts of 64-bit keys in a table of fixed size, which favours frequent keys."""

from typing import NamedTuple

import numpy as np
from numpy import float32, int64, uint32, uint64

from streamw2v.arrays import Array, Float32s, UInt32s, reserve
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose, find_among_8, find_least_of_8, prefetch

BUCKET = 8  # keys
GROWTH = 1.1  # of a count, before it is a change worth writing down


class Cells(NamedTuple):
    """Buckets of one cache line: BUCKET fingerprints, then their counts."""

    fingerprints: UInt32s
    counts: Float32s  # the same memory


class Sketch:
    """Counts about `capacity` keys. Threads may share one, and then lose a count now and then."""

    def __init__(self, capacity: int) -> None:
        buckets = 1 << (capacity // BUCKET).bit_length()
        self.memory = reserve(2 * BUCKET * buckets, np.uint32, scattered=True)
        self.cells = Cells(self.memory, self.memory.view(np.float32))
        self._counts = self.cells.counts.reshape(buckets, 2, BUCKET)[:, 1]
        self._journaled = reserve((buckets, BUCKET), np.float32)

    def age(self, factor: float) -> None:
        self._counts *= factor

    def frequent(self, least: float | Array) -> Array:
        """A line for each key counted over `least` times: its place, fingerprint and count."""
        buckets, slots = np.divmod(np.flatnonzero(self._counts > least), BUCKET)
        places = (2 * BUCKET * buckets + slots).astype(np.uint32)
        return np.column_stack([places, self.memory[places], self.memory[places + BUCKET]])

    def take_changes(self, least: float) -> Array:
        """Like `frequent`, but only the keys whose counts have grown since the last call."""
        np.minimum(self._journaled, self._counts, out=self._journaled)  # follows the ageing
        lines = self.frequent(np.maximum(self._journaled * np.float32(GROWTH), least))
        self._journaled[np.divmod(lines[:, 0], 2 * BUCKET)] = lines[:, 2].view(np.float32)
        return lines

    def drop_changes(self) -> None:
        self._journaled[:] = self._counts

    def apply(self, lines: Array) -> None:
        self.memory[lines[:, 0]], self.memory[lines[:, 0] + BUCKET] = lines[:, 1], lines[:, 2]


@compiled
def _bucket(cells: Cells, key: uint64) -> uint64:
    return uint64((key & uint64(len(cells.counts) // (2 * BUCKET) - 1)) * uint64(2 * BUCKET))


@compiled
def prefetch_count(cells: Cells, key: uint64) -> None:
    prefetch(cells.counts, int64(_bucket(cells, key)))


@compiled
def tally(cells: Cells, key: uint64, add: int) -> float:
    """Adds 0 or 1 to the key's count, and returns that.

    In a full bucket a new key wears down the rarest one, and takes its place when that is gone.
    """
    first = _bucket(cells, key)
    counts, fingerprint = first + uint64(BUCKET), uint32(key >> uint64(32))
    # No branches, since nothing here can be predicted. Counts order as their bits do.
    found = find_among_8(cells.fingerprints, int64(first), fingerprint)
    is_known = found < BUCKET
    at = uint64(choose(is_known, found, find_least_of_8(cells.fingerprints, int64(counts))))
    count = cells.counts[counts + at]
    if not add:
        return float(count * is_known)
    is_in = is_known | (count <= 1)  # or else it only wears down the rarest
    count = count * float32(is_known | (count > 1)) + float32(2 * is_in - 1)
    cells.counts[counts + at] = count
    cells.fingerprints[first + at] = choose(is_in, fingerprint, cells.fingerprints[first + at])
    return float(count * float32(is_in))
