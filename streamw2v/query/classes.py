"""Word classes, as the C toolkit's `-classes` finds them."""

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import UsageError
from streamw2v.query.nearest import score_blocks

ITERATIONS = 10


def word_classes(matrix: np.ndarray, count: int) -> np.ndarray:
    """Each row's class, below `count`: k-means by cosine, row i starting in class i % count."""
    if count < 1:
        raise UsageError(f"The number of classes must be 1 or more, not {count}.")
    classes = np.arange(len(matrix)) % count
    for _ in range(ITERATIONS if len(matrix) else 0):
        occupied = np.unique(classes)
        sums = np.column_stack([np.bincount(classes, column) for column in matrix.T])
        centres = unit(sums[occupied].astype(np.float32))
        for part, scores in score_blocks(matrix, centres):
            classes[part] = occupied[scores.argmax(axis=1)]
    return classes
