"""The driver's side of a round: adds the workers' updates to the model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, lengths, reserve
from streamw2v.cluster import deltas
from streamw2v.cluster.combining import Sums, add_merged, blend_averages, curvature_of, take_shares
from streamw2v.cluster.counting import CountMerger
from streamw2v.cluster.deltas import where
from streamw2v.cluster.messages import Update
from streamw2v.cluster.pairs import add_pairs
from streamw2v.model.averaging import horizon_at
from streamw2v.model.model import Model
from streamw2v.native.kernel import interpreted

# The logistic slope summed over a context word's targets is about a third of this. But both sides
# of a pair mend the same error, and a word's own contexts are more alike than a sample.
PAIR_SLOPE = 0.9
PARTNERS = 1024  # rows that are sampled for a curvature


class Contribution(NamedTuple):
    update: Update
    scales: Array | None = None  # of its change to each of the driver's rows, if it came late


class Merger:
    def __init__(self, model: Model) -> None:
        self._model, self.counts = model, CountMerger(model)
        shape = model.weights.matrices.inputs.shape
        self._sums = Sums(reserve(shape, np.float32), reserve(shape[0], np.float32))
        self._rng = np.random.default_rng(model.settings.seed)

    def merge(self, contributions: Sequence[Contribution], rate: float) -> list[Array | None]:
        """Exclusive. Returns for each the counts of its pairs, if the model learns phrases."""
        model, updates = self._model, [each.update for each in contributions]
        self.counts.add(updates)
        if len(model.rows):
            rows = [self._rows_of(update) for update in updates]
            self._merge_changes(contributions, rows, rate)
            if not model.progress.pretrained:
                model.weights.recentre(len(model.rows))
            self._merge_visits(updates, rows)
            self._merge_averages(updates, rows)
        if losses := [u.loss for u in updates if u.loss and u.progress["tokens_read"]]:
            model.progress.loss = float(np.mean(losses))
        model.progress.learning_rate = rate
        model.changes += 1
        pairs = model.counter.pairs
        return [add_pairs(pairs, *u.pairs) if pairs and u.pairs else None for u in updates]

    def _rows_of(self, update: Update) -> Array:
        """Negative for a word that has a row only on its worker."""
        lexicon = self._model.lexicon
        ids = lexicon.look_up(update.row_keys).ids
        return np.where(ids >= 0, lexicon.entries.row_of[ids.clip(0)], ids)

    def _merge_changes(
        self, contributions: Sequence[Contribution], all_rows: Sequence[Array], rate: float
    ) -> None:
        model, size, settings = self._model, len(self._model.rows), self._model.settings
        visits, squares = np.zeros((2, size + 1), np.float32)  # the last is for words with no row
        for (update, _), rows in zip(contributions, all_rows, strict=True):
            rows, own = rows.clip(-1), update.visits.astype(np.float32)
            visits[rows] += own
            squares[rows] += own * own
        workers = visits * visits / np.maximum(squares, 1)  # as if they had equal shares
        contexts = 2 * settings.window if settings.fixed_window else settings.window + 1
        pairs = 1 if settings.architecture == "cbow" else contexts
        work = visits[:size] * np.float32(rate * pairs * PAIR_SLOPE)
        inputs, outputs, _ = model.weights.matrices
        sample = self._sample()
        of_inputs, of_outputs = (curvature_of(m[sample], settings.dim) for m in (outputs, inputs))
        for name, matrix in deltas.trained_matrices(model.weights).items():
            for (update, scales), rows in zip(contributions, all_rows, strict=True):
                places, values = update.changes[name]
                rows = rows[places]
                scale = np.ones(len(rows), np.float32) if scales is None else scales[rows.clip(0)]
                deltas.accumulate(*self._sums, rows, values, scale)
            rows = where(self._sums.squares[:size] != 0)
            if matrix is inputs:
                boosted = work * model.weights.averages.boosts[:size]
                add_merged(matrix, self._sums, rows, boosted, workers, of_inputs)
            else:
                add_merged(matrix, self._sums, rows, work, workers, of_outputs)

    def _sample(self) -> Array:
        """Rows, about as often as they are trained."""
        chances = np.cumsum(
            np.maximum(self._model.lexicon.weights(self._model.rows.ids), 0) ** 0.75
        )
        rows: Array = chances.searchsorted(self._rng.random(PARTNERS) * chances[-1])
        return rows

    def _merge_visits(self, updates: Sequence[Update], all_rows: Sequence[Array]) -> None:
        averages, now = self._model.weights.averages, self._model.progress.tokens_kept
        for update, rows in zip(updates, all_rows, strict=True):
            chosen = where((rows >= 0) & (update.visits != 0) & ~update.has_new_sense)
            rows = rows[chosen]
            averages.history[rows, 0] += update.visits[chosen]
            old = averages.boosts[rows]  # each moves towards 1, and stops there
            new = old + update.boosts[chosen]
            averages.boosts[rows] = new.clip(np.minimum(old, 1), np.maximum(old, 1))
        for update, rows in zip(updates, all_rows, strict=True):
            chosen = where((rows >= 0) & update.has_new_sense)
            rows = rows[chosen]
            averages.history[rows, 0], averages.history[rows, 1] = update.visits[chosen], 0
            averages.boosts[rows], averages.changed_at[rows] = update.boosts[chosen], now
            averages.fits[rows] = 0

    def _merge_averages(self, updates: Sequence[Update], all_rows: Sequence[Array]) -> None:
        """As after a batch on one machine, which has one sample of the row to add.

        A round that is as long as the average's span would leave only that sample in it. So the
        longer the round, the more the workers' own averages take its place.
        """
        weights, size = self._model.weights, len(self._model.rows)
        averages, now = weights.averages, self._model.progress.tokens_kept
        horizon = interpreted(horizon_at)(weights.schedule, now)
        trust = min(1.0, sum(update.progress["tokens_kept"] for update in updates) / horizon)
        is_visited = np.zeros(size + 1, np.bool_)
        for update, own in zip(updates, all_rows, strict=True):
            is_visited[own[update.visits != 0].clip(-1)] = True
        rows = where(is_visited[:size])
        shares = np.empty(len(rows), np.float32)
        take_shares(averages.history, rows, weights.schedule, now, shares)
        for name, matrix in deltas.averaged_matrices(weights).items():
            totals = np.zeros(size + 1, np.float32)
            for update, own in zip(updates, all_rows, strict=True):
                places, values = update.averages[name]
                scales = update.visits[places].astype(np.float32)
                own = np.where(scales != 0, own[places], -1).clip(-1)
                deltas.accumulate(*self._sums, own, values, scales)
                totals[own] += scales
            is_input = matrix is averages.vectors
            merged = weights.matrices.inputs if is_input else weights.matrices.outputs
            centre = weights.centre * is_input
            blend_averages(matrix, merged, centre, self._sums, rows, totals, trust, shares)
        averages.norms[rows] = lengths(averages.vectors[rows])
