"""What `search` and `score` share: how they read records, and the records' tokens as arrays."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.settings import MAX_TOKEN_BYTES, Settings
from streamw2v.text.keys import NO_KEY
from streamw2v.text.layout import LF
from streamw2v.text.splitter import Tokens, split

_LONG_TOKEN = re.compile(rb"(?<![^ \r\n])[^ \r\n]{%d,}" % (MAX_TOKEN_BYTES + 1))


class Lines(NamedTuple):
    tokens: Tokens
    owners: Array  # for each of the keys, its line


def split_lines(lines: list[bytes]) -> Lines:
    """For `Records.token_lines`. Too long a token is cut, where training would drop its line."""
    data = b"\n".join(lines)
    if (tokens := split(data)).dropped:
        data = _LONG_TOKEN.sub(_shortened, data)
        tokens = split(data)
    ends = np.flatnonzero(tokens.keys == NO_KEY)
    tokens.starts[ends] = tokens.starts[ends - 1]
    breaks = np.flatnonzero(tokens.text[: len(data) + 1] == LF).astype(np.uint32)
    lengths = np.diff(tokens.starts.searchsorted(breaks), prepend=0)
    return Lines(tokens, np.repeat(np.arange(len(breaks)), lengths))


def reading_settings(vocabulary: Vocabulary) -> Settings:
    """A word2vec file does not say how to split text. It gets `words`, unless it is of ids."""
    if vocabulary.from_file and not vocabulary.speller.holds_items:
        return replace(vocabulary.settings, tokenizer="words")
    return vocabulary.settings


def _shortened(token: re.Match[bytes]) -> bytes:
    return token[0][:MAX_TOKEN_BYTES].decode(errors="ignore").encode()
