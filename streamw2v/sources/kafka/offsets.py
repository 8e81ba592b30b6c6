"""Where a partition stands, as it is saved in a checkpoint."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from streamw2v.errors import UsageError
from streamw2v.sources.base import Positions

EARLIEST, LATEST = -2, -1  # what the protocol takes in place of a time
UNKNOWN = -1
PREFIX = "kafka:"
EPOCHS_KEPT = 5


@dataclass(frozen=True)
class Position:
    """The next offset to read, and what identifies the log that it belongs to.

    An unclean election replaces the end of a log, and the offsets there are used again. The
    leader epochs of what was read show where the new log parts from the old one (KIP-320).
    """

    topic_id: str | None
    offset: int = UNKNOWN  # until the partition's leader has said where `start_at` is
    epochs: tuple[tuple[int, int], ...] = ()  # the latest leader epochs, with their first offsets
    start_at: int = EARLIEST

    @property
    def epoch(self) -> int:
        return self.epochs[-1][0] if self.epochs else UNKNOWN

    def advanced(self, offset: int, epochs: Iterable[tuple[int, int]]) -> "Position":
        """After reading up to `offset`. `epochs` may go beyond that."""
        kept = list(self.epochs)
        for epoch, first in epochs:
            if epoch != UNKNOWN and first <= offset and not (kept and kept[-1][0] == epoch):
                kept = [*(entry for entry in kept if entry[0] < epoch), (epoch, first)]
        return Position(self.topic_id, offset, tuple(kept[-EPOCHS_KEPT:]))

    def truncated(self, epoch: int, end: int) -> "Position":
        """What remains in a log where `epoch` ends at `end`, and our later epochs are missing."""
        offset = min(self.offset, end, *(first for later, first in self.epochs if later > epoch))
        kept = tuple(entry for entry in self.epochs if entry[0] <= epoch and entry[1] <= offset)
        return replace(self, offset=offset, epochs=kept or ((epoch, offset),))

    def as_saved(self) -> dict[str, Any]:
        if self.offset == UNKNOWN:
            return {"offset": None, "topic_id": self.topic_id, "from": self.start_at}
        epochs = [list(entry) for entry in self.epochs]
        return {"offset": self.offset, "topic_id": self.topic_id, "epochs": epochs}


def saved_positions(positions: Positions, topics: list[str]) -> dict[tuple[str, int], Position]:
    """By topic and partition number."""
    found = {}
    for key, saved in positions.items():
        topic, _, number = key.removeprefix(PREFIX).rpartition(":")
        if key.startswith(PREFIX) and topic in topics:
            found[topic, int(number)] = Position(
                saved["topic_id"],
                UNKNOWN if saved["offset"] is None else saved["offset"],
                tuple((epoch, first) for epoch, first in saved.get("epochs", ())),
                saved.get("from", EARLIEST),
            )
    return found


def position_key(topic: str, number: int) -> str:
    return f"{PREFIX}{topic}:{number}"


def starting_point(when: str | None) -> int:
    """--from as EARLIEST, LATEST or milliseconds. A time with no zone is in UTC."""
    if when in (None, "earliest", "latest"):
        return LATEST if when == "latest" else EARLIEST
    try:
        moment = datetime.fromisoformat(str(when))
    except ValueError:
        raise UsageError(
            f"--from must be earliest, latest or a time such as 2026-01-31T09:00Z, not {when!r}."
        ) from None
    return max(0, int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000))
