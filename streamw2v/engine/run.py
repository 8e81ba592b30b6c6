"""A run that may last for ever: training threads, with checkpoints and health beside them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager

from streamw2v.engine.forgetting import pending_requests, serve_requests
from streamw2v.engine.keeper import Keeper
from streamw2v.engine.live_view import LiveView
from streamw2v.engine.loop import Pass, Rate
from streamw2v.errors import Streamw2vError
from streamw2v.model.worker import make_workers
from streamw2v.query.vectors import Vectors
from streamw2v.sources.base import Source
from streamw2v.status import Status
from streamw2v.text.reader import TokenReader

TICK = 0.1  # seconds, like all below
CHECKPOINT_EVERY = 60.0
SAVING_SHARE = 0.02  # of the time, at most, unless the user names an interval
QUIET = 0.5  # without a change, after which a young run saves early
RETRY_AFTER = 5.0
STUCK_AFTER = 60.0
SPEED_SPAN = 5.0

log = logging.getLogger(__name__)


class Run:
    """Trains on `sources` in turn. The first is new text, and any others are later epochs of it."""

    def __init__(
        self, keeper: Keeper, sources: Sequence[Source], reader: TokenReader, threads: int,
        total_words: int | None = None, checkpoint_every: float | None = None,
    ) -> None:  # fmt: skip
        self._keeper, self._model, self._sources = keeper, keeper.model, sources
        self._reader, self._threads = reader, threads
        settings = self._model.settings
        self._rate = Rate(
            settings.alpha, settings.min_alpha, total_words and total_words * len(sources)
        )
        self._chosen_interval = checkpoint_every
        self._interval = checkpoint_every or CHECKPOINT_EVERY
        self._early_interval = QUIET
        self._view = LiveView(self._model)
        self._pass: Pass | None = None
        self._epoch = 0
        self._began = self._tried_at = self._changed_at = self._advanced_at = time.monotonic()
        self._changes = self._model.changes
        self._speeds = deque([(self._began, 0)], int(SPEED_SPAN / TICK))
        self._save_error: str | None = None
        self._died = False

    def execute(self, report: Callable[[Status], None]) -> None:
        """Until the input ends or `stop` is called. Saves all that was trained, even on failure."""
        source = self._sources[0]
        try:
            self._model.move_positions(first := source.start(self._model.positions))
            if any(position is not None for position in first.values()):
                self._save()
            self._supervise(report)
            self._reader.finish()
            self._save()
        finally:
            source.close()

    def stop(self) -> None:
        for source in self._sources:
            source.stop()

    def reading(self) -> AbstractContextManager[Vectors]:
        return self._view.reading(self._keeper.version)

    def movers(self) -> list[tuple[str, float]]:
        return [(word, cosine) for word, cosine in (self._keeper.drift or {}).get("movers", ())]

    def status(self) -> Status:
        keeper, progress = self._keeper, self._model.progress
        done, lag = self._sources[self._epoch].fraction_done(), self._sources[0].lag()
        if done is not None:
            done = (self._epoch + done) / len(self._sources)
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
            checkpoint_version=keeper.version,
            checkpoint_age=keeper.saved_at and time.time() - keeper.saved_at,
            drift=1 - keeper.drift["median_cosine"] if keeper.drift else None,
            problem=self._problem(lag),
        )

    def _problem(self, lag: int | None) -> str | None:
        if self._died:
            return "Training has failed."
        now = time.monotonic()
        silent = self._pass is not None and now - self._pass.stepped_at > STUCK_AFTER
        if silent or (lag and now - self._advanced_at > STUCK_AFTER):
            return f"Input is waiting, and training has made no progress for {STUCK_AFTER:.0f} s."
        return self._save_error

    def _supervise(self, report: Callable[[Status], None]) -> None:
        with ThreadPoolExecutor(2) as pool:
            training = pool.submit(self._train)
            saving: Future[None] | None = None
            try:
                while not wait([training], TICK).done:
                    self._observe()
                    if saving and saving.done():
                        saving.result()
                        saving = None
                    if not saving and self._save_is_due():
                        saving = pool.submit(self._save_or_report)
                    report(self.status())
            except BaseException:
                self.stop()
                raise
        self._observe()
        if error := training.exception():
            self._died = True
            if isinstance(error, Streamw2vError | OSError) and self._rate.done:
                self._save()  # the input failed, and the model is sound
            raise error

    def _train(self) -> None:
        workers = make_workers(self._model, self._threads)
        for self._epoch, source in enumerate(self._sources):  # noqa: B020
            if self._epoch:
                source.start({})
            self._pass = Pass(self._model, source, self._reader.read, self._rate, not self._epoch)
            self._pass.run(workers)

    def _observe(self) -> None:
        now, done = time.monotonic(), self._rate.done
        if self._model.changes != self._changes:
            self._changes, self._changed_at = self._model.changes, now
        if self._changed_at == now or not self._sources[0].lag():
            self._advanced_at = now
        then, done_then = self._speeds[0]
        self._speeds.append((now, done))
        self._model.progress.tokens_per_second = (done - done_then) / (now - then)

    def _save_is_due(self) -> bool:
        now = time.monotonic()
        waited = now - self._tried_at
        if self._save_error:
            return waited >= min(RETRY_AFTER, self._interval)
        if pending_requests(self._keeper.writer.directory):
            return True
        if not (self._keeper.unsaved and self._rate.done):
            return False
        # Someone trying the command wants an answer now. Each early save doubles the next wait.
        if now - self._changed_at >= QUIET and waited >= self._early_interval:
            self._early_interval = min(2 * self._early_interval, 1e9)
            return True
        return waited >= self._interval

    def _save_or_report(self) -> None:
        began = time.monotonic()
        try:
            self._save()
            self._save_error = None
        except OSError as error:
            if str(error) != self._save_error:
                log.error("%s Training goes on, and saving will be retried.", error)
            self._save_error = str(error)
        self._tried_at = time.monotonic()
        if not self._chosen_interval:
            self._interval = max(CHECKPOINT_EVERY, (self._tried_at - began) / SAVING_SHARE)

    def _save(self) -> None:
        version = self._keeper.version
        serve_requests(self._keeper)
        if self._keeper.version == version and self._keeper.unsaved:
            self._keeper.save()
        if self._keeper.version is not None:
            self._sources[0].saved(self._keeper.positions)
