"""A thread's own copy of the rows that every thread writes all the time.

Shared, their cache lines would spend their time travelling between cores. The top of the tree is in
every step, and two threads are then slower than one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy import float32, uint64

from streamw2v.arrays import Array, Float32s, Int32s, reserve
from streamw2v.native.kernel import compiled

HOT_ROWS = 256
MOST_THREADS = 256
SPARE_ROWS = MOST_THREADS * HOT_ROWS  # after a matrix's real ones, for the copies


def heaviest(weights: Array) -> Array:
    if len(weights) <= HOT_ROWS:
        return np.arange(len(weights))
    return np.argpartition(-weights, HOT_ROWS)[:HOT_ROWS]


class HotRows:
    """The copies are in spare rows of the same matrices, from row `first` on."""

    def __init__(self, arrays: Sequence[Array], first: int) -> None:
        self._arrays, self._first = [array for array in arrays if len(array)], first
        self.rows = np.empty(0, np.int32)  # that have copies now, in the same order
        self.places = reserve(first, np.int32)  # the row of each row's copy, or 0

    @contextmanager
    def copied(self, rows: Array, threads: Callable[[], int]) -> Iterator[None]:
        """Afterwards the shared rows get this thread's part of the `threads()` mean change.

        The sum would overshoot, since each copy of so busy a row goes all the way by itself.
        """
        rows = self.rows = rows.astype(np.int32)
        befores = [np.empty((len(rows), array.shape[1]), np.float32) for array in self._arrays]
        for array, before in zip(self._arrays, befores, strict=True):
            _copy(array, rows, self._first, before)
        self.places[rows] = np.arange(self._first, self._first + len(rows))
        yield
        self.places[rows], self.rows = 0, rows[:0]
        for array, before in zip(self._arrays, befores, strict=True):
            _merge(array, rows, self._first, before, 1 / threads())

    def redirected(self, rows: Array) -> Array:
        """Each row, or its copy if it has one."""
        out = np.empty_like(rows)
        _redirect(rows, self.places, out)
        return out


@compiled
def _copy(matrix: Float32s, rows: Int32s, first: int, before: Float32s) -> None:
    for i in range(len(rows)):
        shared, own, kept = matrix[rows[i]], matrix[first + i], before[i]
        for d in range(len(own)):
            own[d] = kept[d] = shared[d]


@compiled
def _merge(matrix: Float32s, rows: Int32s, first: int, before: Float32s, share: float) -> None:
    for i in range(len(rows)):
        shared, own, kept = matrix[rows[i]], matrix[first + i], before[i]
        for d in range(len(own)):
            shared[d] += float32(share) * (own[d] - kept[d])


@compiled
def _redirect(rows: Int32s, places: Int32s, out: Int32s) -> None:
    for i in range(len(rows)):
        out[i] = max(rows[i], places[uint64(max(rows[i], 0))])  # copies come after all real rows
