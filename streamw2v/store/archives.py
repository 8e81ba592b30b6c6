"""Opens a vector file as it was downloaded: plain, compressed, or in a tar or zip archive."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from streamw2v.errors import Streamw2vError

BUFFER_BYTES = 1 << 16
SHOWN_NAMES = 10
# What archives hold beside the vectors: notes, licences, and the hidden files of macOS.
NOT_VECTORS = re.compile(
    r"(^|/)(\.[^/]*|(readme|licen[cs]e|copying|notice)[^/]*|[^/]*\.(md|json|html|pdf))$", re.I
)


@contextmanager
def unpacked(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """The bytes of the file, or of the one file in the archive. Nothing is written to disk."""
    from xopen import xopen

    with ExitStack() as stack:
        file = _buffered(stack.enter_context(xopen(path, "rb", threads=0)))
        start = file.peek(512)
        if start.startswith(b"PK\3\4"):
            from zipfile import ZipFile

            zipped = stack.enter_context(ZipFile(_seekable(path, file)))
            name = _only(path, (each.filename for each in zipped.infolist() if not each.is_dir()))
            file = _buffered(stack.enter_context(zipped.open(name)))
        elif start[257:263] in (b"ustar\0", b"ustar "):
            from tarfile import TarFile

            tar = stack.enter_context(TarFile(fileobj=_seekable(path, file)))
            name = _only(path, (each.name for each in tar if each.isfile()))
            file = cast(io.BufferedReader, tar.extractfile(name))
        yield file


def _buffered(file: IO[bytes]) -> io.BufferedReader:
    return io.BufferedReader(cast(io.RawIOBase, file), BUFFER_BYTES)


def _seekable(path: str | os.PathLike[str], file: io.BufferedReader) -> io.BufferedReader:
    if not Path(path).is_file():
        raise Streamw2vError(f"{path} is an archive on a pipe; give the archive by its name.")
    return file


def _only(path: str | os.PathLike[str], names: Iterable[str]) -> str:
    found = [name for name in names if not NOT_VECTORS.search(name)]
    if not found:
        raise Streamw2vError(f"{path} is an archive with no vector file in it; check the path.")
    if len(found) > 1:
        raise Streamw2vError(
            f"{path} is an archive of {len(found)} files "
            f"({', '.join(map(repr, found[:SHOWN_NAMES]))}); unpack it, and name one of them."
        )
    return found[0]
