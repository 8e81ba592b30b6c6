"""Synonym rules for Solr, Elasticsearch and OpenSearch.

Neighbours are not synonyms, so only pairs that choose each other are kept. An engine refuses a
whole set in which its analyzer removes a term, or a part of one, so such terms are left out.
"""

import logging
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import UsageError
from streamw2v.query.search import score_blocks
from streamw2v.query.stop_words import STOP_WORDS
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import pick
from streamw2v.settings import flag, option

# In any language, the first hundred of 100,000 words are nearly all stop words.
WORDS_PER_STOP_WORD = 1000
MOST_STOP_WORDS = 100

PART = re.compile(r"[^\W_]+")
HOLDS_CLASS_TOKEN = re.compile(r"<\w+>")
SYNTAX = re.compile(r"[\\,]|=(?=>)|^#")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SynonymOptions:
    neighbours: int = option(3, "most synonyms for a word", within=(1, 100))
    min_similarity: float = option(0.7, "lowest cosine of a pair", within=(-1, 1))
    min_count: int = option(20, "fewest sightings of a word", within=(0, 2**63 - 1))
    max_rules: int = option(10_000, "most rules; frequent words come first", within=(1, 2**63 - 1))
    deny: Collection[str] = ()

    def __post_init__(self) -> None:
        for name, about in self.__dataclass_fields__.items():
            low, high = about.metadata.get("within", (None, None))
            if low is not None and not low <= getattr(self, name) <= high:
                raise UsageError(f"{flag(name)} must be from {low} to {high}.")


def synonym_rules(vectors: Vectors, rows: np.ndarray, options: SynonymOptions) -> list[str]:
    """Lines such as `a => a, b, c`, among `rows`, which are the most frequent, in order."""
    rows = rows[vectors.counts[rows] >= options.min_count]
    rows = rows[min(len(vectors) // WORDS_PER_STOP_WORD, MOST_STOP_WORDS) :]
    denied = {_parts(word) for word in options.deny}
    rows = rows[[_is_usable(word, denied) for word in pick(vectors.words, rows)]]

    phrases = set(vectors.phrases)
    terms = [
        SYNTAX.sub(r"\\\g<0>", word.replace("_", " ") if word in phrases else word)
        for word in pick(vectors.words, rows)
    ]
    neighbours = _mutual_neighbours(unit(vectors.matrix[rows]), options)
    rules = [
        f"{term} => {', '.join([term, *(terms[other] for other in others)])}"
        for term, others in zip(terms, neighbours, strict=True)
        if others
    ]
    if not rules:
        log.warning(
            "No two of the %d usable words are synonyms; train on more text, or lower "
            "--min-similarity or --min-count.", len(terms),
        )  # fmt: skip
    elif len(rules) > options.max_rules:
        log.info("Kept the first %d of %d rules (--max-rules).", options.max_rules, len(rules))
    return rules[: options.max_rules]


def _parts(word: str) -> tuple[str, ...]:
    """What an engine's analyzer is likely to split the word into."""
    return tuple(PART.findall(unicodedata.normalize("NFKC", word).casefold()))


def _is_usable(word: str, denied: set[tuple[str, ...]]) -> bool:
    parts = _parts(word)
    if not parts or parts[0][0].isdigit() or HOLDS_CLASS_TOKEN.search(word):
        return False
    if not word.isprintable() or not STOP_WORDS.isdisjoint(parts):
        return False
    return not any(
        parts[start : start + length] in denied
        for length in {len(parts), *range(1, min(len(parts), 8))}
        for start in range(len(parts) - length + 1)
    )


def _mutual_neighbours(units: np.ndarray, options: SynonymOptions) -> list[list[int]]:
    """For each row, those of its nearest that have it among their own, nearest first."""
    nearest = np.full((len(units), options.neighbours), -1)
    for part, scores in score_blocks(units, units):
        each = np.arange(len(scores))
        scores[each, each + part.start] = -np.inf
        for place in range(options.neighbours):
            best = scores.argmax(axis=1)
            nearest[part, place] = np.where(scores[each, best] >= options.min_similarity, best, -1)
            scores[each, best] = -np.inf
    chosen = nearest.tolist()
    return [
        [other for other in others if other >= 0 and row in chosen[other]]
        for row, others in enumerate(chosen)
    ]
