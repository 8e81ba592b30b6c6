"""What a Python program trains on: its own iterable, or the input that the command reads."""

import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import fields, replace
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from streamw2v.engine.inputs import Input
from streamw2v.engine.loop import BYTES_PER_TOKEN
from streamw2v.errors import UsageError
from streamw2v.model.model import Model
from streamw2v.sources.base import Source
from streamw2v.sources.iterable import CollectionSource, IterableSource, is_in_memory
from streamw2v.text import sentence_mistakes
from streamw2v.text.keys import NO_KEY
from streamw2v.text.reader import TokenReader
from streamw2v.text.splitter import split
from streamw2v.text.tokenizer import ready_token

INPUT_OPTIONS = [o.name for o in fields(Input) if o.name not in ("model", "tokenizer")]
SAMPLE_SENTENCES, SAMPLE_BYTES = 1000, 1 << 20


class Corpus(Protocol):
    reader: TokenReader
    can_repeat: bool

    def open(self, epochs: int) -> Sequence[Source]:
        """A source for each epoch."""

    def feed(self, epoch: int) -> None:
        """What the caller's thread must do for that epoch's source."""

    def sample(self) -> Source | None:
        """A source of some of the text, which uses none of it up."""


class InMemory:
    """A list, an array or the like."""

    can_repeat = True

    def __init__(self, sentences: Collection[Any], model: Model, reader: TokenReader) -> None:
        sentence_mistakes.check_collection(sentences, model.settings, not model.has_vectors)
        self._sentences, self.reader = sentences, reader

    def open(self, epochs: int) -> Sequence[Source]:
        return [CollectionSource(self._sentences, ready_token) for _ in range(epochs)]

    def feed(self, epoch: int) -> None:
        pass

    def sample(self) -> Source:
        step = len(self._sentences) // SAMPLE_SENTENCES + 1
        return CollectionSource(list(islice(self._sentences, 0, None, step)), ready_token)


class Streamed:
    """Any other iterable."""

    def __init__(self, sentences: Iterable[Any], model: Model, reader: TokenReader) -> None:
        self._sentences, self._model, self.reader = sentences, model, reader
        self.can_repeat = not isinstance(sentences, Iterator)
        self._sources: list[IterableSource] = []
        self._begun: Iterable[Any] | None = None  # the first pass, once it has been sampled

    def open(self, epochs: int) -> Sequence[Source]:
        self._sources = [IterableSource(ready_token) for _ in range(epochs)]
        return self._sources

    def feed(self, epoch: int) -> None:
        source, sentences, settings = self._sources[epoch], self._sentences, self._model.settings
        if not epoch:
            is_blank = not self._model.has_vectors
            sentences = sentence_mistakes.watched(self._begun or sentences, settings, is_blank)
        source.pump(sentences, settings.batch_words * BYTES_PER_TOKEN)
        if epoch == 1 and self._sources[0].given and not (source.given or source.stopping):
            raise UsageError(
                "sentences gave nothing in its second epoch; pass iter(sentences) to read it once."
            )

    def sample(self) -> Source:
        remaining = iter(self._sentences)
        some = list(map(_own_copy, islice(remaining, SAMPLE_SENTENCES)))
        if not (some or self.can_repeat):
            raise UsageError(
                "sentences is used up, since a generator can be read only once; "
                "make a new one, or pass a list."
            )
        self._begun = chain(some, remaining)
        return CollectionSource(some, ready_token)


class Named:
    """Files or Kafka topics. The model keeps its place in them."""

    def __init__(self, input: Input, model: Model) -> None:
        self._input, self.reader = input, input.open_reader(model.settings, model.positions)
        self.can_repeat = input.can_repeat

    def open(self, epochs: int) -> Sequence[Source]:
        return self._input.open_sources(epochs)

    def feed(self, epoch: int) -> None:
        pass

    def sample(self) -> None:
        """None is needed: the model's positions say what it has counted."""


