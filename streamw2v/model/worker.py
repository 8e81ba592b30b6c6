"""Trains mini-batches. Each thread has one worker, and all write to the weights without locks."""

from collections.abc import Callable

import numpy as np

from streamw2v.arrays import Array, reserve, unit
from streamw2v.model.averaging import update_averages
from streamw2v.model.hot_rows import HOT_ROWS, HotRows
from streamw2v.model.model import Model
from streamw2v.model.plan import Plan
from streamw2v.model.sampling import sample_batch
from streamw2v.model.senses import detect_changes
from streamw2v.model.sgd.loop import STRETCH, trainer
from streamw2v.model.sgd.paths import new_paths
from streamw2v.model.sgd.state import Batch, new_scratch
from streamw2v.model.tables import Tables
from streamw2v.native.kernel import specialized

WORTH_COPYING = 5000  # tokens in a batch, from which its thread gets its own hot rows
TYPICAL_SAMPLE = 512  # words of a batch that stand for any context
MEASURING_RATE = 1e-20  # the loss is read from the gradients, so it cannot be 0
OBSERVATION_GAPS = (4000, 20_000)  # tokens between looks at a word's fit: a 500th of the stream


class Worker:
    """`threads()` says how many threads are training at the moment."""

    def __init__(
        self, model: Model, number: int = 0, threads: Callable[[], int] = lambda: 1
    ) -> None:
        self._model, self._weights, settings = model, model.weights, model.settings
        self._threads = threads
        self._sgd = specialized(
            trainer,
            dim=settings.dim, cbow=int(settings.architecture == "cbow"), tree=settings.uses_tree,
            negative=settings.negative * settings.uses_noise, nce=settings.loss == "nce",
            sessions=settings.sessions, directed=settings.directed_dims,
        )  # fmt: skip
        self._scratch = new_scratch(settings.dim, settings.window)
        inputs, outputs, nodes = model.weights.matrices
        odds = model.weights.log_odds[: None if settings.loss == "nce" else 0, None]
        own = settings.max_vocab + number * HOT_ROWS
        self._hot_rows = HotRows([inputs, outputs, odds], own)
        self._hot_nodes = HotRows([nodes], own)
        traced = (2 * STRETCH + 2 * settings.window) * settings.uses_tree
        self._paths = new_paths(traced, self._hot_nodes.places)
        self._tally = reserve(settings.max_vocab, np.int32)

    def train(self, plan: Plan) -> None:
        if not plan.rows:
            return
        tables = plan.tables or self._model.build_tables(plan)
        ids, ages = self.gather(plan)
        batch = self.sample(plan, tables, ids, ages)
        if plan.is_new and plan.replays and self._detect_changes(plan, batch):
            batch = self.sample(plan, tables, ids, ages)  # without those words' old occurrences
        if self._threads() > 1 and len(ids) >= WORTH_COPYING:
            with (
                self._hot_rows.copied(tables.hot_rows, self._threads),
                self._hot_nodes.copied(self._model.hot_nodes, self._threads),
            ):
                places, noise = map(self._hot_rows.redirected, (batch.rows, batch.noise))
                loss = self.descend(batch._replace(places=places, noise=noise), plan.rate)
        else:
            loss = self.descend(batch, plan.rate)
        if plan.is_new:
            self._model.note_loss(*loss)
        self.average(batch, plan.now)

    def loss_of(self, ids: Array) -> float:
        """The loss per prediction, without learning. Call this between blocks."""
        plan = self._model.probe(ids)
        batch = self.sample(plan, plan.tables or self._model.build_tables(plan), *self.gather(plan))
        total, predictions = self.descend(batch._replace(loss_every=1), MEASURING_RATE)
        return total / max(predictions, 1)

    def gather(self, plan: Plan) -> tuple[Array, Array]:
        """The plan's ids and then the replayed ones; and how many tokens ago those were read."""
        replay = self._model.replay
        ids = np.empty(len(plan.ids) + replay.size(plan.excerpts), np.int32)
        ids[: len(plan.ids)] = plan.ids
        known = len(plan.entries.row_of)
        return ids, replay.gather(plan.excerpts, plan.seed + 2, known, ids[len(plan.ids) :])

    def sample(self, plan: Plan, tables: Tables, ids: Array, ages: Array) -> Batch:
        return sample_batch(self._model.settings, plan, tables, self._weights.averages, ids, ages)

    def descend(self, batch: Batch, rate: float) -> tuple[float, float]:
        """SGD. Returns the loss on a sample of the new text, and the predictions in it."""
        weights, links, scratch = self._weights, self._model.tree.links, self._scratch
        (loss := scratch.step.loss).fill(0)
        paths = self._paths._replace(hot=self._hot_nodes.rows)
        self._sgd(weights.matrices, weights.log_odds, links, paths, batch, scratch, rate)
        return float(loss[0]), float(loss[1])

    def average(self, batch: Batch, now: int) -> None:
        weights, rows = self._weights, batch.rows
        touched, shares = np.empty_like(rows), np.empty(len(rows), np.float32)
        update_averages(
            weights.matrices.inputs, weights.matrices.outputs, weights.centre, weights.averages,
            weights.schedule, self._model.settings.sessions, now,
            rows, batch.boosts, self._tally, touched, shares,
        )  # fmt: skip

    def _detect_changes(self, plan: Plan, batch: Batch) -> int:
        """How many words have just changed sense. Replay would hold those to the old one."""
        averages, rows = self._weights.averages, batch.rows[: batch.new]
        some = batch.rows[:: len(batch.rows) // TYPICAL_SAMPLE + 1]
        if not len(some := some[some >= 0]):
            return 0
        typical, schedule = unit(averages.vectors[some]).mean(axis=0), self._weights.schedule
        first = plan.now - len(plan.ids)
        gap = min(max(plan.now // 500, OBSERVATION_GAPS[0]), OBSERVATION_GAPS[1])
        return detect_changes(averages, schedule, typical, rows, batch.boosts, first, plan.now, gap)
