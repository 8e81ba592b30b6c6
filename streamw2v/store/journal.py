"""The journal's files: what has changed since a checkpoint, in checksummed entries.

The segment `journal-N` holds the entries from the moment of checkpoint N on. Like a checkpoint it
has a part that anyone may read, and a private one in `journal-N.private`. An entry is its length
and checksum, the length of a msgpack description, that description, and the arrays' bytes.
"""

import math
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import xxhash

from streamw2v.arrays import Array
from streamw2v.store import layout
from streamw2v.store.files import create, pack, unpack

_HEADER = struct.Struct("<QQ")
_ALIGNMENT = 8


class Entry(NamedTuple):
    manifest: dict[str, Any]  # saved_at, progress, vocabulary_size, and the positions that moved
    arrays: dict[str, Array]


class Place(NamedTuple):
    """Where in the journal an entry ends."""

    segment: int
    offsets: tuple[int, ...] = (0, 0)  # in the public part, and the private one if it is read


def parts(directory: Path, segment: int) -> list[Path]:
    public = layout.numbered(directory, layout.JOURNAL, segment)
    return [public, public.with_suffix(layout.PRIVATE)]


def segments(directory: Path) -> list[int]:
    return layout.numbers(directory, layout.JOURNAL)


def read_entries(directory: Path, start: Place, private: bool) -> Iterator[tuple[Entry, Place]]:
    """Each sound entry after `start`, and its end. The first that is torn or damaged ends them."""
    listed = segments(directory)  # first, since a segment is complete once a later one exists
    for segment in listed[listed.index(start.segment) :] if start.segment in listed else ():
        with ExitStack() as stack:
            try:
                paths = parts(directory, segment)[: 1 + private]
                files = [stack.enter_context(path.open("rb")) for path in paths]
            except FileNotFoundError:
                return
            for file, offset in zip(files, start.offsets, strict=False):
                file.seek(offset if segment == start.segment else 0)
            while files[0].peek(1):
                halves = [half for file in files if (half := _read_entry(file))]
                if len(halves) < len(files):
                    return
                entry = Entry(halves[0].manifest, halves[0].arrays | halves[-1].arrays)
                yield entry, Place(segment, tuple(file.tell() for file in files))


def append(directory: Path, segment: int, entry: Entry) -> int:
    """Writes the entry whole or not at all, and returns its size. It is not synced."""
    shown = {n: a for n, a in entry.arrays.items() if n in layout.PUBLIC_ARRAYS}
    hidden = {n: a for n, a in entry.arrays.items() if n not in shown}
    public, private = parts(directory, segment)
    size = 0
    with ExitStack() as undo:
        # The private half first, so that readers never see what the trainer could not resume.
        for path, half in ((private, Entry({}, hidden)), (public, Entry(entry.manifest, shown))):
            with create(path, path is private, os.O_APPEND) as file:
                undo.callback(os.truncate, path, before := file.seek(0, os.SEEK_END))
                file.writelines(_chunks(half))
                size += file.tell() - before
        undo.pop_all()
    return size


def begin(directory: Path, segment: int) -> None:
    """Makes an empty segment, unless it exists. Readers go on to later ones only from there."""
    public, private = parts(directory, segment)
    for path in (private, public):
        create(path, path is private, os.O_APPEND).close()


def cut(directory: Path, end: Place) -> int:
    """Removes all that comes after `end`, and returns how many bytes that was."""
    later = [segment for segment in segments(directory) if segment > end.segment]
    before = size(directory)
    delete(directory, later[::-1])
    for path, offset in zip(parts(directory, end.segment), end.offsets, strict=True):
        if path.exists():
            with create(path, private=True, flags=0) as file:
                file.truncate(offset)
    return before - size(directory)


def delete(directory: Path, doomed: list[int]) -> None:
    for segment in doomed:
        for path in reversed(parts(directory, segment)):
            path.unlink(missing_ok=True)


def size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.glob(f"{layout.JOURNAL}*"))


def _chunks(entry: Entry) -> list[bytes | memoryview]:
    shapes = {name: [array.dtype.str, array.shape] for name, array in entry.arrays.items()}
    description = pack([entry.manifest, shapes])
    chunks: list[bytes | memoryview] = [len(description).to_bytes(_ALIGNMENT, "little")]
    for array in (np.frombuffer(description, np.uint8), *entry.arrays.values()):
        data = array.ravel().view(np.uint8).data
        chunks += data, bytes(-len(data) % _ALIGNMENT)
    checksum = xxhash.xxh3_64()
    for chunk in chunks:
        checksum.update(chunk)
    return [_HEADER.pack(sum(map(len, chunks)), checksum.intdigest()), *chunks]


def _read_entry(file: BinaryIO) -> Entry | None:
    if len(header := file.read(_HEADER.size)) < _HEADER.size:
        return None
    length, checksum = _HEADER.unpack(header)
    if length > os.fstat(file.fileno()).st_size:
        return None
    body = file.read(length)
    if xxhash.xxh3_64_intdigest(body) != checksum:
        return None
    at = _ALIGNMENT + int.from_bytes(body[:_ALIGNMENT], "little")
    manifest, shapes = unpack(body[_ALIGNMENT:at])
    arrays = {}
    for name, (dtype, shape) in shapes.items():
        at += -at % _ALIGNMENT
        arrays[name] = np.frombuffer(body, dtype, math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    return Entry(manifest, arrays)


def updated(manifest: Mapping[str, Any], entry: Entry) -> dict[str, Any]:
    """A checkpoint's manifest, as of the entry."""
    positions = manifest["positions"]
    if moved := entry.manifest["positions"]:
        positions = {k: v for k, v in (positions | moved).items() if v is not None}
    return {**manifest, **entry.manifest, "positions": positions}
