"""`streamw2v train`."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from streamw2v.cli import count, duration
from streamw2v.cli.cluster import add_cluster_arguments, open_workers
from streamw2v.cli.progress import json_line, reporting
from streamw2v.cli.serving import add_access_arguments, serve_in_background
from streamw2v.cli.settings import add_settings, given_settings
from streamw2v.cli.source import add_source_arguments, given_input
from streamw2v.engine.advice import advice
from streamw2v.engine.engine import Engine
from streamw2v.engine.run import Run
from streamw2v.engine.saver import Saver
from streamw2v.errors import UsageError
from streamw2v.model.model import Model
from streamw2v.settings import Settings
from streamw2v.sources.base import Source
from streamw2v.store.writer import ModelWriter

log = logging.getLogger(__name__)


def train_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument_group("this run").add_argument
    add("--fresh", action="store_true", help="start over, and set the old model aside")
    add("--init-from", metavar="VECTORS", help="start a new model from a word2vec file")
    add("--epochs", type=count, default=1, metavar="N", help="read the files N times")
    add(
        "--total-words", type=count, metavar="N",
        help="tokens in the input; the rate then falls linearly to --min-alpha over the run",
    )  # fmt: skip
    add("--threads", type=count, metavar="N", help="to train with (default: all usable cores)")
    add(
        "--checkpoint-every", type=duration, metavar="TIME",
        help="such as 30s, 5m or 1h (default: 60s, or longer for a large model or a trickle)",
    )  # fmt: skip
    add("--metrics-json", action="store_true", help="report progress as JSON lines on stderr")
    add("--serve", metavar="HOST:PORT", help="answer HTTP queries while training")
    add_access_arguments(parser)
    add_cluster_arguments(parser)
    add_settings(parser)


def train(args: argparse.Namespace) -> None:
    options, input = given_settings(args), given_input(args)
    workers = open_workers(args, input)
    sources: list[Source] = [workers] if workers else input.open_sources(args.epochs)
    _stop_on_signals(sources)
    with ModelWriter(args.model, args.fresh) as writer, ExitStack() as stack:
        saver = _open_model(writer, options, args)
        model, tokens_before = saver.engine.model, saver.engine.model.progress.tokens_read
        if workers:
            run: Run = workers.run(saver.engine, saver, args.checkpoint_every)
        else:
            reader = input.open_reader(model.settings, model.positions)
            run = Run(saver.engine, sources, reader, args.total_words, saver, args.checkpoint_every)
        if args.serve:
            stack.enter_context(serve_in_background(args.serve, args, run))
        typing = not args.files and not args.kafka and sys.stdin and sys.stdin.isatty()
        with reporting(args.metrics_json, live=sys.stderr.isatty() and not typing) as report:
            run.execute(report)
    if args.metrics_json:
        json_line(run.status())
    log.info(
        "Trained on %s new tokens. %s has %s words, in checkpoint %d.",
        f"{model.progress.tokens_read - tokens_before:,}", args.model,
        f"{len(model.rows):,}", saver.version,
    )  # fmt: skip
    if note := advice(saver.engine):
        log.warning("%s", note)


def _stop_on_signals(sources: list[Source]) -> None:
    def stop(*_: object) -> None:
        for source in sources:
            source.stop()

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, stop)


def _open_model(writer: ModelWriter, options: dict[str, Any], args: argparse.Namespace) -> Saver:
    if not writer.has_model:
        if args.init_from:
            from streamw2v.store.pretrained import pretrained_model

            model = pretrained_model(args.init_from, options, args.encoding)
        else:
            model = Model(Settings.of(options))
        return Saver(Engine(model, args.threads), writer, None, journaling=True)
    saver = Saver.resume(writer, options, args.threads)
    model = saver.engine.model
    log.info(
        "Resuming %s from checkpoint %d%s: %s words, %s tokens read.",
        writer.directory.path, saver.version, " and its journal" * bool(saver.journal.size),
        f"{len(model.rows):,}", f"{model.progress.tokens_read:,}",
    )  # fmt: skip
    if new_masks := model.settings.mask[len(saver.manifest["settings"]["mask"]) :]:
        _name_masked_words(saver.engine, new_masks, args.model)
    if args.init_from and not model.progress.pretrained:
        raise UsageError("--init-from starts a new model; add --fresh, or use another --model.")
    if args.init_from:
        log.info("%s is not read, since the model has already started.", args.init_from)
    return saver


def _name_masked_words(engine: Engine, masks: Sequence[str], model: str) -> None:
    from streamw2v.cli.forget import suggest_forgetting
    from streamw2v.text.known_words import matched_by_masks

    exact = engine.model.settings.tokenizer == "whitespace"
    words = engine.view.query(lambda vectors: matched_by_masks(vectors.words, masks, exact))
    suggest_forgetting(words, model, "A new mask matches words that were learned before, and stay")
