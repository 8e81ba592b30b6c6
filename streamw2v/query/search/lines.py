"""How queries read many records: with which settings, and as arrays of keys or ids."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.lexicon import Lexicon, words_of
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.settings import MAX_TOKEN_BYTES, Settings
from streamw2v.text.keys import NO_KEY
from streamw2v.text.layout import LF
from streamw2v.text.splitter import Tokens, split

KEYS_AT_ONCE = 50_000  # a lexicon makes room for each of them that it does not know

_LONG_TOKEN = re.compile(rb"(?<![^ \r\n])[^ \r\n]{%d,}" % (MAX_TOKEN_BYTES + 1))


class Lines(NamedTuple):
    tokens: Tokens
    sizes: Array  # how many of the keys each line has


def split_lines(lines: list[bytes]) -> Lines:
    """For `Records.token_lines`. Too long a token is cut, where training would drop its line."""
    data = b"\n".join(lines)
    if (tokens := split(data)).dropped:
        data = _LONG_TOKEN.sub(_shortened, data)
        tokens = split(data)
    ends = np.flatnonzero(tokens.keys == NO_KEY)
    tokens.starts[ends] = tokens.starts[ends - 1]
    breaks = np.flatnonzero(tokens.text[: len(data) + 1] == LF).astype(np.uint32)
    return Lines(tokens, np.diff(tokens.starts.searchsorted(breaks), prepend=0))


def numbered(lines: list[bytes], lexicon: Lexicon) -> tuple[list[str], Array, Array]:
    """The words that the lines add to the lexicon, each token's id, and each line's size."""
    (tokens, sizes), known = split_lines(lines), len(lexicon)
    parts = [np.empty(0, np.int32)]
    for start in range(0, len(tokens.keys), KEYS_AT_ONCE):
        some = slice(start, start + KEYS_AT_ONCE)
        ids = lexicon.identify(lookup := lexicon.look_up(tokens.keys[some]), add=True)
        lexicon.store_spellings(ids[lookup.missed], tokens.text, tokens.starts[some][lookup.missed])
        parts.append(ids[ids >= 0])
    ends = np.flatnonzero(tokens.keys == NO_KEY).searchsorted(sizes.cumsum())
    words = words_of(lexicon.entries, np.arange(known, len(lexicon)))
    return words, np.concatenate(parts), sizes - np.diff(ends, prepend=0)


def reading_settings(vocabulary: Vocabulary) -> Settings:
    """A word2vec file does not say how to split text. It gets `words`, unless it is of ids."""
    if vocabulary.from_file and not vocabulary.speller.holds_items:
        return replace(vocabulary.settings, tokenizer="words")
    return vocabulary.settings


def _shortened(token: re.Match[bytes]) -> bytes:
    return token[0][:MAX_TOKEN_BYTES].decode(errors="ignore").encode()
