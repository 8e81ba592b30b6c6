"""A change set: what a model has learned since some moment, by keys and rows.

Words, counts and the replay buffer are complete. Vectors are not, since a second of training
touches most of them: a set holds those that have changed most. Every value is absolute, so a set
may be applied to a state from any moment in the span that it covers.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.model import Model


class Counted(NamedTuple):
    """The part of a change set that must come from one instant."""

    arrays: dict[str, Array]
    rows: int
    generation: int


def take_counts(model: Model) -> Counted:
    """Call this between blocks. It is quick, and training goes on."""
    arrays = model.rows.take_changes()
    model.weights.journaled[arrays["new_rows"]] = 0
    arrays |= model.counter.take_changes(also=model.rows.ids[arrays["new_rows"]])
    arrays |= model.rows.count_changes(arrays["token_ids"]) | model.replay.take_changes()
    return Counted(arrays, len(model.rows), model.rows.generation)


def with_vectors(model: Model, counted: Counted, wanted: int) -> dict[str, Array]:
    """The whole set, with about `wanted` rows and all that are mostly new. It needs no lock."""
    trained = model.weights.take_changes(counted.rows, wanted)
    sound = model.rows.changed_in[trained["trained_rows"]] <= counted.generation  # the same owner
    sound &= np.isfinite(trained["norms"])
    if "outputs" in trained:
        sound &= np.isfinite(np.vecdot(trained["outputs"], trained["outputs"]))
    if not sound.all():
        trained = {name: array[sound] for name, array in trained.items()}
    sketches = model.counter.take_pair_changes() | model.repeats.take_changes()
    return counted.arrays | trained | sketches | {"centre": model.weights.centre}


def drop_changes(model: Model) -> None:
    """The next set starts from here. Call this between blocks."""
    for part in (model.rows, model.counter, model.replay, model.repeats.sketch):
        part.drop_changes()
    model.weights.drop_changes(len(model.rows))
    model.moved = {}


def apply_changes(model: Model, changes: Mapping[str, Array]) -> None:
    """Nothing may be training."""
    model.upkeep()
    new_ids = model.counter.apply(changes)
    if model.settings.replay:
        written = model.replay.written
        model.replay.apply(changes, new_ids, model.lexicon.entries)
        added = model.replay.written - written
        model.to_retrain = min(model.to_retrain + added, len(model.replay.ids))
    owners = model.lexicon.add_words(changes["words"])
    model.assign(changes["new_rows"], owners, changes["admitted_at"])
    model.weights.apply(changes, len(model.rows))
    model.repeats.apply(changes)
