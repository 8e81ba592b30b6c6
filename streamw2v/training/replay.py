"""The last stretch of the stream, as ids, to be trained on again."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamw2v.kernels.layout import END, Array, reserve

CAPACITY = 2**24  # tokens and sentence ends, at four bytes each
EXCERPT = 128  # tokens
RECENCY = 2.0  # an excerpt's age is the buffer's span times a uniform number to this power


class Replay:
    def __init__(self) -> None:
        self._ring = reserve(CAPACITY, np.int32)
        self._written = 0
        self._owed = 0  # tokens asked for and not yet given, or given in advance

    @property
    def ids(self) -> Array:
        return self._ring[: self._written]

    def append(self, ids: Array) -> None:
        ids = ids[-CAPACITY:]
        head = self._written % CAPACITY
        before, after = ids[: CAPACITY - head], ids[CAPACITY - head :]
        self._ring[head : head + len(before)], self._ring[: len(after)] = before, after
        self._written += len(ids)

    def sample(self, tokens: int, rng: np.random.Generator) -> Array:
        """About so many tokens in short excerpts, recent ones more often."""
        span = len(self.ids)
        length = min(EXCERPT, span)
        if not length:
            return self.ids
        excerpts, self._owed = divmod(self._owed + tokens, length)
        ages = (span * rng.random(excerpts) ** RECENCY).astype(np.int64)
        middles = (self._written - 1 - ages) % CAPACITY
        starts = np.clip(middles - length // 2, 0, span - length)
        sample = sliding_window_view(self.ids, length)[starts]
        sample[:, -1] = END
        return sample.ravel()

    def state(self) -> dict[str, Array]:
        return {"replay": np.roll(self.ids, -(self._written % CAPACITY))}  # oldest first

    def restore(self, state: Mapping[str, Array]) -> None:
        self.append(state["replay"])
