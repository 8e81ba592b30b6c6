"""Shares the counts of adjacent words, so that a phrase is judged on the whole stream."""

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Float32s, Int32s, UInt64s, reserve
from streamw2v.model.sketch import BUCKET, Cells, Sketch, prefetch_count, tally
from streamw2v.native.kernel import compiled

LOOKAHEAD = 16  # keys by which prefetching runs ahead


class SharedPairs:
    """A worker's sketch, and the part of each count that the driver has."""

    def __init__(self, sketch: Sketch) -> None:
        shared = sketch.memory.copy()
        self._own, self._shared = sketch.cells, Cells(shared, shared.view(np.float32))
        self._sent = np.empty(0, np.int32)  # places of fingerprints

    def take(self) -> tuple[Array, Array]:
        """The pairs that were counted since the last call, and how often."""
        cells = len(self._own.counts) // 2
        places, added = reserve(cells, np.int32), reserve(cells, np.float32)
        size = _take_grown(self._own, self._shared, places, added)
        self._sent = places[:size]
        buckets = (self._sent // (2 * BUCKET)).astype(np.uint64)
        return self._own.fingerprints[self._sent].astype(np.uint64) << 32 | buckets, added[:size]

    def correct(self, totals: Array) -> None:
        """`totals` are the driver's counts of the pairs that `take` last gave."""
        own, shared, counts = self._own, self._shared, self._sent + BUCKET
        is_still_there = own.fingerprints[self._sent] == shared.fingerprints[self._sent]
        by_others = np.maximum(totals - shared.counts[counts], 0) * is_still_there
        own.counts[counts] += by_others
        shared.counts[counts] += by_others

    def age(self, factor: float) -> None:
        """Call this when the sketch has aged."""
        self._shared.counts.reshape(-1, 2, BUCKET)[:, 1] *= factor


def add_pairs(sketch: Sketch, keys: Array, added: Array) -> Array:
    """Returns their counts afterwards."""
    totals = np.empty(len(keys), np.float32)
    _add_pairs(sketch.cells, keys, added, totals)
    return totals


@compiled
def _take_grown(own: Cells, shared: Cells, places: Int32s, added: Float32s) -> int:
    """Lists the cells whose counts have grown, and makes `shared` the same as `own`."""
    n = 0
    for first in range(0, len(own.counts), 2 * BUCKET):
        for place in range(first, first + BUCKET):
            at, count_at = uint64(place), uint64(place + BUCKET)
            count, is_same = own.counts[count_at], own.fingerprints[at] == shared.fingerprints[at]
            places[uint64(n)], added[uint64(n)] = place, count - shared.counts[count_at] * is_same
            n += added[uint64(n)] > 0.5
            shared.fingerprints[at], shared.counts[count_at] = own.fingerprints[at], count
    return n


@compiled
def _add_pairs(cells: Cells, keys: UInt64s, added: Float32s, totals: Float32s) -> None:
    for i in range(len(keys)):
        prefetch_count(cells, keys[min(i + LOOKAHEAD, len(keys) - 1)])
        for _ in range(int(added[i] + 0.5)):
            totals[i] = tally(cells, keys[i], 1)
