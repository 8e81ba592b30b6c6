"""What the source's threads share: the state of each partition, and the blocks that wait.

Every change of a position travels in a block, in order with that partition's records. So the
positions of the blocks that were trained are always the right ones to save.
"""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from streamw2v.sources.base import Block
from streamw2v.sources.kafka.cluster import Leadership, Metadata, Topic
from streamw2v.sources.kafka.offsets import EARLIEST, UNKNOWN, Position, position_key
from streamw2v.sources.share import WHOLE, Share

NO_BROKER = -1
READ_AHEAD_BYTES = 4 << 20  # a broker is asked for more while less than this from it waits
STALE_SECONDS = 30.0  # after this long, a leader epoch that went down is believed

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Partition:
    topic: str
    number: int
    position: Position  # after all that was fetched
    delivered: int = UNKNOWN  # the offset after the last block that was given out
    first_delivered: int = UNKNOWN
    exists: bool = False
    leader: int = NO_BROKER
    leader_epoch: int = UNKNOWN
    stale_since: float | None = None
    is_checked: bool = False  # the position is known to lie in this leader's log
    replica: int = NO_BROKER  # a follower in the client's rack, to read from for a while
    replica_until: float = 0.0
    end: int | None = None  # of what is committed, as last heard
    goal: int | None = None  # with --until-end, the first end that was heard
    is_finished: bool = False
    failure: Exception | None = None  # why it cannot be read just now
    failing_since: float = 0.0
    retry_at: float = 0.0

    def __str__(self) -> str:
        return f"topic {self.topic} partition {self.number}"

    @property
    def is_wanted(self) -> bool:
        return self.exists and not self.is_finished

    def fail(self, error: Exception) -> None:
        now = time.monotonic()
        if not self.failure:
            self.failing_since = now
        self.failure, self.replica = error, NO_BROKER
        self.retry_at = now + min(1.0, 0.1 + (now - self.failing_since) / 2)


class Waiting(NamedTuple):
    block: Block
    partition: Partition
    offset: int
    broker: int
    size: int  # its share of the bytes that were fetched


