"""Query expansion: weighted terms that a search engine can take as they are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.errors import UsageError
from streamw2v.query.nearest import nearest
from streamw2v.query.search.parsing import Query, is_topical, parse_query
from streamw2v.query.search.relatives import closest_relatives, stem
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.text.phrases import JOINER
from streamw2v.text.tokenizer import is_class_token

MIN_COUNT = 5
TOPICAL_TERMS = 20
TOPICAL_WEIGHT = 0.6  # of them all, times the square root of the number of the query's words
TOPICAL_COSINE = 0.25  # to the query, at least
HEAVIEST_TOPICAL = 0.25
OUTPUT_SHARE = 0.5  # of output vectors in the query's topic, beside the input vectors
DOCUMENT_TOKENS = 100  # presumed, to estimate an engine's IDF from a word's count


@dataclass(frozen=True)
class Term:
    term: str
    weight: float
    source: str  # the word of the query that it came from
    kind: Literal["query", "correction", "relative", "topical"]


@dataclass(frozen=True)
class Expansion:
    terms: list[Term]  # the query's own, then corrections, then the rest by weight
    unknown: list[str]  # the query's terms that have no vector
    guessed: dict[str, str | None]  # the word meant, or None if only the term's parts were used


class _Source(NamedTuple):
    """A word that brings others into the query."""

    typed: str
    word: str  # as it was typed, or its correction
    row: int | None
    sightings: int
    vector: Array  # of length 1, or zeros if it has none
    weight: float


def expand(
    vocabulary: Vocabulary, text: str, top: int | None = None, min_similarity: float = 0.0,
    min_count: int = MIN_COUNT,
) -> Expansion:  # fmt: skip
    """The query's own terms at weight 1, then all that are worth adding, or the best `top`."""
    if (top is not None and top < 0) or not 0 <= min_similarity <= 1:
        raise UsageError("expand needs a top of 0 or more, and a min_similarity from 0 to 1.")
    query = parse_query(vocabulary, text, vocabulary.terms)
    words = [term for term in query.terms if not is_class_token(term)]
    own = [_written(vocabulary, word) for word in words] + query.values
    corrections = [
        Term(_written(vocabulary, guess.word), guess.confidence, typed, "correction")
        for typed, guess in query.guessed.items()
        if guess.word
    ]
    expander = _Expander(vocabulary, query, min_similarity, min_count)
    relatives = list(expander.relatives())
    taken = {*own, *(term.term for term in corrections + relatives)}
    topical = expander.topical(max(TOPICAL_TERMS, top or 0), taken)
    added: dict[str, Term] = {}
    for term in corrections + sorted(relatives + topical, key=lambda term: -term.weight):
        added.setdefault(term.term, term)
    for word in own:
        added.pop(word, None)
    return Expansion(
        [Term(word, 1.0, word, "query") for word in own] + [*added.values()][:top],
        [word for word in words if vocabulary.exact_row(word) is None],
        {typed: guess.word for typed, guess in query.guessed.items()},
    )


