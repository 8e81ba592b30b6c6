"""The matrices that SGD changes, and the running average of them that is published."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from streamw2v.arrays import Array, Float32s, Int32s, UInt64s, as_floats, lengths, reserve
from streamw2v.model.averaging import Averages, Schedule
from streamw2v.model.hot_rows import SPARE_ROWS
from streamw2v.model.layout import row_stride
from streamw2v.model.randomness import random_bits
from streamw2v.native.kernel import compiled
from streamw2v.settings import Settings

SCHEDULE = Schedule(
    boost=3.0, boost_visits=100.0, thaw_visits=1000.0, recency=4.5, horizon=5e6, least_share=0.15
)
SESSION_SCHEDULE = SCHEDULE._replace(recency=3.0)  # `next` gains from steadier rows
# CBOW gives a word one shared gradient for each window, so it needs the higher rate for longer.
CBOW_SCHEDULE = SCHEDULE._replace(boost=4.0, boost_visits=20_000.0, recency=5.0)
CBOW_TREE_SCHEDULE = SCHEDULE._replace(boost=2.5, boost_visits=5000.0, recency=3.0)
FIRST_SPREAD = 2.0  # a new row is uniform in an interval this wide, over dim
CENTRE_SAMPLE = 1024  # rows
SMALL_VOCABULARY = 2000  # the mean of so few words is partly a topic, and is only partly removed
PRETRAINED_VISITS = 1000  # a vector from a file is treated as this well trained
# The share of a row's visits that the journal lacks, from which it may be written, and must be.
WORTH_WRITING, MUST_WRITE = 0.02, 0.2
_JOURNALED = ("history", "vectors", "outputs", "boosts", "changed_at")


class Matrices(NamedTuple):
    """What SGD changes. Each is [capacity + SPARE_ROWS, stride], or empty if it is not used."""

    inputs: Float32s
    outputs: Float32s
    nodes: Float32s  # of the tree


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
            outputs=matrix(settings.uses_noise and settings.sessions),
            norms=reserve(capacity, np.float32),
            history=reserve((capacity, 3), np.int64),
            boosts=reserve(capacity, np.float32),
            fits=reserve((capacity, 6), np.float64),
            changed_at=reserve(capacity, np.int64),
        )
        self.log_odds = reserve(capacity + SPARE_ROWS, np.float32)  # NCE subtracts it from a score
        self.schedule = SESSION_SCHEDULE if settings.sessions else SCHEDULE
        if settings.architecture == "cbow":
            self.schedule = CBOW_SCHEDULE if settings.uses_noise else CBOW_TREE_SCHEDULE
        self.centre: Array = np.zeros(stride, np.float32)
        self.journaled = reserve(capacity, np.int64)  # each row's visits when it was last saved
        self._by_row = {"inputs": self.matrices.inputs, **self.averages._asdict()}
        if len(self.averages.outputs):
            self._by_row["trained_outputs"] = self.matrices.outputs
        elif settings.uses_noise:
            self._by_row["outputs"] = self.matrices.outputs
        else:
            del self._by_row["outputs"]
        self.outputs = self._by_row.get("outputs")  # as they are published

    @property
    def by_row(self) -> Mapping[str, Array]:
        """Every array that has a line for each row, whole."""
        return self._by_row

    def start(self, rows: Array, keys: Array) -> None:
        """Gives cleared or unused rows their first vectors, drawn by their keys and the seed."""
        _start(self.matrices.inputs, rows, keys, self._settings.seed, self._settings.dim)
        self.averages.boosts[rows] = self.schedule.boost

    def recentre(self, rows: int) -> None:
        """Finds the direction that all rows share. It blurs cosines, so it is not published."""
        if self._settings.architecture != "cbow":  # centring lowers CBOW's scores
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

    def state(self, rows: int, nodes: int) -> dict[str, Array]:
        """What is in use, without the padding."""
        parts = {name: array[:rows] for name, array in self._by_row.items()}
        if self._settings.uses_tree:
            parts["nodes"] = self.matrices.nodes[:nodes]
        for name in parts.keys() & {*Matrices._fields, "vectors", "trained_outputs"}:
            parts[name] = parts[name][:, : self._settings.dim]
        return parts | {"centre": self.centre[: self._settings.dim]}

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, part in self.state(len(state["norms"]), len(state.get("nodes", ()))).items():
            part[:] = state[name]

    def most_changed(self, size: int, wanted: int) -> Array:
        """Of the first `size` rows, about `wanted` that have changed most since they were saved."""
        visits = self.averages.history[:size, 1].copy()  # those that the average holds
        rows = np.flatnonzero(visits != self.journaled[:size])
        # A change of sense sets the visits back, and so has a share above 1.
        shares = np.abs(1 - self.journaled[rows] / np.maximum(visits[rows], 1))
        least = np.partition(shares, -wanted - 1)[-wanted - 1] if wanted < len(rows) else 0
        return rows[shares > min(max(least, WORTH_WRITING), MUST_WRITE)].astype(np.int32)

    def take_changes(self, rows: Array) -> dict[str, Array]:
        """Any thread may call this. Input rows are left out, since averages can stand for them."""
        parts = self.state(self._settings.max_vocab, 0)
        changes = {name: parts[name][rows] for name in _JOURNALED if name in parts}
        self.journaled[rows] = changes["history"][:, 1]
        return changes | {"norms": lengths(changes["vectors"]), "trained_rows": rows}

    def drop_changes(self, size: int) -> None:
        self.journaled[:size] = self.averages.history[:size, 1]

    def apply(self, changes: Mapping[str, Array], size: int) -> None:
        rows, parts = changes["trained_rows"], self.state(size, 0)
        for name in parts.keys() & {*_JOURNALED, "norms"}:
            parts[name][rows] = as_floats(changes[name])
        parts["centre"][:] = changes["centre"]
        self.matrices.inputs[rows] = self.averages.vectors[rows] + self.centre
        if len(self.averages.outputs):
            self.matrices.outputs[rows] = self.averages.outputs[rows]


@compiled
def _start(inputs: Float32s, rows: Int32s, keys: UInt64s, seed: int, dim: int) -> None:
    scale = float32(FIRST_SPREAD / dim / 2**16)
    for i in range(len(rows)):
        row, own_seed = inputs[rows[i]], int(int64(keys[i])) ^ seed
        bits = uint64(0)
        for d in range(dim):
            bits = bits >> uint64(16) if d % 4 else random_bits(own_seed, d)
            row[d] = float32(int64(bits & uint64(0xFFFF)) - 2**15) * scale
