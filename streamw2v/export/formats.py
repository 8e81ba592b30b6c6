"""Writes vectors for other programs, most frequent word first."""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamw2v.errors import UsageError
from streamw2v.export.synonyms import SynonymOptions, synonym_rules
from streamw2v.query.guessing import spelled_vectors
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import pick
from streamw2v.store.files import npy_header
from streamw2v.store.output import (
    COMPRESSED,
    batches,
    is_stream,
    number_lines,
    replacing,
    replacing_seekable,
)
from streamw2v.store.word2vec_format import write_word2vec

FORMATS = ("word2vec-binary", "word2vec-text", "npy", "projector", "synonyms", "lucene-word2vec")
SAME_AS_SYNONYMS = ("solr", "elasticsearch", "opensearch")
BY_SUFFIX = {
    ".bin": "word2vec-binary",
    ".npy": "npy",
    ".tsv": "projector",
    ".zip": "lucene-word2vec",
}
SYNONYM_WORDS = 50_000


def choose_format(path: str | os.PathLike[str], format: str | None = None) -> str:
    """The format that was asked for, or else the one that the file's name suggests."""
    if format in SAME_AS_SYNONYMS:
        return "synonyms"
    if format is None:
        name = _uncompressed(path)
        other = "synonyms" if "synonym" in name.name.lower() else "word2vec-text"
        return BY_SUFFIX.get(name.suffix.lower(), other)
    if format not in FORMATS:
        raise UsageError(f"--format must be one of {', '.join(FORMATS)}, not {format!r}.")
    return format


def export(
    vectors: Vectors,
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    top: int | None = None,
    outputs: np.ndarray | None = None,
    spelling: bool = False,
    synonyms: SynonymOptions | None = None,
) -> int:
    """Write the `top` words, or all, and return how many words or rules that made.

    `outputs`, if given, has a row for each of `vectors.matrix`, and is written in its place.
    With `spelling`, each vector also draws on those of the words spelled like it.
    """
    format = choose_format(path, format)
    vectors.require_vectors()
    if format == "synonyms":
        rows = vectors.ranked_rows(top or SYNONYM_WORDS)
        rules = synonym_rules(vectors, rows, synonyms or SynonymOptions())
        with replacing(path) as file:
            file.write(_lines(rules))
        return len(rules)

    rows = vectors.ranked_rows(top)
    words = pick(vectors.words, rows)
    matrix = vectors.matrix if outputs is None else outputs
    if spelling:
        matrix, rows = spelled_vectors(vectors, rows), np.arange(len(rows))
    if format == "npy":
        with _with_word_list(path, ".words.txt", words) as file:
            file.write(npy_header(np.dtype("<f4"), (len(rows), matrix.shape[1])))
            file.writelines(batch.tobytes() for batch in batches(matrix, rows))
    elif format == "projector":
        with _with_word_list(path, ".labels.tsv", words) as file:
            for batch in batches(matrix, rows):
                file.write(b"\n".join([*number_lines(batch, b"\t"), b""]))
    elif format == "lucene-word2vec":
        _write_lucene_model(path, words, matrix, rows)
    else:
        write_word2vec(path, words, matrix, format == "word2vec-binary", rows)
    return len(rows)


@contextmanager
def _with_word_list(
    path: str | os.PathLike[str], suffix: str, words: list[str]
) -> Iterator[BinaryIO]:
    """Writes the words beside `path`. Neither file is replaced until both are complete."""
    if is_stream(path):
        raise UsageError("This format is two files, so OUT must be a file's name.")
    with replacing(_uncompressed(path).with_suffix(suffix)) as word_list:
        word_list.write(_lines(words))
        word_list.flush()
        with replacing(path) as file:
            yield file


def _write_lucene_model(
    path: str | os.PathLike[str], words: list[str], matrix: np.ndarray, rows: np.ndarray
) -> None:
    """The zip file that Lucene's Word2VecSynonymFilter reads.

    Java cannot read a small ZIP64 entry whose sizes follow its data, so they must go in its header.
    """
    from zipfile import ZIP_DEFLATED, ZipFile

    names = (b64encode(word.encode()) for word in words)
    with (
        replacing_seekable(path) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("syn0.txt", "w", force_zip64=True) as entry,
    ):
        entry.write(b"%d %d\n" % (len(words), matrix.shape[1]))
        for batch in batches(matrix, rows):
            lines = [b"B64:%b %b\n" % (next(names), row) for row in number_lines(batch, b" ")]
            entry.write(b"".join(lines))


def _uncompressed(path: str | os.PathLike[str]) -> Path:
    return Path(path).with_suffix("") if Path(path).suffix in COMPRESSED else Path(path)


def _lines(lines: list[str]) -> bytes:
    return "\n".join([*lines, ""]).encode()
