"""`streamw2v tokens` for single events: the runs of items that they are trained as."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from streamw2v.arrays import Array
from streamw2v.cli.results import print_lines
from streamw2v.cli.source import given_input
from streamw2v.model.layout import END, TARGET_ONLY
from streamw2v.model.lexicon import Lexicon, words_of
from streamw2v.model.sessions import OpenSessions
from streamw2v.settings import Settings

BLOCK_BYTES = 1 << 18


def print_runs(args: argparse.Namespace, saved: Settings, given: Mapping[str, Any]) -> None:
    """A line for each session that a block touches, with its history in brackets."""
    settings = saved.changed(given) if saved.sessions else Settings.of(given)
    input, lexicon, sessions = given_input(args), Lexicon(), OpenSessions(settings)
    reader = input.open_reader(settings, {})
    source = input.open_files(input.record_format(whole_lines=True), remember=False)
    source.start({})
    for block in filter(None, source.blocks(BLOCK_BYTES)):
        if events := reader.read(block).events:
            ids = lexicon.identify(lexicon.look_up(events.tokens.keys), add=True)
            lexicon.store_spellings(ids, events.tokens.text, events.tokens.starts)
            runs = _spelled(sessions.extend(ids, events).ids, lexicon)
            print_lines(map(_json_line if args.json else _plain_line, runs))
            sys.stdout.flush()
    reader.finish()


def _spelled(ids: Array, lexicon: Lexicon) -> Iterator[dict[str, list[str]]]:
    words = iter(words_of(lexicon.entries, np.maximum(ids, TARGET_ONLY - ids)[ids != END]))
    run: dict[str, list[str]] = {"before": [], "tokens": [], "after": []}
    for token in ids.tolist():
        if token == END:
            yield run
            run = {part: [] for part in run}
        else:
            run["tokens" if token >= 0 else "after" if run["tokens"] else "before"].append(
                next(words)
            )


def _json_line(run: dict[str, list[str]]) -> str:
    return json.dumps(run, ensure_ascii=False)


def _plain_line(run: dict[str, list[str]]) -> str:
    before, new, after = map(" ".join, run.values())
    return " ".join(filter(None, [before and f"[{before}]", new, after and f"[{after}]"]))
