"""The vectors of a model that is being trained, for queries from other threads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from streamw2v.model.model import Model
from streamw2v.query.vectors import Vectors

PATIENCE = 0.02  # seconds
STALE_AFTER = 0.05  # seconds; only new words and counts lag, since the matrix is not a copy


class LiveView:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._words: list[str] = []
        self._index: dict[str, int] = {}
        self._keys = np.empty(0, np.uint64)  # of `_words`
        self._vectors: Vectors | None = None
        self._changes = self._reassignments = -1
        self._good_until = 0.0

    @contextmanager
    def reading(self, version: int | None = None) -> Iterator[Vectors]:
        """No row changes hands until the block ends. Training goes on."""
        gate = self._model.gate
        while True:
            # A checkpoint holds the turn for a while, and then a slightly stale view will do.
            if not self._is_current() and gate.turn.acquire(
                timeout=PATIENCE if self._good_until else -1
            ):
                try:
                    with gate.owners:
                        self._vectors = self._refresh()
                finally:
                    gate.turn.release()
            with gate.owners:
                if self._vectors is not None and self._reassignments == self._model.reassignments:
                    self._vectors.version = version
                    yield self._vectors
                    return

    def expire(self) -> None:
        """The next query sees everything trained so far."""
        self._good_until = 0.0

    def _is_current(self) -> bool:
        model = self._model
        recent = self._changes == model.changes or time.monotonic() < self._good_until
        return recent and self._reassignments == model.reassignments

    def _refresh(self) -> Vectors:
        began = time.monotonic()
        model, ids = self._model, self._model.rows.ids
        if self._reassignments != model.reassignments:
            self._follow_reassignments()
        new_ids = ids[len(self._words) :]
        new_words = model.lexicon.words(new_ids)
        self._index.update(zip(new_words, range(len(self._words), len(ids)), strict=True))
        self._words += new_words
        self._keys = np.concatenate([self._keys, model.lexicon.entries.keys[new_ids]])
        averages = model.weights.averages
        vectors = Vectors(
            self._words, averages.vectors[: len(ids), : model.settings.dim], averages.norms,
            model.lexicon.entries.counts[ids], model.rows.admitted_at, model.settings,
            index=self._index,
        )  # fmt: skip
        vectors.tokens_read = model.progress.tokens_read
        self._changes, self._reassignments = model.changes, model.reassignments
        now = time.monotonic()
        self._good_until = now + min(max(STALE_AFTER, 20 * (now - began)), 0.25)
        return vectors

    def _follow_reassignments(self) -> None:
        lexicon, ids = self._model.lexicon, self._model.rows.ids[: len(self._words)]
        keys = lexicon.entries.keys[ids]
        changed = np.flatnonzero(keys != self._keys[: len(ids)])
        for row in (*changed.tolist(), *range(len(ids), len(self._words))):
            del self._index[self._words[row]]
        del self._words[len(ids) :]
        for row, word in zip(changed.tolist(), lexicon.words(ids[changed]), strict=True):
            self._words[row], self._index[word] = word, row
        self._keys = keys
