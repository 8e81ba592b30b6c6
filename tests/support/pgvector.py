"""A PostgreSQL with pgvector, for the tests that need one."""

from contextlib import contextmanager

from rigs.postgres_server import INITDB, Postgres
from tests.support import lacking


@contextmanager
def with_pgvector():
    if not INITDB:
        lacking("PostgreSQL, in $POSTGRES_BIN or on PATH")
    with Postgres() as server:
        if not server.sql("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
            lacking(f"pgvector, which {INITDB} lacks; set $POSTGRES_BIN")
        yield server
