"""One worker of a cluster: an ordinary run on a replica, which the driver calls between blocks."""

import logging
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from streamw2v.arrays import Array
from streamw2v.cluster.division import Shard
from streamw2v.cluster.messages import News, Update
from streamw2v.cluster.replica import Replica
from streamw2v.engine.engine import Engine
from streamw2v.engine.loop import Rate
from streamw2v.engine.run import Run
from streamw2v.model.replay import CAPACITY
from streamw2v.sources.base import SILENCE, Block, Positions, Source
from streamw2v.status import Status
from streamw2v.store.models import Contents

OVERRUN = 1.25  # times its allowance that a worker may train, so it need not stop for a round
MOST_MESSAGES = 1000  # that wait for a round


class Assignment(NamedTuple):
    shard: Shard
    epochs: int
    total_words: int | None
    threads: int


class Grant(NamedTuple):
    allowance: int  # tokens to train, with replay, after which a round is due; 0 to wait
    read: int  # by all workers in this run, which sets a falling rate


class Failure(NamedTuple):
    error: Exception
    stage: Literal["start", "training", "end"]


class Report(NamedTuple):
    update: Update | None  # or None if nothing has happened, or a failure has spoiled the replica
    read: int  # tokens, in any epoch
    lag: int | None
    fraction_done: float | None
    messages: list[tuple[int, str]]  # for the log, with their levels
    has_ended: bool
    failure: Failure | None


class ClusterWorker:
    """The driver calls `start`, and then in each round `report`, perhaps `spell`, and `follow`.

    `wait_until_due` and `stop` may be called at the same time as those.
    """

    def __init__(self) -> None:
        self.messages: deque[logging.LogRecord] = deque(maxlen=MOST_MESSAGES)
        self._changed = threading.Condition()
        self._reports = 0
        self._has_ended = self._is_stopping = False
        self._failure: Failure | None = None
        self._run: _Run | None = None

    def start(self, assignment: Assignment, snapshot: Contents, grant: Grant) -> None:
        model = self._model = Replica(snapshot, assignment.shard.share)
        self._engine, self._assignment = Engine(model, assignment.threads), assignment
        self._allowance, self._read = grant.allowance, grant.read
        self._reported = self._merged = model.progress.tokens_trained
        threading.Thread(target=self._train, daemon=True).start()

    def wait_until_due(self) -> None:
        """Until it has used its allowance or ended, or a report is taken."""
        with self._changed:
            reports = self._reports
            self._changed.wait_for(
                lambda: self._has_ended or self._reports != reports or self._is_due
            )

    def report(self) -> Report:
        has_ended, update, read = self._has_ended, None, 0
        with self._engine.locks.exclusively():
            if self._engine.is_sound:
                update = self._model.take_update(CAPACITY // self._assignment.shard.share.total)
            self._reported = self._model.progress.tokens_trained
            if run := self._run:
                read, self._read = run.rate.done - self._read, run.rate.done
        with self._changed:
            self._reports += 1
            self._changed.notify_all()
        records = [self.messages.popleft() for _ in range(len(self.messages))]
        status = run.status() if run else Status()
        return Report(
            update, read, status.lag, status.fraction_done,
            [(record.levelno, record.getMessage()) for record in records], has_ended,
            self._failure if has_ended else None,
        )  # fmt: skip

    def spell(self, places: Array) -> Array:
        return self._model.spell(places)

    def follow(self, news: News, pair_counts: Array | None, grant: Grant) -> None:
        with self._engine.locks.exclusively():
            self._model.follow(news, pair_counts)
            if self._run:
                self._run.rate.done += grant.read - self._read
            self._read = grant.read
        with self._changed:
            self._merged, self._allowance = self._reported, grant.allowance
            self._changed.notify_all()

    def stop(self) -> None:
        self._is_stopping = True
        if self._run:
            self._run.stop()

    def _train(self) -> None:
        shard, epochs, total_words, _ = self._assignment
        try:
            sources = [_Paced(source, self._may_read) for source in shard.open_sources(epochs)]
            reader = shard.input.open_reader(self._model.settings, self._model.positions)
            run = _Run(self._engine, sources, reader, total_words)
            with self._engine.locks.in_order():
                run.rate.done, self._run = self._read, run
            if self._is_stopping:
                run.stop()
            run.execute()
        except Exception as error:
            error.add_note(traceback.format_exc())  # which would not reach the driver otherwise
            self._failure = Failure(error, self._run.stage if self._run else "start")
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    @property
    def _is_due(self) -> bool:
        return bool(self._allowance) and self._has_used(1)

    def _has_used(self, allowances: float) -> bool:
        model = self._model
        unmerged = model.progress.tokens_trained - self._merged
        is_full = model.counter.needs_pruning(len(model.rows))
        return is_full or unmerged >= allowances * self._allowance

    def _may_read(self) -> bool:
        """It waits a moment for that."""
        with self._changed:
            if self._is_due:
                self._changed.notify_all()
            return self._changed.wait_for(lambda: not self._has_used(OVERRUN), SILENCE)


class _Run(Run):
    stage: Literal["start", "training", "end"] = "start"

    @property
    def rate(self) -> Rate:
        return self._rate

    def _supervise(self, report: Callable[[Status], None] | None) -> None:
        self.stage = "training"
        super()._supervise(report)
        self.stage = "end"


class _Paced(Source):
    """Holds a source back while the worker is too far ahead of the driver."""

    def __init__(self, source: Source, may_read: Callable[[], bool]) -> None:
        self._source, self._may_read = source, may_read

    def start(self, positions: Positions) -> Positions:
        return self._source.start(positions)

    def blocks(self, size: int) -> Generator[Block | None]:
        with closing(self._source.blocks(size)) as blocks:
            yield from self._waiting()
            for block in blocks:
                yield block
                yield from self._waiting()

    def _waiting(self) -> Iterator[None]:
        while not (self.stopping or self._may_read()):
            yield None

    def stop(self) -> None:
        super().stop()
        self._source.stop()

    def close(self) -> None:
        self._source.close()

    def lag(self) -> int | None:
        return self._source.lag()

    def fraction_done(self) -> float | None:
        return self._source.fraction_done()
