"""The tree of hierarchical softmax, kept near Huffman's as words come, go and change weight."""

from collections.abc import Mapping

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.model.k_tree import attach as _attach
from streamw2v.model.k_tree import detach as _detach
from streamw2v.model.k_tree import rebalance as _rebalance
from streamw2v.model.layout import Links


class Tree:
    """Threads may climb it during `attach`, but during no other change."""

    def __init__(self, capacity: int) -> None:
        self.links = Links(
            parents=reserve(2 * capacity, np.int32),
            children=reserve(2 * capacity, np.int32),
            masses=reserve(2 * capacity, np.float64),
            root=np.array([-1]),
        )
        self.nodes_made = 0
        self._free = np.empty(0, np.int32)

    def attach(self, rows: Array, weights: Array) -> Array:
        """Adds rows, and returns the nodes taken for them, whose vectors must start at zero."""
        wanted = len(rows) - int(self.links.root[0] < 0)  # a lone row hangs from no node
        reused, self._free = self._free[:wanted], self._free[wanted:]
        made = np.arange(wanted - len(reused), dtype=np.int32) + self.nodes_made
        self.nodes_made += len(made)
        nodes = np.concatenate([reused, made])
        _attach(self.links, rows, nodes, _masses(weights), np.empty(len(rows), np.int64))
        return nodes

    def detach(self, rows: Array) -> None:
        freed = np.empty(len(rows), np.int32)
        _detach(self.links, rows, freed)
        self._free = np.concatenate([self._free, freed[freed >= 0]])

    def move(self, source: int, target: int) -> None:
        """The word in row `source` now has row `target`."""
        link = self.links.parents[2 * target] = self.links.parents[2 * source]
        (self.links.children if link >= 0 else self.links.root)[max(link, 0)] = 2 * target

    def rebalance(self, weights: Array) -> None:
        order, masses = np.empty(2 * len(weights), np.int32), _masses(weights)
        while _rebalance(self.links, masses, order) > len(weights) // 16:
            pass  # each lift shortens the mean path, so this ends

    def node_masses(self) -> Array:
        return self.links.masses[1 : 2 * self.nodes_made : 2]

    def state(self, rows: int) -> dict[str, Array]:
        vertices = 2 * max(rows, self.nodes_made)
        links = {f"tree_{name}": a[:vertices] for name, a in self.links._asdict().items()}
        return links | {"tree_free": self._free}

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, array in self.links._asdict().items():
            array[: len(state[f"tree_{name}"])] = state[f"tree_{name}"]
        self._free, self.nodes_made = state["tree_free"].copy(), len(state["nodes"])


def _masses(weights: Array) -> Array:
    masses: Array = np.maximum(weights, 1.0)  # which bounds the depth
    return masses
