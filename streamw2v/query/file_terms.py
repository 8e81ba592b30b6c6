"""Splits text for the vectors of a word2vec file, which does not say how its text was split."""

from collections.abc import Callable
from functools import lru_cache

from streamw2v.settings import Settings
from streamw2v.text.tokenizer import Tokenizer

PUNCTUATION = ".,;:!?\"'()[]{}«»“”„‘’…¿¡。，、；：！？（）"
LONGEST_CACHED = 40
LONGEST_GAP = 40  # between two words of a piece; a bound keeps the search linear

_words = Tokenizer(Settings(tokenizer="words")).split
_cached_words = lru_cache(maxsize=1 << 14)(_words)


def file_terms(pieces: list[str], is_known: Callable[[str], bool]) -> list[str]:
    """Takes a text split at its spaces. A known piece stays, and any other gives the words in it.

    >>> known = {"SKU-1", "Paris", "paris", "cat", "dog"}
    >>> file_terms(["SKU-1", "Paris,", "Cat/dog"], known.__contains__)
    ['SKU-1', 'Paris', 'cat', 'dog']
    """
    terms = []
    for piece in pieces:
        if is_known(piece):
            terms.append(piece)
        else:
            terms += _terms_in(piece, is_known)
    return terms


def _terms_in(piece: str, is_known: Callable[[str], bool]) -> list[str]:
    bare = piece.strip(PUNCTUATION)
    for spelling in bare, bare.lower():
        if is_known(spelling):
            return [spelling]
    terms, lowered, start = [], piece.lower(), 0
    for word in (_cached_words if len(piece) <= LONGEST_CACHED else _words)(piece):
        # The tokenizer folds case, and a cased file needs the word as it was written.
        at = lowered.find(word, start, start + len(word) + LONGEST_GAP)
        if at >= 0:
            start = at + len(word)
            if (written := piece[at:start]).lower() == word and is_known(written):
                word = written
        terms.append(word)
    # An unknown word is reported as it was written, not as `<num>` or in pieces.
    return terms if not terms or any(map(is_known, terms)) else [bare]
