"""What each term adds to the vector of a text, worked out once for each vocabulary."""

import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.query.spelling.letters import Letters
from streamw2v.query.spelling.speller import CANDIDATES, TERMS_AT_ONCE, Speller, rarity
from streamw2v.query.spelling.word_parts import grouped_sums
from streamw2v.query.words import NO_ROW, exact_rows, pick

MOST_BYTES, BYTES_PER_TERM = 128 << 20, 200  # remembered; a term takes these besides its vector
GUESSED_WEIGHT = 0.6  # of a vector that is made from a word's parts
CHARACTER_SHARE = 0.6  # of its hashed characters, in the vector of a rare Chinese word
WHITENING = 0.3  # 0.5 would give every direction the same variance
WHITENED_ROWS = 4000  # the first ones, so that the sample stays the same while words arrive
FEWEST_ROWS, MOST_DIMENSIONS = 200, 1024  # for whitening to be sound, and quick


class Table:
    """Terms by slot. Slots are only ever added, so any thread may read those that it was given."""

    def __init__(self, dim: int) -> None:
        self.slots: dict[str, int] = {}
        self.vectors = np.zeros((0, dim), np.float32)  # weighted
        self.has_parts = np.zeros(0, np.bool_)
        self.meant_rows = np.zeros((0, CANDIDATES), np.int32)  # the words that may be meant
        self.odds = np.zeros((0, CANDIDATES))

    def reserve(self, size: int, most: int) -> None:
        """Zeros take no memory until they are written, so a large table gets all its room."""
        if size > len(self.vectors):
            room = 2 * (size if size < TERMS_AT_ONCE else max(size, most))
            for name in "vectors", "has_parts", "meant_rows", "odds":
                old = getattr(self, name)
                new = np.zeros((room, *old.shape[1:]), old.dtype)
                new[: len(old)] = old
                setattr(self, name, new)


class TermVectors:
    """Without `guess`, a term is known by its own vector or not at all."""

    def __init__(self, speller: Speller, guess: bool) -> None:
        self._speller, self._known, self._guess = speller, speller.known, guess
        self._dim = speller.known.matrix.shape[1]
        self._most_terms = MOST_BYTES // (4 * self._dim + BYTES_PER_TERM)
        self._table, self._lock = Table(self._dim), threading.Lock()

    def table(self) -> Table:
        """A full one is dropped, and lives on only for those who hold it."""
        if len(self._table.slots) > self._most_terms:
            self._table = Table(self._dim)
        return self._table

    def slots(self, table: Table, terms: Sequence[str]) -> Array:
        """Adds those that it lacks."""
        slots = np.fromiter(map(table.slots.get, terms, repeat(-1)), np.intp, len(terms))
        lacking = pick(terms, np.flatnonzero(slots < 0))
        new = list(dict.fromkeys(lacking))
        for start in range(0, len(new), TERMS_AT_ONCE):
            with self._lock:
                some = new[start : start + TERMS_AT_ONCE]
                self._add(table, [term for term in some if term not in table.slots])
        slots[slots < 0] = [*map(table.slots.__getitem__, lacking)]
        return slots

    def _add(self, table: Table, terms: list[str]) -> None:
        speller, first = self._speller, len(table.slots)
        table.reserve(first + len(terms), self._most_terms)
        slots = np.arange(first, first + len(terms))
        rows = exact_rows(self._known.index, self._known.norms, terms)
        table.odds[slots], is_known = -np.inf, rows != NO_ROW
        if len(rows := rows[is_known]):
            vectors, words = self._known.matrix[rows], pick(terms, np.flatnonzero(is_known))
            if self._whitening:
                vectors = unit(vectors) - self._whitening[0]
                if self._guess:
                    vectors += speller.additions(rows, self._whitening[0])
            vectors = self._finished(vectors, words, speller.sightings(rows))
            table.vectors[slots[is_known]] = (
                vectors * speller.weights(self._known.counts[rows])[:, None]
            )
        unknown = np.flatnonzero(~is_known).tolist() if self._guess else []
        if asked := [place for place in unknown if not speller.is_id(terms[place])]:
            words = [terms[place] for place in asked]
            parts, *meant = speller.look_up(words)
            table.meant_rows[slots[asked]], table.odds[slots[asked]] = meant
            if self._whitening:
                vectors = speller.unit_sums(parts, len(words), self._whitening[0])
            else:
                vectors = parts.sums(self._known.matrix, len(words))
            vectors = self._finished(vectors, words, np.zeros(len(words)))
            table.vectors[slots[asked]] = GUESSED_WEIGHT * vectors
            table.has_parts[slots[asked]] = vectors.any(axis=1)
        table.slots.update(zip(terms, slots.tolist(), strict=True))

    def _finished(self, vectors: Array, words: list[str], sightings: Array) -> Array:
        """Where the model allows: whitened, and of length 1, or more for a long Chinese word."""
        if not self._whitening:
            return vectors
        # Unlike a matrix product, this gives a term the same last digits in any batch.
        vectors = unit(np.vecdot(vectors[:, None], self._whitening[1]))
        if not self._guess or all(map(str.isascii, words)):
            return vectors
        # Two rare words with a character in common are related, whatever their vectors say.
        letters = Letters(["" if self._speller.is_id(word) else word for word in words])
        sizes = letters.count(letters.is_han)
        codes, places = np.unique(letters.codes[letters.is_han], return_inverse=True)
        hashed = unit(grouped_sums(_hashed_signs(codes, self._dim), places, sizes))
        shares = CHARACTER_SHARE * rarity(sightings) * vectors.any(axis=1)
        chinese = unit(vectors + shares[:, None] * hashed) * np.sqrt(sizes)[:, None]
        return np.where(sizes[:, None] > 0, chinese.astype(np.float32), vectors)

    @cached_property
    def _whitening(self) -> tuple[Array, Array] | None:
        """A mean, and a matrix that shrinks the directions that many words share.

        It is symmetric (ZCA), so that a text's vector stays near the vectors of its words.
        None for items, and for too few words: their vectors are then used as they are.
        """
        rows = np.flatnonzero(self._known.norms[:WHITENED_ROWS] > 0)
        is_sound = len(rows) >= max(FEWEST_ROWS, 2 * self._dim) and self._dim <= MOST_DIMENSIONS
        if not is_sound or self._speller.holds_items:
            return None
        weights = np.sqrt(self._known.counts[rows] + 1).astype(np.float32)
        weights /= weights.sum()
        vectors = self._speller.unit_vectors(rows)
        vectors -= (mean := weights @ vectors)
        variances, axes = np.linalg.eigh((vectors.T * weights) @ vectors)
        scales = (variances.clip(0) / max(variances.mean(), 1e-12) + 0.01) ** -WHITENING
        return mean, (axes * scales) @ axes.T


def _hashed_signs(codes: Array, dim: int) -> Array:
    """A fixed random vector of 1s and -1s for each code, by the mixing of SplitMix64."""
    bits = (codes.astype(np.uint64)[:, None] << 16) + np.arange(dim, dtype=np.uint64)
    for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        bits = (bits ^ bits >> 30) * np.uint64(factor)
    return np.where(bits >> 63, np.float32(1), np.float32(-1))
