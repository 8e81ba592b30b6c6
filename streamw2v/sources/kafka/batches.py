"""Makes kafka-python's consumer deliver a whole batch of values as one record.

Its objects for each record cost more than training on the record does, and hold the GIL. It still
fetches, checks and decompresses each batch, and leaves out aborted ones. This module reaches into
its private parts to get at the bytes, which is why its version is pinned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint


@dataclass(slots=True)
class Values:
    """What such a record has as its value."""

    offsets: Sequence[int]
    values: list[bytes | None]  # None is a tombstone
    size: int

    def __len__(self) -> int:
        return self.size


def deliver_batches(consumer: Any) -> None:
    consumer._fetcher.PartitionRecords = _PartitionBatches


def values_of(record: Any) -> Values:
    """Message formats from before Kafka 0.11 still come one at a time."""
    if isinstance(record.value, Values):
        return record.value
    return Values([record.offset], [record.value], record.serialized_value_size + 2)


class _PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, offset: int, partition: Any, batches: Any, **options: Any) -> None:
        self._batches = batches
        super().__init__(offset, partition, self, **options)

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _WholeBatch
        return batch


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        self._maybe_uncompress()
        first, last, count = self.base_offset, self.last_offset, self.records_count
        data, start = bytes(self._buffer), self._pos
        gapless = count == last - first + 1  # unless compacted
        offsets = range(first, last + 1) if gapless else _offsets(data, start, count, first)
        whole = Values(offsets, _values(data, start, count), len(data) - start)
        yield DefaultRecord(whole.size, last, 0, 0, None, whole, [])


# A record is: length, attributes (one byte), time, offset, key's length, key, value's length,
# value, headers. Numbers are zigzag varints, and a length of -1 means null.


def _values(data: bytes, at: int, count: int) -> list[bytes | None]:
    values: list[bytes | None] = []
    for _ in range(count):
        length, at = decode_varint(data, at)
        end, at = at + length, at + 1
        while data[at] > 127:  # the time
            at += 1
        at += 1
        while data[at] > 127:  # the offset
            at += 1
        if data[at + 1] == 1:  # no key
            at += 2
        else:
            length, at = decode_varint(data, at + 1)
            at += length
        length, at = decode_varint(data, at)
        values.append(None if length < 0 else data[at : at + length])
        at = end
    return values


def _offsets(data: bytes, at: int, count: int, base: int) -> list[int]:
    offsets = []
    for _ in range(count):
        length, at = decode_varint(data, at)
        _, after_time = decode_varint(data, at + 1)
        offsets.append(base + decode_varint(data, after_time)[0])
        at += length
    return offsets
