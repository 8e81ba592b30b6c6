"""Finds a vocabulary's rows by pieces of their spelling, and keeps up as its words change.

The index is a few immutable segments of sorted keys. Words that are new get a segment of their own,
and small segments are merged as in a log-structured tree, so the work follows the changes.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.spelling.letters import (
    KEY_BITS,
    LONGEST_GRAM,
    LONGEST_WORD,
    SHORTEST_GRAM,
    SYMBOLS,
    Letters,
    gram_ranges,
)

SLOT_BITS = 64 - KEY_BITS  # an entry is a key, and then the word's slot in its segment
SEGMENT_WORDS = 1 << SLOT_BITS
WORDS_AT_ONCE = 10_000  # so that the arrays stay in cache, and training soon has the GIL again
SMOOTHING = 4.0  # sightings of a trigram's first two letters that count as much as the bigram
GRAMS, DELETIONS, SKELETONS = range(3)  # the tables of a segment


class HashedWords(NamedTuple):
    """Each row's word, and its `hash`, which tells the rows that have changed."""

    words: list[str]  # may run ahead of the hashes
    hashes: Array

    @classmethod
    def of(cls, words: Sequence[str]) -> "HashedWords":
        listed = list(words)
        return cls(listed, np.fromiter(map(hash, listed), np.int64, len(listed)))


class _Segment:
    def __init__(self, words: Sequence[str], rows: Array, hashes: Array) -> None:
        self.rows, self.hashes = rows, hashes[rows]
        self.lengths = np.zeros(len(rows), np.uint8)
        self.trigrams = np.zeros(SYMBOLS**3, np.int64)
        parts = [
            self._entries([words[row] for row in rows[at : at + WORDS_AT_ONCE].tolist()], at)
            for at in range(0, len(rows), WORDS_AT_ONCE)
        ]
        self.tables = [np.sort(np.concatenate(table)) for table in zip(*parts, strict=True)]

    def _entries(self, words: list[str], first: int) -> tuple[Array, Array, Array]:
        letters = Letters([word if len(word) <= LONGEST_WORD else "" for word in words])
        self.lengths[first : first + len(words)] = letters.lengths
        # Digits and `<` mark most ids and all class tokens, which no guess may draw on.
        is_id = letters.count((letters.codes >= ord("0")) & (letters.codes <= ord("<"))) > 0
        is_word = ~is_id & (letters.lengths > 0)
        kept = is_word[letters.owners]
        self.trigrams += np.bincount(letters.trigrams()[kept], minlength=SYMBOLS**3)
        word_slots = np.arange(first, first + len(words), dtype=np.uint64)
        slots = word_slots[letters.owners]
        grams = letters.gram_keys() << SLOT_BITS | slots
        deletions = letters.deletion_keys() << SLOT_BITS | slots
        skeletons = letters.skeleton_keys() << SLOT_BITS | word_slots
        has_gram = (letters.room() >= SHORTEST_GRAM) | letters.is_han[:-1]
        return grams[kept & has_gram], deletions[kept], skeletons[is_word]


class Ranges:
    """The entries whose keys are in each of some ranges."""

    def __init__(self, index: "SpellingIndex", table: int, firsts: Array, lasts: Array) -> None:
        self._index, self._table = index, table
        order = np.argsort(firsts)  # sorted keys are found several times faster
        firsts, lasts = firsts[order] << SLOT_BITS, lasts[order] << SLOT_BITS | SEGMENT_WORDS - 1
        self._bounds = np.empty((2, len(index.segments), len(order)), np.intp)
        for number, (segment, _) in enumerate(index.segments):
            self._bounds[0, number, order] = segment.tables[table].searchsorted(firsts)
            self._bounds[1, number, order] = segment.tables[table].searchsorted(lasts, "right")
        self.sizes: Array = (self._bounds[1] - self._bounds[0]).sum(axis=0)

    def members(self, chosen: Array) -> tuple[Array, Array]:
        """For each entry of the `chosen` ranges, its range and its row."""
        ranges, rows = [chosen[:0]], [chosen[:0]]
        for (segment, current), starts, stops in zip(
            self._index.segments, *self._bounds[:, :, chosen], strict=True
        ):
            places = spans(starts, stops)
            slots = segment.tables[self._table][places].view(np.int64) & SEGMENT_WORDS - 1
            kept = current[slots]
            ranges.append(np.repeat(chosen, stops - starts)[kept])
            rows.append(segment.rows[slots[kept]])
        return np.concatenate(ranges), np.concatenate(rows)


