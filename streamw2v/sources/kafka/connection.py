"""A blocking connection to one broker. kafka-python encodes the messages and does SASL.

Its own clients are not used: they read a socket 4 KiB at a time, make objects for each record,
and wait for a silent address or a TLS handshake with no limit.
"""

import io
import socket
import struct
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import errors
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

PATIENCE = 6.0  # seconds for which a broker may stay silent
HUNG_UP = "the broker hung up"
# The oldest and newest version of each request that this package fills in and reads correctly.
VERSIONS = {
    "FetchRequest": (4, 13),
    "FindCoordinatorRequest": (0, 3),
    "ListOffsetsRequest": (2, 7),
    "MetadataRequest": (4, 12),
    "OffsetCommitRequest": (2, 8),
    "OffsetForLeaderEpochRequest": (3, 4),
    "SaslAuthenticateRequest": (0, 2),
    "SaslHandshakeRequest": (1, 1),
}
FRAME_START = struct.Struct(">ii")  # the length, and the number of the request that it answers
LONGEST_HEADER = 1024


class Address(NamedTuple):
    host: str
    port: int


class Connection:
    """Connects when first asked, and again after a failure. Any thread may close it.

    Every failure is a KafkaError. `ip` picks one of the host's addresses.
    """

    def __init__(
        self, address: Address, settings: Mapping[str, Any], ip: str | None = None
    ) -> None:
        self.address, self._settings, self._ip = address, settings, ip
        self.closed = False
        self._socket: socket.socket | None = None
        self._in_use = threading.Lock()
        self._offered: dict[int, tuple[int, int]] = {}  # versions, by the request's key
        self._requests = 0
        self._buffer = bytearray()  # for each answer in turn, as new memory costs more than a copy
        self._throttled_until = 0.0

    def ask(self, request: Any, extra_seconds: float = 0, newest: int = sys.maxsize) -> Any:
        """Sends the request in the newest version that both sides know, and returns the answer."""
        try:
            with self._in_use:
                try:
                    if self._socket is None:
                        self._open()
                    return self._exchange(request, extra_seconds, newest)
                except BaseException:
                    self._disconnect()
                    raise
        except TimeoutError:
            raise errors.KafkaTimeoutError(f"no answer from {self}") from None
        except (OSError, ValueError, IndexError, struct.error) as error:
            raise errors.KafkaConnectionError(f"{self}: {error}") from error
        finally:
            if self.closed:
                self.close()

    def close(self) -> None:
        self.closed = True
        if self._in_use.acquire(blocking=False):
            self._disconnect()
            self._in_use.release()
        elif link := self._socket:
            with suppress(OSError):  # wakes the thread in `ask`, which then closes it
                socket.socket.shutdown(link, socket.SHUT_RDWR)  # the TLS socket's own drops TLS

    def __str__(self) -> str:
        return f"{self.address.host}:{self.address.port}"

    def _open(self) -> None:
        host, port = self.address
        if self.closed:
            raise ConnectionAbortedError("closed")
        self._socket = socket.create_connection((self._ip or host, port), PATIENCE)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context := self._settings.get("ssl_context"):
            self._socket = context.wrap_socket(self._socket, server_hostname=host.rstrip("."))
        answer = self._exchange(ApiVersionsRequest(version=0))
        self._offered = {api.api_key: (api.min_version, api.max_version) for api in answer.api_keys}
        if mechanism := self._settings.get("sasl_mechanism"):
            self._log_in(mechanism)

    def _log_in(self, mechanism: str) -> None:
        check(self._exchange(SaslHandshakeRequest(mechanism=mechanism)))
        login = get_sasl_mechanism(mechanism)(**self._settings)
        while not login.is_done():
            answer = check(self._exchange(SaslAuthenticateRequest(auth_bytes=login.auth_bytes())))
            login.receive(answer.auth_bytes)
        if not login.is_authenticated():
            raise errors.SaslAuthenticationFailedError()

    def _version(self, request: Any) -> int:
        ours, theirs = VERSIONS[request.name], self._offered.get(request.API_KEY, (0, -1))
        newest = min(ours[1], theirs[1])
        if newest < max(ours[0], theirs[0]):
            raise errors.IncompatibleBrokerVersion(f"{self} does not take {request.name}")
        return newest

    def _exchange(self, request: Any, extra_seconds: float = 0, newest: int = sys.maxsize) -> Any:
        assert self._socket
        if request.API_VERSION is None:
            request.API_VERSION = min(self._version(request), newest)
        self._requests = self._requests % 1_000_000_000 + 1
        request.with_header(correlation_id=self._requests, client_id=self._settings["client_id"])
        # A broker that enforces a quota reads nothing from this socket until that time.
        throttled = max(0, self._throttled_until - time.monotonic())
        self._socket.settimeout(PATIENCE + extra_seconds + throttled)
        self._socket.sendall(request.encode(framed=True, header=True))

        length, number = FRAME_START.unpack(self._receive(FRAME_START.size))
        if number != self._requests or length < 4:
            raise ConnectionError("the answer is not in Kafka's protocol")
        frame = self._receive(length, filled=4)  # the number is skipped
        kind, header = request.header.get_response_class(), io.BytesIO(frame[:LONGEST_HEADER])
        kind.parse_header(header)
        answer = kind.decode(frame[header.tell() :])
        self._throttled_until = time.monotonic() + getattr(answer, "throttle_time_ms", 0) / 1000
        return answer

    def _receive(self, length: int, filled: int = 0) -> memoryview:
        """What it gives lasts until the next call. kafka-python copies all that it decodes."""
        assert self._socket
        if len(self._buffer) < length:
            self._buffer = bytearray(length + length // 8)
        frame = memoryview(self._buffer)[:length]
        while filled < length:
            if not (count := self._socket.recv_into(frame[filled:])):
                raise ConnectionError(HUNG_UP)
            filled += count
        return frame

    def _disconnect(self) -> None:
        link, self._socket = self._socket, None
        if link:
            link.close()


def check(answer: Any) -> Any:
    """The answer, or a part of one, unless it carries an error."""
    if answer.error_code:
        raise errors.for_code(answer.error_code)()
    return answer
