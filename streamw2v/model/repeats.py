"""Thins out records that repeat, as subsampling thins out frequent words.

Logs repeat themselves, and a few thousand copies of one line would rewrite its words for good. A
token that keeps coming under one of a record's `signatures` is a repeat. After the first few
copies, only the 16th, the 256th and so on are trained.

What varies in a template can still learn. While a word is new to it, the repeated tokens stay as
TARGET_ONLY: the word learns from them, and they do not learn from it. In a stream of logs that goes
for ids too. In a stream of prose it does not, since hundreds of ids that know nothing but one line
would become the nearest neighbours of its words. Those that recur get their vectors from `names`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Float64s, Int32s, UInt64s
from streamw2v.model.signatures import MOST_SIGNATURES, PIECE, Signed, has_digit, signed
from streamw2v.model.sketch import Cells, Sketch, prefetch_count, tally
from streamw2v.model.thinning import (
    DROPPED_ID,
    DROPPED_NAME,
    DROPPED_TEMPLATE,
    DROPPED_VARIANT,
    TARGET,
    Thinning,
)
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix
from streamw2v.text.splitter import Tokens

FREE_COPIES = 4  # times the copies of a usual record, so that passes over a corpus are no storm
TEMPLATE_SHARE = 0.25  # of a signature's records, that a token must be in to be a repeat
MOST_VARIANTS = 12  # tokens that vary in a template, beyond which they are taken for ids...
WORD_AFTER = 16  # ...or for names, if they have no digit and come so many times
WELL_KNOWN = 128  # copies of a log line's words, from which they need no closer look
LOOKAHEAD = 32  # signatures by which prefetching runs ahead
CAPACITY = 200_000  # signatures, and tokens under them
MEMORY = 1_000_000  # tokens that are kept, after which all counts fall to a quarter
# A stream is one of logs while templates give a third of its kept tokens, with this head start.
LOG_SHARE, LOG_HEAD_START = 1 / 3, 10_000
# Arbitrary bits that stand for a token, and for a signature, in a count of the two together.
VARIANTS, ANYWHERE = uint64(0xBF58476D1CE4E5B9), uint64(0x94D049BB133111EB)

# In `Repeats.kept`: the tokens of templates and of other records; and the records that were kept
# whole, counted as 1 and as 1 / their copies so far.
OF_TEMPLATES, OF_OTHERS, RECORDS, DISTINCT = range(4)
# What a token is to the templates of its record; a later kind wins. A template's lines with one
# name in them are a narrower template, in which that name is a VARIANT_REPEAT.
PLAIN, NEW_HERE, VARIANT_REPEAT, RECURRING, SAMPLED, REPEAT = range(6)


class Repeats:
    """Any thread may call `thin` at any time."""

    def __init__(self) -> None:
        self.sketch = Sketch(CAPACITY)
        self.kept = presumed_kept(0)  # lately

    def thin(self, tokens: Tokens) -> Thinning:
        places, fates = np.empty(len(tokens.keys), np.int32), np.empty(len(tokens.keys), np.uint8)
        before = self.kept.copy()
        kept, room = before.copy(), _Room(np.empty(PIECE, np.uint8), np.empty(MOST_SIGNATURES))
        n = _find_repeats(self.sketch.cells, kept, signed(tokens), room, places, fates)
        self.kept += kept - before
        if self.kept[OF_TEMPLATES] + self.kept[OF_OTHERS] >= MEMORY * 4 / 3:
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
    tokens = min(10 * words, MEMORY)
    return np.array([0.0, tokens, 1 + tokens / PIECE, 1 + tokens / PIECE])


class _Room(NamedTuple):
    """For one piece."""

    kinds: Bytes  # of each token
    records: Float64s  # so far, under each signature


class _Stream(NamedTuple):
    """What the stream has been like lately."""

    is_logs: bool
    free_copies: int


@compiled
def _stream(kept: Float64s) -> _Stream:
    templated = kept[OF_TEMPLATES] + LOG_HEAD_START
    is_logs = templated >= LOG_SHARE * (templated + kept[OF_OTHERS])
    return _Stream(is_logs, max(FREE_COPIES, int(FREE_COPIES * kept[RECORDS] / kept[DISTINCT])))


@compiled
def _is_power_of_two(nth: int) -> bool:
    return nth & (nth - 1) == 0


@compiled
def _classify(
    cells: Cells, signature: uint64, records: float, is_narrow: bool, keys: UInt64s,
    covered: int, stream: _Stream, kinds: Bytes,
) -> float:  # fmt: skip
    """Counts a piece's tokens under one signature, and updates their `kinds`.

    `covered` has a bit for tokens that are part of the signature, and so of all its records.
    Returns how many different tokens have varied under it.
    """
    for i in range(len(keys)):
        if kinds[i] < SAMPLED and not covered >> i & 1:
            prefetch_count(cells, mix(signature, keys[i]))
    # Powers of sixteen are trained; or of two in logs, which have little else.
    is_sampled = _is_power_of_two(int(records)) and (stream.is_logs or int(records) % 15 == 1)
    variants = 0.0
    for i in range(len(keys)):
        if kinds[i] >= SAMPLED:  # an earlier signature has settled it, which is usual in logs
            continue
        copies, kind = int(records) - 1, PLAIN  # the first record's tokens are not counted
        if not covered >> i & 1:
            copies = int(tally(cells, mix(signature, keys[i]), 1))
        if records <= stream.free_copies:
            continue
        if copies >= FREE_COPIES and copies + 1 > TEMPLATE_SHARE * records:
            if is_narrow:
                kind = PLAIN if is_sampled else VARIANT_REPEAT
            else:
                kind = SAMPLED if is_sampled else REPEAT
        else:
            if not stream.is_logs:
                variants = tally(cells, mix(signature, VARIANTS), copies == 1)
            if copies >= WORD_AFTER:
                is_due = copies < WORD_AFTER + FREE_COPIES or _is_power_of_two(copies)
                kind = RECURRING if is_due else PLAIN
            elif 2 <= copies <= FREE_COPIES:  # an id that is seen once is not worth it
                kind = NEW_HERE
        kinds[i] = max(kinds[i], kind)
    return variants


@compiled
def _list_thinned(
    cells: Cells, block: Signed, start: int, kinds: Bytes, in_logs: bool, has_ids: bool,
    places: Int32s, fates: Bytes,
) -> int:  # fmt: skip
    """Lists the tokens of a piece that are thinned out, and returns how many they are."""
    varying = varying_words = 0
    teaches = False
    for i in range(len(kinds)):
        if kinds[i] < SAMPLED and kinds[i] != VARIANT_REPEAT:
            is_word = not has_digit(block.text, block.starts, start + i)
            varying, varying_words = varying + 1, varying_words + is_word
            if in_logs:  # so that whatever is seen often enough for a row gets a vector
                seen = tally(cells, mix(ANYWHERE, block.keys[start + i]), 1)
                teaches |= kinds[i] != PLAIN or 2 <= seen <= FREE_COPIES
            else:
                teaches |= is_word and kinds[i] >= (RECURRING if has_ids else NEW_HERE)
    # Without the template, a name or two and some numbers have nothing to learn from.
    stand_alone = varying_words >= (2 if in_logs else 3) or 3 * varying > 2 * len(kinds)
    teaches &= stand_alone or not has_ids
    n = 0
    for i in range(len(kinds)):
        places[n], fates[n] = start + i, TARGET if teaches else DROPPED_TEMPLATE
        if kinds[i] >= SAMPLED:
            n += kinds[i] == REPEAT
            continue
        is_word = not has_digit(block.text, block.starts, start + i)
        is_id = not in_logs and (not is_word or has_ids)
        if kinds[i] == VARIANT_REPEAT or not (stand_alone or (teaches and not is_id)):
            if is_id:
                fates[n] = DROPPED_NAME if is_word and kinds[i] == RECURRING else DROPPED_ID
            else:
                fates[n] = TARGET if teaches else DROPPED_VARIANT
            n += 1
    return n


@compiled
def _classify_well_known(cells: Cells, block: Signed, start: int, kinds: Bytes) -> float:
    """A short cut for most lines of logs. Returns the copies, or 0 if it does not apply."""
    state, words = ANYWHERE, 0
    for i in range(len(kinds)):
        is_word = not has_digit(block.text, block.starts, start + i)
        state = mix(state ^ block.keys[uint64(start + i)], VARIANTS) if is_word else state
        kinds[i], words = REPEAT * is_word, words + is_word
    copies = tally(cells, state, 1) if words >= 2 and 4 * words >= len(kinds) else 0.0
    if _is_power_of_two(int(copies)):
        for i in range(len(kinds)):
            kinds[i] = min(kinds[i], SAMPLED)
    return copies if copies > WELL_KNOWN else 0.0


@compiled
def _classify_piece(
    cells: Cells, signatures: UInt64s, block: Signed, start: int, stream: _Stream,
    records: Float64s, kinds: Bytes,
) -> tuple[float, float]:  # fmt: skip
    """Returns the most records that one of its signatures has had, and the most variants."""
    most, variants = 1.0, 0.0
    for k in range(len(signatures)):
        records[k] = tally(cells, signatures[k], 1)
        most = max(most, records[k])
    if most >= 2:
        keys, covered = block.keys[start : start + len(kinds)], 0
        for i in range(len(kinds)):
            kinds[i] = PLAIN
            if len(signatures) == 1:  # which then has all the words
                covered |= (not has_digit(block.text, block.starts, start + i)) << i
        for is_narrow in (False, True):
            for k in range(len(signatures)):
                if records[k] >= 2 and is_narrow == (records[k] < TEMPLATE_SHARE * most):
                    n = _classify(
                        cells, signatures[k], records[k], is_narrow, keys, covered, stream, kinds
                    )
                    variants = max(variants, n)
    return most, variants


@compiled
def _find_repeats(
    cells: Cells, kept: Float64s, block: Signed, room: _Room, places: Int32s, fates: Bytes
) -> int:
    n = first = 0
    for piece in range(len(block.pieces)):
        start, end, last = block.pieces[piece, 0], block.pieces[piece, 1], block.pieces[piece, 2]
        stream, kinds, variants = _stream(kept), room.kinds[: end - start], 0.0
        most = _classify_well_known(cells, block, start, kinds) if stream.is_logs else 0.0
        if not most:
            for k in range(first + LOOKAHEAD, min(last + LOOKAHEAD, len(block.signatures))):
                prefetch_count(cells, block.signatures[k])
            most, variants = _classify_piece(
                cells, block.signatures[first:last], block, start, stream, room.records, kinds
            )
        thinned = 0
        if most > stream.free_copies:
            thinned = _list_thinned(
                cells, block, start, kinds, stream.is_logs, variants > MOST_VARIANTS,
                places[n:], fates[n:],
            )  # fmt: skip
        kept[OF_TEMPLATES if most >= 2 else OF_OTHERS] += end - start - thinned
        if not thinned:
            kept[RECORDS], kept[DISTINCT] = kept[RECORDS] + 1, kept[DISTINCT] + 1 / most
        n, first = n + thinned, last
    return n
