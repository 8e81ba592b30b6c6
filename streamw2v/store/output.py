"""Writes files atomically, and formats vectors as text."""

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
STDOUT = ("-", "/dev/stdout")


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is standard output, a pipe or a device, which cannot be replaced."""
    return str(path) in STDOUT or (Path(path).exists() and not Path(path).is_file())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. `-` is standard output.

    It is compressed if its name says so, since that is how other programs will read it.
    """
    if str(path) in STDOUT:
        yield sys.stdout.buffer
        return
    try:
        if is_stream(path):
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
def replacing_seekable(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """As `replacing`, for a writer that goes back. A stream is sent from a temporary file."""
    from tempfile import TemporaryFile

    with replacing(path) as file:
        if is_stream(path) or Path(path).suffix in COMPRESSED:
            with TemporaryFile() as whole:
                yield whole
                whole.seek(0)
                shutil.copyfileobj(whole, file)
        else:
            yield file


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
    """Each row in the fewest digits that read back as the same float32, a byte apart."""
    import orjson  # unlike json and msgspec, it prints a float32 array directly

    if not len(matrix):
        return []
    text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[2:-2].translate(bytes.maketrans(b",", separator)).split(b"]" + separator + b"[")
