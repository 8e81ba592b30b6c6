"""A model that threads train, query and save at the same time."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamw2v.arrays import Array
from streamw2v.engine.locks import Locks
from streamw2v.model.hot_rows import MOST_THREADS
from streamw2v.model.model import Model
from streamw2v.model.worker import Worker
from streamw2v.settings import Settings
from streamw2v.text.phrases import JOINER

if TYPE_CHECKING:
    from streamw2v.engine.live_view import LiveView


class Engine:
    """The command, the Python API and the C toolkit's programs each train through one of these."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.model = model
        self.locks = locks = Locks()
        self._view: LiveView | None = None
        self._version: int | None = None
        self.is_sound = True  # until counting fails halfway through a block
        self.is_training = False
        numbers = range(min(threads or usable_cores(), MOST_THREADS))
        self.workers = [Worker(model, number, lambda: locks.training) for number in numbers]

    @property
    def view(self) -> "LiveView":
        """Made on first use, since the modules of queries would slow every start."""
        if not self._view:
            from streamw2v.engine.live_view import LiveView

            with self.locks.view:
                self._view = self._view or LiveView(self.model, self.locks)
                self._view.version = self._version
        return self._view

    def note_version(self, version: int | None) -> None:
        """Of the last checkpoint, which answers report."""
        self._version = version
        if self._view:
            self._view.version = version

    def expire_view(self) -> None:
        if self._view:
            self._view.expire()

    def forget(self, words: Iterable[str], keys: Array | None = None) -> int:
        """Removes words, and the tokens with `keys`, for good. Returns how many it knew."""
        forms = spellings(words, self.model.settings)
        with self.locks.exclusively():
            known = self.model.forget(forms, keys)
        self.expire_view()
        return known


def spellings(words: Iterable[str], settings: Settings) -> list[str]:
    """Each word as it is given, and as the tokenizer reads it."""
    from streamw2v.text.tokenizer import Tokenizer, is_class_token, ready_token

    tokenizer, found = Tokenizer(settings), []
    for word in words:
        found.append(ready_token(word))
        if not any(map(is_class_token, tokens := tokenizer.split(word))):
            found.append(JOINER.join(tokens))
    return [word for word in dict.fromkeys(found) if word]


def usable_cores() -> int:
    """Those that the process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, math.ceil(quota / period))
    return cores or 1
