"""How long a round lasts, and how long it waits for a worker. Times are in seconds."""

import statistics
import time
from collections import deque

GROWTH = 8  # a round trains at most one part in so many of all that was trained before it
ROUND_SECONDS = (2.0, 30.0)  # at least and at most, unless the allowances are used sooner
EXCHANGE_SHARE = 0.1  # of the time
LEAST_GRACE = 1.0


class Pacing:
    def __init__(self, workers: int) -> None:
        self._began_at = self._ended_at = time.monotonic()
        self._cost = 0.0
        self._latencies: deque[float] = deque([0.0], 3 * workers)

    @property
    def is_time(self) -> bool:
        """Whether a round is due even though no worker has used its allowance."""
        shortest, longest = ROUND_SECONDS
        length = min(max(self._cost / EXCHANGE_SHARE, shortest), longest)
        return time.monotonic() - self._ended_at >= length

    @property
    def grace(self) -> float:
        """After which a round goes on without a worker's answer."""
        return max(LEAST_GRACE, 3 * statistics.median(self._latencies))

    def allowance(self, trained: int, active_workers: int) -> int:
        """Copies of a young model soon part ways, and merging them then loses most of the work."""
        return max(1, trained // GROWTH // active_workers)

    def turns(self, trained: int, least_work: int) -> int:
        """How many workers with a backlog may train at once, if each must do `least_work`."""
        return max(1, trained // GROWTH // least_work)

    def note_latency(self, seconds: float) -> None:
        """Of a report that had something in it."""
        self._latencies.append(seconds)

    def begin(self) -> None:
        self._began_at = time.monotonic()

    def end(self, was_busy: bool) -> None:
        """A quiet round's time went on waiting, and says nothing of the next one's cost."""
        self._ended_at = time.monotonic()
        self._cost = (self._ended_at - self._began_at) * was_busy
