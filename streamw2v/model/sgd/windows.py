"""Which gaps each word's window takes.

word2vec draws a window's size, which gives a gap g the chance (window + 1 - g) / window. Here each
gap has that chance too, but by systematic sampling, so all windows are about as large. That gives
a rare word's few sightings equal weights, and lets the CPU predict the loops over them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Int32s
from streamw2v.model.layout import END
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose

PATTERNS = 60
ON_A_SIDE = 5  # gaps that one round takes
GOLDEN = round(2**24 * (5**0.5 - 1) / 2)  # its multiples fall evenly, whatever a line's length


class Windows(NamedTuple):
    """Patterns for one side of a word."""

    gaps: Int32s  # [PATTERNS, window + ON_A_SIDE]: those taken, nearest first
    within: Int32s  # [PATTERNS, window + 1]: how many of them are within each reach
    most: int  # that any pattern takes


@lru_cache(1)
def window_patterns(window: int, sessions: bool, fixed: bool) -> Windows:
    """In sessions, a gap g has the chance 1 / g."""
    gaps = np.arange(1, window + 1)
    chances = np.ones(window) if fixed else 1 / gaps if sessions else gaps[::-1] / window
    starts = (np.arange(PATTERNS) + 0.5) / PATTERNS
    within = (starts[:, None] + np.append(0, chances.cumsum())).astype(np.int32)
    taken = np.argsort(np.diff(within) == 0, kind="stable") + 1
    return Windows(
        np.pad(taken.astype(np.int32), ((0, 0), (0, ON_A_SIDE))), within, int(within.max())
    )


@compiled
def pattern_at(seed: int, position: int, side: int) -> uint64:
    fraction = (seed + position * GOLDEN + side * 2**23) & (2**24 - 1)
    return uint64(fraction * PATTERNS >> 24)


@compiled
def count_neighbours(rows: Int32s, windows: Windows, seed: int, counts: Int32s) -> int:
    """How many words each window has before its own and after, in its sentence. Returns the sum."""
    window, total = windows.within.shape[1] - 1, 0
    for side in range(2):
        room = 0
        for i in range(len(rows)):
            p = len(rows) - 1 - i if side else i
            is_end = rows[uint64(p)] == END
            reach = uint64(choose(is_end, 0, min(room, window)))
            count = counts[uint64(p), side] = windows.within[pattern_at(seed, p, side), reach]
            room, total = choose(is_end, 0, room + 1), total + count
    return total
