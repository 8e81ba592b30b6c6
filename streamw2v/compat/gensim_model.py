"""The methods and attributes that gensim's programs expect of a model."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self

from streamw2v.compat.gensim_arguments import ATTRIBUTES
from streamw2v.compat.gensim_names import OF_MODEL, why_missing
from streamw2v.engine.engine import Engine
from streamw2v.engine.job import JobOptions
from streamw2v.settings import Settings
from streamw2v.sources.sentences import Sentence

DEFAULT_EPOCHS = 5
SETTINGS = frozenset(setting.name for setting in fields(Settings))


class GensimModel:
    """The part of `Word2Vec` that only gensim's habits need."""

    _engine: Engine
    _defaults: dict[str, Any]  # for `train`
    _awaits_training = False  # since `build_vocab`
    _corpus: tuple[int, int] | None = None  # the sentences and tokens that were last counted

    if TYPE_CHECKING:

        def train(self, sentences: Iterable[Sentence] | None = None, **options: Any) -> Self: ...

    def build_vocab(
        self, sentences: Iterable[Sentence] | None = None, corpus_file: Any = None,
        update: bool = False, **options: Any,
    ) -> None:  # fmt: skip
        """Counts the corpus, in one pass that also trains it, so that every word has a vector."""
        self._awaits_training = False
        # Without `update` it may be the constructor's corpus again, which `train` then checks.
        options |= {"corpus_file": corpus_file, "total_examples": None if update else 0}
        self.train(sentences, **options, epochs=1, callbacks=())
        self._awaits_training = True

    def _claims(self, total_examples: int | None, options: dict[str, Any]) -> tuple[bool, bool]:
        """Whether a call of `train` is in gensim's style, and whether it names the last corpus.

        gensim's `train` counts nothing, so its programs call it again and again on one corpus.
        """
        total_words = options.get("total_words") if "epochs" in options else None
        if total_examples is None and total_words is None:
            return self._awaits_training, self._awaits_training
        return True, total_examples == self.corpus_count or total_words == self.corpus_total_words

    @property
    def corpus_count(self) -> int:
        return self._corpus[0] if self._corpus else self._engine.model.progress.records_read

    @property
    def corpus_total_words(self) -> int:
        return self._corpus[1] if self._corpus else self._engine.model.progress.tokens_read

    @property
    def workers(self) -> int:
        return len(self._engine.workers)

    @property
    def epochs(self) -> int:
        return int(self._defaults.get("epochs", DEFAULT_EPOCHS))

    @epochs.setter
    def epochs(self, epochs: int) -> None:
        self._defaults["epochs"] = JobOptions(epochs=epochs).epochs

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
