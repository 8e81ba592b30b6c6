"""Limits on HTTP connections, so that no client can use up the descriptors that saving needs."""

import asyncio
import resource
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_CONNECTIONS = 512
MOST_HEADER_BYTES = 256 * 1024  # with the URL, which may hold 32 long words
REQUEST_SECONDS = 10.0  # for a client to send a request's head, and again for its body
# Longer than clients and proxies keep an idle connection, or both might act on it at once.
IDLE_SECONDS = 75
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n\r\n"


def connection_limit() -> int:
    """At most a quarter of the files that the process may open."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MOST_CONNECTIONS if files < 0 else max(2, min(MOST_CONNECTIONS, files // 4))


class LimitedProtocol(HttpToolsProtocol):
    """At the limit, the connection that has kept the server waiting longest makes way."""

    _deadline: asyncio.TimerHandle | None = None
    _waiting_since = 0.0
    _header_bytes: int | None = 0  # or None during a body

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait()
        if len(self.connections) > connection_limit():
            others: list[Any] = [c for c in self.connections if c is not self]
            live = [other for other in others if not other.transport.is_closing()]
            if len(live) >= connection_limit():
                # One whose request is being answered goes last.
                min(live, key=lambda c: (not c._deadline, c._waiting_since)).transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > MOST_HEADER_BYTES and not self.transport.is_closing():
                self.transport.write(_TOO_LARGE)
                self.transport.close()

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        self._wait()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        self._wait()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            self._stop_waiting()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._wait(IDLE_SECONDS)
        super().on_response_complete()

    def _wait(self, seconds: float | None = None) -> None:
        self._stop_waiting()
        self._waiting_since = self.loop.time()
        self._deadline = self.loop.call_later(seconds or REQUEST_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
