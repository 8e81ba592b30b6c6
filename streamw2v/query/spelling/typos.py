"""The known words that a term may be a misspelling of, and the odds of each.

This is the noisy channel of Kernighan, Church and Gale (1990), with a rival: that the term is a
real word that the model has not seen. The constants are rounded from a logistic regression on real
misspellings and real unseen words, over vocabularies of 40 to 80,000 words.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.spelling.index import DELETIONS, SKELETONS, Ranges, SpellingIndex
from streamw2v.query.spelling.letters import VOWELS, Letters, folded
from streamw2v.query.spelling.word_parts import Pairs, summed
from streamw2v.query.words import pick

# What each slip takes from the log odds. The less it costs, the more often people make it.
UNDOUBLED, SWAPPED, OMITTED, DOUBLED, ADDED = 0.8, 1.6, 2.4, 2.6, 4.6
SAME_SOUND, NEXT_KEY, WRONG_LETTER = 3.5, 4.2, 5.9
AT_FIRST_LETTER = 1.7
FREQUENCY_POWER = 0.7
TOP_FREQUENCY = 1e-3  # a word has more only in a small vocabulary, where the rival is likelier too
# The rival's log odds: a constant, and so much for each letter and for how word-like they are.
UNSEEN, UNSEEN_PER_LETTER, UNSEEN_PER_LIKELIHOOD = -2.4, -0.5, 0.27
SAME_LETTERS = 30.0  # log odds for a word that differs only in case, accents or Chinese script

MOST_IN_RANGE = 300  # words with one key; more are too alike to choose from
MOST_WEIGHED = 6  # candidates for a term
FAR_BEHIND = 3e-4  # of the best one's rank weight, which each edit divides by 100

_KEYS = "qwertyuiop asdfghjkl zxcvbnm qaz wsx edc rfv tgb yhn ujm ik ol"  # rows, then columns
_SOUNDS = (VOWELS, "csz", "ckq", "gj", "dt", "mn")
_SUBSTITUTIONS = {pair: NEXT_KEY for a, b in pairwise(_KEYS) for pair in (a + b, b + a)} | {
    a + b: SAME_SOUND for letters in _SOUNDS for a in letters for b in letters
}


def candidates(
    index: SpellingIndex, terms: Sequence[str], letters: Letters, alike: Pairs,
    most_edits: Array, counts: Array,
) -> Pairs:  # fmt: skip
    """Known words within `most_edits` of each term, with weights that only rank them.

    All that are one edit away are found. Others must have its skeleton, or be among `alike`.
    """
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cpdist

    keys = letters.deletion_keys()
    places, rows = _members(index, DELETIONS, keys, keys)
    edits = most_edits.astype(np.uint64)
    keys = letters.skeleton_keys()
    skeletal = _members(index, SKELETONS, keys - edits, keys + edits)
    owners = np.concatenate([letters.owners[places], skeletal[0], alike.owners])
    rows = np.concatenate([rows, skeletal[1], alike.rows])
    # An edit adds at most one letter and takes at most one away, which rules out most at once.
    own, theirs = letters.letter_sets[owners], index.letter_sets[rows]
    fewest = np.maximum(np.bitwise_count(own & ~theirs), np.bitwise_count(theirs & ~own))
    fewest = np.maximum(fewest, abs(index.word_lengths[rows] - letters.lengths[owners]))
    near = fewest <= most_edits[owners]
    owners, rows, _ = summed(Pairs(owners[near], rows[near], np.ones(np.count_nonzero(near))))
    typed = pick(_folded_words(terms), owners)
    known = _folded_words(pick(index.words, rows))
    distances = cpdist(typed, known, scorer=OSA.distance) if typed else owners
    return Pairs(owners, rows, (distances <= most_edits[owners]) * counts[rows] / 100.0**distances)


def log_odds(
    index: SpellingIndex, terms: Sequence[str], letters: Letters, pairs: Pairs, frequencies: Array
) -> Array:
    """For each pair, that its word was meant rather than a word that the model has not seen."""
    from rapidfuzz.distance import OSA

    typed = pick(_folded_words(terms), pairs.owners)
    both = zip(typed, _folded_words(pick(index.words, pairs.rows)), strict=True)
    costs = np.array([_cost(a, b, 0, 0, OSA.distance(a, b), OSA.distance) for a, b in both])
    unseen = UNSEEN + UNSEEN_PER_LETTER * letters.lengths
    unseen += UNSEEN_PER_LIKELIHOOD * index.log_likelihoods(letters)
    against = np.where(costs == 0, -SAME_LETTERS, costs + unseen[pairs.owners])
    excess = np.ones(len(terms))
    np.maximum.at(excess, pairs.owners, frequencies / TOP_FREQUENCY)
    odds: Array = FREQUENCY_POWER * np.log(frequencies / excess[pairs.owners]) - against
    return odds


def most_edits(lengths: Array) -> Array:
    """A longer word can bear more slips and still be told from others."""
    return np.searchsorted([3, 5, 10], lengths, "right")


def _cost(
    typed: str, meant: str, i: int, j: int, slips: int, distance: Callable[[str, str], int]
) -> float:
    """Of the likeliest way to type typed[i:] for meant[j:], which are `slips` apart."""
    if not slips:
        return 0.0
    while (a := typed[i : i + 1]) == (b := meant[j : j + 1]):
        i, j = i + 1, j + 1
    ways = []
    if a:
        ways.append((DOUBLED if typed[i - 1 : i] == a else ADDED, i + 1, j))
    if b:
        ways.append((UNDOUBLED if meant[j - 1 : j] == b else OMITTED, i, j + 1))
    if a and b:
        ways.append((_SUBSTITUTIONS.get(a + b, WRONG_LETTER), i + 1, j + 1))
        if typed[i + 1 : i + 2] == b and meant[j + 1 : j + 2] == a:
            ways.append((SWAPPED, i + 2, j + 2))
    least = math.inf
    for cost, m, n in ways:
        if cost < least and distance(typed[m:], meant[n:]) < slips:
            least = min(least, cost + _cost(typed, meant, m, n, slips - 1, distance))
    return least + AT_FIRST_LETTER * (i == 0 or j == 0)


def _folded_words(words: Sequence[str]) -> list[str]:
    return [word.lower() if word.isascii() else folded(word) for word in words]


def _members(index: SpellingIndex, table: int, firsts: Array, lasts: Array) -> tuple[Array, Array]:
    order = np.argsort(firsts)
    ranges = Ranges(index, table, firsts[order], lasts[order])
    places, rows, _ = ranges.members(np.flatnonzero(ranges.sizes <= MOST_IN_RANGE))
    return order[places], rows
