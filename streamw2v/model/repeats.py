"""Thins out records that repeat, as subsampling thins out frequent words.

Logs repeat themselves, and a few thousand copies of one line would rewrite its words for good.
So each record gets a few signatures, each over a part of its words; lines of one template share
at least one, whatever their ids. A token that keeps coming under one signature is a repeat. After
the first few copies, only the 16th, the 64th, the 256th and so on are trained.

What varies in a template can still learn. While a word is new to it, the repeated tokens stay as
TARGET_ONLY: the word learns from them, and they do not learn from it. In a stream of logs that goes
for names and ids too. In a stream of prose it does not, since hundreds of ids that know nothing but
one line would become the nearest neighbours of its words.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from streamw2v.arrays import Array, Bytes, Float64s, Int32s, Int64s, UInt32s, UInt64s
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.sketch import Cells, Sketch, prefetch_count, tally
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, mix
from streamw2v.text.keys import NO_KEY, ODD
from streamw2v.text.layout import SPACE
from streamw2v.text.splitter import Tokens

FREE_COPIES = 4
TEMPLATE_SHARE = 0.25  # of a signature's records, that a token must be in to be a repeat
MOST_VARIANTS = 12  # tokens that vary in a template, beyond which they are taken for ids
SIGNED = 5  # words under one signature of a long record
PIECE = 64  # tokens; a longer record is taken as several
MOST_SIGNATURES = 4
LOOKAHEAD = 32  # signatures by which prefetching runs ahead
CAPACITY = 200_000  # signatures, and tokens under them
MEMORY = 1_000_000  # tokens that are kept, after which all counts fall to a quarter
# A stream is one of logs while templates give a third of its kept tokens, with this head start.
LOG_SHARE, LOG_HEAD_START = 1 / 3, 10_000
ZERO, NINE = b"09"
# Arbitrary bits that stand for a token, and for a signature, in a count of the two together.
VARIANTS, ANYWHERE = uint64(0xBF58476D1CE4E5B9), uint64(0x94D049BB133111EB)

# What a token is to the templates of its record. A later kind wins.
PLAIN, NEW_HERE, SAMPLED, REPEAT = range(4)
# What becomes of a token that is not trained.
DROPPED, DROPPED_ID, TARGET = range(3)


class Thinning(NamedTuple):
    """The places of the tokens in a block that are not to be trained, and what becomes of each."""

    places: Array
    fates: Array

    def dropped_ids(self, ids: Array) -> Array:
        dropped: Array = ids[self.places[self.fates == DROPPED_ID]]
        return dropped

    def apply(self, ids: Array) -> Array:
        """Marks them in `ids`, which it may shorten."""
        return ids[: _thin(ids, *self)] if len(self.places) else ids


NO_THINNING = Thinning(np.empty(0, np.int32), np.empty(0, np.uint8))


class Repeats:
    """Any thread may call `thin` at any time."""

    def __init__(self) -> None:
        self.sketch = Sketch(CAPACITY)
        self.kept = np.zeros(2)  # recent tokens: those of templates, and those of other records

    def thin(self, tokens: Tokens) -> Thinning:
        size = len(tokens.keys)
        pieces = np.empty((size // 2 + 1, 3), np.int64)
        signatures, words = np.empty(size, np.uint64), np.empty(PIECE, np.uint64)
        n = _sign(tokens.text, tokens.keys, tokens.starts, words, pieces, signatures)
        places, fates = np.empty(size, np.int32), np.empty(size, np.uint8)
        n = _find_repeats(
            self.sketch.cells, self.kept, tokens.text, tokens.keys, tokens.starts, pieces[:n],
            signatures, np.empty(PIECE, np.uint8), places, fates,
        )  # fmt: skip
        if self.kept.sum() >= MEMORY * 4 / 3:
            self.kept /= 4
            self.sketch.age(1 / 4)  # so a line that never stops is trained once in each MEMORY
        return Thinning(places[:n], fates[:n])

    def state(self) -> dict[str, Array]:
        return {"repeats": self.sketch.frequent(1), "repeats_kept": self.kept.copy()}

    def take_changes(self) -> dict[str, Array]:
        return {"repeats": self.sketch.take_changes(FREE_COPIES), "repeats_kept": self.kept.copy()}

    def apply(self, state: Mapping[str, Array]) -> None:
        """Takes a state or changes."""
        self.sketch.apply(state["repeats"])
        self.kept[:] = state["repeats_kept"]


def presumed_kept(words: int) -> Array:
    """`Repeats.kept` for a vocabulary whose text was not seen. Logs have few words."""
    return np.array([0.0, min(10 * words, MEMORY)])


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
            end += 1
        i = start
        while i < end:
            words[uint64(wordy)] = keys[uint64(i)]
            wordy += not _has_digit(text, int(int64(starts[uint64(i)])))
            i += 1
            if wordy == 2 * SIGNED:  # the middle of a long piece is not worth reading
                i = max(i, end - 2 * SIGNED)
        if wordy < 2 or (wordy < SIGNED and 4 * wordy < end - start):  # item ids are its words
            wordy = end - start
            for i in range(wordy):
                words[i] = keys[start + i]
        signed = _sign_piece(words, wordy, signatures, signed)
        pieces[n, 0], pieces[n, 1], pieces[n, 2] = start, end, signed
        n, start = n + 1, end + (keys[uint64(end)] == NO_KEY)
    return n


@compiled
def _is_sampled(copies: float, in_logs: bool) -> bool:
    """The first few, and then powers of four; or of two in logs, which have little else."""
    nth = int(copies)
    return nth <= FREE_COPIES or (nth & (nth - 1) == 0 and (in_logs or nth % 3 == 1))


@compiled
def _classify(
    cells: Cells, signature: uint64, keys: UInt64s, in_logs: bool, kinds: Bytes
) -> tuple[float, float]:
    """Counts a piece under one signature, and updates its tokens' `kinds`.

    Returns how many records the signature has had, and how many tokens have varied in them.
    """
    records, variants = tally(cells, signature, 1), 0.0
    if records < 2:
        return records, variants
    for key in keys:
        prefetch_count(cells, mix(signature, key))
    for i in range(len(keys)):
        copies = 1 + tally(cells, mix(signature, keys[i]), 1)  # the first record was not counted
        if records <= FREE_COPIES:
            continue
        if copies > FREE_COPIES and copies > TEMPLATE_SHARE * records:
            kinds[i] = max(kinds[i], SAMPLED if _is_sampled(records, in_logs) else REPEAT)
        else:
            variants = tally(cells, mix(signature, VARIANTS), copies < 3)
            if copies >= 3 and _is_sampled(copies - 1, True):  # an id seen once is not worth it
                kinds[i] = max(kinds[i], NEW_HERE)
    return records, variants


@compiled
def _list_thinned(
    cells: Cells, text: Bytes, keys: UInt64s, starts: UInt32s, kinds: Bytes, in_logs: bool,
    has_ids: bool, places: Int32s, fates: Bytes,
) -> int:  # fmt: skip
    """Lists the tokens of a piece that are thinned out, and returns how many they are."""
    template = SAMPLED  # the kind of its tokens; beside repeats, a sampled token only varies
    for kind in kinds:
        template = max(template, kind)
    varying = varying_words = 0
    teaches = False
    for i in range(len(kinds)):
        if kinds[i] < template:
            is_word = not _has_digit(text, int(int64(starts[i])))
            varying, varying_words = varying + 1, varying_words + is_word
            if in_logs:  # so that whatever is seen often enough for a row gets a vector
                teaches |= 2 <= tally(cells, mix(ANYWHERE, keys[i]), 1) <= FREE_COPIES
            teaches |= kinds[i] >= NEW_HERE and (in_logs or (is_word and not has_ids))
    # Without the template, a name or two and some numbers have nothing to learn from.
    stand_alone = varying_words >= (2 if in_logs else 3) or 3 * varying > 2 * len(kinds)
    n = 0
    for i in range(len(kinds)):
        if kinds[i] == REPEAT:
            places[n], fates[n] = i, TARGET if teaches else DROPPED
            n += 1
        elif kinds[i] < template and not (teaches or stand_alone):
            is_id = not in_logs and (has_ids or _has_digit(text, int(int64(starts[i]))))
            places[n], fates[n] = i, DROPPED_ID if is_id else DROPPED
            n += 1
    return n


@compiled
def _find_repeats(
    cells: Cells, kept: Float64s, text: Bytes, keys: UInt64s, starts: UInt32s, pieces: Int64s,
    signatures: UInt64s, room: Bytes, places: Int32s, fates: Bytes,
) -> int:  # fmt: skip
    n = signed = 0
    of_templates = of_others = 0  # kept tokens; other threads share `kept`, so it is added to once
    for piece in range(len(pieces)):
        start, end = pieces[piece, 0], pieces[piece, 1]
        templated = kept[0] + of_templates + LOG_HEAD_START
        in_logs = templated >= LOG_SHARE * (templated + kept[1] + of_others)
        kinds, records, variants = room[: end - start], 0.0, 0.0
        for i in range(len(kinds)):
            kinds[i] = PLAIN
        while signed < pieces[piece, 2]:
            prefetch_count(cells, signatures[min(signed + LOOKAHEAD, len(signatures) - 1)])
            found = _classify(cells, signatures[signed], keys[start:end], in_logs, kinds)
            records, variants, signed = max(records, found[0]), max(variants, found[1]), signed + 1
        thinned = 0
        if records > FREE_COPIES:
            thinned = _list_thinned(
                cells, text, keys[start:end], starts[start:end], kinds, in_logs,
                variants > MOST_VARIANTS, places[n:], fates[n:],
            )  # fmt: skip
        for k in range(n, n + thinned):
            places[k] += start
        n += thinned
        of_templates += (end - start - thinned) * (records >= 2)
        of_others += (end - start - thinned) * (records < 2)
    kept[0], kept[1] = kept[0] + of_templates, kept[1] + of_others
    return n


@compiled
def _thin(ids: Int32s, places: Int32s, fates: Bytes) -> int:
    for k in range(len(places)):
        token = ids[places[k]]
        ids[places[k]] = TARGET_ONLY - token if fates[k] == TARGET and token >= 0 else GONE
    if 16 * len(places) < len(ids):  # so few gaps are not worth a pass to close them
        return len(ids)
    n = 0
    for token in ids:
        if token != GONE and (token != END or (n and ids[n - 1] != END)):
            ids[n] = token
            n += 1
    return n
