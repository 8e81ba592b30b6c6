"""Trains mini-batches. Each thread has one worker, and all write to the weights without locks."""

import numpy as np

from streamw2v.kernels.layout import (
    MOST_INPUTS,
    NOISE_LOOKAHEAD,
    NOISE_SPACING,
    Batch,
    Scratch,
    reserve,
)
from streamw2v.kernels.native import Kernel
from streamw2v.training.model import Job, Model

NOISE_REUSE = 5

_subsample, _draw_noise = Kernel("sampling", "subsample"), Kernel("sampling", "draw_noise")
_settle = Kernel("averaging", "settle")


class Worker:
    def __init__(self, model: Model) -> None:
        self._model = model
        settings = model.settings
        self._negative = settings.negative * settings.uses_noise
        self._draws = max(1, -(-self._negative // NOISE_REUSE))
        self._sgd = Kernel(
            "sgd", "trainer",
            dim=settings.dim, cbow=settings.architecture == "cbow", tree=settings.uses_tree,
            negative=self._negative, nce=settings.loss == "nce", draws=self._draws,
        )  # fmt: skip
        stride, most = model.weights.matrices.inputs.shape[1], MOST_INPUTS + 2
        self._scratch = Scratch(
            *(reserve(most, kind) for kind in (np.int64, np.float32, np.int64, np.float32)),
            reserve(8 * most, np.float32),
            *reserve((3, stride), np.float32),
            loss=np.zeros(2),
        )
        self._tally = reserve(settings.max_vocab, np.int32)

    def train(self, job: Job) -> None:
        model, settings, weights = self._model, self._model.settings, self._model.weights
        if not len(model.rows) or (self._negative and not len(job.noise)):
            return
        # 1. Drop tokens that have no row, and thin out frequent words.
        room = len(job.ids) + settings.window + NOISE_LOOKAHEAD + 1
        rows, boosts = np.empty(room, np.int32), np.empty(room, np.float32)
        batch = Batch(rows, boosts, noise=rows[:0], length=np.empty(2, np.int64))
        n = _subsample(
            job.ids,
            job.fresh,
            job.row_of,
            model.rows.keep,
            weights.averages.boosts,
            job.seed,
            batch,
        )
        # 2. Draw the noise words.
        if self._negative:
            centres = n + NOISE_LOOKAHEAD + self._negative * NOISE_SPACING
            batch = batch._replace(noise=np.empty(centres * self._draws, np.int32))
            _draw_noise(job.noise, job.seed + 1, batch.noise)
        # 3. SGD.
        self._scratch.loss[:] = 0
        least_reach = settings.window if settings.fixed_window else 1
        self._sgd(
            weights.matrices, model.tree.links, model.rows.log_odds, batch, self._scratch,
            settings.window, least_reach, job.rate,
        )  # fmt: skip
        model.note_loss(*self._scratch.loss.tolist())
        # 4. Update the rates and published averages of the words that were trained.
        _settle(
            weights.matrices, weights.averages, weights.schedule, job.now,
            rows[: n + 1], self._tally, np.empty(n + 1, np.int32), boosts,
        )  # fmt: skip
