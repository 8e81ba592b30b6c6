"""The reading of record batches, against what kafka-python's own builder put in them."""

import random
import struct

import numpy as np
import pytest
from crc32c import crc32c
from kafka import errors
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from streamw2v.errors import Streamw2vError
from streamw2v.native.kernel import interpreted
from streamw2v.sources.kafka import records
from streamw2v.sources.kafka.batches import Decoding, Fetched, PackedBlock

LENGTHS = [0, 1, 56, 57, 63, 64, 8180, 8191, 8192, 70_000]  # around where varints grow
FAR = 1 << 60


def some_bytes(rng):
    return None if rng.random() < 0.2 else rng.randbytes(rng.choice(LENGTHS))


def sealed(data):
    """With the length and checksum that fit it."""
    struct.pack_into(">i", data, 8, len(data) - 12)
    struct.pack_into(">I", data, 17, crc32c(data[21:]))
    return bytes(data)


def batch(written, codec=0, producer=-1, control=False, rng=None):
    """Of {offset: value}. With `rng`, the records get keys, times and headers."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 1 << 30)
    first = min(written)
    for offset, value in written.items():
        time = rng.choice([10**12, rng.randrange(10**13)]) if rng else 0
        headers = [("name", some_bytes(rng))] * rng.randrange(2) if rng else []
        builder.append(offset - first, time, rng and some_bytes(rng), value, headers)
    data = builder.build()
    struct.pack_into(">q", data, 0, first)
    data[22] |= records.CONTROL * control
    return sealed(data)


def emptied(data):
    """As compaction leaves a batch that it must keep for the producer's sake."""
    return sealed(bytearray(data[: records.COUNT_AT] + bytes(4)))


def blocks(data, offset=0, stop=FAR, aborted=(), size=20_000, as_lines=False):
    decoding = Decoding(size, "utf-8", as_lines)
    return [
        PackedBlock([], first_record=first, batches=batches, end=end, decoding=decoding)
        for batches, first, end in Fetched(data, aborted, stop).pieces(offset, size)
    ]


def values(*arguments, **options):
    return [value for block in blocks(*arguments, **options) for value in block.decoded().data]


@pytest.mark.parametrize("seed", range(16))
def test_each_block_holds_the_values_between_its_offsets(seed):
    rng, written, data, offset = random.Random(seed), {}, b"", 2**33
    for _ in range(6):
        some = {}
        for _ in range(rng.choice([1, 30])):
            some[offset := offset + rng.choice([1, 1, 300])] = some_bytes(rng)
        data += batch(some, rng.randrange(5), rng=rng)
        written |= some
    start, stop = sorted(rng.sample(sorted(written), 2))
    cut_short = batch({offset + 1: b"only half of this batch was sent"})[: rng.randrange(90)]
    found = blocks(data + cut_short, start, stop)
    assert [block.first_record for block in found] + [stop] == [start] + [b.end for b in found]
    for block in found:
        wanted = [value for at, value in written.items() if block.first_record <= at < block.end]
        assert block.decoded().data == [value for value in wanted if value is not None]
        assert block.decoded().skipped == wanted.count(None)
    assert blocks(data + cut_short, start)[-1].end == offset + 1


@pytest.mark.parametrize("offset", [0, 1])
def test_a_stop_in_a_gap_between_batches_is_reached(offset):
    data = batch({0: b"early"}) * (offset == 0) + batch({9: b"late"})
    assert blocks(data, offset, 5)[-1].end == 5
    assert values(data, offset, 5) == [b"early"][offset:]


@pytest.mark.parametrize("codec", range(5))
@pytest.mark.parametrize("per_batch", [1, 100, 4000])
def test_blocks_are_near_the_size_asked_for(codec, per_batch):
    firsts = range(0, 4000, per_batch)
    data = b"".join(batch(dict.fromkeys(range(n, n + per_batch), b"a" * 99), codec) for n in firsts)
    sizes = [len(block.decoded().data) for block in blocks(data, as_lines=True)]
    assert sum(sizes) == 400_000
    assert 10_000 <= min(sizes) <= max(sizes) <= 40_000


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        ("中文".encode(), "one\n中文\ntwo\n".encode()),
        (b"ended\r\n", b"one\nended\ntwo\n"),
        (None, b"one\ntwo\n"),
        *((odd, [b"one", odd, b"two"]) for odd in (b"", b"\n", b"a\nb", b"a\rb", b"\0framed")),
    ],
)
def test_text_comes_as_lines_only_where_each_record_is_one(odd, expected):
    (block,) = blocks(batch({0: b"one", 1: odd, 2: b"two"}), as_lines=True)
    assert block.decoded().data == expected


