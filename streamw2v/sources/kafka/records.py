"""Kernels that find the batches in a fetch, and the values in a batch.

The layout is at https://kafka.apache.org/documentation/#recordbatch. No length in it is trusted.
"""

from typing import NamedTuple

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import copy_64

# Where a batch's header has each field. The old formats share the first, second and fourth.
FIRST_OFFSET_AT, LENGTH_AT, EPOCH_AT, MAGIC_AT, CHECKSUM_AT, ATTRIBUTES_AT = 0, 8, 12, 16, 17, 21
LAST_DELTA_AT, FIRST_TIME_AT, LAST_TIME_AT, PRODUCER_AT, COUNT_AT = 23, 27, 35, 43, 57
HEADER_BYTES = 61
SHORTEST_BATCH = 26  # an empty message in the oldest format
SHORTEST_RECORD = 7
CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20  # bits of the attributes
OLD_FORMAT = 1 << 16  # stands in for the attributes of a message from before Kafka 0.11

# The columns of the table of batches.
START, END, FIRST_OFFSET, NEXT_OFFSET, EPOCH = range(5)
ATTRIBUTES, COUNT, PRODUCER, CHECKSUM, TIME, COLUMNS = range(5, 11)

LF, CR = 10, 13
TOO_LONG = 1 << 40


class Values(NamedTuple):
    """For each record: its offset and time, and where its value and key are."""

    offsets: Int64s
    starts: Int64s
    lengths: Int64s  # -1 for a tombstone
    key_starts: Int64s
    key_ends: Int64s
    timestamps: Int64s


@compiled
def _integer(data: Bytes, at: int, width: int) -> int:
    """Signed and big-endian."""
    value = int64(data[at]) - (256 if data[at] > 127 else 0)
    for k in range(1, width):
        value = value << 8 | int64(data[at + k])
    return int(value)


@compiled
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and the index after it. That is past `end` if the number is cut short."""
    if at < end and data[uint64(at)] < 0x80:
        small = int64(data[uint64(at)])
        return int(small >> 1 ^ -(small & 1)), at + 1
    bits, shift = uint64(0), 0
    while at < end and shift < 64:
        byte = data[uint64(at)]
        at += 1
        bits |= uint64(byte & 0x7F) << uint64(shift)
        if byte < 0x80:
            return int(int64(bits >> uint64(1)) ^ -int64(bits & uint64(1))), at
        shift += 7
    return 0, end + 1


@compiled
def find_batches(data: Bytes, table: Int64s) -> int:
    """Fills a row for each whole batch, and returns how many; -1 if the first is damaged."""
    at = count = 0
    while at + MAGIC_AT < len(data):
        end = at + EPOCH_AT + _integer(data, at + LENGTH_AT, 4)
        is_old = data[at + MAGIC_AT] < 2
        if end - at < (SHORTEST_BATCH if is_old else HEADER_BYTES):
            return count or -1
        if end > len(data):  # the broker cuts its answer at a number of bytes
            break
        row, first = table[count], _integer(data, at + FIRST_OFFSET_AT, 8)
        row[START], row[END], row[FIRST_OFFSET] = at, end, first
        if is_old:  # a compressed one has the offset of its last message
            row[NEXT_OFFSET], row[EPOCH], row[ATTRIBUTES] = first + 1, -1, OLD_FORMAT
            row[COUNT], row[PRODUCER], row[CHECKSUM], row[TIME] = 1, -1, 0, 0
        else:
            row[NEXT_OFFSET] = first + _integer(data, at + LAST_DELTA_AT, 4) + 1
            row[EPOCH] = _integer(data, at + EPOCH_AT, 4)
            row[ATTRIBUTES] = _integer(data, at + ATTRIBUTES_AT, 2) & 0xFFFF
            row[COUNT] = _integer(data, at + COUNT_AT, 4)
            row[PRODUCER] = _integer(data, at + PRODUCER_AT, 8)
            row[CHECKSUM] = _integer(data, at + CHECKSUM_AT, 4) & 0xFFFFFFFF
            time_at = LAST_TIME_AT if row[ATTRIBUTES] & APPEND_TIME else FIRST_TIME_AT
            row[TIME] = _integer(data, at + time_at, 8)
        at, count = end, count + 1
    return count


@compiled
def find_values(data: Bytes, starts: Int64s, ends: Int64s, table: Int64s, values: Values) -> int:
    """`data` has the records of each batch in `table`, from its start to its end.

    Returns how many records there are, or -1 if one is malformed or `values` has no room.
    """
    count = 0
    for batch in range(len(table)):
        at, batch_end, row = starts[batch], ends[batch], table[batch]
        first_offset, first_time = row[FIRST_OFFSET], row[TIME]
        has_own_times = not row[ATTRIBUTES] & APPEND_TIME  # or the broker's stands for all
        while at < batch_end:
            length, at = _varint(data, at, batch_end)
            if not 0 <= length <= batch_end - at or count == len(values.offsets):
                return -1
            end = at + length
            later, at = _varint(data, at + 1, end)  # after a byte of attributes
            delta, at = _varint(data, at, end)
            key_length, key_start = _varint(data, at, end)
            key_end = key_start + min(max(key_length, 0), TOO_LONG)
            length, at = _varint(data, key_end, end)
            if max(length, 0) > end - at:
                return -1
            k = uint64(count)
            values.offsets[k] = first_offset + delta
            values.timestamps[k] = first_time + later * has_own_times
            values.key_starts[k], values.key_ends[k] = key_start, key_end
            values.starts[k], values.lengths[k] = at, max(length, -1)
            at, count = end, count + 1
    return count


@compiled
def join_lines(data: Bytes, values: Values, out: Bytes) -> int:
    """Writes each value as a line, leaving out tombstones, and returns the length.

    Returns -1 if a value is empty, has several lines or holds a null byte, since the lines would
    then not stand for the records. `out` has 64 bytes to spare.
    """
    filled = lines = 0
    for record in range(len(values.starts)):
        start, length = values.starts[record], values.lengths[record]
        if length < 0:
            continue
        while length and (data[start + length - 1] == LF or data[start + length - 1] == CR):
            length -= 1
        if not length:
            return -1
        if length <= 64 <= len(data) - start:  # a loop's end would be mispredicted for each record
            copy_64(data, start, out, filled)
        else:
            for k in range(length):  # with unsigned indexes, LLVM vectorizes this
                out[uint64(filled + k)] = data[uint64(start + k)]
        out[uint64(filled + length)] = LF
        filled, lines = filled + length + 1, lines + 1
    breaks = 0
    for k in range(filled):  # one long loop vectorizes better than a short one for each value
        byte = out[uint64(k)]
        breaks += (byte == LF) | (byte == CR) | (byte == 0)
    return filled if breaks == lines else -1
