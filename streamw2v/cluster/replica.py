"""A worker's copy of the model. It trains as any model does, and knows what the driver lacks.

The driver decides about eviction and ageing. A worker gives a free row to a word as soon as its
own count is enough, since the total can only be more.
"""

from dataclasses import asdict

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.cluster import deltas
from streamw2v.cluster.deltas import marks, where
from streamw2v.cluster.messages import News, SomeRows, Tally, Update
from streamw2v.cluster.pairs import SharedPairs
from streamw2v.model.counter import Counted, Counter, Text
from streamw2v.model.entries import CANDIDATE, renumber
from streamw2v.model.layout import GONE, TARGET_ONLY
from streamw2v.model.lexicon import spell
from streamw2v.model.model import Model
from streamw2v.model.progress import Progress
from streamw2v.model.replay import MOST_NEW_WORDS
from streamw2v.model.sessions import Exported
from streamw2v.model.weights import Weights
from streamw2v.settings import Settings
from streamw2v.sources.share import WHOLE, Share
from streamw2v.store.models import Contents

ADDED_UP = ("tokens_read", "records_read", "records_skipped", "tokens_kept", "tokens_trained")
MOST_REVISITED = 10 * MOST_NEW_WORDS  # new words in one round


def revisit(model: Model, ids: Array) -> None:
    """Has the next plan replay the sightings with which these words earned their rows."""
    ids = ids[-MOST_REVISITED:]
    for start in range(0, len(ids) * bool(model.settings.replay), MOST_NEW_WORDS):
        model.replay.revisit(ids[start : start + MOST_NEW_WORDS], model.lexicon.entries)


class SharedCounter(Counter):
    """Keeps every spelling, in memory alone: the other workers' counts may earn the token a row."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.may_prune = False  # only when the driver has all the counts
        self._shared = np.zeros((2, 0))  # the count and weight of each id that it has

    def count(self, text: Text, min_weight: float) -> Counted:
        ids = self.lexicon.identify(text.lookup, add=True)
        new = where((self.lexicon.entries.lengths[ids.clip(0)] == 0) & (ids >= 0))
        self.lexicon.store_spellings(ids[new], text.tokens.text, text.tokens.starts[new])
        return super().count(text, min_weight)

    def is_crowded(self, rows: int) -> bool:
        return self.may_prune and self.needs_pruning(rows)

    def needs_pruning(self, rows: int) -> bool:
        return super().is_crowded(rows)

    def mark_shared(self) -> None:
        used = slice(len(self.lexicon))
        self._shared = np.stack([self.lexicon.entries.counts[used], self.lexicon.weights(used)])

    def unshared(self, also: Array) -> tuple[Array, Tally]:
        """The ids that were counted since `mark_shared`, and those in `also`."""
        entries, (counts, weights) = self.lexicon.entries, self._all_shared()
        changed = entries.counts[: len(counts)] != counts
        changed[also] = True
        ids = where(changed)
        added = (entries.counts[ids] - counts[ids]).astype(np.int64)
        gained = (self.lexicon.weights(ids) - weights[ids]).astype(np.float32)
        return ids, Tally(added, gained, entries.scores[ids])

    def follow(self, ids: Array, totals: Tally, ageing: dict[str, Array]) -> float:
        """Takes the driver's counts, and keeps what it lacks. Returns the factor of ageing."""
        entries, (counts, weights) = self.lexicon.entries, self._all_shared()
        if halvings := float(ageing["halvings"][0]) - self.halvings:
            self._age(halvings)
            weights *= 0.5**halvings
        self._restore_ageing(ageing)
        weight = totals.weights + self.lexicon.weights(ids) - weights[ids]
        entries.counts[ids] += totals.counts - counts[ids].astype(np.int64)
        entries.aged[ids], entries.scores[ids] = entries.counts[ids] - weight, totals.scores
        counts[ids], weights[ids] = totals.counts, totals.weights
        return float(0.5**halvings)

    def _all_shared(self) -> Array:
        if new := len(self.lexicon) - self._shared.shape[1]:
            self._shared = np.pad(self._shared, ((0, 0), (0, new)))
        return self._shared

    def _age_if_due(self) -> None:
        """The driver says when."""


