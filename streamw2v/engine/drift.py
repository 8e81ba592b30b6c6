"""How far the frequent words move from one checkpoint to the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamw2v.arrays import Array, lines_of, unit
from streamw2v.store.published import lines_where

WATCHED_WORDS = 10_000
MOVERS = 20
COMPARED_AT_ONCE = 1000  # words, so that it takes little memory


class Landmarks:
    """The vectors of one checkpoint's most frequent words."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        rows = np.flatnonzero(arrays["norms"])
        if len(rows) > WATCHED_WORDS:
            rows = rows[np.argpartition(-arrays["counts"][rows], WATCHED_WORDS)[:WATCHED_WORDS]]
        is_watched = np.zeros(len(arrays["norms"]), bool)
        is_watched[rows] = True
        self._words = lines_of(lines_where(is_watched, arrays["words"]))
        self._vectors = arrays["vectors"][is_watched]

    def drift_since(self, earlier: "Landmarks | None") -> dict[str, Any] | None:
        places = {word: place for place, word in enumerate(earlier._words)} if earlier else {}
        pairs = [(i, places[word]) for i, word in enumerate(self._words) if word in places]
        if not (earlier and pairs):
            return None
        cosines = np.concatenate([
            np.vecdot(unit(self._vectors[part[:, 0]]), unit(earlier._vectors[part[:, 1]]))
            for part in np.array_split(pairs, 1 + len(pairs) // COMPARED_AT_ONCE)
        ]).clip(-1, 1)  # fmt: skip
        order = np.argsort(cosines)
        movers = [[self._words[pairs[i][0]], float(cosines[i])] for i in order[:MOVERS]]
        middle = order[(len(order) - 1) // 2 : len(order) // 2 + 1]  # np.median is slow to import
        return {"median_cosine": float(cosines[middle].mean()), "movers": movers}
