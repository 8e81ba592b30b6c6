"""Watches a model directory for new checkpoints and journal entries."""

import logging
import os
import threading
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from streamw2v.errors import Streamw2vError
from streamw2v.store import journal
from streamw2v.store.reader import Checkpoint, ModelDirectory, NoModelError

POLL_SECONDS = 0.1
# After each change it rests nine times as long as that took, up to so many seconds.
LONGEST_REST = 4.0
SAME_WORDS_EVERY = 60.0  # seconds

log = logging.getLogger(__name__)


class _Files(NamedTuple):
    """What the directory holds. The time tells apart a model that was deleted and made again."""

    checkpoint: tuple[int, int] | None  # the newest one's version and time
    journal: dict[int, int]  # each segment's size

    def extend(self, earlier: "_Files") -> bool:
        grown = all(self.journal.get(segment, -1) >= n for segment, n in earlier.journal.items())
        return grown and self.checkpoint == earlier.checkpoint


def follow(
    directory: ModelDirectory | str | os.PathLike[str],
    names: Collection[str] | None = None,
    stop: threading.Event | None = None,
    every_change: bool = False,
) -> Iterator[Checkpoint]:
    """Yield the newest state, then the newest again whenever it changes, until `stop`.

    Unless `every_change`, journal entries that bring no new word are held back for up to a minute,
    for callers that rewrite everything each time.

    It waits for a model that is not there yet. A model that cannot be read is an error at the
    start; later it is reported, and the wait goes on.
    """
    if not isinstance(directory, ModelDirectory):
        directory = ModelDirectory(directory)
    stop = stop or threading.Event()
    tried: _Files | None = None
    newest = given = None
    given_at = 0.0
    while not stop.is_set():
        began = time.monotonic()
        if (files := _files(directory)) != tried:
            extends, tried = tried is not None and files.extend(tried), files
            try:
                newest = directory.advance(newest) if newest and extends else directory.open(names)
            except NoModelError:
                newest = None
                log.info("Waiting for a checkpoint in %s.", directory.path)
            except (Streamw2vError, OSError) as error:
                if given is None:
                    raise
                newest = None
                log.warning("Waiting for the next checkpoint: %s", error)
        if newest and (now := _identity(newest)) != given:
            has_news = given is None or now[:-1] != given[:-1]
            if every_change or has_news or began - given_at >= SAME_WORDS_EVERY:
                given, given_at = now, began
                yield newest
        stop.wait(max(POLL_SECONDS, min(9 * (time.monotonic() - began), LONGEST_REST)))


def _identity(state: Checkpoint) -> tuple[float, ...]:
    return state.version, state.checkpoint_saved_at, state.words_changed_at, state.saved_at


def _files(directory: ModelDirectory) -> _Files:
    while versions := directory.versions():
        try:
            made = directory.folder(versions[-1]).lstat().st_mtime_ns
            sizes = {
                segment: journal.parts(directory.path, segment)[0].stat().st_size
                for segment in journal.segments(directory.path)
            }
            return _Files((versions[-1], made), sizes)
        except FileNotFoundError:
            continue
    return _Files(None, {})
