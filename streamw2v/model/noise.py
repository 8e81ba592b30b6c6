"""What weights imply for sampling: the noise distribution, and each word's chance of being kept."""

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.sampling import build_alias_table as _build_alias_table

LIGHTEST_WEIGHT = 1e-3  # a weight that has aged towards 0 must survive a negative exponent


def noise_shares(weights: Array, exponent: float) -> Array:
    """Each row's chance of being drawn, scaled to average 1."""
    logs = np.log(np.maximum(weights, LIGHTEST_WEIGHT, dtype=np.float32))
    logs *= np.float32(exponent)
    shares: Array = np.exp(logs - logs.max()).astype(np.float64)
    shares *= len(shares) / shares.sum()
    return shares


def alias_table(shares: Array) -> Array:
    """For each cell, its own chance out of 2^32 and the row that gets the rest."""
    cells = np.empty((len(shares), 2), np.uint32)
    _build_alias_table(shares.copy(), np.empty(len(shares), np.int32), cells)
    return cells


def keep_chances(weights: Array, threshold: float) -> Array:
    """sqrt(t/f) + t/f, with both as counts. Above 1 means always."""
    ratios = np.float32(threshold) / np.maximum(weights, LIGHTEST_WEIGHT, dtype=np.float32)
    chances: Array = np.sqrt(ratios) + ratios
    return chances
