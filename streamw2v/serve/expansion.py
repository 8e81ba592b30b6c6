"""Query expansion: weighted terms for a whole search query."""

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import UsageError
from streamw2v.query.search import nearest
from streamw2v.query.stop_words import STOP_WORDS
from streamw2v.query.vectors import Vectors
from streamw2v.serve.schema import MAX_QUERY_WORDS, Expansion, Term
from streamw2v.text.tokenizer import is_class_token

SPARE_CANDIDATES = 50  # for those that are left out, and those that the whole query favours


def expansion(
    vectors: Vectors, query: str, top: int, min_similarity: float, min_count: int
) -> Expansion:
    """The query's own terms at weight 1, then the best `top` of their neighbours.

    A neighbour weighs the mean of its cosines to its source term and to the whole query,
    so the other terms choose between a word's senses.
    """
    rows = {term: vectors.exact_row(term) for term in vectors.terms(query)}
    if len(rows) > MAX_QUERY_WORDS:
        raise UsageError(f"A query may hold {MAX_QUERY_WORDS} different terms; shorten it.")
    known = {term: row for term, row in rows.items() if row is not None}
    sources = {
        term: unit(vectors.matrix[row])
        for term, row in known.items()
        if _has_synonyms(term) and vectors.counts[row] >= min_count
    }
    whole = unit(sum(sources.values(), np.zeros(vectors.vector_size, np.float32)))
    frequent_norms = np.where(vectors.counts >= min_count, vectors.norms, 0)
    added: dict[str, Term] = {}
    for source, vector in sources.items():
        found, cosines = nearest(
            vectors.matrix, frequent_norms, vector, top + SPARE_CANDIDATES, known.values()
        )
        weights = (cosines + (unit(vectors.matrix[found]) @ whole).clip(0, 1)) / 2
        close = cosines >= min_similarity
        for row, weight in zip(found[close].tolist(), weights[close].tolist(), strict=True):
            word = vectors.words[row]
            if _has_synonyms(word) and (word not in added or weight > added[word]["weight"]):
                added[word] = Term(term=word, weight=weight, source=source)
    best = sorted(added.values(), key=lambda term: -term["weight"])[:top]
    return {
        "terms": [Term(term=term, weight=1.0, source=term) for term in rows] + best,
        "unknown": [term for term in rows if term not in known],
    }


def _has_synonyms(word: str) -> bool:
    """A number's or a stop word's neighbours are its alternatives, which would spoil a search."""
    is_number = not any(map(str.isalpha, word))
    return not (is_number or word in STOP_WORDS or is_class_token(word))
