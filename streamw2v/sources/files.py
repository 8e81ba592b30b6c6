"""Stdin, named pipes and files, one after another."""

import logging
import os
import stat
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import Block, Positions, Source
from streamw2v.sources.bookmarks import Bookmarks, stamp
from streamw2v.sources.framing import CUTTERS, Cursor, Cutter
from streamw2v.sources.reading import as_utf8, checked_encoding, file_chunks, pipe_chunks

LINE_PATIENCE = 0.3  # seconds that whole lines of a trickle wait for a block to fill
WORD_PATIENCE = 5.0  # seconds that the words of a line wait for its end

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    path: str
    size: int | None  # unknown for a pipe

    @property
    def name(self) -> str:
        return "stdin" if self.path == "-" else self.path


class FileSource(Source):
    """With `remember`, a named file goes on from where an earlier run left it."""

    def __init__(
        self,
        paths: Sequence[str],
        format: str = "text",
        encoding: str = "utf-8",
        remember: bool = True,
    ) -> None:
        self.paths = ["-" if path == "/dev/stdin" else os.fspath(path) for path in paths] or ["-"]
        self.format = format
        self.encoding = checked_encoding(encoding, format)
        self.remember = remember
        self._inputs: list[Input] = []
        self._bookmarks = Bookmarks({}, self._content_at)
        self._total_bytes: int | None = None
        self._earlier_bytes = self._current_bytes = 0

    def start(self, positions: Positions) -> Positions:
        seen = set()
        for path in self.paths:
            status = _inspect(path)
            if (status.st_dev, status.st_ino) in seen:
                if self.remember:  # or each epoch would say it
                    log.info("Skipped %s: it is named twice.", path)
                continue
            seen.add((status.st_dev, status.st_ino))
            self._inputs.append(Input(path, status.st_size if _is_file(status) else None))
        if all(item.size is not None for item in self._inputs):
            self._total_bytes = sum(item.size or 0 for item in self._inputs)
        if self.remember:
            self._bookmarks = Bookmarks(positions, self._content_at)
        return self._bookmarks.prune()

    def blocks(self, size: int) -> Generator[Block | None, None, None]:
        for item in self._inputs:
            # Even after a stop, stdin holds bytes that its writer takes for delivered.
            if item.path == "-":
                yield from self._pipe_blocks(0, item, size)
            elif self.stopping:
                continue
            elif item.size is None:
                # Without O_NONBLOCK, opening a named pipe waits for a writer and cannot be stopped.
                with os.fdopen(os.open(item.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                    yield from self._pipe_blocks(pipe.fileno(), item, size)
            else:
                with Path(item.path).open("rb") as file:
                    yield from self._file_blocks(file, item.path, size)
            if not self.stopping:
                self._current_bytes = 0
                self._earlier_bytes += item.size or 0

    def fraction_done(self) -> float | None:
        if not self._total_bytes:
            return None
        return min(1.0, (self._earlier_bytes + self._current_bytes) / self._total_bytes)

    def _pipe_blocks(self, descriptor: int, item: Input, size: int) -> Iterator[Block | None]:
        if os.isatty(descriptor):
            log.info("Waiting for text on the terminal; end it with Ctrl-D, or name a file.")
        cutter = CUTTERS[self.format](item.name, size, Cursor())
        chunks = self._decoded(pipe_chunks(descriptor, lambda: self.stopping), item.name)
        for block in _cut(chunks, cutter, timed=item.size is None):
            if item.size:
                self._current_bytes = os.lseek(descriptor, 0, os.SEEK_CUR)
            yield block
        if block := cutter.remainder():
            yield block

    def _file_blocks(self, file: BinaryIO, path: str, size: int) -> Iterator[Block]:
        status = os.fstat(file.fileno())
        if self._bookmarks.is_finished(status):
            log.info("Skipped %s: it has already been trained to its end.", path)
            return
        place = self._bookmarks.find(path, lambda: self._content(file, path))
        if self.stopping:  # the search was cut short
            return
        start, record = place.cursor.offset, place.cursor.record
        if not start and self._bookmarks.knows(path):
            log.info("%s has been replaced, so it is read from its start.", path)
        cutter = CUTTERS[self.format](path, size, place.cursor)

        def marked(block: Block, finished: str | None = None) -> Block:
            nonlocal start
            if start and place.cursor.offset > start:
                log.info("Continuing %s at record %d.", path, record)
                start = 0
            self._current_bytes = os.lseek(file.fileno(), 0, os.SEEK_CUR)
            return replace(block, positions=place.positions(finished)) if self.remember else block

        yield from map(marked, filter(None, _cut(place.rest, cutter, timed=False)))
        if self.stopping:  # the next run reads the rest of the line
            return
        nothing = Block([] if self.format == "msgpack" else b"", path, place.cursor.record)
        last = marked(cutter.remainder() or nothing, finished=stamp(status))
        if start:
            log.info("Skipped %s: it has already been trained to its end.", path)
        if last != nothing:
            yield last

    def _content(self, file: BinaryIO, name: str) -> Generator[bytes]:
        return self._decoded(file_chunks(file, name, lambda: self.stopping), name)

    def _content_at(self, path: str) -> Generator[bytes]:
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                yield from self._content(file, path)

    def _decoded(self, chunks: Generator[bytes], name: str) -> Generator[bytes]:
        return chunks if self.format == "msgpack" else as_utf8(chunks, self.encoding, name)


def _cut(chunks: Iterable[bytes], cutter: Cutter, timed: bool) -> Iterator[Block | None]:
    """All whole records. If `timed`, they do not wait long for their block to fill."""
    # The clock starts again after each block, so that slow training never moves a cut.
    since = time.monotonic()
    try:
        for chunk in chunks:
            for full in cutter.feed(chunk):
                yield full
                since = time.monotonic()
            waited = time.monotonic() - since
            if timed and (not chunk or waited > LINE_PATIENCE):
                block = cutter.whole_records()
                if not block and waited > WORD_PATIENCE:
                    block = cutter.whole_words()
                if block or not chunk or waited > WORD_PATIENCE:
                    yield block
                if block or not cutter.pending or waited > WORD_PATIENCE:
                    since = time.monotonic()
    except Streamw2vError:
        if block := cutter.whole_records():  # they came before the damage
            yield block
        raise
    if block := cutter.whole_records():
        yield block


def _is_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode)


def _inspect(path: str) -> os.stat_result:
    if path == "-" and sys.__stdin__ is None:  # descriptor 0 may by now be some other file
        raise Streamw2vError("Stdin is closed; pipe some text in, or name a file.")
    try:
        status = os.fstat(0) if path == "-" else Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            raise Streamw2vError(
                f"{path} is a directory; name the files in it, as in {Path(path, '*')}."
            )
        if path != "-" and _is_file(status):
            Path(path).open("rb").close()
    except OSError as error:
        name = "stdin" if path == "-" else path
        raise Streamw2vError(
            f"Cannot read {name} ({error.strerror}); check its path and permissions."
        ) from None
    return status
