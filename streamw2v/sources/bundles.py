"""Gathers the blocks of small files, since a batch has a cost however few its tokens are."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from streamw2v.sources.base import Block, Source

LEAST_BYTES = 256  # that a block counts for, so that empty ones fill a bundle too


@dataclass(frozen=True, kw_only=True)
class Bundle(Block):
    """Blocks to be trained as one. It has all their `positions`, and no `data` of its own."""

    blocks: list[Block]


def bundled(source: Source, size: int) -> Generator[Block | None]:
    """The source's blocks, with short ones gathered for as long as the next is at hand."""
    waiting: list[Block] = []
    total = 0
    with closing(source.blocks(size)) as blocks:
        try:
            for block in blocks:
                if block:
                    waiting.append(block)
                    records = [block.data] if isinstance(block.data, bytes) else block.data
                    total += max(sum(map(len, records)), LEAST_BYTES)
                if not block or 2 * total >= size or not source.has_more():
                    yield _bundle(waiting) if waiting else None
                    waiting, total = [], 0
        except Exception:
            if waiting:  # they came before the fault
                yield _bundle(waiting)
            raise
    if waiting:
        yield _bundle(waiting)


def _bundle(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    positions = {key: value for block in blocks for key, value in block.positions.items()}
    return Bundle(b"", positions=positions, blocks=blocks)
