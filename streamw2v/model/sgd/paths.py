"""Finds words' paths through the tree of hierarchical softmax.

Most of a path is above a hot node, so that part is found once for a batch, and shared.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Float32s, Int32s, Int64s, reserve
from streamw2v.model.hot_rows import HOT_ROWS
from streamw2v.model.sgd.state import COPIED, MOST_DEPTH
from streamw2v.model.tree import Links
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address, prefetch_to_read

CLIMBERS = 64  # words whose paths are found together
ROOM = MOST_DEPTH + COPIED // 2  # for a path; a power of two would crowd a few sets of the cache
# Paths are numbered: an empty one, then those above the hot nodes, then those of words.
FIRST_HOT, FIRST_WORD = 1, 1 + HOT_ROWS


class Paths(NamedTuple):
    """One thread's room for the paths of a stretch of words."""

    nodes: Int64s  # ROOM for each path: from below, an address plus the side taken
    depths: Int32s
    uppers: Int32s  # the path with which each goes on
    climbers: Int32s  # the paths that are not finished yet
    links: Int32s  # and where they are
    places: Int32s  # the thread's own copy of each node, or 0
    hot: Int32s  # the nodes that have one, in the order of their copies


def new_paths(words: int, places: Array) -> Paths:
    count = FIRST_WORD + words
    integers = [np.zeros(size, np.int32) for size in (count, count, CLIMBERS, CLIMBERS)]
    return Paths._make([reserve(count * ROOM, np.int64), *integers, places, places[:0]])


@compiled
def _prefetch_node(tree: Links, paths: Paths, link: int) -> None:
    prefetch_to_read(tree.parents, link | 1)
    prefetch_to_read(paths.places, link >> 1)


@compiled
def trace(tree: Links, nodes: Float32s, rows: Int32s, are_hot: int, paths: Paths) -> None:
    """`rows` are words, or the hot nodes. Many climb a level at a time, so cache misses overlap."""
    first_node, node_bytes = address(nodes, 0), 4 * nodes.shape[1]
    first_path, first_copy = FIRST_HOT if are_hot else FIRST_WORD, len(paths.places)
    for first in range(0, len(rows), CLIMBERS):
        climbing = level = 0
        for i in range(first, min(first + CLIMBERS, len(rows))):
            row, path = rows[uint64(i)], uint64(first_path + i)
            link = paths.links[uint64(climbing)] = tree.parents[uint64(2 * max(row, 0) + are_hot)]
            paths.depths[path], paths.uppers[path], paths.climbers[uint64(climbing)] = 0, 0, path
            _prefetch_node(tree, paths, link)
            climbing += (row >= 0) & (link >= 0)
        while climbing and level < MOST_DEPTH:
            still = 0
            for k in range(climbing):
                at, link = paths.climbers[k], paths.links[k]
                place = max(paths.places[uint64(link >> 1)], link >> 1)
                upper = max(FIRST_HOT + place - first_copy, 0) * (1 - are_hot)
                paths.nodes[uint64(at * ROOM + level)] = (
                    first_node + place * node_bytes + (link & 1)
                )
                paths.depths[uint64(at)], paths.uppers[uint64(at)] = level + 1, upper
                link = paths.links[uint64(still)] = tree.parents[uint64(link | 1)]
                paths.climbers[uint64(still)] = at
                _prefetch_node(tree, paths, link)
                still += (link >= 0) & (upper == 0)
            climbing, level = still, level + 1
