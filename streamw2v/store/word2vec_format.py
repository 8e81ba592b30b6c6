"""The word2vec text and binary files of the C toolkit, gensim, fastText and GloVe."""

import codecs
import logging
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.store.output import batches, number_lines, replacing

MAX_DIM = 4096
MAX_LINE_BYTES = 1 << 20
CHUNK_BYTES = 1 << 20
TEXT_ROWS = 1024

HEADER = re.compile(rb"\s*(\d{1,12})\s+(\d{1,12})\s*")

Batch = tuple[list[bytes], bytes]  # words, and their vectors as little-endian float32

log = logging.getLogger(__name__)


def write_word2vec(
    path: str | os.PathLike[str],
    words: Sequence[str],
    matrix: np.ndarray,
    binary: bool,
    rows: np.ndarray | None = None,
) -> None:
    """Write each word with its row of `matrix`, or of `matrix[rows]`. The file appears whole."""
    if len(words) != len(matrix if rows is None else rows):
        raise UsageError("There must be one vector for each word.")
    joined = "\t".join(words)
    if " " in joined or "\n" in joined or not all(words):
        raise UsageError("A word2vec file cannot hold a word with a space or a newline, or none.")
    names = map(str.encode, words)
    with replacing(path) as file:
        file.write(b"%d %d\n" % (len(words), matrix.shape[1]))
        for batch in batches(matrix, rows):
            if binary:
                values = batch.view(f"V{batch.strides[0]}").ravel().tolist()
            else:
                values = number_lines(batch, b" ")
            file.write(b"".join([b"%b %b\n" % (next(names), row) for row in values]))


def read_word2vec(path: str | os.PathLike[str]) -> tuple[list[str], np.ndarray]:
    """The words and float32 vectors of a text or binary file, which may be compressed."""
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as file:
            names, matrix = _read(file)
    except OSError as error:
        raise Streamw2vError(f"Cannot read {path} ({error}); check the file.") from error
    except MemoryError:
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise Streamw2vError(
            f"{path} is not a complete word2vec file ({error}); export or copy it again."
        ) from error
    words = b"\n".join(names).decode(errors="replace").split("\n") if names else []
    if broken := sum("\ufffd" in word for word in words):  # the C tool cuts long words anywhere
        log.warning("%s has %d words that are not UTF-8; they hold U+FFFD.", path, broken)
    if len(set(words)) < len(words):
        first = sorted({word: row for row, word in reversed(list(enumerate(words)))}.values())
        log.warning(
            "%s repeats %d words; the first of each is used.", path, len(words) - len(first)
        )
        return [words[row] for row in first], matrix[first]
    return words, matrix


def _read(file: BinaryIO) -> tuple[list[bytes], np.ndarray]:
    lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
    first = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    count, dim = None, len(first.split()) - 1  # GloVe's files have no header
    if header := HEADER.fullmatch(first):
        count, dim = int(header[1]), int(header[2])
        first = b"".join(islice(lines, 2))
    elif not _printed_numbers(first):
        raise ValueError("it does not start with the number of words and their dimension")
    if not 0 < dim <= MAX_DIM:
        raise ValueError(f"its dimension, {dim}, is not from 1 to {MAX_DIM}")
    if _printed_numbers(first) >= min(dim, 3):  # floats' bytes may look like one number, not three
        parts = _text_batches(chain(first.splitlines(), lines), dim)
    else:
        parts = _binary_batches(file, first, dim)

    words: list[bytes] = []
    values = bytearray()  # grows with what is really there, whatever the header claims
    for names, data in parts:
        finite = np.isfinite(np.frombuffer(data, "<f4"))
        if not finite.all():
            raise ValueError(f"row {len(words) + finite.argmin() // dim + 1} is not finite")
        words += names
        values += data
    if count not in (None, len(words)):
        raise ValueError(f"its header promises {count} words, and it holds {len(words)}")
    return words, np.frombuffer(values, "<f4").reshape(-1, dim)


def _printed_numbers(start: bytes) -> int:
    """How many follow the first row's word, or 0 if anything else does."""
    fields = start.lstrip().partition(b"\n")[0].split()[1:]
    try:
        return len([float(field) for field in fields])
    except ValueError:
        return 0


def _binary_batches(file: BinaryIO, data: bytes, dim: int) -> Iterator[Batch]:
    # The C tool ends each row with a newline, and gensim does not.
    row = re.compile(rb"\n*+([^ \n]++) (.{%d})" % (4 * dim), re.DOTALL)
    while True:
        more = file.read(CHUNK_BYTES)
        data += more
        words, values, end = [], [], 0
        while found := row.match(data, end):
            words.append(found[1])
            values.append(found[2])
            end = found.end()
        yield words, b"".join(values)
        data = data[end:]
        if not more or len(data) > MAX_LINE_BYTES:
            break
    if data.strip():
        raise ValueError(f"it ends in something other than a word and {dim} numbers")


def _text_batches(lines: Iterator[bytes], dim: int) -> Iterator[Batch]:
    rows = filter(None, (line.split(None, 1) for line in lines))
    done = 0
    while batch := list(islice(rows, TEXT_ROWS)):
        try:
            values = _numbers([row[1] for row in batch], dim)
        except (ValueError, IndexError):
            batch = [_checked(row, dim, done + place + 1) for place, row in enumerate(batch)]
            values = _numbers([row[1] for row in batch], dim)
        yield [row[0] for row in batch], values
        done += len(batch)


def _numbers(lines: list[bytes], dim: int) -> bytes:
    return np.loadtxt(lines, "<f4", comments=None).reshape(len(lines), dim).tobytes()


def _checked(row: list[bytes], dim: int, number: int) -> list[bytes]:
    try:
        _numbers([row[1]], dim)
    except (ValueError, IndexError):
        raise ValueError(f"row {number} is not a word and {dim} numbers") from None
    return row
