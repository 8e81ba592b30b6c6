"""How a model is doing: what the progress line, the metrics and the health check report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Status:
    tokens_read: int = 0
    records_read: int = 0
    records_skipped: int = 0
    vocabulary_size: int = 0
    tokens_per_second: float = 0.0
    loss: float | None = None  # per prediction, on fresh text before it is trained on
    learning_rate: float | None = None
    lag: int | None = None  # records waiting in Kafka
    fraction_done: float | None = None  # of an input whose size is known
    checkpoint_version: int | None = None
    checkpoint_age: float | None = None  # seconds since a checkpoint or a journal entry
    drift: float | None = None  # 1 - frequent words' median cosine between the last two checkpoints
    problem: str | None = None  # why training is unhealthy


def drift_of(manifest: Mapping[str, Any]) -> float | None:
    drift = manifest.get("drift")
    return 1 - drift["median_cosine"] if drift else None


def movers_of(manifest: Mapping[str, Any]) -> list[tuple[str, float]]:
    """The words that moved most between the last two checkpoints, with their cosines."""
    return [(word, cosine) for word, cosine in (manifest.get("drift") or {}).get("movers", ())]
