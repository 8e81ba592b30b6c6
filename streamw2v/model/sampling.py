"""The random part of training: subsampling, and noise words from an alias table."""

from numpy import float32, int64, uint32, uint64

from streamw2v.arrays import Array
from streamw2v.model.layout import END, GONE, Averages, Batch
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose, mix

LOW_HALF = uint64(0xFFFFFFFF)


@compiled
def random_bits(seed: int, index: int) -> uint64:
    """The index-th number of wyrand's sequence, so that no draw waits for the one before."""
    state = uint64(seed) + uint64(index) * uint64(0xA0761D6478BD642F)
    return uint64(mix(state, state ^ uint64(0xE7037ED1A0B428DB)))


@compiled
def subsample(
    ids: Array, ages: Array, now: int, row_of: Array, keep: Array, averages: Averages,
    seed: int, batch: Batch,
) -> int:  # fmt: skip
    """Fills the batch with the rows that survive. `ages` are those of the last ids, in tokens."""
    rows, first_old = batch.rows, len(ids) - len(ages)
    # Short loops with no branches, so that their cache misses overlap.
    for i in range(len(ids)):
        token = ids[i]
        row = row_of[uint64(max(token, 0))]
        rows[i] = choose(token < 0, token, choose(row < 0, GONE, row))
    for i in range(len(ages)):
        row = rows[uint64(first_old + i)]
        outdated = max(now - ages[i], 0) < averages.changed_at[uint64(max(row, 0))]
        rows[uint64(first_old + i)] = choose(outdated & (row >= 0), GONE, row)
    n = n_fresh = 0
    for i in range(len(ids)):
        row = rows[uint64(i)]
        chance = float32(uint32(random_bits(seed, i) >> uint64(40))) * float32(2**-24)
        rows[uint64(n)] = row
        n += (row == END) | ((row >= 0) & (chance < keep[uint64(max(row, 0))]))
        n_fresh = n if i < first_old else n_fresh
    for i in range(n):
        batch.boosts[i] = averages.boosts[uint64(max(rows[i], 0))]
    for i in range(n, n + len(rows) - len(ids)):
        rows[uint64(i)] = END
    batch.length[0], batch.length[1] = n, n_fresh
    return n


@compiled
def draw_noise(cells: Array, seed: int, noise: Array) -> int:
    size = uint64(len(cells))
    for i in range(len(noise)):
        bits = random_bits(seed, i)
        cell = (bits >> uint64(32)) * size >> uint64(32)
        noise[i] = choose(bits & LOW_HALF < cells[cell, 0], cell, cells[cell, 1])
    return 0


@compiled
def build_alias_table(shares: Array, pending: Array, cells: Array) -> int:
    """Vose's method. `shares` average 1 and are used up; `pending` is room for two stacks."""
    light, heavy = 0, len(shares)
    for row in range(len(shares)):
        cells[row, 0], cells[row, 1] = 0, row
        if shares[row] < 1:
            pending[light] = row
            light += 1
        else:
            heavy -= 1
            pending[heavy] = row
    while light > 0 and heavy < len(shares):
        row, donor = pending[light - 1], pending[heavy]
        cells[row, 0], cells[row, 1] = int64(max(shares[row], 0) * 2**32), donor
        shares[donor] -= 1 - shares[row]
        if shares[donor] < 1:
            pending[light - 1] = donor
            heavy += 1
        else:
            light -= 1
    return 0


@compiled
def redirect(rows: Array, places: Array, out: Array) -> int:
    """Each row, or its copy if it has one. Copies come after all real rows."""
    for i in range(len(rows)):
        out[i] = max(rows[i], places[uint64(max(rows[i], 0))])
    return 0
