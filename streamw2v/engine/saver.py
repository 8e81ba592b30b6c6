"""Saves an engine's model: as checkpoints, and as journal entries between them."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import numpy as np

from streamw2v.engine.drift import Landmarks
from streamw2v.engine.engine import Engine
from streamw2v.engine.snapshot import take_snapshot
from streamw2v.model.changes import change_sets, drop_changes, take_counts
from streamw2v.model.model import Model
from streamw2v.settings import Settings
from streamw2v.store import layout
from streamw2v.store.journal import Entry, updated
from streamw2v.store.models import load_model, progress_of
from streamw2v.store.reader import Checkpoint
from streamw2v.store.requests import pending_requests, users_in, words_in
from streamw2v.store.writer import ModelWriter

# What the journal may spend on rows that it need not write: bytes a second, for each token
# trained, and saved up.
ROW_BYTES_PER_SECOND, ROW_BYTES_PER_TOKEN, ROW_BYTES_SAVED_UP = 30_000, 1, 1_000_000

log = logging.getLogger(__name__)


class _Moment(NamedTuple):
    """A model's counters when it was saved."""

    changes: int
    tokens_kept: int
    forgotten: int
    generation: int

    @classmethod
    def of(cls, model: Model) -> Self:
        forgotten = len(model.lexicon.forgotten)
        return cls(model.changes, model.progress.tokens_kept, forgotten, model.rows.generation)


