"""After a batch: moves each trained word along its rate schedule and updates its average."""

from math import sqrt

from numpy import float32, uint64

from streamw2v.arrays import Array
from streamw2v.model.layout import END, LINE_FLOATS, Averages, Schedule
from streamw2v.native.kernel import compiled, reduction
from streamw2v.native.simd import prefetch

LOOKAHEAD = 4


@reduction
def _blend(average: Array, row: Array, centre: Array, share: float32) -> float32:
    squares = float32(0)
    for d in range(len(average)):
        average[d] += share * (row[d] - centre[d] - average[d])
        squares += average[d] * average[d]
    return float32(sqrt(squares))


@compiled
def settle(
    inputs: Array, centre: Array, averages: Averages, schedule: Schedule, now: int,
    rows: Array, tally: Array, touched: Array, shares: Array,
) -> int:  # fmt: skip
    """`rows` is the batch, ending with END. `tally` is all zeros, before and after."""
    n = 0
    before = END
    for p in range(len(rows) - 1):
        row = rows[p]
        if row != END and (before != END or rows[p + 1] != END):  # it had a context
            touched[uint64(n)] = row
            n += tally[uint64(row)] == 0
            tally[uint64(row)] += 1
        before = row

    due, horizon = 0, max(1.0, min(schedule.horizon, now / schedule.recency))
    for i in range(n):
        at = uint64(touched[i])
        history = averages.history[at]
        visits = history[0] = history[0] + tally[at]
        if averages.boosts[at] > 1:
            youth = max(0.0, 1 - visits / schedule.boost_visits)
            averages.boosts[at] = 1 + (schedule.boost - 1) * youth
        elif averages.boosts[at] < 1:
            averages.boosts[at] = min(1, averages.boosts[at] + tally[at] / schedule.thaw_visits)
        tally[at] = 0
        # A young word's average spans the last part of its life; an old one's, the horizon.
        share = max(schedule.recency * (visits - history[1]) / visits, (now - history[2]) / horizon)
        touched[uint64(due)], shares[uint64(due)] = at, min(share, 1.0)
        due += share >= schedule.least_share

    stride = inputs.shape[1]
    for i in range(due):
        ahead = touched[min(i + LOOKAHEAD, due - 1)] * stride
        for line in range(ahead, ahead + stride, LINE_FLOATS):
            prefetch(averages.vectors, line)
            prefetch(inputs, line)
        at = uint64(touched[i])
        averages.history[at, 1], averages.history[at, 2] = averages.history[at, 0], now
        averages.norms[at] = _blend(averages.vectors[at], inputs[at], centre, shares[i])
    return due
