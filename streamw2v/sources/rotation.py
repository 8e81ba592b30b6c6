"""The names that log rotation gives to a file's older generations."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from streamw2v.errors import Streamw2vError
from streamw2v.sources.reading import FileReader

_ARCHIVE = re.compile(r"\.(?:gz|bz2|xz|zst)$")
_DATE = r"\d{4}-?\d\d-?\d\d[\d._T-]*"
_GENERATION = re.compile(rf"(?<=.)(?:\.\d+|\.old|[._-]{_DATE})$|(?<=.)[._-]{_DATE}(?=\.\w+$)")


def is_archive(path: str) -> bool:
    return bool(_ARCHIVE.search(path))


@lru_cache(maxsize=1 << 16)
def live_name(path: str) -> str:
    """`app.log` for itself, `app.log.1`, `app.log-20240131.gz` and `app-2024-01-31.log`."""
    return _GENERATION.sub("", _ARCHIVE.sub("", Path(path).name), count=1)


def live_path(path: str) -> str:
    return str(Path(path).with_name(live_name(path)))


def is_rotated(path: str) -> bool:
    return live_name(path) != Path(path).name


def generations(path: str) -> list[str]:
    """The files beside `path` that have the same live name."""
    with suppress(OSError):
        files = map(str, Path(path).parent.iterdir())
        return sorted(file for file in files if live_name(file) == live_name(path))
    return []


def was_copied_from(copy: str, original: str) -> bool:
    """Whether rotation makes a file of the first name out of one of the second."""
    return copy != original and (
        _ARCHIVE.sub("", copy) == original or live_name(copy) == Path(original).name
    )


def original_of(path: str, is_input: Callable[[str], bool]) -> FileReader | None:
    """A closed reader of the input that this is a rotated copy of, if it still has the same lines.

    That is so while logrotate compresses a file, or copies one that it is about to truncate.
    """
    if not is_rotated(path):
        return None
    above_olddir = os.path.normpath(Path(path).parent / os.pardir / live_name(path))
    for original in _ARCHIVE.sub("", path), live_path(path), above_olddir:
        if original != path and is_input(original) and Path(original).is_file():
            with suppress(OSError, Streamw2vError), FileReader(original) as whole:
                if _is_start_of(path, whole):
                    return whole
    return None


def _is_start_of(path: str, whole: FileReader) -> bool:
    # An archive that is still being written ends in an error.
    with suppress(Streamw2vError), FileReader(path) as start:
        if start.identity == whole.identity:
            return False
        while chunk := start.read():
            try:
                if chunk != whole.read_fully(len(chunk)):
                    return False
            except Streamw2vError:
                return False
    return True
