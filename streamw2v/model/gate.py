"""Who may touch a model when."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    """One thread at a time has the `turn`, to count and admit; any number train meanwhile."""

    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.owners = threading.RLock()  # held to give rows to other words, and to prevent it
        self.training = 0  # threads
        self._finished = threading.Condition()

    def begin_training(self) -> None:
        """Call this while holding the turn."""
        with self._finished:
            self.training += 1

    def end_training(self) -> None:
        with self._finished:
            self.training -= 1
            self._finished.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """All that was counted is trained, and nothing more starts until this ends."""
        with self.turn:
            with self._finished:
                self._finished.wait_for(lambda: not self.training)
            yield
