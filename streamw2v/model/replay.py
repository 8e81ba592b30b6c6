"""The last stretch of the stream, as ids, to be trained on again."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Int32s, Int64s, reserve
from streamw2v.model.entries import SIGHTINGS, Entries, renumber
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.lazy_copy import LazyCopies
from streamw2v.model.randomness import random_fraction
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose, prefetch

CAPACITY = 2**24  # tokens and sentence ends, at four bytes each
EXCERPT = 128  # tokens
AROUND_SIGHTING = 21  # tokens, with the sighting in the middle
SIGHTING_PASSES = 2
MOST_NEW_WORDS = 2000  # whose sightings one batch replays, which bounds it in a flood of them
HOLD_OUT_EVERY = 32  # tokens
HOLD_OUT_WITHIN = range(4096, 3_000_000)  # tokens written: enough to measure, and still young
PROBES = 1024


class Excerpts(NamedTuple):
    """Which parts of the buffer a batch replays. Any thread can then `gather` them."""

    written: int
    drawn: int  # excerpts at random
    sightings: Array  # places where a word stood before it had a row
    evenly: bool = False  # or else recent ones are drawn more often
    holds_out: bool = False  # every HOLD_OUT_EVERY-th token is left out of those drawn


class Replay:
    """A ring buffer of ids."""

    def __init__(self, may_hold_out: bool = False) -> None:
        self._may_hold_out = may_hold_out
        self._ring = reserve(CAPACITY, np.int32)
        self.copies = LazyCopies()  # for a checkpoint that is being written
        self.written = 0
        self._journaled = 0  # of those
        self._owed = 0  # tokens asked for and not yet given
        self._sightings: list[Array] = []  # that the next batch must cover

    @property
    def ids(self) -> Array:
        return self._ring[: self.written]

    @property
    def has_sightings(self) -> bool:
        return any(map(len, self._sightings))

    @property
    def holds_out(self) -> bool:
        return self._may_hold_out and self.written in HOLD_OUT_WITHIN

    def probes(self, held_out: bool) -> Array:
        """Sentences in which only the middle token learns: one that is held out, or is not."""
        reach, first = AROUND_SIGHTING // 2, HOLD_OUT_EVERY // (1 if held_out else 2)
        places = np.arange(first, len(self.ids) - reach - 1, HOLD_OUT_EVERY)
        places = places[np.arange(PROBES) * len(places) // PROBES]
        ids = self._ring[places[:, None] + np.arange(-reach, reach + 2)]
        ids = np.where(ids >= 0, TARGET_ONLY - ids, ids)
        ids[:, reach], ids[:, -1] = self._ring[places], END
        return np.ravel(ids)

    def append(self, ids: Array, entries: Entries) -> None:
        ids = ids[-CAPACITY:]
        head = self.written % CAPACITY
        _note_sightings(entries, ids, head, CAPACITY)
        if self.copies:
            self.copies.keep(np.arange(head, head + len(ids)) % CAPACITY)
        before, after = ids[: CAPACITY - head], ids[CAPACITY - head :]
        self._ring[head : head + len(before)], self._ring[: len(after)] = before, after
        self.written += len(ids)

    def revisit(self, ids: Array, entries: Entries) -> None:
        """These ids just got rows, so the sightings that earned them have not been trained on."""
        self._sightings.append(self._last_places(ids[-MOST_NEW_WORDS:], entries))

    def drop_sightings(self) -> None:
        self._sightings = []

    def erase(self, ids: Array, entries: Entries) -> None:
        """Removes the last few sightings of candidates."""
        if len(ids):
            self._ring[self._last_places(ids, entries)] = GONE

    def _last_places(self, ids: Array, entries: Entries) -> Array:
        places = entries.sightings[ids]
        still_there: Array = places[(self._ring[places] == ids[:, None]) & (places < self.written)]
        return still_there

    def plan(self, tokens: int, evenly: bool = False) -> Excerpts:
        """Excerpts of about so many tokens in all."""
        sightings, self._sightings = np.concatenate([self._ring[:0], *self._sightings]), []
        if not self.written:
            return Excerpts(0, 0, sightings)
        if len(sightings):  # new words that stand together share an excerpt
            sightings = sightings[
                np.unique(sightings // (AROUND_SIGHTING // 3), return_index=True)[1]
            ]
        # Sightings count towards the tokens asked for, but never displace more than half.
        self._owed += tokens - min(self.size(Excerpts(self.written, 0, sightings)), tokens // 2)
        drawn, self._owed = divmod(self._owed, min(EXCERPT, self.written) + 1)
        return Excerpts(self.written, drawn, sightings, evenly, self.holds_out)

    def size(self, excerpts: Excerpts) -> int:
        """How many ids `gather` gives."""
        written, drawn, sightings = excerpts[:3]
        around = SIGHTING_PASSES * len(sightings) * (min(AROUND_SIGHTING, written) + 1)
        return around + drawn * (min(EXCERPT, written) + 1)

    def gather(self, excerpts: Excerpts, seed: int, known: int, ids: Array) -> Array:
        """Fills `ids`, and returns how many tokens ago each was read. Any thread may call this.

        The oldest part of the ring may have been overwritten since the plan was made, with ids
        that the caller does not know. So ids from `known` up are left out.
        """
        ages, ring = np.empty(len(ids), np.int32), self._ring[: excerpts.written]
        if len(ids):
            middles = np.empty(SIGHTING_PASSES * len(excerpts.sightings) + excerpts.drawn, np.int64)
            revisited = len(middles) - excerpts.drawn
            middles[:revisited] = np.tile(excerpts.sightings, SIGHTING_PASSES)
            _gather(ring, excerpts, middles, revisited, seed, known, ids, ages)
        return ages

    def state(self) -> dict[str, Array]:
        return {"replay": self.ids, "replay_written": np.array([self.written])}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.written = int(state["replay_written"][0])
        self.ids[:] = state["replay"]

    def take_changes(self) -> dict[str, Array]:
        """What was appended since the last call."""
        added = min(self.written - self._journaled, CAPACITY)
        head = self.written % CAPACITY
        parts = (
            self._ring[CAPACITY - max(added - head, 0) :],
            self._ring[:head][max(head - added, 0) :],
        )
        self.drop_changes()
        return {"replay": np.concatenate(parts), "replay_written": np.array([self.written])}

    def drop_changes(self) -> None:
        self._journaled = self.written

    def apply(self, changes: Mapping[str, Array], new_ids: Array, entries: Entries) -> None:
        """The changes may begin before the end of what the ring holds."""
        end, ids = int(changes["replay_written"][0]), changes["replay"]
        ids = ids[max(len(ids) - (end - self.written), 0) :].copy()
        renumber(ids, new_ids)
        self.written = end - len(ids)
        self.append(ids, entries)


@compiled
def _note_sightings(entries: Entries, ids: Int32s, head: int, capacity: int) -> None:
    """Remembers where candidates stand in a ring to which `ids` are about to be added."""
    for i in range(len(ids)):
        at = uint64(max(ids[i], 0))
        if (entries.row_of[at] < 0) & (ids[i] >= 0):
            for k in range(SIGHTINGS - 1, 0, -1):
                entries.sightings[at, k] = entries.sightings[at, k - 1]
            entries.sightings[at, 0] = head + i - capacity * (head + i >= capacity)


@compiled
def _gather(
    ring: Int32s, excerpts: Excerpts, middles: Int64s, revisited: int, seed: int, known: int,
    ids: Int32s, ages: Int32s,
) -> None:  # fmt: skip
    """Draws the `middles` after the first `revisited`, and copies an excerpt around each."""
    written = excerpts.written
    for k in range(revisited, len(middles)):
        fraction = float(random_fraction(seed, k))
        age = int(len(ring) * fraction * (1 if excerpts.evenly else fraction))
        middles[k] = (written - 1 - age) % len(ring)
    n = 0
    for k in range(len(middles)):
        for line in range(-EXCERPT // 2, EXCERPT // 2 + 1, 16):
            prefetch(ring, middles[min(k + 2, len(middles) - 1)] + line)
        length = min(AROUND_SIGHTING if k < revisited else EXCERPT, len(ring))
        start = max(0, min(middles[k] - length // 2, len(ring) - length))
        age = (written - 1 - middles[k]) % len(ring)
        for i in range(length):
            token = ring[uint64(start + i)]
            is_known = max(token, TARGET_ONLY - token) < known
            ids[uint64(n + i)], ages[uint64(n + i)] = choose(is_known, token, GONE), age
        if excerpts.holds_out and k >= revisited:
            for i in range(-start % HOLD_OUT_EVERY, length, HOLD_OUT_EVERY):
                ids[n + i] = choose(ids[n + i] == END, END, GONE)
        ids[n + length], ages[n + length] = END, age
        n += length + 1
