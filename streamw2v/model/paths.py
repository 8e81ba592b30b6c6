"""Finds centre words' paths through the tree of hierarchical softmax, for the SGD kernel."""

from typing import NamedTuple

from numpy import uint64

from streamw2v.arrays import Float32s, Int32s, Int64s
from streamw2v.model.layout import SLOTS
from streamw2v.model.tree import Links
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address

MOST_DEPTH = 63  # weights of 1 to 2^40 need fewer levels


class Paths(NamedTuple):
    """One thread's room for the paths of the next few centre words."""

    nodes: Int64s  # [words, MOST_DEPTH + SLOTS]: addresses, from the leaf up
    sides: Int64s  # a bit for each of those
    depths: Int64s
    climbers: Int64s  # [words, 2]: the words that are not at the root yet, and where they are
    places: Int32s  # the thread's own copy of each node, or 0
    filler: Float32s  # a row for a step's unused targets


@compiled
def trace(links: Links, nodes: Float32s, rows: Int32s, paths: Paths) -> None:
    """Finds the first rows' paths. All climb a level at a time, so their cache misses overlap."""
    stride, n = nodes.shape[1], min(len(rows), len(paths.depths))
    climbing = 0
    for i in range(n):
        link = links.parents[uint64(2 * max(rows[i], 0))]
        paths.depths[i] = paths.sides[i] = 0
        paths.climbers[uint64(climbing), 0], paths.climbers[uint64(climbing), 1] = i, link
        climbing += (rows[i] >= 0) & (link >= 0)
    for level in range(MOST_DEPTH):
        still = 0
        for k in range(climbing):
            at, link = uint64(paths.climbers[k, 0]), paths.climbers[k, 1]
            place = max(paths.places[uint64(link >> 1)], link >> 1)
            paths.nodes[at, level] = address(nodes, place * stride)
            paths.sides[at] |= (link & 1) << level
            paths.depths[at] = level + 1
            link = links.parents[uint64(link | 1)]
            paths.climbers[uint64(still), 0], paths.climbers[uint64(still), 1] = at, link
            still += link >= 0
        climbing = still
    for i in range(n):
        for level in range(SLOTS):
            paths.nodes[i, uint64(paths.depths[i] + level)] = address(paths.filler, 0)
