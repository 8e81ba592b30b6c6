"""Writes an engine's changes to the journal, and keeps track of what that lacks."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from streamw2v.engine.engine import Engine
from streamw2v.model.changes import change_sets, drop_changes, take_counts
from streamw2v.store.journal import Entry
from streamw2v.store.models import progress_of
from streamw2v.store.writer import ModelWriter

# What the journal may spend on rows that it need not write: bytes a second, for each token
# trained, and saved up.
ROW_BYTES_PER_SECOND, ROW_BYTES_PER_TOKEN, ROW_BYTES_SAVED_UP = 30_000, 1, 1_000_000


class Journal:
    """`restart` and `begin_segment` are called between blocks, the rest under `locks.journal`."""

    def __init__(self, engine: Engine, writer: ModelWriter) -> None:
        self._model, self._locks, self._writer = engine.model, engine.locks, writer
        self.size = self.last_entry_size = 0  # bytes
        self._segment = self._changes = 0  # where entries go, and the model's changes in them
        self._unwritten: tuple[int, Entry] | None = None  # an entry that the disk refused
        self._rows_remain = False
        self._allowance, self._allowed_at = float(ROW_BYTES_SAVED_UP), time.monotonic()
        self._can_reread = True  # all the input that it covers

    @property
    def is_behind(self) -> bool:
        return bool(self._changes != self._model.changes or self._rows_remain or self._unwritten)

    def resume(self, segment: int, size: int) -> None:
        """Goes on with a journal that the model has all of."""
        self._segment, self.size, self._can_reread = segment, size, not size
        self.restart()

    def restart(self) -> None:
        """The next entry has only what changes from now on."""
        drop_changes(self._model)
        self._changes = self._model.changes

    def begin_segment(self, version: int) -> None:
        """Call this at the instant of that checkpoint."""
        self._segment = version

    def drop_before(self, version: int) -> None:
        """Call this once that checkpoint is durable."""
        if self._unwritten and self._unwritten[0] < version:
            self._unwritten = None
        self.size, self._can_reread = 0, True
        self._writer.drop_journal_before(version)

    def write(
        self, checkpoint: int, trained: int, can_reread: bool, may_extend: Callable[[], bool]
    ) -> Iterator[Entry]:
        """Appends what has changed, and yields each entry that the disk has taken.

        `trained` is the model's `tokens_trained` when it was last saved. `may_extend` is asked
        between blocks whether entries can still bring that checkpoint up to date.
        """
        model, self.last_entry_size = self._model, 0
        self._can_reread &= can_reread
        yield from self._append_unwritten(checkpoint)
        with self._locks.in_order():
            if not may_extend():
                return
            has_news, self._changes = self._changes != model.changes, model.changes
            segment, counted = self._segment, take_counts(model)
            manifest, model.moved = progress_of(model, model.moved), {}
            manifest |= {"saved_at": time.time(), "can_reread": self._can_reread}
        for arrays in change_sets(model, counted, self._rows_allowed(manifest, trained)):
            self._rows_remain = len(arrays["trained_rows"]) > 0
            self._allowance = max(0, self._allowance - 2 * arrays["vectors"].nbytes)
            if has_news or self._rows_remain:
                self._unwritten = segment, Entry(manifest, arrays)
                yield from self._append_unwritten(checkpoint)
            manifest = manifest | {"positions": {}}

    def _append_unwritten(self, checkpoint: int) -> Iterator[Entry]:
        if self._unwritten:
            size = self._writer.append(checkpoint, *self._unwritten)
            self.size += size
            self.last_entry_size += size
            (_, entry), self._unwritten = self._unwritten, None
            yield entry

    def _rows_allowed(self, manifest: Mapping[str, Any], trained: int) -> int:
        waited, self._allowed_at = time.monotonic() - self._allowed_at, time.monotonic()
        self._allowance = min(self._allowance + ROW_BYTES_PER_SECOND * waited, ROW_BYTES_SAVED_UP)
        self._allowance += ROW_BYTES_PER_TOKEN * (manifest["progress"]["tokens_trained"] - trained)
        return int(self._allowance) // (8 * self._model.settings.dim)
