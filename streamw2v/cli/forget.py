"""`streamw2v forget`."""

import argparse
import logging

from streamw2v.engine.forgetting import forget_in, spellings
from streamw2v.query.vectors import Vectors
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def forget_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORD", help="a word, or a quoted phrase")


def forget(args: argparse.Namespace) -> None:
    if ModelDirectory(args.model).versions():
        saved = Vectors.load(args.model)
        tokenizer = Tokenizer(saved.settings)
        for word in args.words:
            if (parts := len(tokenizer.split(word))) > 1:
                log.warning(
                    "%r is read as %d words, which stay: only the phrase goes. "
                    "To forget them too, give each separately.",
                    word, parts,
                )  # fmt: skip
            elif not any(form in saved.index for form in spellings([word], saved.settings)):
                log.warning("%r is not in the saved vocabulary; it is barred all the same.", word)
    forget_in(args.model, args.words)
    log.info("The words are gone from %s, and will not be learned again.", args.model)
