"""Reads a search query: its terms, the values that the tokenizer hides, and its guessed words."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from streamw2v.errors import UsageError
from streamw2v.query.guessing import Guess, guesses
from streamw2v.query.stop_words import STOP_WORDS
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.text.tokenizer import is_class_token

MAX_CHARACTERS = 10_000
STOP_WEIGHT = 0.2
VALUE_CLASSES = {"<time>", "<ip>", "<host>", "<email>", "<mac>", "<uuid>", "<pid>", "<id>", "<num>"}

# Three characters or more, since a shorter value is only part of a date.
_PIECE = re.compile(r"[A-Za-z0-9][\w.:@-]+[A-Za-z0-9]", re.ASCII)
_VALUE_SIGN = re.compile(r"[0-9@]")


class Query(NamedTuple):
    terms: Counter[str]  # in order
    values: list[str]  # as they were written, where the terms have only a class such as <ip>
    guessed: dict[str, Guess]


def parse_query(vocabulary: Vocabulary, text: str, split: Callable[[str], list[str]]) -> Query:
    if not isinstance(text, str):
        raise UsageError(f"A query is a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"A query may hold {MAX_CHARACTERS:,} characters; shorten it.")
    terms = Counter(split(text))
    classes = set(filter(is_class_token, terms))
    values = []
    if classes and classes <= VALUE_CLASSES:  # beside a secret or a mask, any piece may be that
        pieces = dict.fromkeys(_PIECE.findall(text))
        values = [p for p in pieces if is_value(p) and p.lower() not in terms]
    return Query(terms, values, guesses(vocabulary, list(terms)))


def is_topical(word: str) -> bool:
    """A number's or a stop word's neighbours are its alternatives, which would spoil a search."""
    is_number = not any(map(str.isalpha, word))
    return not (is_number or word in STOP_WORDS or is_class_token(word))


def is_value(term: str) -> bool:
    """Whether it is a number, an id or an address, as opposed to a word."""
    return _VALUE_SIGN.search(term) is not None


def stop_weight(word: str) -> float:
    return STOP_WEIGHT if word in STOP_WORDS else 1.0
