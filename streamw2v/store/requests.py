"""Requests to forget. Each is a file, served by whoever holds the directory's lock."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from streamw2v.arrays import Array
from streamw2v.store import layout
from streamw2v.store.owner import Owner

USER = "\0"


def leave_request(directory: Path, words: Iterable[str], users: Iterable[int] = ()) -> Path:
    """`users` are hashed session keys. Each has a line that starts with a null byte."""
    folder, owner = directory / layout.REQUESTS, Owner(directory)
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / os.urandom(8).hex()
    lines = [word.replace("\n", " ").replace(USER, " ") for word in words]
    lines += [f"{USER}{user}" for user in users]
    draft.write_text("\n".join(lines), "utf-8", "replace")
    owner.give([folder, draft])
    return draft.rename(draft.with_suffix(".forget"))


def pending_requests(directory: Path) -> list[Path]:
    folder = directory / layout.REQUESTS  # seldom there, and a run asks ten times a second
    is_there = os.path.isdir(folder)  # noqa: PTH112 (on 3.13 a Path's raises if the disk fails)
    return sorted(folder.glob("*.forget")) if is_there else []


def words_in(requests: Iterable[Path]) -> list[str]:
    return [line for line in _lines(requests) if not line.startswith(USER)]


def users_in(requests: Iterable[Path]) -> Array:
    users = [int(line[1:]) for line in _lines(requests) if line.startswith(USER)]
    return np.array(users, np.uint64)


def _lines(requests: Iterable[Path]) -> list[str]:
    return [line for request in requests for line in request.read_text("utf-8").split("\n")]
