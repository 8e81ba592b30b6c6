"""A Python iterable of sentences as a source."""

import queue
import threading
from collections.abc import Generator, Iterable, Iterator, Sized
from itertools import islice, takewhile
from typing import Any

import numpy as np

from streamw2v.errors import UsageError
from streamw2v.sources.base import SILENCE, Block, Source
from streamw2v.sources.sentences import (
    BadSentenceError,
    ReadyToken,
    Sentence,
    line_of,
    plain_lines,
)

BLOCKS_AHEAD = 4
BYTES_PER_READY_TOKEN = 6
TAKEN_AT_ONCE = 16_384  # sentences, from a collection in memory


def is_in_memory(sentences: object) -> bool:
    """Whether looking ahead in it, or reading it twice, costs nothing and shows to no one."""
    return isinstance(sentences, list | tuple | set | frozenset) or (
        isinstance(sentences, Sized) and hasattr(sentences, "__array__")
    )


class IterableSource(Source):
    """The caller's own thread runs the iterable, since cursors and the like belong to it."""

    def __init__(self, ready_token: ReadyToken, total: int | None = None) -> None:
        """`total` is the number of sentences, if it is known."""
        self._ready_token, self._total = ready_token, total
        self._queue: queue.SimpleQueue[Block | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(BLOCKS_AHEAD)
        self._lines: list[bytes] = []  # of the block that is filling
        self._held = 0  # about their size
        self._tokenized, self._first = False, 1
        self._is_pumping = False
        self._cutting = threading.Lock()  # held to take from `_lines`; adding needs no lock

    def pump(self, sentences: Iterable[Sentence], size: int) -> None:
        """If it raises, call `stop`, and the sentences that came before are still given out."""
        self._is_pumping = True
        try:
            if not is_in_memory(sentences):
                self._add_each(sentences, size)
            else:
                for some in takewhile(lambda _: not self.stopping, _slices(sentences)):
                    self._add_many(some, size)
            self._cut()
            self._put(None)
        except BadSentenceError as error:
            with self._cutting:
                place = self.given
            raise UsageError(f"{_name(sentences, place)} {error}.") from None
        finally:
            self._is_pumping = False

    @property
    def given(self) -> int:
        """Sentences taken from the iterable so far."""
        return self._first - 1 + len(self._lines)

    def fraction_done(self) -> float | None:
        return min(1.0, self.given / self._total) if self._total else None

    def _add_each(self, sentences: Iterable[Any], size: int) -> None:
        add, ready_token = self._lines.append, self._ready_token
        for sentence in () if self.stopping else sentences:
            if is_text := isinstance(sentence, str):
                line, weight = sentence.encode(errors="surrogatepass"), len(sentence)
            else:
                line = line_of(sentence, ready_token)
                is_list = isinstance(sentence, (list, tuple))
                weight = len(sentence) * BYTES_PER_READY_TOKEN if is_list else len(line)
            if is_text == self._tokenized:
                self._switch(not is_text)
            add(line)
            self._held += weight + 1
            if self._held >= size:
                self._cut()
            if self.stopping:
                return

    def _add_many(self, sentences: list[Any], size: int) -> None:
        """Makes the same blocks as `_add_each`, but a block of plain lists in one step."""
        if not set(map(type, sentences)) <= {list, tuple}:
            return self._add_each(sentences, size)
        self._switch(tokenized=True)
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        before = np.concatenate([[0], np.cumsum(lengths * BYTES_PER_READY_TOKEN + 1)])
        start = 0
        while start < len(sentences) and not self.stopping:
            end = min(int(before.searchsorted(before[start] + size - self._held)), len(sentences))
            if (lines := plain_lines(sentences[start:end])) is None:
                self._add_each(sentences[start:end], size)
            else:
                self._lines += lines
                self._held += int(before[end] - before[start])
                if self._held >= size:
                    self._cut()
            start = end

    def _switch(self, tokenized: bool) -> None:
        """A block is all text, or all ready tokens."""
        if tokenized != self._tokenized:
            self._cut()
            self._tokenized = tokenized

    def blocks(self, size: int) -> Generator[Block | None, None, None]:
        # After a stop too, a sentence that the iterable was already asked for is trained.
        while not self.stopping or self._is_pumping or self._lines or not self._queue.empty():
            try:
                block = self._queue.get(timeout=SILENCE)
            except queue.Empty:
                yield self._unfilled_block()
                continue
            self._room.release()
            if block is None:
                return
            yield block

    def _cut(self) -> None:
        self._held = 0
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
        """Waits for room, but not after a stop, when no thread may be left to make any."""
        while not (self.stopping or self._room.acquire(timeout=SILENCE)):
            pass
        self._queue.put(block)


def _slices(sentences: Iterable[Any]) -> Iterator[list[Any]]:
    if isinstance(sentences, np.ndarray):
        step = max(1, TAKEN_AT_ONCE * len(sentences) // max(1, sentences.size))
        return (sentences[at : at + step].tolist() for at in range(0, len(sentences), step))
    remaining = iter(sentences)
    return iter(lambda: list(islice(remaining, TAKEN_AT_ONCE)), [])


def _name(sentences: Any, place: int) -> str:
    """With the row's label too, in a pandas Series."""
    label = sentences.index[place] if hasattr(sentences, "iloc") else place
    return f"sentences[{place}]" + f", labelled {label}," * (str(label) != str(place))
