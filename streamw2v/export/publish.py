"""Keeps a pgvector table in step with a model directory, once or through every outage."""

import logging
import threading
import time
from collections.abc import Iterator

import psycopg

from streamw2v.errors import Streamw2vError
from streamw2v.export.database import Database, cause
from streamw2v.export.postgres import VectorTable
from streamw2v.query.vectors import PUBLISHED, Vectors
from streamw2v.store.follow import follow
from streamw2v.store.reader import Checkpoint, ModelDirectory

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 10.0
RECHECK_SECONDS = 60.0
# What a restart, a failover or a full disk gives. Anything else would fail again.
OUTAGES = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, directory: ModelDirectory, database: Database, table: VectorTable) -> None:
        self._directory = directory
        self._database = database
        self._table = table
        self._published: int | None = None

    def once(self) -> None:
        try:
            self._publish(self._directory.open(PUBLISHED))
        except psycopg.Error as error:
            raise self._failure(error) from None

    def forever(self) -> None:
        delay, reported = FIRST_RETRY_SECONDS, None
        # A server that is up and turns down the first attempt will not change its mind.
        patient = self._database.is_down()
        while True:
            try:
                for checkpoint in self._checkpoints_until_recheck():
                    self._publish(checkpoint)
                    delay, reported, patient = FIRST_RETRY_SECONDS, None, True
            except psycopg.Error as error:
                if not isinstance(error, OUTAGES) or not (patient or self._database.is_down()):
                    raise self._failure(error) from None
                if cause(error) != reported:
                    reported = cause(error)
                    log.warning("Cannot publish for now (%s); trying again.", reported)
                time.sleep(delay)
                delay, patient = min(2 * delay, LONGEST_RETRY_SECONDS), True

    def _checkpoints_until_recheck(self) -> Iterator[Checkpoint]:
        """Starting over now and then repairs a table that changed while the model stood still."""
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
            written, deleted = self._table.update(connection, Vectors.of(checkpoint))
        if written or deleted or checkpoint.version != self._published:
            log.info(
                "Published checkpoint %d to %s: %d written, %d deleted.",
                checkpoint.version, self._table.name, written, deleted,
            )  # fmt: skip
        self._published = checkpoint.version

    def _failure(self, error: psycopg.Error) -> Streamw2vError:
        return Streamw2vError(
            f"Cannot publish to {self._table.name} ({cause(error)}); check the URL, that the "
            "server has pgvector, and that the role may write the table."
        )
