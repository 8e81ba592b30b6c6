"""Array types and the few array helpers that every layer uses."""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike

from streamw2v.errors import Streamw2vError

Array = np.ndarray[Any, Any]

# A kernel that names one of these refuses an array of any other element type.
Bytes = Annotated[Array, np.uint8]
Int32s = Annotated[Array, np.int32]
Int64s = Annotated[Array, np.int64]
UInt32s = Annotated[Array, np.uint32]
UInt64s = Annotated[Array, np.uint64]
Float32s = Annotated[Array, np.float32]
Float64s = Annotated[Array, np.float64]

MADV_POPULATE_WRITE = 23  # which the mmap module has no name for
C_LIBRARY = ctypes.CDLL(None)
CACHE_LINE = 64  # bytes
SMALL_PAGE_BYTES = 4 << 20


def reserve(shape: tuple[int, ...] | int, dtype: DTypeLike, scattered: bool = False) -> Array:
    """Zeros that take memory only where they are written, so they never move or need to grow.

    Rows are read at random, which is faster on huge pages. But half of one is wasted on average,
    so an array of narrow rows starts on small pages, unless its rows are `scattered` all over it.
    """
    length = max(1, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    try:
        memory = mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise Streamw2vError(
            f"Cannot reserve {length / 1e9:.1f} GB of memory; lower --max-vocab or --dim."
        ) from error
    array: Array = np.ndarray(shape, dtype, memory)
    if sys.platform == "linux":
        with suppress(OSError):  # it may be built without huge pages
            memory.madvise(mmap.MADV_HUGEPAGE)
            if array.strides[0] < CACHE_LINE and not scattered:
                memory.madvise(mmap.MADV_NOHUGEPAGE, 0, SMALL_PAGE_BYTES)
    return array


def populate(array: Array, start: int, stop: int) -> None:
    """Has the system supply the memory of some rows of a `reserve`d array now, where it can."""
    first, last = (min(row, len(array)) * array.strides[0] for row in (start, stop))
    first -= first % mmap.PAGESIZE
    if sys.platform == "linux" and isinstance(array.base, mmap.mmap) and first < last:
        # mmap's own method holds the GIL. Before Linux 5.14 this does nothing.
        span = ctypes.c_void_p(array.ctypes.data + first), ctypes.c_size_t(last - first)
        C_LIBRARY.madvise(*span, MADV_POPULATE_WRITE)


def lengths(matrix: Array) -> Array:
    """The Euclidean length of a vector, or of each row."""
    result: Array = np.sqrt(np.vecdot(matrix, matrix))
    return result


def unit(matrix: Array) -> Array:
    """A vector, or each row, scaled to length 1. Zeros stay zeros."""
    result: Array = matrix / np.maximum(lengths(matrix), np.float32(1e-30))[..., None]
    return result


def shortened(floats: Array) -> Array:
    """float32 rounded to its upper half, which is bfloat16: three digits, in two bytes."""
    halves: Array = ((floats.view(np.uint32) + np.uint32(0x8000)) >> 16).astype(np.uint16)
    return halves


def as_floats(array: Array) -> Array:
    """Undoes `shortened`, and leaves any other array as it is."""
    return (array.astype(np.uint32) << 16).view(np.float32) if array.dtype == np.uint16 else array


def lines_of(text: Array) -> list[str]:
    """The lines of UTF-8 in which each is followed by a newline."""
    return text.tobytes().decode().split("\n")[:-1]


def slices_of(data: bytes, starts: Array, ends: Array) -> Iterator[bytes]:
    return map(data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
