"""A model's whole state, and the steps that change it one thread at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.counter import Counter
from streamw2v.model.gate import Gate
from streamw2v.model.hot_rows import heaviest
from streamw2v.model.k_tokens import renumber
from streamw2v.model.layout import CANDIDATE, WAITING
from streamw2v.model.replay import Replay
from streamw2v.model.rows import Rows
from streamw2v.model.tree import Tree
from streamw2v.model.weights import Weights
from streamw2v.settings import Settings
from streamw2v.text.splitter import Tokens, split

# A short stream is replayed up to so many times over, until so many tokens are trained in all.
YOUNG_PASSES, YOUNG_TOKENS = 20, 16_000_000
TINY_PASSES, TINY_TOKENS = 80, 1_000_000  # in which subsampling leaves little of each pass
TABLES_EVERY = 1_000_000  # tokens, at most
CONTEST_EVERY = 500_000  # tokens, at most; an eviction makes all threads wait
LOSS_SPAN, LOSS_BATCHES = 12_500, 20  # the running mean spans so many predictions, or batches


@dataclass
class Progress:
    tokens_read: int = 0
    records_read: int = 0
    records_skipped: int = 0
    tokens_trained: int = 0  # with replay and later epochs, before subsampling
    loss: float | None = None
    learning_rate: float | None = None
    tokens_per_second: float = 0.0
    pretrained: bool = False


class Job(NamedTuple):
    """A mini-batch, with the tables that were current when it was made."""

    ids: Array
    ages: Array  # of the ids at the end, which are replayed: tokens read since
    is_new: bool  # the ids before those were never trained on
    row_of: Array
    noise: Array
    hot_rows: Array
    hot_nodes: Array
    rate: float
    seed: int
    now: int  # tokens read


class Model:
    """Hold `gate.turn` to call any method."""

    def __init__(self, settings: Settings, counter: Counter | None = None) -> None:
        self.settings = settings
        self.gate = Gate()
        self.progress = Progress()
        self.positions: dict[str, Any] = {}
        self.counter = counter or Counter(settings)
        self.lexicon = self.counter.lexicon
        self.rows = Rows(settings, self.lexicon)
        self.tree = Tree(settings.max_vocab if settings.uses_tree else 0)
        self.weights = Weights(settings)
        self.replay = Replay()
        self.changes = 0  # goes up whenever there is something new to save
        self.reassignments = 0  # goes up whenever rows change hands
        self._rng = np.random.default_rng(settings.seed)
        self._waiting: list[Array] = []  # ids that have earned a row in a full vocabulary
        self._hot_rows = self._hot_nodes = np.empty(0, np.int64)
        self._contest_at = self._tables_at = self._rows_in_tables = 0

    def count(self, tokens: Tokens) -> Array:
        """Counts new text, admits the words that have earned a row, and returns its ids."""
        if (new_ids := self.counter.prune(len(self.rows))) is not None:
            self._renumber(new_ids)
        ids, earned = self.counter.count(tokens, self.rows.bar)
        self.progress.tokens_read += tokens.total
        if self.settings.replay:
            self.replay.append(ids, self.lexicon.entries)
        self.admit(earned)
        if self.progress.tokens_read >= self._contest_at:
            self.evict_for_waiting()
        return ids

    def job(self, ids: Array, fresh: bool, replayed: int, rate: float) -> Job:
        """A mini-batch of `ids` and about `replayed` old tokens."""
        self._refresh_tables()
        old_ids, ages = self.replay.sample(replayed, self._rng)
        ids = np.concatenate([ids, old_ids])
        self.changes += 1
        self.progress.tokens_trained += len(ids)
        self.progress.learning_rate = rate
        tables = self.lexicon.entries.row_of, self.rows.noise, self._hot_rows, self._hot_nodes
        seed = int(self._rng.integers(2**62))
        return Job(ids, ages, fresh, *tables, rate, seed, self.progress.tokens_read)

    def move_positions(self, changed: Mapping[str, Any]) -> None:
        """A value of None removes the key."""
        for key, position in changed.items():
            self.positions[key] = position
            if position is None:
                del self.positions[key]
            self.changes += 1

    def replay_wanted(self) -> int:
        """How many more tokens a young model should train before it rests."""
        if self.progress.pretrained or not (len(self.rows) and len(self.replay.ids)):
            return int(self.replay.has_news)
        # The buffer holds less than was read if an earlier run had no replay.
        held = min(self.progress.tokens_read, len(self.replay.ids))
        goal = max(min(YOUNG_PASSES * held, YOUNG_TOKENS), min(TINY_PASSES * held, TINY_TOKENS))
        return max(int(self.replay.has_news), goal - self.progress.tokens_trained)

    def note_loss(self, total: float, predictions: float) -> None:
        """Any thread may call this, without the turn: a lost update only loses a sample."""
        if predictions:
            old, new = self.progress.loss, total / predictions
            share = min(max(predictions / LOSS_SPAN, 1 / LOSS_BATCHES), 1)
            self.progress.loss = new if old is None else old + share * (new - old)

    def admit(self, earned: Array) -> None:
        rows = self.rows.free(len(earned))
        if len(rows) < len(earned):
            earned = self.rows.heaviest_first(earned)
            self._waiting.append(earned[len(rows) :])
        self._assign(rows, earned[: len(rows)])

    def admit_overdue(self) -> None:
        """After --min-count is lowered, words that were seen often enough need no new sighting."""
        counts, row_of = self.lexicon.entries.counts, self.lexicon.entries.row_of
        ids = np.flatnonzero((counts >= self.settings.min_count) & (row_of == CANDIDATE))
        row_of[ids] = WAITING
        self.admit(ids.astype(np.int32))

    def evict_for_waiting(self) -> None:
        """Gives waiting words the rows of lighter ones."""
        if not self._waiting:
            return
        every = min(CONTEST_EVERY, 20 * self.settings.max_vocab)
        self._contest_at = self.progress.tokens_read + every
        waiting, self._waiting = np.concatenate(self._waiting), []
        with self.gate.paused(), self.gate.owners:
            rows, ids = self.rows.contest(waiting)
            if self.settings.uses_tree:
                self.tree.detach(rows)
            self.weights.clear(rows)
            self._assign(rows, ids)
            self.reassignments += 1
        self._rebuild_tables()

    def forget(self, words: Sequence[str]) -> list[str]:
        """Removes the words, and phrases that hold them, for good. Returns those it knew."""
        self.evict_for_waiting()
        lexicon = self.lexicon
        phrases = lexicon.words(np.flatnonzero(lexicon.entries.scores[: len(lexicon)]))
        parts = [f"_{word}_" for word in words]
        doomed = [*words, *(p for p in phrases if any(part in f"_{p}_" for part in parts))]
        tokens = split(" ".join(doomed).encode())
        ids = np.unique(lexicon.identify(tokens, add=False))
        ids = ids[ids >= 0]
        known = lexicon.words(ids)
        with self.gate.paused(), self.gate.owners:
            for token in ids:
                if (row := int(lexicon.entries.row_of[token])) >= 0:
                    self._remove(row)
            lexicon.forgotten = np.union1d(lexicon.forgotten, tokens.keys[tokens.keys != 0])
            self._renumber(lexicon.keep_only(np.isin(np.arange(len(lexicon)), ids, invert=True)))
            self._rebuild_tables()
            self.reassignments += 1
            self.changes += 1
        return known

    def state(self) -> dict[str, Array]:
        """Every array that is in use, not copied."""
        state = self.weights.state(len(self.rows), self.tree.nodes_made)
        if self.settings.uses_tree:
            state |= self.tree.state(len(self.rows))
        return state | self.counter.state() | self.rows.state() | self.replay.state()

    def restore(self, progress: Progress, state: Mapping[str, Array]) -> None:
        self.progress = progress
        self._rng = np.random.default_rng([self.settings.seed, progress.tokens_trained])
        for part in (self.counter, self.rows, self.weights):
            part.restore(state)
        if self.settings.uses_tree:
            self.tree.restore(state)
        if self.settings.replay:
            self.replay.restore(state)
        self._rebuild_tables()

    def _assign(self, rows: Array, ids: Array) -> None:
        if len(rows):
            self.weights.start(rows, self._rng)
            if self.settings.uses_tree:
                self.weights.matrices.nodes[self.tree.attach(rows, self.lexicon.weights(ids))] = 0
            self.rows.assign(rows, ids, self.progress.tokens_read)
            if self.settings.replay:
                self.replay.welcome(ids, self.lexicon.entries)

    def _remove(self, row: int) -> None:
        last = len(self.rows) - 1
        if self.settings.uses_tree:
            self.tree.detach(np.array([row], np.int32))
            if row != last:
                self.tree.move(last, row)
        self.weights.move(last, row)
        self.rows.remove(row)

    def _renumber(self, new_ids: Array) -> None:
        for ids in (self.rows.ids, self.replay.ids, *self._waiting):
            renumber(ids, new_ids)

    def _refresh_tables(self) -> None:
        """Rebuilds them once the counts or the vocabulary have grown by a sixteenth."""
        read, size = self.progress.tokens_read, len(self.rows)
        every = max(min(read // 16, TABLES_EVERY), size // 4, 1)
        if read - self._tables_at >= every or 16 * (size - self._rows_in_tables) > size:
            self._rebuild_tables()

    def _rebuild_tables(self) -> None:
        self._tables_at, self._rows_in_tables = self.progress.tokens_read, len(self.rows)
        weights = self.rows.weights()
        self.rows.rebuild_tables(weights)
        self._hot_rows = heaviest(weights)
        if len(self.rows) and not self.progress.pretrained:
            self.weights.recentre(len(self.rows))
        if self.settings.uses_tree and len(self.rows):
            with self.gate.paused():
                self.tree.rebalance(weights * self.rows.keep[: len(weights)].clip(max=1))
            self._hot_nodes = heaviest(self.tree.node_masses())
