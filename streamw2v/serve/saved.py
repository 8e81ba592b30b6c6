"""What `serve` answers from: the newest checkpoint of a directory that a trainer may be writing."""

import logging
import time
from contextlib import AbstractContextManager, nullcontext

from streamw2v.query.vectors import PUBLISHED, Vectors
from streamw2v.status import Status
from streamw2v.store.follow import follow
from streamw2v.store.reader import Checkpoint, ModelDirectory, NoModelError

NO_CHECKPOINT = "The model has no checkpoint yet; wait for the trainer to save one."

log = logging.getLogger(__name__)


class SavedModel:
    """A request keeps the checkpoint it began with, whose maps outlive the pruning of its files."""

    def __init__(self, directory: ModelDirectory) -> None:
        self._checkpoints = follow(directory, PUBLISHED)
        self._current: tuple[Checkpoint, Vectors] | None = None
        if directory.versions():  # before the port opens, so that the first request succeeds
            self._take(next(self._checkpoints))

    def follow_forever(self) -> None:
        for checkpoint in self._checkpoints:
            self._take(checkpoint)

    def reading(self) -> AbstractContextManager[Vectors]:
        if self._current is None:
            raise NoModelError(NO_CHECKPOINT)
        return nullcontext(self._current[1])

    def status(self) -> Status:
        """As of the checkpoint: this process cannot see the trainer."""
        if self._current is None:
            return Status(problem=NO_CHECKPOINT)
        checkpoint = self._current[0]
        drift = checkpoint.manifest["drift"]
        progress = checkpoint.manifest["progress"]
        return Status(
            **{name: value for name, value in progress.items() if hasattr(Status, name)},
            vocabulary_size=checkpoint.manifest["vocabulary_size"],
            checkpoint_version=checkpoint.version,
            checkpoint_age=max(time.time() - checkpoint.saved_at, 0.0),
            drift=1 - drift["median_cosine"] if drift else None,
        )

    def movers(self) -> list[tuple[str, float]]:
        drift = self._current and self._current[0].manifest["drift"]
        return [(word, cosine) for word, cosine in drift["movers"]] if drift else []

    def _take(self, checkpoint: Checkpoint) -> None:
        vectors = Vectors.of(checkpoint)
        len(vectors.index)  # builds it now, and not in some request
        self._current = checkpoint, vectors
        log.info("Answering from checkpoint %d.", checkpoint.version)
