"""The C toolkit's two programs on this engine. Both count the whole corpus first."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamw2v.arrays import Array
from streamw2v.engine.loop import Pass, Rate
from streamw2v.errors import Streamw2vError
from streamw2v.model.counter import Counter
from streamw2v.model.layout import END, PhraseRule
from streamw2v.model.model import Model
from streamw2v.model.phrases import PairCounts
from streamw2v.model.worker import make_workers
from streamw2v.settings import Settings
from streamw2v.sources.files import FileSource
from streamw2v.sources.small_file import read_lines
from streamw2v.text.layout import TEXT_PADDING
from streamw2v.text.reader import TokenReader
from streamw2v.text.splitter import Tokens, split
from streamw2v.text.tokenizer import ready_token

SENTENCE_END = "</s>"
MOST_TOKENS = 21_000_000  # distinct ones, past which the C tools too drop the rarest
COUNTING = Settings(tokenizer="whitespace", max_vocab=MOST_TOKENS)
BLOCK_BYTES = 2**19
MOST_PAIRS = 500_000_000

log = logging.getLogger(__name__)


class Corpus:
    """A file of tokens and their counts: counted from it, or read from a vocabulary file."""

    def __init__(self, path: str, encoding: str, vocabulary: str | None = None) -> None:
        if path == "-" or (Path(path).exists() and not Path(path).is_file()):
            raise Streamw2vError(f"{path} cannot be read twice; name a file, or use `train`.")
        self._path, self._encoding = path, encoding
        self._reader = TokenReader(COUNTING)
        self.counter = Counter(COUNTING)
        self.lexicon = self.counter.lexicon
        self.tokens = self.sentences = 0
        if vocabulary:
            self._read_counts(vocabulary)
        else:
            self._count()
        self.lexicon.entries.aged[: len(self.lexicon)] = 0  # in a file, no count is old

    def source(self) -> FileSource:
        source = FileSource([self._path], encoding=self._encoding, remember=False)
        source.start({})
        return source

    def _blocks(self) -> Iterator[Tokens]:
        with closing(self.source().blocks(BLOCK_BYTES)) as blocks:
            for block in filter(None, blocks):
                text = self._reader.read(block)
                self.sentences += text.records
                yield split(text.data)
        self._reader.finish()

    def _count(self) -> None:
        for tokens in self._blocks():
            self.counter.prune(rows=0)
            self.counter.count(tokens, bar=np.inf)
            self.tokens += tokens.total

    def _read_counts(self, path: str) -> None:
        counts: dict[str, int] = {}
        for number, line in enumerate(read_lines(path), 1):
            match line.split():
                case []:
                    pass
                case [word, count] if count.isdecimal() and len(count) < 19 and "\0" not in word:
                    counts[ready_token(word)] = int(count)
                case _:
                    raise Streamw2vError(
                        f"Line {number} of {path} is not a word and its count in UTF-8; "
                        "give -read-vocab a file that -save-vocab wrote."
                    )
        # The rate falls over this file, whatever the counts were taken from.
        self.tokens = sum(tokens.total for tokens in self._blocks())
        self.sentences = counts.pop(SENTENCE_END, 0)
        ids = self.lexicon.identify(tokens := split("\n".join(counts).encode()), add=True)
        if tokens.dropped:
            raise Streamw2vError(f"{path} holds a word that is too long; remove its line.")
        self.lexicon.entries.counts[ids[ids != END]] = list(counts.values())

    def vocabulary(self, min_count: int) -> tuple[Array, list[str], list[int]]:
        """Ids, most frequent first; then their words and counts, after those of `</s>`."""
        entries = self.lexicon.entries
        counts = entries.counts[: len(self.lexicon)]
        marker = self.lexicon.identify(split(SENTENCE_END.encode()), add=False)[0]
        ids = np.flatnonzero(counts >= min_count).astype(np.int32)
        ids = ids[ids != marker]
        ids = ids[np.argsort(-counts[ids], kind="stable")]
        words = [SENTENCE_END, *self.lexicon.words(ids)]
        return ids, words, [self.sentences, *counts[ids].tolist()]

    def train(self, ids: Array, settings: Settings, iterations: int, threads: int) -> Array:
        """A vector for `</s>` and for each id."""
        if not len(ids):
            raise Streamw2vError(
                f"No word of {self._path} occurs {settings.min_count} times; lower -min-count."
            )
        model = Model(replace(settings, max_vocab=max(2, len(ids))), self.counter)
        model.admit(ids)
        workers = make_workers(model, threads)
        rate = Rate(settings.alpha, settings.min_alpha, self.tokens * iterations)
        for iteration in range(iterations):
            Pass(model, self.source(), self._reader.read, rate, fresh=False).run(workers)
            if iterations <= 10 or (iteration + 1) % 10 == 0:
                log.info("Iteration %d of %d done.", iteration + 1, iterations)
        # The rate has fallen to nothing, so the rows need no averaging. As in the C tool, every
        # word is written, and `</s>` keeps a vector as small and arbitrary as an untrained one.
        vectors = model.weights.matrices.inputs[: len(ids), : settings.dim]
        if not np.isfinite(vectors).all():
            raise Streamw2vError("Training diverged; run again with a lower -alpha.")
        marker = np.random.default_rng(settings.seed).uniform(-0.5, 0.5, settings.dim)
        return np.vstack([marker / settings.dim, vectors], dtype=np.float32)

    def with_phrases(self, min_count: int, threshold: float) -> Iterator[bytes]:
        """The text again, with `_` for the space in each pair that passes the threshold."""
        pairs = PairCounts(min(self.tokens + 1024, MOST_PAIRS))
        rule = PhraseRule(threshold, float(min_count), float(self.tokens), float(min_count), np.inf)
        for counting in (True, False):
            for tokens in self._blocks():
                ids = self.lexicon.identify(tokens, add=False)
                places, _ = pairs.find(
                    self.lexicon, rule, ids, np.ones(len(ids), np.uint8), counting
                )
                if not counting:
                    yield _join_text(tokens, _without_overlaps(places))


def _without_overlaps(places: Array) -> Array:
    """Of each run of adjacent places: the first, the third and so on."""
    starts_run = np.diff(places, prepend=-2) > 1
    firsts = np.maximum.accumulate(np.where(starts_run, places, 0))
    chosen: Array = places[(places - firsts) % 2 == 0]
    return chosen


def _join_text(tokens: Tokens, places: Array) -> bytes:
    text = tokens.text[: -TEXT_PADDING - 1]
    kept = np.ones(len(text), bool)
    gaps = tokens.starts[places + 1].astype(np.int64) - 1
    text[gaps] = ord("_")
    while len(gaps := gaps[text[gaps - 1] <= ord(" ")] - 1):  # the rest of a wider gap
        kept[gaps] = False
    return text[kept].tobytes()
