"""The commands that answer for each record of their input."""

import argparse
import json
import logging
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from streamw2v.cli.results import print_lines
from streamw2v.cli.settings import add_settings, given_settings
from streamw2v.cli.source import add_file_arguments, open_files, record_format
from streamw2v.query.vectors import Vectors
from streamw2v.settings import Settings
from streamw2v.store.output import number_lines
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.records import JoinPhrases, RecordReader, Records

TOKENIZER_SETTINGS = ("tokenizer", "mask", "keep", "user_dict")
UNKNOWN_WORDS_COUNTED = 10_000
EMBEDDED_AT_ONCE = 1000

log = logging.getLogger(__name__)


def read_records(
    args: argparse.Namespace, settings: Settings, join_phrases: JoinPhrases | None = None
) -> Iterator[Records]:
    """The input that the options of `add_file_arguments` name.

    What was printed for one batch is flushed before the next is waited for, so that a program can
    keep the pipe open.
    """
    format = record_format(args, whole_lines=True)
    source = open_files(args, format, remember=False)
    for records in RecordReader(settings, format, args.encoding).batches(source, join_phrases):
        yield records
        sys.stdout.flush()


def tokens_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--json", action="store_true", help='lines of {"line", "tokens"}')
    add_settings(parser, only=(*TOKENIZER_SETTINGS, "session_key", "session_time", "session_gap"))
    parser.set_defaults(default_model=parser.get_default("model"))


def tokens(args: argparse.Namespace) -> None:
    settings, join_phrases = Settings(), None
    is_named = args.model != args.default_model
    if is_named or ModelDirectory(args.model).versions():
        vectors = Vectors.load(args.model, args.encoding, outputs=False)
        settings = vectors.settings
        join_phrases = vectors.join_phrases if settings.phrases else None
    given = given_settings(args)
    if given.get("session_key", args.field and settings.session_key):
        from streamw2v.cli.sessions import print_runs

        return print_runs(args, settings, given)
    settings = replace(settings, tokenizer=given.get("tokenizer", settings.tokenizer))
    for records in read_records(args, settings.changed(given), join_phrases):
        if args.json:
            print_lines(
                json.dumps({"line": line, "tokens": found}, ensure_ascii=False)
                for line, found in zip(records.lines, records.tokens, strict=True)
            )
        else:
            print_lines(map(" ".join, records.tokens))


def embed_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--json", action="store_true", help='lines of {"vector", "unknown"}')


def embed(args: argparse.Namespace) -> None:
    vectors = Vectors.load(args.model, args.encoding, outputs=False)
    vectors.require_vectors()
    missed: Counter[str] = Counter()
    done = empty = 0
    for records in read_records(args, vectors.settings, vectors.join_phrases):
        queries = records.queries()
        for start in range(0, len(queries), EMBEDDED_AT_ONCE):
            embedded = vectors.embed(queries[start : start + EMBEDDED_AT_ONCE])
            matrix, unknown = embedded.vectors, embedded.unknown
            lines = map(bytes.decode, number_lines(matrix, b", " if args.json else b" "))
            print_lines(map(_json_line, lines, unknown) if args.json else lines)
            done, empty = done + len(matrix), empty + int((~matrix.any(axis=1)).sum())
            for word in chain.from_iterable(unknown):
                missed[word if word in missed or len(missed) < UNKNOWN_WORDS_COUNTED else ""] += 1
    if missed:
        examples = ", ".join(repr(word[:40]) for word, _ in missed.most_common(6) if word)
        log.warning("Unknown words left out: %d, such as %s.", missed.total(), examples)
    if empty:
        log.warning("%d of %d lines had no known word, and got zeros.", empty, done)


def _json_line(numbers: str, unknown: list[str]) -> str:
    return f'{{"vector": [{numbers}], "unknown": {json.dumps(unknown, ensure_ascii=False)}}}'
