"""Brings the next step's rows into the cache while this one's are multiplied."""

from collections.abc import Callable

from numpy import uint64

from streamw2v.arrays import Float32s, Int32s
from streamw2v.model.layout import LINE_FLOATS, row_stride
from streamw2v.model.sgd.paths import ROOM, Paths
from streamw2v.model.sgd.state import UPCOMING, Kind, Upcoming
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address, prefetch_at

FETCHED, LISTED = range(2)
HOT_LEVELS = 7  # at the top of the tree, which all words share and so keep in the cache
COLD_NODES = 12  # below those, at most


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
        inputs: Float32s, outputs: Float32s, paths: Paths, path: int, places: Int32s, noise: Int32s,
        upcoming: Upcoming,
    ) -> None:  # fmt: skip
        """The rows of some `places`, whose first has the `path`-th path, and of some `noise`."""
        addresses, n = upcoming.addresses, 0
        fetch_upcoming(upcoming, UPCOMING, stride)
        for p in range(min(len(places), most)):
            place = max(places[p], 0) * stride
            addresses[uint64(n)] = address(inputs, place)
            if negative:
                addresses[uint64(n + 1)] = address(outputs, place)
            n += 2 if negative else 1
            for level in range(nodes):
                addresses[uint64(n + level)] = paths.nodes[uint64((path + p) * ROOM + level)]
            if nodes:
                own, upper = paths.depths[uint64(path + p)], paths.uppers[uint64(path + p)]
                n += min(max(own + paths.depths[uint64(upper)] - HOT_LEVELS, 0), own, nodes)
        if negative:
            for place in noise[: UPCOMING // 2]:
                addresses[uint64(n)] = address(outputs, place * stride)
                n += 1
        upcoming.cursors[FETCHED], upcoming.cursors[LISTED] = 0, n

    return list_upcoming
