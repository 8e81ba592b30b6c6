"""Saves in the background during a run. A slow checkpoint does not hold up the journal."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from streamw2v.engine import schedule
from streamw2v.engine.saver import Saver
from streamw2v.engine.schedule import CheckpointSchedule, Unsaved
from streamw2v.sources.base import Source
from streamw2v.store.models import checkpoint_size
from streamw2v.store.requests import pending_requests

log = logging.getLogger(__name__)


class _Task:
    """One kind of save, of which one runs at a time. A disk's error is reported and kept."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1)  # its own, since malloc keeps freed memory by thread
        self._future: Future[None] | None = None
        self._began_at = time.monotonic()
        self.error: str | None = None

    def is_idle(self, since_start: float = 0.0) -> bool:
        """Whether the last one has ended, and began at least so long ago.

        It raises what that one raised, if that was not the disk's fault.
        """
        if self._future and self._future.done():
            future, self._future = self._future, None
            future.result()
        return self._future is None and time.monotonic() - self._began_at >= since_start

    def running_for(self) -> float:
        future = self._future
        return time.monotonic() - self._began_at if future and not future.done() else 0.0

    def start(self, save: Callable[[], object]) -> None:
        self._began_at = time.monotonic()
        self._future = self.thread.submit(self._attempt, save)

    def _attempt(self, save: Callable[[], object]) -> None:
        try:
            save()
            self.error = None
        except OSError as error:
            if str(error) != self.error:
                log.error("%s Training goes on, and saving will be retried.", error)
            self.error = str(error)


class Autosave:
    def __init__(self, saver: Saver, source: Source, interval: float | None) -> None:
        self.saver, self._source = saver, source
        self._schedule = CheckpointSchedule(interval, time.monotonic())
        self._checkpoints, self._entries, self._syncs = _Task(), _Task(), _Task()
        self._synced = saver.manifest

    def tick(self, has_trained: bool, idle: float) -> None:
        """Starts the saves that are due. `idle` is how long there has been at most a trickle."""
        saver, now = self.saver, time.monotonic()
        if self._checkpoints.is_idle() and self._checkpoint_is_due(now, has_trained, idle):
            self._checkpoints.start(self.checkpoint)
        if not saver.needs_entry:
            self._entries.error = None
        if self._entries.is_idle(schedule.ENTRY_EVERY) and saver.needs_entry and has_trained:
            self._entries.start(self._write_entry)
        if self._syncs.is_idle(schedule.SYNC_EVERY) and saver.manifest is not self._synced:
            self._syncs.start(self._sync)

    def stop(self) -> None:
        """Waits for the saves that `tick` has started."""
        for task in (self._checkpoints, self._entries, self._syncs):
            task.thread.shutdown()

    def checkpoint(self) -> None:
        began = time.monotonic()
        try:
            self.saver.save()
            self._sync()
        finally:
            self._schedule.note_attempt(began, time.monotonic())

    def finish(self) -> None:
        """The last save. If there is no room for a checkpoint, there may be for an entry."""
        try:
            self.checkpoint()
        except OSError:
            with suppress(OSError):
                self.saver.write_entry(self._source.can_reread)
            raise

    def problem(self) -> str | None:
        limit = max(schedule.OVERDUE_AFTER, 10 * self._schedule.usual_duration)
        for task in (self._checkpoints, self._entries, self._syncs):
            if task.error:
                return task.error
            if task.running_for() > limit:
                return f"Saving is overdue: the disk has not answered for {limit:.0f} s."
        return None

    def _checkpoint_is_due(self, now: float, has_trained: bool, idle: float) -> bool:
        saver = self.saver
        if self._checkpoints.error or self._entries.error:  # a checkpoint frees the journal's room
            return self._schedule.retry_is_due(now)
        if pending_requests(saver.writer.directory.path):
            return True
        if not (has_trained and saver.needs_checkpoint):
            return False
        if not saver.can_journal:
            return True
        size, tokens = checkpoint_size(saver.engine.model), saver.tokens_since_checkpoint
        model = saver.engine.model
        is_at_risk = model.is_fragile and 2 * tokens > model.progress.tokens_kept
        unsaved = Unsaved(tokens, size, saver.journal.size, idle, is_at_risk)
        return self._schedule.is_due(now, unsaved)

    def _write_entry(self) -> None:
        """On a crowded disk a checkpoint comes instead, while there is still room for one."""
        saver = self.saver
        if not self._checkpoints.running_for():  # whose files would count twice
            slack = saver.writer.room() - checkpoint_size(saver.engine.model)
            if 0 < slack < saver.journal.size + 3 * saver.journal.last_entry_size:
                return self.checkpoint()
        saver.write_entry(self._source.can_reread)

    def _sync(self) -> None:
        """Makes the journal outlast a power cut, and only then tells the source."""
        manifest = self.saver.manifest
        self.saver.writer.sync_journal()
        self._source.saved(manifest["positions"])
        self._synced = manifest
