"""Vectors as Python programs hold them: in order of frequency, and with gensim's names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streamw2v.arrays import unit
from streamw2v.compat.gensim_names import OF_VECTORS, query_options, why_missing
from streamw2v.errors import UsageError, flags_explained
from streamw2v.query import similar
from streamw2v.query.similar import Terms
from streamw2v.query.vectors import Vectors
from streamw2v.query.vocabulary import Word
from streamw2v.query.words import pick

if TYPE_CHECKING:
    from streamw2v.query.evaluate import AnalogyResult, SimilarityResult

PathLike = str | os.PathLike[str]

UNCHANGEABLE = f"Vectors cannot be changed; {OF_VECTORS['add_vector']}."
_SAVING_DEFAULTS = {
    "total_vec": None, "write_header": True, "prefix": "", "append": False, "sort_attr": "count",
}  # fmt: skip
# A query's answer does not depend on the order of the rows. All else may.
_QUERIES = {name for name in vars(Vectors) if name[0] != "_"}
_IN_ANY_ORDER = {*_QUERIES, "index_to_key", "settings", "terms", "vector_size", "version"}


class KeyedVectors:
    """Has all the queries of `query.vectors.Vectors`. Programs import it as `Vectors` too.

    A model's rows are in the order in which words arrived. Queries use them where they lie,
    and a sorted copy is made only when a program asks for an array such as `vectors`.
    """

    def __init__(self, stored: Vectors) -> None:
        if not isinstance(stored, Vectors):
            raise UsageError("Vectors come from Vectors.load(path), or from a model's wv.")
        self._stored = stored

    @classmethod
    def load(
        cls, path: PathLike, encoding: str = "utf-8", *, outputs: bool = True, mmap: object = None
    ) -> Self:
        """A model directory, which is always mapped into memory, or a word2vec file."""
        refuse_pickle(path)
        return cls(Vectors.load(path, encoding, outputs=outputs))

    @classmethod
    def load_word2vec_format(
        cls, fname: PathLike, fvocab: None = None, binary: bool = False, encoding: str = "utf-8",
        unicode_errors: str = "strict", limit: int | None = None, datatype: Any = np.float32,
        no_header: bool = False,
    ) -> Self:  # fmt: skip
        """`binary` and `no_header` are seen from the file, and broken words hold U+FFFD."""
        if fvocab is not None or np.dtype(datatype) != np.float32:
            raise UsageError("fvocab and datatype can only be at their defaults; use gensim's own.")
        if limit is not None and limit < 1:
            raise UsageError(f"limit must be 1 or more, not {limit}.")
        refuse_pickle(fname)
        return cls(Vectors.of_file(fname, encoding, limit))

    def export(self, path: PathLike, format: str | None = None, **options: Any) -> int:
        """As `streamw2v export`, with its options. Returns the number of words or rules."""
        from streamw2v.export.request import ExportRequest

        with flags_explained():
            return ExportRequest.of(path, format, **options).write(self._stored)

    def evaluate(
        self, path: PathLike, *, top: int | None = None, encoding: str = "utf-8"
    ) -> "AnalogyResult | SimilarityResult":
        """As `streamw2v evaluate`, on a file of analogies or of scored pairs."""
        from streamw2v.query.evaluate import TOP_WORDS, Evaluator

        return Evaluator(self._stored, top or TOP_WORDS).evaluate(path, encoding)

    def save_word2vec_format(
        self, fname: PathLike, fvocab: PathLike | None = None, binary: bool = False, **others: Any
    ) -> None:
        from streamw2v.store.output import replacing

        for name, value in others.items():
            if (name, value) not in _SAVING_DEFAULTS.items():
                raise UsageError(f"{name}={value!r} is not offered; use to_gensim() to save so.")
        self.export(fname, "word2vec-binary" if binary else "word2vec-text")
        if fvocab is not None:
            counts = self._stored.counts[self._stored.ranked_rows()].tolist()
            with replacing(fvocab) as file:
                file.write("".join(map("{} {}\n".format, self.index_to_key, counts)).encode())

    def save(self, path: PathLike) -> None:
        """As a binary word2vec file, which `load` reads. It has no counts and no tokenizer."""
        self.save_word2vec_format(path, binary=True)

    @property
    def vectors(self) -> np.ndarray:
        return self._sorted.matrix

    @cached_property
    def key_to_index(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self._stored.index_to_key)}

    def get_index(self, key: Word, default: int | None = None) -> int:
        if default is not None and key not in self:
            return default
        return self.key_to_index[self._stored.words[self._stored.row(key)]]

    def has_index_for(self, key: Word) -> bool:
        return key in self

    def get_vecattr(self, key: Word, attr: str) -> int:
        if attr != "count":
            raise UsageError(f"A word's only attribute is 'count', not {attr!r}.")
        return int(self._stored.counts[self._stored.row(key)])

    def get_vector(self, key: Word, norm: bool = False) -> np.ndarray:
        return unit(self[key]) if norm else self[key]

    def get_normed_vectors(self) -> np.ndarray:
        return unit(self.vectors)

    def get_mean_vector(
        self, keys: Iterable[Word | np.ndarray], weights: Sequence[float] | None = None,
        pre_normalize: bool = True, post_normalize: bool = False, ignore_missing: bool = True,
    ) -> np.ndarray:  # fmt: skip
        mean = similar.mean_vector(self._stored, keys, weights, pre_normalize, ignore_missing)
        return unit(mean) if post_normalize else mean

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), topn: int | None = 10, **options: Any
    ) -> Any:
        """The nearest words with their cosines. It also takes `restrict_vocab` and `guess`."""
        return self._stored.most_similar(positive, negative, topn, **query_options(options))

    def similar_by_key(
        self, key: Word, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        return self._stored.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Word, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: Any, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        terms = [vector if isinstance(vector, str) else np.asarray(vector)]
        return self._stored.most_similar(terms, topn=topn, restrict_vocab=restrict_vocab)

    def most_similar_cosmul(
        self, positive: Terms = (), negative: Terms = (), topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:  # fmt: skip
        among = self._stored.ranked_rows(restrict_vocab)
        return similar.by_product(self._stored, positive, negative, topn, among)

    def most_similar_to_given(self, key1: Word, keys_list: Sequence[Word]) -> Word:
        if not (keys := list(keys_list)):
            raise UsageError("This needs at least one word to choose, and the list is empty.")
        return keys[int(self.distances(key1, keys).argmin())]

    def n_similarity(self, ws1: Iterable[Word], ws2: Iterable[Word]) -> float:
        """The cosine of two lists' means. Unknown words are left out."""
        first, second = (self.get_mean_vector(words, None, False, True) for words in (ws1, ws2))
        return float(first @ second)

    def doesnt_match(self, words: Iterable[Word]) -> Word:
        return similar.odd_one_out(self._stored, words)

    def distance(self, w1: Word, w2: Word) -> float:
        return 1 - self._stored.similarity(w1, w2)

    def distances(
        self, word_or_vector: Word | np.ndarray, other_words: Iterable[Word] = ()
    ) -> np.ndarray:
        vector = similar.weighted_sum(self._stored, [word_or_vector]).vector
        if others := list(other_words):
            return np.asarray(1 - unit(self[others]) @ unit(vector))
        return np.asarray(1 - similar.cosines(self._stored, vector, self._stored.ranked_rows()))

    @cached_property
    def _sorted(self) -> Vectors:
        rows = self._stored.ranked_rows()
        is_sorted = np.array_equal(rows, np.arange(len(self._stored.matrix)))
        return self._stored if is_sorted else self._stored.copy(rows)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Vectors, name) or name in vars(self._stored)):
            raise AttributeError(why_missing("Vectors", name, OF_VECTORS), name=name, obj=self)
        return getattr(self._stored if name in _IN_ANY_ORDER else self._sorted, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OF_VECTORS or name in ("vectors", "matrix", "index_to_key", "key_to_index"):
            raise AttributeError(UNCHANGEABLE)
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_IN_ANY_ORDER, "counts", "matrix", "outputs"]

    def __getitem__(self, word: Word | Iterable[Word]) -> np.ndarray:
        return self._stored[word]

    def __setitem__(self, word: object, vector: object) -> None:
        raise TypeError(UNCHANGEABLE)

    def __contains__(self, word: object) -> bool:
        return word in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        first = ", ".join(map(repr, pick(self._stored.words, self._stored.ranked_rows(3))))
        words = f": {first}{', ...' * (len(self) > 3)}" if first else ""
        return f"<Vectors of {len(self):,} words in {self.vector_size} dimensions{words}>"


def refuse_pickle(path: PathLike) -> None:
    """gensim saves its models as pickles, and reading one would run the code in it."""
    if os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
        with open(path, "rb") as file:  # noqa: PTH123
            start = file.read(100)
        if start.startswith(b"\x80") and b"gensim.models" in start:
            raise UsageError(
                f"{path} was saved by gensim; have gensim write it with wv.save_word2vec_format, "
                "and give that file to Vectors.load or to Word2Vec(init_from=...)."
            )
