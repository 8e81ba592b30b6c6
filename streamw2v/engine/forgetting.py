"""`forget` on a directory, whether or not a trainer is running."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from streamw2v.engine.saver import Saver
from streamw2v.errors import Streamw2vError
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.requests import leave_request
from streamw2v.store.writer import ModelBusyError, ModelWriter

PATIENCE = 300  # seconds


def forget_in(
    path: str | os.PathLike[str], words: Iterable[str], users: Iterable[int] = ()
) -> None:
    """Returns once the words, and the users' open sessions, are gone."""
    directory = ModelDirectory(path)
    if not directory.versions():
        with suppress(ModelBusyError):  # a trainer that has not saved yet
            with ModelWriter(path):
                pass
            directory.open(names=())  # says that there is no model
    request = leave_request(directory.path, words, users)
    deadline = time.monotonic() + PATIENCE
    while request.exists():
        with suppress(ModelBusyError), ModelWriter(path) as writer:
            Saver.resume(writer, {}, threads=1).save()
        if time.monotonic() > deadline:
            raise Streamw2vError(
                f"The trainer of {path} has not confirmed in {PATIENCE} s; "
                "the request stands, so look in its log for what keeps it from saving."
            )
        time.sleep(0.05)
