"""Finds the rows that have changed, and packs, unpacks and sums the changes."""

from typing import Annotated

import numpy as np
from numpy import float32, uint16, uint32, uint64

from streamw2v.arrays import Array, Float32s, Int32s
from streamw2v.model.weights import Weights
from streamw2v.native.kernel import compiled, reduction

Halves = Annotated[Array, np.uint16]  # bfloat16, [rows, dim]


def trained_matrices(weights: Weights) -> dict[str, Array]:
    """Those that SGD changes, by their names in a checkpoint."""
    return {n: a for n, a in weights.by_row.items() if any(a is m for m in weights.matrices)}


def averaged_matrices(weights: Weights) -> dict[str, Array]:
    """The running averages of those."""
    width, trained = weights.matrices.inputs.shape[1:], trained_matrices(weights)
    return {n: a for n, a in weights.by_row.items() if a.shape[1:] == width and n not in trained}


def marks(matrix: Array, size: int) -> Array:
    """The first two numbers of each row, which tell whether it has changed: SGD moves them all."""
    return matrix.view(np.uint64)[:size, 0]


def where(mask: Array) -> Array:
    return np.flatnonzero(mask).astype(np.int32)


def packed(matrix: Array, rows: Array, dim: int) -> Array:
    halves = np.empty((len(rows), dim), np.uint16)
    _pack(matrix, rows, halves)
    return halves


def take_changes(matrix: Array, base: Array, rows: Array, dim: int) -> Array:
    """How far the rows have moved from `base`, which then catches up with them."""
    halves = np.empty((len(rows), dim), np.uint16)
    _take_changes(matrix, base, rows, halves)
    return halves


@compiled
def _narrowed(value: float32) -> uint16:
    return uint16((float32(value).view(uint32) + uint32(0x8000)) >> uint32(16))


@compiled
def _widened(half: uint16) -> float32:
    return float32(uint32(uint32(half) << uint32(16)).view(float32))


@compiled
def _pack(matrix: Float32s, rows: Int32s, halves: Halves) -> None:
    for i in range(len(rows)):
        row, out = matrix[uint64(rows[i])], halves[i]
        for d in range(len(out)):
            out[d] = _narrowed(row[d])


@compiled
def _take_changes(matrix: Float32s, base: Float32s, rows: Int32s, halves: Halves) -> None:
    for i in range(len(rows)):
        row, old, out = matrix[uint64(rows[i])], base[uint64(rows[i])], halves[i]
        for d in range(len(out)):
            out[d] = _narrowed(row[d] - old[d])
            old[d] = row[d]


@compiled
def rebase(matrix: Float32s, base: Float32s, rows: Int32s, halves: Halves) -> None:
    """`base` becomes `halves`, and the rows keep their distance from it."""
    for i in range(len(rows)):
        row, old, new = matrix[uint64(rows[i])], base[uint64(rows[i])], halves[i]
        for d in range(len(new)):
            value = _widened(new[d])
            row[d], old[d] = value + (row[d] - old[d]), value


@reduction
def accumulate(
    sums: Float32s, squares: Float32s, rows: Int32s, halves: Halves, scales: Float32s
) -> None:
    """Adds each scaled vector to its row of `sums`, and its squared length to `squares`.

    A negative row is passed over.
    """
    for i in range(len(rows)):
        if rows[i] >= 0:
            total, given, scale, square = sums[uint64(rows[i])], halves[i], scales[i], float32(0)
            for d in range(len(given)):
                value = scale * _widened(given[d])
                total[d] += value
                square += value * value
            squares[rows[i]] += square
