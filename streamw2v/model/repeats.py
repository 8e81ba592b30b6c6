"""Thins out records that repeat, as subsampling thins out frequent words.

Logs repeat themselves, and a few thousand copies of one line would rewrite its words for good.
So each record gets a few signatures, each over a part of its words; lines of one template share
at least one, whatever their ids. A token that keeps coming under one signature is a repeat. After
the first few copies, only the 8th, the 16th, the 32nd and so on are trained.

What varies in a template is still learned. While a word is new to a template, the repeated tokens
stay as TARGET_ONLY: the word learns from them, and they do not learn from it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from streamw2v.arrays import Array, Bytes, Int32s, Int64s, UInt32s, UInt64s
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.sketch import Cells, Sketch, prefetch_count, tally
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, mix
from streamw2v.text.keys import NO_KEY, ODD
from streamw2v.text.layout import SPACE
from streamw2v.text.splitter import Tokens

FREE_COPIES = 4
TEMPLATE_SHARE = 0.25  # of a signature's records, that a token must be in to be a repeat
SIGNED = 5  # words under one signature of a long record
PIECE = 64  # tokens; a longer record is taken as several
MOST_SIGNATURES = 4
CAPACITY = 200_000  # signatures, and tokens under them
HALF_LIFE = 500_000  # of their counts, in tokens that are kept
ZERO, NINE = b"09"
PLAIN, REPEAT, NEW_HERE = range(3)  # what a token is to the templates of its record


class Thinning(NamedTuple):
    """The places of the tokens in a block that are not to be trained."""

    places: Array
    target_only: Array  # for each place: 1 if it stays as a target, and 0 if it is left out

    def apply(self, ids: Array) -> Array:
        """Marks them in `ids`, which it may shorten."""
        return ids[: _thin(ids, *self)] if len(self.places) else ids


NO_THINNING = Thinning(np.empty(0, np.int32), np.empty(0, np.uint8))


class Repeats:
    """Any thread may call `thin` at any time."""

    def __init__(self) -> None:
        self.sketch = Sketch(CAPACITY)
        self._unaged = 0  # tokens

    def thin(self, tokens: Tokens) -> Thinning:
        size = len(tokens.keys)
        pieces = np.empty((size // 2 + 1, 3), np.int64)
        signatures, words = np.empty(size, np.uint64), np.empty(PIECE, np.uint64)
        n = _sign(tokens.text, tokens.keys, tokens.starts, words, pieces, signatures)
        found = Thinning(np.empty(size, np.int32), np.empty(size, np.uint8))
        inputs = tokens.text, tokens.keys, tokens.starts, pieces[:n], signatures
        n = _find_repeats(self.sketch.cells, *inputs, np.empty(PIECE, np.uint8), *found)
        self._unaged += tokens.total - n
        if 4 * self._unaged >= HALF_LIFE:
            factor, self._unaged = 0.5 ** (self._unaged / HALF_LIFE), 0
            self.sketch.age(factor)
        return Thinning(found.places[:n], found.target_only[:n])

    def state(self) -> dict[str, Array]:
        return {"repeats": self.sketch.frequent(1)}

    def take_changes(self) -> dict[str, Array]:
        return {"repeats": self.sketch.take_changes(FREE_COPIES)}

    def apply(self, state: Mapping[str, Array]) -> None:
        """Takes a state or changes."""
        self.sketch.apply(state["repeats"])


@compiled
def _has_digit(text: Bytes, start: int) -> bool:
    """Looks at the first 64 bytes of the token at text[start]."""
    ends = bytes_at_most(text, start, SPACE)
    digits = bytes_at_most(text, start, NINE) & ~bytes_at_most(text, start, ZERO - 1)
    return bool(digits & ~ends & (ends - uint64(1)))


@compiled
def _signature(words: UInt64s, start: int, end: int, gap: int, gap_end: int) -> uint64:
    """A hash of words[start:end] without words[gap:gap_end]."""
    state = ODD
    for i in range(start, end):
        if not gap <= i < gap_end:
            state = mix(state ^ words[uint64(i)], ODD)
    return uint64(state)


@compiled
def _sign_piece(words: UInt64s, n: int, signatures: UInt64s, at: int) -> int:
    """Writes the signatures of words[:n] from signatures[at] on, and returns where they end."""
    if n < SIGNED:
        signatures[at] = _signature(words, 0, n, 0, 0)
        return at + 1
    if n < 2 * SIGNED:  # all but a quarter, for each quarter
        for k in range(MOST_SIGNATURES):
            gap, gap_end = k * n // MOST_SIGNATURES, (k + 1) * n // MOST_SIGNATURES
            signatures[at + k] = _signature(words, 0, n, gap, gap_end)
        return at + MOST_SIGNATURES
    # From both ends, so that a part whose length varies does not shift them all.
    for k in range(MOST_SIGNATURES):
        first = (0, n - SIGNED, (n - SIGNED) // 2, min(SIGNED, n - SIGNED - 1))[k]
        signatures[at + k] = _signature(words, first, first + SIGNED, 0, 0) ^ uint64(k)
    return at + MOST_SIGNATURES


@compiled
def _sign(
    text: Bytes, keys: UInt64s, starts: UInt32s, words: UInt64s, pieces: Int64s,
    signatures: UInt64s,
) -> int:  # fmt: skip
    """Lists each piece's start, its end, and the end of its signatures. Returns how many."""
    n = signed = start = 0
    while start < len(keys):
        end, wordy = start, 0
        while end - start < PIECE and keys[uint64(end)] != NO_KEY:
            words[uint64(wordy)] = keys[uint64(end)]
            wordy += not _has_digit(text, int(int64(starts[uint64(end)])))
            end += 1
        if wordy < 2 or (wordy < SIGNED and 4 * wordy < end - start):  # item ids are its words
            wordy = end - start
            for i in range(wordy):
                words[i] = keys[start + i]
        signed = _sign_piece(words, wordy, signatures, signed)
        pieces[n, 0], pieces[n, 1], pieces[n, 2] = start, end, signed
        n, start = n + 1, end + (keys[uint64(end)] == NO_KEY)
    return n


