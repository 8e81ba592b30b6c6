"""Ways to look around a vocabulary: completions, the newest words, and a 2-D map."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.arrays import unit
from streamw2v.query.vectors import Vectors
from streamw2v.serve.schema import Counted, Point, WordVector


def word_vector(vectors: Vectors, word: str) -> WordVector:
    row = vectors.row(word)
    found = _counted(vectors, row)
    return {"word": found["word"], "count": found["count"], "vector": vectors.matrix[row].tolist()}


def completions(vectors: Vectors, prefix: str, top: int) -> list[Counted]:
    if not prefix:
        return _highest(vectors, _with_vectors(vectors), vectors.counts, top)
    starts = prefix.replace(" ", "_")
    if vectors.settings.tokenizer == "words":
        starts = starts.lower()
    words = zip(range(len(vectors.matrix)), vectors.words, strict=False)
    rows = np.array([row for row, word in words if word.startswith(starts)], np.intp)
    return _highest(vectors, rows[vectors.norms[rows] > 0], vectors.counts, top)


def newest(vectors: Vectors, top: int) -> list[Counted]:
    return _highest(vectors, _with_vectors(vectors), vectors.admitted_at, top)


def neighbourhood(vectors: Vectors, word: str, top: int) -> list[Point]:
    scored = [(vectors.words[vectors.row(word)], 1.0), *vectors.most_similar([word], topn=top)]
    points = unit(vectors[[name for name, _ in scored]])
    points -= points.mean(axis=0)
    axes = np.linalg.svd(points, full_matrices=False).Vh[:2]
    places = np.zeros((len(points), 2))  # one word, or one dimension, has a single axis
    places[:, : len(axes)] = points @ axes.T
    # An axis has no sign of its own. Fixing one keeps the map from flipping as training goes on.
    places *= np.where((places**3).sum(axis=0) < 0, -1, 1)
    return [
        {"word": name, "score": score, "x": x, "y": y}
        for (name, score), (x, y) in zip(scored, places.tolist(), strict=True)
    ]


def _with_vectors(vectors: Vectors) -> NDArray[np.intp]:
    # `> 0` makes a copy: flatnonzero raises if a trainer changes its input meanwhile.
    return np.flatnonzero(vectors.norms > 0)


def _highest(
    vectors: Vectors, rows: NDArray[np.intp], values: NDArray[np.int64], top: int
) -> list[Counted]:
    keys = -values[rows]
    chosen = np.argpartition(keys, top)[:top] if len(rows) > top else np.arange(len(rows))
    chosen = chosen[np.lexsort((-chosen, keys[chosen]))]
    return [_counted(vectors, row) for row in rows[chosen].tolist()]


def _counted(vectors: Vectors, row: int) -> Counted:
    return {"word": vectors.words[row], "count": int(vectors.counts[row])}
