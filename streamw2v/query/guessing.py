"""Guesses what a word with no vector means, from its spelling."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.query.similar import Term, Terms, listed
from streamw2v.query.spelling.letters import folded
from streamw2v.query.spelling.speller import CONFIDENT, MOST_GUESSED, TERMS_AT_ONCE
from streamw2v.query.vocabulary import Vocabulary, Word

DOUBTED_PULL = 15.0  # so that a word that may be meant leads the neighbours of a term's parts
WORTH_MERGING = 0.03  # of all words; for fewer, merging the index takes longer than it saves


class Guess(NamedTuple):
    """A `variant` differs from a known word only in case, accents or Chinese script."""

    term: str  # as it was given
    kind: Literal["variant", "typo", "parts"]
    word: str | None  # the word meant; None if the vector is made from the term's parts
    row: int | None  # of that word
    confidence: float  # from 0 to 1, that `word` was meant
    vector: Array  # of length 1

    def note(self) -> str:
        if self.word is None:
            return f"{self.term!r} is not in the vocabulary; its vector is guessed from its parts."
        return f"{self.term!r} is not in the vocabulary; it is guessed to mean {self.word!r}."


class Neighbours(list[tuple[str, float]]):
    """Words with their cosines, and the `guesses` that the query needed."""

    def __init__(self, found: Iterable[tuple[str, float]], guesses: list[Guess]) -> None:
        super().__init__(found)
        self.guesses = guesses

    @property
    def guessed(self) -> dict[str, str | None]:
        """The word meant by each guessed one, or None if its vector is made from its parts."""
        return {guess.term: guess.word for guess in self.guesses}


def scored(found: list[tuple[str, float]]) -> list[dict[str, Any]]:
    """As JSON gives them. The first tells of any guesses."""
    items: list[dict[str, Any]] = [{"word": word, "score": score} for word, score in found]
    if items and isinstance(found, Neighbours) and found.guesses:
        items[0] |= {"guessed": found.guessed, "note": " ".join(map(Guess.note, found.guesses))}
    return items


def guess(vocabulary: Vocabulary, term: str, context: Sequence[str] = ()) -> Guess | None:
    """None for a known word, an id, or a term that is like no word."""
    known = [other for other in context if vocabulary.exact_row(other) is not None]
    return guesses(vocabulary, [term, *known]).get(term)


def guesses(vocabulary: Vocabulary, terms: Sequence[str]) -> dict[str, Guess]:
    """For those of a query's terms that have one. The known terms are the context."""
    speller, found = vocabulary.speller, {term: vocabulary.exact_row(term) for term in terms}
    unknown = (term for term, row in found.items() if row is None and not speller.is_id(term))
    if not (asked := list(islice(unknown, MOST_GUESSED))):
        return {}
    known = np.array([row for row in found.values() if row is not None], np.intp)
    parts, rows, odds = speller.look_up(asked, DOUBTED_PULL)
    context = speller.contexts(known, np.arange(len(known)), np.array([len(known)]))
    chances = speller.chances(rows, odds, context)
    vectors, made = unit(speller.unit_sums(parts, len(asked))), {}
    for term, close, chance, vector in zip(asked, rows, chances, vectors, strict=True):
        if chance.max() >= CONFIDENT:
            row = int(close[chance.argmax()])
            word, vector = vocabulary.words[row], unit(vocabulary.matrix[row])
            kind: Literal["variant", "typo"] = "variant" if folded(word) == folded(term) else "typo"
            made[term] = Guess(term, kind, word, row, float(chance.max()), vector)
        elif vector.any():
            made[term] = Guess(term, "parts", None, None, 0.0, vector)
    return made


def with_guesses(vocabulary: Vocabulary, *sides: Terms) -> tuple[list[list[Term]], list[Guess]]:
    """The sides of a query, with a guessed vector in place of each unknown word that has one."""
    terms = [listed(side) for side in sides]
    words = [str(word) for word, _ in map(_split, chain(*terms)) if isinstance(word, Word)]
    made = word_guesses(vocabulary, words)

    def replaced(term: Term) -> Term:
        word, weight = _split(term)
        if not isinstance(word, str) or word not in made:
            return term
        return made[word].vector if weight is None else (made[word].vector, weight)

    return [[*map(replaced, side)] for side in terms], [*made.values()]


def word_guesses(vocabulary: Vocabulary, words: Sequence[str]) -> dict[str, Guess]:
    """As `guesses`, for words as people type them, which the tokenizer has yet to read.

    One that it reads as several terms gets their sum, unless the whole is a known word's variant.
    """
    rows = {word: vocabulary.find(word) for word in words}
    readings = {word: vocabulary.terms(word) for word, row in rows.items() if row is None}
    context = [vocabulary.words[row] for row in rows.values() if row is not None]
    wholes = [word for word, terms in readings.items() if len(terms) > 1]
    found, made = guesses(vocabulary, [*wholes, *chain(*readings.values()), *context]), {}
    for word, terms in readings.items():
        if len(terms) == 1 and terms[0] in found:
            made[word] = found[terms[0]]._replace(term=word)
        elif word in found and found[word].kind == "variant":
            made[word] = found[word]
        elif len(terms) > 1 and not any(map(vocabulary.speller.is_id, terms)):
            known = [row for row in map(vocabulary.exact_row, terms) if row is not None]
            parts = [found[term].vector for term in terms if term in found]
            if len(known) + len(parts) == len(terms):
                vector = unit(np.sum([*unit(vocabulary.matrix[known]), *parts], axis=0))
                made[word] = Guess(word, "parts", None, None, 0.0, vector)
    return made


def spelled_vectors(vocabulary: Vocabulary, rows: Array) -> Array:
    """Each row's vector, turned towards those of the words spelled like it. Its length stays."""
    speller, spelled = vocabulary.speller, vocabulary.matrix[rows]
    if len(rows) > WORTH_MERGING * len(vocabulary.words):
        speller.index.merge_grams()
    for start in range(0, len(rows), TERMS_AT_ONCE):
        some = rows[start : start + TERMS_AT_ONCE]
        added = speller.additions(some)
        changed = np.flatnonzero(added.any(axis=1))
        vectors = unit(speller.unit_vectors(some) + added) * vocabulary.norms[some, None]
        spelled[start + changed] = vectors[changed]
    return spelled


def _split(term: Any) -> tuple[Any, Any]:
    return tuple(term) if isinstance(term, tuple | list) and len(term) == 2 else (term, None)
