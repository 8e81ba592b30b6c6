"""Vectors for texts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.errors import UsageError
from streamw2v.query.vocabulary import Vocabulary, Word

HALF_WEIGHT_FREQUENCY = 1e-3  # in a text's vector, a word this frequent counts half

Texts = Iterable[str | Iterable[Word]]


class Embeddings(NamedTuple):
    vectors: Array  # [texts, dim]; length 1, or zeros for a text with no known word
    unknown: list[list[str]]  # each text's words that have no vector


def listed_texts(texts: Texts) -> list[str | list[Word]]:
    """Checked, and in lists, which can be read more than once."""
    if isinstance(texts, str):
        raise UsageError("embed takes a list of texts; put a single text in a list.")
    return [text if isinstance(text, str) else list(text) for text in texts]


def embed(vocabulary: Vocabulary, texts: Texts, guess: bool = True) -> Embeddings:
    """A vector for each string or list of tokens."""

    def stored(word: Word) -> str:
        row = vocabulary.find(word)
        return str(word) if row is None else vocabulary.words[row]

    terms = [
        vocabulary.terms(text) if isinstance(text, str) else [*map(stored, text)]
        for text in listed_texts(texts)
    ]
    unknown = [[term for term in each if vocabulary.exact_row(term) is None] for each in terms]
    return Embeddings(text_vectors(vocabulary, terms, guess), unknown)


def text_vectors(
    vocabulary: Vocabulary, texts: Sequence[Sequence[str]], guess: bool = True
) -> Array:
    """[texts, dim], of length 1 or 0, for lists of terms as the model reads them."""
    half = max(HALF_WEIGHT_FREQUENCY * float(vocabulary.counts.sum()), 1.0)
    sums = np.zeros((len(texts), vocabulary.vector_size), np.float32)
    for place, terms in enumerate(texts):
        rows = [row for row in map(vocabulary.exact_row, terms) if row is not None]
        sums[place] = half / (half + vocabulary.counts[rows]) @ vocabulary.matrix[rows]
    return unit(sums)
