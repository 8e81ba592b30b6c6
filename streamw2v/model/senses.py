"""Notices when a word's contexts have changed for good, and lets it start learning afresh.

An observation is how well a word's published vector fits those around it in new text. Page's
cumulative sum (1954) adds up the evidence that this has fallen from its usual level to nothing.
Observations are far apart, so one document about a word's other sense is not enough.
"""

from numpy import uint64

from streamw2v.arrays import Float32s, Int32s
from streamw2v.model.averaging import Averages, Schedule
from streamw2v.model.dot import dot
from streamw2v.model.layout import END, LINE_FLOATS
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import prefetch, prefetch_to_read

USUAL, VARIANCE, OBSERVED, OBSERVED_AT, EVIDENCE, SUSPECT_SINCE = range(6)  # columns of `fits`
REACH = 4  # context words on each side
LOOKAHEAD = 16  # words by which prefetching runs ahead
LEAST_VISITS = 200  # a younger word follows its contexts by itself
LEAST_OBSERVED, MOST_OBSERVED = 15, 200  # observations that the usual fit is the mean of
LEAST_FIT = 0.05  # a word such as `the` fits anywhere, and has no sense to change
ALARM = 11.0  # nats
MOST_EVIDENCE = 1.5  # from one observation
VISITS_AFTER = 30  # that a word is taken to have had, when it starts afresh


@compiled
def _fit(averages: Averages, typical: Float32s, rows: Int32s, p: int) -> float:
    """The word's mean cosine with its context, less that with a typical word. NaN if alone."""
    vector, total, n = averages.vectors[rows[p]], 0.0, 0
    for step in (-1, 1):
        for at in range(p + step, p + step * (REACH + 1), step):
            if at < 0 or at >= len(rows) or rows[at] == END:
                break
            if rows[at] != rows[p] and averages.norms[rows[at]] > 0:
                total += dot(vector, averages.vectors[rows[at]]) / averages.norms[rows[at]]
                n += 1
    return float((total / n - dot(vector, typical)) / averages.norms[rows[p]])


@compiled
def detect_changes(
    averages: Averages, schedule: Schedule, typical: Float32s, rows: Int32s, boosts: Float32s,
    first: int, now: int, gap: int,
) -> int:  # fmt: skip
    """Observes each word at most once in `gap` tokens, and returns how many have changed sense.

    `rows` and `boosts` are what subsampling left of the tokens from `first` to `now`.
    """
    changed = 0
    for p in range(len(rows)):
        ahead = max(rows[min(p + LOOKAHEAD, len(rows) - 1)], 0)
        prefetch(averages.fits, ahead * averages.fits.shape[1] + OBSERVED_AT)
        prefetch(averages.history, ahead * averages.history.shape[1])
        for line in range(0, len(typical), LINE_FLOATS):
            prefetch_to_read(averages.vectors, ahead * len(typical) + line)
        if rows[p] == END or boosts[p] < 0:
            continue
        row, when = uint64(rows[p]), first + (now - first) * p / len(rows)
        fits, history = averages.fits[row], averages.history[row]
        if abs(when - fits[OBSERVED_AT]) < gap or history[0] < LEAST_VISITS:
            continue
        fit = _fit(averages, typical, rows, p)
        if not abs(fit) <= 2:
            continue
        fits[OBSERVED_AT] = when
        if fits[OBSERVED] >= LEAST_OBSERVED and fits[USUAL] >= LEAST_FIT:
            if fits[EVIDENCE] == 0:
                fits[SUSPECT_SINCE] = when
            evidence = fits[USUAL] * (fits[USUAL] / 2 - fit) / (fits[VARIANCE] + LEAST_FIT**2 / 2)
            fits[EVIDENCE] = max(0, fits[EVIDENCE] + min(evidence, MOST_EVIDENCE))
        if fits[EVIDENCE] < ALARM / 3:
            fits[OBSERVED] = min(fits[OBSERVED] + 1, MOST_OBSERVED)
            surprise = fit - fits[USUAL]
            fits[USUAL] += surprise / fits[OBSERVED]
            fits[VARIANCE] += (surprise * (fit - fits[USUAL]) - fits[VARIANCE]) / fits[OBSERVED]
        elif fits[EVIDENCE] > ALARM:
            averages.changed_at[row], averages.boosts[row] = fits[SUSPECT_SINCE], schedule.boost
            history[0] = history[1] = VISITS_AFTER
            fits[OBSERVED] = fits[EVIDENCE] = 0
            changed += 1
    return changed
