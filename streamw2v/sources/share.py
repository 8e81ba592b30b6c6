"""Which partitions and followed files are whose, when several readers divide an input."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import xxhash

TELLING_BYTES = 256  # of a first line


class Share(NamedTuple):
    """That of reader `number`, counted from 0. The readers need not talk to agree."""

    number: int = 0
    total: int = 1
    first_readers: Mapping[str, int] = MappingProxyType({})  # of each topic's partition 0

    def has_partition(self, topic: str, partition: int) -> bool:
        return (self.first_readers.get(topic, 0) + partition) % self.total == self.number

    def has_file(self, opening: bytes, is_whole: bool) -> bool:
        """By its first line, so that it keeps its reader when it is renamed, copied or compressed.

        A file that may grow has no reader until that line has ended.
        """
        line, end, _ = opening[:TELLING_BYTES].partition(b"\n")
        if self.total > 1 and not (end or is_whole or len(line) == TELLING_BYTES):
            return False
        return xxhash.xxh3_64_intdigest(line) % self.total == self.number


WHOLE = Share()
