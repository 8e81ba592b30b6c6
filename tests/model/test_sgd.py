import os
import subprocess
import sys

import numpy as np
import pytest

from streamw2v.model.layout import END
from streamw2v.model.model import Model
from streamw2v.model.sgd.state import TILE, Batch
from streamw2v.model.sgd.windows import count_neighbours, pattern_at, window_patterns
from streamw2v.model.worker import Worker
from streamw2v.native.kernel import interpreted
from streamw2v.settings import Settings
from tests.support import reference
from tests.support.learning import new_model, purity, topic_lines

WORDS, RATE, SEED = 40, 2e-5, 12345
WIDE = {"dim": 37, "negative": 17, "window": 12, "fixed_window": True}
SENTENCES = [list(range(23)), [5], [30, 31], [7, 8, 7, 9, 35], list(range(39, 0, -1))]


def test_reference_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    both = [rng.normal(size=(3, 4)), rng.normal(size=(6, 4))]
    rest = np.array([1, 0, 0, 0, 0, 0]), rng.normal(size=6), rng.random(6)
    for matrix, gradient in zip(both, reference.gradients(*both, *rest), strict=True):
        for at in np.ndindex(matrix.shape):
            matrix[at] += 1e-6
            above = reference.loss(*both, *rest)
            matrix[at] -= 2e-6
            below = reference.loss(*both, *rest)
            matrix[at] += 1e-6
            assert (above - below) / 2e-6 == pytest.approx(gradient[at], abs=1e-6)


def batch_of(worker, rows, boosts, noise, **options):
    settings, rows = worker._model.settings, np.array(rows, np.int32)
    windows = window_patterns(settings.window, settings.sessions, settings.fixed_window)
    neighbours = np.empty((len(rows), 2), np.int32)
    count_neighbours(rows, windows, SEED, neighbours)
    boosts, noise = np.array(boosts, np.float32), np.array(noise, np.int32)
    return Batch(rows, rows, boosts, neighbours, windows, noise, len(rows), SEED, **options)


def window_at(batch, p):
    near = []
    for side, direction in enumerate((-1, 1)):
        gaps = batch.windows.gaps[interpreted(pattern_at)(SEED, p, side)]
        near += (p + direction * gaps[: batch.neighbours[p, side]]).tolist()
    return near


def reference_pass(model, weights, batch, noise, rate):
    """One prediction at a time, each with an equal share of all the `noise` words."""
    settings, (inputs, outputs, nodes) = model.settings, weights
    is_cbow, is_new, total = settings.architecture == "cbow", batch.boosts >= 0, np.zeros(2)

    def may_pair(input, target):
        if settings.sessions:
            return (is_new[input] or is_new[target]) and batch.rows[input] != batch.rows[target]
        return is_new[input]  # the others are only targets

    for p in range(len(batch.rows)):
        if is_cbow:
            predictions = [([i for i in window_at(batch, p) if may_pair(i, p)], p)]
        else:
            predictions = [([p], i) for i in window_at(batch, p) if may_pair(p, i)]
        for context, target in predictions:
            if not context:
                continue
            boosts, word = batch.boosts[context], batch.rows[target]
            signs = np.ones(inputs.shape[1])
            signs[: settings.directed_dims * (context[0] > target)] = -1
            given = inputs, batch.rows[context], np.maximum(boosts, -1 - boosts), signs, rate
            if settings.uses_tree:
                path = reference.path(model.tree.links.parents, word)
                total[0] += reference.step(*given, nodes, *path, 0, 1)
            if settings.uses_noise:
                targets, labels = [word, *noise], np.arange(1 + len(noise)) == 0
                offsets = model.weights.log_odds[targets] * (settings.loss == "nce")
                shares = np.where(labels, 1, settings.negative / len(noise))
                total[0] += reference.step(*given, outputs, targets, labels, offsets, shares)
            total[1] += 1
    return total


def random_model(words, **options):
    rng, model = np.random.default_rng(1), Model(Settings(max_vocab=words, **options))
    dim, matrices = model.settings.dim, [matrix[:words] for matrix in model.weights.matrices]
    for matrix in matrices:
        matrix[:, :dim] = rng.normal(0, 1.2 * dim**-0.25, (len(matrix), dim))
    if model.settings.uses_tree:
        model.tree.attach(np.arange(words, dtype=np.int32), 1.3 ** np.arange(words))
    model.weights.log_odds[:words] = rng.normal(size=words)
    return model, matrices, [matrix.astype(np.float64) for matrix in matrices]


