"""Trains mini-batches. Each thread has one worker, and all write to the weights without locks."""

from contextlib import ExitStack

import numpy as np

from streamw2v.arrays import reserve, unit
from streamw2v.model.averaging import settle as _settle
from streamw2v.model.hot_rows import HotRows
from streamw2v.model.layout import (
    HOT_ROWS,
    MOST_DEPTH,
    MOST_THREADS,
    NOISE_LOOKAHEAD,
    NOISE_SPACING,
    SLOTS,
    TRACED,
    Batch,
    Paths,
    Scratch,
)
from streamw2v.model.model import Job, Model
from streamw2v.model.sampling import draw_noise as _draw_noise
from streamw2v.model.sampling import redirect as _redirect
from streamw2v.model.sampling import subsample as _subsample
from streamw2v.model.senses import watch as _watch
from streamw2v.model.sgd import trainer
from streamw2v.native.kernel import specialized

NOISE_REUSE = 5  # centre words, too far apart to share a context, that use one noise word
WORTH_COPYING = 5000  # tokens in a batch, from which its thread gets its own hot rows
TYPICAL_SAMPLE = 512  # words of a batch that stand for any context
OBSERVATION_GAPS = (4000, 20_000)  # tokens between looks at a word's fit: a 500th of the stream


def make_workers(model: Model, threads: int) -> list["Worker"]:
    return [Worker(model, number) for number in range(min(threads, MOST_THREADS))]


class Worker:
    def __init__(self, model: Model, number: int = 0) -> None:
        self._model, self._weights, settings = model, model.weights, model.settings
        self._negative = settings.negative * settings.uses_noise
        self.draws = max(1, -(-self._negative // NOISE_REUSE))  # noise words for each centre
        self._sgd = specialized(
            trainer,
            dim=settings.dim, cbow=int(settings.architecture == "cbow"), tree=settings.uses_tree,
            negative=self._negative, nce=settings.loss == "nce", draws=self.draws,
        )  # fmt: skip
        stride, most = model.weights.matrices.inputs.shape[1], 2 * (settings.window + SLOTS)
        self._scratch = Scratch(
            inputs=np.zeros(most, np.int64),
            boosts=np.zeros(most, np.float32),
            targets=np.zeros(SLOTS, np.int64),
            offsets=reserve(2 * SLOTS, np.float32),  # these start on cache lines
            gradients=reserve(SLOTS * most, np.float32),
            mean=reserve(stride, np.float32),
            old_mean=reserve(stride, np.float32),
            loss=np.zeros(2),
        )
        inputs, outputs, nodes = model.weights.matrices
        own = settings.max_vocab + number * HOT_ROWS
        self._hot_rows = HotRows([inputs, outputs, model.rows.log_odds], own, model.gate)
        self._hot_nodes = HotRows([nodes], own, model.gate)
        words = TRACED + NOISE_LOOKAHEAD
        shapes = (words, MOST_DEPTH + SLOTS), words, words, (words, 2)
        room = [np.zeros(shape, np.int64) for shape in shapes]
        self._paths = Paths._make([*room, self._hot_nodes.places, reserve(stride, np.float32)])
        self._tally = reserve(settings.max_vocab, np.int32)

    def train(self, job: Job) -> None:
        if len(job.noise) or not self._negative:
            batch = self.sample(job)
            if job.is_new and self._model.settings.replay and self._notice_changes(job, batch):
                batch = self.sample(job)  # without those words' old occurrences
            with ExitStack() as stack:
                if self._model.gate.training > 1 and len(job.ids) >= WORTH_COPYING:
                    stack.enter_context(self._hot_rows.copied(job.hot_rows))
                    stack.enter_context(self._hot_nodes.copied(job.hot_nodes))
                    batch = batch._replace(places=np.empty_like(batch.rows))
                    _redirect(batch.rows, self._hot_rows.places, batch.places)
                    _redirect(batch.noise, self._hot_rows.places, batch.noise)
                loss = self.descend(batch, job.rate)
            if job.is_new:
                self._model.note_loss(*loss)
            self._update_averages(batch, job.now)

    def sample(self, job: Job) -> Batch:
        """Drops tokens that have no row, thins out frequent words, and draws the noise words."""
        room = len(job.ids) + self._model.settings.window + NOISE_LOOKAHEAD + 1
        rows, boosts = np.empty(room, np.int32), np.empty(room, np.float32)
        batch = Batch(rows, rows, boosts, noise=rows[:0], length=np.empty(2, np.int64))
        tables = job.row_of, self._model.rows.keep, self._weights.averages
        n = _subsample(job.ids, job.ages, job.now, *tables, job.seed, batch)
        rows = rows[: n + room - len(job.ids)]
        batch = batch._replace(rows=rows, places=rows)
        if self._negative:
            centres = n + NOISE_LOOKAHEAD + NOISE_REUSE * NOISE_SPACING
            batch = batch._replace(noise=np.empty(centres * self.draws, np.int32))
            _draw_noise(job.noise, job.seed + 1, batch.noise)
        return batch

    def descend(self, batch: Batch, rate: float) -> tuple[float, float]:
        """SGD. Returns the loss on a sample of the fresh text, and the predictions in it."""
        model, loss = self._model, self._scratch.loss
        window = model.settings.window
        least_reach = window if model.settings.fixed_window else 1
        loss[:] = 0
        tables = *self._weights.matrices, model.tree.links, self._paths, model.rows.log_odds
        self._sgd(*tables, batch, self._scratch, window, least_reach, rate)
        return float(loss[0]), float(loss[1])

    def _notice_changes(self, job: Job, batch: Batch) -> int:
        """Replay would hold a word to its old contexts. Returns how many words have left theirs."""
        averages, rows = self._weights.averages, batch.rows[: batch.length[1]]
        some = batch.rows[:: len(batch.rows) // TYPICAL_SAMPLE + 1]
        if not len(some := some[some >= 0]):
            return 0
        typical = unit(averages.vectors[some]).mean(axis=0)
        first = job.now - (len(job.ids) - len(job.ages))
        gap = min(max(job.now // 500, OBSERVATION_GAPS[0]), OBSERVATION_GAPS[1])
        return _watch(averages, self._weights.schedule, typical, rows, first, job.now, gap)

    def _update_averages(self, batch: Batch, now: int) -> None:
        weights, rows = self._weights, batch.rows[: batch.length[0] + 1]
        room = self._tally, np.empty_like(rows), np.empty(len(rows), np.float32)
        inputs = weights.matrices.inputs
        _settle(inputs, weights.centre, weights.averages, weights.schedule, now, rows, *room)
