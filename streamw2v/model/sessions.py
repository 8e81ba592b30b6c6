"""Open sessions: each user's last few items, with which the next event is trained at once.

There is no clock but each session's own, so the order of different users' events never matters.
A session ends when its user's next event is over a gap away, or when it makes room for others.
"""

import logging
import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.model import session_table as kernels
from streamw2v.model.entries import renumber
from streamw2v.model.layout import END, GONE
from streamw2v.model.lexicon import Lexicon
from streamw2v.model.session_table import (
    HELD,
    LATE,
    LEAST_STAMP,
    LONGEST,
    MIRRORED,
    NEXT_STAMP,
    SIZE,
    TAKEN,
    USER,
    WRITTEN,
    Arrivals,
    SessionTable,
)
from streamw2v.settings import Settings
from streamw2v.text.event_order import BACKWARDS, NEWEST_FIRST, UNCLEAR, Events
from streamw2v.text.keys import NO_KEY
from streamw2v.text.times import SECOND

CLOSED_AT_ONCE = 4  # a full table closes one session in so many
UNCLEAR_BLOCKS = 2  # that are still taken as newest first; a file's last ones are short
FULL = (
    "As many sessions are open as --max-sessions allows, so those that have been silent longest "
    "are closed; raise it if over three quarters as many users are active within --session-gap."
)
ROBOT = (
    f"A session loops over a few items, or has over {LONGEST:,}, as a robot's does; "
    "the rest of such a session is counted, but not trained."
)

log = logging.getLogger(__name__)


class Runs(NamedTuple):
    ids: Array  # for each session: its history as TARGET_ONLY - id, its new items, and END
    held: Array  # the ids of robots' items, which are not trained


class Exported(NamedTuple):
    """Sessions that any model can take, the most recently used last."""

    heads: Array  # int64 [sessions, 4]; the column USER is the same in every model
    items: Array  # uint64 [sessions, window]: keys, with NO_KEY for none


