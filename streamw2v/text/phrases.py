"""The order in which phrases are joined. Training and queries both go by it."""

from collections.abc import Callable

import numpy as np

from streamw2v.arrays import Array

ROUNDS = 2  # pairs of words, then pairs that hold such a pair
JOINER = "_"


def join_phrases(
    tokens: Array,
    find: Callable[[Array, Array], Array],
    name: Callable[[Array, Array], Array],
) -> Array:
    """Joins adjacent `tokens`, which are ids or strings, into phrases of up to four.

    `find(tokens, marked)` gives the places of the pairs that are phrases, among those with a
    marked side. `name(tokens, places)` gives the token that stands for each of those.
    """
    marked = np.ones(len(tokens), np.bool_)
    for _ in range(ROUNDS):
        if not len(places := find(tokens, marked)):
            break
        places = without_overlaps(places)
        phrases, kept = name(tokens, places), np.ones(len(tokens), np.bool_)
        kept[places + 1] = False
        tokens, places = tokens[kept], places - np.arange(len(places))
        marked = np.zeros(len(tokens), np.bool_)
        tokens[places], marked[places] = phrases, True
    return tokens


def without_overlaps(places: Array) -> Array:
    """Left to right: of each run of adjacent places, the first, the third and so on."""
    starts_run = np.diff(places, prepend=-2) > 1
    firsts = np.maximum.accumulate(np.where(starts_run, places, 0))
    chosen: Array = places[(places - firsts) % 2 == 0]
    return chosen
