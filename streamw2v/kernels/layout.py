"""The arrays and markers that kernels share with their callers. Safe to import without numba."""

import mmap
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from streamw2v.errors import Streamw2vError

Array = np.ndarray[Any, Any]

END = -1  # in a run of ids or rows: a sentence ends here
GONE = -2  # in a run of ids: a token that has no identity, or no longer has one
CANDIDATE = -1  # in `row_of`: counted, but with no row
WAITING = -2  # in `row_of`: has earned a row
TEXT_PADDING = 80  # bytes that kernels may read past the end of text
LINE_FLOATS = 16  # rows start on cache lines
MAX_TREE_DEPTH = 128
NOISE_LOOKAHEAD = 4  # centre words by which prefetching runs ahead


class Entries(NamedTuple):
    """Every token that is being counted, by id. A weight is `count - aged`."""

    slots: Array  # uint64 [power of two, 2]: open addressing, a key and its id
    keys: Array  # uint64: hash of the spelling
    counts: Array  # int64
    aged: Array  # float64: how much of the count has aged away
    row_of: Array  # int32
    ends: Array  # int64: id i is spelled letters[ends[i] : ends[i + 1]], with a newline
    letters: Array  # uint8
    size: Array  # int64 [1]: ids in use


class Noise(NamedTuple):
    """Walker's alias table over rows."""

    cells: Array  # uint32 [rows, 2]: the cell's own chance out of 2^32, and the other row
    log_odds: Array  # float32: what NCE subtracts from each row's score


class Links(NamedTuple):
    """A binary tree over rows. Row r is the vertex 2r, and inner node n the vertex 2n + 1."""

    parents: Array  # int32 by vertex: 2 * the node above + the side of it, or -1 for the root
    children: Array  # int32, by 2 * node + side: a vertex
    masses: Array  # float64 by vertex: total weight of the rows below
    root: Array  # int64 [1]: a vertex


class Matrices(NamedTuple):
    """What SGD changes. Each is float32 [capacity, stride]."""

    inputs: Array
    outputs: Array
    nodes: Array  # of the tree


class Averages(NamedTuple):
    """The published vectors, and each row's history."""

    vectors: Array  # float32 [capacity, stride]
    norms: Array  # float32: 0 until the word has had a context
    visits: Array  # int64: times trained as a centre word
    visits_averaged: Array  # int64: `visits` when the vector was last updated
    averaged_at: Array  # int64: tokens read by then
    boosts: Array  # float32: the input row's multiple of the base rate


def reserve(shape: tuple[int, ...] | int, dtype: type) -> Array:
    """Zeros that take memory only where they are written, so they never move or need to grow."""
    size = int(np.prod(shape))
    length = max(1, size * np.dtype(dtype).itemsize)
    try:
        memory = mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise Streamw2vError(
            f"Cannot reserve {length / 1e9:.1f} GB of memory; lower --max-vocab or --dim."
        ) from error
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # the kernel may be built without huge pages
            memory.madvise(mmap.MADV_HUGEPAGE)  # rows are read at random, so the TLB matters
    return np.frombuffer(memory, dtype, size).reshape(shape)
