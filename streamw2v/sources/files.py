"""Stdin, named pipes, files and directories, one after another."""

import logging
import math
import os
import stat
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import xxhash

from streamw2v.errors import Streamw2vError
from streamw2v.sources import listing, rotation
from streamw2v.sources.base import Block, Positions
from streamw2v.sources.framing import Cursor, Cutter
from streamw2v.sources.reading import (
    ContentChangedError,
    Converter,
    FileMovedError,
    FileReader,
    Identity,
    block_encoding,
    identity,
    pipe_chunks,
)
from streamw2v.sources.tracking import PathSource, TrackedFile, new_cutter

LINE_PATIENCE = 0.3  # seconds that whole lines of a trickle wait for a block to fill
MOST_MOVES = 5  # times that a file is looked for again while it is being read
ALREADY_TRAINED = "Skipped %s: it has already been trained to its end."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    path: str
    size: int | None  # unknown for a pipe
    identity: Identity
    # The length and hash of a file's first bytes, by which it is found if it is rotated.
    opening: tuple[int, int] = (0, 0)
    is_trained: bool = False

    @property
    def name(self) -> str:
        return "stdin" if self.path == "-" else self.path

    def starts(self, content: bytes) -> bool:
        length, digest = self.opening
        return bool(length) and xxhash.xxh3_64_intdigest(content[:length]) == digest