class Replica(Model):
    """Its clock is its own: `progress` counts on from the snapshot by what this worker reads."""

    counter: SharedCounter

    def __init__(self, snapshot: Contents, share: Share = WHOLE) -> None:
        settings = Settings.of(snapshot.manifest["settings"])
        super().__init__(settings, SharedCounter(settings))
        self.positions = dict(snapshot.manifest["positions"])
        self.progress = Progress(**snapshot.manifest["progress"])
        self.restore(snapshot.arrays)
        sightings = self.lexicon.entries.sightings[: len(self.lexicon)]
        sightings[sightings % share.total != share.number] = 0  # or all would replay the same
        size = len(self.rows)
        self._base = Weights(settings)  # the part of each row that the driver has
        self._average_marks: dict[str, Array] = {}
        for name, matrix in deltas.averaged_matrices(self.weights).items():
            self._average_marks[name] = reserve(settings.max_vocab, np.uint64)
            self._average_marks[name][:size] = marks(matrix, size)
        for name in self._base.by_row.keys() - self._average_marks.keys():
            self._base.by_row[name][:size] = self.weights.by_row[name][:size]
        self._owners = reserve(settings.max_vocab, np.uint64)  # the key in each driver's row
        self._owners[:size] = self.lexicon.entries.keys[self.rows.ids]
        self._pairs = SharedPairs(self.counter.pairs) if self.counter.pairs else None
        self._reported, self._changes_taken = asdict(self.progress), self.changes
        self._last_tokens = self.lexicon.entries, np.empty(0, np.int32)
        self._sessions_since = self.sessions.stamp if self.sessions else 0
        self.counter.mark_shared()
        self.replay.drop_changes()

    def admit(self, earned: Array, trained: Array | None = None) -> None:
        free = len(self.rows.free(len(earned)))
        self.lexicon.entries.row_of[earned[free:]] = CANDIDATE
        super().admit(earned[:free], trained)

    def assign(self, rows: Array, ids: Array, now: int | Array) -> None:
        self._base.clear(rows[rows < len(self.rows)])
        self._base.start(rows, self.lexicon.entries.keys[ids])
        for known in self._average_marks.values():
            known[rows] = 0
        super().assign(rows, ids, now)

    def replay_wanted(self) -> int:
        """The driver has all the workers' text, so it is the one to replay a young stream."""
        return int(self.replay.has_sightings)

    def take_update(self, most_replay: int) -> Update | None:
        """Exclusive. None if nothing has happened."""
        if self.changes == self._changes_taken and not self.counter.needs_pruning(len(self.rows)):
            return None
        self._changes_taken = self.changes
        progress, reported = asdict(self.progress), self._reported
        self._reported, positions, self.moved = progress, self.moved, {}
        replay = self.replay.take_changes()["replay"][-most_replay:]
        ids, tally = self.counter.unshared(also=TARGET_ONLY - replay[replay <= TARGET_ONLY])
        entries, places = self.lexicon.entries, np.full(len(self.lexicon), GONE, np.int32)
        places[ids], self._last_tokens = np.arange(len(ids)), (entries, ids)
        renumber(replay, places)
        update = Update(
            {name: progress[name] - reported[name] for name in ADDED_UP}, self.progress.loss,
            positions, entries.keys[ids], tally, replay, self.replay.written - len(replay),
            self._pairs.take() if self._pairs else None, self._take_sessions(), *self._take_rows(),
        )  # fmt: skip
        self.counter.may_prune = True
        self.upkeep()
        self.counter.may_prune = False
        self.counter.mark_shared()
        return update

    def spell(self, places: Array) -> Array:
        """Some of the last update's tokens, one on each line. Any thread may call this."""
        entries, ids = self._last_tokens
        return spell(entries, ids[places])

    def follow(self, news: News, pair_counts: Array | None) -> None:
        """Exclusive. Takes on the driver's state, and keeps what was learned since the update."""
        self._give_rows(news)
        factor = self.counter.follow(self._ids(news.counted_rows), news.tally, news.ageing)
        if self._pairs and factor != 1:
            self._pairs.age(factor)
        if self._pairs and pair_counts is not None:
            self._pairs.correct(pair_counts)
        row_of = self.lexicon.entries.row_of
        for name, (places, values) in news.matrices.items():
            matrix, base = self.weights.by_row[name], self._base.by_row[name]
            deltas.rebase(matrix, base, row_of[self._ids(places)], values)
        self._follow_visits(row_of[self._ids(news.visited_rows)], news)

    def _follow_visits(self, rows: Array, news: News) -> None:
        own, shared = self.weights.averages, self._base.averages
        is_unchanged = own.changed_at[rows] == shared.changed_at[rows]  # or it starts afresh here
        rows, visits, boosts = (a[is_unchanged] for a in (rows, news.visits, news.boosts))
        afresh = rows[visits < shared.history[rows, 0]]  # another worker saw its sense change
        own.changed_at[afresh] = shared.changed_at[afresh] = self.progress.tokens_kept
        own.history[afresh, 1], own.fits[afresh] = 0, 0
        own.history[rows, 0] += visits - shared.history[rows, 0]
        own.boosts[rows] = shared.boosts[rows] = boosts
        shared.history[rows, 0] = visits

    def _take_sessions(self) -> Exported | None:
        if not self.sessions:
            return None
        since, self._sessions_since = self._sessions_since, self.sessions.stamp
        return self.sessions.export(self.lexicon, since)

    def _take_rows(
        self,
    ) -> tuple[Array, Array, Array, Array, dict[str, SomeRows], dict[str, SomeRows]]:
        size, dim, base = len(self.rows), self.settings.dim, self._base
        own, shared = self.weights.averages, base.averages
        changes, averages = {}, {}
        for name, matrix in deltas.trained_matrices(self.weights).items():
            old = base.by_row[name]
            rows = where(marks(matrix, size) != marks(old, size))
            changes[name] = SomeRows(rows, deltas.take_changes(matrix, old, rows, dim))
        for name, known in self._average_marks.items():
            matrix = self.weights.by_row[name]
            rows = where(marks(matrix, size) != known[:size])
            known[rows] = marks(matrix, size)[rows]
            averages[name] = SomeRows(rows, deltas.packed(matrix, rows, dim))
        is_changed = own.history[:size, 0] != shared.history[:size, 0]
        for part in (*changes.values(), *averages.values()):
            is_changed[part.places] = True
        rows, places = where(is_changed), is_changed.cumsum(dtype=np.int32) - 1
        for part in (*changes.values(), *averages.values()):
            part.places[:] = places[part.places]
        goes_on = own.changed_at[rows] == shared.changed_at[rows]
        visits = own.history[rows, 0] - shared.history[rows, 0] * goes_on
        boosts = own.boosts[rows] - shared.boosts[rows] * goes_on
        shared.history[rows, 0], shared.boosts[rows] = own.history[rows, 0], own.boosts[rows]
        shared.changed_at[rows] = own.changed_at[rows]
        keys = self.lexicon.entries.keys[self.rows.ids[rows]]
        return keys, visits, boosts, ~goes_on, changes, averages

    def _give_rows(self, news: News) -> None:
        """To the driver's new words: free rows, and then those of words that it has none for."""
        ids = self.lexicon.add_words(news.words)
        self._owners[news.new_rows] = self.lexicon.entries.keys[ids]
        row_of = self.lexicon.entries.row_of
        ids = ids[row_of[ids] < 0]
        rows = self.rows.free(len(ids))
        if lacking := len(ids) - len(rows):
            is_spare = np.ones(len(self.rows), np.bool_)
            shared = row_of[self._ids(slice(news.size))]
            is_spare[shared[shared >= 0]] = False
            rows = np.concatenate([rows, where(is_spare)[:lacking]])
        self.assign(rows, ids, self.progress.tokens_read)
        revisit(self, ids[self.lexicon.entries.counts[ids] > 0])

    def _ids(self, driver_rows: Array | slice) -> Array:
        return self.lexicon.look_up(self._owners[driver_rows]).ids
