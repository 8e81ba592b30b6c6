"""A Python iterable of sentences as a source."""

import queue
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from streamw2v.errors import UsageError
from streamw2v.sources.base import Block, Source
from streamw2v.text.reader import TokenReader, TokenText
from streamw2v.text.tokenizer import ready_token

Sentence = str | Sequence[str | int]
PATIENCE = 0.3  # seconds that the sentences of a slow iterable wait for a block to fill


class ReadyBlock(Block):
    """Lines of tokens that the user has already cut."""


class Feed(Source):
    """The caller's own thread runs the iterable, since cursors and the like belong to it."""

    def __init__(self, reader: TokenReader) -> None:
        self._reader = reader
        self._queue: queue.Queue[Block | None] = queue.Queue(maxsize=4)

    def pump(self, sentences: Iterable[Sentence], size: int) -> None:
        for block in _blocks(sentences, size):
            if not self._put(block):
                return

    def end(self) -> None:
        self._put(None)

    def blocks(self, size: int) -> Generator[Block | None, None, None]:
        while not (self.stopping and self._queue.empty()):
            try:
                block = self._queue.get(timeout=0.1)
            except queue.Empty:
                yield None
                continue
            if block is None:
                return
            yield block

    def read(self, block: Block) -> TokenText:
        if not isinstance(block, ReadyBlock):
            return self._reader.read(block)
        return TokenText(np.frombuffer(b"\n".join(block.data), np.uint8), len(block.data), 0)  # type: ignore[arg-type]

    def _put(self, block: Block | None) -> bool:
        while not self.stopping:
            try:
                self._queue.put(block, timeout=0.1)
            except queue.Full:
                continue
            return True
        return False


def _blocks(sentences: Iterable[Sentence], size: int) -> Iterator[Block]:
    lines: list[bytes] = []
    kind, first, held, deadline = Block, 1, 0, time.monotonic() + PATIENCE
    try:
        for sentence in sentences:
            is_text = isinstance(sentence, str)
            line = sentence if isinstance(sentence, str) else _joined(sentence)
            if lines and is_text != (kind is Block):
                yield kind(lines, "the sentences", first)
                lines, first, held = [], first + len(lines), 0
            kind = Block if is_text else ReadyBlock
            lines.append(line.encode(errors="surrogatepass" if is_text else "replace"))
            held += len(line) + 1
            if held >= size or time.monotonic() > deadline:
                yield kind(lines, "the sentences", first)
                lines, first, held = [], first + len(lines), 0
                deadline = time.monotonic() + PATIENCE
    except Exception:
        if lines:  # they came before the failure
            yield kind(lines, "the sentences", first)
        raise
    if lines:
        yield kind(lines, "the sentences", first)


def _joined(tokens: Any) -> str:
    if not isinstance(tokens, list | tuple):
        if isinstance(tokens, bytes | dict) or not isinstance(tokens, Iterable):
            raise UsageError(
                f"A sentence is a string or a list of tokens, not {type(tokens).__name__}."
            )
        tokens = list(tokens)
    try:
        line = " ".join(tokens)
        if line.isprintable() and line.count(" ") == len(tokens) - 1:
            return line
    except TypeError:
        for token in tokens:
            if not isinstance(token, str | int | np.integer):
                raise UsageError(
                    f"A token is a string or an integer, not {type(token).__name__}."
                ) from None
    return " ".join(map(ready_token, tokens))
