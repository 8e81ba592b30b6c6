"""Cuts what a broker sent into blocks by the batches' headers alone.

Checksums, decompression, splitting into records and --encoding wait until a worker thread asks
for `decoded()`. A block that fails there is never counted, so its position is never saved.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from crc32c import crc32c
from kafka import errors

from streamw2v.arrays import Array, slices_of
from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import Block, Envelopes, record_as_utf8
from streamw2v.sources.kafka import records
from streamw2v.sources.kafka.payloads import payload
from streamw2v.sources.kafka.records import (
    ATTRIBUTES,
    CHECKSUM,
    COUNT,
    END,
    EPOCH,
    FIRST_OFFSET,
    NEXT_OFFSET,
    PRODUCER,
    START,
    Values,
)


class Decoding(NamedTuple):
    """How values become blocks."""

    size: int  # of a block, in bytes
    encoding: str
    as_lines: bool  # plain text, for which no record needs to be an object of its own


class Batches:
    """Consecutive batches of a partition, unpacked once for all the blocks that share them."""

    def __init__(self, data: bytes, table: Array, wanted: Array, samples: dict[int, bytes]) -> None:
        """`samples` has the records of any batch that is already decompressed, by its start."""
        self._data, self._table, self._wanted, self._samples = data, table, wanted, samples
        self._lock = threading.Lock()
        self._unpacked: tuple[bytes, Values] | None = None

    def values(self, first: int, end: int) -> tuple[bytes, Values]:
        """The values from offset `first` to before `end`, and the bytes that they lie in."""
        with self._lock:
            data, values = self._unpacked = self._unpacked or self._unpack()
        start, stop = np.searchsorted(values.offsets, (first, end))
        return data, Values(*(column[start:stop] for column in values))

    def _unpack(self) -> tuple[bytes, Values]:
        # Batches that are left out are checked too: damage may be why they seem unwanted.
        new = self._table[self._table[:, ATTRIBUTES] != records.OLD_FORMAT]
        checked = slices_of(self._data, new[:, START] + records.ATTRIBUTES_AT, new[:, END])
        if [*map(crc32c, checked)] != new[:, CHECKSUM].tolist():
            raise ValueError("wrong checksum")
        data, table = self._data, self._table[self._wanted]
        starts, ends = table[:, START] + records.HEADER_BYTES, table[:, END].copy()
        if np.any(table[:, ATTRIBUTES] & (records.CODEC | records.OLD_FORMAT)):
            payloads = [*map(self._payload, *table[:, [START, END, ATTRIBUTES]].T.tolist())]
            data, sizes = b"".join(payloads), np.fromiter(map(len, payloads), np.int64)
            starts, ends = sizes.cumsum() - sizes, sizes.cumsum()
        room = (ends - starts).sum() // records.SHORTEST_RECORD
        if len(new) == len(self._table):
            room = min(room, table[:, COUNT].sum())
        found = np.empty((len(Values._fields), room), np.int64)
        count = records.find_values(_array(data), starts, ends, table, Values(*found))
        if count < 0:
            raise ValueError("malformed record")
        return data, Values(*found[:, :count])

    def _payload(self, start: int, end: int, attributes: int) -> bytes:
        return self._samples.get(start) or payload(self._data, start, end, attributes)


@dataclass(frozen=True, kw_only=True)
class PackedBlock(Block):
    """The records from offset `first_record` to before `end`. Its own `data` is empty."""

    batches: Batches
    end: int
    decoding: Decoding

    def decoded(self) -> Block:
        try:
            data, values = self.batches.values(self.first_record, self.end)
        except Exception as error:  # each decompressor has its own classes
            raise Streamw2vError(
                f"Kafka sent a damaged batch at or after offset {self.first_record} of "
                f"{self.origin} ({error}); try again, or repair the broker's log."
            ) from error
        tombstones = int(np.count_nonzero(values.lengths < 0))
        present = values.lengths >= 0 if tombstones else slice(None)
        beside = values.key_starts, values.key_ends, values.timestamps
        return Block(
            self._lines(data, values) or self._separate(data, values),
            origin=self.origin,
            first_record=int(values.offsets[0]) if len(values.offsets) else self.first_record,
            positions=self.positions,
            skipped=tombstones,
            topic=self.topic,
            envelopes=Envelopes(data, *(column[present] for column in beside)),
        )

    def _lines(self, data: bytes, values: Values) -> bytes | None:
        if not self.decoding.as_lines or self.decoding.encoding != "utf-8":
            return None
        out = np.empty(values.lengths.sum() + len(values.lengths) + 64, np.uint8)
        length = records.join_lines(_array(data), values, out)
        return out[:length].tobytes() if length > 0 else None

    def _separate(self, data: bytes, values: Values) -> list[bytes]:
        present = values.lengths >= 0
        starts, ends = values.starts[present], (values.starts + values.lengths)[present]
        kept = list(slices_of(data, starts, ends))
        if (encoding := self.decoding.encoding) != "utf-8":
            kept = [record_as_utf8(value, encoding) for value in kept]
        return kept


class Fetched:
    """One partition's share of a fetch, without the batches that begin at `stop` or later.

    `aborted` has the producer and the first offset of each aborted transaction in it.
    """

    def __init__(self, data: bytes, aborted: Iterable[tuple[int, int]], stop: int) -> None:
        table = np.empty((len(data) // records.SHORTEST_BATCH, records.COLUMNS), np.int64)
        count = records.find_batches(_array(data), table)
        if count < 0:
            raise errors.CorruptRecordError("impossible length")
        table = table[:count]
        # An old compressed message names its last offset, so the first past `stop` is kept too.
        past = np.flatnonzero(table[:, FIRST_OFFSET] >= stop)
        count = past[0] + (table[past[0], ATTRIBUTES] == records.OLD_FORMAT) if len(past) else count
        self._data, self._table, self._stop = data, table[:count].copy(), stop
        self._goes_past_stop = len(past) > 0
        self._wanted = _committed(self._table, aborted)
        self._samples: dict[int, bytes] = {}

    def epochs(self) -> list[tuple[int, int]]:
        """Each leader epoch, with its first offset here."""
        firsts = self._table[np.diff(self._table[:, EPOCH], prepend=-1) != 0]
        return [(epoch, first) for epoch, first in firsts[:, [EPOCH, FIRST_OFFSET]].tolist()]

    def pieces(self, offset: int, size: int) -> Iterator[tuple[Batches, int, int]]:
        """Batches and a range of their offsets, with about `size` bytes, from `offset` on."""
        totals = np.concatenate([[0], np.cumsum(self._value_bytes())])
        count = max(1, int(totals[-1] / size + 0.25))  # too few cost less than too many
        shares = np.linspace(0, totals[-1], count + 1)[1:-1]
        cuts = sorted({0, *np.searchsorted(totals, shares), len(self._table)})
        for start, stop in pairwise(cuts):
            rows = slice(start, stop)
            batches = Batches(self._data, self._table[rows], self._wanted[rows], self._samples)
            end = max(offset, min(int(self._table[stop - 1, NEXT_OFFSET]), self._stop))
            # A large batch is shared by several blocks.
            parts = max(1, min(int(totals[stop] - totals[start]) // size, end - offset))
            bounds = (offset + (end - offset) * part // parts for part in range(parts + 1))
            yield from ((batches, first, last) for first, last in pairwise(bounds))
            offset = end
        if self._goes_past_stop and offset < self._stop:  # compaction removed what lay between
            yield Batches(b"", self._table[:0], self._wanted[:0], {}), offset, self._stop

    def _value_bytes(self) -> Array:
        """An estimate for each batch. The largest compressed one shows how much they expand."""
        table = self._table
        sizes = np.maximum(table[:, END] - table[:, START] - records.HEADER_BYTES, 1).astype(float)
        compressed = (table[:, ATTRIBUTES] & records.CODEC != 0) & self._wanted
        if compressed.any():
            sample = np.argmax(sizes * compressed)
            with suppress(Exception):  # damage is reported in its place, by `decoded`
                start, end, attributes = table[sample, [START, END, ATTRIBUTES]].tolist()
                self._samples[start] = payload(self._data, start, end, attributes)
                sizes[compressed] *= len(self._samples[start]) / sizes[sample]
        framing = np.clip(records.SHORTEST_RECORD * table[:, COUNT], 0, sizes / 2)
        estimates: Array = (sizes - framing) * self._wanted
        return estimates


def _committed(table: Array, aborted: Iterable[tuple[int, int]]) -> Array:
    """Which batches have records, and are neither markers nor part of an aborted transaction."""
    attributes = table[:, ATTRIBUTES]
    wanted: Array = (attributes & records.CONTROL == 0) & (table[:, COUNT] > 0)
    coming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting = set()
    for row in np.flatnonzero(attributes & records.TRANSACTIONAL).tolist() if coming else ():
        while coming and coming[-1][1] < table[row, NEXT_OFFSET]:
            aborting.add(coming.pop()[0])
        producer = table[row, PRODUCER]
        # A producer's next marker ends its transaction. It is not read, as compaction may empty it.
        if attributes[row] & records.CONTROL:
            aborting.discard(producer)
        elif producer in aborting:
            wanted[row] = False
    return wanted


def _array(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)
