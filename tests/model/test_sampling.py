import numpy as np
import pytest
from scipy.stats import chisquare

from streamw2v.model.layout import END, GONE
from streamw2v.model.model import Model
from streamw2v.model.worker import Worker
from streamw2v.settings import Settings
from streamw2v.text.splitter import split

COUNTS = {"a": 40_000, "b": 6000, "c": 900, "d": 300, "e": 60, "f": 59}


def sampled(text, **settings):
    """A model that has counted `text`, and the batch that it would train on."""
    model = Model(Settings(replay=0, **settings))
    job = model.job(model.count(split(text.encode())), True, 0, 0.025)
    return model, Worker(model).sample(job)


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
    kept = np.bincount(batch.rows[: batch.length[0] - 1])
    assert (np.abs(kept - wanted) <= 3 * np.sqrt(wanted * (1 - wanted / counts))).all()


def test_tables_follow_the_counts():
    model, _ = sampled(repeated({"a": 1000, "b": 1000}), ns_exponent=1)
    before = model.rows.keep[:2].copy()
    job = model.job(model.count(split(repeated({"b": 98_000}).encode())), True, 0, 0.025)
    assert np.mean(Worker(model).sample(job).noise == 1) > 0.95
    assert model.rows.keep[1] < before[1] / 2


def test_words_with_no_row_leave_no_gap_in_a_sentence():
    model, batch = sampled("a x b\na y b", min_count=2, sample=0)
    assert batch.rows[: batch.length[0]].tolist() == [0, 1, END, 0, 1, END]
    assert model.counter.look_up(split(b"z a")).tolist() == [GONE, 0, END]


def test_splitting_agrees_with_python_on_random_bytes():
    rng = np.random.default_rng(0)
    for length in (0, 1, 62, 63, 64, 65, 127, 128, 5000):
        weights = np.array([30, 30, 4, 4, 1, 1, 1]) / 71
        data = bytes(rng.choice(list(b"ab\xe4 \t\n\r"), length, p=weights).tolist())
        tokens = split(data)
        words, keys = data.split(), tokens.keys[tokens.keys != 0].tolist()
        assert tokens.total == len(words)
        assert len(set(zip(words, keys, strict=True))) == len(set(words)) == len(set(keys))
        assert len(tokens.keys) - tokens.total == sum(bool(s.split()) for s in data.splitlines())


def test_a_sentence_with_an_overlong_token_is_dropped_whole():
    tokens = split(b"a b\nc " + b"x" * 1025 + b" d\n" + b"y" * 1024)
    assert (tokens.total, tokens.dropped) == (3, 1)


def test_the_hash_never_changes():
    """Checkpoints hold keys, and forgotten words are known by nothing else."""
    assert split("word2vec 中文 a-token-of-more-than-16-bytes".encode()).keys.tolist() == [
        15474674466671948913,
        429862516757919440,
        4842835811563730995,
        0,
    ]
