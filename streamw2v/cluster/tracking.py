"""Numbers the versions of the driver's model, and knows in which each row last changed."""

from collections import defaultdict

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.cluster import deltas
from streamw2v.cluster.deltas import marks, where
from streamw2v.cluster.messages import News, SomeRows, Tally
from streamw2v.model.lexicon import spell
from streamw2v.model.model import Model


class ChangeTracker:
    """It looks at the model itself, so the driver's own replay and evictions are news too.

    All methods are exclusive.
    """

    def __init__(self, model: Model) -> None:
        self._model, capacity = model, model.settings.max_vocab
        self.version, self._changes = 0, -1
        self._seen: dict[str, Array] = defaultdict(lambda: reserve(capacity, np.uint64))
        self._changed_in: dict[str, Array] = defaultdict(lambda: reserve(capacity, np.int64))

    def refresh(self) -> int:
        """Starts a version if the model has changed, and returns the latest."""
        model, size = self._model, len(self._model.rows)
        if model.changes != self._changes:
            self.version, self._changes = self.version + 1, model.changes
            entries, ids = model.lexicon.entries, model.rows.ids
            now = {n: marks(m, size) for n, m in deltas.trained_matrices(model.weights).items()}
            now |= {"keys": entries.keys[ids], "counts": entries.counts[ids]}
            now["visits"] = model.weights.averages.history[:size, 0]
            for name, column in now.items():
                values = column.view(np.uint64)
                rows = where(values != self._seen[name][:size])
                self._seen[name][rows], self._changed_in[name][rows] = values[rows], self.version
        return self.version

    def trained_since(self, version: int) -> Array:
        """A mask over all rows."""
        changed: Array = self._changed_in["inputs"] > version
        return changed

    def news_since(self, version: int) -> News:
        model, size = self._model, len(self._model.rows)
        entries, averages, dim = model.lexicon.entries, model.weights.averages, model.settings.dim
        is_new = self._changed_in["keys"][:size] > version

        def changed(name: str) -> Array:
            return where(is_new | (self._changed_in[name][:size] > version))

        new, counted, visited = where(is_new), changed("counts"), changed("visits")
        ids = model.rows.ids[counted]
        tally = Tally(entries.counts[ids], model.lexicon.weights(ids), entries.scores[ids])
        matrices = {
            name: SomeRows(rows := changed(name), deltas.packed(matrix, rows, dim))
            for name, matrix in deltas.trained_matrices(model.weights).items()
        }
        return News(
            size, new, spell(entries, model.rows.ids[new]), counted, tally, model.counter.ageing(),
            visited, averages.history[visited, 0], averages.boosts[visited], matrices,
        )  # fmt: skip
