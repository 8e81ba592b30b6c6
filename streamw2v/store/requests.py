"""Requests to forget words. Each is a file, served by whoever holds the directory's lock."""

import os
from collections.abc import Iterable
from pathlib import Path

from streamw2v.store import layout
from streamw2v.store.owner import Owner


def leave_request(directory: Path, words: Iterable[str]) -> Path:
    folder, owner = directory / layout.REQUESTS, Owner(directory)
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / os.urandom(8).hex()
    draft.write_text("\n".join(word.replace("\n", " ") for word in words), "utf-8", "replace")
    owner.give([folder, draft])
    return draft.rename(draft.with_suffix(".forget"))


def pending_requests(directory: Path) -> list[Path]:
    return sorted((directory / layout.REQUESTS).glob("*.forget"))


def words_in(requests: Iterable[Path]) -> list[str]:
    return [word for request in requests for word in request.read_text("utf-8").split("\n")]
