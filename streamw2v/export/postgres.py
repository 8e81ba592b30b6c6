"""A pgvector table that is brought into step with a set of vectors, a transaction at a time."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pgvector.psycopg import register_vector
from psycopg import Connection, Cursor, sql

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


@dataclass
class _Mirror:
    """What the table held when it had this fingerprint."""

    fingerprint: object
    matrix: NDArray[np.float32]
    index: dict[str, int] = field(default_factory=dict)


class VectorTable:
    """The table is the only record of what was written, so no crash can leave a wrong one.

    A mirror in memory saves reading it back, for as long as its fingerprint shows that nothing
    else has touched it: no other publisher, no restore from a backup, no commit lost in an outage.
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
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            register_vector(connection)
            cursor = connection.cursor()  # only now does it know the vector type
            self._prepare(cursor, vectors.vector_size)
            old = self._mirror
            if old is None or old.fingerprint != self._fingerprint(cursor):
                old = self._read(cursor, vectors.vector_size)
            new, changed = self._compare(old, vectors)
            gone = list(old.index.keys() - new.index.keys())
            cursor.execute(self._sql("DELETE FROM {table} WHERE word = ANY(%s)"), [gone])
            self._write(cursor, new, changed, vectors.version or 0)
            new.fingerprint = self._fingerprint(cursor)
        self._mirror = new
        return Changes(len(changed), len(gone))

    def _sql(self, text: str, **values: int) -> sql.Composed:
        return sql.SQL(text).format(table=self._identifier, **values)

    def _prepare(self, cursor: Cursor[Any], dim: int) -> None:
        cursor.execute(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped",
            [self._identifier.as_string(cursor)],
        )
        found = dict(cursor.fetchall())
        wanted = {"word": "text", "embedding": f"vector({dim})", "model_version": "bigint"}
        if not found:
            cursor.execute(
                self._sql(
                    "CREATE TABLE {table} (word text PRIMARY KEY,"
                    " embedding vector({dim}) NOT NULL, model_version bigint NOT NULL)",
                    dim=dim,
                )
            )
        elif not wanted.items() <= found.items():
            columns = ", ".join(f"{name} {kind}" for name, kind in wanted.items())
            raise Streamw2vError(
                f"The table {self.name} exists without the columns ({columns}), so it was left "
                "alone; choose another with --table, or drop it."
            )
        cursor.execute(self._sql("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE"))  # not readers

    def _fingerprint(self, cursor: Cursor[Any]) -> object:
        """Any insert, update or delete changes it: xmin is the transaction that wrote a row."""
        query = self._sql("SELECT count(*), sum(xmin::text::bigint) FROM {table}")
        return cursor.execute(query).fetchone()

    def _read(self, cursor: Cursor[Any], dim: int) -> _Mirror:
        ((size,),) = cursor.execute(self._sql("SELECT count(*) FROM {table}"))
        mirror = _Mirror(None, np.empty((size, dim), np.float32))
        query = self._sql("COPY {table} (word, embedding) TO STDOUT (FORMAT binary)")
        with cursor.copy(query) as copy:
            copy.set_types(["text", "vector"])
            for row, (word, embedding) in enumerate(copy.rows()):
                mirror.index[word], mirror.matrix[row] = row, embedding.to_numpy()
        return mirror

    def _compare(self, old: _Mirror, vectors: Vectors) -> tuple[_Mirror, list[str]]:
        """The table as it will be, and the words to write.

        A word that is left alone keeps its old vector in the mirror, so small moves add up.
        """
        rows = np.flatnonzero(vectors.norms > 0)
        rows = rows[[len(word.encode()) <= LONGEST_KEY for word in pick(vectors.words, rows)]]
        words = pick(vectors.words, rows)
        matrix = vectors.matrix[rows]
        old_rows = np.array([old.index.get(word, -1) for word in words], np.intp)
        changed = old_rows < 0
        known = np.flatnonzero(~changed)
        for start in range(0, len(known), COMPARED_AT_ONCE):
            part = known[start : start + COMPARED_AT_ONCE]
            before = old.matrix[old_rows[part]]
            still = lengths(matrix[part] - before) <= self.tolerance * vectors.norms[rows[part]]
            changed[part] = ~still
            matrix[part[still]] = before[still]
        index = {word: row for row, word in enumerate(words)}
        return _Mirror(None, matrix, index), pick(words, np.flatnonzero(changed))

    def _write(self, cursor: Cursor[Any], new: _Mirror, words: list[str], version: int) -> None:
        if not words:
            return
        cursor.execute(
            "CREATE TEMP TABLE streamw2v_changes (word text, embedding vector) ON COMMIT DROP"
        )
        query = "COPY streamw2v_changes FROM STDIN (FORMAT binary)"
        with cursor.copy(query) as copy:
            copy.set_types(["text", "vector"])
            for word in words:
                copy.write_row((word, new.matrix[new.index[word]]))
        upsert = self._sql(
            "INSERT INTO {table} (word, embedding, model_version)"
            " SELECT word, embedding, {version} FROM streamw2v_changes ON CONFLICT (word) DO UPDATE"
            " SET embedding = excluded.embedding, model_version = excluded.model_version",
            version=version,
        )
        cursor.execute(upsert)
