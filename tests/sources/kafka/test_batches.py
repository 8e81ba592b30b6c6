"""The quick reading of record batches, against what kafka-python's own builder put in them."""

import random

import pytest
from kafka import TopicPartition, errors
from kafka.record import MemoryRecords
from kafka.record.memory_records import MemoryRecordsBuilder

from streamw2v.sources.kafka.batches import _PartitionBatches, values_of

LENGTHS = [0, 1, 56, 57, 63, 64, 8180, 8191, 8192, 70_000]  # around where varints grow


def some_bytes(rng):
    return None if rng.random() < 0.2 else rng.randbytes(rng.choice(LENGTHS))


def build(rng, magic=2, gaps=False):
    builder = MemoryRecordsBuilder(magic, rng.randrange(5) if magic == 2 else 0, 1 << 30)
    written, offset = [], 0
    for _ in range(80):
        headers = [("name", some_bytes(rng))] * rng.randrange(2) if magic == 2 else []
        time, value = rng.choice([10**12, rng.randrange(10**13)]), some_bytes(rng)
        builder._next_offset = offset
        builder.append(time, some_bytes(rng), value, headers)
        written.append((offset, value))
        offset += rng.choice([1, 300]) if gaps else 1
    builder.close()
    return written, bytes(builder.buffer())


def read(data):
    polled = _PartitionBatches(0, TopicPartition("t", 0), MemoryRecords(data)).take()
    return [pair for b in map(values_of, polled) for pair in zip(b.offsets, b.values, strict=True)]


@pytest.mark.parametrize(("magic", "gaps"), [(2, False), (2, True), (1, False)])
@pytest.mark.parametrize("seed", range(8))
def test_offsets_and_values_are_those_written(seed, magic, gaps):
    written, data = build(random.Random(seed), magic, gaps)
    assert read(data) == written


def test_damage_is_still_caught():
    _, data = build(random.Random(0))
    with pytest.raises(errors.CorruptRecordError):
        read(data[:-1] + bytes([data[-1] ^ 1]))
