"""Finds words' paths through the tree of hierarchical softmax."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Float32s, Int32s, Int64s, reserve
from streamw2v.model.sgd.state import COPIED, MOST_DEPTH
from streamw2v.model.tree import Links
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address

CLIMBERS = 64  # words whose paths are found together
ROOM = MOST_DEPTH + COPIED // 2  # for a path; a power of two would crowd a few sets of the cache


class Paths(NamedTuple):
    """One thread's room for the paths of a stretch of words."""

    nodes: Int64s  # ROOM for each word: from the leaf up, an address plus the side taken
    depths: Int32s
    climbers: Int32s  # the words that are not at the root yet
    links: Int32s  # and where they are
    places: Int32s  # the thread's own copy of each node, or 0


def new_paths(words: int, places: Array) -> Paths:
    integers = [np.zeros(size, np.int32) for size in (words, CLIMBERS, CLIMBERS)]
    return Paths._make([reserve(words * ROOM, np.int64), *integers, places])


@compiled
def trace(tree: Links, nodes: Float32s, rows: Int32s, paths: Paths) -> None:
    """Many words climb a level at a time, so that their cache misses overlap."""
    first_node, node_bytes = address(nodes, 0), 4 * nodes.shape[1]
    for first in range(0, len(rows), CLIMBERS):
        climbing = level = 0
        for i in range(first, min(first + CLIMBERS, len(rows))):
            row = rows[uint64(i)]
            link = paths.links[uint64(climbing)] = tree.parents[uint64(2 * max(row, 0))]
            paths.depths[uint64(i)], paths.climbers[uint64(climbing)] = 0, i
            climbing += (row >= 0) & (link >= 0)
        while climbing and level < MOST_DEPTH:
            still = 0
            for k in range(climbing):
                i, link = paths.climbers[k], paths.links[k]
                place = max(paths.places[uint64(link >> 1)], link >> 1)
                paths.nodes[uint64(i * ROOM + level)] = first_node + place * node_bytes + (link & 1)
                paths.depths[uint64(i)] = level + 1
                link = paths.links[uint64(still)] = tree.parents[uint64(link | 1)]
                paths.climbers[uint64(still)] = i
                still += link >= 0
            climbing, level = still, level + 1