class SpellingIndex:
    """Of one state of a vocabulary. It reuses what it can of the index of an `earlier` one."""

    def __init__(self, source: HashedWords, earlier: "SpellingIndex | None" = None) -> None:
        self.source, self.words, hashes = source, source.words, source.hashes
        self.segments: list[tuple[_Segment, Array]] = []  # each with which of its slots still hold
        is_indexed = np.zeros(len(hashes), np.bool_)
        for segment, _ in earlier.segments if earlier and len(hashes) else ():
            rows = np.minimum(segment.rows, len(hashes) - 1)
            current = (rows == segment.rows) & (hashes[rows] == segment.hashes) & ~is_indexed[rows]
            if 2 * np.count_nonzero(current) > len(current):
                self.segments.append((segment, current))
                is_indexed[rows[current]] = True
        while self.segments:
            segment, current = self.segments[-1]
            missing = len(hashes) - int(np.count_nonzero(is_indexed))
            if len(current) > min(2 * missing, SEGMENT_WORDS // 2):
                break
            is_indexed[segment.rows[current]] = False
            self.segments.pop()
        new = np.flatnonzero(~is_indexed)
        for start in range(0, len(new), SEGMENT_WORDS):
            segment = _Segment(self.words, new[start : start + SEGMENT_WORDS], hashes)
            self.segments.append((segment, np.ones(len(segment.rows), np.bool_)))

    def starting_with(self, prefix: str) -> Array:
        """In order, the rows of the words that start with two or more letters, or a Chinese one.

        Words that hold a digit are not among them.
        """
        letters = Letters([prefix[: LONGEST_GRAM - 1].replace("\n", " ")])
        place = int(letters.is_han[1])
        sizes = np.array([SHORTEST_GRAM if place else len(letters.codes) - 1])
        ranges = Ranges(self, GRAMS, *gram_ranges(letters.gram_keys()[[place]], sizes))
        rows = np.unique(ranges.members(np.arange(1))[1])
        found: Array = rows[[self.words[row].startswith(prefix) for row in rows.tolist()]]
        return found

    @cached_property
    def word_lengths(self) -> Array:
        """By row."""
        lengths = np.zeros(sum(np.count_nonzero(current) for _, current in self.segments), np.int32)
        for segment, current in self.segments:
            lengths[segment.rows[current]] = segment.lengths[current]
        return lengths

    def log_likelihoods(self, letters: Letters) -> Array:
        """How likely each word's spelling is, by a trigram model of the vocabulary's letters."""
        each = self._trigram_model[letters.trigrams()]
        return np.bincount(letters.owners, each, len(letters.lengths))

    @cached_property
    def _trigram_model(self) -> Array:
        counts = np.sum([segment.trigrams for segment, _ in self.segments], axis=0)
        counts = counts.reshape(SYMBOLS, SYMBOLS, SYMBOLS)
        chances = np.full(SYMBOLS, 1 / SYMBOLS)
        for seen in counts.sum(axis=(0, 1)), counts.sum(axis=0), counts:
            chances = (seen + SMOOTHING * chances) / (seen.sum(axis=-1, keepdims=True) + SMOOTHING)
        return np.asarray(np.log(chances).ravel())


class LatestIndex:
    """Shared by the successive vocabularies of one model, so that each builds on the last index."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._index: SpellingIndex | None = None

    def __reduce__(self) -> tuple[type["LatestIndex"], tuple[()]]:
        return LatestIndex, ()

    @cached_property
    def of_first_rows(self) -> "LatestIndex":
        """Another, for a part of a large vocabulary."""
        return LatestIndex()

    @property
    def is_used(self) -> bool:
        return self._index is not None

    def of(self, source: HashedWords) -> SpellingIndex:
        with self._lock:
            self._index = SpellingIndex(source, self._index)
            return self._index


def spans(starts: Array, stops: Array) -> Array:
    """The numbers from each start up to its stop, end to end."""
    sizes = stops - starts
    numbers: Array = np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
    return numbers
