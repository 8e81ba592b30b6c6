"""A change set: what a model has learned since some moment, by keys and rows.

Words, counts and the replay buffer are complete. Vectors are not, since a second of training
touches most of them: a set holds those that have changed most. Every value is absolute, so a set
may be applied to a state from any moment in the span that it covers.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, as_floats, shortened
from streamw2v.model.model import Model
from streamw2v.model.session_table import mark_ids

NUMBERS_AT_ONCE = 200_000  # of one matrix


class Counted(NamedTuple):
    """The part of a change set that must come from one instant."""

    arrays: dict[str, Array]
    rows: int
    generation: int


def take_counts(model: Model) -> Counted:
    """Call this between blocks. It is quick, and training goes on."""
    arrays = model.rows.take_changes()
    model.weights.journaled[arrays["new_rows"]] = 0
    arrays |= model.replay.take_changes()
    also = model.rows.ids[arrays["new_rows"]]
    if model.sessions:  # whose history may have been counted long ago
        arrays |= model.sessions.take_changes()
        is_named = np.zeros(len(model.lexicon), np.uint8)
        for ids in (also, arrays["replay"], arrays["session_items"].reshape(-1)):
            mark_ids(ids, is_named)
        also = np.flatnonzero(is_named)
    arrays |= model.counter.take_changes(also)
    arrays |= model.rows.count_changes(arrays["token_ids"])
    return Counted(arrays, len(model.rows), model.rows.generation)


def change_sets(model: Model, counted: Counted, wanted: int) -> Iterator[dict[str, Array]]:
    """The counts, then about `wanted` rows and all that have changed much. This needs no lock.

    Rows come a few at a time, so that they never take much memory. If they are more than were
    wanted, the model is changing fast: they are then rounded to three digits, and have their
    input rows, behind which the averages lag too far to stand for them.
    """
    counts = counted.arrays | model.counter.take_pair_changes() | model.repeats.take_changes()
    rows = model.weights.most_changed(counted.rows, wanted)
    step = max(1, NUMBERS_AT_ONCE // model.settings.dim)
    for start in range(0, max(len(rows), 1), step):
        trained = model.weights.take_changes(some := rows[start : start + step])
        if len(rows) > wanted:
            trained["inputs"] = model.weights.state(counted.rows, 0)["inputs"][some]
        sound = model.rows.changed_in[some] <= counted.generation  # same owner
        for name in (matrices := trained.keys() & {"vectors", "outputs", "inputs"}):
            sound &= np.isfinite(np.vecdot(trained[name], trained[name]))
        if not sound.all():
            trained = {name: array[sound] for name, array in trained.items()}
        if len(rows) > wanted:
            trained |= {name: shortened(trained[name]) for name in matrices}
        yield counts | trained | {"centre": model.weights.centre[: model.settings.dim]}
        counts = {}


def drop_changes(model: Model) -> None:
    """The next set starts from here. Call this between blocks."""
    for part in (model.rows, model.counter, model.replay, model.repeats.sketch):
        part.drop_changes()
    model.weights.drop_changes(len(model.rows))
    if model.sessions:
        model.sessions.drop_changes()
    model.moved = {}


def apply_changes(model: Model, changes: Mapping[str, Array]) -> None:
    """Nothing may be training."""
    if "new_rows" in changes:
        _apply_counts(model, changes)
    model.weights.apply(changes, len(model.rows))
    if "inputs" in changes:
        inputs = model.weights.state(len(model.rows), 0)["inputs"]
        inputs[changes["trained_rows"]] = as_floats(changes["inputs"])


def _apply_counts(model: Model, changes: Mapping[str, Array]) -> None:
    model.upkeep()
    new_ids = model.counter.apply(changes)
    if model.sessions:
        model.sessions.apply(changes, new_ids)
    if model.settings.replay:
        written = model.replay.written
        model.replay.apply(changes, new_ids, model.lexicon.entries)
        added = model.replay.written - written
        model.to_retrain = min(model.to_retrain + added, len(model.replay.ids))
    owners = model.lexicon.add_words(changes["words"])
    model.assign(changes["new_rows"], owners, changes["admitted_at"])
    model.repeats.apply(changes)
