"""The words nearest to a weighted sum of words and vectors."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import UsageError
from streamw2v.query.nearest import highest, nearest
from streamw2v.query.vocabulary import Vocabulary, Word
from streamw2v.query.words import pick

Term = Word | np.ndarray | tuple[Word | np.ndarray, float]
Terms = Word | np.ndarray | Iterable[Term] | None


class Query(NamedTuple):
    vector: np.ndarray
    rows: list[int]  # of the words that it names


def listed(terms: Any) -> list[Term]:
    if terms is None:
        return []
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    is_one = is_vector or isinstance(terms, Word | bytes) or not isinstance(terms, Iterable)
    return [terms] if is_one else list(terms)


def weighted_sum(vocabulary: Vocabulary, positive: Terms, negative: Terms = ()) -> Query:
    """Of words' unit vectors, and of vectors as they are.

    As in gensim, the weight of a `(term, weight)` pair stands as given, on either side.
    """
    terms = [_with_weight(term, 1) for term in listed(positive)]
    terms += [_with_weight(term, -1) for term in listed(negative)]
    if not terms:
        raise UsageError("The query needs at least one word or vector.")
    total, rows = np.zeros(vocabulary.vector_size, np.float32), []
    for term, weight in terms:
        if not isinstance(term, np.ndarray):
            rows.append(vocabulary.row(term))
            total += weight * unit(vocabulary.matrix[rows[-1]])
        elif term.shape == total.shape and term.dtype.kind in "fiu" and np.isfinite(term).all():
            total += weight * term
        else:
            raise UsageError(f"A query vector must be {len(total)} finite numbers.")
    return Query(total, rows)


def neighbours(
    vocabulary: Vocabulary, query: Query, topn: int, among: np.ndarray | None = None
) -> list[tuple[str, float]]:
    """The nearest words that the query does not name, of all rows or of those `among`."""
    if not isinstance(topn, Integral) or topn < 0:
        raise UsageError(f"topn must be a whole number from 0 up, or None, not {topn!r}.")
    if not query.vector.any():
        return []
    matrix, norms = vocabulary.matrix, vocabulary.norms
    if among is None:
        rows, scores = nearest(matrix, norms, query.vector, topn, query.rows)
    else:
        named = np.flatnonzero(np.isin(among, query.rows)).tolist()
        places, scores = nearest(matrix[among], norms[among], query.vector, topn, named)
        rows = among[places]
    return list(zip(pick(vocabulary.words, rows), scores.tolist(), strict=True))


def cosines(vocabulary: Vocabulary, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of `vector` with each of `rows`."""
    result: np.ndarray = (vocabulary.matrix @ unit(vector))[rows] / vocabulary.norms[rows]
    return result


def by_product(
    vocabulary: Vocabulary, positive: Terms, negative: Terms, topn: int | None, among: np.ndarray
) -> list[tuple[str, float]] | np.ndarray:
    """3CosMul, of Levy and Goldberg (2014). With no `topn`, the score of each row `among`."""

    def product(terms: Terms) -> np.ndarray:
        vectors = [weighted_sum(vocabulary, [term]).vector for term in listed(terms)]
        factors = [(1 + cosines(vocabulary, vector, among)) / 2 for vector in vectors]
        return np.asarray(np.prod(factors, axis=0))

    positive, negative = listed(positive), listed(negative)
    named = weighted_sum(vocabulary, positive, negative).rows
    scores: np.ndarray = product(positive) / (product(negative) + 1e-6)
    if topn is None:
        return scores
    best = highest(scores, topn + len(named))
    best = best[~np.isin(among[best], named)][:topn]
    return list(zip(pick(vocabulary.words, among[best]), scores[best].tolist(), strict=True))


def mean_vector(
    vocabulary: Vocabulary, terms: Iterable[Word | np.ndarray], weights: Sequence[float] | None,
    of_units: bool, skips_unknown: bool,
) -> np.ndarray:  # fmt: skip
    """Zeros if no word is known."""
    terms = _several(terms)
    if weights is not None and len(weights) != len(terms):
        raise UsageError(f"There are {len(weights)} weights for {len(terms)} words.")
    total, mass = np.zeros(vocabulary.vector_size, np.float32), 0.0
    for term, weight in zip(terms, [1] * len(terms) if weights is None else weights, strict=True):
        if not isinstance(term, np.ndarray):
            if skips_unknown and term not in vocabulary:
                continue
            term = unit(vocabulary[term]) if of_units else vocabulary[term]
        total += weight * term
        mass += abs(float(weight))
    return total / (mass or 1)


def odd_one_out(vocabulary: Vocabulary, words: Iterable[Word]) -> Word:
    """Of those that are known, the word that is furthest from their mean."""
    words = _several(words)
    if not (known := [word for word in words if word in vocabulary]):
        raise UsageError(f"None of {words!r:.80} is in the vocabulary.")
    units = unit(vocabulary[known])
    odd: Word = known[int(np.argmin(units @ units.mean(axis=0)))]
    return odd


def _several(words: Iterable[Any]) -> list[Any]:
    """A string would be taken letter by letter."""
    if isinstance(words, str):
        raise UsageError(f"This takes a list of words; split {words!r:.40}, or put it in a list.")
    if not (several := list(words)):
        raise UsageError("This needs at least one word, and the list is empty.")
    return several


def _with_weight(term: Any, sign: int) -> tuple[Word | np.ndarray, float]:
    match term:
        case str() | int() | np.integer() | np.ndarray():
            return term, sign
        case (str() | int() | np.integer() | np.ndarray() as word, Real() as weight):
            if np.isfinite(float(weight)):
                return word, float(weight)
    raise UsageError(
        f"A query takes words, numpy vectors and (word, weight) pairs, not {term!r:.60}."
    )
