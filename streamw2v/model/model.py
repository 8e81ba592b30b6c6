"""A model's whole state, and the steps that change it."""

import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamw2v.arrays import Array, populate
from streamw2v.model.counter import Counter, Text
from streamw2v.model.entries import CANDIDATE, renumber
from streamw2v.model.forgetting import keys_to_forget
from streamw2v.model.hot_rows import heaviest
from streamw2v.model.lazy_copy import LazyCopies
from streamw2v.model.lexicon import weights_of
from streamw2v.model.names import place_names
from streamw2v.model.plan import Plan
from streamw2v.model.progress import Progress
from streamw2v.model.repeats import Repeats
from streamw2v.model.replay import Excerpts, Replay
from streamw2v.model.rows import Rows
from streamw2v.model.tables import NO_TABLES, Tables, build_tables, keep_chances
from streamw2v.model.tree import Tree
from streamw2v.model.weights import Weights
from streamw2v.model.youth import Youth
from streamw2v.settings import Settings

if TYPE_CHECKING:
    from streamw2v.model.sessions import OpenSessions

TABLES_EVERY = 1_000_000  # tokens, at most
EVICT_EVERY = 500_000  # tokens, at most; an eviction makes all threads wait
LOSS_SPAN, LOSS_BATCHES = 12_500, 20  # the running mean spans so many predictions, or batches


