import os
import subprocess
import sys

import numpy as np
import pytest

from streamw2v.model.layout import END
from streamw2v.model.model import Model
from streamw2v.model.sgd import NOISE_SPACING, Batch
from streamw2v.model.worker import Worker
from streamw2v.settings import Settings
from tests.support import reference

WORDS, RATE = 40, 2e-3
SENTENCES = [list(range(23)), [5], [30, 31], [7, 8, 7, 9, 35]]


def test_reference_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    both = [rng.normal(size=(3, 4)), rng.normal(size=(6, 4))]
    rest = np.array([1, 0, 0, 0, 0, 0]), rng.normal(size=6)
    for matrix, gradient in zip(both, reference.gradients(*both, *rest), strict=True):
        for at in np.ndindex(matrix.shape):
            matrix[at] += 1e-6
            above = reference.loss(*both, *rest)
            matrix[at] -= 2e-6
            below = reference.loss(*both, *rest)
            matrix[at] += 1e-6
            assert (above - below) / 2e-6 == pytest.approx(gradient[at], abs=1e-6)


def reference_pass(model, weights, batch, draws, rate):
    settings, reach, p = model.settings, model.settings.window, 0
    inputs, outputs, nodes = weights
    for sentence in SENTENCES:
        for i, centre in enumerate(sentence if len(sentence) > 1 else ()):
            reach = reach - 1 if reach > 1 and not settings.fixed_window else settings.window
            near = [j for j in range(len(sentence)) if 0 < abs(j - i) <= reach]
            if settings.sessions:
                is_new = batch.boosts[p:] >= 0
                near = [j for j in near if (is_new[i] or is_new[j]) and sentence[j] != centre]
            else:
                near = [j for j in near if batch.boosts[p + j] >= 0]  # the others are only targets
            if not near:
                continue
            boosts = batch.boosts[p + np.array(near)]
            context = inputs, [sentence[j] for j in near], np.maximum(boosts, -1 - boosts)
            signs = np.ones((len(near), inputs.shape[1]))
            signs[np.array(near) > i, : settings.directed_dims] = -1
            how = rate, settings.architecture == "cbow", signs
            if settings.uses_tree:
                path = reference.path(model.tree.links.parents, centre)
                reference.step(*context, nodes, *path, 0, *how)
            if settings.uses_noise:
                k = np.arange(settings.negative)
                noise = batch.noise[(p + i + k // draws * NOISE_SPACING) * draws + k % draws]
                targets = [centre, *(noise if settings.loss == "nce" else noise[noise != centre])]
                offsets = model.weights.log_odds[targets] * (settings.loss == "nce")
                labels = np.arange(len(targets)) == 0
                reference.step(*context, outputs, targets, labels, offsets, *how)
        p += len(sentence) + 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dim": 1, "negative": 1, "window": 1},
        {"dim": 37, "negative": 17, "window": 12, "fixed_window": True},
        {"dim": 450, "negative": 2},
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
    rng, model = np.random.default_rng(1), Model(Settings(max_vocab=WORDS, **options))
    dim, worker = model.settings.dim, Worker(model)
    matrices = [matrix[:WORDS] for matrix in model.weights.matrices]
    for matrix in matrices:
        matrix[:, :dim] = rng.normal(0, 1.2 * dim**-0.25, (len(matrix), dim))
    if model.settings.uses_tree:
        model.tree.attach(np.arange(WORDS, dtype=np.int32), 1.3 ** np.arange(WORDS))
    model.weights.log_odds[:WORDS] = rng.normal(size=WORDS)
    rows = [row for sentence in SENTENCES for row in (*sentence, END)]
    boosts = rng.uniform(1, 3, len(rows)).astype(np.float32)
    batch = Batch(
        *[np.array(rows + [END] * 50, np.int32)] * 2,
        np.where(np.arange(len(rows)) % 9 >= 7, -1 - boosts, boosts),
        rng.integers(0, WORDS, 2000, np.int32),
        np.array([len(rows), len(rows)]),
    )
    before = [matrix.astype(np.float64) for matrix in matrices]
    expected = [matrix.copy() for matrix in before]
    rate = RATE / 4 if dim > 400 else RATE
    reference_pass(model, expected, batch, worker.draws, rate)

    worker.descend(batch, rate)

    for old, wanted, got in zip(before, expected, matrices, strict=True):
        change = got - old
        assert np.linalg.norm(change - (wanted - old)) <= 0.05 * np.linalg.norm(wanted - old)
        assert not got[:, dim:].any()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize("cpu", ["haswell", "generic"])
def test_kernel_matches_reference_with_narrower_registers(cpu):
    tests = f"{__file__}::test_kernel_matches_reference"
    command = [sys.executable, "-m", "pytest", "-q", tests, "-k", "default or 37 or cbow-hs+ns"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": cpu}, capture_output=True)
    assert b"4 passed" in done.stdout, done.stdout.decode()


def test_items_a_gap_apart_are_paired_once_in_so_many_times():
    window, size = 6, 30_000
    worker = Worker(Model(Settings(sessions=True, window=window, max_vocab=WORDS)))
    rows = np.append(np.arange(size) % WORDS, [END] * 50).astype(np.int32)
    noise, length = np.zeros(2 * size, np.int32), np.array([size, size])
    batch = Batch(rows, rows, np.ones(len(rows), np.float32), noise, length, loss_every=1)
    _, pairs = worker.descend(batch, RATE)
    assert pairs / size == pytest.approx(2 * sum(1 / gap for gap in range(1, window + 1)), rel=0.02)
