"""A run that may last for ever: training threads, with saving and health beside them."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamw2v.engine.autosave import Autosave
from streamw2v.engine.engine import Engine
from streamw2v.engine.gil import FOR_TRAINING, short_gil_slices
from streamw2v.engine.loop import Pass, Rate
from streamw2v.engine.saver import Saver
from streamw2v.model.repeats import Repeats
from streamw2v.sources.base import Source
from streamw2v.status import Status, drift_of, movers_of
from streamw2v.text.reader import TokenReader

if TYPE_CHECKING:
    from streamw2v.query.vectors import Vectors

TICK = 0.1  # seconds, like all below
STUCK_AFTER = 60.0
SPEED_SPAN = 5.0


class Epochs(NamedTuple):
    """How a run goes over its sources, where that is not as usual."""

    first_is_new: bool = True  # or else the model has counted that text before
    replay: int | None = None  # in the first, in place of the setting
    after_each: Callable[[], None] = lambda: None


class Run:
    """Trains on `sources` in turn. The first is new text, and any others are later epochs of it.

    If `counted`, the model has the counts already, and every record is trained as it stands.
    """

    def __init__(
        self, engine: Engine, sources: Sequence[Source], reader: TokenReader,
        total_words: int | None = None, saver: Saver | None = None,
        checkpoint_every: float | None = None, counted: bool = False,
        epochs: Epochs | None = None,
    ) -> None:  # fmt: skip
        self._engine, self._model, self._sources = engine, engine.model, sources
        self._reader, self._counted, self._epochs = reader, counted, epochs or Epochs()
        settings, total = self._model.settings, total_words and total_words * len(sources)
        self._rate = Rate(settings.alpha, settings.min_alpha, total or None)
        self._saver = saver
        self._autosave = saver and Autosave(saver, sources[0], checkpoint_every)
        self._pass: Pass | None = None
        self.epoch = 0
        self._advanced_at, self._changes = time.monotonic(), self._model.changes
        self._speeds = deque([(self._advanced_at, 0)], int(SPEED_SPAN / TICK))
        self._died = False

    def execute(self, report: Callable[[Status], None] | None = None) -> None:
        """Until the input ends or `stop` is called. Saves all that was trained, even on failure."""
        source = self._sources[0]
        # Once so large an array is freed, glibc reuses a batch's memory instead of mapping it anew.
        np.empty(2**24, np.uint8)
        with short_gil_slices(FOR_TRAINING):
            try:
                first = source.start(self._model.positions)
                with self._engine.locks.in_order():
                    self._model.move_positions(first)
                if self._autosave and any(position is not None for position in first.values()):
                    self._autosave.checkpoint()
                self._train_and_save(report)
            finally:
                self._engine.expire_view()
                source.close()

    def stop(self) -> None:
        for source in self._sources:
            source.stop()

    def query[Answer](self, question: "Callable[[Vectors], Answer]") -> Answer:
        return self._engine.view.query(question)

    def movers(self) -> list[tuple[str, float]]:
        return movers_of(self._saver.manifest if self._saver else {})

    def status(self) -> Status:
        progress, saved = self._model.progress, self._saver.manifest if self._saver else {}
        done, lag = self._sources[self.epoch].fraction_done(), self._sources[0].lag()
        if done is not None:
            done = (self.epoch + done) / len(self._sources)
        elif self._rate.total:
            done = min(1.0, self._rate.done / self._rate.total)
        return Status(
            tokens_read=progress.tokens_read,
            records_read=progress.records_read,
            records_skipped=progress.records_skipped,
            vocabulary_size=len(self._model.rows),
            tokens_per_second=progress.tokens_per_second,
            loss=progress.loss,
            learning_rate=progress.learning_rate,
            lag=lag,
            fraction_done=done,
            checkpoint_version=self._saver.version if self._saver else None,
            checkpoint_age=time.time() - saved["saved_at"] if saved else None,
            drift=drift_of(saved),
            problem=self._problem(lag),
        )

    def _problem(self, lag: int | None) -> str | None:
        if self._died:
            return "Training has failed."
        if self._autosave and (problem := self._autosave.problem()):
            return problem
        now = time.monotonic()
        silent = self._pass is not None and now - self._pass.stepped_at > STUCK_AFTER
        if silent or (lag and now - self._advanced_at > STUCK_AFTER):
            return f"Input is waiting, and training has made no progress for {STUCK_AFTER:.0f} s."
        return None

    def _train_and_save(self, report: Callable[[Status], None] | None) -> None:
        try:
            self._supervise(report)
            self._reader.finish()
        except BaseException:
            self._died = True
            if self._autosave and self._rate.done and self._engine.is_sound:
                self._autosave.finish()
            raise
        if self._autosave:
            self._autosave.finish()

    def _supervise(self, report: Callable[[Status], None] | None) -> None:
        with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
            if self._autosave:
                stack.callback(self._autosave.stop)
            self._engine.is_training = True
            training = pool.submit(self._train)
            training.add_done_callback(lambda _: setattr(self._engine, "is_training", False))
            try:
                while not wait([training], TICK).done:
                    self._observe()
                    if self._autosave and self._pass:
                        idle = time.monotonic() - self._pass.busy_at
                        self._autosave.tick(self._rate.done > 0, idle)
                    if report:
                        report(self.status())
            except BaseException:
                self.stop()
                raise
        self._observe()
        training.result()

    def _train(self) -> None:
        settings = self._model.settings
        thins = settings.sample and not (self._counted or settings.sessions)
        for self.epoch, source in enumerate(self._sources):  # noqa: B020
            if self.epoch:
                source.start({})
            # A later epoch is one long repeat, so it counts copies from nothing.
            is_new = self._epochs.first_is_new and not (self.epoch or self._counted)
            repeats = (self._model.repeats if is_new else Repeats()) if thins else None
            replay = self._epochs.replay
            if self.epoch or replay is None:
                replay = settings.replay * is_new
            self._pass = Pass(
                self._engine, source, self._reader, self._rate, is_new, repeats, replay
            )
            try:
                self._pass.run()
            finally:
                self._model.epoch_sessions = None
            self._epochs.after_each()

    def _observe(self) -> None:
        now, done = time.monotonic(), self._rate.done
        if self._model.changes != self._changes or not self._sources[0].lag():
            self._changes, self._advanced_at = self._model.changes, now
        then, done_then = self._speeds[0]
        self._speeds.append((now, done))
        self._model.progress.tokens_per_second = (done - done_then) / (now - then)
