"""Bytes from a pipe or a file: decompressed, with no byte order mark, and converted if need be."""

import codecs
import fcntl
import os
import re
import select
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.base import MARK_UNDECODABLE, SILENCE
from streamw2v.sources.small_file import check_encoding

CHUNK_BYTES = 1 << 18
PIPE_BYTES = 1 << 20  # the most that Linux gives an ordinary user
OPENING_BYTES = 1 << 13
RECENT_BYTES = 1 << 10

Identity = tuple[int, int]  # a file's device and inode, which a rename keeps

_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zstd>\(\xb5/\xfd)"
)
# In these, a line end, a space or a quote is its ASCII byte, and is never part of a character.
_ASCII_SAFE = re.compile(
    r"ascii|iso8859-|cp(125|437|7|8[56]|874|932|949|950)|koi8|mac-(?!arabic|farsi)|tis-620"
    r"|gb|big5|euc_|shift_jis"
)


class ContentChangedError(Streamw2vError):
    """A file no longer holds what was read from it."""


class FileMovedError(Streamw2vError):
    """A path no longer leads to the file that it led to."""


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def compression(start: bytes) -> str | None:
    match = _COMPRESSED.match(start)
    return match.lastgroup if match else None


def codec_name(name: str, format: str) -> str:
    """The codec's own name for itself."""
    check_encoding(name)
    name = codecs.lookup(name).name.removesuffix("-sig")
    if format == "msgpack" and name != "utf-8":
        raise UsageError("msgpack's strings are always UTF-8; leave --encoding out.")
    return name


def block_encoding(encoding: str) -> str:
    """The input's own encoding if it can be cut into lines as it is, or else UTF-8.

    Blocks are converted on all threads, whereas a stream is converted on one.
    """
    return encoding if _ASCII_SAFE.match(encoding) else "utf-8"


class Converter:
    """Turns chunks of a stream from one encoding to `target`, which is the same or UTF-8."""

    def __init__(self, encoding: str, target: str, name: str) -> None:
        self._encoding, self._name = encoding, name
        self._decoder = None
        if encoding != target:
            self._decoder = codecs.getincrementaldecoder(encoding)(MARK_UNDECODABLE)
        self._start: bytes | None = b""  # while it may yet be a byte order mark

    def __call__(self, chunk: bytes, final: bool = False) -> bytes:
        if self._decoder:
            try:
                chunk = self._decoder.decode(chunk, final).encode(errors="surrogatepass")
            except UnicodeError:  # the only failure that the handler is not asked about
                name = self._encoding
                raise Streamw2vError(
                    f"{self._name} does not start with the byte order mark that {name} needs; "
                    f"if it is {name}, give --encoding {name}-le or {name}-be."
                ) from None
        if self._start is None:
            return chunk
        chunk, self._start = self._start + chunk, None
        if codecs.BOM_UTF8.startswith(chunk) and not final:
            chunk, self._start = b"", chunk
        return chunk.removeprefix(codecs.BOM_UTF8)

    def stream(self, chunks: Iterable[bytes]) -> Generator[bytes]:
        """An empty chunk, which stands for a silence, passes through."""
        for chunk in chunks:
            if (converted := self(chunk)) or not chunk:
                yield converted
        if converted := self(b"", final=True):
            yield converted


def pipe_chunks(descriptor: int, stopping: Callable[[], bool]) -> Generator[bytes]:
    """What arrives, and an empty chunk after each silence.

    After a stop it still empties the pipe, whose writer takes those bytes for delivered.
    """
    with suppress(OSError, AttributeError):  # not a pipe, or not Linux
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    readable = select.poll()
    readable.register(descriptor, select.POLLIN)
    while not stopping():
        if not readable.poll(SILENCE * 1000):
            yield b""
        elif chunk := os.read(descriptor, CHUNK_BYTES):
            yield chunk
        else:
            return
    if readable.poll(0):
        yield os.read(descriptor, PIPE_BYTES)