def assert_like_reference(model, before, after, batch, noise, loss):
    expected = [matrix.copy() for matrix in before]
    assert loss == pytest.approx(reference_pass(model, expected, batch, noise, RATE), rel=0.02)
    for old, wanted, got in zip(before, expected, after, strict=True):
        assert np.linalg.norm(got - wanted) <= 0.04 * np.linalg.norm(wanted - old)
        assert not got[:, model.settings.dim :].any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dim": 1, "negative": 1, "window": 1},
        WIDE,
        {"sessions": True, "dim": 37, "window": 12, "fixed_window": True},
        {"sessions": True, "dim": 450, "loss": "hs+ns", "fixed_window": True},
        *(
            {"architecture": architecture, "loss": loss}
            for architecture in ("skipgram", "cbow")
            for loss in ("ns", "hs", "nce", "hs+ns")
            if (architecture, loss) != ("skipgram", "ns")
        ),
    ],
    ids=lambda options: "-".join(map(str, options.values())) or "default",
)
def test_kernel_matches_reference(options):
    model, matrices, before = random_model(WORDS, **options)
    worker, rows = Worker(model), [row for sentence in SENTENCES for row in (*sentence, END)]
    boosts = np.random.default_rng(2).uniform(1, 3, len(rows))
    boosts = np.where(np.arange(len(rows)) % 9 >= 7, -1 - boosts, boosts)
    noise = [3, 37, 8, 39]  # a step takes them in fours, so each gets these
    batch = batch_of(worker, rows, boosts, noise * 500, loss_every=1)
    loss = worker.descend(batch, RATE)
    assert_like_reference(model, before, matrices, batch, noise, loss)


@pytest.mark.parametrize("hot", [range(WORDS - 1), range(0, WORDS - 1, 3), [0]], ids=len)
def test_paths_are_whole_whichever_nodes_are_hot(hot):
    model, matrices, before = random_model(WORDS, architecture="cbow", loss="hs")
    worker, rows = Worker(model), [row for sentence in SENTENCES for row in (*sentence, END)]
    batch = batch_of(worker, rows, np.ones(len(rows)), [], loss_every=1)
    with worker._hot_nodes.copied(np.array(hot), lambda: 1):
        loss = worker.descend(batch, RATE)
    assert_like_reference(model, before, matrices, batch, [], loss)


@pytest.mark.parametrize("options", [{}, WIDE | {"window": 1}], ids=["default", "37-17"])
def test_a_step_scores_as_many_noise_words_as_were_asked_for(options):
    model, matrices, before = random_model(300, **options)
    worker, noise = Worker(model), np.arange(100, 300)
    batch = batch_of(worker, [*range(29), END], np.ones(30), noise, loss_every=1)
    loss = worker.descend(batch, RATE)
    used = noise[(matrices[1][noise] != before[1][noise]).any(axis=1)]
    assert 0 <= len(used) - model.settings.negative * loss[1] / 29 < TILE
    assert_like_reference(model, before, matrices, batch, used, loss)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2"), ("generic", "")])
def test_kernel_matches_reference_with_narrower_registers(cpu, features):
    chosen = "default or 37-17 or cbow-hs+ns"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    done = subprocess.run(command, env=os.environ | target, capture_output=True)
    assert b"5 passed" in done.stdout, done.stdout.decode()


@pytest.mark.parametrize("line", [7, 12, 30])
@pytest.mark.parametrize(
    ("options", "chances"),
    [
        ({}, [1, 0.8, 0.6, 0.4, 0.2]),
        ({"window": 3, "fixed_window": True}, [1, 1, 1]),
        ({"window": 6, "sessions": True}, [1 / gap for gap in range(1, 7)]),
    ],
)
def test_each_gap_has_its_chance_wherever_in_a_line_it_starts(options, chances, line):
    lines, settings = 500, Settings(max_vocab=WORDS, **options)
    rows = [*range(line), END] * lines
    batch, seen = batch_of(Worker(Model(settings)), rows, [], []), np.zeros((line, line))
    for p in range(len(rows)):
        for near in window_at(batch, p):
            seen[rows[p], near - p + rows[p]] += 1 / lines  # past a line's end is an IndexError
    gaps = np.abs(np.arange(line) - np.arange(line)[:, None])
    assert seen == pytest.approx(np.array([0, *chances, *[0] * line])[gaps], abs=0.03)


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_a_word_that_fills_a_long_line_does_not_overshoot(architecture):
    model, matrices, before = random_model(WORDS, architecture=architecture)
    worker, noise = Worker(model), [0, 1, 2, 3]
    batch = batch_of(worker, [0] * 300 + [END], [3] * 301, noise * 500)
    worker.descend(batch, 0.025)
    reference_pass(model, before, batch, noise, 0.025)
    for wanted, got in zip(before[:2], matrices, strict=False):
        assert np.linalg.norm(got[0]) < 1.25 * np.linalg.norm(wanted[0])


@pytest.mark.usefixtures("brief_youth")
def test_many_noise_words_do_not_overshoot():
    model = new_model(negative=100, replay=0, sample=0).train(topic_lines(1000), total_words=10**4)
    assert np.linalg.norm(model._model.weights.matrices.inputs[:48], axis=1).max() < 10
    assert purity(model) > 0.95


@pytest.mark.usefixtures("brief_youth")
def test_a_high_rate_does_not_overshoot_at_the_top_of_the_tree():
    assert purity(new_model(loss="hs", alpha=0.1, sample=0).train(topic_lines(1000))) > 0.95
