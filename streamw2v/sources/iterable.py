"""Python's sentences as a source: a collection in memory, or any other iterable."""

import queue
import threading
from collections.abc import Collection, Generator, Iterable, Iterator, Sized
from itertools import groupby, islice
from typing import Any

import numpy as np

from streamw2v.sources.base import SILENCE, Block, Source
from streamw2v.sources.sentences import BadSentenceError, ReadyToken, Sentence, line_of
from streamw2v.sources.token_lists import plain_lines

ORIGIN = "the sentences"
BLOCKS_AHEAD = 4
BYTES_PER_READY_TOKEN = 6
TAKEN_AT_ONCE = 16_384  # sentences from a collection, or cells from an array


def is_in_memory(sentences: object) -> bool:
    """Whether looking ahead in it, or reading it twice, costs nothing and shows to no one."""
    return isinstance(sentences, list | tuple | set | frozenset) or (
        isinstance(sentences, Sized) and hasattr(sentences, "__array__")
    )


class CollectionSource(Source):
    """The training threads read it themselves, which spares a third thread's turns at the GIL."""

    def __init__(self, sentences: Collection[Any], ready_token: ReadyToken) -> None:
        self._sentences, self._ready_token = sentences, ready_token
        self.given = 0  # sentences

    def blocks(self, size: int) -> Generator[Block | None]:
        for some, are_lists in self._batches(size):
            if self.stopping:
                return
            if lines := are_lists and plain_lines(some):
                yield self._block(lines, tokenized=True)
                continue
            for is_text, alike in groupby(some, key=lambda each: isinstance(each, str)):
                lines = []
                try:
                    for sentence in alike:
                        lines.append(line_of(sentence, self._ready_token))
                except BadSentenceError as error:
                    yield from [self._block(lines, not is_text)] if lines else []
                    raise error.at(self._sentences, self.given) from None
                yield self._block(lines, not is_text)

    def fraction_done(self) -> float | None:
        return min(1.0, self.given / max(1, len(self._sentences)))

    def _batches(self, size: int) -> Iterator[tuple[list[Any], bool]]:
        """Sentences of about `size` bytes, and whether all are lists or tuples."""
        held: list[Any] = []
        for some in _slices(self._sentences):
            held += some
            if are_lists := set(map(type, held)) <= {list, tuple}:
                weights = np.fromiter(map(len, held), np.int64) * BYTES_PER_READY_TOKEN + 1
            else:
                weights = np.fromiter(map(_weight, held), np.int64)
            before, start = np.concatenate([[0], np.cumsum(weights)]), 0
            while (end := int(before.searchsorted(before[start] + size))) <= len(held):
                yield held[start:end], are_lists
                start = end
            del held[:start]
            if len(held) > 4 * TAKEN_AT_ONCE:  # or a huge block's would be weighed again and again
                yield held, are_lists
                held = []
        if held:
            yield held, are_lists

    def _block(self, lines: list[bytes], tokenized: bool) -> Block:
        self.given += len(lines)
        return Block(lines, ORIGIN, self.given - len(lines) + 1, tokenized=tokenized)


class IterableSource(Source):
    """The caller's own thread runs the iterable, since cursors and the like belong to it."""

    def __init__(self, ready_token: ReadyToken) -> None:
        self._ready_token = ready_token
        self._queue: queue.SimpleQueue[Block | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(BLOCKS_AHEAD)
        self._lines: list[bytes] = []  # of the block that is filling
        self._tokenized, self._first = False, 1
        self._is_pumping = False
        self._cutting = threading.Lock()  # held to take from `_lines`; adding needs no lock

    def pump(self, sentences: Iterable[Sentence], size: int) -> None:
        """If it raises, call `stop`, and the sentences that came before are still given out."""
        held, self._is_pumping = 0, True
        try:
            for sentence in () if self.stopping else sentences:
                line = line_of(sentence, self._ready_token)
                if isinstance(sentence, str) == self._tokenized:
                    self._cut()
                    held, self._tokenized = 0, not self._tokenized
                self._lines.append(line)
                held += _weight(sentence)
                if held >= size:
                    self._cut()
                    held = 0
                if self.stopping:
                    break
            self._cut()
            self._put(None)
        except BadSentenceError as error:
            with self._cutting:
                raise error.at(sentences, self.given) from None
        finally:
            self._is_pumping = False

    @property
    def given(self) -> int:
        """Sentences taken from the iterable so far."""
        return self._first - 1 + len(self._lines)

    def blocks(self, size: int) -> Generator[Block | None]:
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
        return Block(self._lines.copy(), ORIGIN, self._first, tokenized=self._tokenized)

    def _drop(self, count: int) -> None:
        del self._lines[:count]
        self._first += count

    def _put(self, block: Block | None) -> None:
        """Waits for room, but not after a stop, when no thread may be left to make any."""
        while not (self.stopping or self._room.acquire(timeout=SILENCE)):
            pass
        self._queue.put(block)


def _weight(sentence: Any) -> int:
    """About how many bytes it makes. Both sources go by this, so they cut the same blocks."""
    if isinstance(sentence, str):
        return len(sentence) + 1
    try:
        return len(sentence) * BYTES_PER_READY_TOKEN + 1
    except TypeError:  # an iterator of tokens, or no sentence at all
        return 20 * BYTES_PER_READY_TOKEN


def _slices(sentences: Collection[Any]) -> Iterator[list[Any]]:
    if isinstance(sentences, np.ndarray):
        step = max(1, TAKEN_AT_ONCE * len(sentences) // max(1, sentences.size))
        return (sentences[at : at + step].tolist() for at in range(0, len(sentences), step))
    remaining = iter(sentences)
    return iter(lambda: list(islice(remaining, TAKEN_AT_ONCE)), [])
