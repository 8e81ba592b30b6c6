"""Which tokens go when words are forgotten."""

from collections.abc import Sequence

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.lexicon import Lexicon, words_of
from streamw2v.text.keys import NO_KEY
from streamw2v.text.phrases import JOINER
from streamw2v.text.splitter import split


def keys_to_forget(lexicon: Lexicon, words: Sequence[str], keys: Array | None) -> Array:
    """Those of `words`, `keys` themselves, and those of the phrases that hold any of them."""
    entries, keys = lexicon.entries, lexicon.forgotten[:0] if keys is None else keys
    named = lexicon.look_up(keys).ids
    words = [*words, *words_of(entries, named[named >= 0])]
    parts = [f"{JOINER}{word}{JOINER}" for word in words]
    phrases = words_of(entries, np.flatnonzero(entries.scores[: len(lexicon)]))
    words += [p for p in phrases if any(part in f"{JOINER}{p}{JOINER}" for part in parts)]
    keys = np.union1d(keys, split("\n".join(words).encode(errors="replace")).keys)
    found: Array = keys[keys != NO_KEY]
    return found