@pytest.mark.parametrize("marker", [bytes, emptied])
def test_only_the_aborted_transaction_of_a_producer_is_left_out(marker):
    log = [(7, b"before"), (7, None), (7, b"aborted"), (8, b"other"), (-1, b"plain")]
    log += [(7, b"aborted"), (7, None), (7, b"after"), (7, None), (8, None)]
    data = b"".join(
        batch({offset: value}, producer=producer)
        if value
        else marker(batch({offset: bytes(6)}, producer=producer, control=True))
        for offset, (producer, value) in enumerate(log)
    )
    assert values(data, aborted=[(7, 2)]) == [b"before", b"other", b"plain", b"after"]
    assert blocks(data)[-1].end == len(log)


@pytest.mark.parametrize(("magic", "codec"), [(0, 0), (1, 0), (1, 1), (1, 2), (1, 3)])
def test_the_formats_from_before_kafka_0_11(magic, codec):
    builder = LegacyRecordBatchBuilder(magic, codec, 1 << 20)
    for offset, value in enumerate([b"a", b"b" * 300, None, b"", b"c", b"d"]):
        builder.append(offset, 0, b"key", value)
    data = builder.build()
    if codec:  # the broker gives the wrapper the offset of its last message
        struct.pack_into(">q", data, 0, 5)
    data = bytes(data) + batch({6: b"new"})
    assert values(data, 1) == [b"b" * 300, b"", b"c", b"d", b"new"]
    assert values(data, 0, 2) == [b"a", b"b" * 300]


@pytest.mark.parametrize("codec", [0, 4])
def test_damage_to_any_checked_byte_is_found_when_decoding(codec):
    data = batch(dict.fromkeys(range(3), b"some words " * 9), codec)
    for at in range(records.CHECKSUM_AT, len(data)):
        damaged = bytearray(data)
        damaged[at] ^= 0xA0
        first, *_ = blocks(bytes(damaged))
        with pytest.raises(Streamw2vError, match="damaged batch"):
            first.decoded()


def test_an_impossible_length_is_damage_once_it_is_reached():
    good, bad = batch({0: b"good"}), bytearray(batch({1: b"bad"}))
    struct.pack_into(">i", bad, 8, -5)
    assert values(good + bad) == [b"good"]
    with pytest.raises(errors.CorruptRecordError):
        blocks(bytes(bad))


def test_malformed_records_never_lead_outside_their_batch():
    rng, refused = random.Random(0), 0
    good = batch({offset: b"word " * offset for offset in range(5)})[records.HEADER_BYTES :]
    for _ in range(500):
        data = np.frombuffer(good, np.uint8)[: rng.choice([len(good), rng.randrange(80)])].copy()
        data[rng.randrange(80) :][: rng.choice([1, 12])] = rng.choice([0, 1, 0x7E, 0xFF])
        found = records.Values(*np.zeros((6, 5), np.int64))
        table = np.zeros((1, records.COLUMNS), np.int64)
        arguments = data, np.array([0]), np.array([len(data)]), table, found
        count = records.find_values(*arguments)
        assert count == interpreted(records.find_values)(*arguments)  # which checks each index
        assert count < 0 or (found.starts + found.lengths <= len(data)).all()
        refused += count < 0
    assert 50 < refused < 450


@pytest.mark.parametrize("is_stamped_by_broker", [False, True])
def test_keys_and_times_are_those_that_kafka_python_reads(is_stamped_by_broker):
    rng = random.Random(0)
    written = ({10 * k + n: some_bytes(rng) for n in range(10)} for k in range(5))
    batches = [bytearray(batch(each, rng=rng)) for each in written]
    for each in batches:
        each[22] |= records.APPEND_TIME * is_stamped_by_broker
    data, found = b"".join(map(sealed, batches)), []
    for block in blocks(data):
        whole, *columns = block.decoded().envelopes
        found += [(whole[start:end], time) for start, end, time in zip(*columns, strict=True)]
    read = (record for each in MemoryRecords(data) for record in each if record.value is not None)
    assert found == [(record.key or b"", record.timestamp) for record in read]
