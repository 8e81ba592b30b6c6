"""The commands that ask questions of text: search, score and expand."""

import argparse
import logging
import os
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from streamw2v.cli import count
from streamw2v.cli.records import read_records
from streamw2v.cli.results import as_json, print_json, print_lines
from streamw2v.cli.source import add_file_arguments
from streamw2v.query.search.expansion import MIN_COUNT
from streamw2v.query.vectors import Vectors
from streamw2v.settings import Settings
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.records import RecordReader, Records, is_sound

if TYPE_CHECKING:
    from streamw2v.query.search.ranking import Ranking
    from streamw2v.store.history import History

# All that ends a line for some reader, steers a terminal, or turns the text around, in UTF-8.
_UNSAFE = re.compile(
    rb"[\x00-\x08\x0a-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)
_SAFE = bytes({*b"\t", *range(0x20, 0x100)} - {0x7F, 0xC2, 0xE2})  # none of those starts so

log = logging.getLogger(__name__)


def search_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("query", metavar="QUERY", help="words, or a whole record to find others like it")
    add_file_arguments(parser)
    add("--top", type=count, default=10, metavar="N", help="how many records (default: 10)")
    add("--json", action="store_true", help='a list of {"line", "score", "text"}')
    _add_raw_argument(parser)


def search(args: argparse.Namespace) -> None:
    from streamw2v.query.search.ranking import Ranking

    ranking = Ranking(Vectors.load(args.model, args.encoding, outputs=False), args.query, args.top)
    if args.follow:
        log.info("Press Ctrl-C to see the best records so far.")
    try:
        for records in read_records(args, ranking.settings):
            ranking.add(records)
    except KeyboardInterrupt:
        _print_hits(ranking, args)
        raise
    _print_hits(ranking, args)


def score_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_file_arguments(parser)
    add(
        "--above", type=float, default=-1.0, metavar="SCORE",
        help="print only the records that score more",
    )  # fmt: skip
    add("--json", action="store_true", help='lines of {"line", "score", "text"}')
    _add_raw_argument(parser)


def score(args: argparse.Namespace) -> None:
    from streamw2v.query.search.surprise import Scorer

    settings, history = _history(args)
    scorer, is_named = Scorer(history), _has_several_files(args)
    for records in read_records(args, settings):
        scores, texts = scorer(records).round(2).tolist(), records.written(masked=not args.raw)
        if args.json:
            origin = records.origin if is_named else None
            print_lines(
                as_json(_record(value, text, line, origin))
                for value, text, line in zip(scores, texts, records.lines, strict=True)
                if value > args.above
            )
        else:
            rows = zip(scores, _one_line_each(texts), strict=True)
            sys.stdout.buffer.write(
                b"".join([b"%.2f\t%b\n" % row for row in rows if row[0] > args.above])
            )


def expand_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("query", nargs="+", metavar="QUERY")
    add("--top", type=count, metavar="N", help="add at most N terms (default: all that help)")
    add(
        "--min-similarity", type=float, default=0.0, metavar="X",
        help="lowest cosine of an added term to its source (default: none)",
    )  # fmt: skip
    add(
        "--min-count", type=int, default=MIN_COUNT, metavar="N",
        help="fewest sightings of a word that is added or expanded (default: %(default)s)",
    )  # fmt: skip
    add("--json", action="store_true", help='{"terms", "unknown", "guessed"}')
    add(
        "--encoding", default="utf-8", metavar="NAME",
        help="the codec of a word2vec file given as --model",
    )  # fmt: skip


def expand(args: argparse.Namespace) -> None:
    vectors = Vectors.load(args.model, args.encoding)
    vectors.require_vectors()
    expansion = vectors.expand(
        " ".join(args.query), args.top, min_similarity=args.min_similarity, min_count=args.min_count
    )
    if args.json:
        print_json(asdict(expansion))
    else:
        _report_guesses(expansion.guessed)
        print_lines(f"{t.term}\t{t.weight:.3f}\t{t.kind}\t{t.source}" for t in expansion.terms)


def _add_raw_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--raw", action="store_true", help="print records with their secrets")


def _history(args: argparse.Namespace) -> tuple[Settings, "History"]:
    from streamw2v.query.lines import reading_settings
    from streamw2v.store.history import history_of_words, read_history

    if not Path(args.model).is_file():
        directory = ModelDirectory(args.model)
        try:
            return Settings.of(directory.open(()).manifest["settings"]), read_history(directory)
        except PermissionError:
            log.warning(
                "Only the owner of %s can read its rare words and recent text, so records are "
                "scored by their words' counts alone.", args.model,
            )  # fmt: skip
    vectors = Vectors.load(args.model, args.encoding, outputs=False)
    settings, words = reading_settings(vectors), list(vectors.words)
    if settings != vectors.settings:
        words = [word.casefold() for word in words]
    return settings, history_of_words(words, vectors.counts)


def _print_hits(ranking: "Ranking", args: argparse.Namespace) -> None:
    best = ranking.best()
    _report_guesses(ranking.guessed)
    raw, ready = [found.raw for found, _ in best], [found.ready for found, _ in best]
    texts = Records(RecordReader(ranking.settings), "", (), raw, ready).written(not args.raw)
    is_named = _has_several_files(args)
    if args.json:
        hits = [
            _record(round(score, 4), text, found.line, found.origin if is_named else None)
            for (found, score), text in zip(best, texts, strict=True)
        ]
        print_json(hits)
    else:
        names = _one_line_each([os.fsencode(found.origin) + b":" for found, _ in best])
        for (found, score), name, text in zip(best, names, _one_line_each(texts), strict=True):
            place = b"%b%d" % (name * is_named, found.line)
            sys.stdout.buffer.writelines([b"%.3f\t%b\t" % (score, place), text, b"\n"])


def _record(score: float, text: bytes, line: int, file: str | None) -> dict[str, object]:
    found = {"line": line, "score": score, "text": text.decode(errors="replace")}
    return found | {"file": file} if file else found


def _has_several_files(args: argparse.Namespace) -> bool:
    return len(args.files) > 1 or any(Path(name).is_dir() for name in args.files)


def _report_guesses(guessed: dict[str, str | None]) -> None:
    for typed, meant in guessed.items():
        if meant:
            log.info("Took %r for %r.", typed, meant)
        else:
            log.info("Guessed the meaning of %r from its parts.", typed)


def _one_line_each(texts: list[bytes]) -> list[bytes]:
    """Valid UTF-8, with control characters escaped."""
    if not is_sound(b" ".join(texts)):
        texts = [text.decode(errors="replace").encode() for text in texts]
    if not b"".join(texts).translate(None, _SAFE):
        return texts
    return [_UNSAFE.sub(lambda found: found[0].decode().encode("unicode_escape"), t) for t in texts]
