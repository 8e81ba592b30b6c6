"""Which tokens have a row, and the sampling tables over those rows."""

from collections.abc import Mapping

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.model.layout import CANDIDATE, SPARE_ROWS
from streamw2v.model.lexicon import Lexicon
from streamw2v.model.noise import alias_table, keep_chances, noise_shares
from streamw2v.settings import Settings

EVICTION_MARGIN = 1.25  # or two words of about one weight would keep taking each other's row
NEVER_THINNED = 30  # in a very short stream every word is "frequent"; spare those this light


class Rows:
    """Rows 0 to len - 1 each belong to one id of the lexicon."""

    def __init__(self, settings: Settings, lexicon: Lexicon) -> None:
        self._settings, self._lexicon = settings, lexicon
        self._size = 0
        self._ids = reserve(settings.max_vocab, np.int32)
        self.admitted_at = reserve(settings.max_vocab, np.int64)
        self.keep = reserve(settings.max_vocab, np.float32)
        # NCE subtracts this from a score.
        self.log_odds = reserve(settings.max_vocab + SPARE_ROWS, np.float32)
        self.noise = np.empty((0, 2), np.uint32)
        self.bar = 0.0  # the weight that a candidate must pass, once all rows are taken

    def __len__(self) -> int:
        return self._size

    @property
    def ids(self) -> Array:
        return self._ids[: self._size]

    def weights(self) -> Array:
        return self._lexicon.weights(self.ids)

    def heaviest_first(self, ids: Array) -> Array:
        ordered: Array = ids[np.argsort(-self._lexicon.weights(ids), kind="stable")]
        return ordered

    def free(self, wanted: int) -> Array:
        last = min(self._size + wanted, self._settings.max_vocab)
        return np.arange(self._size, last, dtype=np.int32)

    def assign(self, rows: Array, ids: Array, now: int) -> None:
        """From here on, threads train these rows."""
        self._ids[rows], self.admitted_at[rows], self.keep[rows] = ids, now, 1
        self._size = max(self._size, int(rows.max()) + 1)
        self._lexicon.entries.row_of[ids] = rows

    def contest(self, waiting: Array) -> tuple[Array, Array]:
        """Takes the lightest rows from their words for heavier ids. Returns the rows and ids."""
        row_of, weights = self._lexicon.entries.row_of, self.weights()
        row_of[waiting] = CANDIDATE
        ids = self.heaviest_first(waiting)[: self._size]
        lightest = np.argpartition(weights, len(ids) - 1)[: len(ids)].astype(np.int32)
        lightest = lightest[np.argsort(weights[lightest], kind="stable")]
        won = self._lexicon.weights(ids) > EVICTION_MARGIN * weights[lightest]
        row_of[self._ids[lightest[won]]] = CANDIDATE
        return lightest[won], ids[won]

    def remove(self, row: int) -> None:
        """Gives `row` to the word in the last row."""
        self._size = last = self._size - 1
        row_of = self._lexicon.entries.row_of
        row_of[self._ids[last]] = row
        row_of[self._ids[row]] = CANDIDATE
        self._ids[row], self.admitted_at[row] = self._ids[last], self.admitted_at[last]

    def rebuild_tables(self, weights: Array) -> None:
        settings, size = self._settings, self._size
        self.bar = EVICTION_MARGIN * float(weights.min()) if size == settings.max_vocab else 0.0
        if size and settings.sample:
            threshold = max(settings.sample * weights.sum(), NEVER_THINNED)
            self.keep[:size] = keep_chances(weights, threshold)
        if size and settings.uses_noise:
            shares = noise_shares(weights, settings.ns_exponent)
            self.noise = alias_table(shares)
            if settings.loss == "nce":  # log(k q), for a model of exp(score) / rows
                self.log_odds[:size] = np.log(settings.negative * shares + 1e-30)

    def state(self) -> dict[str, Array]:
        return {"admitted_at": self.admitted_at[: self._size]}

    def restore(self, state: Mapping[str, Array]) -> None:
        ids = np.flatnonzero(state["token_row_of"] >= 0)
        self._size = len(ids)
        self._ids[state["token_row_of"][ids]] = ids
        self.admitted_at[: self._size], self.keep[: self._size] = (
            state["admitted_at"],
            1,
        )
