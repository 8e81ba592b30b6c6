"""The word2vec text and binary files of the C toolkit, gensim, fastText and GloVe."""

import codecs
import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import BinaryIO

import numpy as np

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.small_file import check_encoding
from streamw2v.store.archives import unpacked
from streamw2v.store.output import batches, number_lines, replacing

MAX_DIM = 4096
MAX_LINE_BYTES = 1 << 20
CHUNK_BYTES = 1 << 20
TEXT_ROWS = 1024
CUT_WORD_BYTES = 50  # the C tools cut a word at about 60 or 100 bytes, even inside a character

HEADER = re.compile(rb"\s*(\d{1,12})\s+(\d{1,12})\s*")
NUMBER = re.compile(rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf)", re.I)
FRACTION = re.compile(rb"\s-?\d++[.,]\d++\s")
UTF_16_OR_32 = re.compile(rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|(?:\0{0,3}[ -~]\0{1,3}){2}")

_CONVERT = "load it in gensim, and write it with save_word2vec_format"
# How the files start that are often taken for word2vec files.
OTHER_FORMATS = {
    rb"\xba\x16O/": "is a fastText model; use the .vec file that comes with it",
    rb"\x80[\x02-\x05]": f"is a Python pickle, as gensim's own models are; {_CONVERT}",
    rb"\x93NUMPY": "is a NumPy array, which has no words; use a word2vec file",
    rb"7z\xbc\xaf|Rar!\x1a": "is a 7z or RAR archive; unpack it first",
    rb"version \S+git-lfs": "is only a Git LFS pointer; run `git lfs pull`",
    rb"(?i)\s*<(?:!doctype |html)": "is a web page; download the file that it links to",
}

Batch = tuple[list[bytes], bytes]  # words, and their vectors as little-endian float32

log = logging.getLogger(__name__)


class _BadFileError(Exception):
    """Its message is a sentence that lacks only the file's name at its start."""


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


def read_word2vec(
    path: str | os.PathLike[str], encoding: str = "utf-8", limit: int | None = None
) -> tuple[list[str], np.ndarray]:
    """The words and float32 vectors of a text or binary file, which may be packed.

    A space inside a word becomes `_`. `encoding` is the codec of a file that is not UTF-8.
    With a `limit`, reading stops after so many rows.
    """
    check_encoding(encoding)
    try:
        with unpacked(path) as file:
            names, matrix, count = _read(file, encoding, limit)
        words = _decoded(names, encoding)
    except _BadFileError as error:
        raise Streamw2vError(f"{path} {error}.") from error
    except UnicodeError as error:
        raise Streamw2vError(
            f"{path} is not in {encoding}; name its codec with --encoding, "
            "such as gb18030, cp1252 or utf-16."
        ) from error
    except OSError as error:
        raise Streamw2vError(f"Cannot read {path} ({error}); check the file.") from error
    except (MemoryError, Streamw2vError):
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise Streamw2vError(
            f"{path} is not a complete archive ({error}); download or copy it again."
        ) from error
    if count not in (None, len(words)):
        log.warning("%s holds %d words, though its header says %d.", path, len(words), count)
    if broken := sum("\ufffd" in word for word in words):
        log.warning("%s has %d words that are not UTF-8; they hold U+FFFD.", path, broken)
    distinct = set(words)
    if len(distinct) == len(words) and "" not in distinct:
        return words, matrix
    if "" in distinct:
        log.warning("%s has %d rows with no word; they are left out.", path, words.count(""))
    first = sorted({word: row for row, word in reversed(list(enumerate(words))) if word}.values())
    if repeats := len(words) - words.count("") - len(first):
        log.warning("%s repeats %d words; the first of each is used.", path, repeats)
    return [words[row] for row in first], matrix[first]


def _read(
    file: io.BufferedReader, encoding: str, limit: int | None
) -> tuple[list[bytes], np.ndarray, int | None]:
    """The words, their vectors, and the number of words in the header, if there is one."""
    lines = _lines(file, encoding)
    first = next(filter(bytes.strip, (line.removeprefix(codecs.BOM_UTF8) for line in lines)), b"")
    if header := HEADER.fullmatch(first):
        count, dim = int(header[1]), int(header[2])
        first = b"".join(islice(lines, 2))
    else:  # GloVe's files have no header
        count, dim = None, _trailing_numbers(first)
        if not dim:
            raise _BadFileError(_what_else(first))
        if b"\r" in first.strip():
            raise _BadFileError("ends its lines in CR alone; save it with LF or CRLF")
    if not 0 < dim <= MAX_DIM:
        raise _BadFileError(f"has {dim} dimensions, and the limit is 1 to {MAX_DIM}")
    row = first.lstrip().partition(b"\n")[0]
    # The bytes of floats may look like one whole number, but not like three, or like a fraction.
    is_text = _trailing_numbers(row) >= min(dim, 3) or FRACTION.search(row + b" ")
    if is_text:
        parts = _text_batches(chain(io.BytesIO(first), lines), dim, count)
    else:
        parts = _binary_batches(file, first, dim, count)

    words: list[bytes] = []
    values = bytearray()  # grows with what is really there, whatever the header claims
    for names, data in parts:
        finite = np.isfinite(np.frombuffer(data, "<f4"))
        if not finite.all():
            number = len(words) + finite.argmin() // dim + 1
            raise _BadFileError(f"cannot be used: row {number} is not finite; remove that row")
        words += names
        values += data
        if limit and len(words) >= limit:
            del words[limit:], values[4 * dim * limit :]
            count = limit
            break
    return words, np.frombuffer(values, "<f4").reshape(-1, dim), count


def _lines(file: io.BufferedReader, encoding: str) -> Iterator[bytes]:
    """In UTF-16 and UTF-32 even the digits differ from ASCII, so those lines come as UTF-8."""
    if not UTF_16_OR_32.match(file.peek(16)):
        return iter(lambda: file.readline(MAX_LINE_BYTES), b"")
    if b"\0" not in "a".encode(encoding):
        raise _BadFileError("is in UTF-16 or UTF-32; name its codec, as in --encoding utf-16")
    text = io.TextIOWrapper(file, encoding)
    return iter(lambda: text.readline(MAX_LINE_BYTES).encode(), b"")


def _trailing_numbers(line: bytes) -> int:
    """How many printed numbers end the line, not counting its first field."""
    return len(list(takewhile(NUMBER.fullmatch, reversed(line.split()[1:]))))


def _what_else(start: bytes) -> str:
    for pattern, description in OTHER_FORMATS.items():
        if re.match(pattern, start):
            return description
    return (
        "is not a word2vec file: it does not start with the number of words and their dimension, "
        "or with a word and numbers between spaces"
    )


def _cut_short(rows: int, count: int | None) -> _BadFileError:
    where = f"after {rows} of its {count} words" if count and rows < count else f"in row {rows + 1}"
    return _BadFileError(f"is cut short {where}; download or copy all of it")


def _binary_batches(file: BinaryIO, data: bytes, dim: int, count: int | None) -> Iterator[Batch]:
    # The C tool ends each row with a newline, and gensim does not.
    row = re.compile(rb"\n*+([^ \n]++) (.{%d})" % (4 * dim), re.DOTALL)
    done = 0
    while True:
        more = file.read(CHUNK_BYTES)
        data += more
        words, values, end = [], [], 0
        while found := row.match(data, end):
            words.append(found[1])
            values.append(found[2])
            end = found.end()
        yield words, b"".join(values)
        data, done = data[end:], done + len(words)
        if not more or len(data) > MAX_LINE_BYTES:
            break
    if done < (count or 0) and len(data) < 4 * dim + 1024:
        raise _cut_short(done, count)
    if data.strip() or done != count:
        raise _BadFileError(
            f"does not hold the {count} words of {dim} binary numbers that its header promises; "
            "export it again, as text if its words have spaces"
        )


def _text_batches(lines: Iterator[bytes], dim: int, count: int | None) -> Iterator[Batch]:
    """Whole rows are accepted in any number, since people make a small file with `head`."""
    done, last = 0, b""
    filled = (line for line in lines if not line.isspace())
    while batch := list(islice(filled, TEXT_ROWS)):
        try:
            rows = [line.split(None, 1) for line in batch]
            values = _numbers([row[1] for row in rows], dim)
        except (ValueError, IndexError):
            rows = [_split_row(line, dim, at, count) for at, line in enumerate(batch, done)]
            values = _numbers([row[1] for row in rows], dim)
        yield [row[0] for row in rows], values
        done, last = done + len(batch), batch[-1]
    if done < (count or 0) and not last[-1:].isspace():  # its last number may have lost digits
        raise _cut_short(done - 1, count)


def _numbers(lines: list[bytes], dim: int) -> bytes:
    return np.loadtxt(lines, "<f4", comments=None).reshape(len(lines), dim).tobytes()


def _split_row(line: bytes, dim: int, place: int, count: int | None) -> list[bytes]:
    """The word and the numbers of a row whose word may hold spaces, or be only a space."""
    fields = line.split()
    word, numbers = fields[:-dim], fields[-dim:]
    # `route 66` is a word. But a fraction there, or any number in the first row, is one too many.
    has_extra = any(NUMBER.fullmatch(part) and not (place and part.isdigit()) for part in word[1:])
    has_word = word or (line[:1].isspace() and len(numbers) == dim)
    if has_word and not has_extra and all(map(NUMBER.fullmatch, numbers)):
        return [b"_".join(word), b" ".join(numbers)]
    if place and len(fields) <= dim + 1 and not line.endswith(b"\n"):
        raise _cut_short(place, count)
    raise _BadFileError(
        f"cannot be used: row {place + 1} is not a word and {dim} numbers, "
        f"but {line[:60].decode(errors='replace').strip()!r}; mend or remove that row"
    )


def _decoded(names: list[bytes], encoding: str) -> list[str]:
    """Words in UTF-8 are read as that, even if --encoding names the codec of a command's input.

    A few words that are not UTF-8 do not spoil a file, since many published files have some.
    """
    if not names:
        return []
    joined = b"\n".join(names)
    if names[0].startswith(b"B64:"):  # a model for Lucene
        from base64 import b64decode

        joined = b"\n".join(b"_".join(b64decode(name[4:]).split()) for name in names)
    try:
        return joined.decode().split("\n")
    except UnicodeDecodeError:
        others = [name for name in names if not name.isascii()]
        if 2 * sum(not _is_utf8(name) for name in others) < len(others):
            return joined.decode(errors="replace").split("\n")
        return joined.decode(encoding).split("\n")


def _is_utf8(name: bytes) -> bool:
    """Also if it was cut inside its last character, unless it is like `café` in Latin-1."""
    may_be_cut = len(name) >= CUT_WORD_BYTES or not name[:-1].isascii()
    try:
        codecs.utf_8_decode(name, "strict", not may_be_cut)
    except UnicodeDecodeError:
        return False
    return True
