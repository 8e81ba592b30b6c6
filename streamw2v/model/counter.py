"""Counts the stream in bounded memory: words, phrases, and the ageing of their weights."""

from collections.abc import Mapping

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.layout import CANDIDATE, PhraseRule
from streamw2v.model.lexicon import Lexicon
from streamw2v.model.phrases import PairCounts
from streamw2v.settings import Settings
from streamw2v.text.splitter import Tokens

MOST_CANDIDATES = 1_000_000  # tokens counted without a row, or --max-vocab if that is more
LETTERS_PER_CANDIDATE = 64  # on average; long tokens fill the table sooner
HALF_LIFE_PER_ROW = 250  # tokens; a word at the edge of a full vocabulary then weighs about 30
HALF_LIFE_RANGE = (250_000, 250_000_000)
AGEINGS_PER_HALF_LIFE = 16
PAIRS = 3_000_000
PHRASE_DISCOUNT = 5.0


class Counter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.lexicon = Lexicon()
        self._pairs = PairCounts(PAIRS) if settings.phrases else None
        self._total_weight = 0.0
        self._unaged = 0  # tokens
        self._letters_kept = 0  # by the last pruning

    def count(self, tokens: Tokens, bar: float) -> tuple[Array, Array]:
        """The ids, with phrases joined, and the candidates that have earned a row."""
        self._age()
        self._total_weight += tokens.total
        self._unaged += tokens.total
        ids = self.lexicon.identify(tokens, add=True)
        earned = [self.lexicon.count(ids, self._settings.min_count, bar)]
        ids = self._join_phrases(ids, earned, bar)
        return ids, np.concatenate(earned)

    def look_up(self, tokens: Tokens) -> Array:
        """The ids of text that was counted before."""
        return self._join_phrases(self.lexicon.identify(tokens, add=False), None, 0.0)

    def _join_phrases(self, ids: Array, earned: list[Array] | None, bar: float) -> Array:
        if self._pairs is None:
            return ids
        threshold, total = self._settings.phrase_threshold, self._total_weight
        heaviest = total / max(threshold, 1.0)  # a heavier word's pairs cannot reach the threshold
        rule = PhraseRule(threshold, PHRASE_DISCOUNT, total, 1.5, heaviest)
        marked, counting = np.ones(len(ids), np.uint8), earned is not None
        for _ in range(2):  # pairs of words, then pairs that hold such a pair
            ids, marked = self._pairs.join(self.lexicon, rule, ids, marked, counting, counting)
            if earned is not None:
                phrases = ids[marked.view(bool)]
                earned.append(self.lexicon.count(phrases, self._settings.min_count, bar))
        return ids

    def _age(self) -> None:
        shortest, longest = HALF_LIFE_RANGE
        half_life = min(max(HALF_LIFE_PER_ROW * self._settings.max_vocab, shortest), longest)
        if self._unaged * AGEINGS_PER_HALF_LIFE >= half_life:
            factor, self._unaged = 0.5 ** (self._unaged / half_life), 0
            self._total_weight *= factor
            self.lexicon.age(factor)
            if self._pairs:
                self._pairs.age(factor)

    def prune(self, rows: int) -> Array | None:
        """If there are too many candidates, keeps the heavier half and returns the new ids."""
        lexicon, most = self.lexicon, max(MOST_CANDIDATES, self._settings.max_vocab)
        new_letters = lexicon.letters_used - self._letters_kept
        if len(lexicon) - rows <= most and new_letters <= most * LETTERS_PER_CANDIDATE:
            return None
        kept = lexicon.entries.row_of[: len(lexicon)] != CANDIDATE
        newest_first = np.flatnonzero(~kept)[::-1]
        order = np.argsort(-lexicon.weights(newest_first), kind="stable")
        best = newest_first[order[: most // 2]]
        kept[best[lexicon.lengths(best).cumsum() <= most // 2 * LETTERS_PER_CANDIDATE]] = True
        new_ids = lexicon.keep_only(kept)
        self._letters_kept = lexicon.letters_used
        return new_ids

    def state(self) -> dict[str, Array]:
        state = self.lexicon.state() | {"ageing": np.array([self._total_weight, self._unaged])}
        return state | ({"pairs": self._pairs.cells} if self._pairs else {})

    def restore(self, state: Mapping[str, Array]) -> None:
        self.lexicon.restore(state)
        self._total_weight, self._unaged = float(state["ageing"][0]), int(state["ageing"][1])
        if self._pairs:
            self._pairs.cells[:] = state["pairs"]
