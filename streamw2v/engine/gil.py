"""How long a thread that runs Python, such as a slow query, may keep the others waiting."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

FOR_TRAINING = 0.00002  # seconds; its threads need the GIL often, and only for a moment
FOR_SERVING = 0.0005  # enough for health checks, and two queries lose little by taking turns


@contextmanager
def short_gil_slices(seconds: float) -> Iterator[None]:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, seconds))
    try:
        yield
    finally:
        if usual > seconds:
            sys.setswitchinterval(usual)
