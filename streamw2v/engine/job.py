"""One call of Python's `train`: a run on other threads, which the caller feeds and can stop."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from streamw2v.engine.corpora import Corpus
from streamw2v.engine.engine import Engine
from streamw2v.engine.run import Epochs, Run
from streamw2v.engine.saver import Saver
from streamw2v.errors import UsageError
from streamw2v.progress import showing
from streamw2v.settings import seconds
from streamw2v.status import Status

MOST_STREAM_EPOCHS = 101  # one pass, and the most replay


@dataclass(frozen=True)
class JobOptions:
    """The keywords of `train` that do not name its input."""

    total_words: int | None = None
    epochs: int | None = None
    save_to: str | os.PathLike[str] | None = None
    checkpoint_every: float | str | timedelta | None = None
    progress: bool | None = None
    callback: Callable[[Status], object] | None = None
    callbacks: Sequence[Any] = ()

    def __post_init__(self) -> None:
        if self.total_words is not None and self.total_words < 0:
            raise UsageError(f"total_words must be 0 or more, not {self.total_words}.")
        if self.epochs is not None and not (isinstance(self.epochs, Integral) and self.epochs > 0):
            raise UsageError(f"epochs must be a whole number from 1 up, not {self.epochs!r}.")
        if self.epochs is not None:  # numpy's integers would change the types of kernels' arguments
            object.__setattr__(self, "epochs", int(self.epochs))
        every = self.checkpoint_every
        if every is not None and not seconds(every):
            raise UsageError(f"checkpoint_every must be a time such as 30 or '5m', not {every!r}.")
        if every is not None and not self.save_to:
            raise UsageError("checkpoint_every needs save_to.")
        if self.callback is not None and not callable(self.callback):
            raise UsageError("callback must be a function, which is given the run's status.")


class Job:
    def __init__(self, engine: Engine, corpus: Corpus, options: JobOptions) -> None:
        self._engine, self._corpus, self.options = engine, corpus, options
        epochs = options.epochs or 1
        self._sources = corpus.open(epochs if corpus.can_repeat else 1)
        self._replayed_epochs = epochs - len(self._sources)
        if self._replayed_epochs and not engine.model.settings.replay:
            raise UsageError(
                "This input can be read only once, so its epochs need replay; "
                "leave out replay=0, or pass a list or a file."
            )
        if self._replayed_epochs >= MOST_STREAM_EPOCHS:
            raise UsageError(
                f"Input that can be read only once gets at most {MOST_STREAM_EPOCHS} epochs; "
                "pass a list or a file."
            )
        self._between_epochs = threading.Barrier(2)

    def stop(self) -> None:
        """Safe in a signal handler."""
        for source in self._sources:
            source.stop()

    def execute(
        self, saver: Saver | None, is_new: bool, keeps_replay: bool, tell: Callable[[str], None]
    ) -> None:
        """Epochs take the place of replay, unless `keeps_replay`.

        `tell` is given the name of each of gensim's callbacks, in this thread, as it falls due.
        """
        options, replay = self.options, self._engine.model.settings.replay
        replay *= is_new and (keeps_replay or not options.epochs)
        run = Run(
            self._engine, self._sources, self._corpus.reader, options.total_words, saver,
            seconds(options.checkpoint_every),
            epochs=Epochs(is_new, replay + self._replayed_epochs, self._pause),
        )  # fmt: skip

        def report(status: Status) -> None:
            show(status)
            answer = options.callback and options.callback(status)
            if isinstance(answer, bool | np.bool_) and not answer:
                self.stop()

        tell("on_train_begin")
        tell("on_epoch_begin")
        with showing(options.progress) as show:
            with ThreadPoolExecutor(1) as pool:
                try:
                    training = pool.submit(run.execute, report)
                    training.add_done_callback(lambda _: self._end())
                    self._feed(tell)
                    training.result()
                finally:  # after Ctrl-C or an error too, all that was read is trained and saved
                    self._end()
            report(run.status())
        tell("on_train_end")

    def _end(self) -> None:
        self.stop()
        self._between_epochs.abort()

    def _feed(self, tell: Callable[[str], None]) -> None:
        with suppress(threading.BrokenBarrierError):
            for epoch, source in enumerate(self._sources):
                self._corpus.feed(epoch)
                self._between_epochs.wait()
                if not source.stopping:
                    tell("on_epoch_end")
                if source.stopping:
                    return self._end()
                if source is not self._sources[-1]:
                    tell("on_epoch_begin")
                self._between_epochs.wait()

    def _pause(self) -> None:
        """Training rests while the caller's thread runs the callbacks."""
        with suppress(threading.BrokenBarrierError):
            self._between_epochs.wait()
            self._between_epochs.wait()
