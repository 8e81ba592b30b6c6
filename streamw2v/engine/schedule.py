"""When a run saves: often enough to lose little, and seldom enough to cost little.

Times are in seconds.
"""

from collections import deque
from typing import NamedTuple

ENTRY_EVERY = 1.4  # which leaves time to write it within the two that a crash may lose
SYNC_EVERY = 5.0
INTERVALS = (60.0, 600.0)  # between checkpoints, at least and at most, while there is much new text
AT_RISK_INTERVAL = 10.0
SAVING_SHARE = 0.02  # of the time
# With little new text, a checkpoint waits until its bytes are earned by tokens or by time.
BYTES_PER_TOKEN, BYTES_PER_SECOND, LONGEST_WAIT = 20, 50_000, 3600.0
SMALL_CHECKPOINT = 4_000_000  # bytes
JOURNAL_LIMIT = (3, 64_000_000)  # so many times a checkpoint, and so many bytes more
QUIET = 0.5  # with no more input than a trickle, after which a young run saves early
RETRY_AFTER = 5.0
OVERDUE_AFTER = 30.0  # that a save has been running, or ten times as long as it should


class Unsaved(NamedTuple):
    """What the last checkpoint lacks."""

    tokens: int
    checkpoint_bytes: int  # that a new one would take
    journal_bytes: int
    idle: float  # how long there has been no more input than a trickle
    is_at_risk: bool = (
        False  # it is most of the stream, and a crash would undo much of its training
    )


class CheckpointSchedule:
    """`interval` is the user's choice, if any."""

    def __init__(self, interval: float | None, now: float) -> None:
        self._chosen, self._tried_at = interval, now
        self._early_interval = QUIET
        self._durations = deque([0.0], 2)  # the shorter counts, so one slow save changes nothing

    @property
    def usual_duration(self) -> float:
        return min(self._durations)

    def note_attempt(self, began: float, ended: float) -> None:
        self._tried_at = ended
        self._durations.append(ended - began)

    def retry_is_due(self, now: float) -> bool:
        return now - self._tried_at >= min(RETRY_AFTER, self._chosen or RETRY_AFTER)

    def is_due(self, now: float, unsaved: Unsaved) -> bool:
        waited, size = now - self._tried_at, unsaved.checkpoint_bytes
        if unsaved.journal_bytes > JOURNAL_LIMIT[0] * size + JOURNAL_LIMIT[1]:
            return True
        is_earned = unsaved.tokens * BYTES_PER_TOKEN >= size
        # A burst has ended, and someone may want its files now. Each early save doubles the wait.
        is_cheap = is_earned or size <= SMALL_CHECKPOINT
        if is_cheap and unsaved.idle >= QUIET and waited >= self._early_interval:
            self._early_interval *= 2
            return True
        affordable = self.usual_duration / SAVING_SHARE
        if unsaved.is_at_risk and waited >= max(AT_RISK_INTERVAL, affordable):
            return True
        if self._chosen:
            return waited >= self._chosen
        interval = min(max(INTERVALS[0], affordable), INTERVALS[1])
        return waited >= interval and (
            is_earned or waited >= min(size / BYTES_PER_SECOND, LONGEST_WAIT)
        )