class Partitions:
    """Hold `lock` to use it, or any of its partitions."""

    def __init__(
        self, saved: dict[tuple[str, int], Position], start_at: int, until_end: bool,
        share: Share = WHOLE,
    ) -> None:  # fmt: skip
        self.lock = threading.Condition()  # notified when there is news for the source's reader
        self.all = {
            key: Partition(*key, position, position.offset, position.offset)
            for key, position in saved.items()
            if share.has_partition(*key)
        }
        self._share = share
        self.until_end = until_end
        self.error: Exception | None = None  # one that ends the run
        self._bytes_waiting: Counter[int] = Counter()  # by broker
        self.wake_fetcher: defaultdict[int, threading.Event] = defaultdict(threading.Event)
        self.wake_watcher = threading.Event()
        self._blocks: deque[Waiting] = deque()
        self._start_at = start_at
        self._has_begun = False
        self._deleted: set[str] = set()
        self._retired_ids: set[str | None] = set()

    @property
    def has_blocks(self) -> bool:
        return bool(self._blocks)

    def has_room(self, broker: int) -> bool:
        return self._bytes_waiting[broker] < READ_AHEAD_BYTES

    def take(self) -> Block | None:
        if not self._blocks:
            return None
        block, partition, offset, broker, size = self._blocks.popleft()
        partition.delivered = offset
        if partition.first_delivered == UNKNOWN:
            partition.first_delivered = offset
        self._bytes_waiting[broker] -= size
        if size and self.has_room(broker):
            self.wake_fetcher[broker].set()
        return block

    def add(
        self, partition: Partition, position: Position, block: Block, broker: int, size: int
    ) -> None:
        partition.position = position
        self._blocks.append(Waiting(block, partition, position.offset, broker, size))
        self._bytes_waiting[broker] += size
        self.lock.notify_all()

    def move(self, partition: Partition, position: Position, lost: int = 0) -> None:
        """Changes a position with no records. `lost` offsets count as skipped."""
        positions = {position_key(partition.topic, partition.number): position.as_saved()}
        self.add(partition, position, Block([], positions=positions, skipped=lost), NO_BROKER, 0)

    def rewind(self, partition: Partition, position: Position) -> None:
        if dropped := partition.position.offset - position.offset:
            log.warning(
                "Kafka has dropped the last %d offsets that were trained from %s; going on "
                "from %d.", dropped, partition, position.offset,
            )  # fmt: skip
        if position != partition.position:
            self.move(partition, position)

    def wake_fetchers(self) -> None:
        for event in self.wake_fetcher.values():
            event.set()

    def update(self, names: list[str], metadata: Metadata) -> None:
        """Takes in new leaders, added partitions, and topics that were deleted or made again."""
        for name in names:
            topic = metadata.topics.get(name)
            if topic is None:
                if name not in self._deleted:
                    log.warning(
                        "Topic %s has been deleted; it is read again if it comes back.", name
                    )
                self._deleted.add(name)
                for partition in self._of(name):
                    partition.exists = False
            elif topic.id not in self._retired_ids:  # which only a stale broker still reports
                self._deleted.discard(name)
                own = {
                    n: p for n, p in topic.partitions.items() if self._share.has_partition(name, n)
                }
                self._update_topic(name, topic._replace(partitions=own))
        self._has_begun = True
        self.wake_fetchers()

    def _of(self, name: str) -> list[Partition]:
        return [partition for partition in self.all.values() if partition.topic == name]

    def _update_topic(self, name: str, topic: Topic) -> None:
        known = self._of(name)
        if topic.id and any(p.position.topic_id not in (None, topic.id) for p in known):
            self._retire(name, known)
        elif known and len(topic.partitions) > len(known) and self._share.total == 1:
            log.info("Topic %s has grown to %d partitions.", name, len(topic.partitions))
        for partition in known:
            partition.exists = False
        for number, leadership in sorted(topic.partitions.items()):
            if (name, number) not in self.all:
                start = Position(topic.id, start_at=EARLIEST if known else self._start_at)
                added = Partition(
                    name, number, start, is_finished=self.until_end and self._has_begun
                )
                self.all[name, number] = added
                self.move(added, start)
            partition = self.all[name, number]
            partition.exists = True
            if topic.id and not partition.position.topic_id:  # the brokers were upgraded
                self.move(partition, replace(partition.position, topic_id=topic.id))
            self._update_leader(partition, leadership)

    def _retire(self, name: str, partitions: list[Partition]) -> None:
        log.warning("Topic %s was deleted and made again; reading it from its start.", name)
        for partition in partitions:
            position, key = partition.position, position_key(name, partition.number)
            lost = max(0, (partition.end or 0) - position.offset) * (position.offset != UNKNOWN)
            if lost:
                log.warning("Lost %d offsets of %s, which were not yet trained.", lost, partition)
            self.add(
                partition, position, Block([], positions={key: None}, skipped=lost), NO_BROKER, 0
            )
            self._retired_ids |= {position.topic_id} - {None}
            del self.all[name, partition.number]

    def _update_leader(self, partition: Partition, leadership: Leadership) -> None:
        leader, epoch, _ = leadership
        position = partition.position
        if UNKNOWN != epoch < max(partition.leader_epoch, position.epoch):
            # A broker that is cut off from the rest goes on naming the old leader. If all keep
            # saying so, the cluster was restored from a backup.
            partition.stale_since = partition.stale_since or time.monotonic()
            if time.monotonic() - partition.stale_since < STALE_SECONDS:
                return
            restored = position.truncated(epoch, position.offset)
            self.rewind(partition, restored if position.topic_id else replace(position, epochs=()))
        partition.stale_since = None
        if (leader, epoch) != (partition.leader, partition.leader_epoch):
            partition.leader, partition.leader_epoch = leader, epoch
            partition.is_checked, partition.replica, partition.retry_at = False, NO_BROKER, 0.0
