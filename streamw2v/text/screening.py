"""Says what is wrong with the input, and refuses input that is unusable from its start."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import Block

log = logging.getLogger(__name__)

# Nothing is refused on less evidence than this, until the input ends.
REFUSAL_RECORDS = 20
REFUSAL_SHARE = 0.95
QUIET_SECONDS = 600  # between two messages of a kind, after the first few
FIRST_FEW = 3
MOST_ORIGINS = 4096


class UnreadableError(Exception):
    """No record of a block can be read. Its arguments are the problem and the way out."""


class Fault(NamedTuple):
    """Why a record was skipped. Never holds the record's text."""

    place: int  # among the records of its block
    problem: str
    advice: str | Callable[[], str] = ""  # a function where it is costly to work out

    def describe(self, block: Block) -> str:
        advice = self.advice() if callable(self.advice) else self.advice
        return f"{position(block, self.place)} {self.problem}" + (f"; {advice}" if advice else "")


def records_of(block: Block) -> list[bytes]:
    return block.data.splitlines() if isinstance(block.data, bytes) else block.data


def position(block: Block, place: int) -> str:
    unit = "line" if isinstance(block.data, bytes) and block.topic is None else "record"
    return f"{unit} {block.first_record + place} of {block.origin}"


@dataclass
class _Trial:
    """How usable the first records of one file or partition were."""

    used: int = 0
    skipped: int = 0
    first_fault: str = ""
    from_start: bool = False
    passed: bool = False


class Screening:
    """Threads may share one."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._judging = threading.Lock()
        self._trials: dict[str, _Trial] = {}
        self._said: Counter[str] = Counter()
        self._said_at: dict[str, float] = {}
        self._skipped = 0
        self.any_passed = False

    def in_order(self, block: Block) -> AbstractContextManager[object]:
        """Until a file or partition has proved usable, its blocks are read one at a time."""
        trial = self._trials.get(block.origin)
        return nullcontext() if trial and trial.passed else self._judging

    def judge(self, block: Block, used: int, faults: list[Fault], proven: bool = False) -> bool:
        """Says whether the block's origin has passed. Raises if nearly all of it is unusable."""
        with self._lock:
            trial = self._trial(block)
            self._skipped += len(faults)
            trial.passed |= proven
            if not trial.passed:
                trial.used += used
                trial.skipped += len(faults)
                if faults and not trial.first_fault:
                    trial.first_fault = faults[0].describe(block)
                trial.passed = trial.used > (1 - REFUSAL_SHARE) * (trial.used + trial.skipped)
                if not trial.passed and trial.skipped >= REFUSAL_RECORDS:
                    raise _refusal(trial)
            self.any_passed |= trial.passed
        if faults and self.due("skipped"):
            counted = "a record" if len(faults) == 1 else f"{len(faults):,} records"
            log.warning("Skipped %s: %s.", counted, faults[0].describe(block))
        return trial.passed

    def due(self, kind: str) -> bool:
        """Whether a message of this kind may be given now."""
        with self._lock:
            now = self._clock()
            if self._said[kind] >= FIRST_FEW and now - self._said_at[kind] < QUIET_SECONDS:
                return False
            self._said[kind] += 1
            self._said_at[kind] = now
            return True

    def finish(self) -> None:
        """Refuses a short input that had nothing to use.

        A resumed one is never refused: every restart would fail on its one malformed record.
        """
        trials = self._trials.values()
        if not any(trial.used or trial.passed for trial in trials):
            for trial in trials:
                if trial.skipped and trial.from_start:
                    raise _refusal(trial)
        if self._skipped > 1:
            log.warning("Skipped %s unusable records in all.", f"{self._skipped:,}")

    def _trial(self, block: Block) -> _Trial:
        if block.origin not in self._trials:
            if len(self._trials) >= MOST_ORIGINS:
                del self._trials[next(iter(self._trials))]
            self._trials[block.origin] = _Trial()
        trial = self._trials[block.origin]
        trial.from_start |= block.is_start
        return trial


def _refusal(trial: _Trial) -> Streamw2vError:
    total = trial.used + trial.skipped
    share = f"{trial.skipped:,} of the first {total:,} records" if total > 1 else "the only record"
    return Streamw2vError(f"Cannot use {share}: {trial.first_fault}.")
