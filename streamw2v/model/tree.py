"""The tree of hierarchical softmax, kept near Huffman's as words come, go and change weight."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, Float64s, Int32s, Int64s, reserve
from streamw2v.native.kernel import compiled

ROTATE_ABOVE = 1.3  # slack, so that near-equal branches do not swap back and forth


class Links(NamedTuple):
    """A binary tree over rows. Row r is the vertex 2r, and inner node n the vertex 2n + 1."""

    parents: Int32s  # by vertex: 2 * the node above + the side of it, or -1 for the root
    children: Int32s  # by 2 * node + side: a vertex
    masses: Float64s  # by vertex: the total weight of the rows below
    root: Int64s  # [1]: a vertex


class Tree:
    """It changes by small edits, so that trained nodes stay useful.

    Other threads may read paths during `attach`, but during no other change.
    """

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


@compiled
def _hang(links: Links, vertex: int, link: int) -> None:
    links.parents[vertex] = link
    if link < 0:
        links.root[0] = vertex
    else:
        links.children[link] = vertex


@compiled
def _join(links: Links, node: int, old: int, new: int) -> int:
    """Makes `node` the parent of two vertices, and returns its own vertex."""
    links.masses[2 * node + 1] = links.masses[old] + links.masses[new]
    _hang(links, new, 2 * node + 1)
    _hang(links, old, 2 * node)
    return 2 * node + 1


@compiled
def _attach(links: Links, rows: Int32s, nodes: Int32s, masses: Float64s, stack: Int64s) -> None:
    """Makes the rows one branch, and hangs it beside the first light branch that matches its mass.

    Words that arrive together are mostly of one topic. Kept together, they share nodes that can
    learn it. `nodes` are unused ones: one for each row, or one fewer for an empty tree.
    """
    height = used = 0
    for i in range(len(rows)):
        branch = 2 * rows[i]
        links.masses[branch] = masses[i]
        is_last = i == len(rows) - 1
        while height and (
            is_last or links.masses[stack[height - 1]] <= ROTATE_ABOVE * links.masses[branch]
        ):
            branch = _join(links, nodes[used], stack[height - 1], branch)
            height, used = height - 1, used + 1
        stack[height] = branch
        height += 1
    branch, sibling = stack[0], links.root[0]
    if sibling < 0:
        _hang(links, branch, -1)
        return
    while sibling & 1 and links.masses[sibling] > links.masses[branch]:
        links.masses[sibling] += links.masses[branch]
        left, right = links.children[sibling - 1], links.children[sibling]
        sibling = left if links.masses[left] <= links.masses[right] else right
    _hang(links, 2 * nodes[used] + 1, links.parents[sibling])  # first: other threads are climbing
    _join(links, nodes[used], sibling, branch)


@compiled
def _detach(links: Links, rows: Int32s, freed: Int32s) -> None:
    """Removes rows. `freed` gets the node that each hung from, or -1 for the tree's last row."""
    for i in range(len(rows)):
        link = links.parents[2 * rows[i]]
        freed[i] = link >> 1
        if link < 0:
            links.root[0] = -1
        else:
            _hang(links, links.children[link ^ 1], links.parents[link | 1])


@compiled
def _rebalance(links: Links, masses: Float64s, order: Int32s) -> int:
    """Lifts each branch that outweighs its uncle, and returns how many were lifted.

    Parent and grandparent swap places, and each still separates the same two branches, so its
    vector stays useful: one the branch from its sibling, the other the sibling from the uncle.
    """
    order[0], n, seen = links.root[0], 1, 0
    while seen < n:
        vertex = order[seen]
        seen += 1
        if vertex & 1:
            order[n], order[n + 1] = links.children[vertex - 1], links.children[vertex]
            n += 2
    mass = links.masses
    for i in range(n - 1, -1, -1):
        vertex = order[i]
        if vertex & 1:
            mass[vertex] = mass[links.children[vertex - 1]] + mass[links.children[vertex]]
        else:
            mass[vertex] = masses[vertex >> 1]
    lifted = 0
    for i in range(n - 1, -1, -1):
        vertex = order[i]
        link = links.parents[vertex]
        if link < 0 or links.parents[link | 1] < 0:
            continue
        parent = link | 1
        upper_link = links.parents[parent]
        grandparent, uncle = upper_link | 1, links.children[upper_link ^ 1]
        if mass[vertex] > ROTATE_ABOVE * mass[uncle]:
            sibling = links.children[link ^ 1]
            _hang(links, parent, links.parents[grandparent])
            _hang(links, grandparent, link ^ 1)
            _hang(links, sibling, upper_link)
            mass[parent], mass[grandparent] = mass[grandparent], mass[sibling] + mass[uncle]
            lifted += 1
    return lifted
