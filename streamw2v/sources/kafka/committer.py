"""A thread that copies saved offsets to a consumer group, for lag tools."""

import logging
import threading
from collections.abc import Mapping
from contextlib import closing

from kafka import errors
from kafka.protocol.consumer import OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from streamw2v.sources.kafka.cluster import Cluster
from streamw2v.sources.kafka.connection import PATIENCE, Address, Connection, check

RETRY_SECONDS = 0.2
QUICK_TRIES = 25  # a coordinator that is new, or has just moved, needs a moment

Offsets = Mapping[tuple[str, int], int]

log = logging.getLogger(__name__)


class Committer(threading.Thread):
    """Nothing depends on the group, so this never fails a run."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        super().__init__(name="kafka-committer", daemon=True)
        self._cluster, self._group = cluster, group
        self._coordinator: Connection | None = None
        self._wanted: Offsets = {}
        self._committed: Offsets = {}
        self._wake = threading.Event()
        self._closing = self._closed = False

    def commit(self, offsets: Offsets) -> None:
        self._wanted = offsets
        self._wake.set()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self.join(PATIENCE)
        self._closed = True
        if self._committed != self._wanted:
            log.warning("Group %s lacks the last offsets; the checkpoint has them.", self._group)

    def run(self) -> None:
        failures, is_reported, is_done = 0, False, False
        while not (is_done or self._closed):
            self._wake.wait(RETRY_SECONDS if 0 < failures < QUICK_TRIES else PATIENCE)
            self._wake.clear()
            is_done, wanted = self._closing, self._wanted
            try:
                if wanted != self._committed:
                    self._send(wanted)
                self._committed, failures, is_reported = wanted, 0, False
            except errors.KafkaError as error:
                self._disconnect()
                failures = failures + 1 if error.retriable else QUICK_TRIES
                if failures < QUICK_TRIES:
                    is_done = False
                elif not is_reported:
                    is_reported = True
                    log.warning(
                        "Cannot commit offsets to group %s (%s); training does not need them, "
                        "but the group must allow this user and have no other members.",
                        self._group, type(error).__name__,
                    )  # fmt: skip
        self._disconnect()

    def _send(self, offsets: Offsets) -> None:
        if not self._coordinator:
            with closing(self._cluster.connect()[0]) as connection:
                found = check(connection.ask(FindCoordinatorRequest(key=self._group)))
            self._coordinator = Connection(Address(found.host, found.port), self._cluster.settings)
        kind = OffsetCommitRequest.OffsetCommitRequestTopic
        topics = {name: kind(name=name, partitions=[]) for name, _ in offsets}
        for (name, number), offset in offsets.items():
            topics[name].partitions.append(
                kind.OffsetCommitRequestPartition(partition_index=number, committed_offset=offset)
            )
        request = OffsetCommitRequest(group_id=self._group, topics=list(topics.values()))
        for topic in self._coordinator.ask(request).topics:
            for partition in topic.partitions:
                check(partition)

    def _disconnect(self) -> None:
        coordinator, self._coordinator = self._coordinator, None
        if coordinator:
            coordinator.close()