class _Expander:
    def __init__(
        self, vocabulary: Vocabulary, query: Query, min_similarity: float, min_count: int
    ) -> None:
        self._vocabulary, self._min_similarity = vocabulary, min_similarity or -math.inf
        self._documents = float(vocabulary.counts.sum()) / DOCUMENT_TOKENS
        is_known = vocabulary.counts >= min_count
        if min_count <= MIN_COUNT:  # a pretrained word was there from the start, with no count
            is_known |= vocabulary.admitted_at == 0
        self._norms = np.where(is_known, vocabulary.norms, 0)
        self._sources = [
            source
            for source in _sources(vocabulary, query)
            if is_topical(source.word) and (source.row is None or self._norms[source.row])
        ]
        vectors = [source.vector for source in self._sources]
        self._vectors = np.array(vectors, np.float32).reshape(-1, vocabulary.vector_size)
        self._weights = vocabulary.speller.weights(np.array([s.sightings for s in self._sources]))
        self._weights *= [source.weight * query.terms[source.typed] for source in self._sources]
        self._whole = unit(self._weights @ self._vectors)

    def relatives(self) -> Iterator[Term]:
        vocabulary = self._vocabulary
        for source in self._sources:
            if (start := stem(source.word)) is None or vocabulary.settings.sessions:
                continue
            rows = vocabulary.spelling_index.starting_with(start)
            rows = rows[self._norms[rows] > 0]
            units = vocabulary.matrix[rows] / self._norms[rows, None]
            to_source = np.vecdot(units, source.vector)
            close = to_source >= self._min_similarity
            # The rest of the query chooses between a word's senses.
            cosines = (to_source + np.vecdot(units, self._whole))[close] / 2
            found = closest_relatives(
                source.word, rows[close], cosines, vocabulary.words.__getitem__,
                has_vector=source.row is not None,
            )  # fmt: skip
            # An engine would reward a rare form for being rare, though its family is not.
            counts = vocabulary.counts[list(found)]
            discounts = np.sqrt(self._idf(counts + source.sightings) / self._idf(counts))
            for (row, weight), discount in zip(found.items(), discounts.tolist(), strict=True):
                weight *= source.weight * discount
                yield Term(vocabulary.words[row], weight, source.typed, "relative")

    def topical(self, count: int, taken: set[str]) -> list[Term]:
        """Words near the whole query. Those near each of its words would drown it."""
        vocabulary = self._vocabulary
        if not self._whole.any():
            return []
        rows, cosines = nearest(
            vocabulary.matrix, self._norms, self._topic(), 3 * count + len(taken), ()
        )
        to_sources = unit(vocabulary.matrix[rows]) @ self._vectors.T
        is_close = (cosines >= TOPICAL_COSINE) & (to_sources.max(axis=1) >= self._min_similarity)
        counts = vocabulary.counts[rows]
        scores = cosines * np.log(2 + counts) ** 0.25  # a rare word is more often near by chance
        chosen: dict[int, str] = {}
        for at in np.argsort(-scores, kind="stable").tolist():
            if is_close[at] and len(chosen) < count:
                word = vocabulary.words[rows[at]]
                if is_topical(word) and (written := _written(vocabulary, word)) not in taken:
                    chosen[at] = written
        if not (best := list(chosen)):
            return []
        # The scores lie close together, so most of the last one's is taken from each.
        weights = (scores[best] - 0.8 * scores[best[-1]]) / np.sqrt(self._idf(counts[best]))
        weights *= TOPICAL_WEIGHT * math.sqrt(self._weights.sum()) / weights.sum()
        sources = [self._sources[at].typed for at in to_sources[best].argmax(axis=1).tolist()]
        return [
            Term(word, min(weight, HEAVIEST_TOPICAL), source, "topical")
            for word, weight, source in zip(chosen.values(), weights.tolist(), sources, strict=True)
        ]

    def _topic(self) -> Array:
        """Output vectors, where there are any, lead to the words that stand beside the query's."""
        vectors, outputs = self._vectors.copy(), self._vocabulary.outputs
        for vector, source in zip(vectors, self._sources, strict=True):
            # A pretrained word has no output vector to speak of until it has been seen.
            if outputs is not None and source.row is not None and source.sightings:
                vector += OUTPUT_SHARE * unit(outputs[source.row])
        topic: Array = self._weights @ vectors
        return topic

    def _idf(self, counts: Array) -> Array:
        idf: Array = np.log(2 + self._documents / np.maximum(counts, 1))
        return idf


def _sources(vocabulary: Vocabulary, query: Query) -> Iterator[_Source]:
    for term in query.terms:
        word, row, weight = term, vocabulary.exact_row(term), 1.0
        if (guess := query.guessed.get(term)) and guess.word:
            word, row, weight = guess.word, guess.row, guess.confidence
        if row is None:
            vector = guess.vector if guess else np.zeros(vocabulary.vector_size, np.float32)
            yield _Source(term, word, row, 1, vector, weight)
        else:
            count = int(vocabulary.counts[row])
            yield _Source(term, word, row, count, unit(vocabulary.matrix[row]), weight)


def _written(vocabulary: Vocabulary, word: str) -> str:
    """A phrase gets its spaces back."""
    if JOINER in word and vocabulary.scores is not None:
        row = vocabulary.exact_row(word)
        return word.replace(JOINER, " ") if row is not None and vocabulary.scores[row] else word
    return word
