"""How much more a young stream is replayed while no input waits.

A small input needs many passes, but too many teach it by heart. So some of its tokens are held out
of replay, and the passes end once the model predicts those hardly better than chance would.
That is well after their lowest loss, since neighbours go on improving for a while.
"""

from collections.abc import Callable
from math import log

from streamw2v.arrays import Array
from streamw2v.model.replay import Replay
from streamw2v.settings import Settings

# A short stream is replayed up to so many times over, until so many tokens are trained in all.
YOUNG_PASSES, SESSION_PASSES, YOUNG_TOKENS = 20, 40, 16_000_000
TINY_PASSES, TINY_TOKENS = 80, 1_000_000  # in which subsampling leaves little of each pass
LEAST_BETWEEN_CHECKS = 10_000  # tokens trained
# Shares of the loss by chance. An untrained model is near it on all tokens, and an over-trained one
# only on those that were held out.
NEAR_CHANCE, LEARNED = 0.975, 0.92
REGROWTH = 1 / 16  # of an over-trained stream, after which it is checked again


class Youth:
    def __init__(self, settings: Settings, replay: Replay) -> None:
        self._settings, self._replay = settings, replay
        self._checked_at = 0  # tokens trained
        self._enough_until = 0.0  # tokens in the buffer

    def wanted(self, tokens: int, trained: int) -> int:
        """How many more tokens to train, for a stream of so many. It may be negative."""
        if self._replay.written < self._enough_until:
            return 0
        passes = SESSION_PASSES if self._settings.sessions else YOUNG_PASSES
        goal = max(min(passes * tokens, YOUNG_TOKENS), min(TINY_PASSES * tokens, TINY_TOKENS))
        return goal - trained

    def check(self, trained: int, loss_of: Callable[[Array], float]) -> None:
        """Looks for over-training, about once in a pass. No thread may train during `loss_of`."""
        replay, k = self._replay, self._settings.negative
        is_due = trained - self._checked_at >= max(replay.written, LEAST_BETWEEN_CHECKS)
        if not (replay.holds_out and (is_due or self._enough_until)):
            return
        self._checked_at, self._enough_until = trained, 0.0
        chance = log(k + 1) + k * log(1 + 1 / k)  # the loss of scoring every pair alike

        def share(held_out: bool) -> float:
            return loss_of(replay.probes(held_out)) / chance

        if share(True) > NEAR_CHANCE and share(False) < LEARNED:
            self._enough_until = (1 + REGROWTH) * replay.written
