"""An id and a count for every token that is being counted, whether or not it has a row.

A token is known by its key alone until it earns a row, so a name or a password that was seen once
is never held as text.
"""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from streamw2v.arrays import Array, lines_of, populate, reserve
from streamw2v.model import entries as kernels
from streamw2v.model.entries import CANDIDATE, SIGHTINGS, Entries
from streamw2v.model.layout import GONE
from streamw2v.text.keys import NO_KEY
from streamw2v.text.splitter import split

_SAVED: dict[str, DTypeLike] = {
    "keys": np.uint64,
    "counts": np.int64,
    "aged": np.float64,
    "scores": np.float32,
    "row_of": np.int32,
    "sightings": np.dtype((np.int32, SIGHTINGS)),
}
_COLUMNS = _SAVED | {"journaled": np.int64, "starts": np.int64, "lengths": np.int32}
_JOURNALED = ("counts", "aged", "scores")
SAVED_ARRAYS = ("words", "forgotten", *(f"token_{name}" for name in _SAVED))
_LEAST_CAPACITY = 2**21  # ids; columns take memory only as they are filled
_FIRST_SLOTS, _NEXT_SLOTS = 2**17, 2**19  # small steps would cost more than they save
_MOST_LOAD = 2 / 3  # of the slots


class Lookup(NamedTuple):
    """The ids of some keys, as far as they were known."""

    keys: Array
    ids: Array
    missed: Array  # the places of keys with no id
    numbering: int