class FileReader:
    """Reads a regular file that may grow, be renamed or be truncated meanwhile."""

    def __init__(
        self, path: str, encoding: str = "utf-8", target: str = "utf-8",
        expected: Identity | None = None,
    ) -> None:  # fmt: skip
        self.path, self.encoding = path, target
        self._convert = Converter(encoding, target, path)
        self._descriptor: int | None = None
        self._expected = expected
        self._resources = ExitStack()
        self._offset = 0
        self._recent = self._unread = b""
        self._archive: Any = None
        try:
            self.identity = self._expected = identity(self.status())
            self.compressed = bool(compression(os.pread(self._open(), 16, 0)))
            # It is shorter in a small file, and says which file this is when the name has changed.
            self.opening = self._unread = self.read(OPENING_BYTES)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    @property
    def bytes_read(self) -> int:
        """As they are on disk."""
        return os.lseek(self._open(), 0, os.SEEK_CUR) if self.compressed else self._offset

    def close(self) -> None:
        """A later `read` opens `path` again and goes on, unless the file is compressed."""
        self._resources.close()
        self._descriptor = None

    def status(self) -> os.stat_result:
        return os.fstat(self._open())

    def read(self, limit: int = CHUNK_BYTES) -> bytes:
        """At most `limit` bytes, and none if that is all for now."""
        while not self._unread:
            chunk = self._decompressed(limit) if self.compressed else self._appended(limit)
            if not chunk:
                return b""
            self._unread = self._convert(chunk)
        chunk, self._unread = self._unread[:limit], self._unread[limit:]
        return chunk

    def read_fully(self, length: int) -> bytes:
        """`length` bytes, or all that are left."""
        data = b""
        while len(data) < length and (chunk := self.read(length - len(data))):
            data += chunk
        return data

    def leftover(self) -> bytes:
        """For when the file has ended for good: a last character that was cut short."""
        return self._convert(b"", final=True)

    def is_intact(self, at_path: bool = True) -> bool:
        """Whether the file is still there, with all that was read from it."""
        was_open = self.is_open
        try:
            self._check()
            is_there = identity(Path(self.path).stat()) == self.identity if at_path else True
            return is_there and self.status().st_nlink > 0
        except (OSError, Streamw2vError):
            return False
        finally:
            if not was_open:
                self.close()

    def _check(self) -> None:
        """Raises if the file was truncated, even if it has grown past the same length since."""
        start = self._offset - len(self._recent)
        if os.pread(self._open(), len(self._recent), start) != self._recent:
            raise ContentChangedError(f"{self.path} was truncated while it was being read.")

    def _open(self) -> int:
        if self._descriptor is None:
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            if self._expected not in (None, identity(os.fstat(descriptor))):
                os.close(descriptor)
                raise FileMovedError(f"{self.path} was renamed while it was being read.")
            self._resources.callback(os.close, descriptor)
            self._descriptor = descriptor
        return self._descriptor

    def _appended(self, limit: int) -> bytes:
        chunk = os.pread(self._open(), limit, self._offset)
        self._check()  # after the read, which is thereby known to have come before any truncation
        self._offset += len(chunk)
        self._recent = (self._recent + chunk[-RECENT_BYTES:])[-RECENT_BYTES:]
        return chunk

    def _decompressed(self, limit: int) -> bytes:
        from xopen import xopen

        try:
            if not self._archive:
                keep = self._resources.enter_context
                raw = keep(os.fdopen(self._open(), "rb", closefd=False))
                self._archive = keep(xopen(raw, "rb", threads=0))
            # `read` would decompress ahead, and fail at damage that is still far off.
            is_first, chunk = not self._archive.tell(), bytes(self._archive.read1(limit))
            while is_first and (more := self._archive.read1(limit - len(chunk))):  # a whole opening
                chunk += more
            return chunk
        except Exception as error:  # each decompressor has its own classes
            raise Streamw2vError(
                f"{self.path} cannot be read to its end ({error}); if it is damaged or cut short, "
                "get a whole copy and train again."
            ) from error
