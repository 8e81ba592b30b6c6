"""The matrices that SGD changes, and the running average of them that is published."""

from collections.abc import Mapping

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.model.layout import SPARE_ROWS, Averages, Matrices, Schedule, row_stride
from streamw2v.settings import Settings

SCHEDULE = Schedule(
    boost=3.0, boost_visits=100.0, thaw_visits=1000.0, recency=3.0, horizon=5e6, least_share=0.1
)
# CBOW gives a word one shared gradient for each window, so it needs the higher rate for longer.
CBOW_SCHEDULE = SCHEDULE._replace(boost=4.0, boost_visits=20_000.0, recency=5.0)
FIRST_SPREAD = 2.0  # a new row is uniform in an interval this wide, over dim
CENTRE_SAMPLE = 1024  # rows
SMALL_VOCABULARY = 2000  # the mean of so few words is partly a topic, and is only partly removed
PRETRAINED_VISITS = 1000  # a vector from a file is treated as this well trained


class Weights:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        capacity, stride = settings.max_vocab, row_stride(settings.dim)

        def matrix(used: bool) -> Array:
            return reserve((capacity + SPARE_ROWS if used else 0, stride), np.float32)

        self.matrices = Matrices(
            matrix(True), matrix(settings.uses_noise), matrix(settings.uses_tree)
        )
        self.averages = Averages(
            vectors=matrix(True),
            norms=reserve(capacity, np.float32),
            history=reserve((capacity, 3), np.int64),
            boosts=reserve(capacity, np.float32),
            fits=reserve((capacity, 6), np.float64),
            changed_at=reserve(capacity, np.int64),
        )
        self.schedule = CBOW_SCHEDULE if settings.architecture == "cbow" else SCHEDULE
        self.centre = np.zeros(stride, np.float32)
        self._by_row = {"inputs": self.matrices.inputs, **self.averages._asdict()}
        if settings.uses_noise:
            self._by_row["outputs"] = self.matrices.outputs

    def start(self, rows: Array, rng: np.random.Generator) -> None:
        """Makes rows ready for new words. Rows never used are zeros, and `clear` the others."""
        dim = self._settings.dim
        uniform = rng.random((len(rows), dim), np.float32)
        self.matrices.inputs[rows, :dim] = (uniform - 0.5) * (FIRST_SPREAD / dim)
        self.averages.boosts[rows] = self.schedule.boost

    def recentre(self, rows: int) -> None:
        """Finds the direction that all rows share. It blurs cosines, so it is not published."""
        if self._settings.architecture == "cbow":  # whose scores it lowers
            return
        sample = self.matrices.inputs[: rows : rows // CENTRE_SAMPLE + 1]
        self.centre = sample.mean(axis=0) * np.float32(rows / (rows + SMALL_VOCABULARY))

    def clear(self, rows: Array | int) -> None:
        for array in self._by_row.values():
            array[rows] = 0

    def adopt(self, rows: Array, vectors: Array) -> None:
        """Starts rows from pretrained vectors, frozen until the outputs begin to fit them."""
        dim, averages = self._settings.dim, self.averages
        self.matrices.inputs[rows, :dim] = averages.vectors[rows, :dim] = vectors
        averages.norms[rows] = np.linalg.norm(vectors, axis=1)
        averages.history[rows, :2], averages.boosts[rows] = PRETRAINED_VISITS, 0

    def move(self, source: int, target: int) -> None:
        for array in self._by_row.values():
            array[target] = array[source]
        self.clear(source)

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, part in self.state(len(state["norms"]), len(state.get("nodes", ()))).items():
            part[:] = state[name]

    def state(self, rows: int, nodes: int) -> dict[str, Array]:
        """What is in use, without the padding."""
        parts = {name: array[:rows] for name, array in self._by_row.items()}
        if self._settings.uses_tree:
            parts["nodes"] = self.matrices.nodes[:nodes]
        for name in parts.keys() & {*Matrices._fields, "vectors"}:
            parts[name] = parts[name][:, : self._settings.dim]
        return parts
