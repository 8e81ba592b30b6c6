"""The driver's record of one portion of the input, and of the worker that has it now."""

import logging
import time
from concurrent.futures import Future
from typing import Any, Literal

from streamw2v.arrays import Array
from streamw2v.cluster.crew import Link
from streamw2v.cluster.division import Portion
from streamw2v.cluster.member import Report
from streamw2v.errors import Streamw2vError

MOST_LOSSES = 12  # of workers in a row, with no round completed

Method = Literal["start", "wait_until_due", "report", "spell", "follow"]

log = logging.getLogger(__name__)


class Seat:
    def __init__(self, portion: Portion) -> None:
        self.portion = portion
        self.name = f"Worker {portion.share.number + 1}"
        self.link: Link | None = None
        self.method: Method = "start"  # of the last call
        self.answer: Future[Any] | None = None  # to it, until that is collected
        self.called_at = self.hire_at = time.monotonic()
        self.report: Report | None = None  # until it is merged
        self.words: list[Array] = []  # spellings that go with it
        self.edition = self.round = 0  # of the last news that the worker got
        self.is_slow = False  # so no round waits for it
        self.is_active = True  # it had more than a trickle when it was last allowed to read
        self.allowance = self.turns = 0  # its last one, and how many it has had
        self.has_reported = False
        self.lag: int | None = None
        self.fraction_done: float | None = None
        self._losses = 0

    def __str__(self) -> str:
        return self.name

    @property
    def is_training(self) -> bool:
        return self.link is not None and self.method == "wait_until_due"

    @property
    def waited(self) -> float:
        """Seconds since the last call."""
        return time.monotonic() - self.called_at

    def call(self, method: Method, *arguments: Any) -> None:
        assert self.link
        self.method, self.called_at = method, time.monotonic()
        self.answer = self.link.call(method, *arguments)

    def note_report(self, report: Report, trickle: int) -> None:
        self.report, self.words, self._losses = report, [], 0
        self.fraction_done, self.lag = report.fraction_done, report.lag
        self.is_active = report.read > trickle if self.allowance else self.is_active
        for level, message in report.messages:
            log.log(level, "%s: %s", self, message)

    def vacate(self) -> None:
        """All that the worker has not had merged is dropped, and its successor reads it again."""
        if self.link:
            self.link.dismiss()
        self.link = self.answer = self.report = None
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