@compiled
def _is_kept(copies: float) -> bool:
    nth = int(copies)
    return nth <= FREE_COPIES or nth & (nth - 1) == 0


@compiled
def _classify(cells: Cells, signature: uint64, keys: UInt64s, kinds: Bytes) -> int:
    """Counts a piece under one signature, and updates its tokens' `kinds`. Returns its repeats."""
    records, repeats = tally(cells, signature, 1), 0
    if records < 2:
        return 0
    for key in keys:
        prefetch_count(cells, mix(signature, key))
    for i in range(len(keys)):
        copies = 1 + tally(cells, mix(signature, keys[i]), 1)  # the first record was not counted
        if _is_kept(records):
            continue
        if copies > FREE_COPIES and copies > TEMPLATE_SHARE * records:
            kinds[i], repeats = REPEAT, repeats + 1
        elif kinds[i] == PLAIN and copies >= 3 and _is_kept(copies - 1):  # not an id seen once
            kinds[i] = NEW_HERE
    return repeats


@compiled
def _list_thinned(
    text: Bytes, starts: UInt32s, start: int, kinds: Bytes, places: Int32s, target_only: Bytes,
    n: int,
) -> int:  # fmt: skip
    """Adds a piece's thinned tokens to the `n` that are listed, and returns the new number."""
    others = other_words = 0
    teaches = False
    for i in range(len(kinds)):
        if kinds[i] != REPEAT:
            first = int(int64(starts[start + i]))
            others, other_words = others + 1, other_words + (not _has_digit(text, first))
            teaches |= kinds[i] == NEW_HERE and not ZERO <= text[first] <= NINE
    # Without the template, a lone word or a few numbers have nothing to learn from.
    keeps_others = teaches or other_words >= 2 or 3 * others > 2 * len(kinds)
    for i in range(len(kinds)):
        if kinds[i] == REPEAT or not keeps_others:
            places[n], target_only[n] = start + i, teaches
            n += 1
    return n


@compiled
def _find_repeats(
    cells: Cells, text: Bytes, keys: UInt64s, starts: UInt32s, pieces: Int64s,
    signatures: UInt64s, room: Bytes, places: Int32s, target_only: Bytes,
) -> int:  # fmt: skip
    n = signed = 0
    for piece in range(len(pieces)):
        start, end = pieces[piece, 0], pieces[piece, 1]
        kinds, repeats = room[: end - start], 0
        for i in range(len(kinds)):
            kinds[i] = PLAIN
        while signed < pieces[piece, 2]:
            prefetch_count(cells, signatures[min(signed + 8, len(signatures) - 1)])
            repeats += _classify(cells, signatures[signed], keys[start:end], kinds)
            signed += 1
        if repeats:
            n = _list_thinned(text, starts, start, kinds, places, target_only, n)
    return n


@compiled
def _thin(ids: Int32s, places: Int32s, target_only: Bytes) -> int:
    for k in range(len(places)):
        token = ids[places[k]]
        ids[places[k]] = TARGET_ONLY - token if target_only[k] and token >= 0 else GONE
    if 16 * len(places) < len(ids):  # so few gaps are not worth a pass to close them
        return len(ids)
    n = 0
    for token in ids:
        if token != GONE and (token != END or (n and ids[n - 1] != END)):
            ids[n] = token
            n += 1
    return n
