"""Ends a command on a signal, by KeyboardInterrupt, so that it cleans up on the way out."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

RETRY_SECONDS = 0.05


def interrupt_on(*numbers: int) -> None:
    for number in numbers:
        signal.signal(number, signal.default_int_handler)


@contextmanager
def until_signalled() -> Iterator[None]:
    """SIGINT and SIGTERM are the normal end of a command that follows."""
    interrupt_on(signal.SIGINT, signal.SIGTERM)
    with suppress(KeyboardInterrupt):
        yield


def retry_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """For `sys.unraisablehook`. Python drops an interrupt that comes while a finalizer runs."""
    if lost.exc_type is KeyboardInterrupt:
        interrupt_on(signal.SIGALRM)
        signal.setitimer(signal.ITIMER_REAL, RETRY_SECONDS)  # raised here, it would be dropped too
    else:
        sys.__unraisablehook__(lost)
