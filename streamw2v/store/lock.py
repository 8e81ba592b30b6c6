"""One writer to a model directory. The system drops the lock when its process dies."""

import fcntl  # the filelock package would add 40 ms to every start
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamw2v.errors import Streamw2vError
from streamw2v.store import layout


class ModelBusyError(Streamw2vError):
    """Another trainer has the directory."""


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Make the directory if need be, and leave nothing behind if nothing was put in it."""
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / layout.LOCK
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file between our opening and locking it.
            is_ours = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise ModelBusyError(
                f"Another trainer is using {directory}; stop it, or choose another --model."
            )
        try:
            yield
        finally:
            with suppress(OSError):
                if list(directory.iterdir()) == [path]:
                    path.unlink()
                    if is_new:
                        directory.rmdir()
            fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a forked child has the file
