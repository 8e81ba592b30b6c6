"""An id, a count and a spelling for every token that is being counted, with a row or without."""

import os
from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from streamw2v.arrays import Array, reserve
from streamw2v.model.k_tokens import add_missing as _add_missing
from streamw2v.model.k_tokens import count as _count
from streamw2v.model.k_tokens import index as _index
from streamw2v.model.k_tokens import look_up as _look_up
from streamw2v.model.k_tokens import spell as _spell
from streamw2v.model.layout import CANDIDATE, GONE, SIGHTINGS, Entries
from streamw2v.text.splitter import Tokens

_COLUMNS: dict[str, DTypeLike] = {
    "keys": np.uint64,
    "counts": np.int64,
    "aged": np.float64,
    "scores": np.float32,
    "row_of": np.int32,
    "sightings": np.dtype((np.int32, SIGHTINGS)),
}


class Lexicon:
    """Growing or shrinking replaces the arrays, so a thread may go on reading the old `row_of`."""

    entries: Entries

    def __init__(self) -> None:
        self._numbering = 0  # goes up when ids change
        self.forgotten = np.empty(0, np.uint64)  # only keys, so the spellings are not kept
        columns = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
        self._build(columns, np.empty(0, np.uint8), capacity=2**16)

    def __len__(self) -> int:
        return int(self.entries.size[0])

    @property
    def letters_used(self) -> int:
        return int(self.entries.ends[len(self)])

    def peek(self, tokens: Tokens) -> Tokens:
        """Does most of `identify`'s work in advance. Any thread may call it at any time."""
        numbering, ids = self._numbering, np.empty(len(tokens.keys), np.int32)
        _look_up(self.entries, tokens.keys, ids)
        return tokens._replace(found=(numbering, ids))

    def identify(self, tokens: Tokens, add: bool) -> Array:
        """Each token's id, or END. An unknown token gets a new id if `add`, and is GONE if not."""
        if tokens.found is None or tokens.found[0] != self._numbering:
            return self.identify(self.peek(tokens), add)
        ids = tokens.found[1]
        if add:
            self.make_room(tokens.total, len(tokens.text))
            _add_missing(self.entries, tokens.text, tokens.keys, tokens.starts, ids)
        return ids

    def count(self, ids: Array, min_count: int, bar: float) -> Array:
        """Returns the candidates that now have `min_count` and a weight above `bar`, as WAITING."""
        earned = np.empty(len(ids), np.int32)
        return earned[: _count(self.entries, ids, min_count, bar, earned)].copy()

    def weights(self, ids: Array | slice) -> Array:
        weights: Array = self.entries.counts[ids] - self.entries.aged[ids]
        return weights

    def age(self, factor: float) -> None:
        used = slice(len(self))
        self.entries.aged[used] += (1 - factor) * self.weights(used)

    def lengths(self, ids: Array) -> Array:
        lengths: Array = self.entries.ends[ids + 1] - self.entries.ends[ids]
        return lengths

    def spell(self, ids: Array) -> Array:
        """The tokens as UTF-8, each followed by a newline."""
        letters = np.empty(self.lengths(ids).sum(), np.uint8)
        _spell(self.entries, ids.astype(np.int32, copy=False), letters)
        return letters

    def words(self, ids: Array) -> list[str]:
        return self.spell(ids).tobytes().decode().split("\n")[:-1]

    def keep_only(self, kept: Array) -> Array:
        """Drops the ids that are False in `kept`. Returns each old id's new one, or GONE."""
        ids = np.flatnonzero(kept)
        new_ids = np.full(len(kept), GONE, np.int32)
        new_ids[ids] = np.arange(len(ids))
        columns = {name: getattr(self.entries, name)[ids] for name in _COLUMNS}
        self._build(columns, self.spell(ids), len(self.entries.keys))
        self._numbering += 1
        return new_ids

    def make_room(self, tokens: int, letters: int) -> None:
        if len(self) + len(self.forgotten) + tokens > len(self.entries.keys):
            needed = len(self) + len(self.forgotten) + tokens
            self._build(self._columns(), self.entries.letters[: self.letters_used], needed)
        if self.letters_used + letters > len(self.entries.letters):
            more = reserve(2 * (self.letters_used + letters), np.uint8)
            more[: self.letters_used] = self.entries.letters[: self.letters_used]
            self.entries = self.entries._replace(letters=more)

    def state(self) -> dict[str, Array]:
        state = {f"token_{name}": column for name, column in self._columns().items()}
        letters = self.entries.letters[: self.letters_used]
        return state | {"token_letters": letters, "forgotten": self.forgotten}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.forgotten = state["forgotten"].copy()
        columns = {name: state[f"token_{name}"] for name in _COLUMNS}
        self._build(columns, state["token_letters"], len(columns["keys"]) + 2**16)
        np.maximum(self.entries.row_of, CANDIDATE, out=self.entries.row_of)

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self.entries, name)[: len(self)] for name in _COLUMNS}

    def _build(self, columns: Mapping[str, Array], letters: Array, capacity: int) -> None:
        size = len(columns["keys"])
        capacity = 1 << (max(capacity, size + len(self.forgotten)) - 1).bit_length()
        self.entries = entries = Entries(
            slots=reserve((2 * capacity, 2), np.uint64),
            ends=reserve(capacity + 1, np.int64),
            letters=reserve(2 * len(letters) + 2**21, np.uint8),
            size=np.array([size]),
            scatter=int.from_bytes(os.urandom(8), signed=True) | 1,
            **{name: reserve(capacity, kind) for name, kind in _COLUMNS.items()},
        )
        for name, column in columns.items():
            getattr(entries, name)[:size] = column
        entries.letters[: len(letters)] = letters
        entries.ends[1 : size + 1] = np.flatnonzero(letters == ord("\n")) + 1
        _index(entries, self.forgotten)
