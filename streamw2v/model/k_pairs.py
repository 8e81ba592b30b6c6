"""Counts of adjacent pairs in a table of fixed size, and the joining of pairs into phrases."""

from numpy import int64, uint32, uint64

from streamw2v.arrays import Array
from streamw2v.model.k_tokens import add_entry, find_slot, id_in
from streamw2v.model.layout import (
    LONGEST_PHRASE_BYTES,
    PAIRS_PER_BUCKET,
    Entries,
    Pairs,
    PhraseRule,
)
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix, prefetch
from streamw2v.text.keys import ODD, key_of
from streamw2v.text.layout import LF

LOOKAHEAD = 16
JOINER, CLASS_OPENER = ord("_"), ord("<")


@compiled
def _weight(entries: Entries, token: int) -> float:
    return float(entries.counts[uint64(token)] - entries.aged[uint64(token)])


@compiled
def _tally(pairs: Pairs, key: uint64, add: int) -> float:
    """A pair's count. In a full bucket it wears down the lightest pair, then takes its place."""
    cells, weights = pairs.cells, pairs.weights
    first = (key & uint64(len(cells) // (2 * PAIRS_PER_BUCKET) - 1)) * uint64(2 * PAIRS_PER_BUCKET)
    counts = first + uint64(PAIRS_PER_BUCKET)
    mark = uint32(key >> uint64(32))
    found, lightest = -1, 0
    least = weights[counts]
    for i in range(PAIRS_PER_BUCKET):
        found = i if cells[first + uint64(i)] == mark else found
        weight = weights[counts + uint64(i)]
        lightest, least = (i, weight) if weight < least else (lightest, least)
    if found >= 0:
        weights[counts + uint64(found)] += add
        return float(weights[counts + uint64(found)])
    if add and least > 1:
        weights[counts + uint64(lightest)] -= 1
    elif add:
        cells[first + uint64(lightest)], weights[counts + uint64(lightest)] = mark, 1
        return 1.0
    return 0.0


@compiled
def score_pairs(
    entries: Entries, pairs: Pairs, rule: PhraseRule, ids: Array, joined: Array, add: int,
    places: Array, keys: Array, scores: Array,
) -> int:  # fmt: skip
    """Lists the `places` of the pairs that pass the threshold, and their `scores`.

    Only pairs with a side that is marked in `joined` are looked at.
    """
    n = 0
    for i in range(len(ids) - 1):
        a, b = ids[i], ids[i + 1]
        if min(a, b) >= 0 and joined[i] | joined[i + 1]:
            weight_a, weight_b = _weight(entries, a), _weight(entries, b)
            places[uint64(n)], scores[uint64(n)] = i, weight_a * weight_b
            keys[uint64(n)] = mix(entries.keys[uint64(a)], entries.keys[uint64(b)] ^ ODD)
            n += (min(weight_a, weight_b) >= rule.lightest) & (
                max(weight_a, weight_b) <= rule.heaviest
            )
    buckets = uint64(len(pairs.cells) // (2 * PAIRS_PER_BUCKET) - 1)
    passed = 0
    for i in range(n):
        prefetch(
            pairs.cells, int64(keys[min(i + LOOKAHEAD, n - 1)] & buckets) * 2 * PAIRS_PER_BUCKET
        )
        score = (_tally(pairs, keys[i], add) - rule.discount) * rule.total / scores[i]
        if score > rule.threshold:
            places[passed], scores[passed] = places[i], score
            passed += 1
    return passed


@compiled
def _phrase_id(entries: Entries, a: int, b: int, add: int, text: Array) -> int:
    """The id of `a_b`, or a negative number if there can be none."""
    ends, letters = entries.ends, entries.letters
    length = ends[a + 1] - ends[a] + ends[b + 1] - ends[b] - 1
    if length > LONGEST_PHRASE_BYTES or letters[ends[a]] == CLASS_OPENER:
        return -1
    if letters[ends[b]] == CLASS_OPENER:
        return -1
    n = 0
    for token in (a, b):
        for at in range(ends[token], ends[token + 1]):
            text[n] = letters[at]
            n += 1
        text[n - 1] = JOINER
    text[length] = LF
    key = key_of(text, 0, length)
    slot = find_slot(entries, key)
    if entries.slots[slot, 0] == key:
        return id_in(entries, slot)
    return add_entry(entries, slot, key, text, 0) if add else -1


@compiled
def join(
    entries: Entries, add: int, places: Array, scores: Array, text: Array,
    ids: Array, joined: Array,
) -> int:  # fmt: skip
    """Joins the pairs at `places`, left to right, and marks them. Returns the new length."""
    n = taken = 0
    for k in range(len(places) + 1):
        place = places[k] if k < len(places) else len(ids)
        for i in range(taken, place):
            ids[uint64(n)], joined[uint64(n)] = ids[uint64(i)], 0
            n += 1
        if taken <= place < len(ids):
            taken = place
            phrase = _phrase_id(entries, ids[place], ids[place + 1], add, text)
            if phrase >= 0:
                ids[n], joined[n] = phrase, 1
                entries.scores[phrase] = scores[k]
                n, taken = n + 1, place + 2
    return n
