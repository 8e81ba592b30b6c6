"""Joins adjacent tokens that occur together far more often than chance would have it."""

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.model.k_pairs import join as _join
from streamw2v.model.k_pairs import score_pairs as _score_pairs
from streamw2v.model.layout import LONGEST_PHRASE_BYTES, PAIRS_PER_BUCKET, Pairs, PhraseRule
from streamw2v.model.lexicon import Lexicon
from streamw2v.text.layout import TEXT_PADDING


class PairCounts:
    """Weights of about `capacity` pairs. When it is full, rare pairs give way to new ones."""

    def __init__(self, capacity: int) -> None:
        buckets = 1 << (capacity // PAIRS_PER_BUCKET).bit_length()
        self.cells = reserve(2 * PAIRS_PER_BUCKET * buckets, np.uint32)
        self._pairs = Pairs(self.cells, self.cells.view(np.float32))

    def age(self, factor: float) -> None:
        self._pairs.weights.reshape(-1, 2, PAIRS_PER_BUCKET)[:, 1] *= factor

    def find(
        self, lexicon: Lexicon, rule: PhraseRule, ids: Array, marked: Array, count: bool
    ) -> tuple[Array, Array]:
        """The places and scores of the phrases among the pairs that have a `marked` side."""
        places, keys = np.empty(len(ids), np.int32), np.empty(len(ids), np.uint64)
        scores = np.empty(len(ids))
        n = _score_pairs(
            lexicon.entries, self._pairs, rule, ids, marked, count, places, keys, scores
        )
        return places[:n], scores[:n]

    def join(
        self, lexicon: Lexicon, rule: PhraseRule, ids: Array, marked: Array, count: bool, add: bool
    ) -> tuple[Array, Array]:
        """Joins those phrases in place, with new ids if `add`. Returns the ids, and marks them."""
        places, scores = self.find(lexicon, rule, ids, marked, count)
        spelled = lexicon.lengths(ids[places]).sum() + lexicon.lengths(ids[places + 1]).sum()
        lexicon.make_room(len(places), int(spelled))
        text = np.empty(LONGEST_PHRASE_BYTES + TEXT_PADDING, np.uint8)
        n = _join(lexicon.entries, add, places, scores, text, ids, marked)
        return ids[:n], marked[:n]
