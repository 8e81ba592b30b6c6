"""Which of a block's tokens are not to be trained, as `repeats` decides, and leaving them out."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int32s, UInt32s
from streamw2v.model.entries import SIGHTINGS, Entries
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.signatures import has_digit
from streamw2v.native.kernel import compiled
from streamw2v.text.splitter import Tokens

# What becomes of a token that is not trained. A name is an id of letters that keeps coming.
DROPPED_TEMPLATE, DROPPED_VARIANT, TARGET, DROPPED_ID, DROPPED_NAME = range(5)
REACH = 5  # tokens on each side that a spared one, or a name, learns from


class Thinning(NamedTuple):
    """The places of the tokens in a block that are not to be trained, and what becomes of each."""

    places: Array
    fates: Array

    def of(self, fate: int) -> Array:
        places: Array = self.places[self.fates == fate]
        return places

    @property
    def of_ids(self) -> Array:
        places: Array = self.places[self.fates >= DROPPED_ID]
        return places

    def names(self, ids: Array) -> Array:
        """A line for each name: its id, and then those of its template's words nearby, or GONE."""
        at = np.flatnonzero(self.fates == DROPPED_NAME)
        near, is_near = self._around(at)
        if len(at):
            records = np.cumsum(ids == END)
            is_near &= records[self.places[near]] == records[self.places[at, None]]
        words = np.where(
            is_near & (self.fates[near] == DROPPED_TEMPLATE), ids[self.places[near]], GONE
        )
        return np.column_stack([ids[self.places[at]], words])

    def sparing(self, places: Array) -> "Thinning":
        """The tokens at `places` learn after all, unless they are ids."""
        if not len(places):
            return self
        at = self.places.searchsorted(places).clip(max=len(self.places) - 1)
        spared = at[(self.places[at] == places) & (self.fates[at] < DROPPED_ID)]
        if not len(spared):
            return self
        near, is_near = self._around(spared)
        fates = self.fates.copy()
        fates[near[is_near]] = TARGET
        return Thinning(np.delete(self.places, spared), np.delete(fates, spared))

    def apply(self, ids: Array) -> Array:
        """Marks them in `ids`, which it may shorten."""
        return ids[: _thin(ids, *self)] if len(self.places) else ids

    def _around(self, at: Array) -> tuple[Array, Array]:
        """The indices on both sides of each of `at`, and whether their places are within REACH."""
        near = at[:, None] + np.arange(-REACH, REACH + 1)
        inside = near.clip(0, len(self.places) - 1)
        is_near = np.abs(self.places[inside] - self.places[at, None]) <= REACH
        return inside, is_near & (inside == near)


NO_THINNING = Thinning(np.empty(0, np.int32), np.empty(0, np.uint8))


def erase_storm_ids(
    ids: Array, earned_at: Array, dropped: Array, entries: Entries, min_count: int
) -> Array:
    """Leaves out the sightings with which ids earned a row, and returns those ids.

    `dropped` are the places at which a token was taken for an id. One that earned its row mostly
    elsewhere is a word, which only happened to stand in a template.
    """
    suspects, earned, _ = np.intersect1d(ids[earned_at], ids[dropped], return_indices=True)
    places = np.flatnonzero(np.isin(ids, suspects))
    places = places[places <= earned_at[earned][suspects.searchsorted(ids[places])]]
    owners = suspects.searchsorted(ids[places])
    elsewhere = np.bincount(owners[~np.isin(places, dropped)], minlength=len(suspects))
    elsewhere += np.count_nonzero(entries.sightings[suspects], axis=1)
    is_id = 2 * elsewhere <= min(min_count, SIGHTINGS)
    ids[places[is_id[owners]]] = GONE
    storm_ids: Array = suspects[is_id]
    return storm_ids


def drop_other_sightings(ids: Array, dropped: Array, tokens: Tokens, known: int) -> None:
    """A few of a storm's lines pass whole. Its ids with digits must not get vectors from those."""
    is_dropped = np.zeros(known, np.uint8)
    is_dropped[dropped[dropped >= 0]] = 1
    _drop_with_digits(ids, is_dropped, tokens.text, tokens.starts)


@compiled
def _drop_with_digits(ids: Int32s, is_dropped: Bytes, text: Bytes, starts: UInt32s) -> None:
    for i in range(len(ids)):
        if ids[i] >= 0 and is_dropped[uint64(ids[i])] and has_digit(text, starts, i):
            ids[i] = GONE


@compiled
def _thin(ids: Int32s, places: Int32s, fates: Bytes) -> int:
    for k in range(len(places)):
        token = ids[places[k]]
        ids[places[k]] = TARGET_ONLY - token if fates[k] == TARGET and token >= 0 else GONE
    if 16 * len(places) < len(ids):  # so few gaps are not worth a pass to close them
        return len(ids)
    n = 0
    for token in ids:
        if token != GONE and (token != END or (n and ids[n - 1] != END)):
            ids[n] = token
            n += 1
    return n
