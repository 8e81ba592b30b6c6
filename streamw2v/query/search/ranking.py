"""Ranks records by words and meaning together, in one pass and bounded memory.

Records are taken a few megabytes at a time, and ranked together with the best so far. At the end
the best that hold its words say what the query is about, and all are ranked again by that.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, unit
from streamw2v.errors import UsageError
from streamw2v.model.lexicon import Lexicon
from streamw2v.query.embedding import Texts
from streamw2v.query.lines import numbered, reading_settings
from streamw2v.query.search.matching import Matcher
from streamw2v.query.search.meaning import Meaning
from streamw2v.query.search.parsing import parse_query
from streamw2v.query.vocabulary import Vocabulary
from streamw2v.text.records import RecordReader, Records
from streamw2v.text.tokenizer import Tokenizer

CHUNK_BYTES, CHUNK_RECORDS = 2 << 20, 20_000
SPARE_RECORDS, SPARE_BYTES = 2000, 2 << 20  # kept beyond `top`, for the second ranking
MOST_WORDS = 200_000  # of the input, that are remembered from one chunk to the next
FIRST_MEANING, MEANING = 0.5, 0.8  # the cosine's weight in each ranking; the best BM25 weighs 1
FEEDBACK_RECORDS = 5
QUERY_SHARE = 0.25  # beside their vector, in the second ranking


class Hit(NamedTuple):
    line: int  # counted from 1
    score: float  # from 0 to 1
    text: str


class Hits(list[Hit]):
    """The best first."""

    guessed: dict[str, str | None]  # as in an expansion


class Candidate(NamedTuple):
    origin: str
    line: int
    raw: bytes  # this and the next two are as in `Records`
    ready: bytes
    token_line: bytes


class _Measures(NamedTuple):
    """Of each of some records."""

    bm25: Array
    vectors: Array

    def scores(self, topic: Array, meaning: float) -> Array:
        words = self.bm25 / (self.bm25.max(initial=0) or 1)
        cosines = np.vecdot(self.vectors, topic.astype(np.float32)).clip(0, 1).astype(np.float64)
        scores: Array = (words + meaning * cosines) / (1 + meaning)
        return scores


class Ranking:
    """`add` all the records, and then ask for the `best`."""

    def __init__(self, vocabulary: Vocabulary, query: str, top: int) -> None:
        if not (isinstance(top, int | np.integer) and top > 0):
            raise UsageError(f"search needs a top of 1 or more, not {top!r}.")
        self.settings, self._top = reading_settings(vocabulary), top
        self._query = parse_query(vocabulary, query, Tokenizer(self.settings).split)
        if not self._query.terms:
            raise UsageError("The query holds nothing that the model reads as a word.")
        self._meaning = Meaning(vocabulary, self._query)
        self._matcher = Matcher(vocabulary, self._query, self._meaning.cosine)
        self._lexicon: Lexicon | None = None
        self._kept: list[Candidate] = []  # in the input's order, which settles ties
        self._waiting: list[Records] = []
        self._kept_bytes = self._waiting_bytes = self._waiting_records = 0

    @property
    def guessed(self) -> dict[str, str | None]:
        """The query's words that neither the model nor the input has, and those taken for them."""
        guessed = self._query.guessed.items()
        return {typed: guess.word for typed, guess in guessed if typed not in self._matcher.seen}

    def add(self, records: Records) -> None:
        self._waiting.append(records)
        self._waiting_records += len(records)
        self._waiting_bytes += sum(map(len, records.raw)) + sum(map(len, records.ready))
        is_full = self._waiting_bytes >= CHUNK_BYTES or self._waiting_records >= CHUNK_RECORDS
        # Those that are kept are ranked again each time, so they must not be most of the work.
        if is_full and self._waiting_bytes + self._waiting_records >= self._kept_bytes:
            self._rank_waiting()

    def best(self) -> list[tuple[Candidate, float]]:
        """With their scores. A record that has nothing of the query is never among them."""
        measures, query = self._rank_waiting(), self._meaning.query_vector
        first = measures.scores(query, FIRST_MEANING)
        leaders = _highest(first * (measures.bm25 > 0), FEEDBACK_RECORDS)
        shares = first[leaders] / np.sqrt(1 + np.arange(len(leaders)))
        topic = unit(unit(shares @ measures.vectors[leaders]) + QUERY_SHARE * query)
        scores = measures.scores(topic, MEANING)
        return [(self._kept[at], float(scores[at])) for at in _highest(scores, self._top).tolist()]

    def _rank_waiting(self) -> _Measures:
        """Returns the measures of those that it keeps."""
        old, waiting = self._kept, self._waiting
        lines = [candidate.token_line for candidate in old]
        lines += chain.from_iterable(map(self._matcher.token_lines, waiting))
        measures = self._measure(lines, first_new=len(old))
        scores = measures.scores(self._meaning.query_vector, FIRST_MEANING)
        best = _highest(scores, self._top + SPARE_RECORDS)

        firsts = len(old) + np.cumsum([0, *map(len, waiting)])
        batches = firsts.searchsorted(best, "right") - 1
        kept, size, spare = {}, 0, 0
        for at, batch, place in np.column_stack([best, batches, best - firsts[batches]]).tolist():
            kept[at] = old[at] if at < len(old) else _candidate(waiting[batch], place, lines[at])
            length = len(kept[at].raw) + len(kept[at].ready)
            size, spare = size + length, spare + length * (len(kept) > self._top)
            if spare > SPARE_BYTES:
                break
        order = sorted(kept)
        self._kept, self._waiting = [kept[at] for at in order], []
        self._kept_bytes, self._waiting_bytes, self._waiting_records = size, 0, 0
        return _Measures(measures.bm25[order], measures.vectors[order])

    def _measure(self, lines: list[bytes], first_new: int) -> _Measures:
        lexicon, self._lexicon = self._lexicon, None  # so that Ctrl-C leaves no word half added
        if lexicon is None or len(lexicon) > MOST_WORDS:
            lexicon = Lexicon()
            self._matcher.clear_words()
            self._meaning.clear_words()
        words, ids, sizes = numbered(lines, lexicon)
        if words:
            self._matcher.add_words(words)
            self._meaning.add_words(words)
        self._lexicon = lexicon
        bm25 = self._matcher.scores(ids, sizes, first_new)
        return _Measures(bm25, self._meaning.vectors(ids, sizes))


def search_texts(vocabulary: Vocabulary, query: str, texts: Texts, top: int) -> Hits:
    ranking = Ranking(vocabulary, query, top)
    for records in RecordReader(ranking.settings).of_texts(texts):
        ranking.add(records)
    hits = Hits(
        Hit(found.line, score, (found.raw or found.ready).decode(errors="surrogatepass"))
        for found, score in ranking.best()
    )
    hits.guessed = ranking.guessed
    return hits


def _highest(scores: Array, count: int) -> Array:
    best = np.argsort(-scores, kind="stable")[:count]
    positive: Array = best[scores[best] > 0]
    return positive


def _candidate(records: Records, at: int, token_line: bytes) -> Candidate:
    ready = records.ready[at] if records.ready else b""
    return Candidate(records.origin, records.lines[at], records.raw[at], ready, token_line)
