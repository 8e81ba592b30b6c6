"""After a batch: moves each trained word along its rate schedule and updates its average."""

from math import sqrt
from typing import NamedTuple

from numpy import float32, uint64

from streamw2v.arrays import Float32s, Float64s, Int32s, Int64s
from streamw2v.model.layout import END, LINE_FLOATS
from streamw2v.native.kernel import compiled, reduction
from streamw2v.native.simd import prefetch, prefetch_to_read

LOOKAHEAD = 6  # rows by which prefetching runs ahead


class Averages(NamedTuple):
    """The published vectors, and each row's history. Times are in tokens kept."""

    vectors: Float32s  # [capacity, stride]
    outputs: Float32s  # the same, or empty if the output rows are published as they are
    norms: Float32s  # 0 until the word has had a context
    history: Int64s  # [capacity, 3]: visits; then the visits and the time of the last averaging
    boosts: Float32s  # the input row's multiple of the base rate
    fits: Float64s  # [capacity, 6]: see `senses`
    changed_at: Int64s  # when the word's contexts last changed


class Schedule(NamedTuple):
    """How a word's rate and average change as it is trained. Each training of it is a visit."""

    boost: float  # a new word's multiple of the base rate...
    boost_visits: float  # ...which falls linearly to 1 over so many visits
    thaw_visits: float  # a pretrained row's multiple rises from 0 to 1 over so many
    recency: float  # an average spans about 1 / recency of the word's visits...
    horizon: float  # ...but no more than so many tokens of the stream
    least_share: float  # a smaller update of an average is put off


@compiled
def horizon_at(schedule: Schedule, now: int) -> float:
    """The most tokens that an average spans, which is less while the stream is young."""
    return max(1.0, min(schedule.horizon, now / schedule.recency))


@compiled
def share_due(schedule: Schedule, history: Int64s, now: int, horizon: float) -> float:
    """How far an average should move towards its row, given that row's `history`.

    A young word's average spans the last part of its life; an old one's, the horizon.
    """
    visits, averaged, then = history[0], history[1], history[2]
    share: float = max(schedule.recency * (visits - averaged) / visits, (now - then) / horizon)
    return min(share, 1.0)


@reduction
def _blend(average: Float32s, row: Float32s, centre: Float32s, share: float32) -> float32:
    squares = float32(0)
    for d in range(len(average)):
        average[d] += share * (row[d] - centre[d] - average[d])
        squares += average[d] * average[d]
    return float32(sqrt(squares))


@compiled
def update_averages(
    inputs: Float32s, outputs: Float32s, centre: Float32s, averages: Averages, schedule: Schedule,
    sessions: int, now: int, rows: Int32s, boosts: Float32s, tally: Int32s, touched: Int32s,
    shares: Float32s,
) -> None:  # fmt: skip
    """`rows` and `boosts` are the batch's, with a last END. `tally` is zeros, before and after."""
    n = 0
    before = END
    for p in range(len(rows) - 1):
        row = rows[p]
        learns = boosts[p] >= 0
        if sessions and not learns:  # a first item that came alone learns only as history
            has_before = before != END and boosts[p - 1] < 0
            learns = not (has_before or (rows[p + 1] != END and boosts[p + 1] < 0))
        if row != END and (before != END or rows[p + 1] != END) and learns:
            touched[uint64(n)] = row
            n += tally[uint64(row)] == 0
            tally[uint64(row)] += 1
        before = row

    due, horizon = 0, horizon_at(schedule, now)
    for i in range(n):
        ahead = touched[min(i + 4 * LOOKAHEAD, n - 1)]
        prefetch(averages.history, 3 * ahead)  # another core may have written them last
        prefetch(averages.norms, ahead)
        at = uint64(touched[i])
        history = averages.history[at]
        visits = history[0] = history[0] + tally[at]
        if averages.boosts[at] > 1:
            youth = max(0.0, 1 - visits / schedule.boost_visits)
            averages.boosts[at] = 1 + (schedule.boost - 1) * youth
        elif averages.boosts[at] < 1:
            averages.boosts[at] = min(1, averages.boosts[at] + tally[at] / schedule.thaw_visits)
        tally[at] = 0
        share = share_due(schedule, history, now, horizon)
        touched[uint64(due)], shares[uint64(due)] = at, share
        due += share >= schedule.least_share

    stride = inputs.shape[1]
    for i in range(due):
        ahead = touched[min(i + LOOKAHEAD, due - 1)] * stride
        for line in range(ahead, ahead + stride, LINE_FLOATS):
            prefetch(averages.vectors, line)
            prefetch_to_read(inputs, line)
        at = uint64(touched[i])
        averages.history[at, 1], averages.history[at, 2] = averages.history[at, 0], now
        averages.norms[at] = _blend(averages.vectors[at], inputs[at], centre, shares[i])
        if len(averages.outputs):
            average, output = averages.outputs[at], outputs[at]
            for d in range(stride):
                average[d] += shares[i] * (output[d] - average[d])
