"""Ways to look around a vocabulary: completions, the newest words, and a 2-D map."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamw2v.arrays import Array, unit
from streamw2v.query.vectors import Vectors
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.query.words import PackedWords
from streamw2v.serve.schema import Counted, Point, WordVector


def word_vector(vectors: Vectors, word: str) -> WordVector:
    row = vectors.row(word)
    found = _counted(vectors, row)
    return {"word": found["word"], "count": found["count"], "vector": vectors.matrix[row].tolist()}


def completions(vectors: Vocabulary, prefix: str, top: int) -> list[Counted]:
    if not prefix:
        return _highest(vectors, _with_vectors(vectors), vectors.counts, top)
    starts = prefix.replace(" ", "_")
    if vectors.settings.tokenizer == "words":
        starts = starts.lower()
    rows = _starting_with(vectors, starts)
    return _highest(vectors, rows[vectors.norms[rows] > 0], vectors.counts, top)


def newest(vectors: Vectors, top: int) -> list[Counted]:
    return _highest(vectors, _with_vectors(vectors), vectors.admitted_at, top)


def neighbourhood(vectors: Vectors, word: str, top: int) -> list[Point]:
    scored = [(vectors.words[vectors.row(word)], 1.0), *vectors.most_similar([word], topn=top)]
    places = principal_components(vectors[[name for name, _ in scored]], 2)
    return [
        {"word": name, "score": score, "x": x, "y": y}
        for (name, score), (x, y) in zip(scored, places.tolist(), strict=True)
    ]


def principal_components(vectors: ArrayLike, count: int) -> NDArray[np.float64]:
    """Each vector's direction, along the `count` axes on which the directions differ most."""
    points = unit(np.array(vectors))
    points -= points.mean(axis=0)
    axes = np.linalg.svd(points, full_matrices=False).Vh[:count]
    places = np.zeros((len(points), count))  # few words, or few dimensions, have fewer axes
    places[:, : len(axes)] = points @ axes.T
    # An axis has no sign of its own. Fixing one keeps the map from flipping as training goes on.
    places *= np.where((places**3).sum(axis=0) < 0, -1, 1)
    return places


def best_places(values: Array, top: int) -> NDArray[np.intp]:
    """Those of the `top` highest values, highest first, and the later first among equals."""
    keys = -values
    chosen = np.argpartition(keys, top)[:top] if len(keys) > top else np.arange(len(keys))
    return chosen[np.lexsort((-chosen, keys[chosen]))]


def _starting_with(vectors: Vocabulary, prefix: str) -> NDArray[np.intp]:
    if not isinstance(packed := vectors.words, PackedWords):
        words = zip(range(len(vectors.matrix)), vectors.words, strict=False)
        return np.array([row for row, word in words if word.startswith(prefix)], np.intp)
    # Decoding every word would take many times as long as the search.
    data, rows = np.frombuffer(packed.data, np.uint8), np.arange(len(vectors.matrix))
    for place, byte in enumerate(prefix.encode(errors="surrogatepass"), 1):
        rows = rows[data[packed.breaks[rows] + place] == byte] if byte != ord("\n") else rows[:0]
    return rows


def _with_vectors(vectors: Vocabulary) -> NDArray[np.intp]:
    # `> 0` makes a copy: flatnonzero raises if a trainer changes its input meanwhile.
    return np.flatnonzero(vectors.norms > 0)


def _highest(
    vectors: Vocabulary, rows: NDArray[np.intp], values: NDArray[np.int64], top: int
) -> list[Counted]:
    return [_counted(vectors, row) for row in rows[best_places(values[rows], top)].tolist()]


def _counted(vectors: Vocabulary, row: int) -> Counted:
    return {"word": vectors.words[row], "count": int(vectors.counts[row])}
