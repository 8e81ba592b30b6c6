"""The queries that programs can make of word vectors."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.query import embedding
from streamw2v.query.embedding import Embeddings, Texts
from streamw2v.query.search import nearest
from streamw2v.query.vocabulary import Vocabulary, Word
from streamw2v.query.words import pick

Terms = Word | np.ndarray | Iterable[Word | np.ndarray]


class Vectors(Vocabulary):
    """Words and their vectors, with gensim's names for the queries."""

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), topn: int = 10
    ) -> list[tuple[str, float]]:
        """The nearest other words to the mean of words or vectors, with their cosines."""
        signed = [(term, 1) for term in listed(positive)]
        signed += [(term, -1) for term in listed(negative)]
        if not signed or topn < 0:
            raise UsageError("most_similar needs at least one word, and a topn of 0 or more.")
        query, given = np.zeros(self.vector_size, np.float32), []
        for term, sign in signed:
            if not isinstance(term, np.ndarray):
                given.append(self.row(term))
                query += sign * unit(self.matrix[given[-1]])
            elif term.shape == query.shape and np.isfinite(term).all():
                query += sign * term
            else:
                raise UsageError(f"A query vector must be {self.vector_size} finite numbers.")
        if not query.any():
            return []
        rows, cosines = nearest(self.matrix, self.norms, query, topn, given)
        return list(zip(pick(self.words, rows), cosines.tolist(), strict=True))

    def analogy(self, a: Word, b: Word, c: Word, topn: int = 10) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to these."""
        return self.most_similar([b, c], [a], topn)

    def similarity(self, a: Word, b: Word) -> float:
        """The cosine of two words."""
        return float(np.clip(unit(self[a]) @ unit(self[b]), -1, 1))

    def embed(self, texts: Texts, *, guess: bool = True) -> Embeddings:
        """A vector for each string or list of tokens. Unknown words are guessed from spelling."""
        return embedding.embed(self, texts, guess)

    def to_gensim(self) -> Any:
        """A copy as gensim's KeyedVectors, with each word's count."""
        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise Streamw2vError("to_gensim needs gensim; run `pip install gensim`.") from error
        rows = self.ranked_rows()
        copy = KeyedVectors(self.vector_size)
        if len(rows):
            copy.add_vectors(pick(self.words, rows), self.matrix[rows])
            copy.expandos["count"] = self.counts[rows]
        return copy


def listed(terms: Any) -> list[Word | np.ndarray]:
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    return [terms] if is_vector or isinstance(terms, Word) else list(terms)