class Model:
    """One thread at a time may call its methods, while others train the plans that it made.

    Methods marked "Exclusive" also need all those plans to be finished.
    """

    def __init__(self, settings: Settings, counter: Counter | None = None) -> None:
        self.settings = settings
        self.progress = Progress()
        self.positions: dict[str, Any] = {}
        self.moved: dict[str, Any] = {}  # the positions that the journal lacks
        self.counter = counter or Counter(settings)
        self.lexicon = self.counter.lexicon
        self.repeats = Repeats()
        self.rows = Rows(settings.max_vocab, self.lexicon)
        self.tree = Tree(settings.max_vocab if settings.uses_tree else 0)
        self.hot_nodes = np.empty(0, np.int64)
        self.weights = Weights(settings)
        self.row_copies = LazyCopies()  # of the weights, for a checkpoint that is being written
        self.replay = Replay(
            may_hold_out=settings.architecture == "skipgram" and settings.loss == "ns"
        )
        self.youth = Youth(settings, self.replay)
        self.sessions = _open_sessions(settings) if settings.sessions else None
        self.epoch_sessions: OpenSessions | None = None  # of a later epoch, and never saved
        self.changes = 0  # goes up whenever there is something new to save
        self.forgettings = 0  # goes up whenever words or users are forgotten
        self.to_retrain = 0  # tokens whose training a crash has undone in part
        self._rng = random.Random(settings.seed)  # numpy's takes long to import
        self._waiting: list[Array] = []  # ids that have earned a row in a full vocabulary
        self._tables = NO_TABLES
        self._tables_planned = (0, 0)  # tokens kept and rows, when they last were
        self._balanced_for = self._tables_planned
        self._evicted_at = 0

    def count(self, text: Text) -> Array:
        """Counts new text, admits the words that have earned a row, and returns its ids."""
        halvings = self.counter.halvings
        ids, earned, storm_ids, storm_words, names = self.counter.count(text, self.rows.min_weight)
        if self.counter.halvings != halvings:
            self.rows.reweigh()
        self.progress.tokens_read += text.tokens.total
        self.progress.tokens_kept += text.kept
        if text.events and self.sessions:
            ids, held = self.sessions.extend(ids, text.events)
            earned = self.counter.discount(held, earned) if len(held) else earned
            self.progress.tokens_kept -= len(held)
            self.progress.open_sessions = self.sessions.size
        if self.settings.replay:
            self.replay.erase(storm_ids, self.lexicon.entries)
            self.replay.append(ids, self.lexicon.entries)
        self.admit(earned, trained=storm_words)
        if len(names):
            place_names(self.weights, self.lexicon.entries.row_of, names, self.settings.dim)
        return ids

    def reread(self, text: Text) -> Array:
        """The ids to train on, for text that was counted before."""
        ids = self.counter.reread(text)
        if not text.events:
            return ids
        self.epoch_sessions = self.epoch_sessions or _open_sessions(self.settings)
        return self.epoch_sessions.extend(ids, text.events).ids

    def admit(self, earned: Array, trained: Array | None = None) -> None:
        """The sightings of those that are `trained` already are not replayed."""
        rows = self.rows.free(len(earned))
        if len(rows) < len(earned):
            earned = self.rows.heaviest_first(earned)
            self._waiting.append(earned[len(rows) :])
        self._admit(rows, earned[: len(rows)], trained)

    def move_positions(self, changed: Mapping[str, Any]) -> None:
        """A value of None removes the key."""
        for key, position in changed.items():
            self.positions[key] = self.moved[key] = position
            if position is None:
                del self.positions[key]
            self.changes += 1

    def plan(
        self, ids: Array, is_new: bool, replayed: int, rate: float, evenly: bool = False
    ) -> Plan:
        """A mini-batch of `ids` and about `replayed` old tokens."""
        excerpts = self.replay.plan(replayed, evenly)
        self.changes += 1
        self.progress.tokens_trained += len(ids) + self.replay.size(excerpts)
        self.progress.learning_rate = rate
        seed, now = self._rng.getrandbits(62), self.progress.tokens_kept
        state = self.lexicon.entries, len(self.rows), self._current_tables()
        return Plan(ids, is_new, excerpts, *state, rate, seed, now, replayed > 0)

    def build_tables(self, plan: Plan) -> Tables:
        """The thread that trains a plan calls this, while others go on with the old tables."""
        weights = weights_of(plan.entries, self.rows.ids[: plan.rows])
        tables = build_tables(weights, self.settings, self.weights.log_odds)
        if not self.progress.pretrained:
            self.weights.recentre(plan.rows)
        # Or page faults would take a third of the time in which counting holds up other threads.
        populate(self.weights.matrices.inputs, plan.rows, plan.rows + plan.rows // 12)
        self.lexicon.populate()
        if tables.rows >= self._tables.rows:
            self._tables = tables
        return tables

    def replay_wanted(self) -> int:
        """How many more tokens to train when no input is waiting."""
        wanted = int(self.replay.has_sightings)
        if not (len(self.rows) and self.replay.written):
            return wanted
        return max(wanted, self.to_retrain, self.young_replay_wanted())

    def young_replay_wanted(self) -> int:
        # The buffer holds less than was read if an earlier run had no replay. Repeats that stay
        # in it as targets have less to teach, and the history of sessions must be passed over.
        progress, held = self.progress, len(self.replay.ids)
        if not self.settings.sessions:
            held = min(held, progress.tokens_read, 2 * progress.tokens_kept)
        return self.youth.wanted(held * (not progress.pretrained), progress.tokens_trained)

    def probe(self, ids: Array) -> Plan:
        """A plan for measuring the loss on `ids`, which changes nothing."""
        state = self.lexicon.entries, len(self.rows), self._tables if self._tables.rows else None
        excerpts, seed = Excerpts(0, 0, ids[:0]), self.settings.seed % 2**62
        return Plan(ids, False, excerpts, *state, 0.0, seed, self.progress.tokens_kept, False)

    @property
    def is_fragile(self) -> bool:
        """Whether a crash undoes training that replay cannot make up for."""
        return not self.settings.replay or self.settings.uses_tree

    def note_loss(self, total: float, predictions: float) -> None:
        """Any thread may call this at any time: a lost update only loses a sample."""
        if predictions:
            old, new = self.progress.loss, total / predictions
            share = min(max(predictions / LOSS_SPAN, 1 / LOSS_BATCHES), 1)
            self.progress.loss = new if old is None else old + share * (new - old)

    @property
    def has_vectors(self) -> bool:
        return bool(self.weights.averages.norms[: len(self.rows)].any())

    @property
    def has_waiting_words(self) -> bool:
        return bool(self._waiting)

    def needs_upkeep(self, patience: int = 0) -> bool:
        """Waiting words wait for EVICT_EVERY tokens, or for `patience` if that is more."""
        every = max(min(EVICT_EVERY, 20 * self.settings.max_vocab), patience)
        return (
            (self.has_waiting_words and self.progress.tokens_read - self._evicted_at >= every)
            or (self.settings.uses_tree and self._balanced_for != self._tables_planned)
            or self.counter.is_crowded(len(self.rows))
        )

    def upkeep(self, ids: Array | None = None) -> None:
        """Exclusive. Evicts, prunes and rebalances. Counted `ids` with no plan yet stay valid."""
        self._evict()
        if self.counter.is_crowded(len(self.rows)):
            with self.rows.changing():
                self._renumber(self.counter.prune(len(self.rows)), *([] if ids is None else [ids]))
        if self.settings.uses_tree and self._balanced_for != self._tables_planned:
            self._balanced_for, weights = self._tables_planned, self.lexicon.weights(self.rows.ids)
            if len(weights):
                self.tree.rebalance(weights * keep_chances(weights, self.settings.sample))
                self.hot_nodes = heaviest(self.tree.node_masses())

    def forget(self, words: Sequence[str], keys: Array | None = None) -> int:
        """Exclusive. Removes words, and phrases that hold them, for good. Returns how many it knew.

        `keys` name more of them.
        """
        self._evict()
        lexicon, entries = self.lexicon, self.lexicon.entries
        keys = keys_to_forget(lexicon, words, keys)
        ids = lexicon.look_up(keys).ids
        ids = ids[ids >= 0]
        with self.rows.changing():
            for token in ids:
                if (row := int(entries.row_of[token])) >= 0:
                    self._remove(row)
            lexicon.forgotten = np.union1d(lexicon.forgotten, keys)
            self._renumber(lexicon.keep_only(np.isin(np.arange(len(lexicon)), ids, invert=True)))
        self._tables, self.hot_nodes = NO_TABLES, self.hot_nodes[:0]
        self.changes += 1
        self.forgettings += 1
        return len(ids)

    def forget_users(self, users: Array) -> int:
        """Closes the sessions of these hashed keys, and returns how many there were."""
        if not (self.sessions and len(users)):
            return 0
        closed = self.sessions.forget(users)
        self.progress.open_sessions = self.sessions.size
        self.changes += 1
        self.forgettings += 1
        return closed

    def state(self) -> dict[str, Array]:
        """Every array that is in use, mostly not copied."""
        state = self.weights.state(len(self.rows), self.tree.nodes_made)
        if self.settings.uses_tree:
            state |= self.tree.state(len(self.rows))
        for part in (self.counter, self.repeats, self.rows, self.replay):
            state |= part.state()
        return state | (self.sessions.state() if self.sessions else {})

    def restore(self, state: Mapping[str, Array]) -> None:
        """Into a new model, whose `progress` is set."""
        self._rng = random.Random(self.settings.seed + (self.progress.tokens_trained << 64))
        for part in (self.counter, self.rows, self.weights):
            part.restore(state)
        self.repeats.apply(state)
        if self.sessions:
            self.sessions.restore(state)
        if self.settings.uses_tree:
            self.tree.restore(state)
        if self.settings.replay:
            self.replay.restore(state)

    def assign(self, rows: Array, ids: Array, now: int | Array) -> None:
        """Gives `rows` to `ids`, untrained. Exclusive, unless the rows have never been in use."""
        if len(taken := rows[rows < len(self.rows)]):
            with self.rows.changing():
                self.rows.release(taken)
                if self.settings.uses_tree:
                    self.tree.detach(taken)
                self.row_copies.keep(taken)
                self.weights.clear(taken)
                self._start(rows, ids, now)
        elif len(rows):
            self._start(rows, ids, now)

    def _start(self, rows: Array, ids: Array, now: int | Array) -> None:
        self.weights.start(rows, self.lexicon.entries.keys[ids])
        if self.settings.uses_tree:
            self.weights.matrices.nodes[self.tree.attach(rows, self.lexicon.weights(ids))] = 0
        self.rows.assign(rows, ids, now)

    def _admit(self, rows: Array, ids: Array, trained: Array | None = None) -> None:
        self.assign(rows, ids, self.progress.tokens_read)
        if len(rows) and self.settings.replay:
            ids = ids if trained is None or not len(trained) else ids[~np.isin(ids, trained)]
            self.replay.revisit(ids, self.lexicon.entries)

    def _evict(self) -> None:
        """Gives waiting words the rows of lighter ones."""
        if self._waiting:
            waiting, self._waiting = np.concatenate(self._waiting), []
            self.lexicon.entries.row_of[waiting] = CANDIDATE
            self._admit(*self.rows.outweighed_by(waiting))
            self._evicted_at = self.progress.tokens_read
            self.changes += 1

    def _remove(self, row: int) -> None:
        last = len(self.rows) - 1
        self.rows.remove(row)
        if self.settings.uses_tree:
            self.tree.detach(np.array([row], np.int32))
            if row != last:
                self.tree.move(last, row)
        self.row_copies.keep(np.unique([row, last]))
        self.weights.move(last, row)

    def _renumber(self, new_ids: Array, *others: Array) -> None:
        in_sessions = [part.ids for part in (self.sessions, self.epoch_sessions) if part]
        self.replay.copies.keep()
        for ids in (self.rows.ids, self.replay.ids, *in_sessions, *others):
            renumber(ids, new_ids)

    def _current_tables(self) -> Tables | None:
        """None once the stream or the vocabulary has grown by an eighth."""
        now, size = self.progress.tokens_kept, len(self.rows)
        then, size_then = self._tables_planned
        every = max(min(now // 8, TABLES_EVERY), size // 4, 1)
        if size and (now - then >= every or 8 * (size - size_then) > size):
            self._tables_planned = now, size
            return None
        # Another thread is building them, but the old ones are too small to go on with.
        return None if 2 * self._tables.rows < size else self._tables


def _open_sessions(settings: Settings) -> "OpenSessions":
    from streamw2v.model.sessions import OpenSessions  # which would slow every start

    return OpenSessions(settings)
