"""A pgvector table that is made to match a set of vectors, a transaction at a time."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pgvector.psycopg.vector import register_vector_info
from psycopg import Connection, Cursor, sql
from psycopg.types import TypeInfo

from streamw2v.arrays import lengths
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import pick

COMPARED_AT_ONCE = 16_384  # rows; bounds the temporary arrays
LONGEST_KEY = 2600  # bytes; an index refuses a longer one, which would stop all publishing
PUBLISHERS_LOCK = 0x7732_7670  # any constant serves, as long as all publishers share it


class Changes(NamedTuple):
    written: int
    deleted: int


class _Mirror(NamedTuple):
    """What the table is believed to hold."""

    rows: dict[str, int]
    matrix: NDArray[np.float32]
    writers: NDArray[np.int64]  # each row's xmin: the id of the transaction that wrote it

    @property
    def fingerprint(self) -> tuple[int, int]:
        """Any insert, update or delete changes it."""
        return len(self.writers), int(self.writers.sum())


class VectorTable:
    """The table is the only record of what was written, so no crash can leave a wrong one.

    A mirror in memory saves reading it back, for as long as the table's fingerprint matches it.
    Another writer, a restore from a backup or a commit lost in an outage makes the two differ.

    The table is never locked, because every lock that keeps writers out also cancels autovacuum.
    Publishers wait for each other on an advisory lock, and the next update undoes other writes.
    """

    def __init__(self, name: str, tolerance: float) -> None:
        if not re.fullmatch(r"([\w-]{1,63}\.)?[\w-]{1,63}", name):
            raise UsageError("--table must be NAME or SCHEMA.NAME, in letters, digits, _ and -.")
        if not 0 <= tolerance <= 1:
            raise UsageError(f"--tolerance must be from 0 to 1, not {tolerance}.")
        self.name = name
        self.tolerance = tolerance
        self._identifier = sql.Identifier(*name.split("."))
        self._mirror: _Mirror | None = None

    def update(self, connection: Connection[Any], vectors: Vectors) -> Changes:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [PUBLISHERS_LOCK])
            vector_type = _register_vector_type(connection)
            cursor = connection.cursor()  # only now does it know the vector type
            self._prepare(cursor, vector_type, vectors.vector_size)
            old = self._mirror
            if old is None or old.fingerprint != self._fingerprint(cursor):
                old = self._read(cursor, vectors.vector_size)
            new, changed = self._compare(old, vectors)
            if gone := list(old.rows.keys() - new.rows.keys()):
                cursor.execute(self._sql("DELETE FROM {table} WHERE word = ANY(%s)"), [gone])
            if changed:
                self._write(cursor, vector_type, new, changed, vectors.version or 0)
        self._mirror = new
        return Changes(len(changed), len(gone))

    def _sql(self, text: str, **values: int | sql.Identifier) -> sql.Composed:
        return sql.SQL(text).format(table=self._identifier, **values)

    def _prepare(self, cursor: Cursor[Any], vector_type: sql.Identifier, dim: int) -> None:
        cursor.execute(  # format_type would name the schema only where it is off the search path
            "SELECT attname, CASE WHEN atttypid = to_regtype(%s) THEN 'vector(' || atttypmod || ')'"
            " ELSE format_type(atttypid, atttypmod) END FROM pg_attribute"
            " WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped",
            [vector_type.as_string(cursor), self._identifier.as_string(cursor)],
        )
        found = dict(cursor.fetchall())
        wanted = {"word": "text", "embedding": f"vector({dim})", "model_version": "bigint"}
        if not found:
            cursor.execute(
                self._sql(
                    "CREATE TABLE {table} (word text PRIMARY KEY,"
                    " embedding {vector}({dim}) NOT NULL, model_version bigint NOT NULL)",
                    vector=vector_type,
                    dim=dim,
                )
            )
        elif not wanted.items() <= found.items():
            columns = ", ".join(f"{name} {kind}" for name, kind in wanted.items())
            raise Streamw2vError(
                f"The table {self.name} exists without the columns ({columns}), so it was left "
                "alone; choose another with --table, or drop it."
            )

    def _fingerprint(self, cursor: Cursor[Any]) -> object:
        query = self._sql("SELECT count(*), coalesce(sum(xmin::text::bigint), 0) FROM {table}")
        return cursor.execute(query).fetchone()

    def _read(self, cursor: Cursor[Any], dim: int) -> _Mirror:
        index: dict[str, int] = {}
        matrix, writers = bytearray(), []
        rows = "SELECT word, embedding, xmin::text::bigint FROM {table}"
        with cursor.copy(self._sql(f"COPY ({rows}) TO STDOUT (FORMAT binary)")) as copy:
            copy.set_types(["text", "vector", "bigint"])
            for row, (word, embedding, writer) in enumerate(copy.rows()):
                index[word] = row
                matrix += embedding.to_numpy().astype(np.float32).tobytes()
                writers.append(writer)
        vectors = np.frombuffer(matrix, np.float32).reshape(-1, dim)
        return _Mirror(index, vectors, np.array(writers, np.int64))

    def _compare(self, old: _Mirror, vectors: Vectors) -> tuple[_Mirror, list[str]]:
        """The table as it will be, and the words to write.

        A word that is left alone keeps its old vector in the mirror, so small moves add up.
        """
        rows = np.flatnonzero(vectors.norms > 0)
        rows = rows[[len(word.encode()) <= LONGEST_KEY for word in pick(vectors.words, rows)]]
        words = pick(vectors.words, rows)
        matrix = vectors.matrix[rows]
        old_rows = np.array([old.rows.get(word, -1) for word in words], np.intp)
        changed = old_rows < 0
        known = np.flatnonzero(~changed)
        for start in range(0, len(known), COMPARED_AT_ONCE):
            part = known[start : start + COMPARED_AT_ONCE]
            before = old.matrix[old_rows[part]]
            still = lengths(matrix[part] - before) <= self.tolerance * vectors.norms[rows[part]]
            changed[part] = ~still
            matrix[part[still]] = before[still]
        index = {word: row for row, word in enumerate(words)}
        writers = np.zeros(len(words), np.int64)
        writers[known] = old.writers[old_rows[known]]
        return _Mirror(index, matrix, writers), pick(words, np.flatnonzero(changed))

    def _write(
        self, cursor: Cursor[Any], vector_type: sql.Identifier, new: _Mirror, words: list[str],
        version: int,
    ) -> None:  # fmt: skip
        staging = (
            "CREATE TEMP TABLE streamw2v_changes (word text, embedding {vector}) ON COMMIT DROP"
        )
        cursor.execute(self._sql(staging, vector=vector_type))
        query = "COPY streamw2v_changes FROM STDIN (FORMAT binary)"
        with cursor.copy(query) as copy:
            copy.set_types(["text", "vector"])
            for word in words:
                copy.write_row((word, new.matrix[new.rows[word]]))
        upsert = self._sql(
            "INSERT INTO {table} (word, embedding, model_version)"
            " SELECT word, embedding, {version} FROM streamw2v_changes ON CONFLICT (word) DO UPDATE"
            " SET embedding = excluded.embedding, model_version = excluded.model_version",
            version=version,
        )
        cursor.execute(upsert)
        ((writer,),) = cursor.execute("SELECT txid_current() % (1::bigint << 32)")  # as in xmin
        new.writers[[new.rows[word] for word in words]] = writer


def _register_vector_type(connection: Connection[Any]) -> sql.Identifier:
    """Teaches the connection pgvector's type, and names it with its schema, wherever that is."""
    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    ((schema,),) = connection.execute(
        "SELECT nspname FROM pg_extension JOIN pg_namespace ON extnamespace = pg_namespace.oid"
        " WHERE extname = 'vector'"
    )
    name = sql.Identifier(schema, "vector")
    register_vector_info(connection, TypeInfo.fetch(connection, name))
    return name
