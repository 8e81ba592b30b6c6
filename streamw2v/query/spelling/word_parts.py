"""The known words that share parts with a word: rare n-grams, or Chinese characters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.spelling.index import GRAMS, Ranges, SpellingIndex, spans
from streamw2v.query.spelling.letters import LONGEST_GRAM, SHORTEST_GRAM, Letters, gram_ranges

MOST_HOLDERS = 64  # an n-gram that more words hold, such as "tion", says little of any of them
FEW_HOLDERS = 4  # an n-gram weighs its length squared, over its holders and this many more
AT_START, AT_END = 3.0, 0.5  # and these times as much at a word's ends: stems tend to come first
RHYME = 2  # letters of a shared ending that show nothing, as in "mouse" and "house"
WORDS_FOR_GRAMS, WORDS_FOR_CHARACTER = 20, 32
NUMBERS_AT_ONCE = 1 << 17  # which stay in cache

_GRAM_LENGTHS = np.arange(SHORTEST_GRAM, LONGEST_GRAM + 1)


class Pairs(NamedTuple):
    """Pairs of something that was asked for and a known word."""

    owners: Array  # the place of what was asked for
    rows: Array
    weights: Array

    def where(self, kept: Array) -> "Pairs":
        return Pairs(*(array[kept] for array in self))

    def normalized(self, doubt: float = 0.0) -> "Pairs":
        """Each owner's weights sum to 1, or less if their sum was not far above `doubt`."""
        totals = np.bincount(self.owners, self.weights) + doubt
        return self._replace(weights=self.weights / totals[self.owners])

    def taken(self, owners: Array) -> "Pairs":
        """The pairs of each of `owners`, which may repeat, under its place there."""
        starts, stops = (self.owners.searchsorted(owners, side) for side in ("left", "right"))
        places = spans(starts, stops)
        new_owners = np.repeat(np.arange(len(owners)), stops - starts)
        return Pairs(new_owners, self.rows[places], self.weights[places])

    def sums(self, vectors_of: Callable[[Array], Array], count: int) -> Array:
        """The weighted sum of the rows' vectors, for each of `count` owners in order."""
        rows, places = _distinct(self.rows)
        sizes = np.bincount(self.owners, minlength=count)
        return grouped_sums(vectors_of(rows), places, sizes, self.weights.astype(np.float32))

    def best(self, count: int) -> "Pairs":
        """Each owner's `count` heaviest pairs that weigh more than 0, by owner and then weight."""
        owners, rows, weights = self.where(self.weights > 0)
        # The bits of positive floats are in the order of their values.
        keys = owners << 32 | ~weights.astype(np.float32).view(np.uint32)
        order = _order(keys)
        order = order[ranks(owners[order]) < count]
        return Pairs(owners[order], rows[order], weights[order])


def sharing_grams(index: SpellingIndex, letters: Letters, norms: Array) -> tuple[Pairs, Array]:
    """Each word's pairs, weighted by what they share, and the longest n-gram that is shared."""
    room = letters.room()
    starts, sizes = np.nonzero(room[:, None] >= _GRAM_LENGTHS)
    keys, owners, sizes = letters.gram_keys()[starts], letters.owners[starts], _GRAM_LENGTHS[sizes]
    ranges = Ranges(index, GRAMS, *gram_ranges(keys, sizes))
    is_end = room[starts] == sizes
    weights = sizes**2 / (ranges.sizes + FEW_HOLDERS)
    weights[letters.codes[starts] == 0] *= AT_START
    weights[is_end] *= AT_END
    grams, rows = ranges.members(np.flatnonzero(~(is_shared := ranges.sizes > MOST_HOLDERS)))
    is_shared[grams[norms[rows] > 0]] = True
    longest = np.zeros(len(letters.lengths), np.intp)
    np.maximum.at(longest, owners, (sizes - RHYME * is_end) * is_shared)
    return summed(Pairs(owners[grams], rows, weights[grams] / index.word_lengths[rows])), longest


def holding_characters(index: SpellingIndex, keys: Array) -> Pairs:
    """For the keys of Chinese characters. A word weighs more if it has few other characters."""
    owners, rows = Ranges(index, GRAMS, *gram_ranges(keys)).members(np.arange(len(keys)))
    return summed(Pairs(owners, rows, 1 / index.word_lengths[rows]))


def joined(*parts: Pairs) -> Pairs:
    """In the order of their owners."""
    pairs = Pairs(*map(np.concatenate, zip(*parts, strict=True)))
    return pairs.where(_order(pairs.owners))


def grouped_sums(matrix: Array, rows: Array, sizes: Array, weights: Array | None = None) -> Array:
    """The sum of the first sizes[0] of `rows`, of the next sizes[1], and so on.

    Groups of one size are summed together, which is several times as fast as `add.reduceat`.
    """
    sums = np.zeros((len(sizes), matrix.shape[1]), np.float32)
    starts, most_rows = np.cumsum(sizes) - sizes, max(1, NUMBERS_AT_ONCE // matrix.shape[1])
    order = np.argsort(sizes, kind="stable")
    for groups in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1) if len(rows) else ():
        size = int(sizes[groups[0]])
        for done in range(0, size, most_rows):
            offsets = np.arange(done, min(size, done + most_rows))
            for first in range(0, len(groups), step := most_rows // len(offsets)):
                some = groups[first : first + step]
                places = starts[some, None] + offsets
                vectors = matrix[rows[places]]
                if weights is None:
                    sums[some] += vectors.sum(axis=1)
                else:
                    sums[some] += np.einsum("gr,grd->gd", weights[places], vectors)
    return sums


def summed(pairs: Pairs) -> Pairs:
    """Each pair once, in order."""
    keys, places = _distinct(pairs.owners << 32 | pairs.rows)
    return Pairs(keys >> 32, keys & 0xFFFFFFFF, np.bincount(places, pairs.weights).astype(float))


def ranks(owners: Array) -> Array:
    """Each entry's place among those of its owner. `owners` is sorted."""
    sizes = np.bincount(owners)
    places: Array = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
    return places


def _order(keys: Array) -> Array:
    """A stable argsort. Sorting keys with their places in the low bits is several times as fast."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def _distinct(keys: Array) -> tuple[Array, Array]:
    """As `np.unique` with `return_inverse`."""
    order = _order(keys)
    is_first = np.diff(keys[order], prepend=-1) > 0
    places = np.empty_like(order)
    places[order] = np.cumsum(is_first) - 1
    return keys[order[is_first]], places
