"""The words half of a search: BM25, in which each of the query's terms stands for its relatives."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain

import numpy as np

from streamw2v.arrays import Array
from streamw2v.query.lines import line_sums
from streamw2v.query.search.parsing import Query, is_value, stop_weight
from streamw2v.query.search.relatives import relatedness, stem
from streamw2v.query.spelling.index import spans
from streamw2v.query.spelling.letters import folded
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.text.records import Records

SATURATION, LENGTH_EFFECT = 1.2, 0.6  # BM25's k1 and b
WANTED_VALUES = 2  # a query with more is a pasted record, whose time and ids say little
NEEDLESS_CORRECTION = 0.2  # the weight of one whose word is in the input as it was typed
TERMS_PER_WORD = 4  # at most, which bounds the work for a query of many words with one stem
# These stand before a value and a character, to keep them apart from words.
VALUE_MARK, CHARACTER_MARK = "\x7f", " "

_HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")


class Matcher:
    """The input's words have ids from 0, in the order in which they are given to `add_words`."""

    def __init__(
        self, vocabulary: Vocabulary, query: Query, cosine: Callable[[str, str], float | None]
    ) -> None:
        self._cosine = cosine
        values = dict.fromkeys(value.lower() for value in query.values)
        self._values = {f" {VALUE_MARK}{v}".encode(): _value_pattern(v) for v in values}
        # Chinese is cut into words differently in different places, so characters are terms too.
        extra = [VALUE_MARK + value for value in values] + _characters("".join(query.terms))
        weights = _term_weights(query.terms + Counter(extra))
        self._has_characters = any(term.startswith(CHARACTER_MARK) for term in weights)
        self._corrections = {}
        for typed, guess in query.guessed.items():
            if guess.word and guess.word not in weights:
                self._corrections[typed] = len(weights)
                weights[guess.word] = weights[typed] * guess.confidence
        self._numbers = {term: number for number, term in enumerate(weights)}
        self._weights = np.array([*weights.values()])
        self._by_stem = defaultdict(list)
        for term in weights:
            if (start := stem(term)) and not vocabulary.settings.sessions:
                self._by_stem[start].append(term)
        self._initials = {start[:2] for start in self._by_stem}

        self.seen: set[str] = set()  # the terms that the input holds as they are
        self._holders = np.zeros(len(weights))  # lines so far, for each term
        self._lines = self._length = 0.0
        self.clear_words()

    def clear_words(self) -> None:
        self._sizes = np.empty(0)  # what each adds to a line's length
        self._ends = np.zeros(1, np.int64)  # of each one's part of the next two
        self._terms, self._shares = np.empty(0, np.int64), np.empty(0)

    def add_words(self, words: list[str]) -> None:
        found = [self._terms_of(word) for word in words]
        shares, terms = np.array([*chain.from_iterable(found)]).reshape(-1, 2).T
        self._sizes = np.r_[self._sizes, [*map(stop_weight, words)]]
        self._ends = np.r_[self._ends, self._ends[-1] + np.cumsum([*map(len, found)])]
        self._terms = np.r_[self._terms, terms.astype(np.int64)]
        self._shares = np.r_[self._shares, shares]

    def token_lines(self, records: Records) -> list[bytes]:
        """With a token for each of the query's values that a record holds."""
        if not self._values:
            return records.token_lines
        lines, texts = [*records.token_lines], records.written()
        text, ends = b"\n".join(texts).lower(), np.cumsum(np.array([*map(len, texts)]) + 1)
        for token, pattern in self._values.items():
            starts = [found.start() for found in pattern.finditer(text)]
            for at in set(ends.searchsorted(starts, "right").tolist()):
                lines[at] += token
        return lines

    def scores(self, ids: Array, sizes: Array, first_new: int) -> Array:
        """The IDF and the mean length are those of all lines so far, with the new ones here."""
        lengths = line_sums(self._sizes[ids], sizes)
        holders, terms, counts = self._matches(ids, sizes.cumsum())
        new = slice(holders.searchsorted(first_new), None)
        self._holders += np.bincount(terms[new], np.minimum(counts[new], 1), len(self._holders))
        self._lines += int(np.count_nonzero(lengths[first_new:]))
        self._length += lengths[first_new:].sum()

        weights = self._weights * np.log((self._lines + 1) / (self._holders + 0.5))
        for typed in self.seen.intersection(self._corrections):
            weights[self._corrections[typed]] *= NEEDLESS_CORRECTION
        relative = lengths[holders] * self._lines / max(self._length, 1)
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)
        return np.bincount(holders, weights[terms] * counts / (counts + damping), len(sizes))

    def _terms_of(self, word: str) -> list[tuple[float, int]]:
        """How much a word of the input counts for each term, and that term's number."""
        found = []
        if word in self._numbers:
            self.seen.add(word)
            found.append((1.0, self._numbers[word]))
        if word[:2] in self._initials:
            for length in range(2, len(word) + 1):
                for term in self._by_stem.get(word[:length], ()):
                    if share := relatedness(term, word, self._cosine(term, word)):
                        found.append((share, self._numbers[term]))
            found = sorted(found, reverse=True)[:TERMS_PER_WORD]
        if self._has_characters:
            found += [(1.0, self._numbers[c]) for c in _characters(word) if c in self._numbers]
        return found

    def _matches(self, ids: Array, line_ends: Array) -> tuple[Array, Array, Array]:
        """For each line and each term that it holds: the line, the term, and how often."""
        sizes = np.diff(self._ends)
        found = np.flatnonzero((sizes > 0)[ids])
        sizes = sizes[ids[found]]
        places = spans(self._ends[ids[found]], self._ends[ids[found] + 1])
        owners = np.repeat(line_ends.searchsorted(found, "right"), sizes)
        pairs = owners * len(self._weights) + self._terms[places]
        pairs, which = np.unique(pairs, return_inverse=True)
        holders, terms = np.divmod(pairs, len(self._weights))
        return holders, terms, np.bincount(which, self._shares[places])


def _term_weights(counts: Counter[str]) -> dict[str, float]:
    values = set(filter(is_value, counts))
    value_weight = (WANTED_VALUES / max(len(values), WANTED_VALUES)) ** 2
    weights = {}
    for term, count in counts.items():
        weight = value_weight if term in values else stop_weight(term.removeprefix(CHARACTER_MARK))
        weights[term] = weight * count / (count + SATURATION)
    return weights


def _characters(text: str) -> list[str]:
    """A term for each Chinese one, in its Simplified form."""
    return [CHARACTER_MARK + folded(character) for character in _HAN.findall(text)]


def _value_pattern(value: str) -> re.Pattern[bytes]:
    """10.0.0.7 is not found in 110.0.0.7 or 10.0.0.71, but a hash is found by its start."""
    is_hash = value.isalnum() and not value.isdigit()
    before, after = ("[0-9]" if edge.isdigit() else "[a-z0-9]" for edge in (value[0], value[-1]))
    text = re.escape(value)  # first, since `re` finds a pattern fastest by its plain start
    return re.compile(f"{text}(?<!{before}{text}){'' if is_hash else f'(?!{after})'}".encode())
