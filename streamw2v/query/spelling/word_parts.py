"""The known words that share parts with a word: rare n-grams, or Chinese characters."""

from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.spelling.index import GRAMS, Ranges, SpellingIndex, spans
from streamw2v.query.spelling.letters import (
    LONGEST_GRAM,
    SHORTEST_GRAM,
    Letters,
    common_letters,
    gram_ranges,
)

MOST_HOLDERS = 64  # an n-gram that more words hold, such as "tion", says little of any of them
FEW_HOLDERS = 4  # an n-gram weighs its length squared, over its holders and this many more
AT_START, AT_END = 3.0, 0.5  # and these times as much at a word's ends: stems tend to come first
SHORTEST_PART = 5  # letters, of which a word's start counts as one, but not its end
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

    def sums(self, matrix: Array, count: int) -> Array:
        """The weighted sum of the rows' vectors, for each of `count` owners in order."""
        sizes = np.bincount(self.owners, minlength=count)
        return grouped_sums(matrix, self.rows, sizes, self.weights.astype(np.float32))

    def best(self, count: int) -> "Pairs":
        """Each owner's `count` heaviest pairs that weigh more than 0, by owner and then weight."""
        owners, rows, weights = self.where(self.weights > 0)
        # The bits of positive floats are in the order of their values.
        keys = owners << 32 | ~weights.astype(np.float32).view(np.uint32)
        order = _order(keys)
        order = order[ranks(owners[order]) < count]
        return Pairs(owners[order], rows[order], weights[order])


def sharing_grams(index: SpellingIndex, letters: Letters, norms: Array) -> tuple[Pairs, Array]:
    """Each word's pairs, weighted by what they share, and whether it shares a whole part.

    The holders of an n-gram include those of every longer one that starts at the same place. So
    only the shortest rare one is listed, and each of its holders gets the weight of all it holds.
    """
    room, keys = letters.room(), letters.gram_keys()
    starts = np.flatnonzero(room >= SHORTEST_GRAM)
    starts = starts[_order(keys[starts].view(np.int64))]
    room, keys, owners = room[starts], keys[starts], letters.owners[starts]
    # The arrays of two dimensions are [length, start].
    lengths, fits = _GRAM_LENGTHS[:, None], _GRAM_LENGTHS[:, None] <= room
    holders = np.zeros(fits.shape, np.intp)
    ranges = Ranges(index, GRAMS, *(bounds[fits] for bounds in gram_ranges(keys, lengths)))
    holders[fits] = ranges.sizes
    is_rare = fits & (holders <= MOST_HOLDERS)
    weights = is_rare * lengths**2 / (holders + FEW_HOLDERS) * np.where(lengths == room, AT_END, 1)
    weights = (weights * np.where(letters.codes[starts] == 0, AT_START, 1)).cumsum(axis=0)

    is_listed = is_rare & (is_rare.cumsum(axis=0) == 1) & (holders > 0)
    grams, rows, their_keys = ranges.members(np.flatnonzero(is_listed[fits]))
    places = np.nonzero(fits)[1][grams]
    shared = common_letters(keys[places], their_keys)
    has_part = holders[SHORTEST_PART - SHORTEST_GRAM] > MOST_HOLDERS
    has_part[places[(shared >= SHORTEST_PART) & (norms[rows] > 0)]] = True
    parts = np.bincount(owners[has_part & (room > SHORTEST_PART)], minlength=len(letters.lengths))
    weights = weights.ravel()[(shared - SHORTEST_GRAM) * len(starts) + places]
    return summed(Pairs(owners[places], rows, weights / index.word_lengths[rows])), parts > 0


def holding_characters(index: SpellingIndex, keys: Array) -> Pairs:
    """For the keys of Chinese characters. A word weighs more if it has few other characters."""
    owners, rows, _ = Ranges(index, GRAMS, *gram_ranges(keys)).members(np.arange(len(keys)))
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
                # `take` is the faster, but would first copy a trainer's strided matrix whole.
                chosen = rows[places]
                vectors = matrix.take(chosen, 0) if matrix.flags.c_contiguous else matrix[chosen]
                if weights is None:
                    sums[some] += np.einsum("grd->gd", vectors)
                else:
                    sums[some] += np.einsum("gr,grd->gd", weights[places], vectors)
    return sums


def summed(pairs: Pairs) -> Pairs:
    """Each pair once, in order."""
    keys = pairs.owners << int(pairs.rows.max(initial=0)).bit_length() | pairs.rows
    order = _order(keys)
    is_first = np.diff(keys[order], prepend=-1) > 0
    sums = np.bincount(is_first.cumsum() - 1, pairs.weights[order]).astype(float)
    return Pairs(pairs.owners[firsts := order[is_first]], pairs.rows[firsts], sums)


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
