"""The records of a batch that is compressed, or in an old format."""

import threading
from collections.abc import Callable

import zstandard
from isal import igzip
from kafka import codec
from kafka.record.legacy_records import LegacyRecordBatch
from kafka.record.util import encode_varint

from streamw2v.sources.kafka import records


class _Zstd(threading.local):
    """Making a decompressor takes longer than a small batch does, so each thread keeps one."""

    def __init__(self) -> None:
        self._decompressor = zstandard.ZstdDecompressor()

    def __call__(self, data: bytes) -> bytes:
        return self._decompressor.decompressobj(read_across_frames=True).decompress(data)


DECOMPRESSORS: dict[int, Callable[[bytes], bytes]] = {
    1: igzip.decompress,
    2: codec.snappy_decode,
    3: codec.lz4_decode,
    4: _Zstd(),
}


def payload(data: bytes, start: int, end: int, attributes: int) -> bytes:
    """A batch's records, decompressed."""
    if attributes == records.OLD_FORMAT:
        return _converted(data[start:end])
    packed = data[start + records.HEADER_BYTES : end]
    number = attributes & records.CODEC
    return DECOMPRESSORS[number](packed) if number else packed


def _converted(message: bytes) -> bytes:
    """A message from before Kafka 0.11 as records of today's format."""
    batch, out = LegacyRecordBatch(message, message[records.MAGIC_AT]), bytearray()
    if not batch.validate_crc():
        raise ValueError("wrong checksum")
    named_offset = int.from_bytes(message[: records.LENGTH_AT])
    for old in batch:
        record = bytearray()
        for number in (0, old.timestamp or -1, old.offset - named_offset):
            encode_varint(number, record.append)
        for part in (old.key, old.value):
            encode_varint(-1 if part is None else len(part), record.append)
            record += part or b""
        record += b"\0"
        encode_varint(len(record), out.append)
        out += record
    return bytes(out)
