"""Which token has which row, and which rows a full vocabulary gives up."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.model.entries import CANDIDATE
from streamw2v.model.lexicon import Lexicon, spell

EVICTION_MARGIN = 1.25  # or two words of about one weight would keep taking each other's row
LISTED_SHARE = 16  # one in so many rows is listed as light at a time


class Rows:
    """Rows 0 to len - 1 each belong to one id of the lexicon.

    Readers take no lock. `generation` is odd while ids are renumbered or rows change owner, and
    `changed_in` has the generation in which each row last did, set before its vectors change.
    """

    def __init__(self, capacity: int, lexicon: Lexicon) -> None:
        self.capacity, self._lexicon = capacity, lexicon
        self._size = 0
        self._ids = reserve(capacity, np.int32)
        self.admitted_at = reserve(capacity, np.int64)
        self.generation = 0
        self.changed_in = reserve(capacity, np.int64)
        self.min_weight = 0.0  # that a candidate must pass, once all rows are taken
        self._light = np.empty((0, 2), np.int64)  # rows, lightest first, with their counts then
        self._journaled = (0, 0)  # the size and generation that the journal has

    def __len__(self) -> int:
        return self._size

    @property
    def ids(self) -> Array:
        return self._ids[: self._size]

    @contextmanager
    def changing(self) -> Iterator[None]:
        self.generation += 1
        try:
            yield
        finally:
            self.generation += 1

    def free(self, wanted: int) -> Array:
        return np.arange(self._size, min(self._size + wanted, self.capacity), dtype=np.int32)

    def assign(self, rows: Array, ids: Array, now: int | Array) -> None:
        """From here on, threads train these rows."""
        self._ids[rows], self.admitted_at[rows] = ids, now
        self._size = max(self._size, int(rows.max()) + 1)
        self._lexicon.entries.row_of[ids] = rows

    def release(self, rows: Array) -> None:
        """Makes candidates of their owners. The rows must be assigned again at once."""
        self.changed_in[rows] = self.generation
        self._lexicon.entries.row_of[self._ids[rows]] = CANDIDATE

    def remove(self, row: int) -> None:
        """Gives `row` to the word in the last row."""
        last = self._size - 1
        self.changed_in[last] = self.generation
        self._lexicon.entries.row_of[self._ids[last]] = row
        self.release(np.array([row]))
        self._ids[row], self.admitted_at[row] = self._ids[last], self.admitted_at[last]
        self._size, self.min_weight, self._light = last, 0.0, self._light[:0]

    def heaviest_first(self, ids: Array) -> Array:
        ordered: Array = ids[np.argsort(-self._lexicon.weights(ids), kind="stable")]
        return ordered

    def outweighed_by(self, waiting: Array) -> tuple[Array, Array]:
        """The lightest rows that `waiting` ids may take, and the id for each."""
        ids = self.heaviest_first(waiting)[: self._size]
        rows = self._lightest(len(ids) + 1)
        needed = EVICTION_MARGIN * self._lexicon.weights(self._ids[rows])
        taken = int(np.count_nonzero(self._lexicon.weights(ids) > needed[: len(ids)]))
        self._light = self._light[taken:]
        self.min_weight = float(needed[min(taken, len(needed) - 1)])
        return rows[:taken], ids[:taken]

    def reweigh(self) -> None:
        """Call this when the weights have aged."""
        self._light, self.min_weight = self._light[:0], 0.0

    def state(self) -> dict[str, Array]:
        return self._owners(slice(self._size)) | self._counts(self.ids)

    def restore(self, state: Mapping[str, Array]) -> None:
        ids = np.flatnonzero(state["token_row_of"] >= 0)
        self._size = len(ids)
        self._ids[state["token_row_of"][ids]] = ids
        self.admitted_at[: self._size] = state["admitted_at"]

    def take_changes(self) -> dict[str, Array]:
        """The rows that have a new owner since the last call."""
        size, generation = self._journaled
        changed = self.changed_in[: self._size] > generation
        changed[size:] = True
        self.drop_changes()
        rows = np.flatnonzero(changed).astype(np.int32)
        return {"new_rows": rows} | self._owners(rows)

    def drop_changes(self) -> None:
        self._journaled = self._size, self.generation

    def count_changes(self, ids: Array) -> dict[str, Array]:
        """The counts of those `ids` that have a row, by row."""
        rows = self._lexicon.entries.row_of[ids]
        return {"counted_rows": rows[rows >= 0]} | self._counts(ids[rows >= 0])

    def _owners(self, rows: Array | slice) -> dict[str, Array]:
        words = spell(self._lexicon.entries, self._ids[rows])
        return {"words": words, "admitted_at": self.admitted_at[rows]}

    def _counts(self, ids: Array) -> dict[str, Array]:
        entries = self._lexicon.entries
        return {"counts": entries.counts[ids], "scores": entries.scores[ids]}

    def _lightest(self, wanted: int) -> Array:
        """From a list that is made anew only when it runs out, so the cost follows `wanted`."""
        counts, checked = self._lexicon.entries.counts, self._light[: 4 * wanted + 64]
        unseen = checked[counts[self._ids[checked[:, 0]]] == checked[:, 1]]
        self._light = self._light[len(checked) - len(unseen) :]
        self._light[: len(unseen)] = unseen
        if len(unseen) < wanted:
            weights = self._lexicon.weights(self.ids)
            listed = min(max(wanted, self._size // LISTED_SHARE), self._size)
            rows = np.argpartition(weights, listed - 1)[:listed]
            rows = rows[np.argsort(weights[rows], kind="stable")]
            self._light = np.column_stack([rows, counts[self._ids[rows]]])
        return self._light[:wanted, 0].astype(np.int32)
