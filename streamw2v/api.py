"""The model as Python programs use it."""

import math
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from streamw2v.engine.directories import Directories
from streamw2v.engine.engine import Engine
from streamw2v.engine.loop import BYTES_PER_TOKEN
from streamw2v.engine.run import Run
from streamw2v.engine.snapshot import take_snapshot
from streamw2v.errors import UsageError
from streamw2v.model.model import Model, Progress
from streamw2v.query.embedding import Embeddings, Texts, listed_texts
from streamw2v.query.similar import Terms, listed
from streamw2v.query.vectors import Vectors
from streamw2v.query.vocabulary import Word
from streamw2v.settings import Settings
from streamw2v.sources.iterable import IterableSource, Sentence
from streamw2v.store.models import Contents, load_model, restore_model
from streamw2v.store.pretrained import pretrained_model
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.reader import TokenReader
from streamw2v.text.tokenizer import ready_token

COPY_LASTS = 10  # during training, `wv` is reused for so many times as long as it took to make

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
        """The model as it was last saved in the directory, ready to train further."""
        model, checkpoint, _ = load_model(ModelDirectory(path), settings)
        self = cls.__new__(cls)
        self._adopt(model, threads)
        self._directories.note(path, checkpoint.manifest["first_version"], model.progress)
        return self

    def _adopt(self, model: Model, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads}.")
        self._model, self._engine = model, Engine(model, threads)
        self._query = self._engine.view.query
        self._directories = Directories(self._engine)
        self._reader = TokenReader(model.settings)
        self._copy: tuple[int, float, Vectors] | None = None  # the changes it has, and its expiry

    def __getstate__(self) -> dict[str, Any]:
        return take_snapshot(self._engine)._asdict()  # plain values, so that code may move

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(restore_model(Contents(**state), {}), None)

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def progress(self) -> Progress:
        return self._model.progress

    def train(
        self, sentences: Iterable[Sentence], total_words: int | None = None, *,
        save_to: PathLike | None = None, checkpoint_every: float | None = None,
    ) -> Self:  # fmt: skip
        """Trains on strings, which go through the tokenizer, or on lists of ready tokens.

        With `total_words`, the rate falls linearly to `min_alpha` over so many tokens. With
        `save_to`, it saves there as it goes, as the command does; `checkpoint_every` is in seconds.
        """
        if isinstance(sentences, str | bytes):
            raise UsageError("train takes an iterable of sentences; put a single one in a list.")
        if total_words is not None and total_words < 0:
            raise UsageError(f"total_words must be 0 or more, not {total_words}.")
        if checkpoint_every is not None and not (save_to and 0 < checkpoint_every < math.inf):
            raise UsageError("checkpoint_every needs save_to, and a number of seconds above 0.")
        source = IterableSource(ready_token)
        self._engine.locks.check()
        with (
            self._engine.locks.run,
            self._directories.saving_to(save_to) if save_to else nullcontext() as saver,
            ThreadPoolExecutor(1) as pool,
        ):
            run = Run(self._engine, [source], self._reader, total_words, saver, checkpoint_every)
            training = pool.submit(run.execute)
            training.add_done_callback(lambda _: source.stop())
            try:
                source.pump(sentences, self.settings.batch_words * BYTES_PER_TOKEN)
                training.result()
            finally:
                source.stop()
                self._copy = None
        return self

    def save(self, path: PathLike) -> int:
        """Adds a checkpoint to the directory and returns its version.

        Another model that is there is set aside with a warning, never overwritten.
        """
        return self._directories.save(path)

    def forget(self, *words: Word) -> None:
        """Removes words for good. The next `save` deletes older checkpoints that hold them."""
        if not all(isinstance(word, Word) for word in words):
            raise UsageError("forget takes strings or integers; for a list, call forget(*words).")
        self._engine.forget(map(str, words))
        self._copy = None

    @property
    def wv(self) -> Vectors:
        """A copy of the vectors as they are now."""
        copy, changes, began = self._copy, self._model.changes, time.monotonic()
        if copy and (copy[0] == changes or (self._engine.is_training and began < copy[1])):
            return copy[2]
        vectors = self._engine.view.copy()
        now = time.monotonic()
        self._copy = changes, now + COPY_LASTS * (now - began), vectors
        return vectors

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), topn: int | None = 10, **options: Any
    ) -> Any:
        terms = listed(positive), listed(negative)
        return self._query(lambda vectors: vectors.most_similar(*terms, topn, **options))

    def similarity(self, a: Word, b: Word) -> float:
        return self._query(lambda vectors: vectors.similarity(a, b))

    def embed(self, texts: Texts, *, guess: bool = True) -> Embeddings:
        texts = listed_texts(texts)  # a query may be run again, which a generator cannot be
        return self._query(lambda vectors: vectors.embed(texts, guess=guess))

    def to_gensim(self) -> Any:
        return self._engine.view.copy().to_gensim()

    def __getitem__(self, word: Word | Iterable[Word]) -> np.ndarray:
        wanted = word if isinstance(word, Word) else list(word)
        return self._query(lambda vectors: vectors[wanted])

    def __contains__(self, word: object) -> bool:
        return self._query(lambda vectors: word in vectors)

    def __iter__(self) -> Iterator[str]:
        return iter(self.wv)

    def __len__(self) -> int:
        return self._query(len)
