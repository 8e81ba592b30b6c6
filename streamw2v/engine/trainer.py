"""Carries out a Python model's calls of `train`, and keeps what lasts from one to the next."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

from streamw2v.engine.corpora import INPUT_OPTIONS, is_counted, open_corpus
from streamw2v.engine.directories import Directories
from streamw2v.engine.engine import Engine
from streamw2v.engine.job import Job, JobOptions
from streamw2v.errors import UsageError, flags_explained
from streamw2v.settings import Settings
from streamw2v.text.reader import TokenReader

CORPUS_OPTIONS = ("sentences", "corpus_file", *INPUT_OPTIONS)
JOB_OPTIONS = tuple(option.name for option in fields(JobOptions))
LASTING_OPTIONS = ("epochs", "progress", "callback", "callbacks")
SETTINGS = frozenset(setting.name for setting in fields(Settings))

log = logging.getLogger(__name__)


def take(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Removes those options, and returns them."""
    return {name: options.pop(name) for name in names if name in options}


class Trainer:
    """`chosen` names the settings that the user gave, and `defaults` are keywords of `train`."""

    def __init__(self, engine: Engine, chosen: Iterable[str], defaults: dict[str, Any]) -> None:
        JobOptions(**defaults)  # refuses a wrong one now
        self._engine, self._model = engine, engine.model
        self.chosen, self.defaults = set(chosen), defaults
        self.directories = Directories(engine)
        self.job: Job | None = None
        self.has_built_vocabulary = False  # and has not trained since
        self._last_corpus: tuple[int, int] | None = None
        self._reader = TokenReader(engine.model.settings)
        self._has_warned = False

    @property
    def corpus_size(self) -> tuple[int, int]:
        """The sentences and tokens that the last call counted, or else all that were read."""
        return self._last_corpus or self._totals()

    def train(self, options: dict[str, Any], tell: Callable[[Sequence[Any], str], None]) -> None:
        """`tell` passes an event to gensim's callbacks."""
        input, given = take(options, CORPUS_OPTIONS), take(options, JOB_OPTIONS)
        may_be_counted, presumed = self._claims(options.pop("total_examples", None), given)
        rates = take(options, ["alpha", "min_alpha"])
        _refuse(options)
        job_options, model = JobOptions(**self.defaults | given), self._model
        self._engine.locks.check()
        with self._engine.locks.run, flags_explained():
            model.settings = model.settings.changed(rates) if rates else model.settings
            names_tokenizer = "tokenizer" in self.chosen
            corpus = open_corpus(input, model, self._reader, job_options.save_to, names_tokenizer)
            is_new = not (may_be_counted and is_counted(corpus, model, presumed))
            job = Job(self._engine, corpus, job_options)
            self._execute(job, is_new, lambda event: tell(job_options.callbacks, event))

    def _claims(self, total_examples: int | None, options: dict[str, Any]) -> tuple[bool, bool]:
        """Whether a call is in gensim's style, and whether it says that it has the last corpus.

        gensim's `train` counts nothing, so its programs call it again and again on one corpus.
        """
        total_words = options.get("total_words") if "epochs" in options else None
        has_totals = total_examples is not None or total_words is not None
        sentences, tokens = self.corpus_size
        presumed = self.has_built_vocabulary or total_examples == sentences or total_words == tokens
        return has_totals or presumed, presumed

    def _execute(self, job: Job, is_new: bool, tell: Callable[[str], None]) -> None:
        (records, tokens), save_to = self._totals(), job.options.save_to
        self.job, self.has_built_vocabulary = job, False
        try:
            with self.directories.saving_to(save_to) if save_to else nullcontext() as saver:
                job.execute(saver, is_new, "replay" in self.chosen, tell)
        finally:
            self.job = None
        if is_new:
            self._last_corpus = self._totals()[0] - records, self._totals()[1] - tokens
        if not (self._has_warned or self._model.has_vectors):
            self._has_warned = True
            log.warning(
                "The model has no vectors after %d tokens. A word needs min_count=%d sightings, "
                "and another such word beside it; train on more text, or lower min_count.",
                self._model.progress.tokens_read, self._model.settings.min_count,
            )  # fmt: skip

    def _totals(self) -> tuple[int, int]:
        return self._model.progress.records_read, self._model.progress.tokens_read


def _refuse(options: Iterable[str]) -> None:
    for name in options:
        if name in SETTINGS or name == "threads":
            raise UsageError(f"{name} is a setting; give it to Word2Vec, or to load or resume.")
        keywords = ", ".join(CORPUS_OPTIONS + JOB_OPTIONS)
        raise UsageError(f"{name} is not an argument of train, which takes {keywords}.")
