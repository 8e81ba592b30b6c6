"""Finds adjacent tokens that occur together far more often than chance would have it."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Float64s, Int32s, UInt64s
from streamw2v.model.entries import (
    Entries,
    copy_spelling,
    id_for,
    id_of,
    store_spelling,
    weight_of,
)
from streamw2v.model.lexicon import Lexicon
from streamw2v.model.sketch import Cells, Sketch, prefetch_count, tally
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix
from streamw2v.text.keys import ODD, key_of
from streamw2v.text.layout import TEXT_PADDING
from streamw2v.text.phrases import JOINER, join_phrases

LONGEST_PHRASE_BYTES = 256
LOOKAHEAD = 16  # pairs by which prefetching runs ahead
NEAR_MISS = 4  # a known phrase's score is followed down to the threshold over this
JOINER_BYTE, CLASS_OPENER = ord(JOINER), ord("<")


class PhraseRule(NamedTuple):
    """A pair is a phrase if (ab - discount) * total / (a * b) passes the threshold."""

    threshold: float
    discount: float
    total: float
    lightest: float  # only words with weights in this range are paired
    heaviest: float


def score_pairs(
    lexicon: Lexicon, pairs: Sketch, rule: PhraseRule, ids: Array, marked: Array, count: bool
) -> tuple[Array, Array]:
    """The places and scores of the pairs that pass, among those with a `marked` side."""
    places, keys = np.empty(len(ids), np.int32), np.empty(len(ids), np.uint64)
    scores, marks = np.empty(len(ids)), marked.view(np.uint8)
    n = _score_pairs(lexicon.entries, pairs.cells, rule, ids, marks, count, places, keys, scores)
    return places[:n], scores[:n]


def with_phrases(
    lexicon: Lexicon, pairs: Sketch, rule: PhraseRule, ids: Array, is_new: bool
) -> tuple[Array, list[Array]]:
    """The ids with phrases joined, and the phrases of each round. New text adds to `pairs`."""
    text = np.empty(LONGEST_PHRASE_BYTES + TEXT_PADDING, np.uint8)
    named, joined = np.empty(len(ids), np.int32), []

    def find(ids: Array, marked: Array) -> Array:
        lenient = rule._replace(threshold=rule.threshold / NEAR_MISS)
        places, scores = score_pairs(lexicon, pairs, lenient, ids, marked, is_new)
        passing = int(np.count_nonzero(scores > rule.threshold))
        lexicon.make_room(passing, passing * (LONGEST_PHRASE_BYTES + 1))
        n = _name(lexicon.entries, rule.threshold, is_new, ids, places, scores, text, named)
        return places[:n]

    def name(_: Array, places: Array) -> Array:
        joined.append(named[places])
        return joined[-1]

    return join_phrases(ids, find, name), joined


@compiled
def _score_pairs(
    entries: Entries, pairs: Cells, rule: PhraseRule, ids: Int32s, marked: Bytes, add: int,
    places: Int32s, keys: UInt64s, scores: Float64s,
) -> int:  # fmt: skip
    n = 0
    for i in range(len(ids) - 1):
        a, b = ids[i], ids[i + 1]
        if min(a, b) >= 0 and marked[i] | marked[i + 1]:
            weight_a, weight_b = weight_of(entries, a), weight_of(entries, b)
            places[uint64(n)], scores[uint64(n)] = i, weight_a * weight_b
            keys[uint64(n)] = mix(entries.keys[uint64(a)], entries.keys[uint64(b)] ^ ODD)
            n += (min(weight_a, weight_b) >= rule.lightest) & (
                max(weight_a, weight_b) <= rule.heaviest
            )
    passed = 0
    for i in range(n):
        prefetch_count(pairs, keys[min(i + LOOKAHEAD, n - 1)])
        score = (tally(pairs, keys[i], add) - rule.discount) * rule.total / scores[i]
        if score > rule.threshold:
            places[passed], scores[passed] = places[i], score
            passed += 1
    return passed


@compiled
def _can_join(entries: Entries, token: int) -> bool:
    """A class token such as <ip> cannot, nor can a token that is too rare to have a spelling."""
    return bool(entries.lengths[token] and entries.letters[entries.starts[token]] != CLASS_OPENER)


@compiled
def _name(
    entries: Entries, threshold: float, add: int, ids: Int32s, places: Int32s, scores: Float64s,
    text: Bytes, named: Int32s,
) -> int:  # fmt: skip
    """Keeps the `places` whose pair is a phrase, and puts its id at that place in `named`.

    A known phrase gets its score even if that is now too low, so that queries stop joining it.
    """
    n = 0
    for k in range(len(places)):
        a, b = ids[places[k]], ids[places[k] + 1]
        length = entries.lengths[a] + entries.lengths[b] - 1
        if length > LONGEST_PHRASE_BYTES or not (_can_join(entries, a) and _can_join(entries, b)):
            continue
        middle = copy_spelling(entries, a, text, 0)
        text[middle - 1] = JOINER_BYTE
        copy_spelling(entries, b, text, middle)
        key, passes = key_of(text, 0, length), scores[k] > threshold
        phrase = id_for(entries, key) if add and passes else id_of(entries, key)
        if phrase >= 0 and (passes or entries.scores[phrase]):
            entries.scores[phrase] = scores[k]
        if phrase >= 0 and passes:
            store_spelling(entries, phrase, text, 0)
            places[n], named[places[k]] = places[k], phrase
            n += 1
    return n
