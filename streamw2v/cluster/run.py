"""A run whose input is read and trained by workers, while this process holds the model."""

import time
from collections import deque
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass

from streamw2v.cluster.division import check_input, check_settings, divide
from streamw2v.cluster.rounds import Rounds
from streamw2v.cluster.scheduler import Scheduler
from streamw2v.cluster.worker import Assignment
from streamw2v.engine.engine import Engine
from streamw2v.engine.inputs import Input
from streamw2v.engine.loop import Rate
from streamw2v.engine.run import SPEED_SPAN, STUCK_AFTER, Run
from streamw2v.engine.saver import Saver
from streamw2v.sources.base import Block, Positions, Source
from streamw2v.text.reader import TokenReader


@dataclass(frozen=True)
class Job:
    input: Input
    workers: int
    threads: int | None = None  # of each
    epochs: int = 1
    total_words: int | None = None

    def __post_init__(self) -> None:
        check_input(self.input)


class Workers(Source):
    """The driver starts the job's own source too, to check it, divide it and commit its offsets."""

    can_reread = True

    def __init__(self, job: Job, scheduler: AbstractContextManager[Scheduler]) -> None:
        self.job, self._scheduler, self._exit = job, scheduler, ExitStack()
        self._source = job.input.open_sources(job.epochs)[0]
        self.rounds: Rounds | None = None

    def run(
        self, engine: Engine, saver: Saver | None = None, checkpoint_every: float | None = None
    ) -> "ClusterRun":
        return ClusterRun(engine, self, saver, checkpoint_every)

    def attach(self, engine: Engine, rate: Rate) -> None:
        self._engine, self._rate = engine, rate

    def start(self, positions: Positions) -> Positions:
        job, first = self.job, self._source.start(positions)
        known = {key: at for key, at in {**positions, **first}.items() if at is not None}
        settings = self._engine.model.settings
        job.input.open_reader(settings, known)  # which refuses options that do not fit
        shards = divide(job.input, self._source, known, settings, job.workers, job.epochs)
        scheduler = self._exit.enter_context(self._scheduler)
        threads = job.threads or scheduler.threads_for(len(shards))
        assignments = [Assignment(p, job.epochs, job.total_words, threads) for p in shards]
        self.rounds = Rounds(self._engine, scheduler, assignments, self._rate)
        return first

    def blocks(self, size: int) -> Generator[Block | None]:
        assert self.rounds, "start() comes first"
        if self.stopping:
            return
        with closing(self.rounds.steps()) as steps:
            for block in steps:
                if self.stopping:
                    self.rounds.stop()
                if block or not self.rounds.is_busy:
                    yield block

    def saved(self, positions: Positions) -> None:
        self._source.saved(positions)

    def close(self) -> None:
        with self._exit:
            self._source.close()

    def lag(self) -> int | None:
        lags = [slot.lag for slot in self.rounds.all_slots] if self.rounds else [None]
        return None if None in lags else sum(filter(None, lags))

    def fraction_done(self) -> float | None:
        slots = self.rounds.all_slots if self.rounds else ()
        known = [slot.fraction_done for slot in slots if slot.fraction_done is not None]
        return sum(known) / len(known) if known else None


class ClusterRun(Run):
    def __init__(
        self, engine: Engine, workers: Workers, saver: Saver | None, checkpoint_every: float | None
    ) -> None:
        settings, job = engine.model.settings, workers.job
        check_settings(settings)
        total = job.total_words and job.total_words * job.epochs
        super().__init__(engine, [workers], TokenReader(settings), total, saver, checkpoint_every)
        workers.attach(engine, self._rate)
        self._workers = workers
        self._merges = deque([(time.monotonic(), 0)])  # the last few, with the tokens read by then

    def _observe(self) -> None:
        """Tokens come a round at a time, so speed is measured from one merge to another."""
        super()._observe()
        now, merges, rounds = time.monotonic(), self._merges, self._workers.rounds
        if self._rate.done != merges[-1][1] or not (rounds and rounds.is_busy):
            merges.append((now, self._rate.done))
        elif self._pass:
            self._pass.busy_at = now
        while len(merges) > 2 and merges[-1][0] - merges[1][0] >= SPEED_SPAN:
            merges.popleft()
        seconds, tokens = (last - first for first, last in zip(merges[0], merges[-1], strict=True))
        self._model.progress.tokens_per_second = tokens / seconds if seconds else 0.0

    def _problem(self, lag: int | None) -> str | None:
        for slot in self._workers.rounds.slots if self._workers.rounds else ():
            if slot.waited > STUCK_AFTER and not slot.is_training:
                return f"{slot} has not answered for {STUCK_AFTER:.0f} s."
        return super()._problem(lag)
