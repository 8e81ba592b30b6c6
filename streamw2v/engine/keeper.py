"""Saves a model into its directory, and knows what was last saved."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

from streamw2v.engine.drift import Landmarks
from streamw2v.engine.snapshot import restore_model, take_snapshot
from streamw2v.model.model import Model
from streamw2v.settings import Settings
from streamw2v.store.reader import Checkpoint
from streamw2v.store.writer import ModelWriter


class Keeper:
    """`previous` is the directory's checkpoint that the model comes from."""

    def __init__(self, writer: ModelWriter, model: Model, previous: Checkpoint | None) -> None:
        self.writer, self.model = writer, model
        self.version: int | None = None
        self.saved_at: float | None = None
        self.drift: dict[str, Any] | None = None
        self.positions: Mapping[str, Any] = {}
        self._landmarks: Landmarks | None = None
        self._changes: int | None = None
        self._forgotten = 0
        if previous:
            self._remember(previous.version, previous.manifest, Landmarks(previous.arrays))
            self.saved_at, self._forgotten = previous.saved_at, len(previous.arrays["forgotten"])

    @classmethod
    def open(cls, writer: ModelWriter, options: Mapping[str, Any]) -> Self:
        """Over the directory's model, or a new one."""
        checkpoint = writer.resume()
        if checkpoint is None:
            return cls(writer, Model(Settings.of(options)), None)
        keeper = cls(writer, restore_model(checkpoint, options), checkpoint)
        if keeper.model.settings == Settings.of(checkpoint.manifest["settings"]):
            keeper._changes = keeper.model.changes
        return keeper

    @property
    def unsaved(self) -> bool:
        return self._changes != self.model.changes

    def save(self, discard_older: bool = False) -> int:
        """Returns the new version. If words were forgotten, older checkpoints go."""
        with ExitStack() as pause:
            snapshot = take_snapshot(self.model, pause)
            landmarks = Landmarks(snapshot.arrays)
            manifest = snapshot.manifest | {"drift": landmarks.drift_since(self._landmarks)}
            version = self.writer.save(manifest, snapshot.arrays, release=pause.close)
        self._remember(version, manifest, landmarks)
        self.saved_at, self._changes = time.time(), snapshot.changes
        forgotten = len(snapshot.arrays["forgotten"])
        if discard_older or forgotten > self._forgotten:
            self.writer.discard_older()
            self._forgotten = forgotten
        return version

    def _remember(self, version: int, manifest: Mapping[str, Any], landmarks: Landmarks) -> None:
        self.version, self._landmarks = version, landmarks
        self.drift, self.positions = manifest["drift"], manifest["positions"]
