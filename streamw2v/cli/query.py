"""The commands that query vectors: similar, analogy, next and evaluate."""

import argparse
import logging
from typing import Any

from streamw2v.cli import count
from streamw2v.cli.results import print_json, print_lines
from streamw2v.query.evaluate import TOP_WORDS, Accuracy, AnalogyResult, Evaluator
from streamw2v.query.guessing import scored
from streamw2v.query.vectors import Vectors

log = logging.getLogger(__name__)


def similar_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORD", help="several words give their mean")
    parser.add_argument(
        "--guess", action="store_true", help="give an unknown word a vector from its spelling"
    )
    _neighbour_arguments(parser)


def similar(args: argparse.Namespace) -> None:
    vectors = Vectors.load(args.model, args.encoding, outputs=False)
    found = vectors.most_similar(args.words, topn=args.top, guess=args.guess)
    for guess in found.guesses if args.guess else ():
        log.warning("%s", guess.note())
    _print_neighbours(found, args)


def analogy_arguments(parser: argparse.ArgumentParser) -> None:
    for name in "abc":
        parser.add_argument(name, metavar=name.upper())
    _neighbour_arguments(parser)


def analogy(args: argparse.Namespace) -> None:
    vectors = Vectors.load(args.model, args.encoding, outputs=False)
    _print_neighbours(vectors.analogy(args.a, args.b, args.c, args.top), args)


def next_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("items", nargs="+", metavar="ITEM", help="a session's items, oldest first")
    _neighbour_arguments(parser)


def next(args: argparse.Namespace) -> None:
    vectors = Vectors.load(args.model, args.encoding)
    vectors.require_vectors()
    _print_neighbours(vectors.next(args.items, args.top), args)
    if unknown := [item for item in args.items if item not in vectors]:
        log.warning("Unknown items passed over: %d, such as %.60r.", len(unknown), unknown[0])


def evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="analogies, or scored pairs")
    parser.add_argument(
        "--top", type=count, default=TOP_WORDS, metavar="N",
        help="use the N most frequent words (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument("--json", action="store_true", help="a list with an object for each file")
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME",
        help="the codec of the files, and of a word2vec file given as --model",
    )  # fmt: skip


def evaluate(args: argparse.Namespace) -> None:
    evaluator = Evaluator(Vectors.load(args.model, args.encoding, outputs=False), args.top)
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
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME",
        help="the codec of a word2vec file given as --model",
    )  # fmt: skip


def _print_neighbours(neighbours: list[tuple[str, float]], args: argparse.Namespace) -> None:
    if args.json:
        print_json(scored(neighbours))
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
