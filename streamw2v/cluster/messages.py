"""What a worker and the driver tell each other in a round.

Each has its own ids and rows, so a token travels as its key. Vectors travel as bfloat16.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamw2v.arrays import Array
from streamw2v.model.sessions import Exported


class Tally(NamedTuple):
    """Counts, or what was added to them, for some tokens."""

    counts: Array
    weights: Array
    scores: Array  # of phrases


class SomeRows(NamedTuple):
    """A part of one matrix."""

    places: Array
    values: Array


class Update(NamedTuple):
    """What a worker has read and learned since its last update. It holds no text."""

    progress: dict[str, int]  # what was added to each counter
    loss: float | None
    positions: dict[str, Any]
    keys: Array
    tally: Tally  # added, for each of `keys`
    replay: Array  # the new text, as places in `keys`
    replay_start: int  # where it stands in the worker's buffer
    pairs: tuple[Array, Array] | None  # keys of pairs, and what was added to their counts
    sessions: Exported | None  # the open ones that have had an event
    row_keys: Array  # the words whose rows have changed
    visits: Array  # added, for each of `row_keys`; or all of them, after a change of sense
    boosts: Array  # likewise
    has_new_sense: Array
    changes: Mapping[str, SomeRows]  # to each matrix that SGD trains, by places in `row_keys`
    averages: Mapping[str, SomeRows]  # the worker's own running averages, likewise


class News(NamedTuple):
    """How the driver's model has changed since some round, by the driver's rows."""

    size: int  # of the vocabulary
    new_rows: Array
    words: Array  # that have those now, one on each line
    counted_rows: Array
    tally: Tally
    ageing: dict[str, Array]
    visited_rows: Array
    visits: Array
    boosts: Array
    matrices: Mapping[str, SomeRows]
