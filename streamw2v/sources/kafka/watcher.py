"""A thread that follows the metadata, keeps a fetcher on each broker, and reports outages."""

import logging
import threading
import time
from collections.abc import Callable

from kafka import errors

from streamw2v.sources.base import SILENCE
from streamw2v.sources.kafka.batches import Decoding
from streamw2v.sources.kafka.cluster import Cluster, Metadata
from streamw2v.sources.kafka.connection import Connection
from streamw2v.sources.kafka.fetcher import Fetcher
from streamw2v.sources.kafka.partitions import NO_BROKER, Partitions

METADATA_EVERY = 1.0
OUTAGE_SECONDS = 1.0  # of no broker answering, before that is reported
UNREADABLE_SECONDS = 5.0  # the same for a partition, where an election takes a moment
SECOND_OPINION_EVERY = 3.0
REMIND_EVERY = 60.0

log = logging.getLogger(__name__)


class Watcher(threading.Thread):
    def __init__(
        self, cluster: Cluster, connection: Connection, partitions: Partitions,
        decoding: Callable[[], Decoding | None],
    ) -> None:  # fmt: skip
        super().__init__(name="kafka-watcher", daemon=True)
        self._cluster, self._connection, self._partitions = cluster, connection, partitions
        self._decoding = decoding
        self._fetchers: dict[int, Fetcher] = {}
        self._connected_at = time.monotonic()
        self._done = threading.Event()
        self._outage_reported_at: float | None = None
        self._unreadable_reported_at: float | None = None

    @property
    def is_in_outage(self) -> bool:
        return self._outage_reported_at is not None

    def run(self) -> None:
        down_since = None
        while not self._done.wait(SILENCE):
            self._partitions.wake_watcher.wait(max(0, METADATA_EVERY - SILENCE))
            self._partitions.wake_watcher.clear()
            try:
                self.apply(self._metadata())
            except Exception as error:  # whatever it is, training stalls if this thread ends
                down_since = down_since or time.monotonic()
                self._report_outage(time.monotonic() - down_since, error)
            else:
                if self.is_in_outage:
                    log.info("Kafka at %s is back.", self._cluster.address)
                down_since = self._outage_reported_at = None
                self._report_unreadable()
        self._connection.close()

    def apply(self, metadata: Metadata) -> None:
        used = {
            broker
            for topic in metadata.topics.values()
            for leadership in topic.partitions.values()
            for broker in (leadership.leader, *leadership.replicas)
        }
        with self._partitions.lock:
            if self._done.is_set():
                return
            self._partitions.update(list(self._cluster.topics), metadata)
            for broker, fetcher in list(self._fetchers.items()):
                if broker not in used or metadata.brokers.get(broker) != fetcher.connection.address:
                    self._fetchers.pop(broker).connection.close()
            for broker in (used & metadata.brokers.keys()) - self._fetchers.keys():
                address = metadata.brokers[broker]
                fetcher = Fetcher(self._cluster, broker, address, self._partitions, self._decoding)
                self._fetchers[broker] = fetcher
                fetcher.start()
            for partition in self._partitions.all.values():
                if partition.replica not in self._fetchers:
                    partition.replica = NO_BROKER
                if partition.is_wanted and partition.leader not in self._fetchers:
                    partition.fail(errors.LeaderNotAvailableError())

    def close(self) -> None:
        with self._partitions.lock:
            self._done.set()
            for fetcher in self._fetchers.values():
                fetcher.connection.close()
            self._partitions.wake_fetchers()
        self._connection.close()
        self._partitions.wake_watcher.set()

    def _metadata(self) -> Metadata:
        """While a partition is in trouble, other brokers are asked too: this one may be cut off."""
        with self._partitions.lock:
            partitions = self._partitions.all.values()
            in_trouble = any(p.is_wanted and (p.failure or p.stale_since) for p in partitions)
        if not (in_trouble and time.monotonic() - self._connected_at > SECOND_OPINION_EVERY):
            try:
                return self._cluster.metadata(self._connection)
            except errors.KafkaError:
                if self._done.is_set():
                    raise
        self._connection.close()
        self._connection, metadata = self._cluster.connect()
        self._connected_at = time.monotonic()
        return metadata

    def _report_outage(self, seconds: float, error: Exception) -> None:
        if seconds >= OUTAGE_SECONDS and self._is_due(self._outage_reported_at):
            self._outage_reported_at = time.monotonic()
            log.warning(
                "Kafka at %s has been unavailable for %.0f s (%s); still trying.",
                self._cluster.address, seconds, error,
            )  # fmt: skip

    def _report_unreadable(self) -> None:
        now = time.monotonic()
        with self._partitions.lock:
            failing = [p for p in self._partitions.all.values() if p.is_wanted and p.failure]
            longest = min(failing, key=lambda partition: partition.failing_since, default=None)
            cause = longest and longest.failure
        if not longest:
            if self._unreadable_reported_at:
                log.info("Every partition can be read again.")
            self._unreadable_reported_at = None
        elif (seconds := now - longest.failing_since) >= UNREADABLE_SECONDS and self._is_due(
            self._unreadable_reported_at
        ):
            self._unreadable_reported_at = now
            others = f" and {len(failing) - 1} more" * (len(failing) > 1)
            reason = "no leader" if isinstance(cause, errors.LeaderNotAvailableError) else cause
            log.warning(
                "Could not read %s%s for %.0f s (%s); still trying, and reading any others.",
                longest, others, seconds, reason,
            )  # fmt: skip

    def _is_due(self, reported_at: float | None) -> bool:
        is_time = reported_at is None or time.monotonic() - reported_at >= REMIND_EVERY
        return is_time and not self._done.is_set()
