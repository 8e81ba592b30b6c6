"""The random part of training: subsampling, and noise words from an alias table."""

from numpy import float32, uint64

from streamw2v.arrays import Float32s, Int32s, Int64s, UInt32s
from streamw2v.model.averaging import Averages
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.randomness import random_bits, random_fraction
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose

LOW_HALF = uint64(0xFFFFFFFF)
GOLDEN = uint64(0x9E3779B97F4A7C15)


@compiled
def _unmarked(value: int) -> uint64:
    """The id or row, whether or not it is TARGET_ONLY, and 0 for END or GONE."""
    return uint64(max(value, TARGET_ONLY - value, 0))


@compiled
def subsample(
    ids: Int32s, ages: Int32s, now: int, row_of: Int32s, keep: Float32s, averages: Averages,
    seed: int, rows: Int32s, boosts: Float32s, new: Int64s,
) -> int:  # fmt: skip
    """Fills in the rows that survive and a last END. Returns how many; `new` gets the new ones.

    The last ids are replayed, and `ages` says for each how many tokens ago it was read.
    """
    first_old = len(ids) - len(ages)
    # Short loops with no branches, so that their cache misses overlap.
    for i in range(len(ids)):
        token = ids[i]
        row = row_of[_unmarked(token)]
        row = choose(row < 0, GONE, choose(token < 0, TARGET_ONLY - row, row))
        rows[i] = choose((token == END) | (token == GONE), token, row)
    for i in range(len(ages)):
        row = rows[uint64(first_old + i)]
        outdated = max(now - ages[i], 0) < averages.changed_at[uint64(max(row, 0))]
        rows[uint64(first_old + i)] = choose(outdated & (row >= 0), GONE, row)
    n = n_new = 0
    for i in range(len(ids)):
        row = rows[uint64(i)]
        chance = keep[min(_unmarked(row), uint64(len(keep) - 1))]
        rows[uint64(n)] = row
        n += (row == END) | ((row != GONE) & (random_fraction(seed, i) < chance))
        n_new = n if i < first_old else n_new
    for i in range(n):
        row = rows[i]
        boost = averages.boosts[_unmarked(row)]
        boosts[i] = boost if row >= END else float32(-1) - boost
        rows[i] = max(row, TARGET_ONLY - row)
    rows[n], boosts[n], new[0] = END, 0, n_new
    return n + 1


@compiled
def draw_noise(cells: UInt32s, seed: int, noise: Int32s) -> None:
    """By multiples of the golden ratio, so each word comes almost exactly as often as it should."""
    size, fraction = uint64(len(cells)), random_bits(seed, 0)
    for i in range(len(noise)):
        fraction += GOLDEN
        place = (fraction >> uint64(32)) * size + ((fraction & LOW_HALF) * size >> uint64(32))
        cell = place >> uint64(32)
        noise[i] = choose(place & LOW_HALF < cells[cell, 0], cell, cells[cell, 1])
