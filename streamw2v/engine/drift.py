"""How far the frequent words move from one checkpoint to the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.query.words import PackedWords, pick

WATCHED_WORDS = 10_000
MOVERS = 20


class Landmarks:
    """The directions of one checkpoint's most frequent words."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        rows = np.flatnonzero(arrays["norms"])
        if len(rows) > WATCHED_WORDS:
            rows = rows[np.argpartition(-arrays["counts"][rows], WATCHED_WORDS)[:WATCHED_WORDS]]
        words = pick(PackedWords(arrays["words"]), rows)
        self._places = dict(zip(words, range(len(words)), strict=True))
        self._directions = unit(arrays["vectors"][rows])

    def drift_since(self, earlier: "Landmarks | None") -> dict[str, Any] | None:
        if earlier is None or not (words := [w for w in self._places if w in earlier._places]):
            return None
        now, then = (l._directions[[l._places[w] for w in words]] for l in (self, earlier))  # noqa: E741
        cosines = np.einsum("ij,ij->i", now, then).clip(-1, 1)
        movers = [[words[i], float(cosines[i])] for i in np.argsort(cosines)[:MOVERS]]
        return {"median_cosine": float(np.median(cosines)), "movers": movers}
