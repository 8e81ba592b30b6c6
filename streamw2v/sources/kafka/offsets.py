"""The next offset of each partition, and what to do when Kafka no longer has it."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from kafka import TopicPartition

from streamw2v.errors import UsageError
from streamw2v.sources.base import Positions
from streamw2v.sources.kafka.cluster import EARLIEST, LATEST, Cluster, Topic

PREFIX = "kafka:"

log = logging.getLogger(__name__)


def starting_point(when: str | None) -> int:
    """--from as EARLIEST, LATEST or milliseconds. A time with no zone is in UTC."""
    if when in (None, "earliest", "latest"):
        return LATEST if when == "latest" else EARLIEST
    try:
        moment = datetime.fromisoformat(str(when))
    except ValueError:
        raise UsageError(
            f"--from must be earliest, latest or a time such as 2026-01-31T09:00Z, not {when!r}."
        ) from None
    return max(0, int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000))


def label(partition: TopicPartition) -> str:
    return f"topic {partition.topic} partition {partition.partition}"


class Offsets:
    """`next` is ahead of the last block only by `changes`, which the next block carries."""

    def __init__(self, positions: Positions, topics: list[str]) -> None:
        self.next: dict[TopicPartition, int] = {}
        self.topic_ids: dict[str, str | None] = {}
        self.retired_ids: set[str | None] = set()
        self._changes: dict[str, Any] = {}
        for key, value in positions.items():
            topic, _, number = key.removeprefix(PREFIX).rpartition(":")
            if key.startswith(PREFIX) and topic in topics:
                self.next[TopicPartition(topic, int(number))] = value["offset"]
                self.topic_ids[topic] = value["topic_id"]

    def move(self, partition: TopicPartition, offset: int) -> None:
        self.next[partition] = offset
        position = {"offset": offset, "topic_id": self.topic_ids[partition.topic]}
        self._changes[_key(partition)] = position

    def changes(self) -> Positions:
        changes, self._changes = self._changes, {}
        return changes

    def is_remade(self, name: str, topic_id: str | None) -> bool:
        known = self.topic_ids.get(name)
        return bool(known and topic_id and known != topic_id)

    def adopt(self, cluster: Cluster, name: str, topic: Topic, when: int = EARLIEST) -> bool:
        """Gives each new partition its first offset. Says whether there was any."""
        remade = self.is_remade(name, topic.id)
        new = topic.partitions if remade else topic.partitions - self.next.keys()
        if not new:
            return False
        known = name in self.topic_ids
        ends = cluster.offsets(new, LATEST)  # asked first, so that no record falls in between
        starts = cluster.offsets(new, EARLIEST if known else when)
        if remade:
            log.warning("Topic %s was deleted and made again; reading it from its start.", name)
            self.retired_ids.add(self.topic_ids[name])
            for partition in [partition for partition in self.next if partition.topic == name]:
                del self.next[partition]
                self._changes[_key(partition)] = None
        elif known:
            log.info("Topic %s has grown to %d partitions.", name, len(topic.partitions))
        self.topic_ids[name] = topic.id
        for partition, offset in starts.items():
            self.move(partition, ends[partition] if offset < 0 else offset)
        return True

    def repair(self, firsts: Mapping[TopicPartition, int], ends: Mapping[Any, int]) -> None:
        """Brings offsets back within what their partitions hold."""
        for partition, first in firsts.items():
            offset, end = self.next[partition], ends[partition]
            if offset < first:
                log.warning(
                    "Lost %d offsets of %s (%d to %d): retention removed them before they were "
                    "trained.", first - offset, label(partition), offset, first - 1,
                )  # fmt: skip
                self.move(partition, first)
            elif offset > end and self.topic_ids[partition.topic]:
                self.truncated(partition, end)
            elif offset > end:
                log.warning(
                    "Offset %d is past the end of %s, which must have been deleted and made "
                    "again; reading it from its start.", offset, label(partition),
                )  # fmt: skip
                self.move(partition, first)

    def truncated(self, partition: TopicPartition, end: int) -> None:
        log.warning(
            "Kafka has dropped the last %d offsets that were trained from %s; going on from %d.",
            self.next[partition] - end, label(partition), end,
        )  # fmt: skip
        self.move(partition, end)


def _key(partition: TopicPartition) -> str:
    return f"{PREFIX}{partition.topic}:{partition.partition}"
