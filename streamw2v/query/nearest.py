"""Exact nearest neighbours by cosine."""

from collections.abc import Collection, Iterator

import numpy as np

from streamw2v.arrays import unit

SAMPLE_STEP = 64
# Below this a pass takes a few milliseconds on one core, and BLAS's threads, which spin while
# they wait, would cost a trainer in the same process more than they save.
THREADED_BYTES = 128 << 20
UNTHREADED_CELLS = 1 << 15  # a product this small stays on one of those threads
BLOCK_SCORES = 1 << 24


def nearest(
    matrix: np.ndarray, norms: np.ndarray, query: np.ndarray, count: int, without: Collection[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` rows and their cosines, in one pass over `matrix`, which may be strided."""
    query = unit(query.astype(np.float32))
    scores = matrix @ query if matrix.nbytes > THREADED_BYTES else _on_one_core(matrix, query)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores /= norms  # not finite for a word with no vector, whose norm is 0
    scores[list(without)] = -np.inf
    rows = highest(scores, count)
    # Under a trainer the norms may lag behind the rows, so the answer's cosines are taken anew.
    cosines = np.vecdot(unit(matrix[rows]), query).clip(-1, 1)
    order = np.argsort(-cosines, kind="stable")
    return rows[order], cosines[order]


def score_blocks(queries: np.ndarray, matrix: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """`queries @ matrix.T`, a slice of the queries at a time. Each block overwrites the last."""
    step = max(1, BLOCK_SCORES // max(1, len(matrix)))
    block = np.empty((min(step, len(queries)), len(matrix)), np.float32)
    for start in range(0, len(queries), step):
        part = slice(start, min(start + step, len(queries)))
        yield part, np.matmul(queries[part], matrix.T, out=block[: part.stop - start])


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The rows of the best finite scores."""
    # The count-th best of a sample is a floor that few rows pass, so few need sorting.
    sample = scores[::SAMPLE_STEP]
    sample = sample[np.isfinite(sample)]
    floor = np.partition(sample, -count)[-count] if 0 < count <= len(sample) else -np.inf
    rows = np.flatnonzero(scores >= floor)
    rows = rows[np.isfinite(scores[rows])]
    best: np.ndarray = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return best


def _on_one_core(matrix: np.ndarray, query: np.ndarray) -> np.ndarray:
    """`matrix @ query` as a stack of small products, which is faster than one for each row."""
    height = max(1, UNTHREADED_CELLS // len(query))
    stacked, rest = np.split(matrix, [len(matrix) // height * height])
    scores = stacked.reshape(-1, height, len(query)) @ query
    return np.concatenate([scores.ravel(), rest @ query])
