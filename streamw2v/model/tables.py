"""What the words' weights imply for sampling: the noise distribution, and subsampling."""

from typing import NamedTuple

import numpy as np
from numpy import int64

from streamw2v.arrays import Array, Float64s, Int32s, UInt32s
from streamw2v.model.hot_rows import heaviest
from streamw2v.native.kernel import compiled
from streamw2v.settings import Settings

LIGHTEST_WEIGHT = 1e-3  # a weight that has aged towards 0 must survive a negative exponent
NEVER_THINNED = 30  # in a very short stream every word is "frequent"; spare those this light


class Tables(NamedTuple):
    """Never changed once built. Rows that were added since are always kept, and never noise."""

    keep: Array  # each row's chance in subsampling, out of 2^31; and a last for later rows
    noise: Array  # alias table: for each cell, its own chance out of 2^32 and the other row
    hot_rows: Array

    @property
    def rows(self) -> int:
        return len(self.keep) - 1


NO_TABLES = Tables(np.full(1, 2**31, np.uint32), np.empty((0, 2), np.uint32), np.empty(0, np.int64))


def build_tables(weights: Array, settings: Settings, log_odds: Array) -> Tables:
    """For NCE, this also updates `log_odds`."""
    noise = NO_TABLES.noise
    if settings.uses_noise:
        shares = _noise_shares(weights, settings.ns_exponent)
        if settings.loss == "nce":  # log(k q), for a model of exp(score) / rows
            log_odds[: len(shares)] = np.log(settings.negative * shares + 1e-30)
        noise = np.empty((len(shares), 2), np.uint32)
        _build_alias_table(shares, np.empty(len(shares), np.int32), noise)
    keep = (np.append(keep_chances(weights, settings.sample), np.float32(1)) * 2**31).astype(
        np.uint32
    )
    return Tables(keep, noise, heaviest(weights))


def keep_chances(weights: Array, sample: float) -> Array:
    """sqrt(t/f) + t/f, with both as counts."""
    if not sample:
        return np.ones(len(weights), np.float32)
    threshold = np.float32(max(sample * weights.sum(), NEVER_THINNED))
    ratios = threshold / np.maximum(weights, LIGHTEST_WEIGHT, dtype=np.float32)
    chances: Array = np.minimum(np.sqrt(ratios) + ratios, 1)
    return chances


def _noise_shares(weights: Array, exponent: float) -> Array:
    """Each row's chance of being drawn, scaled to average 1."""
    logs = np.log(np.maximum(weights, LIGHTEST_WEIGHT, dtype=np.float32))
    logs *= np.float32(exponent)
    shares: Array = np.exp(logs - logs.max()).astype(np.float64)
    shares *= len(shares) / shares.sum()
    return shares


@compiled
def _build_alias_table(shares: Float64s, pending: Int32s, cells: UInt32s) -> None:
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
