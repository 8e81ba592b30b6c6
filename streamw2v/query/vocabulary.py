"""Words with their counts and vectors, from a checkpoint, a word2vec file or a running trainer."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from streamw2v.arrays import lengths
from streamw2v.errors import Streamw2vError, UnknownWordError
from streamw2v.query import explain
from streamw2v.query.spelling.index import HashedWords, LatestIndex, SpellingIndex
from streamw2v.query.spelling.speller import Known, Speller
from streamw2v.query.term_vectors import TermVectors
from streamw2v.query.words import NO_ROW, PackedWords, WordIndex, by_frequency, exact_rows, pick
from streamw2v.settings import Settings
from streamw2v.store.reader import Checkpoint, ModelDirectory
from streamw2v.text.phrases import JOINER, join_phrases

if TYPE_CHECKING:
    from streamw2v.text.tokenizer import Tokenizer

PUBLISHED = ("words", "counts", "vectors", "norms", "admitted_at", "scores")
PREDICTING = ("outputs", "centre")
SPELLING = ("latest_index", "hashed_words")  # which hold only for the same rows

Word = str | int | np.integer  # an item id may be given as a number


class Vocabulary:
    """Finds a word's row, and reads text as the model does. Every query starts from one of these.

    Nothing is copied: `matrix` may be a strided view of rows that are being trained, and `words`
    and `index` may run ahead of it. A row whose norm is 0 has no vector.
    """

    def __init__(
        self,
        words: Sequence[str],
        matrix: np.ndarray,
        norms: np.ndarray,
        counts: np.ndarray,
        admitted_at: np.ndarray,
        settings: Settings,
        version: int | None = None,
        index: Mapping[str, int] | None = None,
    ) -> None:
        self.words = words
        self.matrix = matrix
        self.norms = norms[: len(matrix)]
        self.counts = counts[: len(matrix)]
        self.admitted_at = admitted_at[: len(matrix)]
        self.settings = settings
        self.version = version
        self.index = WordIndex(words) if index is None else index
        self.tokens_read: int | None = None  # where known, it explains an empty model
        self.phrases: Sequence[str] = ()  # where known, the words that stand for several tokens
        self.scores: np.ndarray | None = None  # where known, each phrase's latest score, by row
        self.outputs: np.ndarray | None = None  # where known, each word's vector as a target
        self.centre = np.zeros(matrix.shape[1], np.float32)  # what centring took from the vectors
        self.warns = True  # in the log, when a query is answered for a class such as <num>
        self.from_file = False  # a word2vec file, whose tokenizer is not known
        self.latest_index = LatestIndex()  # of spellings; one model's vocabularies share it
        self.hashed_words: HashedWords | None = None  # where known, for that index
        self._term_vectors: dict[bool, TermVectors] = {}
        # The most ranked rows that were asked for, and those rows.
        self._ranked: tuple[int, np.ndarray] = 0, np.empty(0, np.intp)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], encoding: str = "utf-8", *, outputs: bool = True
    ) -> Self:
        """The newest checkpoint of a model directory, or a word2vec file in `encoding`.

        Few queries need the `outputs`, and checking them takes as long as all the rest.
        """
        if Path(path).is_dir() or not Path(path).exists():
            return cls.of(ModelDirectory(path).open([*PUBLISHED, "phrases", *PREDICTING * outputs]))
        return cls.of_file(path, encoding)

    @classmethod
    def of_file(
        cls, path: str | os.PathLike[str], encoding: str = "utf-8", limit: int | None = None
    ) -> Self:
        from streamw2v.store.word2vec_format import read_word2vec

        words, matrix = read_word2vec(path, encoding, limit)
        # The file has only ranks. Zipf's law turns them into counts in the same strict order.
        counts = len(words) ** 2 // np.arange(1, len(words) + 1)
        settings = Settings(dim=matrix.shape[1], tokenizer="whitespace", min_count=1)
        vectors = cls(words, matrix, lengths(matrix), counts, np.zeros_like(counts), settings)
        vectors.index = dict(zip(words, range(len(words)), strict=True))
        vectors.from_file = True
        return vectors

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        words, counts, matrix, norms, admitted_at = (
            checkpoint.arrays[name] for name in PUBLISHED[:5]
        )
        settings = Settings.of(checkpoint.manifest["settings"])
        vectors = cls(
            PackedWords(words), matrix, norms, counts, admitted_at, settings, checkpoint.version
        )
        vectors.tokens_read = checkpoint.manifest.get("progress", {}).get("tokens_read")
        vectors.scores = checkpoint.arrays.get("scores")
        vectors.outputs = checkpoint.arrays.get("outputs")
        vectors.centre = checkpoint.arrays.get("centre", vectors.centre)
        if "phrases" in checkpoint.arrays:
            vectors.phrases = PackedWords(checkpoint.arrays["phrases"])
        return vectors

    def copy(self, rows: np.ndarray | None = None) -> Self:
        """With arrays of its own, of all rows or only of these, in their order."""
        words = list(self.words) if rows is None else pick(self.words, rows)
        copy = type(self)(
            words, self.matrix, self.norms, self.counts, self.admitted_at, self.settings
        )
        own = {"words", "index", "_term_vectors", "_ranked", *SPELLING * (rows is not None)}
        for name in vars(copy).keys() - own:
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                value = value.copy() if rows is None or name == "centre" else value[rows]
            setattr(copy, name, value)
        return copy

    @property
    def vector_size(self) -> int:
        return int(self.matrix.shape[1])

    @cached_property
    def index_to_key(self) -> list[str]:
        """The words that have a vector, most frequent first."""
        return pick(self.words, self.ranked_rows())

    @cached_property
    def speller(self) -> Speller:
        return Speller(Known(*(getattr(self, field.name) for field in fields(Known))))

    @property
    def spelling_index(self) -> SpellingIndex:
        return self.speller.index

    def term_vectors(self, guess: bool) -> TermVectors:
        if guess not in self._term_vectors:
            self._term_vectors[guess] = TermVectors(self.speller, guess)
        return self._term_vectors[guess]

    def __getstate__(self) -> dict[str, object]:
        """Without what spelling has worked out, which is large and holds locks."""
        state = {**vars(self), "_term_vectors": {}}
        return {name: value for name, value in state.items() if name != "speller"}

    def __len__(self) -> int:
        return int(np.count_nonzero(self.norms))

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, Word) and self._find_and_tell(word) is not None

    def __getitem__(self, word: Word | Iterable[Word]) -> np.ndarray:
        """A copy of the word's vector, or a matrix for several words."""
        if isinstance(word, Word):
            return np.array(self.matrix[self.row(word)])
        return self.matrix[[self.row(each) for each in word]]

    def exact_row(self, token: str) -> int | None:
        """The row of exactly this token, if it has a vector."""
        row = self.index.get(token)
        return row if row is not None and row < len(self.norms) and self.norms[row] > 0 else None

    def exact_rows(self, tokens: Sequence[str]) -> np.ndarray:
        """As `exact_row` for each, with NO_ROW for None."""
        return exact_rows(self.index, self.norms, tokens)

    def find(self, word: Word) -> int | None:
        """The row of the word as it is given, or else as the model's tokenizer reads it."""
        word = str(word)
        if (row := self.exact_row(word)) is not None:
            return row
        from streamw2v.text.tokenizer import ready_token

        if (row := self.exact_row(ready_token(word))) is not None:
            return row
        terms = self.terms(word)
        return self.exact_row(terms[0]) if len(terms) == 1 else None

    def row(self, word: Word) -> int:
        """As `find`, but an unknown word is an error that says why."""
        row = self._find_and_tell(word)
        if row is None:
            raise UnknownWordError(partial(explain.unknown_word, self, str(word)))
        return row

    def require_vectors(self) -> None:
        if not len(self):
            raise Streamw2vError(explain.no_vectors(self))

    def ranked_rows(self, limit: int | None = None) -> np.ndarray:
        """The rows that have a vector, most frequent first, ties by word."""
        wanted, ranked = limit or len(self.norms), self._ranked
        if wanted > ranked[0]:
            rows = by_frequency(self.words, self.counts, np.flatnonzero(self.norms > 0), limit)
            rows.flags.writeable = False
            ranked = self._ranked = wanted, rows
        return ranked[1][:wanted]

    def terms(self, text: str) -> list[str]:
        """The text's tokens as the model reads them, with its phrases joined."""
        return self.join_phrases(_tokenizer(self.settings).split(text))

    def join_phrases(self, tokens: list[str]) -> list[str]:
        """As training would join them now."""
        if self.from_file and not all(map(self.index.__contains__, tokens)):
            from streamw2v.query.file_terms import file_terms

            return file_terms(tokens, self.index.__contains__)
        if not self.settings.phrases:
            return tokens

        def find(terms: np.ndarray, marked: np.ndarray) -> np.ndarray:
            places = np.flatnonzero(marked[:-1] | marked[1:])
            rows = self.exact_rows(name(terms, places).tolist())
            is_phrase = rows != NO_ROW
            if self.scores is not None:
                is_phrase[is_phrase] = self.scores[rows[is_phrase]] > self.settings.phrase_threshold
            return np.asarray(places[is_phrase])

        def name(terms: np.ndarray, places: np.ndarray) -> np.ndarray:
            pairs: np.ndarray = terms[places] + JOINER + terms[places + 1]
            return pairs

        return list(join_phrases(np.array(tokens, object), find, name))

    def _find_and_tell(self, word: Word) -> int | None:
        row = self.find(word)
        if self.warns and row is not None and (note := explain.read_as_class(self, str(word), row)):
            _warn_once(note)
        return row


@lru_cache(maxsize=1000)
def _warn_once(note: str) -> None:
    logging.getLogger(__name__).warning("%s", note)


@lru_cache(maxsize=8)
def _tokenizer(settings: Settings) -> "Tokenizer":
    from streamw2v.text.tokenizer import Tokenizer

    return Tokenizer(settings)
