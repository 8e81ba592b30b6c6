"""`streamw2v word2vec` and `streamw2v word2phrase`: the C toolkit's flags, defaults and files."""

import argparse
import logging
from pathlib import Path
from typing import Any

from streamw2v.compat.toolkit import Corpus
from streamw2v.engine.engine import usable_cores
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.settings import Settings
from streamw2v.store.output import replacing
from streamw2v.store.word2vec_format import write_word2vec

SHARED_FLAGS = [
    ("-output", str, None, "the file to write"),
    ("-min-count", int, 5, "leave out words seen fewer times than this"),
    ("-debug", int, 2, "0 is silent"),
]
WORD2VEC_FLAGS = [
    ("-size", int, 100, "length of each vector"),
    ("-window", int, 5, "most context words on each side"),
    ("-sample", float, 1e-3, "thin out words more frequent than this; smaller drops more"),
    ("-hs", int, 0, "1 trains with hierarchical softmax"),
    ("-negative", int, 5, "how many noise words for each prediction; 0 for none"),
    ("-threads", int, 12, "at most one for each core is used"),
    ("-iter", int, 5, "passes over the file"),
    ("-alpha", float, None, "first learning rate (default: 0.05 for CBOW, else 0.025)"),
    ("-classes", int, 0, "write each word's class, out of so many, in place of its vector"),
    ("-binary", int, 0, "1 writes the binary format"),
    ("-save-vocab", str, None, "write words and counts to this file"),
    ("-read-vocab", str, None, "take words and counts from this file"),
    ("-cbow", int, 1, "0 trains skip-gram"),
]
WORD2PHRASE_FLAGS = [("-threshold", float, 100.0, "higher makes fewer phrases")]

log = logging.getLogger(__name__)


def word2vec_arguments(parser: argparse.ArgumentParser) -> None:
    _add_flags(parser, WORD2VEC_FLAGS)


def word2phrase_arguments(parser: argparse.ArgumentParser) -> None:
    _add_flags(parser, WORD2PHRASE_FLAGS)


def word2vec(args: argparse.Namespace) -> None:
    if not (args.output or args.save_vocab):
        raise UsageError("There is nothing to write; give -output or -save-vocab.")
    if args.iter < 1 or args.threads < 1 or args.classes < 0:
        raise UsageError("-iter and -threads must be 1 or more, and -classes 0 or more.")
    settings = _settings(args)
    _prepare(args, args.output, args.save_vocab)
    corpus = Corpus(args.train, args.encoding, args.min_count, args.read_vocab)
    ids, words, counts = corpus.vocabulary(settings.min_count)
    log.info("Vocab size: %d\nWords in train file: %d", len(words), sum(counts))
    if args.save_vocab:
        _write_pairs(args.save_vocab, words, counts)
    if not args.output:
        return
    vectors = corpus.train(ids, settings, args.iter, min(args.threads, usable_cores()))
    if args.classes:
        from streamw2v.query.classes import word_classes

        _write_pairs(args.output, words, word_classes(vectors, args.classes).tolist())
    else:
        write_word2vec(args.output, words, vectors, binary=bool(args.binary))


def word2phrase(args: argparse.Namespace) -> None:
    if not args.output:
        raise UsageError("There is nothing to write; give -output.")
    _prepare(args, args.output)
    corpus = Corpus(args.train, args.encoding, args.min_count)
    log.info("Words in train file: %d", corpus.tokens)
    with replacing(args.output) as output:
        output.writelines(corpus.with_phrases(args.min_count, args.threshold))


def _add_flags(parser: argparse.ArgumentParser, flags: list[Any]) -> None:
    parser.add_argument("-train", required=True, metavar="FILE", help="tokens between spaces")
    for name, kind, default, description in SHARED_FLAGS + flags:
        shown = description if default is None else f"{description} (default: {default})"
        metavar = "FILE" if kind is str else "N"
        parser.add_argument(name, type=kind, default=default, metavar=metavar, help=shown)
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="of -train (default: utf-8)"
    )


def _prepare(args: argparse.Namespace, *outputs: str | None) -> None:
    """Fails now, not after hours of training, if an output has nowhere to go."""
    if args.debug < 1:
        logging.getLogger("streamw2v").setLevel(logging.WARNING)
    for path in map(Path, filter(None, outputs)):
        if path.is_dir() or not path.parent.is_dir():
            raise Streamw2vError(f"Cannot write {path}; name a file in a folder that exists.")
        if path.exists() and path.samefile(args.train):
            raise UsageError(f"{path} is the training file; name another file to write.")


def _settings(args: argparse.Namespace) -> Settings:
    if not (args.hs or args.negative):
        raise UsageError("-negative 0 leaves nothing to learn from; raise it or add -hs 1.")
    alpha = (0.05 if args.cbow else 0.025) if args.alpha is None else args.alpha
    try:
        return Settings(
            dim=args.size,
            architecture="cbow" if args.cbow else "skipgram",
            loss="+".join(["hs"] * bool(args.hs) + ["ns"] * bool(args.negative)),
            window=args.window,
            negative=args.negative,
            sample=args.sample,
            alpha=alpha,
            min_alpha=alpha * 1e-4,
            min_count=max(1, args.min_count),
            replay=0,
            tokenizer="whitespace",
        )
    except UsageError as error:
        raise UsageError(str(error).replace("--dim", "-size").replace("--", "-")) from None


def _write_pairs(path: str, words: list[str], numbers: list[int]) -> None:
    with replacing(path) as output:
        output.writelines(f"{w} {n}\n".encode() for w, n in zip(words, numbers, strict=True))
