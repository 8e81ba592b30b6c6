"""Copies of large arrays that take memory only for the rows that are about to be replaced."""

import threading
import weakref

import numpy as np

from streamw2v.arrays import Array, reserve


class LazyCopy:
    """Reads the array itself, except for rows that were kept, which it has as they were then."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self._places = reserve(len(array), np.int32)  # of each row in `_kept`, or 0
        self._kept, self._size = reserve((1 + len(array), *array.shape[1:]), array.dtype), 1
        self._lock = threading.Lock()

    def __getitem__(self, rows: slice) -> Array:
        with self._lock:
            part, places = self._array[rows].copy(), self._places[rows]
            kept = np.flatnonzero(places)
            part[kept] = self._kept[places[kept]]
        return part

    def keep(self, rows: Array | None) -> None:
        with self._lock:
            if rows is None:
                self._array = self._array.copy()
                return
            rows = rows[rows < len(self._array)]
            rows = rows[self._places[rows] == 0]
            first, self._size = self._size, self._size + len(rows)
            self._kept[first : self._size] = self._array[rows]
            self._places[rows] = np.arange(first, self._size)


class LazyCopies:
    """The lazy copies that are in use, of some arrays whose rows are replaced together."""

    def __init__(self) -> None:
        self._copies: weakref.WeakSet[LazyCopy] = weakref.WeakSet()

    def __bool__(self) -> bool:
        return bool(self._copies)

    def of(self, array: Array) -> LazyCopy:
        self._copies.add(copy := LazyCopy(array))
        return copy

    def keep(self, rows: Array | None = None) -> None:
        """Call this before these distinct rows, or all, are replaced."""
        for copy in self._copies:
            copy.keep(rows)