class Lexicon:
    """Growing or shrinking replaces `entries`, so other threads may go on reading the old ones."""

    def __init__(self) -> None:
        self._numbering = 0  # goes up when ids change
        self.forgotten = np.empty(0, np.uint64)  # keys
        self.entries = self._built({"keys": self.forgotten}, np.empty(0, np.uint8))

    def __len__(self) -> int:
        return int(self.entries.size[0])

    def look_up(self, keys: Array) -> Lookup:
        """Most of the work of `identify`. Any thread may call this at any time."""
        numbering = self._numbering
        ids, missed = np.empty((2, len(keys)), np.int32)
        misses = kernels.look_up(self.entries, keys, ids, missed)
        return Lookup(keys, ids, missed[:misses], numbering)

    def identify(self, lookup: Lookup, add: bool) -> Array:
        """Each key's id, or END. An unknown key gets a new id if `add`, and is GONE if not."""
        if lookup.numbering != self._numbering:
            lookup = self.look_up(lookup.keys)
        if add:
            self.make_room(tokens=len(lookup.missed))
            kernels.add_missed(self.entries, lookup.keys, lookup.missed, lookup.ids)
        return lookup.ids

    def add_words(self, lines: Array | bytes) -> Array:
        """Gives the word on each line an id and a spelling, and returns the ids."""
        tokens = split(lines)
        is_word = tokens.keys != NO_KEY
        ids = self.identify(self.look_up(tokens.keys[is_word]), add=True)
        self.store_spellings(ids, tokens.text, tokens.starts[is_word])
        return ids

    def count(self, ids: Array, min_count: int, min_weight: float) -> Array:
        """Returns the places at which a candidate earned a row, and so became WAITING."""
        earned = np.empty(len(ids), np.int32)
        return earned[: kernels.count(self.entries, ids, min_count, min_weight, earned)]

    def store_spellings(self, ids: Array, text: Array, starts: Array) -> None:
        self.make_room(letters=len(text))
        kernels.store_spellings(self.entries, ids, text, starts)

    def weights(self, ids: Array | slice) -> Array:
        return weights_of(self.entries, ids)

    def age(self, factor: float) -> None:
        used = slice(len(self))
        self.entries.aged[used] += (1 - factor) * self.weights(used)

    def keep_only(self, kept: Array) -> Array:
        """Drops the ids that are False in `kept`. Returns each old id's new one, or GONE."""
        ids = np.flatnonzero(kept)
        new_ids = np.full(len(kept), GONE, np.int32)
        new_ids[ids] = np.arange(len(ids))
        columns = {name: getattr(self.entries, name)[ids] for name in _COLUMNS}
        columns["starts"] = columns["lengths"].cumsum() - columns["lengths"]
        self.entries = self._built(columns, spell(self.entries, ids), len(kept))
        self._numbering += 1
        return new_ids

    def make_room(self, tokens: int = 0, letters: int = 0) -> None:
        in_use = self.entries.letters[: self.entries.size[1]]
        if (needed := len(self) + tokens) > len(self.entries.keys):
            self.entries = self._built(self._columns(_COLUMNS), in_use, needed)
        elif needed + len(self.forgotten) > _MOST_LOAD * len(self.entries.slots):
            self.entries = self._indexed(self.entries, needed)
        if len(in_use) + letters > len(self.entries.letters):
            more = reserve(2 * (len(in_use) + letters), np.uint8)
            more[: len(in_use)] = in_use
            self.entries = self.entries._replace(letters=more)

    def populate(self) -> None:
        """Gets the memory that the next ids will need. Any thread may call this at any time."""
        entries, size = self.entries, len(self)
        for name in ("keys", "counts", "row_of", "starts", "lengths"):
            populate(getattr(entries, name), size, size + size // 16)

    def state(self) -> dict[str, Array]:
        columns = {f"token_{name}": column for name, column in self._columns(_SAVED).items()}
        return columns | {"forgotten": self.forgotten}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.forgotten = state["forgotten"].copy()
        columns = {name: state[f"token_{name}"] for name in _SAVED}
        columns["row_of"] = np.maximum(columns["row_of"], CANDIDATE)  # the waiting earn it again
        self.entries = self._built(columns, np.empty(0, np.uint8))
        self.add_words(state["words"])

    def take_changes(self, also: Array) -> dict[str, Array]:
        """The tokens that were counted since the last call, and the ids in `also`."""
        counts, journaled = self.entries.counts[: len(self)], self.entries.journaled[: len(self)]
        changed = counts != journaled
        changed[also] = True
        ids = np.flatnonzero(changed)
        changes = {f"token_{n}": getattr(self.entries, n)[ids] for n in ("keys", *_JOURNALED)}
        journaled[ids] = changes["token_counts"]
        return changes | {"token_ids": ids.astype(np.int32)}

    def drop_changes(self) -> None:
        self.entries.journaled[: len(self)] = self.entries.counts[: len(self)]

    def apply(self, changes: Mapping[str, Array]) -> Array:
        """Returns the ids here of those that the changes use."""
        ids = self.identify(self.look_up(changes["token_keys"]), add=True)
        for name in _JOURNALED:
            getattr(self.entries, name)[ids] = changes[f"token_{name}"]
        new_ids = np.full(changes["token_ids"].max(initial=0) + 1, GONE, np.int32)
        new_ids[changes["token_ids"]] = ids
        return new_ids

    def _columns(self, names: Iterable[str]) -> dict[str, Array]:
        return {name: getattr(self.entries, name)[: len(self)] for name in names}

    def _built(self, columns: Mapping[str, Array], letters: Array, needed: int = 0) -> Entries:
        size = len(columns["keys"])
        needed = max(needed, size)
        capacity = max(_LEAST_CAPACITY, 2 * needed)
        entries = Entries(
            slots=np.empty((0, 2), np.uint64),
            scatter=int.from_bytes(os.urandom(8), signed=True) | 1,
            size=np.array([size, len(letters)]),
            letters=reserve(2 * len(letters) + 2**21, np.uint8),
            **{name: reserve(capacity, kind) for name, kind in _COLUMNS.items()},
        )
        for name, column in columns.items():
            getattr(entries, name)[:size] = column
        entries.letters[: len(letters)] = letters
        return self._indexed(entries, needed)

    def _indexed(self, entries: Entries, needed: int) -> Entries:
        """The same columns with new slots, for so many ids."""
        slots = 1 << int((needed + len(self.forgotten)) / _MOST_LOAD).bit_length()
        slots = max(slots, _FIRST_SLOTS if slots <= _FIRST_SLOTS else _NEXT_SLOTS)
        entries = entries._replace(slots=reserve((slots, 2), np.uint64, scattered=True))
        kernels.index(entries, self.forgotten)
        return entries


def weights_of(entries: Entries, ids: Array | slice) -> Array:
    weights: Array = entries.counts[ids] - entries.aged[ids]
    return weights


def spell(entries: Entries, ids: Array) -> Array:
    """The tokens as UTF-8, each followed by a newline. One with no spelling gives nothing."""
    letters = np.empty(entries.lengths[ids].sum(), np.uint8)
    kernels.copy_spellings(entries, ids.astype(np.int32, copy=False), letters)
    return letters


def words_of(entries: Entries, ids: Array) -> list[str]:
    return lines_of(spell(entries, ids))
