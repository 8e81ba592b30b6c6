"""Synonym rules for Solr, Elasticsearch and OpenSearch.

Neighbours are not synonyms, so two words are paired only if each is among the other's nearest,
or if they are forms of one word.
An engine reads the rules with its own analyzer. It refuses the whole file if that removes a term or
a part of one, and it applies a rule to the wrong word if that shortens one, so those are left out.
"""

import logging
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import UsageError
from streamw2v.export import analyzer
from streamw2v.query.nearest import score_blocks
from streamw2v.query.search.relatives import closest_relatives, stem
from streamw2v.query.stop_words import STOP_WORDS
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import pick
from streamw2v.settings import flag, option

# In any language, the first hundred of 100,000 words are nearly all stop words.
WORDS_PER_STOP_WORD = 1000
MOST_STOP_WORDS = 100
LONGEST_DENIED_PART = 7  # words; a longer denied phrase must be the whole term
SURE_RELATIVE = 0.7  # relatedness; a rule has no weights, so a doubtful one does more harm
ENGLISH_RATIO = 100  # of `the` to `und`, above which a text is taken to hold no German

HOLDS_CLASS_TOKEN = re.compile(r"<\w+>")
SYNTAX = re.compile(r"[\\,]|=(?=>)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SynonymOptions:
    neighbours: int = option(3, "most synonyms for a word", within=(1, 100))
    relatives: int = option(4, "most other forms of a word to add to those", within=(0, 16))
    min_similarity: float = option(0.7, "lowest cosine of two neighbours", within=(-1, 1))
    min_count: int = option(20, "fewest sightings of a word", within=(0, 2**63 - 1))
    max_rules: int = option(10_000, "most rules; frequent words come first", within=(1, 2**63 - 1))
    deny: Collection[str] = ()

    def __post_init__(self) -> None:
        for name, about in self.__dataclass_fields__.items():
            low, high = about.metadata.get("within", (None, None))
            if low is not None and not low <= getattr(self, name) <= high:
                raise UsageError(f"{flag(name)} must be from {low} to {high}.")


def synonym_rules(vectors: Vectors, rows: np.ndarray, options: SynonymOptions) -> list[str]:
    """Lines such as `a => a, b, c` for the words of `rows`, which come most frequent first."""
    phrases = set(vectors.phrases)
    denied = _denied_parts(options.deny, [*phrases, *pick(vectors.words, rows)])
    if not vectors.from_file:  # a word2vec file has no real counts
        rows = rows[vectors.counts[rows] >= options.min_count]
    rows = rows[min(len(vectors) // WORDS_PER_STOP_WORD, MOST_STOP_WORDS) :]
    terms = [w.replace("_", " ") if w in phrases else w for w in pick(vectors.words, rows)]
    usable = [_is_usable(term, denied) for term in terms]
    rows, terms = rows[usable], list(compress(terms, usable))

    write = _term_writer(vectors, terms)
    units = unit(vectors.matrix[rows])
    neighbours = _mutual_neighbours(units, options)
    if options.relatives and not vectors.settings.sessions:
        for others, relatives in zip(neighbours, _relatives(terms, units), strict=True):
            others += [other for other in relatives if other not in others][: options.relatives]
    rules = [
        f"{write(term)} => {', '.join([write(term), *(write(terms[other]) for other in others)])}"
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


def _denied_parts(entries: Collection[str], known: list[str]) -> set[tuple[str, ...]]:
    """An entry with spaces is a phrase if the model has that phrase, or else several words."""
    denied = {analyzer.parts(entry) for entry in entries}
    if spaced := [entry for entry in entries if len(entry.split()) > 1]:
        phrases = {analyzer.parts(word) for word in known if not word.isalpha()}
        for entry in spaced:
            if analyzer.parts(entry) not in phrases:
                denied.update(map(analyzer.parts, entry.split()))
    return denied


def _is_usable(term: str, denied: set[tuple[str, ...]]) -> bool:
    parts = analyzer.parts(term)
    if not parts or parts[0][0].isdigit() or HOLDS_CLASS_TOKEN.search(term):
        return False
    if not term.isprintable() or not STOP_WORDS.isdisjoint(parts):
        return False
    if not (term.isalpha() or analyzer.survives(term)):
        return False
    return not denied or not any(
        parts[start : start + length] in denied
        for length in {len(parts), *range(1, min(len(parts), LONGEST_DENIED_PART + 1))}
        for start in range(len(parts) - length + 1)
    )


def _term_writer(vectors: Vectors, terms: list[str]) -> Callable[[str], str]:
    """A function that escapes a term, and lists the spellings that were folded into it."""
    # A word2vec file may be our own export, and so folded, unless it still has ß or ς.
    is_folded = vectors.settings.tokenizer == "words" or (
        vectors.from_file and not re.search("[ßς]", "".join(terms))
    )
    the, und = (
        0 if (row := vectors.exact_row(word)) is None else int(vectors.counts[row])
        for word in ("the", "und")
    )
    sharp_s = the <= ENGLISH_RATIO * und  # or English rules would be full of words like `claß`

    @cache
    def write(term: str) -> str:
        spellings = analyzer.spellings(term, sharp_s) if is_folded else [term]
        return ", ".join(SYNTAX.sub(r"\\\g<0>", spelling) for spelling in spellings)

    return write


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


def _relatives(terms: list[str], units: np.ndarray) -> Iterator[list[int]]:
    """For each term, its sure relatives among the others, closest first."""
    order = np.array(sorted(range(len(terms)), key=terms.__getitem__), np.intp)
    alphabetical, matrix = pick(terms, order), units[order]
    for term, vector in zip(terms, units, strict=True):
        if (start := stem(term)) is None:
            yield []
            continue
        alike = slice(
            *(bisect_left(alphabetical, start + end) for end in ("", chr(sys.maxunicode)))
        )
        found = closest_relatives(term, order[alike], matrix[alike] @ vector, terms.__getitem__)
        yield [other for other, weight in found.items() if weight >= SURE_RELATIVE]
