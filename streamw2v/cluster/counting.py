"""Adds up the workers' counts in the driver's model, and gives out the rows that they earn."""

from collections.abc import Sequence

import numpy as np

from streamw2v.arrays import Array
from streamw2v.cluster.deltas import where
from streamw2v.cluster.messages import Update
from streamw2v.cluster.replica import MOST_REVISITED, revisit
from streamw2v.model.entries import CANDIDATE, WAITING, renumber
from streamw2v.model.layout import END
from streamw2v.model.model import Model
from streamw2v.model.replay import HOLD_OUT_EVERY, HOLD_OUT_WITHIN

LEAST_WEIGHT = 0.5  # a token with less has only come from robots
WORTH_ALIGNING = 1000  # tokens


class CountMerger:
    def __init__(self, model: Model) -> None:
        self._model, self._lexicon = model, model.lexicon
        self._newcomers = np.empty(0, np.uint64)  # keys of the words that lately earned rows

    def unspelled(self, updates: Sequence[Update]) -> list[Array]:
        """Between blocks. The places in each of the bare keys that these bring to --min-count."""
        lexicon, bare, keys, counts = self._lexicon, [], [], []
        for update in updates:
            ids = lexicon.look_up(update.keys).ids
            bare.append(where((ids < 0) | (lexicon.entries.lengths[ids.clip(0)] == 0)))
            keys.append(update.keys[bare[-1]])
            counts.append(update.tally.counts[bare[-1]])
        distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
        ids = lexicon.look_up(distinct).ids
        totals = np.where(ids >= 0, lexicon.entries.counts[ids.clip(0)], 0)
        np.add.at(totals, which, np.concatenate(counts))
        is_enough = totals[which] >= self._model.settings.min_count
        verdicts = np.split(is_enough, np.cumsum([len(places) for places in bare]))
        return [places[verdict] for places, verdict in zip(bare, verdicts, strict=False)]

    def add(self, updates: Sequence[Update]) -> None:
        """Exclusive."""
        model, halvings = self._model, self._model.counter.halvings
        model.counter.advance(sum(update.progress["tokens_kept"] for update in updates))
        if model.counter.halvings != halvings:
            model.rows.reweigh()
        ids = np.concatenate([self._add(update) for update in updates])
        entries = self._lexicon.entries
        ids = ids[(entries.row_of[ids] == CANDIDATE) & (entries.lengths[ids] > 0)]
        is_heavy = self._lexicon.weights(ids) > max(model.rows.min_weight, LEAST_WEIGHT)
        earned = np.unique(ids[is_heavy & (entries.counts[ids] >= model.settings.min_count)])
        entries.row_of[earned] = WAITING
        self._newcomers = np.append(self._newcomers, entries.keys[earned])[-MOST_REVISITED:]
        model.admit(earned, trained=earned)  # each worker replays its own sightings of them
        model.upkeep()

    def revisit_untrained(self) -> None:
        """Between blocks. The driver's next plan then gives vectors to new words that lack them."""
        model, keys, self._newcomers = self._model, self._newcomers, self._newcomers[:0]
        ids = self._lexicon.look_up(keys).ids
        rows = self._lexicon.entries.row_of[ids[ids >= 0]]
        rows = rows[rows >= 0]
        revisit(model, model.rows.ids[rows[model.weights.averages.norms[rows] == 0]])

    def _add(self, update: Update) -> Array:
        """Returns the ids of its keys."""
        model, lexicon = self._model, self._lexicon
        ids = lexicon.identify(lexicon.look_up(update.keys), add=True)
        entries, (counts, weights, scores) = lexicon.entries, update.tally
        entries.counts[ids] += counts
        entries.aged[ids] += counts - weights
        entries.scores[ids[scores != 0]] = scores[scores != 0]
        if model.settings.replay:
            self._add_replay(update, ids)
        if model.sessions and update.sessions:
            model.sessions.merge(lexicon, update.sessions)
            model.progress.open_sessions = model.sessions.size
        for name, added in update.progress.items():
            setattr(model.progress, name, getattr(model.progress, name) + added)
        model.move_positions(update.positions)
        return ids

    def _add_replay(self, update: Update, ids: Array) -> None:
        """Padding keeps the tokens that the worker held out of replay in places held out here."""
        replay, padding = self._model.replay, 0
        if replay.written < HOLD_OUT_WITHIN.stop and len(update.replay) >= WORTH_ALIGNING:
            padding = (update.replay_start - replay.written) % HOLD_OUT_EVERY
        renumber(text := np.pad(update.replay, (padding, 0), constant_values=END), ids)
        replay.append(text, self._lexicon.entries)
