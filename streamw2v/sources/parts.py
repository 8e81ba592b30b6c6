"""Shares out a very long record among blocks, since training takes memory by a block's size."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import xxhash

from streamw2v.sources.base import Block, Part, Positions

PREFIX = "part:"
LONG_BYTES = 1 << 20


class Parts:
    """The block's own positions go with its last part. The others save how far it has come."""

    def __init__(self, positions: Positions) -> None:
        self._done = {key: value for key, value in positions.items() if key.startswith(PREFIX)}

    def of(self, block: Block, size: int) -> Iterator[Block]:
        """The block itself, unless it is far over `size`."""
        records = [block.data] if isinstance(block.data, bytes) else block.data
        total, step = sum(map(len, records)), max(size, LONG_BYTES // 4)
        if total <= max(2 * size, LONG_BYTES):
            yield block
            return
        key = PREFIX + xxhash.xxh3_128_hexdigest(max(records, key=len))
        block = block.decoded()
        shared: dict[str, Any] = {}
        for start in range(min(self._done.pop(key, 0), total - 1), total, step):
            end = min(start + step, total)
            positions = {key: end} if end < total else {**block.positions, key: None}
            part = Part(start, end, total, shared)
            yield replace(block, positions=positions if block.positions else {}, part=part)
