"""The last stretch of the stream, as ids, to be trained on again."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamw2v.arrays import Array, reserve
from streamw2v.model.k_tokens import note_sightings as _note_sightings
from streamw2v.model.layout import END, Entries

CAPACITY = 2**24  # tokens and sentence ends, at four bytes each
EXCERPT = 128  # tokens
RECENCY = 2.0  # an excerpt's age is the buffer's span times a uniform number to this power
AROUND_SIGHTING = 10  # tokens on each side
SIGHTING_PASSES = 2
MOST_WELCOMED = 2000  # words at once, which bounds a batch in a flood of new ones


class Replay:
    def __init__(self) -> None:
        self._ring = reserve(CAPACITY, np.int32)
        self._written = 0
        self._owed = 0  # tokens asked for and not yet given
        self._welcome = np.empty(0, np.int64)  # places that the next sample must cover

    @property
    def ids(self) -> Array:
        return self._ring[: self._written]

    @property
    def has_news(self) -> bool:
        return len(self._welcome) > 0

    def append(self, ids: Array, entries: Entries) -> None:
        ids = ids[-CAPACITY:]
        head = self._written % CAPACITY
        _note_sightings(entries, ids, head, CAPACITY)
        before, after = ids[: CAPACITY - head], ids[CAPACITY - head :]
        self._ring[head : head + len(before)], self._ring[: len(after)] = before, after
        self._written += len(ids)

    def welcome(self, ids: Array, entries: Entries) -> None:
        """These ids just got rows, so the sightings that earned them have not been trained on."""
        ids = ids[-MOST_WELCOMED:]
        places = entries.sightings[ids]
        still_there = (self._ring[places] == ids[:, None]) & (places < self._written)
        self._welcome = np.concatenate([self._welcome, np.unique(places[still_there])])

    def sample(self, tokens: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """About so many tokens in short excerpts, recent ones more often, and each one's age."""
        span = len(self.ids)
        if not span:
            return self.ids, np.empty(0, np.int32)
        places, self._welcome = np.tile(self._welcome, SIGHTING_PASSES), self._welcome[:0]
        welcomed = self._excerpts(places, 2 * AROUND_SIGHTING + 1)
        # They count towards the tokens asked for, but never displace more than half.
        self._owed += tokens - min(len(welcomed[0]), tokens // 2)
        excerpts, self._owed = divmod(self._owed, min(EXCERPT, span) + 1)
        ages = (span * rng.random(excerpts) ** RECENCY).astype(np.int64)
        drawn = self._excerpts((self._written - 1 - ages) % CAPACITY, EXCERPT)
        return np.concatenate([welcomed[0], drawn[0]]), np.concatenate([welcomed[1], drawn[1]])

    def _excerpts(self, middles: Array, length: int) -> tuple[Array, Array]:
        length = min(length, len(self.ids))
        starts = np.clip(middles - length // 2, 0, len(self.ids) - length)
        ids = np.full((len(middles), length + 1), END, np.int32)
        ids[:, :-1] = sliding_window_view(self.ids, length)[starts]
        ages = ((self._written - 1 - middles) % CAPACITY).astype(np.int32)
        return ids.ravel(), np.repeat(ages, length + 1)

    def state(self) -> dict[str, Array]:
        return {"replay": self.ids, "replay_written": np.array([self._written])}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._written = int(state["replay_written"][0])
        self.ids[:] = state["replay"]
