"""Calls to Kafka that can hang for seconds, kept off the threads that train."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from streamw2v.sources.kafka.cluster import LATEST, PATIENCE, Cluster, Survey

SURVEY_EVERY = 1.0
REMIND_EVERY = 60.0

log = logging.getLogger(__name__)


class Watcher(threading.Thread):
    """Keeps `survey` and `ends` fresh, and reports outages."""

    def __init__(
        self, cluster: Cluster, names: Sequence[str], survey: Survey, ends: Mapping[Any, int]
    ) -> None:
        super().__init__(name="kafka-watcher", daemon=True)
        self.cluster, self.names, self.survey = cluster, names, survey
        self.ends: Mapping[TopicPartition, int] | None = ends  # None during an outage
        self.done = threading.Event()

    def run(self) -> None:
        down_since, remind_at = None, 0.0
        while not self.done.wait(SURVEY_EVERY):
            try:
                self.survey = self.cluster.survey(self.names)
                everything = [p for topic in self.survey.topics.values() for p in topic.partitions]
                self.ends = self.cluster.offsets(everything, LATEST)
            except Exception as error:  # whatever it is, training stalls if this thread ends
                now = time.monotonic()
                if down_since is None:  # one miss may be only a change of leader
                    down_since = now
                elif not self.done.is_set() and now > remind_at:
                    self.ends, remind_at = None, now + REMIND_EVERY
                    log.warning(
                        "Kafka at %s has been unavailable for %.0f s (%s); still trying.",
                        self.cluster.address, now - down_since, error,
                    )  # fmt: skip
            else:
                if remind_at:
                    log.info("Kafka at %s is back.", self.cluster.address)
                down_since, remind_at = None, 0.0
        self.cluster.close()


class Committer(threading.Thread):
    """Copies saved offsets to a consumer group. Nothing depends on it, so it never fails a run."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        super().__init__(name="kafka-committer", daemon=True)
        self._cluster, self._group = cluster, group
        self._wanted: Mapping[TopicPartition, int] = {}
        self._committed: Mapping[TopicPartition, int] = {}
        self._wake = threading.Event()
        self._closing = False

    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._wanted = offsets
        self._wake.set()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self.join(PATIENCE)
        if self._committed != self._wanted:
            log.warning("Group %s lacks the last offsets; the checkpoint has them.", self._group)

    def run(self) -> None:
        consumer, failing, last = None, False, False
        while not last:
            self._wake.wait(PATIENCE)
            self._wake.clear()
            last, wanted = self._closing, self._wanted
            if wanted == self._committed:
                continue
            try:
                consumer = consumer or self._cluster.consumer(group_id=self._group)[0]
                offsets = {p: OffsetAndMetadata(offset, "", -1) for p, offset in wanted.items()}
                consumer.commit(offsets, timeout_ms=PATIENCE * 1000)
                self._committed, failing = wanted, False
            except errors.KafkaError as error:
                if not failing:
                    log.warning(
                        "Cannot commit offsets to group %s (%s); training does not need them, "
                        "but the group must allow this user and have no other members.",
                        self._group, type(error).__name__,
                    )  # fmt: skip
                failing = True
        if consumer:
            consumer.close()
