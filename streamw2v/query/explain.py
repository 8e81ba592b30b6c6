"""Why a model has no vector of its own for a word, and what to do about it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from streamw2v.arrays import Array
from streamw2v.query.spelling.speller import Speller
from streamw2v.settings import Settings

SHOWN_LENGTH = 60


class Words(Protocol):
    """What an explanation needs of a `Vocabulary`."""

    words: Sequence[str]
    index: Mapping[str, int]
    matrix: Array
    norms: Array
    counts: Array
    settings: Settings
    tokens_read: int | None

    @property
    def speller(self) -> Speller: ...
    def __len__(self) -> int: ...
    def terms(self, text: str) -> list[str]: ...
    def exact_row(self, token: str) -> int | None: ...


def no_vectors(vectors: Words) -> str:
    if len(vectors.matrix):
        cause = (
            "no word of its vocabulary has had another beside it; "
            "train on lines of several words, or lower --min-count"
        )
    elif vectors.tokens_read == 0:
        cause = "it has read no words; give `streamw2v train` some text"
    else:
        cause = (
            f"no word has been seen {vectors.settings.min_count} times; "
            "train on more text, or start over with --fresh and a lower --min-count"
        )
    return f"The model has no vectors, because {cause}."


def unknown_word(vectors: Words, word: str) -> str:
    if not len(vectors):
        return no_vectors(vectors)
    terms, shown = vectors.terms(word), _quoted(word)
    if not terms:
        return f"{shown} holds nothing that the model reads as a word; see `streamw2v vocab`."
    if len(terms) > 1:
        parts = ", ".join([*map(_quoted, terms[:4]), *["..."] * (len(terms) > 4)])
        return f"The model reads {shown} as {len(terms)} words ({parts}); give them separately."
    if vectors.index.get(terms[0], len(vectors.matrix)) < len(vectors.matrix):
        return f"{shown} has no vector, as no other word has stood beside it; train on more text."
    if terms[0] != word:
        shown += f" (read as {_quoted(terms[0])})"
    if close := _close_spellings(vectors, terms[0]):
        return f"{shown} is not in the vocabulary; did you mean {' or '.join(map(_quoted, close))}?"
    if (sightings := vectors.settings.min_count) > 1:
        return (
            f"{shown} is not in the vocabulary, which a word enters after {sightings} sightings; "
            "train on more text that holds it."
        )
    return f"{shown} is not in the vocabulary; check its spelling."


def read_as_class(vectors: Words, word: str, row: int) -> str | None:
    """A note for the user, if `word` was found in a row that stands for a whole class."""
    found = vectors.words[row]
    if found == word or not found.startswith("<"):
        return None
    return (
        f"{_quoted(word)} is read as {found}, so the answer is for that whole class; "
        "to give such tokens vectors of their own, train with --keep REGEX."
    )


def _close_spellings(vectors: Words, word: str) -> list[str]:
    cases = dict.fromkeys([word.lower(), word.title(), word.upper()])
    if known := [case for case in cases if vectors.exact_row(case) is not None]:
        return known
    return vectors.speller.suggestions(word)


def _quoted(word: str) -> str:
    return repr(word if len(word) <= SHOWN_LENGTH else word[:SHOWN_LENGTH] + "...")
