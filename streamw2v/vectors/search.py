"""Exact nearest neighbours by cosine."""

from collections.abc import Collection

import numpy as np

SAMPLE_STEP = 64


def lengths(matrix: np.ndarray) -> np.ndarray:
    result: np.ndarray = np.sqrt(np.vecdot(matrix, matrix))
    return result


def unit(matrix: np.ndarray) -> np.ndarray:
    """A vector, or each row, at length 1. Zeros stay zeros."""
    result: np.ndarray = matrix / np.maximum(lengths(matrix), np.float32(1e-30))[..., None]
    return result


def nearest(
    matrix: np.ndarray, norms: np.ndarray, query: np.ndarray, count: int, without: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` rows and their cosines, in one pass over `matrix`, which may be strided."""
    query = unit(query.astype(np.float32))
    scores = matrix @ query
    with np.errstate(divide="ignore", invalid="ignore"):
        scores /= norms
    scores[~np.isfinite(scores)] = -np.inf  # a norm of 0 marks a word with no vector
    scores[list(without)] = -np.inf
    rows = _highest(scores, count)
    # Under a trainer the norms may lag behind the rows, so the answer's cosines are taken anew.
    cosines = np.vecdot(unit(matrix[rows]), query).clip(-1, 1)
    order = np.argsort(-cosines, kind="stable")
    return rows[order], cosines[order]


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    # The count-th best of a sample is a floor that few rows pass, so few need sorting.
    sample = scores[::SAMPLE_STEP]
    floor = np.partition(sample, -count)[-count] if 0 < count <= len(sample) else -np.inf
    rows = np.flatnonzero(scores >= max(floor, np.finfo(np.float32).min))
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]
