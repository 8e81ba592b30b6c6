"""Saves an engine's model as checkpoints, and has the journal follow the newest."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import numpy as np

from streamw2v.arrays import Array
from streamw2v.engine.drift import Landmarks
from streamw2v.engine.engine import Engine
from streamw2v.engine.journaling import Journal
from streamw2v.engine.snapshot import stream_snapshot
from streamw2v.model.model import Model
from streamw2v.settings import Settings
from streamw2v.store import layout
from streamw2v.store.journal import updated
from streamw2v.store.models import load_model, progress_of
from streamw2v.store.reader import Checkpoint
from streamw2v.store.requests import pending_requests, users_in, words_in
from streamw2v.store.writer import ModelWriter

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
        self.version = previous.version if previous else None
        engine.note_version(self.version)
        self.manifest: Mapping[str, Any] = previous.manifest if previous else {}  # as last saved
        self._landmarks = Landmarks(previous.arrays) if previous else None
        self._checkpointed: _Moment | None = None
        self.journal = Journal(engine, writer)

    @classmethod
    def resume(cls, writer: ModelWriter, options: Mapping[str, Any], threads: int | None) -> Self:
        """Over the directory's model, which must exist."""
        model, checkpoint, journal_end = load_model(writer.directory, options, may_reread=True)
        saver = cls(Engine(model, threads), writer, checkpoint, journaling=True)
        saver.journal.resume(journal_end.segment, writer.go_on_from(checkpoint, journal_end))
        saver.manifest = checkpoint.manifest | progress_of(model, model.positions)
        if checkpoint.manifest["format_version"] == layout.FORMAT_VERSION and (
            model.settings == Settings.of(checkpoint.manifest["settings"])
        ):
            kept = checkpoint.manifest["progress"]["tokens_kept"]
            saver._checkpointed = _Moment.of(model)._replace(changes=0, tokens_kept=kept)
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
        return self.can_journal and self.journal.is_behind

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
            assert self.version
            base = self.version, self._saved("tokens_trained")
            for entry in self.journal.write(*base, can_reread, lambda: self.can_journal):
                self._note_saved(updated(self.manifest, entry))

    def _write_checkpoint(self) -> None:
        version, taken = self.writer.next_version(), []

        def note_instant(arrays: Mapping[str, Array]) -> None:
            visits = arrays["history"][:, 1].copy()
            taken.append((_Moment.of(self._model), visits, Landmarks(arrays)))
            if self._journaling and not self.can_journal:
                self.journal.restart()
            self.journal.begin_segment(version)

        with ExitStack() as pause:
            manifest, arrays = stream_snapshot(self.engine, pause, note_instant)
            ((moment, visits, landmarks),) = taken
            manifest |= {"drift": landmarks.drift_since(self._landmarks), "saved_at": time.time()}
            self.writer.publish(version, manifest, arrays, release=pause.close)
        del arrays  # or the model would go on keeping rows for them
        with self._locks.journal:
            self._checkpointed, self._landmarks, self.version = moment, landmarks, version
            self.engine.note_version(version)
            self.manifest = {**self.manifest, "drift": manifest["drift"]}
            self._note_saved(manifest)
            if self._journaling:
                journaled = self._model.weights.journaled[: len(visits)]
                same = self._model.rows.changed_in[: len(visits)] <= moment.generation
                np.copyto(journaled, visits, where=same)
            self.journal.drop_before(version)
        self.writer.prune()

    def _note_saved(self, manifest: Mapping[str, Any]) -> None:
        """Entries may overtake a slow checkpoint."""
        if manifest["progress"]["tokens_trained"] >= self._saved("tokens_trained"):
            self.manifest = manifest

    def _saved(self, counter: str) -> int:
        return int(self.manifest.get("progress", {}).get(counter, 0))
