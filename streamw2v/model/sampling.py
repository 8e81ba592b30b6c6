"""The random part of training, which makes a batch: subsampling, windows and noise words."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from streamw2v.arrays import Array, Float32s, Int32s, Int64s, UInt32s
from streamw2v.model.averaging import Averages
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.plan import Plan
from streamw2v.model.randomness import random_bits
from streamw2v.model.sgd.state import Batch
from streamw2v.model.sgd.steps import noise_needed
from streamw2v.model.sgd.windows import count_neighbours, window_patterns
from streamw2v.model.tables import Tables
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose
from streamw2v.settings import Settings

# In a vocabulary too large for the cache, a run of noise words comes again while it is in there.
CACHED_ROWS, NOISE_RUN, NOISE_REUSE = 10_000, 256, 3
LOW_HALF = uint64(0xFFFFFFFF)
GOLDEN = uint64(0x9E3779B97F4A7C15)
MULTIPLIER = uint64(0xD1342543DE82EF95)  # of a linear congruential generator


class _Kept(NamedTuple):
    rows: Int32s
    boosts: Float32s
    new: Int64s  # [1]: how many of them are new text


def sample_batch(
    settings: Settings, plan: Plan, tables: Tables, averages: Averages, ids: Array, ages: Array
) -> Batch:
    """Drops tokens that have no row, thins out frequent words, and draws the noise words.

    The last ids are replayed, and `ages` says for each how many tokens ago it was read.
    """
    room = len(ids) + 1
    kept = _Kept(np.empty(room, np.int32), np.empty(room, np.float32), np.empty(1, np.int64))
    n = _subsample(ids, ages, plan.now, plan.entries.row_of, tables.keep, averages, plan.seed, kept)
    rows, neighbours, seed = kept.rows[:n], np.empty((n, 2), np.int32), plan.seed + 3
    windows = window_patterns(settings.window, settings.sessions, settings.fixed_window)
    pairs = count_neighbours(rows, windows, seed, neighbours)
    noise = np.empty(noise_needed(settings, n, pairs), np.int32)
    _draw_noise(tables.noise, plan.seed + 1, noise)
    return Batch(rows, rows, kept.boosts, neighbours, windows, noise, int(kept.new[0]), seed)


@compiled
def _unmarked(value: int) -> uint64:
    """The id or row, whether or not it is TARGET_ONLY, and 0 for END or GONE."""
    return uint64(max(value, TARGET_ONLY - value, 0))


@compiled
def _subsample(
    ids: Int32s, ages: Int32s, now: int, row_of: Int32s, keep: UInt32s, averages: Averages,
    seed: int, kept: _Kept,
) -> int:  # fmt: skip
    """Fills in the rows that survive and a last END, and returns their number."""
    rows, first_old = kept.rows, len(ids) - len(ages)
    # Short loops whose branches are seldom taken, so that their cache misses overlap.
    for i in range(len(ids)):
        token = ids[i]
        if token >= END:
            row = row_of[uint64(max(token, 0))]
            rows[i] = choose(token == END, END, choose(row < 0, GONE, row))
        else:
            row = row_of[_unmarked(token)]
            rows[i] = choose((row < 0) | (token == GONE), GONE, TARGET_ONLY - row)
    for i in range(len(ages)):
        row = rows[uint64(first_old + i)]
        if max(now - ages[i], 0) < averages.changed_at[uint64(max(row, 0))] and row >= 0:
            rows[uint64(first_old + i)] = GONE
    n, bits = 0, random_bits(seed, 0)
    for start, end in ((0, first_old), (first_old, len(ids))):
        kept.new[0] = n
        for i in range(start, end):
            row, bits = rows[uint64(i)], bits * MULTIPLIER + GOLDEN
            chance = keep[min(_unmarked(row), uint64(len(keep) - 1))]
            rows[uint64(n)] = row
            n += (row == END) | ((row != GONE) & (bits >> uint64(33) < chance))
    for i in range(n):
        if rows[i] >= END:
            kept.boosts[i] = averages.boosts[uint64(max(rows[i], 0))]
        else:
            rows[i] = TARGET_ONLY - rows[i]
            kept.boosts[i] = float32(-1) - averages.boosts[uint64(rows[i])]
    rows[n], kept.boosts[n] = END, 0
    return n + 1


@compiled
def _draw_noise(cells: UInt32s, seed: int, noise: Int32s) -> None:
    """By multiples of the golden ratio, so each word comes almost exactly as often as it should."""
    size, fraction = uint64(len(cells)), random_bits(seed, 0)
    served = NOISE_RUN * (NOISE_REUSE if len(cells) > CACHED_ROWS else 1)
    for first in range(0, len(noise), served):
        own = noise[first : first + served]
        for i in range(min(NOISE_RUN, len(own))):
            fraction += GOLDEN
            place = (fraction >> uint64(32)) * size + ((fraction & LOW_HALF) * size >> uint64(32))
            cell = place >> uint64(32)
            own[i] = choose(place & LOW_HALF < cells[cell, 0], cell, cells[cell, 1])
        for i in range(NOISE_RUN, len(own)):
            own[i] = own[uint64(i - NOISE_RUN)]
