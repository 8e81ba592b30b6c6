"""`forget` on a directory. A request is a file, served by whoever holds the directory's lock."""

import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from streamw2v.engine.keeper import Keeper
from streamw2v.errors import Streamw2vError
from streamw2v.settings import Settings
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.writer import ModelBusyError, ModelWriter
from streamw2v.text.tokenizer import Tokenizer, is_class_token, ready_token

REQUESTS = "requests"
PATIENCE = 300  # seconds

log = logging.getLogger(__name__)


def spellings(words: Iterable[str], settings: Settings) -> list[str]:
    """Each word as it is given, and as the tokenizer reads it."""
    tokenizer, found = Tokenizer(settings), []
    for word in words:
        found.append(ready_token(word))
        if not any(map(is_class_token, tokens := tokenizer.split(word))):
            found.append("_".join(tokens))
    return [word for word in dict.fromkeys(found) if word]


def pending_requests(directory: ModelDirectory) -> list[Path]:
    return sorted((directory.path / REQUESTS).glob("*.forget"))


def serve_requests(keeper: Keeper) -> None:
    """A request goes only once no checkpoint holds its words, so a crash cannot lose it."""
    if not (requests := pending_requests(keeper.writer.directory)):
        return
    words = [word for request in requests for word in request.read_text("utf-8").split("\n")]
    with keeper.model.gate.turn:
        known = keeper.model.forget(spellings(words, keeper.model.settings))
    keeper.save(discard_older=True)
    for request in requests:
        request.unlink()
    log.info("Words and phrases forgotten: %d.", len(known))


def forget_in(path: str | os.PathLike[str], words: Iterable[str]) -> None:
    """Returns once the words are gone, whether or not a trainer is running."""
    directory = ModelDirectory(path)
    if not directory.versions():
        with suppress(ModelBusyError):  # a trainer that has not saved yet
            with ModelWriter(path):
                pass
            directory.open(names=())  # says that there is no model
    request = _leave_request(directory.path / REQUESTS, words)
    deadline = time.monotonic() + PATIENCE
    while request.exists():
        with suppress(ModelBusyError), ModelWriter(path) as writer:
            serve_requests(Keeper.open(writer, {}))
        if time.monotonic() > deadline:
            raise Streamw2vError(
                f"The trainer of {path} has not confirmed in {PATIENCE} s; "
                "the request stands, so look in its log for what keeps it from saving."
            )
        time.sleep(0.05)


def _leave_request(folder: Path, words: Iterable[str]) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / os.urandom(8).hex()
    draft.write_text("\n".join(word.replace("\n", " ") for word in words), "utf-8", "replace")
    if os.geteuid() == 0:  # the trainer may run as another user
        owner = folder.parent.stat()
        for made in (folder, draft):
            os.chown(made, owner.st_uid, owner.st_gid)
    return draft.rename(draft.with_suffix(".forget"))
