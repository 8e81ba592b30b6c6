"""Vectors for texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.query.spelling.speller import CONFIDENT, MOST_GUESSED
from streamw2v.query.spelling.word_parts import grouped_sums
from streamw2v.query.term_vectors import NO_ROW, Table
from streamw2v.query.text_terms import Texts, listed_texts, terms_of
from streamw2v.query.vocabulary import Vocabulary

__all__ = ["Embeddings", "Texts", "embed", "listed_texts", "text_vectors"]

SIZE_AT_ONCE = 200_000  # characters, or tokens of lists


@dataclass(frozen=True, eq=False)
class Embeddings:
    """`len`, indexing, iteration and `numpy.asarray` treat it as its matrix of vectors."""

    vectors: Array  # [texts, dim]; length 1, or zeros for a text with no known or guessed word
    unknown: list[list[str]]  # each text's words that have no vector of their own
    guessed: list[dict[str, str | None]]  # those of them that count: the word meant, or None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.vectors.shape)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, index: Any) -> Any:
        return self.vectors[index]

    def __iter__(self) -> Iterator[Array]:
        return iter(self.vectors)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.vectors, dtype, copy=copy)


def embed(
    vocabulary: Vocabulary, texts: Texts, guess: bool = True, compiles: bool = True
) -> Embeddings:
    """A vector for each string or list of tokens. It does not depend on the other texts.

    Kernels read much text faster. Unless it `compiles`, they are used only if they are cached.
    """
    listed = listed_texts(texts)
    result = Embeddings(np.zeros((len(listed), vocabulary.vector_size), np.float32), [], [])
    batches = np.cumsum([len(text) + 1 for text in listed]) // SIZE_AT_ONCE
    starts = np.flatnonzero(np.diff(batches, prepend=-1)).tolist()
    for some in map(slice, starts, [*starts[1:], None]):
        batch = _Batch(vocabulary, terms_of(vocabulary, listed[some], compiles), guess)
        result.vectors[some] = batch.vectors()
        batch.report(result)
    return result


def text_vectors(
    vocabulary: Vocabulary, texts: Sequence[Sequence[str]], guess: bool = True
) -> Array:
    """[texts, dim], of length 1 or 0, for lists of terms as the model reads them."""
    return _Batch(vocabulary, texts, guess).vectors()


class _Batch:
    """The terms of some texts, end to end."""

    def __init__(self, vocabulary: Vocabulary, texts: Sequence[Sequence[str]], guess: bool) -> None:
        self._vocabulary, self._terms = vocabulary, list(chain.from_iterable(texts))
        self._sizes = np.fromiter(map(len, texts), np.intp, len(texts))
        self._owners = np.repeat(np.arange(len(texts)), self._sizes)
        self._source = vocabulary.term_vectors(guess)
        self._table: Table = self._source.table()
        self._slots = self._source.slots(self._table, _bounded(vocabulary, texts))
        self._unknown = np.flatnonzero(self._table.rows[self._slots] == NO_ROW)
        self._meant: dict[int, str] = {}
        self._correct_typos()

    def vectors(self) -> Array:
        return unit(grouped_sums(self._table.vectors, self._slots, self._sizes))

    def report(self, result: Embeddings) -> None:
        """Adds each text's unknown and guessed words."""
        first = len(result.unknown)
        result.unknown.extend([[] for _ in range(len(self._sizes))])
        result.guessed.extend([{} for _ in range(len(self._sizes))])
        owners = (self._owners[self._unknown] + first).tolist()
        has_parts = self._table.has_parts[self._slots[self._unknown]].tolist()
        for place, owner, counts in zip(self._unknown.tolist(), owners, has_parts, strict=True):
            result.unknown[owner].append(self._terms[place])
            if counts or place in self._meant:
                result.guessed[owner][self._terms[place]] = self._meant.get(place)

    def _correct_typos(self) -> None:
        """Puts the word meant in a term's place, where the rest of its text makes one likely."""
        table, speller = self._table, self._vocabulary.speller
        places = self._unknown[np.isfinite(table.odds[self._slots[self._unknown], 0])]
        if not len(places):
            return
        rows = table.rows[self._slots]
        is_context = (rows != NO_ROW) & np.isin(self._owners, self._owners[places])
        contexts = speller.contexts(self._owners[is_context], rows[is_context], len(self._sizes))
        meant, odds = table.meant_rows[self._slots[places]], table.odds[self._slots[places]]
        chances = speller.chances(meant, odds, contexts[self._owners[places]])
        sure = np.flatnonzero(chances.max(axis=1) >= CONFIDENT)
        words = [self._vocabulary.words[row] for row in meant[sure, chances[sure].argmax(axis=1)]]
        self._slots[places[sure]] = self._source.slots(table, words)
        self._meant = dict(zip(places[sure].tolist(), words, strict=True))


def _bounded(vocabulary: Vocabulary, texts: Sequence[Sequence[str]]) -> list[str]:
    """All the terms, with "" for those of a text's unknown ones that are too many to guess."""
    terms: list[str] = []
    for text in texts:
        if len(text) > MOST_GUESSED:
            unknown = [term for term in dict.fromkeys(text) if vocabulary.exact_row(term) is None]
            if surplus := set(unknown[MOST_GUESSED:]):
                text = ["" if term in surplus else term for term in text]
        terms += text
    return terms
