"""A young stream is replayed for as long as that helps."""

import random

import numpy as np
import pytest

from streamw2v.arrays import unit
from streamw2v.model.layout import END, GONE
from streamw2v.model.replay import HOLD_OUT_EVERY, Replay
from streamw2v.model.worker import Worker
from streamw2v.model.youth import TINY_PASSES, Youth
from streamw2v.settings import Settings
from tests.support.learning import new_model, reopened, topic_lines


def noisy_sessions(count=2000, groups=30, items=40):
    """Half of a session's items are from its own group."""
    rng, sessions = random.Random(0), []
    for _ in range(count):
        home = rng.randrange(groups)
        drawn = [home if rng.random() < 0.5 else rng.randrange(groups) for _ in range(20)]
        sessions.append([f"{group}-{rng.randrange(items)}" for group in drawn])
    return sessions


def purity(words, matrix):
    groups, cosines = (
        np.array([word.split("-")[0] for word in words]),
        unit(matrix) @ unit(matrix).T,
    )
    return np.mean(groups[np.argsort(-cosines)[:, 1:11]] == groups[:, None])


def passes(model):
    return model.progress.tokens_trained / model.progress.tokens_read


@pytest.mark.parametrize("options", [{}, {"sessions": True}, {"sessions": True, "threads": 4}])
def test_noise_is_not_learned_by_heart(options):
    model = new_model(**options).train(noisy_sessions())
    assert purity(model.wv.index_to_key, model.wv.vectors) > 0.9
    assert passes(model) < 20


def test_small_sessions_are_as_pure_as_gensims():
    Word2Vec = pytest.importorskip("gensim.models").Word2Vec
    sessions = noisy_sessions(items=30)
    ours, theirs = new_model(sessions=True).train(sessions).wv, Word2Vec(sessions, sg=1).wv
    assert purity(ours.index_to_key, ours.vectors) >= purity(theirs.index_to_key, theirs.vectors)


def test_a_stream_that_stays_predictable_gets_all_its_passes():
    assert passes(new_model().train(topic_lines(1000))) == pytest.approx(TINY_PASSES, rel=0.02)


def test_a_restart_does_not_replay_an_over_trained_stream_again(tmp_path):
    model = new_model().train(noisy_sessions())
    assert passes(reopened(model, tmp_path).train([])) == passes(model)


def test_the_loss_is_measured_while_no_thread_trains(monkeypatch):
    training, measure = [], Worker.loss_of

    def loss_of(worker, ids):
        training.append(worker._threads())
        return measure(worker, ids)

    monkeypatch.setattr(Worker, "loss_of", loss_of)
    new_model(threads=4).train(topic_lines(3000))
    assert len(training) > 10 and not any(training)


def test_an_over_trained_stream_is_checked_again_once_it_has_grown():
    replay, losses = Replay(may_hold_out=True), [2.8, 2.0, 2.4]
    youth = Youth(Settings(), replay)
    wanted = []
    for replay.written in (50_000, 51_000, 60_000):
        if youth.wanted(replay.written, 300_000) > 0:
            youth.check(300_000, lambda _: losses.pop(0))
        wanted.append(youth.wanted(replay.written, 300_000) > 0)
    assert wanted == [False, False, True]
    assert not losses


def test_measuring_the_loss_changes_nothing():
    model = new_model().train(topic_lines(1000))
    state = {name: array.copy() for name, array in model._model.state().items()}
    assert model._engine.workers[0].loss_of(model._model.replay.probes(held_out=True)) > 0
    for name, array in model._model.state().items():
        assert np.array_equal(array, state[name]), name


@pytest.mark.parametrize(("size", "holds_out"), [(1000, False), (10_000, True)])
def test_only_the_tokens_that_are_probed_are_held_out(size, holds_out):
    replay = Replay(may_hold_out=True)
    replay.restore({"replay": np.arange(size), "replay_written": [size]})
    excerpts = replay.plan(500 * size, evenly=True)
    ids = np.empty(replay.size(excerpts), np.int32)
    replay.gather(excerpts, 1, size, ids)
    missing = set(range(size)) - set(ids.tolist())
    assert missing == set(range(0, size, HOLD_OUT_EVERY) if holds_out else ())
    if holds_out:
        held, replayed = ({*replay.probes(kind).tolist()} - {END, GONE} for kind in (True, False))
        assert {token for token in held if token >= 0} <= missing
        assert max(held) > 0.9 * size and not replayed & missing
