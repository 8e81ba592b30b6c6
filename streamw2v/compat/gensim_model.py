"""The methods and attributes that gensim's programs expect of a model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from streamw2v.compat.gensim_arguments import ATTRIBUTES
from streamw2v.compat.gensim_names import OF_MODEL, why_missing
from streamw2v.engine.engine import Engine
from streamw2v.engine.job import JobOptions
from streamw2v.engine.trainer import SETTINGS, Trainer
from streamw2v.sources.sentences import Sentence

DEFAULT_EPOCHS = 5


class GensimModel:
    """The part of `Word2Vec` that only gensim's habits need."""

    _engine: Engine
    _trainer: Trainer
    _copies: dict[str, tuple[int, float, Any]]  # such as `wv`, with their changes and expiry

    if TYPE_CHECKING:

        def train(self, sentences: Iterable[Sentence] | None = None, **options: Any) -> Self: ...

    def build_vocab(
        self, sentences: Iterable[Sentence] | None = None, corpus_file: Any = None,
        update: bool = False, **options: Any,
    ) -> None:  # fmt: skip
        """Counts the corpus, in one pass that also trains it, so that every word has a vector."""
        self._trainer.has_built_vocabulary = False
        # Without `update` it may be the constructor's corpus. With a total, `train` looks.
        options |= {"corpus_file": corpus_file, "total_examples": None if update else -1}
        self.train(sentences, **options, epochs=1, callbacks=())
        self._trainer.has_built_vocabulary = True

    def _call_back(self, callbacks: Sequence[Any], event: str) -> None:
        for callback in callbacks:
            self._copies = {}
            self._engine.view.expire()
            getattr(callback, event, lambda _: None)(self)

    @property
    def corpus_count(self) -> int:
        return self._trainer.corpus_size[0]

    @property
    def corpus_total_words(self) -> int:
        return self._trainer.corpus_size[1]

    @property
    def workers(self) -> int:
        return len(self._engine.workers)

    @property
    def epochs(self) -> int:
        return int(self._trainer.defaults.get("epochs", DEFAULT_EPOCHS))

    @epochs.setter
    def epochs(self, epochs: int) -> None:
        self._trainer.defaults["epochs"] = JobOptions(epochs=epochs).epochs

    def __getattr__(self, name: str) -> Any:
        if name in ATTRIBUTES:
            return ATTRIBUTES[name](self._engine.model.settings)
        if name in SETTINGS:
            return getattr(self._engine.model.settings, name)
        raise AttributeError(why_missing("Word2Vec", name, OF_MODEL), name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting must never seem to change while training goes on as before."""
        if name in ("alpha", "min_alpha"):  # each run reads them anew
            self._engine.model.settings = replace(self._engine.model.settings, **{name: value})
        elif name in SETTINGS or name in ATTRIBUTES or name == "workers":
            raise AttributeError(f"{name} cannot be set; give it to Word2Vec or Word2Vec.load.")
        else:
            super().__setattr__(name, value)
