"""Vectors for texts."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.query.spelling.speller import CONFIDENT, MOST_GUESSED
from streamw2v.query.spelling.word_parts import grouped_sums
from streamw2v.query.text_terms import Texts, TextTerms, listed_texts, terms_of
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.query.words import NO_ROW, pick

__all__ = ["Embeddings", "Texts", "embed", "listed_texts"]

SIZE_AT_ONCE = 200_000  # characters, or tokens of lists


@dataclass(frozen=True, eq=False)
class Embeddings:
    """`len`, indexing and `numpy.asarray` treat it as its matrix of vectors."""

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

    def __iter__(self) -> NoReturn:
        """Either meaning would silently give some programs the wrong thing."""
        raise TypeError(
            "The result of embed cannot be unpacked or looped over; use its .vectors, "
            "which has a row for each text, and its .unknown."
        )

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


class _Batch:
    def __init__(self, vocabulary: Vocabulary, terms: TextTerms, guess: bool) -> None:
        self._vocabulary, self._terms, self._owners = vocabulary, terms, terms.owners()
        self._source = vocabulary.term_vectors(guess)
        self._table = self._source.table()
        self._rows = vocabulary.exact_rows(terms.words)
        self._unknown = np.flatnonzero((self._rows == NO_ROW)[terms.places])
        self._slots = self._find_slots()
        self._meant: dict[int, str] = {}
        self._correct_typos()

    def vectors(self) -> Array:
        return unit(grouped_sums(self._table.vectors, self._slots, self._terms.sizes))

    def report(self, result: Embeddings) -> None:
        """Adds each text's unknown and guessed words."""
        first, texts = len(result.unknown), range(len(self._terms.sizes))
        result.unknown.extend([[] for _ in texts])
        result.guessed.extend([{} for _ in texts])
        words = pick(self._terms.words, self._terms.places[self._unknown])
        owners = (self._owners[self._unknown] + first).tolist()
        has_parts = self._table.has_parts[self._slots[self._unknown]].tolist()
        for place, word, owner, counts in zip(
            self._unknown.tolist(), words, owners, has_parts, strict=True
        ):
            result.unknown[owner].append(word)
            if counts or place in self._meant:
                result.guessed[owner][word] = self._meant.get(place)

    def _find_slots(self) -> Array:
        """Each term's. Those of a text's unknown words that are too many to guess count as ""."""
        words, places = [*self._terms.words, ""], self._terms.places.copy()
        counts = np.bincount(self._owners[self._unknown])
        stops = counts.cumsum()
        for text in np.flatnonzero(counts > MOST_GUESSED).tolist():
            own = self._unknown[stops[text] - counts[text] : stops[text]]
            guessed = list(dict.fromkeys(places[own].tolist()))[:MOST_GUESSED]
            places[own[~np.isin(places[own], guessed)]] = len(words) - 1
        is_used, slots = np.zeros(len(words), np.bool_), np.zeros(len(words), np.int32)
        is_used[places] = True
        slots[is_used] = self._source.slots(self._table, pick(words, np.flatnonzero(is_used)))
        return slots[places]

    def _correct_typos(self) -> None:
        """Puts the word meant in a term's place, where the rest of its text makes one likely."""
        table, speller = self._table, self._vocabulary.speller
        doubted = self._unknown[np.isfinite(table.odds[self._slots[self._unknown], 0])]
        if not len(doubted):
            return
        _, places, sizes = self._terms
        has_doubt = np.bincount(self._owners[doubted], minlength=len(sizes)) > 0
        is_context = has_doubt.repeat(sizes)
        is_context[self._unknown] = False
        known = sizes - np.bincount(self._owners[self._unknown], minlength=len(sizes))
        contexts = speller.contexts(self._rows, places[is_context], known * has_doubt)
        meant, odds = table.meant_rows[self._slots[doubted]], table.odds[self._slots[doubted]]
        chances = speller.chances(meant, odds, contexts[self._owners[doubted]])
        sure = np.flatnonzero(chances.max(axis=1) >= CONFIDENT)
        words = pick(self._vocabulary.words, meant[sure, chances[sure].argmax(axis=1)])
        self._slots[doubted[sure]] = self._source.slots(table, words)
        self._meant = dict(zip(doubted[sure].tolist(), words, strict=True))
