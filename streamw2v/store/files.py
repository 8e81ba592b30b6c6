"""The two kinds of file in a checkpoint, each written with a checksum and read against it."""

import io
import math
import mmap
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack
import numpy as np
import xxhash

CHUNK_BYTES = 1 << 20  # stays in the cache between being hashed and being written
CHECKSUM_LENGTH = 16


class DamagedError(Exception):
    """A checkpoint's file is not what was written."""


class _MappedFile(mmap.mmap):
    """Unlike other memory, it loses nothing when its pages are released."""


class Streamed(NamedTuple):
    """An array that is read a few rows at a time, as it is written."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[slice], np.ndarray]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def write_array(path: Path, array: np.ndarray | Streamed, private: bool) -> str:
    """Write a .npy file, and return its checksum. `array` may be strided."""
    return _write(path, _npy_chunks(array), private)


def read_array(path: Path, checksum: str) -> np.ndarray:
    """A read-only map of the file, which stays valid after the file is deleted."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            raise DamagedError(f"{path.name} is empty")
        mapped = _MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
        if xxhash.xxh3_64_hexdigest(mapped) != checksum:
            raise DamagedError(f"{path.name} fails its checksum")
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        return np.frombuffer(mapped, dtype, math.prod(shape), file.tell()).reshape(shape)


def is_intact(path: Path, checksum: str) -> bool:
    """Unlike `read_array`, this holds none of the file in memory."""
    found = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK_BYTES):
            found.update(chunk)
    return found.hexdigest() == checksum


def release_pages(array: np.ndarray) -> None:
    """Takes what was read of a mapped file out of this process's memory. It can be read again."""
    base: Any = array
    while isinstance(base, np.ndarray | memoryview):
        base = base.base if isinstance(base, np.ndarray) else base.obj
    if isinstance(base, _MappedFile):
        base.madvise(mmap.MADV_DONTNEED)


def write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    """One msgpack map, whose last value is the checksum of all the bytes before it."""
    fields = {key: value for key, value in manifest.items() if key != "checksum"}
    body = pack({**fields, "checksum": "0" * CHECKSUM_LENGTH})[:-CHECKSUM_LENGTH]
    _write(path, [body, xxhash.xxh3_64_hexdigest(body).encode()], private=False)


def read_manifest(path: Path) -> dict[str, Any]:
    data = path.read_bytes()
    if xxhash.xxh3_64_hexdigest(data[:-CHECKSUM_LENGTH]).encode() != data[-CHECKSUM_LENGTH:]:
        raise DamagedError(f"{path.name} fails its checksum")
    return dict(unpack(data))


def pack(value: object) -> bytes:
    """As msgpack, with numpy's numbers, and file names that are not UTF-8."""
    return bytes(
        msgpack.packb(value, default=lambda n: n.tolist(), unicode_errors="surrogateescape")
    )


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, strict_map_key=False, unicode_errors="surrogateescape")


def create(path: Path, private: bool, flags: int = os.O_EXCL) -> BinaryIO:
    """Opens a file for writing. Only its owner can read a private one."""
    mode = 0o600 if private else 0o666
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | flags, mode), "wb")


def npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    about = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, about)
    return header.getvalue()


def _npy_chunks(array: np.ndarray | Streamed) -> Iterator[bytes | memoryview]:
    yield npy_header(array.dtype, array.shape)
    if array.nbytes:
        read = array.read if isinstance(array, Streamed) else np.atleast_1d(array).__getitem__
        rows = array.shape[0] if array.shape else 1
        step = max(1, CHUNK_BYTES * rows // array.nbytes)
        for start in range(0, rows, step):
            yield read(slice(start, start + step)).ravel().view(np.uint8).data


def _write(path: Path, chunks: Iterable[bytes | memoryview], private: bool) -> str:
    checksum = xxhash.xxh3_64()
    with create(path, private) as file:
        for chunk in chunks:
            checksum.update(chunk)
            file.write(chunk)
            _start_flushing(file, len(chunk), keep_cached=not private)
    return checksum.hexdigest()


def _start_flushing(file: BinaryIO, length: int, keep_cached: bool) -> None:
    """Has the disk work on the last `length` bytes while the next are being made.

    Without `keep_cached`, what it has finished leaves the cache, whose memory is then used again.
    """
    if sys.platform == "linux" and length >= CHUNK_BYTES // 2:
        start = file.tell() - length if keep_cached else 0
        os.posix_fadvise(file.fileno(), start, file.tell() - start, os.POSIX_FADV_DONTNEED)
