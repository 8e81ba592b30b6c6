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
    TAIL_BITS,
    Letters,
    gram_ranges,
)
from streamw2v.query.words import pick

SLOT_BITS = 64 - KEY_BITS  # an entry is a key, and then the word's slot in its segment
SEGMENT_WORDS = 1 << SLOT_BITS
WORDS_AT_ONCE = 10_000  # so that the arrays stay in cache, and training soon has the GIL again
SMOOTHING = 4.0  # sightings of a trigram's first two letters that count as much as the bigram
GRAMS, DELETIONS, SKELETONS = range(3)  # the tables of a segment
# Sorting a large table takes longer than all the rest of a one-off guess, so a process's
# first index is scanned a few times before it is sorted.
SCANS_BEFORE_SORTING, FEWEST_SCANNED, MOST_RANGES_SCANNED = 4, 100_000, 2000
FILTER_SHIFT = SLOT_BITS + TAIL_BITS  # the keys in one range have the bits above this in common


class HashedWords(NamedTuple):
    """Each row's word, and its `hash`, which tells the rows that have changed."""

    words: list[str]  # may run ahead of the hashes
    hashes: Array

    @classmethod
    def of(cls, words: Sequence[str]) -> "HashedWords":
        listed = list(words)
        return cls(listed, np.fromiter(map(hash, listed), np.int64, len(listed)))


class _Table:
    """Any thread may search it."""

    def __init__(self, parts: Sequence[Array], may_wait: bool) -> None:
        self._unsorted, self._sorted, self._lock = parts, parts[0][:0], threading.Lock()
        self._scans_left = SCANS_BEFORE_SORTING
        if not may_wait or sum(map(len, parts)) < FEWEST_SCANNED:
            self.whole()

    def holding(self, firsts: Array) -> Array:
        """Sorted entries, among which are all those of the ranges that start so."""
        with self._lock:
            if self._unsorted and self._scans_left and len(firsts) <= MOST_RANGES_SCANNED:
                self._scans_left -= 1
                is_wanted = np.zeros(1 << 64 - FILTER_SHIFT, np.bool_)
                is_wanted[firsts >> FILTER_SHIFT] = True
                found = [p[is_wanted[(p >> FILTER_SHIFT).view(np.int64)]] for p in self._unsorted]
                return np.sort(np.concatenate(found))
        return self.whole()

    def whole(self) -> Array:
        with self._lock:
            if self._unsorted:
                entries = np.concatenate(self._unsorted)
                entries.sort()
                self._unsorted, self._sorted = (), entries
            return self._sorted


class _Segment:
    def __init__(self, words: Sequence[str], rows: Array, hashes: Array, is_first: bool) -> None:
        self.rows, self.hashes = rows, hashes[rows]
        self.lengths = np.zeros(len(rows), np.uint8)
        self.letter_sets = np.zeros(len(rows), np.uint32)
        self.trigrams = np.zeros(SYMBOLS**3, np.int64)
        parts = [
            self._entries(pick(words, rows[at : at + WORDS_AT_ONCE]), at)
            for at in range(0, len(rows), WORDS_AT_ONCE)
        ]
        self.tables = [_Table(table, may_wait=is_first) for table in zip(*parts, strict=True)]

    def still_held(self, entries: Array, current: Array) -> tuple[Array | slice, Array]:
        """Which of the entries have a `current` slot, and the rows of those."""
        slots = entries.view(np.int64) & SEGMENT_WORDS - 1
        kept = slice(None) if (is_current := current[slots]).all() else is_current
        return kept, self.rows[slots[kept]]

    def _entries(self, words: list[str], first: int) -> tuple[Array, Array, Array]:
        if (letters := Letters(words)).lengths.max() > LONGEST_WORD:
            letters = Letters([word if len(word) <= LONGEST_WORD else "" for word in words])
        self.lengths[first : first + len(words)] = letters.lengths
        self.letter_sets[first : first + len(words)] = letters.letter_sets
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


class _Merged(NamedTuple):
    """One table of all segments."""

    entries: Array
    rows: Array


class Ranges:
    """The entries whose keys are in each of some ranges. Those in order are found much faster."""

    def __init__(self, index: "SpellingIndex", table: int, firsts: Array, lasts: Array) -> None:
        self._index = index
        firsts, lasts = firsts << SLOT_BITS, lasts << SLOT_BITS | SEGMENT_WORDS - 1
        self._merged = index.merged_grams if table == GRAMS else None
        if self._merged:
            self._tables = [self._merged.entries]
        else:
            self._tables = [segment.tables[table].holding(firsts) for segment, _ in index.segments]
        self._bounds = np.empty((2, len(self._tables), len(firsts)), np.intp)
        for number, entries in enumerate(self._tables):
            self._bounds[0, number] = entries.searchsorted(firsts)
            self._bounds[1, number] = entries.searchsorted(lasts, "right")
        self.sizes: Array = (self._bounds[1] - self._bounds[0]).sum(axis=0)

    def members(self, chosen: Array) -> tuple[Array, Array, Array]:
        """For each entry of the `chosen` ranges: its range, its row and its key."""
        if self._merged:
            starts, stops = self._bounds[:, 0, chosen]
            places = spans(starts, stops)
            entries, rows = (column[places] for column in self._merged)
            return np.repeat(chosen, stops - starts), rows.astype(np.intp), entries >> SLOT_BITS
        found = [(chosen[:0], chosen[:0], np.empty(0, np.uint64))]
        for (segment, current), table, starts, stops in zip(
            self._index.segments, self._tables, *self._bounds[:, :, chosen], strict=True
        ):
            entries, ranges = table[spans(starts, stops)], np.repeat(chosen, stops - starts)
            kept, rows = segment.still_held(entries, current)
            found.append((ranges[kept], rows, entries[kept] >> SLOT_BITS))
        ranges, rows, keys = map(np.concatenate, zip(*found, strict=True))
        return ranges, rows, keys


class SpellingIndex:
    """Of one state of a vocabulary. It reuses what it can of the index of an `earlier` one."""

    def __init__(self, source: HashedWords, earlier: "SpellingIndex | None" = None) -> None:
        self.source, self.words, hashes = source, source.words, source.hashes
        self.segments: list[tuple[_Segment, Array]] = []  # each with which of its slots still hold
        self.merged_grams: _Merged | None = None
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
            segment = _Segment(self.words, new[start : start + SEGMENT_WORDS], hashes, not earlier)
            self.segments.append((segment, np.ones(len(segment.rows), np.bool_)))

    def merge_grams(self) -> None:
        """Call this before looking up most words: the time to search grows with the segments."""
        if self.merged_grams or len(self.segments) < 2:
            return
        parts = []
        for segment, current in self.segments:
            entries = segment.tables[GRAMS].whole()
            kept, rows = segment.still_held(entries, current)
            parts.append((entries[kept], rows.astype(np.int32)))
        entries, rows = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(entries, kind="stable")  # which is quick on sorted runs
        self.merged_grams = _Merged(entries[order], rows[order])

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
        return self._by_row("lengths").astype(np.int32)

    @cached_property
    def letter_sets(self) -> Array:
        return self._by_row("letter_sets")

    def _by_row(self, name: str) -> Array:
        values = np.zeros(len(self.source.hashes), np.uint32)
        for segment, current in self.segments:
            values[segment.rows[current]] = getattr(segment, name)[current]
        return values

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
