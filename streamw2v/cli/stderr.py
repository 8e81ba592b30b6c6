"""A stderr that never makes a writer wait, so that a stuck reader cannot stop saving or exiting."""

import io
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any

MOST_WAITING = 1000  # writes; older ones are dropped
LAST_WAIT = 2.0  # seconds


class _Background(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting: deque[bytes | None] = deque(maxlen=MOST_WAITING)
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._drain, name="stderr", daemon=True)
        self._thread.start()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        self._waiting.append(bytes(data))
        self._woken.set()
        return len(data)

    def finish(self) -> None:
        self._waiting.append(None)
        self._woken.set()
        self._thread.join(LAST_WAIT)

    def _drain(self) -> None:
        while self._woken.wait():
            self._woken.clear()
            while self._waiting:
                if (data := self._waiting.popleft()) is None:
                    return
                with suppress(OSError):  # the reader has gone
                    while data:
                        data = data[os.write(self._descriptor, data) :]


@contextmanager
def background_stderr() -> Iterator[None]:
    raw = _Background(2)
    encoding = sys.stderr.encoding if sys.stderr else "utf-8"
    text = io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)  # type: ignore[type-var]
    try:
        with redirect_stderr(text):
            yield
    finally:
        raw.finish()
