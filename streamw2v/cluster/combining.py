"""How several workers' changes to one row become one change, and one running average.

Summed changes overshoot wherever each worker has gone most of the way by itself, and their mean
wastes work wherever none has. Which it is depends on the direction. A row moves towards its best
place at a rate that follows the second moment of the rows that it is scored against. That is
nearly the same for all rows, and far larger in a few directions than in the rest.
"""

from math import exp
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from streamw2v.arrays import Array, Float32s, Int32s, Int64s
from streamw2v.model.averaging import Schedule, horizon_at, share_due
from streamw2v.model.dot import dot
from streamw2v.native.kernel import compiled

DIRECTIONS = 12  # that have a curvature of their own
ITERATIONS = 4  # of the power method, to find them
LEAST_CURVATURE = 0.01  # that of a young model grows within a round


class Curvature(NamedTuple):
    directions: Float32s  # [DIRECTIONS, stride], orthonormal
    moments: Float32s  # along each, and last the mean along all others


class Sums(NamedTuple):
    """Of the workers' vectors, by row. They are zeros between uses."""

    vectors: Float32s
    squares: Float32s  # of their lengths


def curvature_of(partners: Array, dim: int) -> Curvature:
    """`partners` are a sample of the rows that a matrix is scored against."""
    basis = np.eye(partners.shape[1], min(DIRECTIONS, dim), dtype=np.float32)
    for _ in range(ITERATIONS):
        basis = np.linalg.qr(partners.T @ (partners @ basis))[0]
    moments = np.square(partners @ basis).mean(axis=0)
    rest = (np.square(partners).sum(axis=1).mean() - moments.sum()) / max(dim - len(moments), 1)
    moments = np.maximum(np.append(moments, rest), LEAST_CURVATURE, dtype=np.float32)
    return Curvature(np.ascontiguousarray(basis.T), moments)


@compiled
def gain(exposure: float, workers: float) -> float32:
    """What one machine would have done, over the sum of what the workers have.

    Each has gone 1 - exp(-exposure / workers) of the way.
    """
    if exposure < 1e-6:
        return float32(1)
    return float32((1 - exp(-exposure)) / (workers * (1 - exp(-exposure / workers))))


@compiled
def add_merged(
    matrix: Float32s, sums: Sums, rows: Int32s, work: Float32s, workers: Float32s,
    curvature: Curvature,
) -> None:  # fmt: skip
    """Adds each row's summed changes d, scaled in each direction by its `gain`. Clears the sums.

    A row's exposure is its `work` times the curvature. Whatever that says, the result is no longer
    than sqrt(Σ‖d‖²), and is shortened further if it was: changes that agree are then averaged.
    """
    directions, moments = curvature
    for i in range(len(rows)):
        at = uint64(rows[i])
        row, total, scale = matrix[at], sums.vectors[at], float32(1)
        if workers[at] > 1:
            scale = gain(work[at] * moments[len(directions)], workers[at])
            for k in range(len(directions)):
                direction = directions[k]
                excess = float32(gain(work[at] * moments[k], workers[at]) / scale - 1)
                along = excess * dot(total, direction)
                for d in range(len(total)):
                    total[d] += along * direction[d]
        square = scale * scale * dot(total, total)
        if square > sums.squares[at]:
            scale *= sums.squares[at] / square
        for d in range(len(total)):
            row[d] += scale * total[d]
            total[d] = 0
        sums.squares[at] = 0


@compiled
def take_shares(
    history: Int64s, rows: Int32s, schedule: Schedule, now: int, shares: Float32s
) -> None:
    """Finds how far each row's average should move, and notes that it has."""
    horizon = horizon_at(schedule, now)
    for i in range(len(rows)):
        own = history[uint64(rows[i])]
        shares[i] = max(share_due(schedule, own, now, horizon), 0.0)
        own[1], own[2] = own[0], now


@compiled
def blend_averages(
    averages: Float32s, matrix: Float32s, centre: Float32s, sums: Sums, rows: Int32s,
    totals: Float32s, trust: float, shares: Float32s,
) -> None:  # fmt: skip
    """Moves each average by its share towards the merged row. Clears the sums.

    To the degree of `trust`, the workers' own averages stand for that row: the sums over `totals`.
    """
    for i in range(len(rows)):
        at = uint64(rows[i])
        average, row, total = averages[at], matrix[at], sums.vectors[at]
        of_sum, of_row = float32(0), float32(1)
        if totals[at]:
            of_sum, of_row = float32(trust / totals[at]), float32(1 - trust)
        for d in range(len(total)):
            target = of_row * (row[d] - centre[d]) + of_sum * total[d]
            average[d] += shares[i] * (target - average[d])
            total[d] = 0
        sums.squares[at] = 0
