import numpy as np
import pytest
from scipy.stats import chisquare

from streamw2v.model.layout import END, GONE
from streamw2v.model.model import Model
from streamw2v.model.worker import Worker
from streamw2v.settings import Settings
from streamw2v.text.splitter import split

COUNTS = {"a": 40_000, "b": 6000, "c": 900, "d": 300, "e": 60, "f": 59}


def batch_of(model, text):
    """Counts `text`, and gives the batch that would be trained."""
    ids = model.count(model.counter.prepare(split(text.encode())))
    plan, worker = model.plan(ids, True, 0, 0.025), Worker(model)
    return worker.sample(plan, plan.tables or model.build_tables(plan), *worker.gather(plan))


def sampled(text, **settings):
    model = Model(Settings(replay=0, **settings))
    return model, batch_of(model, text)


def repeated(counts):
    return " ".join(word for word, count in counts.items() for _ in range(count))


def counts_by_row(model):
    return model.lexicon.entries.counts[model.rows.ids].astype(float)


@pytest.mark.parametrize("exponent", [-1, -0.5, 0, 0.75, 1])
def test_noise_follows_the_power_of_the_counts(exponent):
    model, batch = sampled(repeated(COUNTS) + " rare", ns_exponent=exponent, sample=0)
    drawn, wanted = np.bincount(batch.noise), counts_by_row(model) ** exponent
    assert len(drawn) == len(COUNTS)  # no empty row
    assert chisquare(drawn, wanted / wanted.sum() * drawn.sum()).pvalue > 1e-3


def test_subsampling_keeps_words_by_the_formula():
    model, batch = sampled(repeated(COUNTS), sample=2e-3)
    counts = counts_by_row(model)
    ratio = 2e-3 * counts.sum() / counts
    wanted = counts * np.minimum(np.sqrt(ratio) + ratio, 1)
    kept = np.bincount(batch.rows[batch.rows != END])
    assert (np.abs(kept - wanted) <= 3 * np.sqrt(wanted * (1 - wanted / counts))).all()


def test_tables_follow_the_counts():
    model, first = sampled(repeated({"a": 1000, "b": 1000}), ns_exponent=1)
    batch = batch_of(model, repeated({"b": 98_000}))
    assert np.mean(batch.noise == 1) > 0.95
    assert np.sum(batch.rows == 1) / 98_000 < np.sum(first.rows == 1) / 1000 / 2


def test_words_with_no_row_leave_no_gap_in_a_sentence():
    model, batch = sampled("a x b\na y b", min_count=2, sample=0)
    assert batch.rows[:-1].tolist() == [0, 1, END, 0, 1, END]
    assert model.counter.reread(model.counter.prepare(split(b"z a"))).tolist() == [GONE, 0, END]


def test_wide_windows_with_many_negatives_draw_a_bounded_number_of_noise_words():
    _, batch = sampled("a b " * 2000, window=1000, negative=1000, sample=0)
    assert 0 < batch.noise.nbytes < 20e6
