"""What the rounds need of a cluster: processes, calls to them, and word of their death."""

from concurrent.futures import Future
from typing import Any, Protocol


class WorkerLostError(Exception):
    """A call's worker has died, or cannot be reached."""


class Handle(Protocol):
    """To one `ClusterWorker`."""

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Returns at once. Calls may run at the same time, and in any order."""

    def kill(self) -> None: ...


class Scheduler(Protocol):
    def threads_for(self, workers: int) -> int:
        """How many threads each can have, if the user has not said."""

    def new_worker(self, workers: int, threads: int) -> Handle:
        """One more of so many workers. Returns at once."""

    def share(self, value: Any) -> Any:
        """What stands for a large argument of several calls, so that it is sent only once."""