class FileSource(PathSource):
    """Reads the files that the paths lead to at the start, whatever they are called later."""

    _inputs: Mapping[Identity, Input] = MappingProxyType({})
    _total_bytes: int | None = None
    _earlier_bytes = _current_bytes = 0

    @property
    def inputs(self) -> list[Input]:
        """What `start` found."""
        return list(self._inputs.values())

    def start(self, positions: Positions) -> Positions:
        self._restore(positions)
        inputs: dict[Identity, Input] = {}
        for path in self.paths:
            if path != "-" and Path(path).is_dir():
                for item in self._inputs_under(path):
                    inputs.setdefault(item.identity, item)
            elif (item := self._named_input(path)).identity not in inputs:
                inputs[item.identity] = item
            elif self.remember:  # or each epoch would say it
                log.info("Skipped %s: it is named twice.", path)
        self._inputs = inputs
        self.can_reread = all(i.size is not None and i.path != "-" for i in inputs.values())
        if all(item.size is not None for item in inputs.values()):
            self._total_bytes = sum(item.size or 0 for item in inputs.values())
        return self.bookmarks.prune()

    def blocks(self, size: int) -> Generator[Block | None]:
        for item in self._inputs.values():
            # Even after a stop, stdin holds bytes that its writer takes for delivered.
            if item.path == "-":
                yield from self._pipe_blocks(0, item, size)
            elif self.stopping:
                continue
            elif item.is_trained:
                log.info(ALREADY_TRAINED, item.path)
            elif item.size is None:
                # Without O_NONBLOCK, opening a named pipe waits for a writer and cannot be stopped.
                with os.fdopen(os.open(item.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                    yield from self._pipe_blocks(pipe.fileno(), item, size)
            elif item.size or item.opening[0]:
                yield from self._file_blocks(item, size)
            if not self.stopping:
                self._current_bytes = 0
                self._earlier_bytes += item.size or 0

    def has_more(self) -> bool:
        return self.can_reread

    def fraction_done(self) -> float | None:
        if not self._total_bytes:
            return None
        return min(1.0, (self._earlier_bytes + self._current_bytes) / self._total_bytes)

    def _named_input(self, path: str) -> Input:
        if path == "-" and sys.__stdin__ is None:  # descriptor 0 may by now be some other file
            raise Streamw2vError("Stdin is closed; pipe some text in, or name a file.")
        try:
            status = os.fstat(0) if path == "-" else Path(path).stat()
            if not stat.S_ISREG(status.st_mode):
                return Input(path, None, identity(status))
            if path != "-":
                with suppress(Streamw2vError):  # damage is reported when the file's time comes
                    return self._file_input(path)[0]
            return Input(path, status.st_size, identity(status))
        except OSError as error:
            raise listing.unreadable("stdin" if path == "-" else path, error) from None

    def _file_input(self, path: str) -> tuple[Input, bool]:
        """And whether it is binary."""
        with self.open(path) as reader:
            opening = len(reader.opening), xxhash.xxh3_64_intdigest(reader.opening)
            status = reader.status()
            is_trained = self.bookmarks.hold_finished(status) is not None
            item = Input(path, status.st_size, reader.identity, opening, is_trained)
            return item, listing.is_binary(reader)

    def _inputs_under(self, root: str) -> list[Input]:
        paths: list[str] = []
        for folder, files in listing.walk(root, self.is_excluded):
            if not isinstance(files, OSError):
                paths += files
            elif folder == root:
                raise listing.unreadable(root, files)
            else:
                listing.report_skipped(folder, files)
        inputs, listed, output = [], set(paths), listing.own_output()
        for path in paths:
            if original := rotation.original_of(path, listed.__contains__):
                log.info("Skipped %s: it is a copy of %s.", path, original.path)
                continue
            try:
                item, is_binary = self._file_input(path)
            except (OSError, Streamw2vError) as error:
                listing.report_skipped(path, error)
                continue
            if is_binary and self.format.name != "msgpack":
                listing.report_skipped(path)
            elif item.identity not in output:
                inputs.append(item)
        if not inputs:
            raise Streamw2vError(
                f"{root} holds no text file; hidden and binary files and models are left out."
            )
        return inputs

    def _pipe_blocks(self, descriptor: int, item: Input, size: int) -> Iterator[Block | None]:
        if os.isatty(descriptor):
            log.info("Waiting for text on the terminal; end it with Ctrl-D, or name a file.")
        encoding = block_encoding(self.encoding)
        cutter = new_cutter(self.format, item.name, size, Cursor(), encoding)
        chunks = pipe_chunks(descriptor, lambda: self.stopping)
        patience = 0 if self.format.whole_lines else LINE_PATIENCE
        chunks = Converter(self.encoding, encoding, item.name).stream(chunks)
        for block in _cut(chunks, cutter, patience if item.size is None else math.inf):
            if item.size:
                self._current_bytes = os.lseek(descriptor, 0, os.SEEK_CUR)
            yield from self.parts.of(block, size) if block else [None]

    def _file_blocks(self, item: Input, size: int) -> Iterator[Block]:
        for _ in range(MOST_MOVES):
            if found := self._locate(item):
                with suppress(ContentChangedError, FileMovedError, FileNotFoundError):
                    yield from self._read_file(*found, size)
                    return
        log.warning("%s was deleted or replaced before it was read to its end.", item.path)
        with suppress(ContentChangedError, FileMovedError, FileNotFoundError):
            with self.open(item.path) as reader:
                is_new = not any(other.starts(reader.opening) for other in self._inputs.values())
            if is_new:
                yield from self._read_file(item.path, reader.identity, size)

    def _locate(self, item: Input) -> tuple[str, Identity] | None:
        """Where the content is now that was at the item's path when the run began."""
        if not item.opening[0]:  # it is damaged, or holds no text
            return item.path, item.identity
        copies = []
        for path in _path_and_generations(item.path):
            with suppress(OSError, Streamw2vError), self.open(path) as reader:
                if reader.identity == item.identity and item.starts(reader.opening):
                    return path, reader.identity
                if item.starts(reader.opening) and not self._is_other_input(reader):
                    copies.append((path, reader.identity))
        return next(iter(copies), None)

    def _is_other_input(self, reader: FileReader) -> bool:
        other = self._inputs.get(reader.identity)
        return other is not None and other.starts(reader.opening)

    def _read_file(self, path: str, expected: Identity, size: int) -> Iterator[Block]:
        file = self._track(path, expected, size)
        with file.reader:
            start, record = file.cursor.offset, file.cursor.record
            if self.stopping:  # the search for its bookmark was cut short
                return
            if not start and self.bookmarks.knows(file.real_path):
                log.info("%s has been replaced, so it is read from its start.", path)
            is_old = start > 0
            for block in self._blocks_to_end(file):
                if is_old and file.cursor.offset > start:
                    log.info("Continuing %s at record %d.", path, record)
                    is_old = False
                self._current_bytes = file.reader.bytes_read
                yield block
            if is_old and not self.stopping:
                log.info(ALREADY_TRAINED, path)

    def _blocks_to_end(self, file: TrackedFile) -> Iterator[Block]:
        status = file.reader.status()
        try:
            while not self.stopping and (chunk := file.reader.read()):
                yield from file.full_blocks(chunk)
        except Streamw2vError:
            yield from file.whole_records()  # they came before the damage or the truncation
            file.release()
            raise
        # After a stop, the next run reads the rest of the line.
        yield from file.whole_records() if self.stopping else file.last_blocks(status)


def _path_and_generations(path: str) -> Iterator[str]:
    yield path
    yield from rotation.generations(os.path.realpath(path))


def _cut(chunks: Iterable[bytes], cutter: Cutter, patience: float) -> Iterator[Block | None]:
    """Whole records wait at most `patience` seconds for their block to fill."""
    # The clock starts again after each block, so that slow training never moves a cut.
    since = time.monotonic()
    for chunk in chunks:
        for full in cutter.feed(chunk):
            yield full
            since = time.monotonic()
        if not chunk or time.monotonic() - since >= patience:
            block = cutter.whole_records()
            if block or not chunk:  # None tells the trainer that it has time to spare
                yield block
            if block or not cutter.pending:
                since = time.monotonic()
    yield from filter(None, [cutter.whole_records(), cutter.remainder()])
