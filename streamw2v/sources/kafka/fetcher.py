"""A thread for each broker, which reads the partitions that the broker leads."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from kafka import errors

from streamw2v.sources.base import SILENCE
from streamw2v.sources.kafka import requests
from streamw2v.sources.kafka.batches import Decoding, Fetched, PackedBlock
from streamw2v.sources.kafka.cluster import Cluster
from streamw2v.sources.kafka.connection import Address, Connection
from streamw2v.sources.kafka.offsets import EARLIEST, LATEST, UNKNOWN, Position, position_key
from streamw2v.sources.kafka.partitions import NO_BROKER, Partition, Partitions
from streamw2v.sources.kafka.requests import Parts, Question, Wait

FETCH_BYTES = 4 << 20
FLOWING = Wait(SILENCE, 1 << 16)  # gathers a trickle into one answer
IDLE = Wait(0.5, 1)
CATCHING_UP = Wait(0.01, 1)
ENDS_EVERY = 1.0
REPLICA_SECONDS = 60.0  # until the leader is asked again which replica to read from
FATAL = (errors.AuthorizationError, errors.CorruptRecordError, errors.IncompatibleBrokerVersion)

log = logging.getLogger(__name__)


class Fetcher(threading.Thread):
    """Finds first and last offsets at once, but fetches only when `decoding()` gives a value."""

    def __init__(
        self, cluster: Cluster, broker: int, address: Address, partitions: Partitions,
        decoding: Callable[[], Decoding | None],
    ) -> None:  # fmt: skip
        super().__init__(name=f"kafka-fetcher-{broker}", daemon=True)
        self.connection = Connection(address, cluster.settings)
        self._cluster, self._broker, self._partitions = cluster, broker, partitions
        self._decoding = decoding
        self._ends_due = 0.0
        self._fetches = 0
        self._is_idle = False

    def run(self) -> None:
        partitions = self._partitions
        with partitions.lock:
            wake = partitions.wake_fetcher[self._broker]
        try:
            while not self.connection.closed:
                wake.clear()
                if not self._step():
                    wake.wait(2 * SILENCE)
        except Exception as error:
            with partitions.lock:
                partitions.error = error
                partitions.lock.notify_all()

    def _step(self) -> bool:
        """Says whether it fetched."""
        try:
            is_due = time.monotonic() >= self._ends_due
            self._find_ends(self._led(lambda p: is_due or p.end is None))
            self._ends_due = time.monotonic() + ENDS_EVERY if is_due else self._ends_due
            self._find_starts(self._led(lambda p: p.position.offset == UNKNOWN))
            if decoding := self._decoding():
                while self._check_epochs():
                    pass
                return self._fetch(decoding)
        except errors.KafkaError as error:
            if isinstance(error, FATAL):
                raise
            with self._partitions.lock:
                for partition in self._partitions.all.values():
                    if self._broker == self._source_of(partition) and not self.connection.closed:
                        self._fail(partition, error)
        return False

    def _find_ends(self, questions: list[Question]) -> None:
        ends = self._offsets(questions, LATEST)
        with self._partitions.lock:
            for question, end in ends.items():
                partition = question.partition
                partition.end = end
                if self._partitions.until_end:  # the end goes down if the log is truncated
                    partition.goal = end if partition.goal is None else min(partition.goal, end)
            self._partitions.lock.notify_all()

    def _find_starts(self, questions: list[Question]) -> None:
        ends = self._offsets(questions, LATEST)  # first, so no record falls in between
        starts = self._offsets(list(ends), None)
        with self._partitions.lock:
            for question, start in starts.items():
                if question.still_holds():
                    offset = ends[question] if start < 0 else start  # no record is that late
                    self._partitions.move(question.partition, _placed(question, offset))

    def _check_epochs(self) -> bool:
        """Rewinds positions to where a new leader's log parts from what was read.

        Says whether it must ask again, about an earlier epoch.
        """
        questions = self._led(lambda p: not p.is_checked and p.position.offset != UNKNOWN)
        doubtful = [q for q in questions if UNKNOWN != q.position.epoch < q.leader_epoch]
        answers: dict[Question, Any] = dict.fromkeys(set(questions) - set(doubtful))
        try:
            if doubtful:
                answers |= self._succeeded(doubtful, requests.epoch_ends(self.connection, doubtful))
        except errors.IncompatibleBrokerVersion:
            answers = dict.fromkeys(questions)
        again = False
        with self._partitions.lock:
            for question, part in answers.items():
                if question.still_holds():
                    partition, position, _ = question
                    partition.is_checked = True
                    if part and part.end_offset != UNKNOWN:
                        asked = position.epoch
                        position = position.truncated(part.leader_epoch, part.end_offset)
                        self._partitions.rewind(partition, position)
                        partition.is_checked = position.epoch in (part.leader_epoch, asked)
                        again |= not partition.is_checked
        return again

    def _fetch(self, decoding: Decoding) -> bool:
        with self._partitions.lock:
            if not self._partitions.has_room(self._broker):
                return False
        questions = self._questions(
            lambda p: p.is_checked and p.is_wanted and self._source_of(p) == self._broker
        )
        if not questions:
            return False
        # The broker fills its answer in the order asked, so rotate which partition comes first.
        self._fetches += 1
        first = self._fetches % len(questions)
        questions = questions[first:] + questions[:first]
        wait = CATCHING_UP if self._partitions.until_end else IDLE if self._is_idle else FLOWING
        rack = self._cluster.settings["client_rack"]
        parts, is_by_id = requests.fetch(self.connection, questions, FETCH_BYTES, wait, rack)
        self._is_idle = not any(part.records for part in parts.values())
        if not (is_by_id or self._is_idle):
            questions = self._of_same_topic(questions)
        out_of_range = [
            question
            for question in questions
            if (part := parts.get(question.key))
            and part.error_code == errors.OffsetOutOfRangeError.errno
            and question.partition.leader == self._broker
        ]
        others = [question for question in questions if question not in out_of_range]
        for question, part in self._succeeded(others, parts).items():
            self._take_in(question, part, decoding)
        self._repair(out_of_range)
        return True

    def _take_in(self, question: Question, part: Any, decoding: Decoding) -> None:
        partition, position, _ = question
        stop = sys.maxsize if partition.goal is None else partition.goal
        blocks = list(_blocks(question, part, stop, decoding)) if part.records else []
        with self._partitions.lock:
            if not question.still_holds():
                return
            for after, block in blocks:
                size = len(part.records) // len(blocks)
                self._partitions.add(partition, after, block, self._broker, size)
            if not (blocks or position.epochs or question.leader_epoch == UNKNOWN):
                self._partitions.move(partition, _placed(question, position.offset))
            if partition.leader == self._broker and part.last_stable_offset >= 0:
                partition.end = part.last_stable_offset
            if part.preferred_read_replica != NO_BROKER:
                partition.replica = part.preferred_read_replica
                partition.replica_until = time.monotonic() + REPLICA_SECONDS
                self._partitions.wake_fetchers()
            else:
                partition.failure = None
            if partition.position.offset >= stop:
                partition.is_finished = True
                self._partitions.lock.notify_all()

    def _repair(self, questions: list[Question]) -> None:
        """Brings offsets back within what their partitions hold."""
        firsts = self._offsets(questions, EARLIEST)
        ends = self._offsets(list(firsts), LATEST, committed=False)
        questions = self._of_same_topic(list(ends))
        with self._partitions.lock:
            for question in filter(Question.still_holds, questions):
                partition, position, _ = question
                offset, first, end = position.offset, firsts[question], ends[question]
                if offset < first:
                    log.warning(
                        "Lost %d offsets of %s (%d to %d): retention removed them before they "
                        "were trained.", first - offset, partition, offset, first - 1,
                    )  # fmt: skip
                    self._partitions.move(partition, _placed(question, first), first - offset)
                elif offset <= end:  # the log has grown since the fetch
                    self._fail(partition, errors.OffsetOutOfRangeError())
                elif position.topic_id:
                    self._partitions.rewind(partition, _placed(question, end))
                else:
                    log.warning(
                        "Offset %d is past the end of %s, which must have been deleted and made "
                        "again; reading it from its start.", offset, partition,
                    )  # fmt: skip
                    self._partitions.move(partition, _placed(question, first))

    def _offsets(
        self, questions: list[Question], when: int | None, committed: bool = True
    ) -> dict[Question, int]:
        parts = requests.offsets(self.connection, questions, when, committed) if questions else {}
        return {
            question: part.offset for question, part in self._succeeded(questions, parts).items()
        }

    def _of_same_topic(self, questions: list[Question]) -> list[Question]:
        """Those whose topic has the same id still. A request by name may reach a new topic."""
        if not any(question.position.topic_id for question in questions):
            return questions
        ids = {topic.id for topic in self._cluster.metadata(self.connection).topics.values()}
        with self._partitions.lock:
            for question in questions:
                if question.position.topic_id not in ids:
                    self._fail(question.partition, errors.UnknownTopicIdError())
        return [question for question in questions if question.position.topic_id in ids]

    def _succeeded(self, questions: list[Question], parts: Parts) -> dict[Question, Any]:
        """The parts of an answer that have no error. The other partitions are retried later."""
        succeeded = {}
        with self._partitions.lock:
            for question in questions:
                if part := parts.get(question.key):
                    error = errors.for_code(part.error_code)
                    if error is errors.NoError:
                        succeeded[question] = part
                    elif issubclass(error, FATAL):
                        raise error(str(question.partition))
                    elif question.still_holds():
                        self._fail(question.partition, error())
        return succeeded

    def _fail(self, partition: Partition, error: Exception) -> None:
        partition.fail(error)
        self._partitions.wake_watcher.set()

    def _led(self, condition: Callable[[Partition], bool]) -> list[Question]:
        return self._questions(lambda p: p.leader == self._broker and condition(p))

    def _questions(self, condition: Callable[[Partition], bool]) -> list[Question]:
        with self._partitions.lock:
            now = time.monotonic()
            return [
                Question(p, p.position, p.leader_epoch)
                for p in self._partitions.all.values()
                if p.exists and p.retry_at <= now and condition(p)
            ]

    @staticmethod
    def _source_of(partition: Partition) -> int:
        has_replica = partition.replica != NO_BROKER and time.monotonic() < partition.replica_until
        return partition.replica if has_replica else partition.leader


def _blocks(
    question: Question, part: Any, stop: int, decoding: Decoding
) -> Iterator[tuple[Position, PackedBlock]]:
    """The blocks in a partition's part of a fetch, each with the position after it."""
    partition, position, _ = question
    aborted = [(a.producer_id, a.first_offset) for a in part.aborted_transactions or ()]
    fetched = Fetched(part.records, aborted, stop)
    # A service that only imitates Kafka may leave the producer's own number in a batch.
    epochs = [entry for entry in fetched.epochs() if entry[0] <= question.leader_epoch]
    key = position_key(*question.key)
    for batches, first, end in fetched.pieces(position.offset, decoding.size):
        after = position.advanced(end, epochs)
        yield after, PackedBlock(
            [], origin=str(partition), first_record=first, positions={key: after.as_saved()},
            topic=partition.topic, batches=batches, end=end, decoding=decoding,
        )  # fmt: skip


def _placed(question: Question, offset: int) -> Position:
    """A position that was not reached by reading. It lies in the log of the present leader."""
    return Position(question.position.topic_id).advanced(offset, [(question.leader_epoch, offset)])
