"""The C toolkit's two programs on this engine. Both count the whole corpus first."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamw2v.arrays import Array
from streamw2v.engine.engine import Engine
from streamw2v.engine.run import Run
from streamw2v.errors import Streamw2vError
from streamw2v.model.counter import Counter
from streamw2v.model.lexicon import words_of
from streamw2v.model.model import Model
from streamw2v.model.phrases import PhraseRule, score_pairs
from streamw2v.model.sketch import Sketch
from streamw2v.settings import MAX_TOKEN_BYTES, Settings
from streamw2v.sources.files import FileSource
from streamw2v.sources.small_file import read_lines
from streamw2v.status import Status
from streamw2v.text.layout import TEXT_PADDING
from streamw2v.text.phrases import JOINER, without_overlaps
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

    def __init__(
        self, path: str, encoding: str, min_count: int, vocabulary: str | None = None
    ) -> None:
        if path == "-" or (Path(path).exists() and not Path(path).is_file()):
            raise Streamw2vError(f"{path} cannot be read twice; name a file, or use `train`.")
        self._path, self._encoding = path, encoding
        self._reader = TokenReader(COUNTING)
        self.counter = Counter(replace(COUNTING, min_count=max(1, min_count)))
        self.lexicon = self.counter.lexicon
        self.tokens = self.sentences = 0
        if vocabulary:
            self._read_counts(vocabulary)
        else:
            self._count()
        self.lexicon.entries.aged[: len(self.lexicon)] = 0  # in a file, no count is old

    def source(self) -> FileSource:
        return FileSource([self._path], encoding=self._encoding, remember=False)

    def _blocks(self) -> Iterator[Tokens]:
        source = self.source()
        source.start({})
        with closing(source.blocks(BLOCK_BYTES)) as blocks:
            for block in filter(None, blocks):
                text = self._reader.read(block)
                self.sentences += text.records
                yield split(text.data)
        self._reader.finish()

    def _count(self) -> None:
        for tokens in self._blocks():
            if self.counter.is_crowded(rows=0):
                self.counter.prune(rows=0)
            self.counter.count(self.counter.prepare(tokens), min_weight=0.0)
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
        if any(len(word.encode()) > MAX_TOKEN_BYTES for word in counts):
            raise Streamw2vError(f"{path} holds a word that is too long; remove its line.")
        ids = self.lexicon.add_words("\n".join(counts).encode())
        self.lexicon.entries.counts[ids] = list(counts.values())

    def vocabulary(self, min_count: int) -> tuple[Array, list[str], list[int]]:
        """Ids, most frequent first; then their words and counts, after those of `</s>`."""
        entries = self.lexicon.entries
        counts = entries.counts[: len(self.lexicon)]
        marker = self.lexicon.look_up(split(SENTENCE_END.encode()).keys).ids[0]
        ids = np.flatnonzero(counts >= min_count).astype(np.int32)
        ids = ids[ids != marker]
        ids = ids[np.argsort(-counts[ids], kind="stable")]
        words = [SENTENCE_END, *words_of(entries, ids)]
        return ids, words, [self.sentences, *counts[ids].tolist()]

    def train(self, ids: Array, settings: Settings, iterations: int, threads: int) -> Array:
        """A vector for `</s>` and for each id."""
        if not len(ids):
            raise Streamw2vError(
                f"No word of {self._path} occurs {settings.min_count} times; lower -min-count."
            )
        model = Model(replace(settings, max_vocab=max(2, len(ids))), self.counter)
        model.admit(ids)
        sources = [self.source() for _ in range(iterations)]
        run = Run(Engine(model, threads), sources, self._reader, self.tokens, counted=True)
        done = 0

        def report(_: Status) -> None:
            nonlocal done
            if run.epoch - done >= max(1, iterations // 10):
                log.info("Iteration %d of %d done.", done := run.epoch, iterations)

        run.execute(report)
        log.info("Iteration %d of %d done.", iterations, iterations)
        # The rate has fallen to nothing, so the rows need no averaging. As in the C tool, every
        # word is written, and `</s>` keeps a vector as small and arbitrary as an untrained one.
        vectors = model.weights.matrices.inputs[: len(ids), : settings.dim]
        if not np.isfinite(vectors).all():
            raise Streamw2vError("Training diverged; run again with a lower -alpha.")
        marker = np.random.default_rng(settings.seed).uniform(-0.5, 0.5, settings.dim)
        return np.vstack([marker / settings.dim, vectors], dtype=np.float32)

    def with_phrases(self, min_count: int, threshold: float) -> Iterator[bytes]:
        """The text again, with `_` for the space in each pair that passes the threshold."""
        pairs = Sketch(min(self.tokens + 1024, MOST_PAIRS))
        rule = PhraseRule(threshold, float(min_count), float(self.tokens), float(min_count), np.inf)
        for counting in (True, False):
            for tokens in self._blocks():
                ids = self.lexicon.look_up(tokens.keys).ids
                marked = np.ones(len(ids), np.bool_)
                places, _ = score_pairs(self.lexicon, pairs, rule, ids, marked, counting)
                if not counting:
                    yield _join_text(tokens, without_overlaps(places))


def _join_text(tokens: Tokens, places: Array) -> bytes:
    text = tokens.text[: -TEXT_PADDING - 1]
    kept = np.ones(len(text), bool)
    gaps = tokens.starts[places + 1].astype(np.int64) - 1
    text[gaps] = ord(JOINER)
    while len(gaps := gaps[text[gaps - 1] <= ord(" ")] - 1):  # the rest of a wider gap
        kept[gaps] = False
    return text[kept].tobytes()