class OpenSessions:
    def __init__(self, settings: Settings) -> None:
        most, self._gap = settings.max_sessions, round(settings.session_gap * SECOND)
        self._table = SessionTable(
            slots=reserve(1 << (2 * most - 1).bit_length(), np.int32),
            scatter=int.from_bytes(os.urandom(8), signed=True) | 1,
            counters=np.zeros(4, np.int64),
            heads=reserve((most, 4), np.int64),
            stamps=reserve(most, np.int64),
            items=reserve((most, min(settings.window, LONGEST)), np.int32),
        )
        self._journaled = 0  # sessions with a lower stamp are in the journal as they are
        self._said: set[str] = set()

    @property
    def size(self) -> int:
        return int(self._table.counters[SIZE])

    @property
    def ids(self) -> Array:
        """All that the sessions hold, to be renumbered in place."""
        return self._table.items[: self.size].reshape(-1)

    @property
    def stamp(self) -> int:
        """The present moment, for `export`."""
        return int(self._table.counters[NEXT_STAMP])

    def extend(self, ids: Array, events: Events) -> Runs:
        """Adds the events, whose items have `ids`, and returns what there is to train.

        Input that comes newest first is taken as if time ran backwards, and each run is turned
        round. Its history then stands after its new items.
        """
        table = self._table
        new = Arrivals(events.users.view(np.int64), events.times, ids, events.tokens.keys)
        if is_mirrored := len(ids) and self._is_newest_first(events.direction):
            new = Arrivals(*(column[::-1].copy() for column in new._replace(times=-new.times)))
        out = np.empty(len(ids) * (table.items.shape[1] + 2), np.int32)
        held, progress = np.empty_like(ids), np.zeros(3, np.int64)
        while True:
            kernels.extend(table, new, self._gap, out, held, progress)
            if progress[TAKEN] == len(ids):
                break
            self._close_least_recent()
            self._say(FULL)
        if progress[HELD]:
            self._say(ROBOT)
        runs = out[: progress[WRITTEN]]
        if is_mirrored and len(runs):
            runs = np.append(runs[-2::-1], np.int32(END))
        return Runs(runs, held[: progress[HELD]])

    def forget(self, users: Array) -> int:
        """Closes the sessions of these hashed keys, and returns how many there were."""
        open_users = self._table.heads[: self.size, USER] & ~LATE
        return self.close(np.isin(open_users, users.view(np.int64)))

    def close(self, which: Array | slice = slice(None)) -> int:
        """Closes all sessions, or some. Only a checkpoint records this; the journal does not."""
        before = self.size
        self._table.stamps[:before][which] = -1
        self._drop_old()
        return before - self.size

    def export(self, lexicon: Lexicon, since: int = 0) -> Exported:
        """All sessions, or those that have been used since an earlier `stamp`."""
        sessions = self._used_since(since)
        sessions = sessions[np.argsort(self._table.stamps[sessions])]
        ids = self._table.items[sessions]
        keys = np.where(ids >= 0, lexicon.entries.keys[ids], NO_KEY)
        return Exported(self._table.heads[sessions], keys)

    def merge(self, lexicon: Lexicon, sessions: Exported) -> None:
        """Takes in exported sessions, each in place of any that its user has here."""
        heads, keys = sessions
        ids = lexicon.identify(lexicon.look_up(keys.reshape(-1)), add=True).reshape(keys.shape)
        self._put(heads, self.stamp + np.arange(len(heads)), np.where(ids >= 0, ids, GONE))
        self._table.counters[NEXT_STAMP] += len(heads)

    def state(self) -> dict[str, Array]:
        return self._arrays(slice(self.size))

    def restore(self, state: Mapping[str, Array]) -> None:
        """Also applies changes. Their sessions are whole, so it may do so from any moment."""
        if "session_heads" not in state:
            return
        counters, saved = self._table.counters, state["session_counters"]
        counters[NEXT_STAMP], counters[MIRRORED] = saved[NEXT_STAMP], saved[MIRRORED]
        if saved[LEAST_STAMP] > counters[LEAST_STAMP]:
            counters[LEAST_STAMP] = saved[LEAST_STAMP]
            self._drop_old()
        columns = [state[f"session_{name}"] for name in ("heads", "stamps", "items")]
        if len(columns[1]) > len(self._table.stamps):  # --max-sessions was lowered
            newest = np.argsort(columns[1])[-len(self._table.stamps) :]
            columns = [column[newest] for column in columns]
        self._put(*columns)

    def take_changes(self) -> dict[str, Array]:
        """The sessions that were used since the last call."""
        changes = self._arrays(self._used_since(self._journaled))
        self.drop_changes()
        return changes

    def drop_changes(self) -> None:
        self._journaled = self.stamp

    def apply(self, changes: Mapping[str, Array], new_ids: Array) -> None:
        if "session_items" in changes:
            items = changes["session_items"].copy()
            renumber(items.reshape(-1), new_ids)
            self.restore({**changes, "session_items": items})

    def _is_newest_first(self, direction: int) -> bool:
        """It must keep being shown, so that a live stream is never left turned round."""
        counters = self._table.counters
        if direction == NEWEST_FIRST or (direction == BACKWARDS and counters[MIRRORED]):
            counters[MIRRORED] = 1 + UNCLEAR_BLOCKS
        else:
            counters[MIRRORED] = max(counters[MIRRORED] - 1, 0) * (direction == UNCLEAR)
        return bool(counters[MIRRORED])

    def _say(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            log.info("%s", news)

    def _arrays(self, which: Array | slice) -> dict[str, Array]:
        table = self._table
        arrays = {"heads": table.heads, "stamps": table.stamps, "items": table.items}
        arrays = {f"session_{name}": array[which] for name, array in arrays.items()}
        return arrays | {"session_counters": table.counters.copy()}

    def _used_since(self, stamp: int) -> Array:
        return np.flatnonzero(self._table.stamps[: self.size if stamp < self.stamp else 0] >= stamp)

    def _put(self, heads: Array, stamps: Array, items: Array) -> None:
        """They may come from a model with another --window."""
        table, width = self._table, min(items.shape[1], self._table.items.shape[1])
        while len(heads):
            sessions = np.empty(len(heads), np.int64)
            done = kernels.place(table, heads[:, USER].copy(), sessions)
            sessions = sessions[:done]
            table.heads[sessions], table.stamps[sessions] = heads[:done], stamps[:done]
            table.items[sessions, :-width] = GONE
            table.items[sessions, -width:] = items[:done, -width:]
            heads, stamps, items = heads[done:], stamps[done:], items[done:]
            if len(heads):
                self._close_least_recent()

    def _close_least_recent(self) -> None:
        table, count = self._table, self.size // CLOSED_AT_ONCE
        table.counters[LEAST_STAMP] = np.partition(table.stamps, count)[count]
        self._drop_old()

    def _drop_old(self) -> None:
        self._table.slots.fill(0)
        kernels.drop_old(self._table)
