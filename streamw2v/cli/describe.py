"""The commands that show what a model holds: vocab, phrases and info."""

import argparse
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streamw2v.cli import count
from streamw2v.cli.results import print_json, print_lines
from streamw2v.errors import Streamw2vError
from streamw2v.query import explain
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import PackedWords, by_frequency, pick
from streamw2v.store.layout import PUBLIC_ARRAYS
from streamw2v.store.reader import ModelDirectory

log = logging.getLogger(__name__)


def phrases_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--top", type=count, metavar="N", help="only the N most frequent")


def vocab_arguments(parser: argparse.ArgumentParser) -> None:
    phrases_arguments(parser)
    parser.add_argument(
        "--secrets", action="store_true", help="only words that look like passwords, keys or ids"
    )


def vocab(args: argparse.Namespace) -> None:
    directory = ModelDirectory(args.model)
    arrays = directory.open(["words", "counts"]).arrays
    words, counts = PackedWords(arrays["words"]), arrays["counts"]
    rows = np.arange(len(words))
    if args.secrets:
        from streamw2v.text.known_words import likely_secrets

        rows = np.flatnonzero(list(map(set(likely_secrets(words)).__contains__, words)))
    rows = by_frequency(words, counts, rows, args.top)
    print_lines(map("{}\t{}".format, pick(words, rows), counts[rows].tolist()))
    if not words:
        log.warning("%s", explain.no_vectors(Vectors.load(args.model, outputs=False)))


def phrases(args: argparse.Namespace) -> None:
    checkpoint = ModelDirectory(args.model).open(["phrases", "phrase_counts", "phrase_scores"])
    if not checkpoint.manifest["settings"]["phrases"]:
        raise Streamw2vError("This model does not learn phrases; train a new one with --phrases.")
    names = PackedWords(checkpoint.arrays["phrases"])
    counts, scores = checkpoint.arrays["phrase_counts"], checkpoint.arrays["phrase_scores"]
    rows = by_frequency(names, counts, np.arange(len(names)), args.top)
    print_lines(
        map(
            "{}\t{}\t{:.1f}".format, pick(names, rows), counts[rows].tolist(), scores[rows].tolist()
        )
    )
    if not names:
        log.warning("No phrases yet; train on more text, or lower --phrase-threshold.")


def info_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="one JSON object")


def info(args: argparse.Namespace) -> None:
    directory = ModelDirectory(args.model)
    try:
        checkpoint = directory.open()  # the one that `train` would resume from
    except PermissionError:
        checkpoint = directory.open(PUBLIC_ARRAYS)
    manifest, vectors = checkpoint.manifest, Vectors.of(checkpoint)
    report = {
        "format_version": manifest["format_version"],
        "version": checkpoint.version,
        "saved_at": datetime.fromtimestamp(checkpoint.saved_at, UTC).isoformat(timespec="seconds"),
        "checkpoints": directory.versions(),
        "vocabulary_size": manifest["vocabulary_size"],
        "words_with_vectors": len(vectors),
        **manifest["progress"],
        "drift": manifest["drift"],
        "settings": manifest["settings"],
    }
    if args.json:
        print_json(report | {"positions": manifest["positions"]})
    else:
        print_lines(_outline(report))
    if not len(vectors):
        log.warning("%s", explain.no_vectors(vectors))


def _outline(fields: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield f"{indent}{name}:"
            yield from _outline(value, indent + "  ")
        else:
            yield f"{f'{indent}{name}:':<21} {_shown(value)}"


def _shown(value: Any, separator: str = ", ") -> str:
    if value in (None, [], {}):
        return "none"
    if isinstance(value, list):
        return separator.join(_shown(item, " ") for item in value)
    return f"{value:.7g}" if isinstance(value, float) else str(value)
