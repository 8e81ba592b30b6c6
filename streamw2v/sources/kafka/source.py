"""Kafka topics as a source. Reading resumes from the checkpoint's offsets, never from a group's.

The source reads every partition itself and joins no group, because two trainers in one group
would each learn half of the data. Threads fetch a little ahead, and `blocks` empties their queue.
"""

import logging
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from kafka import errors

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.base import SILENCE, Block, Positions, Source
from streamw2v.sources.kafka import connection
from streamw2v.sources.kafka.batches import Decoding
from streamw2v.sources.kafka.cluster import Cluster, Metadata
from streamw2v.sources.kafka.committer import Committer
from streamw2v.sources.kafka.config import client_settings
from streamw2v.sources.kafka.offsets import LATEST, UNKNOWN, saved_positions, starting_point
from streamw2v.sources.kafka.partitions import NO_BROKER, Partition, Partitions
from streamw2v.sources.kafka.watcher import Watcher
from streamw2v.sources.reading import codec_name

NEW_TOPIC_SECONDS = 2.0  # a topic that was just created may not be known to every broker

log = logging.getLogger(__name__)


class KafkaSource(Source):
    can_reread = True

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
        self.topics = list(dict.fromkeys(filter(None, topics)))
        self._cluster = Cluster(address, self.topics, client_settings(config_file))
        self.address = self._cluster.address
        if not self.topics:
            raise UsageError("--kafka needs something to read; add --topic NAME.")
        self.group, self.start_at, self.until_end = group, start_at, until_end
        self.format, self.encoding = format, codec_name(encoding, format)
        self._when = starting_point(start_at)
        self._partitions = Partitions({}, self._when, until_end)
        self._decoding: Decoding | None = None  # nothing is fetched until blocks are asked for
        self._watcher: Watcher | None = None
        self._committer: Committer | None = None

    def start(self, positions: Positions) -> Positions:
        began = time.time()
        saved = saved_positions(positions, self.topics)
        if self.start_at and (known := dict.fromkeys(topic for topic, _ in saved)):
            log.info("--from does not apply to %s: the model has its offsets.", ", ".join(known))
        partitions = self._partitions = Partitions(saved, self._when, self.until_end, self.share)
        link, metadata = self._first_contact()
        self._watcher = Watcher(self._cluster, link, partitions, lambda: self._decoding)
        try:
            self._watcher.apply(metadata)
            self._watcher.start()
            self._wait_for_leaders()
        except BaseException:
            self.close()
            raise
        if self.group:
            self._committer = Committer(self._cluster, self.group)
            self._committer.start()
        changes: dict[str, Any] = {}
        with partitions.lock:
            for partition in partitions.all.values():
                position = partition.position
                if position.offset == UNKNOWN and position.start_at == LATEST:
                    # By the time that it has a leader, "latest" would skip what came since now.
                    partitions.move(partition, replace(position, start_at=int(began * 1000)))
            while block := partitions.take():
                changes |= block.positions
        return changes

    def blocks(self, size: int) -> Generator[Block | None]:
        assert self._watcher, "start() comes first"
        partitions = self._partitions
        with partitions.lock:
            self._decoding = Decoding(size, self.encoding, as_lines=self.format == "text")
            partitions.wake_fetchers()
        while not self.stopping:
            with partitions.lock:
                partitions.lock.wait_for(
                    lambda: partitions.has_blocks or self._has_ended(), SILENCE
                )
                block = partitions.take()
                if block is None and self._has_ended():
                    self._raise_any_error()
                    return
            yield block

    def saved(self, positions: Positions) -> None:
        if self._committer:
            with self._partitions.lock:
                ids = {(p.topic, p.number): p.position.topic_id for p in self._existing()}
            self._committer.commit({
                key: position.offset
                for key, position in saved_positions(positions, self.topics).items()
                if position.offset != UNKNOWN and (key, position.topic_id) in ids.items()
            })  # fmt: skip

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        if self._committer:
            self._committer.close()
        self._committer = self._watcher = None

    def lag(self) -> int | None:
        watcher = self._watcher
        if not watcher or watcher.is_in_outage:
            return None
        with self._partitions.lock:
            return sum(_distance(p.delivered, p.end) for p in self._existing())

    def fraction_done(self) -> float | None:
        with self._partitions.lock:
            partitions = self._existing()
            total = sum(_distance(p.first_delivered, p.goal) for p in partitions)
            left = sum(_distance(p.delivered, p.goal) for p in partitions)
        return max(0.0, 1 - left / total) if total else None

    def _existing(self) -> list[Partition]:
        return [partition for partition in self._partitions.all.values() if partition.exists]

    def _has_ended(self) -> bool:
        is_at_end = self.until_end and not any(p.is_wanted for p in self._partitions.all.values())
        return is_at_end or self._partitions.error is not None

    def _raise_any_error(self) -> None:
        if error := self._partitions.error:
            raise self._cluster.explain(error) if isinstance(error, errors.KafkaError) else error

    def _first_contact(self) -> tuple[connection.Connection, Metadata]:
        began = time.monotonic()
        while True:
            try:
                link, metadata = self._cluster.connect()
            except errors.KafkaError as error:
                if not error.retriable or time.monotonic() - began > connection.PATIENCE:
                    raise self._cluster.explain(error) from None
            else:
                absent = [name for name in self.topics if name not in metadata.topics]
                if not absent:
                    return link, metadata
                link.close()
                if time.monotonic() - began > NEW_TOPIC_SECONDS:
                    raise Streamw2vError(
                        f"Kafka at {self.address} has no topic {absent[0]}; check --topic."
                    )
            time.sleep(2 * SILENCE)

    def _wait_for_leaders(self) -> None:
        """Until each partition's first and last offsets are known, or those of some are.

        Fails if there are leaders and none answers, which points to their advertised addresses.
        """
        began = time.monotonic()
        with self._partitions.lock:
            while True:
                self._raise_any_error()
                partitions, waited = self._existing(), time.monotonic() - began
                silent = [p for p in partitions if p.end is None or p.position.offset == UNKNOWN]
                led = [p for p in silent if p.leader != NO_BROKER]
                is_reachable = len(silent) < len(partitions) or not led
                is_settled = all(p.failure for p in silent) and waited > NEW_TOPIC_SECONDS
                if not silent or (is_reachable and (is_settled or waited > connection.PATIENCE)):
                    return
                if waited > connection.PATIENCE + SILENCE:
                    raise self._cluster.explain(led[0].failure or errors.KafkaTimeoutError())
                self._partitions.lock.wait(SILENCE)


def _distance(offset: int, end: int | None) -> int:
    return 0 if offset == UNKNOWN or end is None else max(0, end - offset)
