"""Connects to PostgreSQL, and says what went wrong without repeating the URL's password."""

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import PGconn, Ping

from streamw2v.errors import UsageError

# Without these a dead peer holds a connection for hours.
TIMEOUTS = {"keepalives_idle": 20, "keepalives_interval": 5, "tcp_user_timeout": 60_000}
CONNECT_SECONDS = 10
URL_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


class Database:
    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgresql", "postgres"):
            raise UsageError(f"Only PostgreSQL can be published to; give {URL_FORM}.")
        # libpq would take the tail of such a password for a host or a port, and print it.
        credentials = rest.rpartition("@")[0]
        unescaped = any(mark in credentials for mark in ("@", "/", "password="))
        try:
            given = None if unescaped else conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # their messages quote the URL
            given = None
        if given is None or not str(given.get("port", 0)).replace(",", "0").isdigit():
            raise UsageError(
                f"The URL is not of the form {URL_FORM}; percent-encode any @, /, % or space "
                "in a value, or put the password in $PGPASSWORD."
            )
        defaults = {
            **TIMEOUTS,
            "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS),
            "fallback_application_name": "streamw2v",
        }
        options: dict[str, Any] = {**defaults, **given, "client_encoding": "utf8"}
        self._conninfo = make_conninfo(**options)

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self._conninfo, autocommit=True, prepare_threshold=None)

    def is_down(self) -> bool:
        """False if the server takes connections, whatever it makes of our credentials."""
        return PGconn.ping(self._conninfo.encode()) in (Ping.NO_RESPONSE, Ping.REJECT)


def cause(error: psycopg.Error) -> str:
    """The first line only: the rest may quote a row."""
    message = error.diag.message_primary or str(error).partition("\n")[0]
    return " ".join(message.split()).removeprefix("connection failed: ").rstrip(".")
