"""Brings the next step's rows into the cache while this one's are multiplied."""

from collections.abc import Callable

from numpy import uint64

from streamw2v.model.layout import LINE_FLOATS, row_stride
from streamw2v.model.sgd.paths import ROOM, Paths
from streamw2v.model.sgd.state import TILE, UPCOMING, Batch, Kind, Scratch, Upcoming
from streamw2v.model.weights import Matrices
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address, prefetch_at

FETCHED, LISTED = range(2)
COLD_NODES = 5  # at the leaf's end of a path; those above are shared, and so are in the cache


@compiled
def fetch_upcoming(upcoming: Upcoming, rows: int, stride: int) -> None:
    """A core can wait for only some 24 cache lines at a time, so ask for few rows, and often."""
    first = upcoming.cursors[FETCHED]
    upcoming.cursors[FETCHED] = last = min(first + rows, upcoming.cursors[LISTED])
    for i in range(first, last):
        for line in range(0, stride, LINE_FLOATS):
            prefetch_at(upcoming.addresses[uint64(i)] + 4 * line)


def make_lister(kind: Kind) -> Callable[..., None]:
    stride, negative, nodes = row_stride(kind.dim), kind.negative, COLD_NODES * kind.tree
    most = UPCOMING // 2 // (2 + nodes)

    @compiled
    def list_upcoming(
        m: Matrices, paths: Paths, traced: int, batch: Batch, s: Scratch, first: int, last: int,
        drawn: int, noise: int,
    ) -> None:  # fmt: skip
        """The rows of positions `first` to `last`, and about `noise` words after those `drawn`."""
        addresses, n = s.upcoming.addresses, 0
        fetch_upcoming(s.upcoming, UPCOMING, stride)
        for p in range(first, min(last, first + most)):
            place = max(batch.places[uint64(p)], 0) * stride
            addresses[uint64(n)] = address(m.inputs, place)
            if negative:
                addresses[uint64(n + 1)] = address(m.outputs, place)
            n += 2 if negative else 1
            for level in range(nodes):
                addresses[uint64(n + level)] = paths.nodes[uint64((p - traced) * ROOM + level)]
            n += nodes
        if negative:
            for place in batch.noise[drawn : drawn + min(noise + TILE, UPCOMING // 2)]:
                addresses[uint64(n)] = address(m.outputs, place * stride)
                n += 1
        s.upcoming.cursors[FETCHED], s.upcoming.cursors[LISTED] = 0, n

    return list_upcoming
