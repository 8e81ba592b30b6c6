"""Where the service listens, and whom it answers."""

import hmac
import ipaddress
import re
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.serve import TOKEN_VARIABLE

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Access:
    """By default only this machine is answered. A token, or `public`, allows others."""

    token: str | None = field(default=None, repr=False)
    public: bool = False

    def __post_init__(self) -> None:
        if self.token is None:
            return
        if not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError(
                "The token must be one run of printable ASCII with no spaces; "
                "`openssl rand -hex 32` makes a good one."
            )
        if self.public:
            raise UsageError(f"--no-auth contradicts ${TOKEN_VARIABLE}; leave one of them out.")

    @property
    def local_only(self) -> bool:
        return self.token is None and not self.public

    def accepts_credentials(self, authorization: str) -> bool:
        if self.token is None:
            return True
        scheme, _, given = authorization.partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self.token.encode())
        return matches and scheme.lower() == "bearer"

    def accepts_host(self, header: str) -> bool:
        """A web page can point its own DNS name at loopback, so other names are refused."""
        if not self.local_only:
            return True
        try:
            name = urlsplit(f"//{header}").hostname or "localhost"
            return name == "localhost" or ipaddress.ip_address(name).is_loopback
        except ValueError:
            return False


class _Listener(socket.socket):
    def listen(self, _: int = 0, /) -> None:
        """asyncio would make the system's queue as short as its own batches."""
        super().listen(socket.SOMAXCONN)


def listening_socket(listen: str, access: Access) -> socket.socket:
    """Binds `HOST:PORT`, `[IPv6]:PORT` or `PORT`. Port 0 takes any free one."""
    parts = re.fullmatch(r"(?:(\[[^\]]+\]|[^:\[\]]*):)?([0-9]{1,5})", listen)
    if not parts or int(parts[2]) > 65535:
        raise UsageError(f"{listen!r} is not an address; give HOST:PORT, such as {LOOPBACK}:8000.")
    host = (parts[1] or LOOPBACK).strip("[]")
    try:
        found = socket.getaddrinfo(host, int(parts[2]), type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise UsageError(f"The host {host!r} is unknown; give one of this machine's.") from None
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first
    if access.local_only and not ipaddress.ip_address(address[0]).is_loopback:
        raise UsageError(
            f"Other machines could reach {listen}; set a bearer token in ${TOKEN_VARIABLE} "
            "or --token-file, or go without by --no-auth."
        )
    # asyncio turns Nagle's 40 ms delay off only on sockets that name their protocol.
    listener = _Listener(family, kind, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()
    except OSError as error:
        listener.close()
        raise Streamw2vError(
            f"Cannot listen on {listen} ({error.strerror}); choose another address or port."
        ) from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
