"""Relates terms to the words of one vocabulary by their spelling, many terms at a time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.query.spelling import typos, word_parts
from streamw2v.query.spelling.index import HashedWords, LatestIndex, SpellingIndex
from streamw2v.query.spelling.letters import LONGEST_WORD, Letters
from streamw2v.query.spelling.word_parts import Pairs, grouped_sums, joined, ranks
from streamw2v.query.stop_words import STOP_WORDS
from streamw2v.query.words import pick
from streamw2v.settings import Settings
from streamw2v.text.characters import LETTER, MARK, UNSPACED, outline

TERMS_AT_ONCE = 1000  # for `look_up` and `additions`
MOST_GUESSED = 200  # different unknown words in a text; beyond that it is not language
CANDIDATES = 3  # for the context to choose from
CONFIDENT = 0.3  # from here on, a term is taken for the word that it most likely is
WORTH_SUGGESTING = 0.01
SUGGESTED_ROWS = 100_000  # a hint in an error is not worth indexing more
CONTEXT_PULL, UNRELATED = 6.0, 0.1  # log odds for each unit of cosine above that of any two words
HALF_WEIGHT_FREQUENCY = 0.02  # in a text or a context, a word this frequent counts half
COUNT_POWER = 0.15  # a frequent word's vector is the surer
BLEND = (0.2, 3.2)  # how much a frequent and a rare word take from the words spelled like them
AGREEMENT = (-0.2, 0.3)  # cosines with those words at which it takes none of that, and all
LITTLE_EVIDENCE = 10.0  # n-grams of this much weight in all make a vector of half the length
HALF_RARE = 100  # sightings
SAMPLED_WORDS, SHARE_OF_IDS = 100, 0.9

_LETTERS = f"[A-Za-z{LETTER}{UNSPACED}][a-z{LETTER}{MARK}{UNSPACED}]*"
_HASH = re.compile("[a-f]{8,}")


@dataclass(frozen=True)
class Known:
    """What spelling needs of a `Vocabulary`. Holding the whole would delay freeing its arrays."""

    words: Sequence[str]
    index: Mapping[str, int]
    matrix: Array
    norms: Array
    counts: Array
    settings: Settings
    from_file: bool
    latest_index: LatestIndex
    hashed_words: HashedWords | None


class Lookup(NamedTuple):
    """What spelling says of some terms, apart from their context."""

    parts: Pairs  # the words that each term's vector is a weighted sum of, if any
    rows: Array  # [terms, CANDIDATES]: the words that may be meant
    odds: Array  # their log odds, and -inf where there are fewer


class Speller:
    def __init__(self, known: Known) -> None:
        self.known = known
        # Which signs a word may hold: in tokens taken as given, they more likely mark an id.
        is_text = known.from_file or known.settings.tokenizer == "words"
        signs = "'" + "-" * is_text + "_" * known.settings.phrases
        self._word = re.compile(f"{_LETTERS}(?:[{re.escape(signs)}]{_LETTERS})*")

    @cached_property
    def index(self) -> SpellingIndex:
        words, hashes = self.known.hashed_words or HashedWords.of(self.known.words)
        return self.known.latest_index.of(HashedWords(words, hashes[: len(self.known.matrix)]))

    @cached_property
    def holds_items(self) -> bool:
        """Whether the model is one of sessions, or nearly all of its words are ids."""
        words = self.known.words
        sample = [words[row] for row in range(0, len(words), len(words) // SAMPLED_WORDS + 1)]
        ids = sum("-" in word or not self._is_word(word) for word in sample)
        return self.known.settings.sessions or ids > SHARE_OF_IDS * len(sample)

    def is_id(self, term: str) -> bool:
        """In an empty vocabulary every term is one, as there is nothing to guess from."""
        return not self._is_word(term) or self.holds_items or not len(self.known.matrix)

    def look_up(self, terms: Sequence[str], pull: float = 0.0) -> Lookup:
        """For terms that have no vector, and are not ids.

        A word that may be meant is among a term's parts too, at `pull` times its chance.
        """
        known, letters = self.known, Letters(terms)
        grams, shares_part = self._sharing_grams(letters)
        has_han = letters.count(letters.is_han) > 0
        is_real = np.array([term in STOP_WORDS or term in known.index for term in terms], np.bool_)
        edits = typos.most_edits(letters.lengths) * ~(has_han | is_real)
        index = self.index
        close = typos.candidates(index, terms, letters, grams, edits, known.counts + 1.0)
        close = close.where(known.norms[close.rows] > 0).best(typos.MOST_WEIGHED)
        leaders = close.weights[close.owners.searchsorted(close.owners)]
        close = close.where(close.weights > typos.FAR_BEHIND * leaders)
        is_word = [*map(self._is_word, pick(index.words, close.rows))]
        close = close.where(np.array(is_word, np.bool_))
        # One word that floods the stream must not make all others seem too rare to be meant.
        frequencies = (known.counts[close.rows] / self.total_count).clip(0.01 / len(known.counts))
        odds = np.exp(typos.log_odds(index, terms, letters, close, frequencies))
        close = close._replace(weights=odds).best(CANDIDATES)

        places = close.owners, ranks(close.owners)
        rows = np.zeros((len(terms), CANDIDATES), np.intp)
        odds = np.full(rows.shape, -np.inf)
        rows[places], odds[places] = close.rows, np.log(close.weights)
        parts = self._parts(letters, grams.where(shares_part[grams.owners]))
        doubted = close._replace(weights=pull * _chances(odds)[places])
        has_parts = np.bincount(parts.owners, minlength=len(terms)) > 0
        return Lookup(joined(parts, doubted.where(has_parts[close.owners])), rows, odds)

    def suggestions(self, term: str) -> list[str]:
        """The likeliest words meant, for the user to choose from."""
        if self.is_id(term):
            return []
        if len(self.known.matrix) > SUGGESTED_ROWS and not self.known.latest_index.is_used:
            return self._of_first_rows.suggestions(term)
        _, rows, odds = self.look_up([term])
        chances = _chances(odds)[0]
        likely = rows[0, chances >= max(WORTH_SUGGESTING, chances[0] / 10)]
        return [self.known.words[row] for row in likely[:2].tolist()]

    def chances(self, rows: Array, odds: Array, contexts: Array) -> Array:
        """That each word of a `Lookup` was meant, given a context vector for each term."""
        cosines = np.vecdot(unit(self.known.matrix[rows]), contexts[:, None])
        has_context = contexts.any(axis=1, keepdims=True)
        return _chances(odds + CONTEXT_PULL * (cosines - UNRELATED) * has_context)

    def contexts(self, rows: Array, places: Array, sizes: Array) -> Array:
        """A vector for each text, which has `sizes` many of the known words `rows[places]`."""
        weights = self.weights(self.known.counts[rows]) * self._inverse_norms(rows)
        return unit(grouped_sums(self.known.matrix, rows[places], sizes, weights[places]))

    def unit_sums(self, pairs: Pairs, count: int, mean: Array | None = None) -> Array:
        """As `Pairs.sums`, of vectors that are scaled to length 1, and then lose a `mean`."""
        scaled = pairs._replace(weights=pairs.weights * self._inverse_norms(pairs.rows))
        sums = scaled.sums(self.known.matrix, count)
        if mean is not None:
            sums -= np.bincount(pairs.owners, pairs.weights, count).astype("f")[:, None] * mean
        return sums

    def unit_vectors(self, rows: Array) -> Array:
        return unit(self.known.matrix[rows])

    def weights(self, counts: Array) -> Array:
        """Of words in a text: the smooth inverse frequencies of Arora, Liang and Ma (2017)."""
        half = HALF_WEIGHT_FREQUENCY * self.total_count
        return np.asarray(half / (half + counts), np.float32)

    @cached_property
    def total_count(self) -> float:
        return max(float(self.known.counts.sum()), 1.0)

    def sightings(self, rows: Array) -> Array:
        """The counts. A file's are made up from its order, and are scaled to a trainer's."""
        counts = self.known.counts
        return counts[rows] * (Settings.min_count / counts[-1] if self.known.from_file else 1.0)

    def additions(self, rows: Array, mean: Array | None = None) -> Array:
        """For each row, what the words spelled like it add to its unit vector less the `mean`.

        They add more to a rare word, and nothing where its own vector shows that they mislead.
        """
        letters = Letters(["" if self.is_id(w) else w for w in pick(self.index.words, rows)])
        grams, _ = self._sharing_grams(letters, rows)
        parts = self.unit_sums(self._parts(letters, grams), len(rows), mean)
        own = self.unit_vectors(rows) - (0 if mean is None else mean)
        agreement = np.interp(np.vecdot(unit(parts), unit(own)), AGREEMENT, (0, 1))
        shares = agreement * np.interp(rarity(self.sightings(rows)), (0, 1), BLEND)
        return np.asarray(shares[:, None] * parts, np.float32)

    @cached_property
    def _of_first_rows(self) -> "Speller":
        known, first = self.known, slice(SUGGESTED_ROWS)
        fewer = replace(
            known, matrix=known.matrix[first], latest_index=known.latest_index.of_first_rows,
            hashed_words=known.hashed_words or HashedWords.of(known.words[first]),
        )  # fmt: skip
        return Speller(fewer)

    def _inverse_norms(self, rows: Array) -> Array:
        norms = self.known.norms[rows]  # which a trainer may have just set to 0
        return np.asarray(np.reciprocal(norms, out=norms, where=norms > 0))

    def _is_word(self, term: str) -> bool:
        if len(term) > LONGEST_WORD or _HASH.fullmatch(term):
            return False
        if term.isalpha() and term.islower():
            return True
        return bool(self._word.fullmatch(outline(term))) and not any(map(str.isdigit, term))

    def _sharing_grams(self, letters: Letters, own: Array | None = None) -> tuple[Pairs, Array]:
        pairs, shares_part = word_parts.sharing_grams(self.index, letters, self.known.norms)
        if own is not None:
            pairs = pairs.where(pairs.rows != own[pairs.owners])
        return self._trusted(pairs).best(word_parts.WORDS_FOR_GRAMS), shares_part

    def _parts(self, letters: Letters, grams: Pairs) -> Pairs:
        """Adds those that hold each word's Chinese characters. Each kind weighs up to 1."""
        grams, places = grams.normalized(LITTLE_EVIDENCE), np.flatnonzero(letters.is_han)
        if not len(places):
            return grams
        keys, which = np.unique(letters.gram_keys()[places], return_inverse=True)
        holders = self._trusted(word_parts.holding_characters(self.index, keys))
        holders = holders.best(word_parts.WORDS_FOR_CHARACTER).normalized().taken(which)
        holders = holders._replace(owners=letters.owners[places][holders.owners])
        return joined(grams, holders.normalized())

    def _trusted(self, pairs: Pairs) -> Pairs:
        trust = (self.known.counts[pairs.rows] + 1) ** COUNT_POWER
        return pairs._replace(weights=pairs.weights * trust * (self.known.norms[pairs.rows] > 0))


def rarity(sightings: Array) -> Array:
    """From 1 for an unseen word to 0 for one whose own vector needs no help."""
    return np.asarray(HALF_RARE / (HALF_RARE + sightings))


def _chances(odds: Array) -> Array:
    ratios = np.exp(odds)
    return np.asarray(ratios / (1 + ratios.sum(axis=1, keepdims=True)))
