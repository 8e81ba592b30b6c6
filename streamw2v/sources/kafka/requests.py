"""Requests about several partitions at once. Each returns the answer's part for each partition.

They all name the leader epoch, so a broker that knows of another one refuses them.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest, OffsetForLeaderEpochRequest

from streamw2v.sources.kafka.connection import Connection, check
from streamw2v.sources.kafka.offsets import Position
from streamw2v.sources.kafka.partitions import Partition

CONSUMER = -1  # as a replica id
READ_COMMITTED, READ_UNCOMMITTED = 1, 0
COLD_READ_SECONDS = 24  # beyond the usual patience: old records may be on slow storage
FETCH_BY_ID = 13  # the first version that names topics by their ids

Parts = dict[tuple[str, int], Any]


class Wait(NamedTuple):
    """A broker answers a fetch after this long, or once it has this many bytes."""

    seconds: float
    size: int


class Question(NamedTuple):
    """A partition as it stood when a request was made. The answer is void if that has changed."""

    partition: Partition
    position: Position
    leader_epoch: int

    @property
    def key(self) -> tuple[str, int]:
        return self.partition.topic, self.partition.number

    def still_holds(self) -> bool:
        now = self.partition
        return (
            now.exists and now.position is self.position and now.leader_epoch == self.leader_epoch
        )


def offsets(
    connection: Connection, questions: list[Question], when: int | None, committed: bool
) -> Parts:
    """The first offset at EARLIEST, LATEST or, for None, each position's `start_at`.

    It is -1 where no record is that late.
    """
    kind = ListOffsetsRequest.ListOffsetsTopic
    parts = _by_topic(
        questions,
        lambda question: kind.ListOffsetsPartition(
            partition_index=question.partition.number,
            current_leader_epoch=question.leader_epoch,
            timestamp=question.position.start_at if when is None else when,
        ),
    )
    request = ListOffsetsRequest(
        replica_id=CONSUMER,
        isolation_level=READ_COMMITTED if committed else READ_UNCOMMITTED,
        topics=[kind(name=name, partitions=partitions) for name, partitions in parts.items()],
    )
    topics = connection.ask(request).topics
    return {
        (topic.name, part.partition_index): part for topic in topics for part in topic.partitions
    }


def epoch_ends(connection: Connection, questions: list[Question]) -> Parts:
    """The leader's last epoch that is no later than the position's, and where it ends."""
    kind = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
    parts = _by_topic(
        questions,
        lambda question: kind.OffsetForLeaderPartition(
            partition=question.partition.number,
            current_leader_epoch=question.leader_epoch,
            leader_epoch=question.position.epoch,
        ),
    )
    request = OffsetForLeaderEpochRequest(
        replica_id=CONSUMER,
        topics=[kind(topic=name, partitions=partitions) for name, partitions in parts.items()],
    )
    topics = connection.ask(request).topics
    return {(topic.topic, part.partition): part for topic in topics for part in topic.partitions}


def fetch(
    connection: Connection, questions: list[Question], size: int, wait: Wait, rack: str
) -> tuple[Parts, bool]:
    """Committed records from each position on, and whether the broker checked the topics' ids."""
    kind = FetchRequest.FetchTopic
    parts = _by_topic(
        questions,
        lambda question: kind.FetchPartition(
            partition=question.partition.number,
            current_leader_epoch=question.leader_epoch,
            fetch_offset=question.position.offset,
            partition_max_bytes=size // min(len(questions), 4),
        ),
    )
    ids = {question.partition.topic: question.position.topic_id for question in questions}
    request = FetchRequest(
        max_wait_ms=int(wait.seconds * 1000),
        min_bytes=wait.size,
        max_bytes=size,
        isolation_level=READ_COMMITTED,
        topics=[kind(topic=name, topic_id=ids[name], partitions=parts[name]) for name in parts],
        forgotten_topics_data=[],
        rack_id=rack,
    )
    newest = FETCH_BY_ID if all(ids.values()) else FETCH_BY_ID - 1
    names = {topic_id: name for name, topic_id in ids.items()}
    found = {
        (topic.topic or names[str(topic.topic_id)], part.partition_index): part
        for topic in check(connection.ask(request, COLD_READ_SECONDS, newest)).responses
        for part in topic.partitions
    }
    return found, request.API_VERSION >= FETCH_BY_ID


def _by_topic(questions: list[Question], part: Callable[[Question], Any]) -> dict[str, list[Any]]:
    parts = defaultdict(list)
    for question in questions:
        parts[question.partition.topic].append(part(question))
    return parts
