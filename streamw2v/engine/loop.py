"""The training loop. Every thread runs all of it, so a block stays in one core's cache."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamw2v.model.model import Job, Model
from streamw2v.model.worker import Worker
from streamw2v.sources.base import Block, Source
from streamw2v.text.reader import TokenText
from streamw2v.text.splitter import Tokens, split

BYTES_PER_TOKEN = 6
IDLE_REPLAY = 500_000  # tokens in one spare moment, after which the source is asked again
NO_IDS = np.empty(0, np.int32)


def usable_cores() -> int:
    """Those that the process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, math.ceil(quota / period))
    return cores or 1


@dataclass
class Rate:
    """The base learning rate: constant, or falling linearly over `total` tokens."""

    first: float
    last: float
    total: int | None = None
    done: int = 0

    def advance(self, tokens: int) -> float:
        middle, self.done = self.done + tokens / 2, self.done + tokens
        if self.total is None:
            return self.first
        return self.first + (min(self.last, self.first) - self.first) * min(middle / self.total, 1)


class Pass:
    """One pass of some threads over a source. Text that is not `fresh` is trained, not counted."""

    def __init__(
        self, model: Model, source: Source, read: Callable[[Block], TokenText], rate: Rate,
        fresh: bool = True,
    ) -> None:  # fmt: skip
        self._model, self._source, self._read, self._rate = model, source, read, rate
        self._fresh = fresh
        self._block_size = model.settings.batch_words * BYTES_PER_TOKEN
        self._blocks = source.blocks(self._block_size)
        self._reading = threading.Lock()
        self._order = threading.Condition()
        self._taken = self._counted = 0  # blocks
        self._ended = self._abandoned = False
        self._error: BaseException | None = None
        self.stepped_at = time.monotonic()  # an idle source steps too

    def run(self, workers: list[Worker]) -> None:
        threads = [threading.Thread(target=self._work, args=[w], daemon=True) for w in workers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self._blocks.close()
        if self._error:
            raise self._error

    def _work(self, worker: Worker) -> None:
        try:
            while self._step(worker):
                self.stepped_at = time.monotonic()
        except BaseException as error:
            self._error = self._error or error

    def _step(self, worker: Worker) -> bool:
        """Trains the next block, and says whether there may be more to do."""
        block, ticket = self._next_block()
        if block is None:
            return self._use_spare_time(worker) or not self._ended
        try:
            text = self._read(block)
            tokens = self._model.lexicon.peek(split(text.data))
        except BaseException:
            with self._in_order(ticket):
                raise
        with self._in_order(ticket) as wanted:
            if not wanted:
                return False
            job = self._count(block, text, tokens)
            self._model.gate.begin_training()
        self._train(worker, [job])
        return True

    def _next_block(self) -> tuple[Block | None, int]:
        with self._reading:
            try:
                block = None if self._ended else next(self._blocks)
            except StopIteration:
                block, self._ended = None, True
            except BaseException:
                self._ended = True
                raise
            self._taken += block is not None
            return block, self._taken - 1

    @contextmanager
    def _in_order(self, ticket: int) -> Iterator[bool]:
        """Blocks are counted in the source's order, and none after one that failed."""
        with self._order:
            self._order.wait_for(lambda: self._counted == ticket)
        try:
            with self._model.gate.turn:
                yield not self._abandoned
        except BaseException as error:
            self._error = self._error or error
            self._abandoned = self._ended = True
            self._source.stop()
            raise
        finally:
            with self._order:
                self._counted += 1
                self._order.notify_all()

    def _count(self, block: Block, text: TokenText, tokens: Tokens) -> Job:
        model, rate = self._model, self._rate.advance(tokens.total)
        if not self._fresh:
            return model.job(model.counter.look_up(tokens), False, 0, rate)
        ids = model.count(tokens)
        model.progress.records_read += max(0, text.records - tokens.dropped)
        model.progress.records_skipped += text.skipped + tokens.dropped
        model.move_positions({**block.positions, **text.positions})
        if len(text.data) < self._block_size // 16:  # a trickle: new words must not wait for more
            model.evict_for_waiting()
        return model.job(ids, True, model.settings.replay * tokens.total, rate)

    def _use_spare_time(self, worker: Worker) -> bool:
        """With no input waiting, replays a young model. Says whether it did."""
        model, size = self._model, max(self._model.settings.batch_words, 10_000)
        with self._order:
            taken = self._taken
            self._order.wait_for(lambda: self._counted >= taken)
        with model.gate.turn:
            model.evict_for_waiting()
            wanted = min(model.replay_wanted(), IDLE_REPLAY)
            if not wanted or self._error or self._source.stopping or self._rate.total:
                return False
            size = min(
                size, wanted, model.progress.tokens_read
            )  # so that rates and averages keep up
            jobs = [
                model.job(NO_IDS, False, size, self._rate.first) for _ in range(0, wanted, size)
            ]
            model.gate.begin_training()
        self._train(worker, jobs)
        return True

    def _train(self, worker: Worker, jobs: list[Job]) -> None:
        try:
            for job in jobs:
                worker.train(job)
        except BaseException:
            self._source.stop()
            raise
        finally:
            self._model.gate.end_training()
