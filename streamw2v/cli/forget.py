"""`streamw2v forget`."""

import argparse
import logging
import os
import re
import shlex
from collections.abc import Sequence

from streamw2v.engine.engine import spellings
from streamw2v.engine.forgetting import forget_in
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.query.vectors import Vectors
from streamw2v.settings import MAX_TOKEN_BYTES
from streamw2v.store import layout
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.tokenizer import Tokenizer

MOST_NAMED = 200  # words in one suggested command

log = logging.getLogger(__name__)


def forget_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help="a word, or a quoted phrase")
    parser.add_argument(
        "--session", action="append", default=[], metavar="KEY",
        help="forget the open session with this key; repeat it for several",
    )  # fmt: skip


def forget(args: argparse.Namespace) -> None:
    if not (args.words or args.session):
        raise UsageError("Name a word to forget, or a session's key with --session.")
    if args.session:
        _forget_sessions(args)
    if args.words:
        _forget_words(args)


def _forget_sessions(args: argparse.Namespace) -> None:
    from streamw2v.text.users import users_of

    forget_in(args.model, (), users_of(map(os.fsencode, args.session)).tolist())
    log.info(
        "%s has no open session with %s.",
        args.model,
        "these keys" if args.session[1:] else "this key",
    )


def _forget_words(args: argparse.Namespace) -> None:
    directory = ModelDirectory(args.model)
    if directory.versions():
        _explain(args.words, Vectors.load(args.model, outputs=False))
    forget_in(args.model, args.words)
    after = Vectors.load(args.model, outputs=False)
    forms = spellings(args.words, after.settings)
    if staying := [form for form in forms if form in after.index]:
        raise Streamw2vError(f"{staying[0]!r} is still in {args.model}; run the command again.")
    log.info("The words are gone from %s, and will not be learned again.", args.model)
    holders = _holding(forms, after.words, after.speller.holds_items)
    suggest_forgetting(holders, args.model, "These words hold one, and stay")
    for aside in sorted((directory.path / layout.SET_ASIDE).glob("*")):
        command = forget_command(args.words, str(aside))
        log.warning("%s is another model, and is unchanged. Delete it, or run: %s", aside, command)


def suggest_forgetting(words: Sequence[str], model: str, finding: str) -> None:
    if words:
        more = f" ({len(words) - MOST_NAMED:,} more are not listed)" * (len(words) > MOST_NAMED)
        command = forget_command(words[:MOST_NAMED], model)
        log.warning("%s%s. To remove them, run: %s", finding, more, command)


def forget_command(words: Sequence[str], model: str) -> str:
    """Safe to paste into a shell, whatever the words hold."""
    options = ["--model", model, *["--"] * any(word.startswith("-") for word in words)]
    return " ".join(map(_quoted, ["streamw2v", "forget", *options, *words]))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape")) + "'"


def _explain(words: Sequence[str], saved: Vectors) -> None:
    tokenizer = Tokenizer(saved.settings)
    for word in words:
        forms = spellings([word], saved.settings)
        if (parts := len(tokenizer.split(word))) > 1 and not saved.settings.sessions:
            log.warning(
                "%r is read as %d words, which stay: only the phrase goes. "
                "To forget them too, give each separately.",
                word[:60], parts,
            )  # fmt: skip
        elif all(len(form.encode(errors="replace")) > MAX_TOKEN_BYTES for form in forms):
            log.warning("%r is not a word that the model could have learned.", word[:60])
        elif not any(form in saved.index for form in forms):
            log.warning("%r is not in the saved vocabulary; it is barred all the same.", word[:60])


def _holding(forms: Sequence[str], words: Sequence[str], are_items: bool) -> list[str]:
    """The words that have one of `forms` as a part, in any case.

    A form of letters alone must not stand between more letters, or `ann` would name `planning`.
    Nor may an item's id run on, or `50` would name `1503`, which is another item.
    """

    def part(form: str) -> str:
        edge = "[a-z0-9]" if are_items else "[a-z]" if form.isalpha() else None
        return f"(?<!{edge}){re.escape(form)}(?!{edge})" if edge else re.escape(form)

    pattern = re.compile("|".join(map(part, forms)), re.IGNORECASE)
    return list(filter(pattern.search, words)) if forms else []
