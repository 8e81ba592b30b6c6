"""The export command."""

import argparse
import logging
import os
import signal
import subprocess
from dataclasses import fields
from pathlib import Path

from streamw2v.cli import count
from streamw2v.cli.interrupts import interrupt_on, until_signalled
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.export import formats as exporting
from streamw2v.export.request import OPTIONS, SYNONYM_OPTIONS, ExportRequest
from streamw2v.export.synonyms import SynonymOptions
from streamw2v.query import explain
from streamw2v.query.vectors import Vectors
from streamw2v.query.vocabulary import PUBLISHED
from streamw2v.settings import flag
from streamw2v.store.follow import follow
from streamw2v.store.reader import ModelDirectory

log = logging.getLogger(__name__)


def export_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("out", metavar="OUT", help="the file to write, or - for stdout")
    add(
        "--format", choices=exporting.FORMATS + exporting.SAME_AS_SYNONYMS, metavar="F",
        help=f"{', '.join(exporting.FORMATS)} (default: by OUT's name, or else word2vec-text)",
    )  # fmt: skip
    add(
        "--top", type=count, metavar="N",
        help=f"the N most frequent words (default: all; {exporting.SYNONYM_WORDS} for synonyms)",
    )  # fmt: skip
    add("--output-vectors", action="store_true", help="the words' output (context) vectors")
    add("--spelling", action="store_true", help="rare words also draw on words spelled like them")
    add("--follow", action="store_true", help="write it again as the model changes, until stopped")
    add("--then", metavar="COMMAND", help="a shell command to run after each export")
    add(
        "--encoding", default="utf-8", metavar="NAME",
        help="the codec of --deny, and of a word2vec file given as --model",
    )  # fmt: skip

    add = parser.add_argument_group("synonyms").add_argument
    for option in filter(lambda option: option.metadata, fields(SynonymOptions)):
        about = f"{option.metadata['help']} (default: {option.default})"
        add(flag(option.name), type=type(option.default), metavar="N", help=about)
    add("--deny", metavar="FILE", help="words and phrases to leave out, such as a stop list")


def export(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in (*OPTIONS, *SYNONYM_OPTIONS)}
    request = ExportRequest.of(args.out, args.format, **options)
    interrupt_on(signal.SIGTERM)  # so no temporary file is left
    names = [*PUBLISHED, "phrases", *["outputs"] * args.output_vectors]
    if Path(args.model).is_file():
        if args.follow or args.output_vectors:
            raise UsageError("--follow and --output-vectors need a model directory, not a file.")
        _write(Vectors.load(args.model, args.encoding), request, args)
    elif args.follow:
        with until_signalled():
            _follow(names, request, args)
    else:
        _write(Vectors.of(ModelDirectory(args.model).open(names)), request, args)


def _follow(names: list[str], request: ExportRequest, args: argparse.Namespace) -> None:
    has_written = False
    for checkpoint in follow(args.model, names):
        vectors = Vectors.of(checkpoint)
        if not len(vectors):
            log.warning("%s", explain.no_vectors(vectors))
            continue
        try:
            _write(vectors, request, args)
        except Streamw2vError as error:
            # If the first write fails, an option is wrong. Any other failure may pass.
            if not has_written and not isinstance(error, ThenError):
                raise
            log.warning("%s It is tried again when the model changes.", error)
        has_written = True


class ThenError(Streamw2vError):
    """The export is written, but --then failed."""


def _write(vectors: Vectors, request: ExportRequest, args: argparse.Namespace) -> None:
    written = request.write(vectors)
    what = "rules" if request.format == "synonyms" else "words"
    log.info("Wrote %d %s to %s (%s).", written, what, args.out, request.format)
    if args.then:
        about = {"STREAMW2V_EXPORT": args.out, "STREAMW2V_VERSION": str(vectors.version or "")}
        if status := subprocess.run(args.then, shell=True, env=os.environ | about).returncode:
            raise ThenError(f"{args.out} is written, but --then exited with {status}; check it.")
