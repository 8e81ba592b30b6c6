"""The commands that answer for each record of their input."""

import argparse
import io
import json
import logging
import sys
from collections import Counter

from streamw2v.cli.results import print_lines
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.query.vectors import Vectors
from streamw2v.store.output import number_lines

UNKNOWN_WORDS_COUNTED = 10_000

log = logging.getLogger(__name__)


def embed_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help='lines of {"vector", "unknown"}')
    parser.add_argument("--encoding", default="utf-8", metavar="NAME", help="the codec of stdin")


def embed(args: argparse.Namespace) -> None:
    """Answers each line before it reads the next, so a program can keep the pipe open."""
    vectors = Vectors.load(args.model, args.encoding)
    vectors.require_vectors()
    try:
        lines = io.TextIOWrapper(sys.stdin.buffer, args.encoding)
    except LookupError as error:
        raise UsageError(f"--encoding {args.encoding} is not a text codec's name.") from error
    if lines.isatty():
        log.info("Type a text on each line, and Ctrl-D to end.")
    missed: Counter[str] = Counter()
    done = empty = 0
    try:
        for line in lines:
            vector, [unknown] = vectors.embed([line.removeprefix("\ufeff")])
            text = number_lines(vector, b", " if args.json else b" ")[0].decode()
            if args.json:
                text = (
                    f'{{"vector": [{text}], "unknown": {json.dumps(unknown, ensure_ascii=False)}}}'
                )
            print_lines([text])
            sys.stdout.flush()
            done, empty = done + 1, empty + (not vector.any())
            for word in unknown:
                missed[word if word in missed or len(missed) < UNKNOWN_WORDS_COUNTED else ""] += 1
    except UnicodeError as error:
        raise Streamw2vError(
            f"The input after its first {done} lines is not {args.encoding}; "
            "name its codec with --encoding."
        ) from error
    if missed:
        examples = ", ".join(repr(word[:40]) for word, _ in missed.most_common(6) if word)
        log.warning("Unknown words left out: %d, such as %s.", missed.total(), examples)
    if empty:
        log.warning("%d of %d lines had no known word, and got zeros.", empty, done)
