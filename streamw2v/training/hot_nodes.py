"""A thread's own copy of the top of the tree.

Shared, those nodes' cache lines would spend their time travelling between cores: they are in every
step, and two threads are then slower than one.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from streamw2v.kernels.layout import Array, Nodes, reserve
from streamw2v.training.gate import Gate

HOT_NODES = 256


def heaviest(weights: Array) -> Array:
    if len(weights) <= HOT_NODES:
        return np.arange(len(weights))
    return np.argpartition(-weights, HOT_NODES)[:HOT_NODES]


class HotNodes:
    def __init__(self, shared: Array, gate: Gate) -> None:
        self._gate = gate
        own = reserve((1 + HOT_NODES, shared.shape[1]), np.float32)
        self.nodes = Nodes(shared, own, places=reserve(len(shared), np.int16))

    @contextmanager
    def copied(self, rows: Array) -> Iterator[None]:
        """Afterwards the shared rows get this thread's part of the threads' mean change.

        The sum would overshoot, since each copy of so busy a row goes all the way by itself.
        """
        shared, own, places = self.nodes
        copies = own[1 : 1 + len(rows)]
        copies[:] = before = shared[rows]
        places[rows] = np.arange(1, 1 + len(rows))
        yield
        places[rows] = 0
        shared[rows] += (copies - before) / np.float32(max(1, self._gate.training))