class Saver:
    """`previous` is the directory's checkpoint that the model comes from.

    Of the savers of one engine, only one at a time may be `journaling`.
    """

    def __init__(
        self, engine: Engine, writer: ModelWriter, previous: Checkpoint | None, journaling: bool
    ) -> None:
        self.engine, self.writer, self._journaling = engine, writer, journaling
        self._model, self._locks = engine.model, engine.locks
        self.version = engine.view.version = previous.version if previous else None
        self.manifest: Mapping[str, Any] = previous.manifest if previous else {}  # as last saved
        self._landmarks = Landmarks(previous.arrays) if previous else None
        self._checkpointed: _Moment | None = None
        self._segment = self._journaled = 0  # where entries go, and the changes that they cover
        self._unwritten: tuple[int, Entry] | None = None  # an entry that the disk refused
        self._rows_remain = False
        self._allowance, self._allowed_at = float(ROW_BYTES_SAVED_UP), time.monotonic()
        self.journal_bytes = self.last_entry_bytes = 0
        self._can_reread = True  # all the input that the journal covers

    @classmethod
    def resume(cls, writer: ModelWriter, options: Mapping[str, Any], threads: int | None) -> Self:
        """Over the directory's model, which must exist."""
        model, checkpoint, journal_end = load_model(writer.directory, options, may_reread=True)
        saver = cls(Engine(model, threads), writer, checkpoint, journaling=True)
        saver.journal_bytes = writer.go_on_from(checkpoint, journal_end)
        saver.manifest = checkpoint.manifest | progress_of(model, model.positions)
        saver._can_reread = not saver.journal_bytes
        drop_changes(model)
        if checkpoint.manifest["format_version"] == layout.FORMAT_VERSION and (
            model.settings == Settings.of(checkpoint.manifest["settings"])
        ):
            kept = checkpoint.manifest["progress"]["tokens_kept"]
            saver._checkpointed = _Moment.of(model)._replace(changes=0, tokens_kept=kept)
            saver._segment, saver._journaled = journal_end.segment, model.changes
        return saver

    @property
    def needs_checkpoint(self) -> bool:
        return not self._checkpointed or self._checkpointed.changes != self._model.changes

    @property
    def tokens_since_checkpoint(self) -> int:
        then = self._checkpointed.tokens_kept if self._checkpointed else 0
        return self._model.progress.tokens_kept - then

    @property
    def can_journal(self) -> bool:
        """Whether there is a checkpoint that entries could bring up to date."""
        base = self._checkpointed
        if not (self._journaling and base and base.tokens_kept and self.engine.is_sound):
            return False
        return base.forgotten == len(self._model.lexicon.forgotten)

    @property
    def needs_entry(self) -> bool:
        is_behind = self._journaled != self._model.changes or self._rows_remain or self._unwritten
        return self.can_journal and bool(is_behind)

    def save(self, even_if_unchanged: bool = False) -> int:
        """Serves the requests to forget words, and writes a checkpoint. Returns its version.

        A request goes only once no checkpoint holds its words, so a crash cannot lose it.
        """
        with self._locks.saving:
            if requests := pending_requests(self.writer.directory.path):
                known = self.engine.forget(words_in(requests))
                with self._locks.in_order():
                    closed = self._model.forget_users(users_in(requests))
            if even_if_unchanged or self.needs_checkpoint:
                self._write_checkpoint()
            if requests:
                self.writer.discard_older()
                for request in requests:
                    request.unlink()
                log.info("Words and phrases forgotten: %d.", known)
                if closed:
                    log.info("Open sessions forgotten: %d.", closed)
        assert self.version
        return self.version

    def write_entry(self, can_reread: bool = False) -> None:
        """Adds what has changed to the journal. It may run while a checkpoint is being written.

        `can_reread` says that the source could give that input again.
        """
        with self._locks.journal:
            self._can_reread &= can_reread
            self.last_entry_bytes = 0
            self._write_unwritten()
            with self._locks.in_order():
                if not self.can_journal:
                    return
                has_news, self._journaled = (
                    self._journaled != self._model.changes,
                    self._model.changes,
                )
                segment, counted = self._segment, take_counts(self._model)
                manifest, self._model.moved = progress_of(self._model, self._model.moved), {}
                manifest |= {"saved_at": time.time(), "can_reread": self._can_reread}
            for arrays in change_sets(self._model, counted, self._rows_allowed(manifest)):
                self._rows_remain = len(arrays["trained_rows"]) > 0
                self._allowance = max(0, self._allowance - 2 * arrays["vectors"].nbytes)
                if has_news or self._rows_remain:
                    self._unwritten = segment, Entry(manifest, arrays)
                    self._write_unwritten()
                manifest = manifest | {"positions": {}}

    def _write_unwritten(self) -> None:
        if self._unwritten:
            assert self.version
            size = self.writer.append(self.version, *self._unwritten)
            self.journal_bytes += size
            self.last_entry_bytes += size
            self._note_saved(updated(self.manifest, self._unwritten[1]))
            self._unwritten = None

    def _rows_allowed(self, manifest: Mapping[str, Any]) -> int:
        now, then = (m["progress"]["tokens_trained"] for m in (manifest, self.manifest))
        waited, self._allowed_at = time.monotonic() - self._allowed_at, time.monotonic()
        self._allowance = min(self._allowance + ROW_BYTES_PER_SECOND * waited, ROW_BYTES_SAVED_UP)
        self._allowance += ROW_BYTES_PER_TOKEN * (now - then)
        return int(self._allowance) // (8 * self._model.settings.dim)

    def _write_checkpoint(self) -> None:
        version, moments = self.writer.next_version(), []

        def begin_segment() -> None:
            moments.append(_Moment.of(self._model))
            if self._journaling and not self.can_journal:
                drop_changes(self._model)
                self._journaled = self._model.changes
            self._segment = version

        with ExitStack() as pause:
            manifest, arrays = take_snapshot(self.engine, pause, begin_segment)
            visits, landmarks = arrays["history"][:, 1].copy(), Landmarks(arrays)
            manifest |= {"drift": landmarks.drift_since(self._landmarks), "saved_at": time.time()}
            self.writer.publish(version, manifest, arrays, release=pause.close)
        with self._locks.journal:
            self._checkpointed, self._landmarks = moments[0], landmarks
            self.version = self.engine.view.version = version
            self.manifest = {**self.manifest, "drift": manifest["drift"]}
            self._note_saved(manifest)
            if self._unwritten and self._unwritten[0] < version:
                self._unwritten = None
            if self._journaling:
                journaled = self._model.weights.journaled[: len(visits)]
                same = self._model.rows.changed_in[: len(visits)] <= moments[0].generation
                np.copyto(journaled, visits, where=same)
            self.journal_bytes, self._can_reread = 0, True
            self.writer.drop_journal_before(version)
        self.writer.prune()

    def _note_saved(self, manifest: Mapping[str, Any]) -> None:
        """Entries may overtake a slow checkpoint."""
        if manifest["progress"]["tokens_trained"] >= self._saved("tokens_trained"):
            self.manifest = manifest

    def _saved(self, counter: str) -> int:
        return int(self.manifest.get("progress", {}).get(counter, 0))
