"""The kernels that follow each word after a batch, against plain Python."""

from collections import Counter

import numpy as np
import pytest

from streamw2v.arrays import unit
from streamw2v.model import senses
from streamw2v.model.averaging import Averages, update_averages
from streamw2v.model.layout import END
from streamw2v.model.weights import SCHEDULE

WORDS, DIM = 60, 16


def random_averages(rng):
    vectors = rng.normal(size=(WORDS, DIM)).astype(np.float32)
    visits = rng.choice([0, 20, 300, 5000], WORDS)
    history = np.column_stack([visits, visits * 0.97, rng.integers(880_000, 900_000, WORDS)])
    return Averages(
        vectors, -vectors, np.linalg.norm(vectors, axis=1), history.astype(np.int64),
        rng.choice([0.2, 1, 2.5], WORDS).astype(np.float32), np.zeros((WORDS, 6)),
        np.zeros(WORDS, np.int64),
    )  # fmt: skip


def random_batch(rng, size):
    rows = np.where(rng.random(size) < 0.25, END, rng.integers(0, WORDS, size)).astype(np.int32)
    rows[-1] = END
    return rows, rng.choice([-1, 1, 1, 1], size).astype(np.float32)


def sentences(rows):
    """The places in each."""
    parts = np.split(np.arange(len(rows)), np.flatnonzero(rows == END) + 1)
    return [part[:-1] for part in parts]


def copy_of(averages):
    return Averages(*(array.copy() for array in averages))


def assert_same(got, wanted):
    for name, a, b in zip(Averages._fields, got, wanted, strict=True):
        assert a == pytest.approx(b, rel=1e-4, abs=1e-4), name


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sessions", [False, True])
def test_rates_and_averages_match_the_reference(seed, sessions):
    rng, now = np.random.default_rng(seed), 900_000
    averages, (rows, boosts) = random_averages(rng), random_batch(rng, 300)
    shapes = (WORDS, DIM), (WORDS, DIM), DIM
    inputs, outputs, centre = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
    wanted, put_off = copy_of(averages), 0
    learning = (p for places in sentences(rows) if len(places) > 1 for p in places)
    marked = (boosts < 0) & (rows != END)
    learns = ~marked | (sessions & ~np.roll(marked, 1) & ~np.roll(marked, -1))
    for row, times in Counter(rows[p] for p in learning if learns[p]).items():
        wanted.history[row, 0] += times
        visits, visits_then, then = wanted.history[row]
        if wanted.boosts[row] > 1:
            wanted.boosts[row] = np.interp(visits, [0, SCHEDULE.boost_visits], [SCHEDULE.boost, 1])
        else:
            wanted.boosts[row] = min(1, wanted.boosts[row] + times / SCHEDULE.thaw_visits)
        share = SCHEDULE.recency * max(1 - visits_then / visits, 1 - then / now)
        if share < SCHEDULE.least_share:
            put_off += 1
            continue
        wanted.vectors[row] += min(share, 1) * (inputs[row] - centre - wanted.vectors[row])
        wanted.outputs[row] += min(share, 1) * (outputs[row] - wanted.outputs[row])
        wanted.norms[row], wanted.history[row, 1:] = (
            np.linalg.norm(wanted.vectors[row]),
            (visits, now),
        )

    tally, room = np.zeros(WORDS, np.int32), (np.empty_like(rows), np.empty_like(boosts))
    update_averages(
        inputs, outputs, centre, averages, SCHEDULE, sessions, now, rows, boosts, tally, *room
    )

    assert_same(averages, wanted)
    assert put_off
    assert not tally.any()


def observe(averages, row, fit, when):
    """One step of the cumulative sum. Says whether it raised the alarm."""
    usual, variance, seen, _, evidence, since = averages.fits[row]
    if seen >= senses.LEAST_OBSERVED and usual >= senses.LEAST_FIT:
        # The log of how much likelier the fit is around 0 than around its usual level.
        spread = variance + senses.LEAST_FIT**2 / 2
        step = ((fit - usual) ** 2 - fit**2) / (2 * spread)
        since = since if evidence else when
        evidence = max(0, evidence + min(step, senses.MOST_EVIDENCE))
    if evidence < senses.ALARM / 3:
        seen = min(seen + 1, senses.MOST_OBSERVED)
        mean = usual + (fit - usual) / seen
        usual, variance = mean, variance + ((fit - usual) * (fit - mean) - variance) / seen
    if alarm := evidence > senses.ALARM:
        averages.changed_at[row], averages.boosts[row] = since, SCHEDULE.boost
        averages.history[row, :2], seen, evidence = senses.VISITS_AFTER, 0, 0
    averages.fits[row] = usual, variance, seen, when, evidence, since
    return alarm


@pytest.mark.parametrize("seed", range(3))
def test_the_test_for_a_change_of_sense_matches_the_reference(seed):
    rng, first, now, gap = np.random.default_rng(seed), 10_000, 70_000, 1500
    averages, (rows, boosts) = random_averages(rng), random_batch(rng, 3000)
    averages.fits[::2, :3] = 0.4, 0.01, 50  # these used to fit their contexts, and no longer do
    typical = rng.normal(0, 0.02, DIM).astype(np.float32)
    wanted, directions, alarms = copy_of(averages), unit(averages.vectors), 0
    for places in sentences(rows):
        for p in places:
            row, when = rows[p], first + (now - first) * p / len(rows)
            context = [rows[q] for q in places if abs(q - p) <= senses.REACH and rows[q] != row]
            is_due = when - wanted.fits[row, senses.OBSERVED_AT] >= gap
            if is_due and context and boosts[p] > 0 and wanted.history[row, 0] >= 200:
                fit = directions[row] @ (directions[context].mean(axis=0) - typical)
                alarms += observe(wanted, row, float(fit), when)

    changed = senses.detect_changes(averages, SCHEDULE, typical, rows, boosts, first, now, gap)

    assert changed == alarms > 0
    assert_same(averages, wanted)
