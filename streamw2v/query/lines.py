"""How queries read many records: with which settings, and as arrays of keys or ids."""

import re
from collections.abc import Iterator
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

PIECE_BYTES = 1 << 19  # of tokens, whose keys and places take several times that

_GAP = re.compile(rb"[ \r\n]")
_LONG_TOKEN = re.compile(rb"(?<![^ \r\n])[^ \r\n]{%d,}" % (MAX_TOKEN_BYTES + 1))


class Piece(NamedTuple):
    """Of some lines. A long one goes on in the next piece, as a new sentence."""

    tokens: Tokens
    lines: slice
    sizes: Array  # how many of the keys each of those has


def split_lines(lines: list[bytes]) -> Iterator[Piece]:
    """For `Records.token_lines`. Too long a token is cut, where training would drop its line."""
    data, start, first = b"\n".join(lines), 0, 0
    while start < len(data):
        gap = _GAP.search(data, start + PIECE_BYTES)
        text = data[start : gap.end() if gap else None]
        start += len(text)
        if (tokens := split(text)).dropped:
            tokens = split(text := _LONG_TOKEN.sub(_shortened, text))
        ends = np.flatnonzero(tokens.keys == NO_KEY)
        tokens.starts[ends] = tokens.starts[ends - 1]
        breaks = np.flatnonzero(tokens.text[: len(text) + 1] == LF).astype(np.uint32)
        sizes = np.diff(tokens.starts.searchsorted(breaks), prepend=0)
        yield Piece(tokens, slice(first, first + len(sizes)), sizes)
        first += len(sizes) - 1


def numbered(lines: list[bytes], lexicon: Lexicon) -> tuple[list[str], Array, Array]:
    """The words that the lines add to the lexicon, each token's id, and each line's size."""
    known, parts, totals = len(lexicon), [np.empty(0, np.int32)], np.zeros(len(lines), np.intp)
    for tokens, some, sizes in split_lines(lines):
        ids = lexicon.identify(lookup := lexicon.look_up(tokens.keys), add=True)
        lexicon.store_spellings(ids[lookup.missed], tokens.text, tokens.starts[lookup.missed])
        parts.append(ids[ids >= 0])
        ends = np.flatnonzero(ids < 0).searchsorted(sizes.cumsum())
        totals[some] += sizes - np.diff(ends, prepend=0)
    return words_of(lexicon.entries, np.arange(known, len(lexicon))), np.concatenate(parts), totals


def line_sums(values: Array, sizes: Array) -> Array:
    """The sum of the first sizes[0] values, of the next sizes[1], and so on."""
    sums = np.zeros(len(sizes))
    sums[sizes > 0] = np.add.reduceat(values, (sizes.cumsum() - sizes)[sizes > 0])
    return sums


def reading_settings(vocabulary: Vocabulary) -> Settings:
    """A word2vec file does not say how to split text. It gets `words`, unless it is of ids."""
    if vocabulary.from_file and not vocabulary.speller.holds_items:
        return replace(vocabulary.settings, tokenizer="words")
    return vocabulary.settings


def _shortened(token: re.Match[bytes]) -> bytes:
    return token[0][:MAX_TOKEN_BYTES].decode(errors="ignore").encode()
