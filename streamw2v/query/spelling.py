"""Guesses what a word with no vector means, from its spelling."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from streamw2v.arrays import Array, unit
from streamw2v.query.vocabulary import Vocabulary


class Guess(NamedTuple):
    term: str  # as it was given
    kind: Literal["variant", "typo", "parts"]
    word: str | None  # the word meant; None if the vector is made from the term's parts
    row: int | None  # of that word
    confidence: float  # from 0 to 1, that `word` was meant
    vector: Array  # of length 1


def is_id(vocabulary: Vocabulary, term: str) -> bool:
    """Whether `term` names one thing exactly, so that a similar spelling is another thing."""
    return vocabulary.settings.sessions or not term.replace("-", "").replace("'", "").isalpha()


def guess(vocabulary: Vocabulary, term: str, context: Sequence[str] = ()) -> Guess | None:
    """None for a known word, an id, or a term that is like no word."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if is_id(vocabulary, term) or not 3 < len(term) < 40 or vocabulary.exact_row(term) is not None:
        return None
    close = process.extract(
        term, list(vocabulary.words), scorer=OSA.distance, score_cutoff=1 + (len(term) > 7)
    )
    close = [found for found in close if vocabulary.exact_row(found[0]) is not None]
    if not close:
        return None
    word, _, row = min(close, key=lambda found: (found[1], -vocabulary.counts[found[2]]))
    return Guess(term, "typo", word, row, 1.0, unit(vocabulary.matrix[row]))


def guesses(vocabulary: Vocabulary, terms: Sequence[str]) -> dict[str, Guess]:
    """For those of a query's terms that have one. The known terms are the context."""
    found = (guess(vocabulary, term, terms) for term in dict.fromkeys(terms))
    return {each.term: each for each in found if each}
