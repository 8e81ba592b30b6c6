"""The model as Python programs use it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from streamw2v.compat.gensim_arguments import translated
from streamw2v.compat.gensim_model import GensimModel
from streamw2v.compat.gensim_names import query_options
from streamw2v.compat.keyed_vectors import KeyedVectors, refuse_pickle
from streamw2v.engine.engine import Engine
from streamw2v.engine.snapshot import take_snapshot
from streamw2v.engine.trainer import CORPUS_OPTIONS, JOB_OPTIONS, LASTING_OPTIONS, Trainer, take
from streamw2v.errors import UsageError
from streamw2v.model.model import Model
from streamw2v.model.progress import Progress
from streamw2v.query.embedding import Embeddings, Texts, listed_texts
from streamw2v.query.following import listed_items
from streamw2v.query.search.expansion import Expansion
from streamw2v.query.similar import Terms, listed
from streamw2v.query.vocabulary import Word
from streamw2v.settings import Settings
from streamw2v.sources.sentences import Sentence
from streamw2v.store.models import Contents, load_model, restore_model
from streamw2v.store.pretrained import pretrained_model
from streamw2v.store.reader import ModelDirectory

if TYPE_CHECKING:
    from streamw2v.query.evaluate import AnalogyResult, SimilarityResult
    from streamw2v.query.search.ranking import Hits

COPY_LASTS = 10  # during training, `wv` is reused for so many times as long as it took to make

PathLike = str | os.PathLike[str]


class Word2Vec(GensimModel):
    """Word vectors that keep learning. Any thread may query or save while another trains.

    `options` are the settings of `streamw2v train` with underscores, as in `dim=100, min_count=5`,
    or gensim's names for them, and the keywords of `train`.

    >>> model = Word2Vec(min_count=1).train(["the cat sat", ["the", "dog", "sat"]])
    >>> "cat" in model
    True
    """

    def __init__(
        self, sentences: Iterable[Sentence] | None = None, *, init_from: PathLike | None = None,
        **options: Any,
    ) -> None:  # fmt: skip
        settings = translated({"sentences": sentences, **options})
        threads, lasting = settings.pop("threads", None), take(settings, LASTING_OPTIONS)
        now = take(settings, CORPUS_OPTIONS + JOB_OPTIONS)
        if "corpus_file" in now:
            settings.setdefault("tokenizer", "whitespace")
        if init_from:
            model = pretrained_model(init_from, settings, now.get("encoding", "utf-8"))
            if not now.keys() & {"files", "kafka"}:  # whose encoding it is too
                now.pop("encoding", None)
        else:
            model = Model(Settings.of(settings))
        self._adopt(model, threads, settings, lasting)
        if now:
            self.train(**now)

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> Self:
        """The model as it was last saved in the directory, ready to train further."""
        return cls._load(path, options, may_reread=False)

    @classmethod
    def resume(cls, path: PathLike, **options: Any) -> Self:
        """As the command starts: with the directory's model, or else a new one. It saves there."""
        refuse_pickle(path)
        for name in options.keys() & {*CORPUS_OPTIONS, "corpus_iterable"} - {"encoding"}:
            raise UsageError(f"{name} is an argument of train, not of resume.")
        if ModelDirectory(path).versions():
            take(options, ["init_from", "encoding"])  # the model has already started
            self = cls._load(path, options, may_reread=True)
        else:
            self = cls(**options)
        self._trainer.defaults["save_to"] = Path(path).absolute()
        return self

    @classmethod
    def _load(cls, path: PathLike, options: dict[str, Any], may_reread: bool) -> Self:
        refuse_pickle(path)
        settings, directory = translated(options), ModelDirectory(path)
        threads, lasting = settings.pop("threads", None), take(settings, LASTING_OPTIONS)
        model, checkpoint, _ = load_model(directory, settings, may_reread)
        self = cls.__new__(cls)
        self._adopt(model, threads, settings, lasting)
        # The journal may have been left out, to train on its input again.
        saved = Progress(**directory.open(()).manifest["progress"]) if may_reread else None
        self._directories.note(path, checkpoint.manifest["first_version"], saved or model.progress)
        return self

    def _adopt(
        self, model: Model, threads: int | None, chosen: Iterable[str], defaults: dict[str, Any]
    ) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise UsageError(f"threads must be 1 or more, not {threads!r}.")
        self._model, self._engine = model, Engine(model, threads)
        self._trainer = Trainer(self._engine, chosen, defaults)
        self._query, self._directories = self._engine.view.query, self._trainer.directories
        self._copies = {}

    def __getstate__(self) -> dict[str, Any]:
        snapshot = take_snapshot(self._engine)._asdict()  # plain values, so that code may move
        defaults = take(dict(self._trainer.defaults), ["epochs", "progress"])
        return snapshot | {"chosen": self._trainer.chosen, "defaults": defaults}

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = restore_model(Contents(state["manifest"], state["arrays"]), {})
        self._adopt(model, None, state.get("chosen", ()), state.get("defaults", {}))

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def progress(self) -> Progress:
        return self._model.progress

    def train(
        self, sentences: Iterable[Sentence] | None = None, total_words: int | None = None,
        **options: Any,
    ) -> Self:  # fmt: skip
        """Trains on strings, which go through the tokenizer, or on lists of ready tokens.

        Or it reads `files=` or `kafka=`, with the command's options such as `format` and `field`.

        - `save_to`: saves there as it goes, as the command does, or each `checkpoint_every`.
        - `epochs`: passes over the input, in place of replay. Only the first counts words.
        - `total_words`: the rate falls linearly to `min_alpha` over so many tokens in each epoch.
        - `callback`: is given a `Status` ten times a second, and may return False to stop.
        - `progress`: whether to show it; by default, in a terminal or a notebook.
        """
        given = translated({"sentences": sentences, "total_words": total_words, **options})
        try:
            self._trainer.train(given, self._call_back)
        finally:
            self._copies = {}
        return self

    def stop(self) -> None:
        """Makes `train` return, once all that it has read is trained. Any thread may call this."""
        if job := self._trainer.job:
            job.stop()

    def save(self, path: PathLike) -> int:
        """Adds a checkpoint to the directory and returns its version.

        Another model that is there is set aside with a warning, never overwritten.
        """
        return self._directories.save(path)

    def export(self, path: PathLike, format: str | None = None, **options: Any) -> int:
        """As `streamw2v export`, with its options. Returns the number of words or rules."""
        return self.wv.export(path, format, **options)

    def evaluate(self, path: PathLike, **options: Any) -> "AnalogyResult | SimilarityResult":
        """As `streamw2v evaluate`, on a file of analogies or of scored pairs."""
        return self.wv.evaluate(path, **options)

    def forget(self, *words: Word) -> None:
        """Removes words for good. The next `save` deletes older checkpoints that hold them."""
        if not all(isinstance(word, Word) for word in words):
            raise UsageError("forget takes strings or integers; for a list, call forget(*words).")
        self._engine.forget(map(str, words))
        self._copies = {}

    @property
    def wv(self) -> KeyedVectors:
        """A copy of the vectors as they are now."""
        return self._reused("wv", lambda: KeyedVectors(self._engine.view.copy()))

    def _reused[Made](self, name: str, make: Callable[[], Made]) -> Made:
        """Something made from the model, and made again once it is out of date."""
        copy, changes, began = self._copies.get(name), self._model.changes, time.monotonic()
        if copy and (copy[0] == changes or (self._engine.is_training and began < copy[1])):
            return cast(Made, copy[2])
        made = make()
        now = time.monotonic()
        self._copies[name] = changes, now + COPY_LASTS * (now - began), made
        return made

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), topn: int | None = 10, **options: Any
    ) -> Any:
        terms, options = (listed(positive), listed(negative)), query_options(options)
        return self._query(lambda vectors: vectors.most_similar(*terms, topn, **options))

    def next(self, items: Word | Iterable[Word], topn: int = 10) -> list[tuple[str, float]]:
        items = listed_items(items)
        return self._query(lambda vectors: vectors.next(items, topn))

    def similarity(self, a: Word, b: Word) -> float:
        return self._query(lambda vectors: vectors.similarity(a, b))

    def embed(self, texts: Texts, *, guess: bool = True) -> Embeddings:
        texts = listed_texts(texts)  # a query may be run again, which a generator cannot be
        return self._query(lambda vectors: vectors.embed(texts, guess=guess))

    def expand(self, query: str, top: int | None = None, **floors: Any) -> Expansion:
        """The query's terms with corrections, relatives and topical terms, for a search engine."""
        return self._query(lambda vectors: vectors.expand(query, top, **floors))

    def search(self, query: str, texts: Texts, top: int = 10) -> "Hits":
        """The texts that best match the query, by words and meaning together."""
        hits: Hits = self.wv.search(query, texts, top)
        return hits

    def score(self, texts: Texts) -> np.ndarray:
        """How surprising each text is, after all that the model has read. Higher is more so."""
        from streamw2v.query.search.surprise import Scorer
        from streamw2v.store.history import history_of
        from streamw2v.text.records import RecordReader

        def make() -> tuple[Scorer, RecordReader]:
            with self._engine.locks.in_order():
                history = history_of(self._model.lexicon, self._model.replay)
            return Scorer(history), RecordReader(self.settings)

        scorer, reader = self._reused("scorer", make)
        return scorer.of_all(reader.of_texts(texts))

    def to_gensim(self) -> Any:
        return self._engine.view.copy().to_gensim()

    def __getitem__(self, word: Word | Iterable[Word]) -> np.ndarray:
        wanted = word if isinstance(word, Word) else list(word)
        return self._query(lambda vectors: vectors[wanted])

    def __contains__(self, word: object) -> bool:
        return self._query(lambda vectors: word in vectors)

    def __repr__(self) -> str:
        settings = self.settings
        return (
            f"<Word2Vec of {len(self):,} words in {settings.dim} dimensions: "
            f"{settings.architecture}, {settings.loss}, {self.progress.tokens_read:,} tokens read"
            f"{', training' * bool(self._trainer.job)}>"
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self.wv)

    def __len__(self) -> int:
        return self._query(len)
