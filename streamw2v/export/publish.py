"""Publishes a model directory to a pgvector table, once or whenever it changes."""

import logging
import threading
import time
from collections.abc import Iterator
from operator import add

import psycopg

from streamw2v.errors import Streamw2vError
from streamw2v.export.database import Database, cause
from streamw2v.export.postgres import Changes, VectorTable
from streamw2v.query.vectors import Vectors
from streamw2v.query.vocabulary import PUBLISHED
from streamw2v.store.follow import follow
from streamw2v.store.reader import Checkpoint, ModelDirectory

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 10.0
RECHECK_SECONDS = 60.0
# An update compares every word, so the publisher rests for a multiple of the time that it took.
REST_PER_SECOND = 4
LONGEST_REST_SECONDS = 10.0
# What a restart, a failover or a full disk gives. Anything else would fail again.
OUTAGES = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, directory: ModelDirectory, database: Database, table: VectorTable) -> None:
        self._directory = directory
        self._database = database
        self._table = table
        self._unreported = Changes(0, 0)
        self._reported_version: int | None = None
        self._reported_at = 0.0

    def once(self) -> None:
        try:
            self._publish(self._directory.open(PUBLISHED))
        except psycopg.Error as error:
            raise self._failure(error) from None

    def forever(self) -> None:
        delay, reported = FIRST_RETRY_SECONDS, None
        # If the server is up and refuses the first attempt, the URL or the role is wrong.
        patient = self._database.is_down()
        while True:
            try:
                for checkpoint in self._checkpoints_until_recheck():
                    began = time.monotonic()
                    self._publish(checkpoint)
                    delay, reported, patient = FIRST_RETRY_SECONDS, None, True
                    rest = REST_PER_SECOND * (time.monotonic() - began)
                    time.sleep(min(rest, LONGEST_REST_SECONDS))
            except psycopg.Error as error:
                if not isinstance(error, OUTAGES) or not (patient or self._database.is_down()):
                    raise self._failure(error) from None
                if cause(error) != reported:
                    reported = cause(error)
                    log.warning("Cannot publish for now (%s); trying again.", reported)
                time.sleep(delay)
                delay, patient = min(2 * delay, LONGEST_RETRY_SECONDS), True

    def _checkpoints_until_recheck(self) -> Iterator[Checkpoint]:
        """Ends after a while, so that a table that others changed is repaired with no new model."""
        due = threading.Event()
        timer = threading.Timer(RECHECK_SECONDS, due.set)
        timer.daemon = True
        timer.start()
        try:
            yield from follow(self._directory, PUBLISHED, due)
        finally:
            timer.cancel()

    def _publish(self, checkpoint: Checkpoint) -> None:
        with self._database.connect() as connection:
            changes = self._table.update(connection, Vectors.of(checkpoint))
        self._report(checkpoint.version, changes)

    def _report(self, version: int, changes: Changes) -> None:
        """The journal changes one version every few seconds, so those changes are added up."""
        written, deleted = self._unreported = Changes(*map(add, self._unreported, changes))
        is_due = time.monotonic() - self._reported_at >= RECHECK_SECONDS
        if version != self._reported_version or (is_due and (written or deleted)):
            log.info(
                "Published checkpoint %d to %s: %d written, %d deleted.",
                version, self._table.name, written, deleted,
            )  # fmt: skip
            self._unreported = Changes(0, 0)
            self._reported_version, self._reported_at = version, time.monotonic()

    def _failure(self, error: psycopg.Error) -> Streamw2vError:
        return Streamw2vError(
            f"Cannot publish to {self._table.name} ({cause(error)}); check the URL, that the "
            "server has pgvector, and that the role may write the table."
        )
