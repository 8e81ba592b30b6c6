"""Relatives are forms of one word, such as `connect` and `connection`. No stemmer is needed.

Two words are related as far as they start alike and their vectors agree. The vectors keep `car`
from `card`, and the spelling keeps `north` from `south`.
"""

import unicodedata
from collections.abc import Callable
from os.path import commonprefix

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.stop_words import STOP_WORDS

SHORTEST_STEM, SHORTEST_WIDE_STEM = 3, 2  # letters; Chinese characters or Korean syllables
USUAL_SHARE = 0.75  # of the longer word, that two relatives have in common
LEAST, MOST = 0.25, 0.8  # relatedness; a relative never counts as much as the word itself
MOST_COMPARED = 16  # of the words with one stem, those with the highest cosines


def stem(word: str) -> str | None:
    """What all relatives of the word start with: its first half. None if it can have none."""
    if not word or word in STOP_WORDS or not _is_letters(word):
        return None
    is_wide = unicodedata.east_asian_width(word[0]) == "W"
    length = max(SHORTEST_WIDE_STEM if is_wide else SHORTEST_STEM, (len(word) + 1) // 2)
    return word[:length] if length <= len(word) else None


def relatedness(word: str, other: str, cosine: float | None) -> float:
    """From 0 to MOST, for a word that starts with `stem(word)`. The cosine may be unknown.

    >>> relatedness("connect", "connected", 0.6), relatedness("connect", "connery", 0.1)
    (0.8, 0.0)
    """
    share = len(commonprefix([word, other])) / max(len(word), len(other))  # noqa: RUF071
    if share < 0.5 or other == word or stem(other) is None:
        return 0.0
    if cosine is None:  # a rare word, so its spelling must do
        cosine = 0.4 + 0.8 * (share - USUAL_SHARE)
    weight = 0.1 + 1.2 * cosine + 0.6 * (share - USUAL_SHARE)
    return min(weight, MOST) if weight >= LEAST else 0.0


def closest_relatives(
    word: str, rows: Array, cosines: Array, word_at: Callable[[int], str], has_vector: bool = True
) -> dict[int, float]:
    """The relatedness of the word's relatives among `rows`, which have its stem; closest first.

    A vector that was guessed from the word's spelling would only repeat what that says.
    """
    best = np.argsort(-cosines, kind="stable")[:MOST_COMPARED]
    found = [
        (row, relatedness(word, word_at(row), cosine if has_vector else None))
        for row, cosine in zip(rows[best].tolist(), cosines[best].tolist(), strict=True)
    ]
    return {row: weight for row, weight in sorted(found, key=lambda pair: -pair[1]) if weight}


def _is_letters(word: str) -> bool:
    """Indic vowels are marks, which `isalpha` refuses."""
    return word.isalpha() or (
        not word.isascii() and all(unicodedata.category(letter)[0] in "LM" for letter in word)
    )
