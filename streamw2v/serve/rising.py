"""The words that are being read far more often than before.

Counts are compared with a copy from a minute or two ago. A copy has numbers by row and no words, so
a word that leaves the model leaves this list at once. Nothing is done while nobody asks.
"""

import threading
import time
from collections.abc import Callable

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.serve.browse import best_places
from streamw2v.serve.schema import Riser

STEP_SECONDS = 60.0  # between two copies, of which the older is used
STEP_TOKENS = 10_000  # at least, or a trickle's news would be gone before anyone saw it
STEP_SHARE = 0.2  # of a young stream, after which a copy is made sooner
FIRST_TOKENS = 20_000_000  # the most that the first answer looks back
FACTOR = 3  # times its usual rate, at which a word is rising


class _Baseline:
    """Each row's count at one point of the stream."""

    def __init__(self, vocabulary: Vocabulary, tokens: int, now: float) -> None:
        self.tokens, self.made_at = tokens, now
        self._counts, self._owners = vocabulary.counts.copy(), _owners(vocabulary)
        self._last_word = hash(vocabulary.words[len(self._counts) - 1])
        if not _is_full(vocabulary):  # or a word may have had any count when it got its row
            self._counts[self._owners > tokens] = 0

    def describes(self, vocabulary: Vocabulary) -> bool:
        """Not after `forget`, which gives the last word another row, nor for a new model."""
        last = len(self._counts) - 1
        if last >= len(vocabulary.counts) or self.tokens > (vocabulary.tokens_read or 0):
            return False
        return _is_full(vocabulary) or hash(vocabulary.words[last]) == self._last_word

    def gains(self, vocabulary: Vocabulary) -> Array:
        """Sightings since then. A word that took another's row starts from when that is noticed."""
        known, gains = len(self._counts), vocabulary.counts.copy()
        owners = _owners(vocabulary)[:known]
        taken = np.flatnonzero(owners != self._owners)
        self._counts[taken], self._owners[taken] = gains[taken], owners[taken]
        gains[:known] -= self._counts
        return gains


class Rising:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._baselines: list[_Baseline] = []
        self._asked_at = clock()

    def top(self, vocabulary: Vocabulary, count: int) -> list[Riser]:
        """By log(sightings) × log(rise in rate), so that common words do not bury new ones."""
        if not (tokens := vocabulary.tokens_read) or not len(vocabulary.counts):
            return []
        with self._lock:
            baseline = self._baseline(vocabulary, tokens)
            gains = baseline.gains(vocabulary)
        rows = np.flatnonzero((gains >= FACTOR) & (vocabulary.norms > 0))
        gains, span = gains[rows], max(tokens - baseline.tokens, 1)
        lifetimes = np.maximum(baseline.tokens - vocabulary.admitted_at[rows], span)
        ratios = gains / ((vocabulary.counts[rows] - gains) * (span / lifetimes) + 1)
        rising = np.flatnonzero(ratios >= FACTOR)
        best = rising[best_places(np.log(gains[rising]) * np.log(ratios[rising]), count)]
        return [
            {"word": vocabulary.words[row], "count": int(vocabulary.counts[row]), "recent": gain}
            for row, gain in zip(rows[best].tolist(), gains[best].tolist(), strict=True)
        ]

    def _baseline(self, vocabulary: Vocabulary, tokens: int) -> _Baseline:
        now = self._clock()
        unwatched, self._asked_at = now - self._asked_at > 2 * STEP_SECONDS, now
        kept = [
            each
            for each in self._baselines
            if each.describes(vocabulary)
            and tokens <= 2 * each.tokens
            and not (unwatched and tokens - each.tokens > STEP_TOKENS)
        ]
        if not kept:  # with no earlier counts, only words that are new can be seen to rise
            start = tokens - min(int(STEP_SHARE * tokens), FIRST_TOKENS)
            kept = [_Baseline(vocabulary, start, now)]
        elif (read := tokens - kept[-1].tokens) >= STEP_TOKENS and (
            now - kept[-1].made_at >= STEP_SECONDS or read > STEP_SHARE * tokens
        ):
            kept = [kept[-1], _Baseline(vocabulary, tokens, now)]
        self._baselines = kept
        return kept[0]


def _owners(vocabulary: Vocabulary) -> Array:
    """When each row's word was admitted, or -1 if a trainer did so after `counts` was copied."""
    admitted_at = vocabulary.admitted_at.copy()
    admitted_at[admitted_at > (vocabulary.tokens_read or 0)] = -1
    return admitted_at


def _is_full(vocabulary: Vocabulary) -> bool:
    return len(vocabulary.counts) >= vocabulary.settings.max_vocab
