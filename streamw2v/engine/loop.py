"""The training loop. Every thread runs all of it, so a block stays in one core's cache."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.engine.engine import Engine
from streamw2v.engine.locks import Ticket
from streamw2v.model.counter import Text
from streamw2v.model.plan import Plan
from streamw2v.model.repeats import Repeats
from streamw2v.model.worker import Worker
from streamw2v.model.youth import TINY_TOKENS
from streamw2v.sources.base import Block, Positions, Source
from streamw2v.text.reader import TokenReader
from streamw2v.text.splitter import split

BYTES_PER_TOKEN = 6
IDLE_REPLAY = 500_000  # tokens in one spare moment, after which the source is asked again
LEAST_REPLAY = 10_000  # tokens in a batch of spare replay, if the stream has so many
BATCHES_BETWEEN_EVICTIONS = 8  # for each thread, at least, since all must wait for one
NO_IDS = np.empty(0, np.int32)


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


class _Prepared(NamedTuple):
    text: Text
    records: int
    skipped: int
    positions: Positions


class Pass:
    """One pass of the engine's threads over a source. Text that is not new is only trained."""

    def __init__(
        self, engine: Engine, source: Source, reader: TokenReader, rate: Rate, is_new: bool,
        repeats: Repeats | None, replay: int,
    ) -> None:  # fmt: skip
        self._engine, self._model, self._locks = engine, engine.model, engine.locks
        self._source, self._reader, self._rate = source, reader, rate
        self._is_new, self._repeats, self._replay = is_new, repeats, replay
        self._batch = self._model.settings.batch_words
        self._blocks = reader.blocks_of(source, self._batch * BYTES_PER_TOKEN)
        self._ended = self._abandoned = False
        self._spare = 0  # tokens to replay before the source is asked again
        self._error: BaseException | None = None
        self.stepped_at = time.monotonic()  # an idle source steps too
        self.busy_at = self.stepped_at  # when there was last more to do than a trickle

    def run(self) -> None:
        workers = self._engine.workers
        threads = [threading.Thread(target=self._work, args=[w], daemon=True) for w in workers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self._blocks.close()
        if self._error:
            raise self._error

    def _step(self, worker: Worker) -> bool:
        """Trains the next block, or replays if none is waiting. Says whether there may be more."""
        block, ticket = self._read()  # one thread at a time
        try:
            prepared = self._prepare(block) if block else None
        except BaseException:
            with self._in_order(ticket):
                raise
        with self._in_order(ticket):  # one thread at a time, in the source's order
            plans = self._count_and_plan(prepared, worker)
            self._locks.begin_training()
        try:
            for plan in plans:
                worker.train(plan)
        finally:
            self._locks.end_training()
        return bool(plans) or not self._ended

    def _work(self, worker: Worker) -> None:
        try:
            while self._step(worker):
                self.stepped_at = time.monotonic()
        except BaseException as error:
            self._error = self._error or error
            self._source.stop()

    def _read(self) -> tuple[Block | None, Ticket]:
        with self._locks.source:
            try:
                block = None if self._ended or self._spare > 0 else next(self._blocks)
            except StopIteration:
                block, self._ended = None, True
            except BaseException:
                self._ended = True
                raise
            return block, self._locks.take_ticket()

    def _prepare(self, block: Block) -> _Prepared:
        """Decodes, tokenizes, looks up and finds repeats, while other threads do the same."""
        block = block.decoded()
        read = self._reader.read(block)
        tokens = read.events.tokens if read.events else split(read.data)
        text = self._model.counter.prepare(tokens, self._repeats)._replace(events=read.events)
        records, skipped = max(0, read.records - tokens.dropped), read.skipped + tokens.dropped
        return _Prepared(text, records, skipped, {**block.positions, **read.positions})

    @contextmanager
    def _in_order(self, ticket: Ticket) -> Iterator[None]:
        """No block is counted after one that failed, or its position would pass that one."""
        with self._locks.in_order(ticket):
            try:
                yield
            except BaseException as error:
                self._error = self._error or error
                self._abandoned = self._ended = True
                raise

    def _count_and_plan(self, prepared: _Prepared | None, worker: Worker) -> list[Plan]:
        if self._abandoned:
            return []
        try:
            return self._plan_block(prepared) if prepared else self._plan_replay(worker)
        except BaseException:
            self._engine.is_sound = False
            raise

    def _plan_block(self, prepared: _Prepared) -> list[Plan]:
        model, text, kept = self._model, prepared.text, prepared.text.kept
        if self._is_new:
            before, ids = model.progress.tokens_kept, model.count(text)
            kept = model.progress.tokens_kept - before  # less a robot's events
            model.progress.records_read += prepared.records
            model.progress.records_skipped += prepared.skipped
            model.move_positions(prepared.positions)
        else:
            ids = model.reread(text)
        if text.tokens.total >= self._batch // 16:
            self.busy_at = time.monotonic()
        patience = BATCHES_BETWEEN_EVICTIONS * (len(self._engine.workers) - 1) * self._batch
        # A new word need not wait for its row if that would make no thread wait.
        is_free = model.has_waiting_words and not self._locks.training
        if is_free or model.needs_upkeep(patience):
            with self._locks.exclusively():
                model.upkeep(ids)
        if not self._replay:
            model.replay.drop_sightings()
        replayed = self._replay * kept
        rate, most = self._rate.advance(text.tokens.total), self._most_replayed()
        plans = [model.plan(ids, self._is_new, min(replayed, most), rate)]
        for done in range(most, replayed, most):
            plans.append(model.plan(NO_IDS, False, min(replayed - done, most), rate, evenly=True))
        return plans

    def _most_replayed(self) -> int:
        """No batch passes over the stream twice, so that the words' rates and averages keep up."""
        return max(self._model.replay.written, 1)

    def _plan_replay(self, worker: Worker) -> list[Plan]:
        """With no input waiting, a young model goes over its buffer again."""
        model = self._model
        if model.has_waiting_words or model.needs_upkeep():
            with self._locks.exclusively():
                model.upkeep()
        spare, self._spare = self._spare, 0
        if self._error or self._source.stopping or self._rate.total or not model.replay_wanted():
            return []
        if not self._replay and model.progress.tokens_trained >= TINY_TOKENS:
            return []  # epochs take its place
        if model.young_replay_wanted() > 0:
            model.youth.check(model.progress.tokens_trained, partial(self._loss_at_rest, worker))
        if not (wanted := model.replay_wanted()):
            return []
        self.busy_at = time.monotonic() if wanted > 1 else self.busy_at
        stream = self._most_replayed()  # which the threads share
        share = max(stream // len(self._engine.workers), min(stream, LEAST_REPLAY))
        size = min(max(self._batch, LEAST_REPLAY), wanted, share)
        self._spare = (spare if spare > 0 else min(wanted, IDLE_REPLAY)) - size
        model.to_retrain = max(0, model.to_retrain - size)
        # When whole passes are due, the stream came at once, and its end is no more important.
        return [model.plan(NO_IDS, False, size, self._rate.first, wanted > model.replay.written)]

    def _loss_at_rest(self, worker: Worker, ids: Array) -> float:
        """While other threads train, two losses would be of two different models."""
        with self._locks.exclusively():
            return worker.loss_of(ids)
