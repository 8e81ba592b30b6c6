"""Queries on the vectors of a model that is being trained. They take no lock that training needs.

A query reads the matrix as it changes, through a list of words from a moment ago. If a row that it
named has since gone to another word, it is run again.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.engine.locks import Locks
from streamw2v.model.entries import Entries
from streamw2v.model.lexicon import words_of
from streamw2v.model.model import Model
from streamw2v.query.spelling.index import HashedWords, LatestIndex
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import pick

ATTEMPTS, SLOW = 3, 0.1  # after so many, or so many seconds, a query is run on a copy
STALE_AFTER = (0.05, 0.25)  # seconds; only new words and counts lag, since the matrix is live
INDEXED_AT_ONCE = 10_000  # words, so that training never waits long for the GIL


class _Named(threading.local):
    """The rows that this thread's query has named."""

    def __init__(self) -> None:
        self.rows: set[int] = set()


class _Words(Sequence[str]):
    """The first `size` of `words`, which others may append to."""

    def __init__(self, words: list[str], size: int, named: _Named) -> None:
        self.words, self._size, self._named = words, size, named

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, row: Any) -> Any:
        self._named.rows.add(row)
        return self.words[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words[: self._size])


class _Index(Mapping[str, int]):
    """All views share `rows`, which may be newer than `words`, so each answer is checked."""

    def __init__(self, rows: dict[str, int], words: _Words) -> None:
        self._rows, self._words, self._size = rows, words, len(words)

    def __getitem__(self, word: str) -> int:
        if (row := self.get(word)) is None:
            raise KeyError(word)
        return int(row)

    def get(self, word: str, default: Any = None) -> Any:
        """`Mapping`'s own would raise and catch an error for each unknown word."""
        row = self._rows.get(word)
        is_known = row is not None and row < self._size and self._words[row] == word
        return row if is_known else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __len__(self) -> int:
        return len(self._words)


class _View(NamedTuple):
    vectors: Vectors
    generation: int
    changes: int


class LiveView:
    def __init__(self, model: Model, locks: Locks) -> None:
        self._model, self._locks = model, locks
        self._named = _Named()
        self._words: list[str] = []
        self._rows: dict[str, int] = {}
        self._hashes = np.zeros(0, np.int64)  # replaced, never changed, since views hold it
        self._latest_index = LatestIndex()
        self._view: _View | None = None
        self._good_until = 0.0
        self.version: int | None = None  # of the last checkpoint, which answers report

    def query[Answer](self, question: Callable[[Vectors], Answer]) -> Answer:
        """`question` may be called more than once, and must not keep the vectors."""
        began = time.monotonic()
        for _ in range(ATTEMPTS):
            view = self._current()
            view.vectors.version, named = self.version, set[int]()
            self._named.rows = named
            try:
                answer = question(view.vectors)
            except Exception:
                if self._still_holds(view, named):
                    raise
            else:
                if self._still_holds(view, named):
                    return answer
            self.expire()
            if time.monotonic() - began > SLOW:
                break
        return question(self.copy())

    def copy(self) -> Vectors:
        """The vectors as they are now. A word that is evicted meanwhile is left without one."""
        while True:
            self.expire()
            forgotten, view = len(self._model.lexicon.forgotten), self._current()
            vectors = view.vectors.copy()
            vectors.norms[self._model.rows.changed_in[: len(vectors.norms)] > view.generation] = 0
            if forgotten == len(self._model.lexicon.forgotten):  # which moves other words' rows
                break
        vectors.version = self.version
        if vectors.scores is not None:
            vectors.phrases = pick(vectors.words, np.flatnonzero(vectors.scores))
        return vectors

    def expire(self) -> None:
        """The next query sees everything trained so far."""
        self._good_until = 0.0

    def _still_holds(self, view: _View, named: set[int]) -> bool:
        rows = self._model.rows
        return rows.generation == view.generation or bool(
            rows.changed_in[list(named)].max(initial=0) <= view.generation
        )

    def _current(self) -> _View:
        if not (view := self._fresh_view()):
            with self._locks.view:
                view = self._view = self._fresh_view() or self._refreshed()
        return view

    def _fresh_view(self) -> _View | None:
        view, now = self._view, (self._model.rows.generation, self._model.changes)
        return view if view and (view[1:] == now or time.monotonic() < self._good_until) else None

    def _refreshed(self) -> _View:
        began, model = time.monotonic(), self._model
        changes = model.changes
        generation, ids, entries, changed = self._owners()
        if len(changed) or len(ids) < len(self._words):
            self._replace_words(changed, words_of(entries, ids[changed]), len(ids))
        hashes = [self._hashes]
        for start in range(len(self._words), len(ids), INDEXED_AT_ONCE):
            new = words_of(entries, ids[start : start + INDEXED_AT_ONCE])
            self._rows.update(zip(new, range(start, start + len(new)), strict=True))
            self._words += new
            hashes.append(HashedWords.of(new).hashes)
        self._hashes = np.concatenate(hashes) if len(hashes) > 1 else self._hashes
        words, averages = _Words(self._words, len(ids), self._named), model.weights.averages
        vectors = Vectors(
            words, averages.vectors[: len(ids), : model.settings.dim], averages.norms,
            entries.counts[ids], model.rows.admitted_at, model.settings,
            index=_Index(self._rows, words),
        )  # fmt: skip
        vectors.tokens_read = model.progress.tokens_read
        vectors.centre = model.weights.centre[: model.settings.dim]
        if model.weights.outputs is not None:
            vectors.outputs = model.weights.outputs[: len(ids), : model.settings.dim]
        vectors.latest_index = self._latest_index
        vectors.hashed_words = HashedWords(self._words, self._hashes)
        vectors.scores = entries.scores[ids] if model.settings.phrases else None
        now = time.monotonic()
        self._good_until = now + min(max(STALE_AFTER[0], 20 * (now - began)), STALE_AFTER[1])
        return _View(vectors, generation, changes)

    def _owners(self) -> tuple[int, Array, Entries, Array]:
        """A generation, with each row's id, their entries, and the known rows that changed."""
        rows, known = self._model.rows, self._view.generation if self._view else 0
        while True:
            generation, ids = rows.generation, rows.ids.copy()
            entries = self._model.lexicon.entries  # after the ids, so that it has them all
            changed = np.flatnonzero(rows.changed_in[: min(len(ids), len(self._words))] > known)
            if generation % 2 == 0 and generation == rows.generation:
                return generation, ids, entries, changed
            self._locks.check()
            time.sleep(0.001)

    def _replace_words(self, rows: Array, words: list[str], size: int) -> None:
        """In a new list, since older views still use the old one."""
        old, self._words = self._words, self._words[:size]
        self._hashes = self._hashes[:size].copy()
        self._hashes[rows] = HashedWords.of(words).hashes
        for row, word in zip(rows.tolist(), words, strict=True):
            self._words[row], self._rows[word] = word, row
        for row in (*rows.tolist(), *range(size, len(old))):
            if self._rows[old[row]] == row and self._words[row : row + 1] != [old[row]]:
                del self._rows[old[row]]
