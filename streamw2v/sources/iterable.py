"""A Python iterable of sentences as a source."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from streamw2v.errors import UsageError
from streamw2v.sources.base import SILENCE, Block, Source

Sentence = str | Sequence[str | int]


class IterableSource(Source):
    """The caller's own thread runs the iterable, since cursors and the like belong to it."""

    def __init__(self, ready_token: Callable[[str | int], str]) -> None:
        """`ready_token` spells a token that holds whitespace."""
        self._ready_token = ready_token
        self._queue: queue.Queue[Block | None] = queue.Queue(maxsize=4)
        self._lines: list[bytes] = []  # of the block that is filling
        self._tokenized, self._first = False, 1
        self._cutting = threading.Lock()  # held to take from `_lines`; adding needs no lock

    def pump(self, sentences: Iterable[Sentence], size: int) -> None:
        """If it raises, call `stop`, and the sentences that came before are still given out."""
        held = 0
        for sentence in sentences:
            is_text = isinstance(sentence, str)
            line = sentence if isinstance(sentence, str) else _joined(sentence, self._ready_token)
            if is_text == self._tokenized:
                self._cut()
                self._tokenized = not is_text
            self._lines.append(line.encode(errors="surrogatepass" if is_text else "replace"))
            held += len(line) + 1
            if held >= size:
                self._cut()
                held = 0
            if self.stopping:
                return
        self._cut()
        self._put(None)

    def blocks(self, size: int) -> Generator[Block | None, None, None]:
        while not (self.stopping and self._queue.empty() and not self._lines):
            try:
                block = self._queue.get(timeout=SILENCE)
            except queue.Empty:
                yield self._unfilled_block()
                continue
            if block is None:
                return
            yield block

    def _cut(self) -> None:
        with self._cutting:
            if self._lines:
                self._put(self._block())
                self._drop(len(self._lines))  # only now, in case Ctrl-C came during the wait

    def _unfilled_block(self) -> Block | None:
        """The iterable is slow or silent, and what it gave must not wait for more."""
        if not self._cutting.acquire(blocking=False):
            return None
        try:
            if not (self._lines and self._queue.empty()):
                return None
            block = self._block()
            self._drop(len(block.data))
            return block
        finally:
            self._cutting.release()

    def _block(self) -> Block:
        return Block(self._lines.copy(), "the sentences", self._first, tokenized=self._tokenized)

    def _drop(self, count: int) -> None:
        del self._lines[:count]
        self._first += count

    def _put(self, block: Block | None) -> None:
        while not self.stopping:
            with suppress(queue.Full):
                return self._queue.put(block, timeout=SILENCE)


def _joined(tokens: Any, ready_token: Callable[[str | int], str]) -> str:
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
