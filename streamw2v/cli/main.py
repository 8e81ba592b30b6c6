"""The `streamw2v` command: finds the subcommand, and turns failures into exit statuses."""

import argparse
import gc
import logging
import os
import sys
from contextlib import nullcontext, suppress
from importlib import import_module
from typing import NoReturn

from streamw2v.cli.interrupts import retry_lost_interrupt
from streamw2v.cli.stderr import background_stderr
from streamw2v.errors import Streamw2vError, UsageError

# Each module has `NAME_arguments(parser)` and `NAME(args)`, and is imported only when it is used.
COMMANDS = {
    "train": ("train", "train on stdin, files or Kafka; resumes if the model exists"),
    "similar": ("query", "the nearest words"),
    "analogy": ("query", "A is to B as C is to ?"),
    "next": ("query", "the items that are likeliest to follow these"),
    "tokens": ("records", "each record of the input as the trainer would read it"),
    "embed": ("records", "a vector for each record of the input"),
    "search": ("search", "the records that best match a query, by words and meaning"),
    "score": ("search", "how surprising each record of the input is"),
    "expand": ("search", "a query with corrections and related terms, for a search engine"),
    "evaluate": ("query", "score the vectors on analogy and similarity files"),
    "vocab": ("describe", "words and counts, most frequent first"),
    "phrases": ("describe", "learned phrases with counts and scores"),
    "info": ("describe", "settings and progress"),
    "export": ("export", "write the vectors, or synonyms, for other programs"),
    "forget": ("forget", "remove words for good"),
    "serve": ("live", "an HTTP API and a page over a model directory"),
    "publish": ("live", "keep a pgvector table in step with the model"),
    "word2vec": ("toolkit", "the C toolkit's word2vec, with its flags and files"),
    "word2phrase": ("toolkit", "the C toolkit's word2phrase, with its flags and files"),
}

log = logging.getLogger("streamw2v")


class _CurrentStderr(logging.Handler):
    """The progress line replaces `sys.stderr` while it is shown, to keep messages above it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal must not cost a checkpoint
            sys.stderr.write(self.format(record) + "\n")


class _Parser(argparse.ArgumentParser):
    """Says one sentence, where argparse would put a screen of options above it."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`.")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="streamw2v", description="A fast word2vec trainer for endless streams.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = import_module(f"streamw2v.cli.{module_name}")
            if module_name != "toolkit":
                command.add_argument(
                    "--model", default="streamw2v-model", metavar="DIR",
                    help="the model directory (default: ./%(default)s)",
                )  # fmt: skip
            getattr(module, f"{name}_arguments")(command)
            command.set_defaults(run=getattr(module, name))
            if "--" in argv:  # which parse_intermixed_args drops before it has done its work
                return command.parse_args(argv[1:])
            return command.parse_intermixed_args(argv[1:])
    from importlib.metadata import version  # slow to import, so no command pays for it

    parser.add_argument("--version", action="version", version=f"%(prog)s {version('streamw2v')}")
    return parser.parse_args(argv)


def main(argv: list[str]) -> int:
    try:
        args = parse(argv)
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has all it wants, as with `vocab | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Streamw2vError, OSError) as error:
        log.error("streamw2v: %s", error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def run() -> NoReturn:
    # Idle BLAS threads spin, and would take the cores from training.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    sys.unraisablehook = retry_lost_interrupt
    log.addHandler(_CurrentStderr())
    log.setLevel(logging.INFO)
    with background_stderr() if sys.argv[1:2] in (["train"], ["serve"]) else nullcontext():
        status = main(sys.argv[1:])
    gc.freeze()  # or the interpreter would look for garbage among all its objects as it exits
    sys.exit(status)
