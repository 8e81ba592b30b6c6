"""The meaning half of a search: a vector for the query, and one for each line."""

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Float32s, Int32s, Int64s, unit
from streamw2v.native.kernel import compiled
from streamw2v.query.search.parsing import Query, stop_weight
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.query.words import NO_ROW


class Meaning:
    """The input's words have ids from 0, in the order in which they are given to `add_words`."""

    def __init__(self, vocabulary: Vocabulary, query: Query) -> None:
        self._vocabulary, self._guessed = vocabulary, query.guessed
        self._matrix = np.ascontiguousarray(vocabulary.matrix, np.float32)
        self.query_vector = self._vector_of(query)
        self.clear_words()

    def clear_words(self) -> None:
        self._rows, self._weights = np.empty(0, np.int32), np.empty(0, np.float32)

    def add_words(self, words: list[str]) -> None:
        rows = np.array([self._row(word) for word in words], np.int32)
        self._rows = np.r_[self._rows, rows]
        self._weights = np.r_[self._weights, self._weights_of(words, rows)]

    def vectors(self, ids: Array, sizes: Array) -> Array:
        """Of length 1, or zeros for a line with no known word."""
        sums = np.zeros((len(sizes), self._matrix.shape[1]), np.float32)
        _add_vectors(self._matrix, self._rows, self._weights, ids, sizes, sums)
        return unit(sums)

    def cosine(self, term: str, word: str) -> float | None:
        """Of a word to one of the query's terms, and to the whole query, which picks the sense."""
        if NO_ROW in (rows := [self._row(term), self._row(word)]):
            return None
        first, second = unit(self._matrix[rows])
        return float((first + self.query_vector) @ second) / 2

    def _row(self, word: str) -> int:
        row = self._vocabulary.exact_row(word)
        if row is None and self._vocabulary.from_file:  # which may have kept the case
            row = self._vocabulary.exact_row(word.title())
        if row is None and word in self._guessed:  # or its correction would seem more like it
            row = self._guessed[word].row
        return NO_ROW if row is None else row

    def _weights_of(self, words: list[str], rows: Array) -> Array:
        weights = np.array([*map(stop_weight, words)], np.float32)
        counts = self._vocabulary.counts[rows[rows != NO_ROW]]
        weights[rows != NO_ROW] *= self._vocabulary.speller.weights(counts)
        return weights

    def _vector_of(self, query: Query) -> Array:
        rows = np.array([self._row(term) for term in query.terms], np.int32)
        vectors = np.zeros((len(rows), self._matrix.shape[1]), np.float32)
        vectors[rows != NO_ROW] = self._matrix[rows[rows != NO_ROW]]
        for at, term in enumerate(query.terms):
            if rows[at] == NO_ROW and (guess := query.guessed.get(term)):
                vectors[at] = guess.vector * self._vocabulary.norms.mean()
        counts = np.array([*query.terms.values()], np.float32)
        return unit(counts * self._weights_of([*query.terms], rows) @ vectors)


@compiled
def _add_vectors(
    matrix: Float32s, rows: Int32s, weights: Float32s, ids: Int32s, sizes: Int64s, sums: Float32s
) -> None:
    start = 0
    for line in range(len(sizes)):
        for token in ids[start : start + sizes[line]]:
            if rows[token] != NO_ROW:
                row, weight = uint64(rows[token]), weights[token]
                for k in range(matrix.shape[1]):
                    sums[uint64(line), uint64(k)] += weight * matrix[row, uint64(k)]
        start += sizes[line]
