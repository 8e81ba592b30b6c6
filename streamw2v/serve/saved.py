"""What `serve` answers from: what was last saved in a directory that a trainer may be writing."""

import logging
import time
from collections.abc import Callable

from streamw2v.query.vectors import Vectors
from streamw2v.query.vocabulary import PREDICTING, PUBLISHED
from streamw2v.status import Status, drift_of, movers_of
from streamw2v.store.follow import follow
from streamw2v.store.reader import Checkpoint, ModelDirectory, NoModelError

NO_CHECKPOINT = "The model has no checkpoint yet; wait for the trainer to save one."

log = logging.getLogger(__name__)


class SavedModel:
    """A request keeps the state that it began with, even if its files are deleted meanwhile."""

    def __init__(self, directory: ModelDirectory) -> None:
        self._checkpoints = follow(directory, [*PUBLISHED, *PREDICTING], every_change=True)
        self._current: tuple[Checkpoint, Vectors] | None = None
        if directory.versions():  # before the port opens, so that the first request succeeds
            self._take(next(self._checkpoints))

    def follow_forever(self) -> None:
        for checkpoint in self._checkpoints:
            self._take(checkpoint)

    def query[Answer](self, question: Callable[[Vectors], Answer]) -> Answer:
        if self._current is None:
            raise NoModelError(NO_CHECKPOINT)
        return question(self._current[1])

    def status(self) -> Status:
        """As of the last save: this process cannot see the trainer."""
        if self._current is None:
            return Status(problem=NO_CHECKPOINT)
        checkpoint = self._current[0]
        progress = checkpoint.manifest["progress"]
        return Status(
            **{name: value for name, value in progress.items() if hasattr(Status, name)},
            vocabulary_size=checkpoint.manifest["vocabulary_size"],
            checkpoint_version=checkpoint.version,
            checkpoint_age=max(time.time() - checkpoint.saved_at, 0.0),
            drift=drift_of(checkpoint.manifest),
        )

    def movers(self) -> list[tuple[str, float]]:
        return movers_of(self._current[0].manifest) if self._current else []

    def _take(self, checkpoint: Checkpoint) -> None:
        vectors, (before, known) = Vectors.of(checkpoint), self._current or (None, None)
        if before and known:
            vectors.latest_index = known.latest_index
            if before.arrays["words"] is checkpoint.arrays["words"]:
                vectors.index = known.index
                if known.latest_index.is_used:
                    vectors.hashed_words = known.spelling_index.source
        # The indexes are built now, and not in some request.
        len(vectors.index)
        if vectors.latest_index.is_used:
            _ = vectors.spelling_index
        self._current = checkpoint, vectors
        if not before or before.version != checkpoint.version:
            log.info("Answering from checkpoint %d.", checkpoint.version)
