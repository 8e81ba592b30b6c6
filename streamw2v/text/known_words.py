"""Finds the words that a model learned before they were masked, so that they can be forgotten."""

import re
from collections.abc import Iterable, Sequence

from streamw2v.settings import Settings
from streamw2v.text.block_tokenizer import BlockTokenizer
from streamw2v.text.patterns import Mask, matches_any_word
from streamw2v.text.tokenizer import is_class_token

_MORE_THAN_A_WORD = re.compile(r"[0-9=@:]|.{20}")
_LIKE_A_PASSWORD = re.compile(
    r"(?=.{6})(?:.*[a-z]{3}[._-]?[0-9]|.*[a-z][0-9]+[a-z])", re.IGNORECASE
)
_MASKED = re.compile("<(?:secret|id|email)>")


def matched_by_masks(words: Sequence[str], masks: Iterable[str], exact: bool) -> list[str]:
    """Those of `words` in which a mask matches, in order. `exact` is for `--tokenizer whitespace`.

    A mask that depends on the text around a word, as `(?<=user )\\w+` does, finds nothing here.
    """
    words = list(words)
    found: set[str] = set()
    for mask in map(Mask, masks):
        regex = mask.regex
        folded = re.compile(regex.pattern, regex.flags | re.IGNORECASE)
        # Known words have lost their case, but [A-Z]+ should not match them all.
        if not exact and not matches_any_word(folded):
            regex = folded
        found.update(filter(regex.search, words))
        found.update(word for word in words if "_" in word and regex.search(word.replace("_", " ")))
    return [word for word in words if word in found and not is_class_token(word)]


def likely_secrets(words: Iterable[str]) -> list[str]:
    """Those of `words` that the default rules would mask, or that look like passwords, in order.

    It is a list to read through: it has `sha256` as well as `hunter2`, and never `sunshine`.
    """
    candidates = [w for w in filter(_MORE_THAN_A_WORD.search, words) if not is_class_token(w)]
    # Known words have lost their case, and some keys are known by their capitals.
    data = "\n".join(f"{word} ; {word.upper()}" for word in candidates).encode()
    tokenizer = BlockTokenizer(Settings())
    lines = tokenizer.tokens(data, tokenizer.clean(data)).tobytes().decode().split("\n")
    return [
        word
        for word, tokens in zip(candidates, lines, strict=False)
        if _MASKED.search(tokens) or _LIKE_A_PASSWORD.match(word)
    ]
