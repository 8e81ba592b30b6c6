"""What the serial stage hands to a training thread."""

from typing import NamedTuple

from streamw2v.arrays import Array
from streamw2v.model.entries import Entries
from streamw2v.model.replay import Excerpts
from streamw2v.model.tables import Tables


class Plan(NamedTuple):
    """A mini-batch, in as little as it takes for any thread to put it together."""

    ids: Array
    is_new: bool  # they were never trained on
    excerpts: Excerpts
    entries: Entries
    rows: int
    tables: Tables | None  # or None if the thread is to build them anew
    rate: float
    seed: int
    now: int  # tokens kept
    replays: bool  # the stream is trained with replay
