"""The commands that answer for each record of their input."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from streamw2v.cli.results import as_json, print_lines
from streamw2v.cli.settings import add_settings, given_settings
from streamw2v.cli.source import add_file_arguments, given_input
from streamw2v.query.embedding import Embeddings
from streamw2v.query.vectors import Vectors
from streamw2v.settings import Settings
from streamw2v.store.output import batches, number_lines
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.records import JoinPhrases, RecordReader, Records

TOKENIZER_SETTINGS = ("tokenizer", "mask", "keep", "user_dict")
UNKNOWN_WORDS_COUNTED = 10_000
EMBEDDED_AT_ONCE = 4000

log = logging.getLogger(__name__)


def read_records(
    args: argparse.Namespace, settings: Settings, join_phrases: JoinPhrases | None = None
) -> Iterator[Records]:
    """The input that the options of `add_file_arguments` name.

    What was printed for one batch is flushed before the next is waited for, so that a program can
    keep the pipe open.
    """
    input = given_input(args)
    format = input.record_format(whole_lines=True)
    source = input.open_files(format, remember=False)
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
                as_json({"line": line, "tokens": found})
                for line, found in zip(records.lines, records.tokens, strict=True)
            )
        else:
            print_lines(map(" ".join, records.tokens))


def embed_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--json", action="store_true", help='lines of {"vector", "unknown", "guessed"}'
    )
    parser.add_argument(
        "--no-guess", dest="guess", action="store_false",
        help="leave unknown words out, and make no use of spelling",
    )  # fmt: skip


def embed(args: argparse.Namespace) -> None:
    vectors = Vectors.load(args.model, args.encoding, outputs=False)
    vectors.require_vectors()
    missed, guessed = _Tally(), _Tally()
    done = empty = 0
    for records in read_records(args, vectors.settings, vectors.join_phrases):
        queries = records.queries()
        for start in range(0, len(queries), EMBEDDED_AT_ONCE):
            found = vectors.embed(queries[start : start + EMBEDDED_AT_ONCE], guess=args.guess)
            _print_vectors(found, args.json)
            done, empty = done + len(found), empty + int((~found.vectors.any(axis=1)).sum())
            for unknown, meant in zip(found.unknown, found.guessed, strict=True):
                for word in unknown:
                    (guessed if word in meant else missed).add(word, meant.get(word))
    guessed.report("Unknown words guessed from their spelling")
    missed.report("Unknown words left out")
    if empty:
        log.warning("%d of %d lines had no known word, and got zeros.", empty, done)


class _Tally:
    """Counts words, and names the most frequent of the first few thousand."""

    def __init__(self) -> None:
        self._total, self._counts = 0, Counter[tuple[str, str | None]]()

    def add(self, word: str, meant: str | None) -> None:
        self._total += 1
        if (key := (word[:40], meant)) in self._counts or len(self._counts) < UNKNOWN_WORDS_COUNTED:
            self._counts[key] += 1

    def report(self, what: str) -> None:
        if self._total:
            common = (key for key, _ in self._counts.most_common(6))
            names = (f"{word!r} (as {meant!r})" if meant else repr(word) for word, meant in common)
            log.warning("%s: %d, such as %s.", what, self._total, ", ".join(names))


def _print_vectors(found: Embeddings, is_json: bool) -> None:
    words = zip(found.unknown, found.guessed, strict=True)
    for batch in batches(found.vectors):
        if is_json:
            print_lines(_json_line(line, *next(words)) for line in number_lines(batch, b","))
        else:
            sys.stdout.buffer.write(b"\n".join([*number_lines(batch, b" "), b""]))


def _json_line(numbers: bytes, unknown: list[str], guessed: dict[str, str | None]) -> str:
    words = {"unknown": unknown, "guessed": guessed} if guessed else {"unknown": unknown}
    return f'{{"vector": [{numbers.decode()}], {as_json(words)[1:]}'
