"""What every export needs: files that appear whole, and numbers as text."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamw2v.errors import Streamw2vError

BATCH_NUMBERS = 1 << 17
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. `-` is standard output.

    It is compressed if its name says so, since that is how other programs will read it.
    """
    if str(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        return
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device
            with Path(path).open("wb") as device:
                yield device
        else:
            with (
                _renamed_when_complete(Path(path).resolve()) as file,
                _compressing(file, Path(path).suffix) as compressed,
            ):
                yield compressed
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Streamw2vError(
            f"Cannot write {path} ({error.strerror}); choose another path, or free some space."
        ) from error


@contextmanager
def _renamed_when_complete(target: Path) -> Iterator[BinaryIO]:
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _compressing(file: BinaryIO, suffix: str) -> AbstractContextManager[BinaryIO]:
    if suffix not in COMPRESSED:
        return nullcontext(file)
    from xopen import xopen

    return xopen(file, "wb", threads=0, format=suffix[1:])


def batches(matrix: np.ndarray, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """The matrix, or its `rows`, in contiguous float32 pieces, so that no whole copy is made."""
    step = max(1, BATCH_NUMBERS // matrix.shape[1])
    for start in range(0, len(matrix if rows is None else rows), step):
        part = slice(start, start + step)
        yield np.ascontiguousarray(matrix[part if rows is None else rows[part]], "<f4")


def number_lines(matrix: np.ndarray, separator: bytes) -> list[bytes]:
    """Each row in the fewest digits that read back as the same float32."""
    import orjson  # formats floats many times faster than numpy does

    if not len(matrix):
        return []
    text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[2:-2].replace(b",", separator).split(b"]" + separator + b"[")
