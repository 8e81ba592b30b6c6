"""The driver's record of one shard of the input, and of the worker that has it now."""

import logging
import time
from concurrent.futures import Future
from typing import Any, Literal

import numpy as np

from streamw2v.arrays import Array
from streamw2v.cluster.division import Shard
from streamw2v.cluster.scheduler import Handle
from streamw2v.cluster.worker import Report
from streamw2v.errors import Streamw2vError

MOST_LOSSES = 12  # of workers in a row, with no round completed

Method = Literal["start", "wait_until_due", "report", "spell", "follow"]

log = logging.getLogger(__name__)


class Slot:
    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.handle: Handle | None = None
        self.method: Method = "start"  # of the last call
        self.answer: Future[Any] | None = None  # to it, until that is collected
        self.called_at = self.start_at = time.monotonic()
        self.report: Report | None = None  # until it is merged
        self.words: list[Array] = []  # spellings that go with it
        self.version = self.round = 0  # of the last news that the worker got
        self.is_slow = False  # so no round waits for it
        self.is_active = True  # it had more than a trickle when it was last allowed to read
        self.allowance = self.turns = 0  # its last one, and how many it has had
        self.has_reported = False
        self.lag: int | None = None
        self.fraction_done: float | None = None
        self._losses = 0
        self._asked = np.empty(0, np.int32)

    def __str__(self) -> str:
        return f"Worker {self.shard.share.number + 1}"

    @property
    def is_training(self) -> bool:
        return self.handle is not None and self.method == "wait_until_due"

    @property
    def waited(self) -> float:
        """Seconds since the last call."""
        return time.monotonic() - self.called_at

    def call(self, method: Method, *arguments: Any) -> None:
        assert self.handle
        self.method, self.called_at = method, time.monotonic()
        self.answer = self.handle.call(method, *arguments)

    def ask_to_spell(self, places: Array) -> None:
        """Each only once, since the worker too may know a session's old item by its key alone."""
        if len(places := np.setdiff1d(places, self._asked)):
            self._asked = np.append(self._asked, places)
            self.call("spell", places)

    def note_report(self, report: Report, trickle: int) -> None:
        self.report, self.words, self._losses = report, [], 0
        self._asked = self._asked[:0]
        self.fraction_done, self.lag = report.fraction_done, report.lag
        self.is_active = report.read > trickle if self.allowance else self.is_active
        for level, message in report.messages:
            log.log(level, "%s: %s", self, message)

    def vacate(self) -> None:
        """All that the worker has not had merged is dropped, and its successor reads it again."""
        if self.handle:
            self.handle.kill()
        self.handle = self.answer = self.report = None
        self.allowance = 0
        self.words, self.is_slow, self.called_at = [], False, time.monotonic()

    def note_loss(self, cause: Exception) -> None:
        self.vacate()
        self._losses += 1
        if self._losses >= MOST_LOSSES:
            raise Streamw2vError(
                f"{self} was lost {MOST_LOSSES} times in a row ({cause}); see Ray's logs, and "
                "check that every node has memory for two copies of the model."
            )
        log.warning("%s was lost (%s); another takes over from its last round.", self, cause)
