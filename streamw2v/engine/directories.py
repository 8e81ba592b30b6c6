"""Saves for a program that holds its model in memory, while others may use the directory."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from streamw2v.engine.engine import Engine
from streamw2v.engine.saver import Saver
from streamw2v.model.progress import Progress
from streamw2v.store.writer import ModelWriter

PathLike = str | os.PathLike[str]


class Directories:
    """Knows what an engine's model was, in each directory that it came from or went to."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[Path, tuple[int, dict[str, Any]]] = {}
        self._running: dict[Path, Saver] = {}

    def note(self, path: PathLike, first_version: int, progress: Progress) -> None:
        self._known[Path(path).resolve()] = _identity(first_version, asdict(progress))

    def save(self, path: PathLike) -> int:
        self._engine.locks.check()
        with self._engine.locks.saving, ExitStack() as stack:
            saver = self._running.get(Path(path).resolve())
            saver = saver or stack.enter_context(self._opened(path, journaling=False))
            return saver.save(even_if_unchanged=True)

    @contextmanager
    def saving_to(self, path: PathLike) -> Iterator[Saver]:
        """A saver for a run, which `save` shares meanwhile."""
        home, stack = Path(path).resolve(), ExitStack()
        with self._engine.locks.saving:
            self._running[home] = stack.enter_context(self._opened(path, journaling=True))
        try:
            yield self._running[home]
        finally:
            with self._engine.locks.saving, stack:
                del self._running[home]

    @contextmanager
    def _opened(self, path: PathLike, journaling: bool) -> Iterator[Saver]:
        home, previous = Path(path).resolve(), None
        if Path(path).is_file() and not home.stat().st_size:  # a name that tempfile has reserved
            Path(path).unlink()
        with ModelWriter(path) as writer:
            if writer.has_model and home in self._known:
                previous = writer.directory.open(
                    ["words", "counts", "vectors", "norms", "forgotten"]
                )
                # What was forgotten there stays out, even if that model has trained on since.
                forgotten = previous.arrays["forgotten"]
                if len(keys := np.setdiff1d(forgotten, self._engine.model.lexicon.forgotten)):
                    self._engine.forget([], keys)
                there = _identity(previous.manifest["first_version"], previous.manifest["progress"])
                previous = previous if there == self._known[home] else None
            if previous:
                writer.go_on_from(previous)
            writer.fresh = writer.has_model and not previous
            saver = Saver(self._engine, writer, previous, journaling)
            try:
                yield saver
            finally:
                if saver.version:
                    self._known[home] = _identity(writer.first_version, saver.manifest["progress"])


def _identity(first_version: int, progress: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """`forget` changes none of this, and training does."""
    return first_version, {
        name: progress[name] for name in ("tokens_read", "tokens_trained", "loss")
    }
