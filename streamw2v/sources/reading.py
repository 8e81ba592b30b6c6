"""Chunks of bytes from a pipe or a file, and their conversion to UTF-8."""

import codecs
import fcntl
import os
import select
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.base import SILENCE

CHUNK_BYTES = 1 << 18
PIPE_BYTES = 1 << 20  # the most that Linux gives an ordinary user

# An undecodable sequence becomes a lone surrogate, which is not valid UTF-8 once encoded.
MARK_UNDECODABLE = "streamw2v.mark"
codecs.register_error(MARK_UNDECODABLE, lambda error: ("\udcff", error.end))


def checked_encoding(name: str, format: str) -> str:
    """The codec's own name for itself."""
    try:
        b"\n".decode(name, MARK_UNDECODABLE)
    except (LookupError, ValueError):
        raise UsageError(
            f"--encoding {name} is not a text encoding; use a name such as utf-16, cp1252 or gbk."
        ) from None
    name = codecs.lookup(name).name
    if format == "msgpack" and name != "utf-8":
        raise UsageError("msgpack's strings are always UTF-8; leave --encoding out.")
    return name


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


def file_chunks(file: BinaryIO, name: str, stopping: Callable[[], bool]) -> Generator[bytes]:
    """The file from its start, decompressed."""
    from xopen import xopen

    os.lseek(file.fileno(), 0, os.SEEK_SET)
    try:
        with (
            open(file.fileno(), "rb", closefd=False) as raw,
            xopen(raw, "rb", threads=0) as content,
        ):
            while not stopping() and (chunk := content.read1(CHUNK_BYTES)):  # type: ignore[attr-defined]
                yield chunk
    except Exception as error:  # each decompressor has its own classes
        raise Streamw2vError(
            f"{name} cannot be read to its end ({error}); if it is damaged or cut short, "
            "get a whole copy and train again."
        ) from error


def as_utf8(chunks: Iterable[bytes], encoding: str, name: str) -> Generator[bytes]:
    """The same text in UTF-8, with no byte order mark. Empty chunks pass through."""
    chunks = iter(chunks if encoding == "utf-8" else _transcoded(chunks, encoding, name))
    head = b""
    for chunk in chunks:
        head += chunk
        if not codecs.BOM_UTF8.startswith(head):
            break
        if not chunk:
            yield chunk
    if head := head.removeprefix(codecs.BOM_UTF8):
        yield head
    yield from chunks


def _transcoded(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)(MARK_UNDECODABLE)
    try:
        for chunk in chunks:
            if (text := decoder.decode(chunk)) or not chunk:
                yield text.encode(errors="surrogatepass")
        if text := decoder.decode(b"", final=True):
            yield text.encode(errors="surrogatepass")
    except UnicodeError:  # the only failure that the handler is not asked about
        raise Streamw2vError(
            f"{name} does not start with the byte order mark that {encoding} needs; "
            f"if it is {encoding}, give --encoding {encoding}-le or {encoding}-be."
        ) from None


def record_as_utf8(record: bytes, encoding: str) -> bytes:
    return record.decode(encoding, MARK_UNDECODABLE).encode(errors="surrogatepass")
