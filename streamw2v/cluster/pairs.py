"""Shares the counts of adjacent words, so that a phrase is judged on the whole stream."""

import numpy as np

from streamw2v.arrays import Array, Float32s, UInt64s
from streamw2v.model.sketch import BUCKET, Cells, Sketch, prefetch_count, tally
from streamw2v.native.kernel import compiled

LOOKAHEAD = 16  # keys by which prefetching runs ahead


class SharedPairs:
    """A worker's sketch, and the part of each count that the driver has."""

    def __init__(self, sketch: Sketch) -> None:
        self._sketch = sketch
        self._cells = sketch.memory.reshape(-1, 2, BUCKET)
        self._shared = self._cells.copy()
        self._sent = np.empty(0, np.intp), np.empty(0, np.intp)

    def take(self) -> tuple[Array, Array]:
        """The pairs that were counted since the last call, and how often."""
        (prints, counts), (old_prints, old_counts) = map(_columns, (self._cells, self._shared))
        added = counts - old_counts * (prints == old_prints)
        buckets, _ = self._sent = np.divmod(np.flatnonzero(added > 0.5), BUCKET)
        self._shared[:] = self._cells
        keys = prints[self._sent].astype(np.uint64) << np.uint64(32) | buckets.astype(np.uint64)
        return keys, added[self._sent]

    def correct(self, totals: Array) -> None:
        """`totals` are the driver's counts of the pairs that `take` last gave."""
        (prints, counts), (old_prints, old_counts) = map(_columns, (self._cells, self._shared))
        sent = self._sent
        others = np.maximum(totals - old_counts[sent], 0) * (prints[sent] == old_prints[sent])
        counts[sent] += others
        old_counts[sent] += others

    def age(self, factor: float) -> None:
        """Call this when the sketch has aged."""
        _columns(self._shared)[1][:] *= factor


def add_pairs(sketch: Sketch, keys: Array, added: Array) -> Array:
    """Returns their counts afterwards."""
    totals = np.empty(len(keys), np.float32)
    _add_pairs(sketch.cells, keys, added, totals)
    return totals


def _columns(cells: Array) -> tuple[Array, Array]:
    return cells[:, 0], cells.view(np.float32)[:, 1]


@compiled
def _add_pairs(cells: Cells, keys: UInt64s, added: Float32s, totals: Float32s) -> None:
    for i in range(len(keys)):
        prefetch_count(cells, keys[min(i + LOOKAHEAD, len(keys) - 1)])
        for _ in range(int(added[i] + 0.5)):
            totals[i] = tally(cells, keys[i], 1)
