"""A checkpoint's word list, and the order that words are shown in."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import overload

import numpy as np

# Decoding and indexing a million words takes longer than all the rest of a one-off query.
SCANS_BEFORE_INDEXING = 40
NO_ROW = -1


class PackedWords(Sequence[str]):
    """UTF-8 words that each end in a line feed, decoded as they are asked for."""

    def __init__(self, packed: np.ndarray) -> None:
        self.data = b"\n" + packed.tobytes()
        self.breaks = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n"))

    def __len__(self) -> int:
        return len(self.breaks) - 1

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        if isinstance(row, slice):
            return list(self)[row]
        row = range(len(self))[row]
        return self.data[self.breaks[row] + 1 : self.breaks[row + 1]].decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self.data.decode().split("\n")[1:-1])


class WordIndex(Mapping[str, int]):
    """Each word's row. The first few lookups in packed words scan the bytes."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self.scans_left = SCANS_BEFORE_INDEXING

    @cached_property
    def rows(self) -> dict[str, int]:
        self.scans_left = 0
        return dict(zip(self._words, range(len(self._words)), strict=False))

    def __getitem__(self, word: str) -> int:
        if self.scans_left <= 0 or not isinstance(self._words, PackedWords):
            return self.rows[word]
        self.scans_left -= 1
        start = self._words.data.find(f"\n{word}\n".encode(errors="surrogatepass"))
        if start < 0 or "\n" in word:
            raise KeyError(word)
        return int(self._words.breaks.searchsorted(start))

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def exact_rows(index: Mapping[str, int], norms: np.ndarray, tokens: Sequence[str]) -> np.ndarray:
    """The row of each token that has a vector, and NO_ROW for the others."""
    if isinstance(index, WordIndex) and len(tokens) > index.scans_left:
        index = index.rows
    rows = np.fromiter(map(index.get, tokens, repeat(NO_ROW)), np.int32, len(tokens))
    has_vector = (rows != NO_ROW) & (rows < len(norms))
    has_vector[has_vector] = norms[rows[has_vector]] > 0
    return np.where(has_vector, rows, NO_ROW)


def pick(words: Sequence[str], rows: np.ndarray) -> list[str]:
    """The words of `rows`."""
    if isinstance(words, PackedWords):
        if len(rows) * 2 < len(words):
            bounds = zip(words.breaks[rows].tolist(), words.breaks[rows + 1].tolist(), strict=True)
            return [words.data[start + 1 : end].decode() for start, end in bounds]
        words = list(words)
    return [words[row] for row in rows.tolist()]


def by_frequency(
    words: Sequence[str], counts: np.ndarray, rows: np.ndarray, limit: int | None = None
) -> np.ndarray:
    """The first `limit` of `rows`, most frequent first, and ties in the order of their words."""
    counts = counts[rows]
    if limit and limit < len(rows):
        frequent = counts >= np.partition(counts, -limit)[-limit]
        rows, counts = rows[frequent], counts[frequent]
    # Python is slow to sort a million words, so it gets only those that start alike and tie.
    starts = _first_bytes(words, rows)
    order = starts.argsort()
    order = order[np.argsort(-counts[order], kind="stable")]
    rows, counts, starts = rows[order], counts[order], starts[order]
    ties = np.flatnonzero((counts[1:] == counts[:-1]) & (starts[1:] == starts[:-1]))
    is_tied = np.zeros(len(rows), np.bool_)
    is_tied[ties] = is_tied[ties + 1] = True
    tied = np.flatnonzero(is_tied)
    keys = zip((-counts[tied]).tolist(), pick(words, rows[tied]), rows[tied].tolist(), strict=True)
    rows[tied] = [row for _, _, row in sorted(keys)]
    return np.asarray(rows[:limit])


def _first_bytes(words: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """Each word's first eight as a number, which sorts as the word does."""
    if not isinstance(words, PackedWords):
        packed = "\n".join([*pick(words, rows), ""]).encode(errors="surrogatepass")
        words, rows = PackedWords(np.frombuffer(packed, np.uint8)), np.arange(len(rows))
    data, firsts = words.data + bytes(8), words.breaks[rows] + 1
    numbers = np.ndarray(len(data) - 7, ">u8", data, strides=1)[firsts].astype(np.uint64)
    beyond = 8 * (8 - (words.breaks[rows + 1] - firsts).clip(1, 8)).astype(np.uint64)
    return np.asarray(numbers >> beyond << beyond)
