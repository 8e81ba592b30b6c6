"""Kafka topics as a source. The checkpoint's offsets are the only truth.

Every partition is assigned, never subscribed to: two trainers in one group would each learn half
of the data. Records are fetched only as blocks are asked for, so a slow trainer queues nothing.
"""

import logging
import re
import time
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from kafka import TopicPartition, errors

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.base import SILENCE, Block, Positions, Source
from streamw2v.sources.kafka.batches import deliver_batches, values_of
from streamw2v.sources.kafka.cluster import (
    EARLIEST,
    LATEST,
    TRANSIENT,
    Cluster,
    Survey,
    topic_id,
)
from streamw2v.sources.kafka.config import client_settings
from streamw2v.sources.kafka.offsets import Offsets, label, starting_point
from streamw2v.sources.kafka.threads import Committer, Watcher
from streamw2v.sources.reading import checked_encoding, record_as_utf8

FETCH_BYTES = 8 << 20  # from each broker at a time: the bound on what waits in memory
NEW_TOPIC_SECONDS = 2.0  # a topic that was just created may not be known to every broker
SURVEY_LIFETIME = 5.0

log = logging.getLogger(__name__)


class KafkaSource(Source):
    def __init__(
        self,
        address: str,
        topics: Sequence[str],
        *,
        group: str | None = None,
        start_at: str | None = None,
        until_end: bool = False,
        config_file: str | None = None,
        format: str = "text",
        encoding: str = "utf-8",
    ) -> None:
        self.address = _checked_address(address)
        self.topics = list(dict.fromkeys(filter(None, topics)))
        if not self.topics:
            raise UsageError("--kafka needs something to read; add --topic NAME.")
        self.group, self.start_at, self.until_end = group, start_at, until_end
        self.encoding = checked_encoding(encoding, format)
        self._when = starting_point(start_at)
        self._settings = client_settings(config_file)
        self._offsets = Offsets({}, self.topics)
        self._goals: dict[TopicPartition, int] = {}  # with until_end: ends not yet reached
        self._goal_total = 0
        self._batch_bytes = 16384.0  # the latest mean
        self._missing: set[str] = set()
        self._consumer: Any = None
        self._watcher: Watcher | None = None
        self._committer: Committer | None = None

    def start(self, positions: Positions) -> Positions:
        self._offsets = Offsets(positions, self.topics)
        if self.start_at and (known := list(self._offsets.topic_ids)):
            log.info("--from does not apply to %s: the model has its offsets.", ", ".join(known))
        self._cluster = Cluster(self.address, self._settings)
        try:
            self._watcher = self._first_look()
        except BaseException:
            self._cluster.close()
            raise
        self._watcher.start()
        if self.group:
            self._committer = Committer(self._cluster, self.group)
            self._committer.start()
        return self._offsets.changes()

    def blocks(self, size: int) -> Generator[Block | None, None, None]:
        assert self._watcher, "start() comes first"
        seen = self._watcher.survey
        while not self.stopping and (self._goals or not self.until_end):
            survey = self._watcher.survey
            try:
                if survey is not seen:
                    self._follow(survey)
                    self._pass_markers()
                    seen = survey
                polled = self._poll(survey, max(1, int(size / self._batch_bytes)))
            except TRANSIENT:  # the watcher reports an outage
                polled = {}
                time.sleep(SILENCE)
            except Exception as error:  # also each decompressor's own classes
                raise self._cluster.explain(error) from error
            blocks = [b for item in polled.items() for b in self._blocks_of(*item, size)]
            if changes := self._offsets.changes():
                blocks.append(Block([], positions=changes))
            self._drop_reached_goals()
            yield from blocks
            if not blocks:
                yield None

    def saved(self, positions: Positions) -> None:
        if self._committer:
            saved = Offsets(positions, self.topics)
            stale = self._missing | {
                name for name, id in saved.topic_ids.items() if self._offsets.is_remade(name, id)
            }
            self._committer.commit({p: at for p, at in saved.next.items() if p.topic not in stale})

    def close(self) -> None:
        if self._committer:
            self._committer.close()
        if self._watcher:
            self._watcher.done.set()
        self._committer = self._watcher = None
        self._drop_consumer()

    def lag(self) -> int | None:
        watcher = self._watcher
        ends = watcher.ends if watcher else None
        return None if ends is None else self._distance_to(ends)

    def fraction_done(self) -> float | None:
        if not self._goal_total:
            return None
        return max(0.0, 1 - self._distance_to(self._goals) / self._goal_total)

    def _distance_to(self, ends: Any) -> int:
        at = self._offsets.next
        return sum(max(0, end - at.get(partition, end)) for partition, end in dict(ends).items())

    def _first_look(self) -> Watcher:
        began = time.monotonic()
        while True:
            try:
                survey = self._cluster.survey(self.topics)
                absent = [name for name in self.topics if name not in survey.topics]
                if not absent:
                    return self._begin(survey)
                if time.monotonic() - began > NEW_TOPIC_SECONDS:
                    raise Streamw2vError(
                        f"Kafka at {self.address} has no topic {absent[0]}; check --topic."
                    )
            except errors.KafkaError as error:
                lasting = not isinstance(error, TRANSIENT)
                if lasting or time.monotonic() - began > self._cluster.patience:
                    raise self._cluster.explain(error) from None
            time.sleep(2 * SILENCE)

    def _begin(self, survey: Survey) -> Watcher:
        for name, topic in survey.topics.items():
            self._offsets.adopt(self._cluster, name, topic, self._when)
        ends = self._repair([p for topic in survey.topics.values() for p in topic.partitions])
        if self.until_end:
            self._goals = dict(ends)
            self._drop_reached_goals()
            self._goal_total = self._distance_to(ends)
        return Watcher(self._cluster, self.topics, survey, ends)

    def _repair(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        firsts = self._cluster.offsets(partitions, EARLIEST)
        ends = self._cluster.offsets(partitions, LATEST)
        self._offsets.repair(firsts, ends)
        for partition in self._goals.keys() & ends:
            self._goals[partition] = min(self._goals[partition], ends[partition])
        return ends

    def _follow(self, survey: Survey) -> None:
        """Takes in partitions that were added, and topics that were deleted or made again."""
        for name in self.topics:
            topic = survey.topics.get(name)
            if topic and topic.id in self._offsets.retired_ids:  # old news, from a slow broker
                continue
            if topic is None and name not in self._missing:
                log.warning("Topic %s has been deleted; it is read again if it comes back.", name)
            gone = topic is None or self._offsets.is_remade(name, topic.id)
            if gone and self.until_end:  # the ends seen at the start no longer exist
                self._goals = {p: end for p, end in self._goals.items() if p.topic != name}
            if topic and self._offsets.adopt(self._cluster, name, topic):
                self._drop_consumer()
        missing = set(self.topics) - survey.topics.keys()
        if missing != self._missing:
            self._missing = missing
            self._drop_consumer()

    def _poll(self, survey: Survey, count: int) -> dict[TopicPartition, list[Any]]:
        wanted = self._goals if self.until_end else self._offsets.next
        partitions = [partition for partition in wanted if partition.topic not in self._missing]
        # Fetches name topics, not their ids: an offset is trusted only while the id is known good.
        if not partitions or time.monotonic() - survey.asked_at > SURVEY_LIFETIME:
            time.sleep(SILENCE)
            return {}
        if self._consumer is None:
            self._open_consumer(partitions)
        try:
            polled = self._consumer.poll(SILENCE * 1000, count)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            self._out_of_range(error)
            return {}
        for name in self.topics:
            if self._offsets.is_remade(name, topic_id(self._metadata.topic_id(name))):
                self._drop_consumer()
                time.sleep(SILENCE)  # until the watcher has seen it too
                return {}
        if not polled:
            self._pass_markers()
        return dict(polled)

    def _open_consumer(self, partitions: list[TopicPartition]) -> None:
        self._consumer, self._metadata = self._cluster.consumer(
            self.topics,
            fetch_max_bytes=FETCH_BYTES,
            # Enough work to cover the wait of a fetch from idle partitions.
            max_partition_fetch_bytes=FETCH_BYTES // 2,
            # The broker gathers a trickle into one answer.
            fetch_min_bytes=1 << 16,
            fetch_max_wait_ms=int(SILENCE * 1000),
        )
        deliver_batches(self._consumer)
        self._consumer.assign(partitions)
        for partition in partitions:
            self._consumer.seek(partition, self._offsets.next[partition])

    def _drop_consumer(self) -> None:
        """Forgets all that was fetched and not given out. The next poll starts at the offsets."""
        consumer, self._consumer = self._consumer, None
        if consumer:
            consumer.close()

    def _out_of_range(self, error: Any) -> None:
        self._drop_consumer()
        before = dict(self._offsets.topic_ids)
        self._follow(self._cluster.survey(self.topics))
        if before != self._offsets.topic_ids:
            return
        for partition, position in getattr(error, "divergent_offsets", {}).items():
            if position:
                self._offsets.truncated(partition, position.offset)
        self._repair([p for p in self._offsets.next if p.topic not in self._missing])

    def _pass_markers(self) -> None:
        """Transaction markers and aborted records take up offsets, but are never delivered."""
        if self._consumer is None or self._watcher is None:
            return
        ends = self._goals or self._watcher.ends or {}
        for partition in self._consumer.assignment() & ends.keys():
            at, end = self._offsets.next[partition], ends[partition]
            if at < end and (position := min(end, self._consumer.position(partition, 0))) > at:
                self._offsets.move(partition, position)

    def _drop_reached_goals(self) -> None:
        for partition in [p for p, end in self._goals.items() if self._offsets.next[p] >= end]:
            del self._goals[partition]
            if self._consumer:
                self._consumer.pause(partition)

    def _blocks_of(self, partition: TopicPartition, polled: Any, size: int) -> Iterator[Block]:
        offsets: list[int] = []
        values: list[bytes | None] = []
        weight = 1
        for batch in map(values_of, polled):
            offsets += batch.offsets
            values += batch.values
            weight += batch.size
        self._batch_bytes = weight / len(polled)
        # The first batch may begin before the next offset, and the last may pass the goal.
        end = polled[-1].offset + 1
        end = min(end, self._goals[partition]) if self.until_end else end
        first, last = bisect_left(offsets, self._offsets.next[partition]), bisect_left(offsets, end)
        step = max(1, 2 * size * len(values) // weight)
        for start in range(first, last, step):
            stop = min(start + step, last)
            kept = [value for value in values[start:stop] if value is not None]
            if self.encoding != "utf-8":
                kept = [record_as_utf8(value, self.encoding) for value in kept]
            self._offsets.move(partition, offsets[stop] if stop < last else end)
            changes, tombstones = self._offsets.changes(), stop - start - len(kept)
            origin = label(partition)
            yield Block(kept, origin, offsets[start], changes, False, tombstones, partition.topic)
        if first >= last:
            self._offsets.move(partition, end)


def _checked_address(address: str) -> str:
    brokers = [broker.strip() for broker in address.split(",")]
    for broker in brokers:
        found = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?", broker)
        if not found or int(found[1] or 0) > 65535:  # not echoed: a URL may hold a password
            raise UsageError("--kafka takes HOST:PORT, or several with commas between them.")
    return ",".join(brokers)
