"""The answer to whatever is typed into the page: how each term was taken, and what lies near."""

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.errors import UsageError
from streamw2v.query.guessing import guess, guesses
from streamw2v.query.nearest import nearest
from streamw2v.query.search.parsing import stop_weight
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.query.words import pick
from streamw2v.serve import browse
from streamw2v.serve.schema import MAX_QUERY_WORDS, Exploration, Reading
from streamw2v.text.tokenizer import is_class_token

AXES = 6  # more than a map shows, so that the page can keep its view as the first two change


def exploration(vocabulary: Vocabulary, query: str, top: int) -> Exploration:
    terms = _terms(vocabulary, query)
    if len(terms) > MAX_QUERY_WORDS:
        raise UsageError(f"A query may hold {MAX_QUERY_WORDS} terms; shorten it.")
    readings, guessed = _readings(vocabulary, terms)
    answer: Exploration = {"readings": readings, "points": []}
    words = [each["word"] or each["term"] for each in readings if each["kind"] != "unknown"]
    if not words:
        return answer
    own = [row for row in map(vocabulary.exact_row, words) if row is not None]
    centre = unit(np.sum([_weighted(vocabulary, word, guessed) for word in words], axis=0))
    rows, cosines = nearest(vocabulary.matrix, vocabulary.norms, centre, top, own)
    places = browse.principal_components([centre, *vocabulary.matrix[rows]], AXES)
    names, scores = [" ".join(words), *pick(vocabulary.words, rows)], [1.0, *cosines.tolist()]
    answer["points"] = [
        {"word": name, "score": score, "place": place}
        for name, score, place in zip(names, scores, places.tolist(), strict=True)
    ]
    return answer


def _terms(vocabulary: Vocabulary, query: str) -> list[str]:
    if (row := vocabulary.find(query)) is not None:
        return [vocabulary.words[row]]
    terms = vocabulary.terms(query)
    # The segmenter cuts up a word in Traditional characters that it knows only in Simplified.
    whole = guess(vocabulary, query) if len(terms) > 1 and " " not in query else None
    return [query] if whole and whole.kind == "variant" else terms


def _weighted(vocabulary: Vocabulary, word: str, guessed: dict[str, Array]) -> Array:
    if (row := vocabulary.exact_row(word)) is None:
        return guessed[word]
    weight = vocabulary.speller.weights(vocabulary.counts[row]) * stop_weight(word)
    return weight * unit(vocabulary.matrix[row])


def _readings(vocabulary: Vocabulary, terms: list[str]) -> tuple[list[Reading], dict[str, Array]]:
    """With the vectors that were guessed. The last term may be unfinished, so it is completed."""
    guessed, readings = guesses(vocabulary, terms), list[Reading]()
    for term in terms:
        if vocabulary.exact_row(term) is not None:
            readings.append(
                Reading(term=term, kind="class" if is_class_token(term) else "known", word=term)
            )
        elif made := guessed.get(term):
            readings.append(Reading(term=term, kind=made.kind, word=made.word))
        else:
            readings.append(Reading(term=term, kind="unknown", word=None))
    if readings and (last := readings[-1])["kind"] in ("typo", "parts", "unknown"):
        for completion in browse.completions(vocabulary, last["term"], 1):
            readings[-1] = Reading(term=last["term"], kind="completion", word=completion["word"])
            if last["word"] and last["word"] != completion["word"]:
                readings[-1]["otherwise"] = last["word"]
    return readings, {term: made.vector for term, made in guessed.items()}
