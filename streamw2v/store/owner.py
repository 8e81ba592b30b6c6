"""Keeps a model its owner's when root writes to it, as under `sudo streamw2v forget`."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from streamw2v.store import layout


class Owner:
    """Whoever owns the directory's newest checkpoint, or else the directory."""

    def __init__(self, directory: Path) -> None:
        self._like: os.stat_result | None = None
        if os.geteuid() == 0:
            newest = layout.numbers(directory, layout.CHECKPOINT)[-1:]
            for path in (
                directory,
                *(layout.numbered(directory, layout.CHECKPOINT, v) for v in newest),
            ):
                with suppress(FileNotFoundError):
                    self._like = path.stat()

    def give(self, paths: Iterable[Path], public: bool = False) -> None:
        """`public` ones also get the owner's permissions, whatever root's umask is."""
        if self._like is None or self._like.st_uid == 0:
            return
        for path in paths:
            os.chown(path, self._like.st_uid, self._like.st_gid, follow_symlinks=False)
            if public and not path.is_symlink():
                path.chmod(stat.S_IMODE(self._like.st_mode) & (0o7777 if path.is_dir() else 0o666))