class TokenFile:
    """gensim's `corpus_file`: tokens between spaces, read from the start in every call."""

    def __init__(self, path: Any, model: Model) -> None:
        self._input = Input(_as_option("corpus_file", path))
        self.reader = TokenReader(replace(model.settings, tokenizer="whitespace"))
        self.can_repeat = self._input.can_repeat

    def open(self, epochs: int) -> Sequence[Source]:
        format = self._input.record_format()
        return [self._input.open_files(format, remember=False) for _ in range(epochs)]

    def feed(self, epoch: int) -> None:
        pass

    def sample(self) -> Source | None:
        return self.open(1)[0] if self.can_repeat else None


def open_corpus(
    options: Mapping[str, Any], model: Model, reader: TokenReader,
    save_to: str | os.PathLike[str] | None, tokenizer_was_chosen: bool,
) -> Corpus:  # fmt: skip
    """`options` are `sentences`, `corpus_file`, or the fields of an `Input`."""
    for name in options.keys() & {"sentences", "corpus_file"}:
        for other in options.keys() - {name}:
            raise UsageError(f"{other} cannot go with {name}; give sentences, files= or kafka=.")
    if "sentences" in options:
        sentence_mistakes.check_container(sentences := options["sentences"])
        return (InMemory if is_in_memory(sentences) else Streamed)(sentences, model, reader)
    if "corpus_file" in options:
        return TokenFile(options["corpus_file"], model)
    if not options.keys() & {"files", "kafka"}:
        raise UsageError("There is nothing to train on; give sentences, files= or kafka=.")
    input = Input(
        **{name: _as_option(name, value) for name, value in options.items()},
        model=os.fspath(save_to) if save_to else None,
        tokenizer=model.settings.tokenizer if tokenizer_was_chosen else None,
    )
    return Named(input, model)


def is_counted(corpus: Corpus, model: Model, presumed: bool) -> bool:
    """Whether the model has counted this text before, going by a sample.

    The model counts every token, however rare, so new text shows by a token that has no count.
    Once rare tokens have been dropped that proves nothing, and the answer is `presumed`.
    """
    if not model.progress.tokens_read or not (source := corpus.sample()):
        return False
    source.start({})
    with closing(source), closing(source.blocks(SAMPLE_BYTES)) as blocks:
        try:
            texts = [corpus.reader.read(block).data for block in islice(filter(None, blocks), 2)]
        except UsageError:  # training will say where, in the whole input
            return presumed
    lexicon, entries = model.lexicon, model.lexicon.entries
    keys = np.concatenate([lexicon.forgotten[:0], *(split(text).keys for text in texts)])
    ids = lexicon.look_up(keys[(keys != NO_KEY) & ~np.isin(keys, lexicon.forgotten)]).ids
    if (ids >= 0).all() and entries.counts[ids].all():
        return True
    words = entries.scores[: len(lexicon)] == 0
    return presumed and entries.counts[: len(lexicon)][words].sum() < model.progress.tokens_read


def _as_option(name: str, value: Any) -> Any:
    """As the command would parse it. An option that may be repeated takes one value or several."""
    is_path = name in ("files", "corpus_file")
    if not (is_path or isinstance(getattr(Input, name), tuple)):
        if isinstance(value, list | tuple):  # of brokers
            return ",".join(value)
        return value if isinstance(getattr(Input, name), bool) else str(value)
    is_one = isinstance(value, str | io.IOBase) or not isinstance(value, Iterable)
    values = [value] if is_one else list(value)
    kinds = (str, os.PathLike) if is_path else (str, int)
    if not values or not all(isinstance(each, kinds) for each in values):
        raise UsageError(f"{name} takes a name, or a list of one or more, not {value!r:.60}.")
    return [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in values]


def _own_copy(sentence: Any) -> Any:
    """A generator may refill one list, or give iterators."""
    return list(sentence) if isinstance(sentence, list | Iterator) else sentence
