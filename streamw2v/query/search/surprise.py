"""How surprising a record is, by a bigram model of what the trainer has read.

The pairs come from the replay buffer, and are smoothed with all tokens' counts as Witten and Bell
(1991) do: the more different tokens have followed one, the less surprising is yet another. So a new
name after `user` costs less than a new word where a message has always been the same.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Float64s, Int32s, UInt32s
from streamw2v.errors import Streamw2vError
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.model.lexicon import spell
from streamw2v.model.signatures import has_digit
from streamw2v.model.sketch import Cells, Sketch, prefetch_count, tally
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix
from streamw2v.query.lines import line_sums, split_lines
from streamw2v.store.history import History
from streamw2v.text.keys import ODD, SALT
from streamw2v.text.phrases import JOINER
from streamw2v.text.records import Records
from streamw2v.text.splitter import split

UNSEEN_COUNT = 0.01  # of a token that the model has never read
RARE_COUNT = 2  # at most
# With no pair to go by, the chance of a sentence's end; also of a number, since which it is means
# little. That does not hold where nearly all tokens have digits, as item ids do.
COMMON_CHANCE = 1 / 16
ID_SHARE = 0.8
SAMPLED_TOKENS = 1000
MOST_PAIRS = 3_000_000
LOOKAHEAD = 16  # pairs by which prefetching runs ahead


class _Bigrams(NamedTuple):
    """By id + 1. The first place is for the edge of a sentence, and the last for unseen tokens."""

    pairs: Cells
    followed: Float64s  # how often by any token
    followers: Float64s  # how many different ones
    rare_followers: Float64s  # how many of those are rare
    chances: Float64s  # with no pair to go by
    number_chance: float  # at least


class Scorer:
    """Threads may share one."""

    def __init__(self, history: History) -> None:
        self._lexicon = history.lexicon
        # A pretrained word has a row, and may have no count.
        has_row = self._lexicon.entries.row_of[: len(history.counts)] >= 0
        counts = np.maximum(history.counts, has_row)
        if not counts.any():
            raise Streamw2vError("The model has read nothing to compare with; train it first.")
        recent, total = _without_phrases(history), max(float(counts.sum()), 1.0)
        chances = np.maximum(np.r_[0, counts, 0], UNSEEN_COUNT) / total
        chances[0] = COMMON_CHANCE
        followed, followers, rare_followers = np.zeros((3, len(chances)))
        self._bigrams = _Bigrams(
            Sketch(min(2 * len(recent), MOST_PAIRS)).cells, followed, followers, rare_followers,
            chances, 0.0 if _is_of_ids(history) else COMMON_CHANCE,
        )  # fmt: skip
        _count_pairs(self._bigrams, recent, RARE_COUNT / total)

    def __call__(self, records: Records) -> Array:
        """Bits a token, as a mean in which the most surprising count most. 0 if it has none."""
        sums, totals = np.zeros((2, len(records)))
        for tokens, lines, sizes in split_lines(records.token_lines):
            ids, chances = self._lexicon.look_up(tokens.keys).ids, np.empty(len(tokens.keys))
            _find_chances(self._bigrams, ids, tokens.text, tokens.starts, chances)
            sums[lines] += line_sums(np.square(np.square(np.log2(chances))), sizes)
            totals[lines] += sizes
        scores: Array = (sums / totals.clip(1)) ** 0.25
        return scores

    def of_all(self, batches: Iterable[Records]) -> Array:
        return np.concatenate([self(records).astype(np.float32) for records in batches])


def _is_of_ids(history: History) -> bool:
    entries = history.lexicon.entries
    spelled = np.flatnonzero(entries.lengths[: len(history.counts)])[:SAMPLED_TOKENS]
    words = spell(entries, spelled).tobytes().split()
    has_digits = [len(word.translate(None, b"0123456789")) < len(word) for word in words]
    return bool(history.counts[spelled] @ has_digits > ID_SHARE * history.counts[spelled].sum())


def _without_phrases(history: History) -> Array:
    """The replay buffer with each phrase as its words again, since records are scored so."""
    entries, size = history.lexicon.entries, len(history.counts)
    phrases = np.flatnonzero((entries.scores[:size] != 0) & (entries.lengths[:size] > 0))
    if not len(phrases):
        return history.recent
    spelled = spell(entries, phrases).tobytes().replace(JOINER.encode(), b" ")
    ids = history.lexicon.look_up(split(spelled).keys).ids
    ends = np.flatnonzero(ids == END)
    # For each id + 2, from GONE up, where its words start in `words`, and how many they are.
    words = np.r_[np.arange(-2, size, dtype=np.int32), ids]
    starts, lengths = np.arange(size + 2, dtype=np.int32), np.ones(size + 2, np.int32)
    lengths[phrases + 2] = np.diff(ends, prepend=-1) - 1
    starts[phrases + 2] = size + 2 + ends - lengths[phrases + 2]
    places = np.maximum(history.recent, TARGET_ONLY - history.recent) + 2
    places[history.recent == END], places[history.recent == GONE] = END + 2, GONE + 2
    starts, lengths = starts[places], lengths[places]
    shifts = np.repeat(starts - lengths.cumsum(dtype=np.int32) + lengths, lengths)
    result: Array = words[shifts + np.arange(len(shifts), dtype=np.int32)]
    return result


@compiled
def _place(bigrams: _Bigrams, token: int) -> int:
    """Where an id or a marker is in the arrays. END is -1, and so gets the first place."""
    if token <= TARGET_ONLY:
        token = TARGET_ONLY - token
    unseen = len(bigrams.chances) - 1
    return int(unseen if token == GONE else min(token + 1, unseen))


@compiled
def _pair(first: int, second: int) -> uint64:
    return uint64(mix(mix(uint64(first << 32 | second) ^ SALT, ODD), ODD))


@compiled
def _count_pairs(bigrams: _Bigrams, ids: Int32s, rare_chance: float) -> None:
    before, unseen = 0, len(bigrams.chances) - 1
    for i in range(len(ids)):
        if i + LOOKAHEAD < len(ids):
            ahead = _place(bigrams, ids[i + LOOKAHEAD - 1]), _place(bigrams, ids[i + LOOKAHEAD])
            prefetch_count(bigrams.pairs, _pair(ahead[0], ahead[1]))
        place = _place(bigrams, ids[i])
        if 0 < max(before, place) < unseen:
            bigrams.followed[before] += 1
            if tally(bigrams.pairs, _pair(before, place), 1) <= 1:
                bigrams.followers[before] += 1
                bigrams.rare_followers[before] += bigrams.chances[place] <= rare_chance
        before = place


@compiled
def _find_chances(
    bigrams: _Bigrams, ids: Int32s, text: Bytes, starts: UInt32s, chances: Float64s
) -> None:
    """Each token's chance after the one before it."""
    before = 0
    for i in range(len(ids)):
        place = _place(bigrams, ids[i])
        chance = bigrams.chances[place]
        if place:  # where nearly every token has been a new one, as names are, any will do
            openness = bigrams.rare_followers[before] / (bigrams.followed[before] + 2)
            chance = max(chance, openness * openness * openness * openness)
        if place and has_digit(text, starts, i):
            chance = max(chance, bigrams.number_chance)
        followers = bigrams.followers[before]
        if followers:
            seen = tally(bigrams.pairs, _pair(before, place), 0)
            chance = (seen + followers * chance) / (bigrams.followed[before] + followers)
        chances[i], before = chance, place
