"""Every lock of one model, and the order in which they are taken."""

import os
import threading
import weakref
from _thread import LockType
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from streamw2v.errors import Streamw2vError


class Ticket(NamedTuple):
    """A block's place in the source's order."""

    before: LockType  # held until the block before it is counted
    own: LockType


class Locks:
    """Lets many threads train at once, while counting and eviction run one at a time.

    A thread may take a lock only if it holds none that stands below it here:

    1. `run`, for a whole training run, where a second might be started
    2. `saving`, to write a checkpoint
    3. `journal`, to write or delete the journal
    4. `source`, to read a block and take its ticket
    5. the model's state, through `in_order` or `exclusively`

    `view` is the readers' own. Its holder takes no other, and training never takes it.
    """

    _last: LockType  # of the last ticket

    def __init__(self) -> None:
        self._torn = False
        self._reset()
        _all.add(self)

    def take_ticket(self) -> Ticket:
        """Call this while holding `source`, and pass the ticket to `in_order` without fail."""
        ticket = Ticket(self._last, threading.Lock())
        ticket.own.acquire()
        self._last = ticket.own
        return ticket

    @contextmanager
    def in_order(self, ticket: Ticket | None = None) -> Iterator[None]:
        """The model between two blocks: after all with earlier tickets. Training goes on."""
        self.check()
        try:
            if ticket:
                ticket.before.acquire()
            with self._state:
                yield
        finally:
            if ticket:
                ticket.own.release()

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """All that was counted is trained, and nothing more starts until this ends."""
        with self.in_order():
            with self._finished:
                self._finished.wait_for(lambda: not self.training)
            yield

    def begin_training(self) -> None:
        """Call this inside `in_order`, and `end_training` when the plans made there are done."""
        with self._finished:
            self.training += 1

    def end_training(self) -> None:
        with self._finished:
            self.training -= 1
            self._finished.notify_all()

    def check(self) -> None:
        if self._torn:
            raise Streamw2vError(
                "This process was forked while the model was changing, so its copy is not whole; "
                "save in the parent and load here, or fork before or after training."
            )

    def _reset(self) -> None:
        self.run, self.saving, self.journal = threading.Lock(), threading.RLock(), threading.RLock()
        self.source, self.view = threading.Lock(), threading.Lock()
        self._state, self._finished = threading.RLock(), threading.Condition()
        self._last = threading.Lock()
        self.training = 0  # threads

    def _after_fork(self) -> None:
        """The threads that held locks do not exist in the child."""
        self._torn |= self.run.locked() or not self._state.acquire(blocking=False)
        self._reset()


def _after_fork() -> None:
    for locks in _all:
        locks._after_fork()


_all: weakref.WeakSet[Locks] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
