"""The commands that query vectors: similar, analogy, embed and evaluate."""

import argparse
import io
import json
import logging
import sys
from collections import Counter
from typing import Any

from streamw2v.cli import count
from streamw2v.cli.results import print_json, print_lines
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.vectors.evaluate import TOP_WORDS, Accuracy, AnalogyResult, Evaluator
from streamw2v.vectors.output import number_lines
from streamw2v.vectors.table import Vectors

UNKNOWN_WORDS_COUNTED = 10_000

log = logging.getLogger(__name__)


def similar_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORD", help="several words give their mean")
    _neighbour_arguments(parser)


def similar(args: argparse.Namespace) -> None:
    _print_neighbours(Vectors.load(args.model).most_similar(args.words, topn=args.top), args)


def analogy_arguments(parser: argparse.ArgumentParser) -> None:
    for name in "abc":
        parser.add_argument(name, metavar=name.upper())
    _neighbour_arguments(parser)


def analogy(args: argparse.Namespace) -> None:
    _print_neighbours(Vectors.load(args.model).analogy(args.a, args.b, args.c, args.top), args)


def embed_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help='lines of {"vector", "unknown"}')
    parser.add_argument("--encoding", default="utf-8", metavar="NAME", help="the codec of stdin")


def embed(args: argparse.Namespace) -> None:
    """Answers each line before it reads the next, so a program can keep the pipe open."""
    vectors = Vectors.load(args.model)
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


def evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="analogies, or scored pairs")
    parser.add_argument(
        "--top", type=count, default=TOP_WORDS, metavar="N",
        help="use the N most frequent words (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument("--json", action="store_true", help="a list with an object for each file")
    parser.add_argument("--encoding", default="utf-8", metavar="NAME", help="the files' codec")


def evaluate(args: argparse.Namespace) -> None:
    evaluator = Evaluator(Vectors.load(args.model), args.top)
    reports: list[dict[str, Any]] = []
    for path in args.files:
        result = evaluator.evaluate(path, args.encoding)
        if isinstance(result, AnalogyResult):
            sections = {name: _accuracy(each) for name, each in result.sections.items()}
            report = {"kind": "analogy", **_accuracy(result.overall), "sections": sections}
        else:
            coverage = result.covered / result.total
            report = {"kind": "similarity", **result._asdict(), "coverage": coverage}
        reports.append({"file": path, **report})
        if not args.json:
            print_lines([_summary(path, report)])
            print_lines(
                _summary(f"  {name}", each) for name, each in report.get("sections", {}).items()
            )
    if args.json:
        print_json(reports)


def _neighbour_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--top", type=count, default=10, metavar="N", help="how many words (default: %(default)s)"
    )
    parser.add_argument("--json", action="store_true", help='a list of {"word", "score"}')


def _print_neighbours(neighbours: list[tuple[str, float]], args: argparse.Namespace) -> None:
    if args.json:
        print_json([{"word": word, "score": score} for word, score in neighbours])
    else:
        print_lines(f"{word}\t{score:.4f}" for word, score in neighbours)


def _accuracy(result: Accuracy) -> dict[str, Any]:
    coverage = result.covered / max(result.total, 1)
    return {"accuracy": result.accuracy, **result._asdict(), "coverage": coverage}


def _summary(name: str, report: dict[str, Any]) -> str:
    scores = [
        f"{measure} {'n/a' if report[measure] is None else format(report[measure], '.4f')}"
        for measure in ("accuracy", "spearman", "pearson")
        if measure in report
    ]
    coverage = f"coverage {report['coverage']:.1%} ({report['covered']} of {report['total']})"
    return f"{name + ':':<32} {', '.join(scores)}, {coverage}"
