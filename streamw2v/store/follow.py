"""Watches a model directory for new checkpoints."""

import logging
import os
import threading
from collections.abc import Collection, Iterator

from streamw2v.errors import Streamw2vError
from streamw2v.store.reader import Checkpoint, ModelDirectory, NoModelError

POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


def follow(
    directory: ModelDirectory | str | os.PathLike[str],
    names: Collection[str] | None = None,
    stop: threading.Event | None = None,
) -> Iterator[Checkpoint]:
    """Yield the newest checkpoint, then the newest again whenever it changes, until `stop`.

    It waits for a model that is not there yet. A model that cannot be read is an error at the
    start; later it is reported, and the wait goes on.
    """
    if not isinstance(directory, ModelDirectory):
        directory = ModelDirectory(directory)
    stop = stop or threading.Event()
    tried: object = ()
    yielded = None
    while not stop.is_set():
        newest = _newest(directory)
        if newest == tried:
            stop.wait(POLL_SECONDS)
            continue
        tried = newest
        try:
            checkpoint = directory.open(names)
        except NoModelError:
            log.info("Waiting for a checkpoint in %s.", directory.path)
        except (Streamw2vError, OSError) as error:
            if yielded is None:
                raise
            log.warning("Waiting for the next checkpoint: %s", error)
        else:
            if (checkpoint.version, checkpoint.saved_at) != yielded:
                yielded = checkpoint.version, checkpoint.saved_at
                yield checkpoint


def _newest(directory: ModelDirectory) -> tuple[int, int] | None:
    """The time tells apart the same version of a model that was deleted and made again."""
    while versions := directory.versions():
        try:
            return versions[-1], directory.folder(versions[-1]).lstat().st_mtime_ns
        except FileNotFoundError:
            continue
    return None
