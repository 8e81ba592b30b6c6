import os
import random
from itertools import count

import pytest

from streamw2v import UsageError, Word2Vec
from streamw2v.model import counter
from tests.support.learning import (
    counts,
    new_model,
    purity,
    reopened,
    stored,
    topic_lines,
    zipf_lines,
)

pytestmark = pytest.mark.usefixtures("brief_youth")


def test_sightings_add_up_over_runs(tmp_path):
    model = new_model()
    for _ in range(5):
        assert "rare" not in counts(model)
        model = reopened(model.train([*topic_lines(20), "cata rare catb"]), tmp_path)
    assert counts(model)["rare"] == 5
    assert "rare" in model


def test_replay_counts_nothing():
    model = new_model().train([*topic_lines(200), "cata secret catb"])
    assert model.progress.tokens_trained > 10 * model.progress.tokens_read
    assert model.progress.tokens_read == 2003 == sum(counts(model).values()) + 1
    assert "secret" not in counts(model)


def test_a_word_with_no_context_has_no_vector():
    model = new_model().train([*topic_lines(100), *["lonely"] * 9])
    assert counts(model)["lonely"] == 9
    assert "lonely" not in model
    assert "lonely" not in dict(model.most_similar("cata", topn=100))


@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_a_word_that_turns_frequent_late_enters_a_full_vocabulary(loss):
    model = new_model(max_vocab=1000, replay=0, loss=loss).train(zipf_lines(40_000, 20_000))
    assert len(model) > 990
    model.train(line + " late" for line in zipf_lines(300, 20_000, seed=1))
    assert "late" in model
    assert "w1" in model
    assert len(counts(model)) == 1000


def test_a_lighter_candidate_evicts_nothing():
    model = new_model(max_vocab=48).train(topic_lines(500))
    before = counts(model)
    assert counts(model.train(["light weight"] * 20)) == before


def test_the_next_owner_of_a_row_starts_clean():
    model = new_model(max_vocab=50, replay=0).train(topic_lines(2000) + ["old cata"] * 6)
    model.train(["other catb"] * 50)
    row = stored(model).row("old")
    model.train(["new"] * 100)
    inner = model._model
    assert stored(model).words[row] == "new"
    assert "old" not in model
    assert "new" not in model  # it has had no context
    assert not inner.weights.averages.vectors[row].any()
    assert not inner.weights.matrices.outputs[row].any()
    assert inner.weights.averages.boosts[row] > 1


def test_weights_age_and_counts_do_not():
    model = new_model(max_vocab=49, replay=0, sample=0).train(["early cata"] * 1000)
    model.train(topic_lines(1000) * 100)
    assert counts(model)["early"] == 1000
    assert "later" in model.train(["later cata"] * 200)
    assert "early" not in model


@pytest.mark.parametrize("sightings", [1, 10])
def test_endless_ids_fill_no_table_and_evict_no_trained_word(monkeypatch, sightings):
    monkeypatch.setattr(counter, "MOST_CANDIDATES", 2000)
    model, ids = new_model(max_vocab=500, phrases=True, batch_words=2000, replay=1), count()
    for seed in range(6):
        lines = topic_lines(1000, seed=seed)
        lines += [f"id{next(ids)} id{next(ids)}" for _ in range(2000 // sightings)] * sightings
        random.Random(seed).shuffle(lines)
        model.train(lines * 1 + [f"x{next(ids)}" for _ in range(2000)])
        assert len(model._model.lexicon) < 500 + 2000 + 2000
    assert purity(model) > 0.95
    assert sum(n for word, n in counts(model).items() if word[0] in "cls") == 60_000


@pytest.mark.parametrize("start", [2**24, 2**31, 2**32])
def test_counters_pass_powers_of_two_exactly(tmp_path, start):
    model = new_model().train(topic_lines(500))
    inner, loss = model._model, model.progress.loss
    inner.lexicon.entries.counts[:48] = inner.progress.tokens_read = start - 10
    inner.progress.tokens_kept = start - 10
    inner.weights.averages.history[:48, :2] = inner.progress.tokens_trained = start - 10
    lines = topic_lines(2000, seed=1)
    model = reopened(reopened(model, tmp_path, sample=0).train(lines), tmp_path)
    assert model.progress.tokens_read == start - 10 + 20_000
    assert counts(model)["cata"] == start - 10 + " ".join(lines).count("cata")
    assert 0 < model.progress.loss < loss
    assert purity(model) > 0.95


def test_growth_eviction_and_resuming_stay_in_bounds(cli, tmp_path):
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    options = ["--tokenizer", "whitespace", "--loss", "hs+ns", "--phrases", "--threads", 4]
    options += ["--min-count", 1, "--max-vocab", 90_000, "--batch-words", 5000, "--replay", 0]
    for run in range(2):
        lines = (f"new york n{run}_{i} n{run}_{i} m{i % 999}" for i in range(70_000))
        cli("train", *options, stdin="\n".join(lines), env=env)
    cli("train", "--replay", 1, stdin="m1 m2 m3\n" * 9, env=env)
    cli("forget", "m5", env=env)
    assert len(counts(Word2Vec.load(tmp_path / "streamw2v-model"))) == 90_000 - 1


def test_after_min_count_is_lowered_the_earlier_sightings_count(tmp_path):
    model = new_model(min_count=500).train(lines := topic_lines(300))
    assert not counts(model)
    model = reopened(model, tmp_path, min_count=50).train(more := topic_lines(40, seed=1))
    assert counts(model)["cata"] == " ".join(lines + more).count("cata")
    assert purity(model) > 0.95


def test_a_cap_below_the_trees_size_is_refused(tmp_path):
    model = new_model(loss="hs", replay=0).train(topic_lines(100))
    model.forget("cata", "catb", "catc")
    with pytest.raises(UsageError, match="--max-vocab"):
        reopened(model, tmp_path, max_vocab=45)


def test_more_words_than_rows_fill_the_vocabulary_however_evenly_they_come(monkeypatch):
    monkeypatch.setattr(counter, "MOST_CANDIDATES", 10_000)
    lines = [" ".join(f"w{i}" for i in range(first, first + 10)) for first in range(0, 11_000, 10)]
    model = new_model(replay=0, batch_words=500, sample=0).train(lines * 6)
    assert len(model) > 9900
