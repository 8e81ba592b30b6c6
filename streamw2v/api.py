"""The model as Python programs use it."""

import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamw2v.engine.feed import Feed, Sentence
from streamw2v.engine.forgetting import spellings
from streamw2v.engine.keeper import Keeper
from streamw2v.engine.live_view import LiveView
from streamw2v.engine.loop import BYTES_PER_TOKEN, Pass, Rate, usable_cores
from streamw2v.engine.snapshot import Snapshot, restore_model, take_snapshot
from streamw2v.errors import UsageError
from streamw2v.model.model import Model, Progress
from streamw2v.model.worker import make_workers
from streamw2v.query.vectors import Embeddings, Terms, Vectors, Word
from streamw2v.settings import Settings
from streamw2v.store.pretrained import pretrained_model
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.writer import ModelWriter
from streamw2v.text.reader import TokenReader

PathLike = str | os.PathLike[str]


class Word2Vec:
    """Word vectors that keep learning. Any thread may query or save while another trains.

    `settings` are the options of `streamw2v train`, with underscores: `dim=100, min_count=5`.

    >>> model = Word2Vec(min_count=1).train(["the cat sat", ["the", "dog", "sat"]])
    >>> "cat" in model
    True
    """

    def __init__(
        self, sentences: Iterable[Sentence] | None = None, *, threads: int | None = None,
        init_from: PathLike | None = None, **settings: Any,
    ) -> None:  # fmt: skip
        model = pretrained_model(init_from, settings) if init_from else Model(Settings.of(settings))
        self._adopt(model, threads)
        if sentences is not None:
            self.train(sentences)

    @classmethod
    def load(cls, path: PathLike, *, threads: int | None = None, **settings: Any) -> Self:
        """The directory's newest checkpoint, ready to train further."""
        checkpoint = ModelDirectory(path).open()
        self = cls.__new__(cls)
        self._adopt(restore_model(checkpoint, settings), threads)
        self._versions[Path(path).resolve()] = checkpoint.version
        return self

    def _adopt(self, model: Model, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads}.")
        self._model, self._view = model, LiveView(model)
        self._reader = TokenReader(model.settings)
        self._workers = make_workers(model, threads or usable_cores())
        self._training = threading.Lock()
        self._versions: dict[Path, int] = {}  # where this model was loaded from or saved
        self._copy: tuple[int, Vectors] | None = None

    def __getstate__(self) -> Snapshot:
        return take_snapshot(self._model)

    def __setstate__(self, snapshot: Snapshot) -> None:
        self._adopt(restore_model(snapshot, {}), None)

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def progress(self) -> Progress:
        return self._model.progress

    def train(self, sentences: Iterable[Sentence], total_words: int | None = None) -> Self:
        """Trains on strings, which go through the tokenizer, or on lists of ready tokens.

        With `total_words`, the rate falls linearly to `min_alpha` over so many tokens.
        """
        if isinstance(sentences, str | bytes):
            raise UsageError("train takes an iterable of sentences; put a single one in a list.")
        if total_words is not None and total_words < 0:
            raise UsageError(f"total_words must be 0 or more, not {total_words}.")
        settings, feed = self.settings, Feed(self._reader)
        rate = Rate(settings.alpha, settings.min_alpha, total_words or None)
        with self._training, ThreadPoolExecutor(1) as pool:
            training = pool.submit(Pass(self._model, feed, feed.read, rate).run, self._workers)
            try:
                feed.pump(sentences, settings.batch_words * BYTES_PER_TOKEN)
                training.result()
            finally:
                feed.stop()
                self._view.expire()
        training.result()
        self._copy = None
        return self

    def save(self, path: PathLike) -> int:
        """Adds a checkpoint to the directory and returns its version.

        A model there that is not this one's last checkpoint is set aside, never overwritten.
        """
        home, versions = Path(path).resolve(), ModelDirectory(path).versions()
        is_ours = bool(versions) and versions[-1] == self._versions.get(home)
        with ModelWriter(path, fresh=bool(versions) and not is_ours) as writer:
            self._versions[home] = Keeper(writer, self._model, writer.resume()).save()
        return self._versions[home]

    def forget(self, *words: Word) -> None:
        """Removes words for good. The next `save` deletes older checkpoints that hold them."""
        if not all(isinstance(word, Word) for word in words):
            raise UsageError("forget takes strings or integers; for a list, call forget(*words).")
        with self._model.gate.turn:
            self._model.forget(spellings(map(str, words), self.settings))

    @property
    def wv(self) -> Vectors:
        """A copy of the vectors as they are now."""
        if self._copy is None or self._copy[0] != self._model.changes:
            self._view.expire()
            changes = self._model.changes
            with self._view.reading() as live:
                arrays = (
                    a.copy() for a in (live.matrix, live.norms, live.counts, live.admitted_at)
                )
                matrix, norms, counts, admitted_at = arrays
                copy = Vectors(list(live.words), matrix, norms, counts, admitted_at, live.settings)
            self._copy = changes, copy
        return self._copy[1]

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), topn: int = 10
    ) -> list[tuple[str, float]]:
        with self._view.reading() as vectors:
            return vectors.most_similar(positive, negative, topn)

    def similarity(self, a: Word, b: Word) -> float:
        with self._view.reading() as vectors:
            return vectors.similarity(a, b)

    def embed(self, texts: Iterable[str | Iterable[Word]]) -> Embeddings:
        if not isinstance(texts, str):  # a generator may wait or query, so it runs before the lock
            texts = [text if isinstance(text, str) else list(text) for text in texts]
        with self._view.reading() as vectors:
            return vectors.embed(texts)

    def to_gensim(self) -> Any:
        with self._view.reading() as vectors:
            return vectors.to_gensim()

    def __getitem__(self, word: Word | Iterable[Word]) -> np.ndarray:
        with self._view.reading() as vectors:
            return vectors[word]

    def __contains__(self, word: object) -> bool:
        with self._view.reading() as vectors:
            return word in vectors

    def __iter__(self) -> Iterator[str]:
        return iter(self.wv)

    def __len__(self) -> int:
        with self._view.reading() as vectors:
            return len(vectors)
