"""The driver's side of a round: adds the workers' updates to the model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, lengths, reserve
from streamw2v.cluster import deltas
from streamw2v.cluster.deltas import where
from streamw2v.cluster.messages import Update
from streamw2v.cluster.pairs import add_pairs
from streamw2v.cluster.replica import MOST_REVISITED, revisit
from streamw2v.model.entries import CANDIDATE, WAITING, renumber
from streamw2v.model.model import Model


class Contribution(NamedTuple):
    update: Update
    scales: Array | None = None  # of its change to each of the driver's rows, if it came late


class Merger:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._sums = reserve(model.weights.matrices.inputs.shape, np.float32)
        self._squares = reserve(model.settings.max_vocab, np.float32)
        self._newcomers = np.empty(0, np.uint64)  # keys of words that were given rows here

    def unspelled(self, updates: Sequence[Update]) -> list[Array]:
        """For each update, the places of the tokens that these bring to --min-count as bare keys.

        Call this between blocks.
        """
        lexicon, bare, keys, counts = self._model.lexicon, [], [], []
        for update in updates:
            ids = lexicon.look_up(update.keys).ids
            bare.append(where((ids < 0) | (lexicon.entries.lengths[ids.clip(0)] == 0)))
            keys.append(update.keys[bare[-1]])
            counts.append(update.tally.counts[bare[-1]])
        distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
        ids = lexicon.look_up(distinct).ids
        totals = np.bincount(which, np.concatenate(counts), len(distinct))
        is_enough = totals + lexicon.entries.counts[ids.clip(0)] * (ids >= 0) >= self._min_count
        verdicts = np.split(is_enough[which], np.cumsum([len(places) for places in bare[:-1]], dtype=int))
        return [places[verdict] for places, verdict in zip(bare, verdicts, strict=True)]

    def merge(self, contributions: Sequence[Contribution]) -> list[Array | None]:
        """Exclusive. Returns for each the counts of its pairs, if the model learns phrases."""
        model, updates = self._model, [each.update for each in contributions]
        pairs = model.counter.pairs
        self._count(contributions)
        rows = [self._rows_of(update) for update in updates]
        self._merge_visits(updates, rows)
        for name, matrix in deltas.trained_matrices(model.weights).items():
            self._merge_changes(name, matrix, contributions, rows)
        for name, matrix in deltas.averaged_matrices(model.weights).items():
            self._merge_averages(name, matrix, updates, rows)
        if len(model.rows) and not model.progress.pretrained:
            model.weights.recentre(len(model.rows))
        losses = [u.loss for u in updates if u.loss is not None and u.progress["tokens_read"]]
        model.progress.loss = float(np.mean(losses)) if losses else model.progress.loss
        model.changes += 1
        return [add_pairs(pairs, *u.pairs) if pairs and u.pairs else None for u in updates]

    def revisit_untrained(self) -> None:
        """Between blocks. The driver's next plan then gives vectors to new words that lack them."""
        model, keys, self._newcomers = self._model, self._newcomers, self._newcomers[:0]
        ids = model.lexicon.look_up(keys).ids
        rows = model.lexicon.entries.row_of[ids[ids >= 0]]
        rows = rows[rows >= 0]
        revisit(model, model.rows.ids[rows[model.weights.averages.norms[rows] == 0]])

    @property
    def _min_count(self) -> int:
        return self._model.settings.min_count

    def _count(self, contributions: Sequence[Contribution]) -> None:
        model, lexicon, counted = self._model, self._model.lexicon, []
        halvings = model.counter.halvings
        model.counter.advance(sum(each.update.progress["tokens_kept"] for each in contributions))
        if model.counter.halvings != halvings:
            model.rows.reweigh()
        for update, _ in contributions:
            counted.append(ids := lexicon.identify(lexicon.look_up(update.keys), add=True))
            entries, (counts, weights, scores) = lexicon.entries, update.tally
            entries.counts[ids] += counts
            entries.aged[ids] += counts - weights
            entries.scores[ids[scores != 0]] = scores[scores != 0]
            if model.settings.replay:
                renumber(replay := update.replay.copy(), ids)
                model.replay.append(replay, entries)
            if model.sessions and update.sessions:
                model.sessions.merge(lexicon, update.sessions)
            for name, added in update.progress.items():
                setattr(model.progress, name, getattr(model.progress, name) + added)
            model.move_positions(update.positions)
        ids, entries = np.concatenate(counted), lexicon.entries
        ids = ids[(entries.row_of[ids] == CANDIDATE) & (entries.counts[ids] >= self._min_count)]
        earned = np.unique(ids[(lexicon.weights(ids) > model.rows.min_weight) & (entries.lengths[ids] > 0)])
        entries.row_of[earned] = WAITING
        self._newcomers = np.append(self._newcomers, entries.keys[earned])[-MOST_REVISITED:]
        model.admit(earned, trained=earned)  # each worker replays its own sightings of them
        model.upkeep()

    def _rows_of(self, update: Update) -> Array:
        """Negative for a word that has a row only on its worker."""
        lexicon = self._model.lexicon
        ids = lexicon.look_up(update.row_keys).ids
        return np.where(ids >= 0, lexicon.entries.row_of[ids.clip(0)], ids)

    def _merge_visits(self, updates: Sequence[Update], all_rows: Sequence[Array]) -> None:
        averages, now = self._model.weights.averages, self._model.progress.tokens_kept
        for update, rows in zip(updates, all_rows, strict=True):
            chosen = (rows >= 0) & (update.visits != 0) & ~update.has_new_sense
            rows = rows[chosen]
            averages.history[rows, 0] += update.visits[chosen]
            averages.history[rows, 1], averages.history[rows, 2] = averages.history[rows, 0], now
            old = averages.boosts[rows]  # each moves towards 1, and stops there
            new = old + update.boosts[chosen]
            averages.boosts[rows] = new.clip(np.minimum(old, 1), np.maximum(old, 1))
        for update, rows in zip(updates, all_rows, strict=True):
            chosen = (rows >= 0) & update.has_new_sense
            rows = rows[chosen]
            averages.history[rows, :2] = update.visits[chosen, None]
            averages.boosts[rows], averages.changed_at[rows] = update.boosts[chosen], now
            averages.fits[rows] = 0

    def _merge_changes(
        self, name: str, matrix: Array, contributions: Sequence[Contribution],
        all_rows: Sequence[Array],
    ) -> None:  # fmt: skip
        for (update, scales), rows in zip(contributions, all_rows, strict=True):
            places, values = update.changes[name]
            rows = rows[places]
            scale = np.ones(len(rows), np.float32) if scales is None else scales[rows.clip(0)]
            deltas.accumulate(self._sums, self._squares, rows, values, scale)
        rows = where(self._squares[: len(self._model.rows)] != 0)
        limits = self._limits(name, rows, contributions, all_rows)
        deltas.add_merged(matrix, self._sums, self._squares, rows, limits)

    def _limits(self, name, rows, contributions, all_rows):
        return np.ones(len(rows), np.float32)

    def _merge_averages(
        self, name: str, matrix: Array, updates: Sequence[Update], all_rows: Sequence[Array]
    ) -> None:
        """The mean of the workers' own, by their visits.

        An average of merged rows would get one sample in a round, which is too few in long ones.
        """
        totals = np.zeros(len(self._model.rows), np.float32)
        for update, rows in zip(updates, all_rows, strict=True):
            places, values = update.averages[name]
            rows, shares = rows[places], (1 + update.visits[places]).astype(np.float32)
            deltas.accumulate(self._sums, self._squares, rows, values, shares)
            totals[rows[rows >= 0]] += shares[rows >= 0]
        rows = where(totals)
        deltas.set_means(matrix, self._sums, self._squares, rows, totals[rows])
        if name == "vectors":
            self._model.weights.averages.norms[rows] = lengths(matrix[rows])
