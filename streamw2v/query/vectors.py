"""The queries that programs can make of word vectors."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from streamw2v.arrays import unit
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.query import embedding, following, guessing, similar
from streamw2v.query.embedding import Embeddings, Texts
from streamw2v.query.search import expansion
from streamw2v.query.search.expansion import Expansion
from streamw2v.query.similar import Terms
from streamw2v.query.vocabulary import Vocabulary, Word
from streamw2v.query.words import pick

if TYPE_CHECKING:
    from streamw2v.query.search.ranking import Hits


class Vectors(Vocabulary):
    """Words and their vectors, with gensim's names for the queries."""

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), topn: int | None = 10,
        *, restrict_vocab: int | None = None, guess: bool = False,
    ) -> Any:  # fmt: skip
        """The nearest other words to a sum of words, vectors or `(word, weight)`, with cosines.

        `topn=None` gives an array of every word's cosine instead, in the order of `index_to_key`.
        `restrict_vocab` looks only at so many of the most frequent words. With `guess`, unknown
        words get vectors from their spelling, and the list's `guessed` names them.
        """
        if guess:
            sides, guesses = guessing.with_guesses(self, positive, negative)
            found = self.most_similar(sides[0], sides[1], topn, restrict_vocab=restrict_vocab)
            return found if topn is None else guessing.Neighbours(found, guesses)
        query = similar.weighted_sum(self, positive, negative)
        if (restrict_vocab or 0) < 0:
            raise UsageError(f"restrict_vocab must be a number of words, not {restrict_vocab}.")
        if topn is None:
            return similar.cosines(self, query.vector, self.ranked_rows(restrict_vocab))
        among = self.ranked_rows(restrict_vocab) if restrict_vocab else None
        return similar.neighbours(self, query, topn, among)

    def analogy(self, a: Word, b: Word, c: Word, topn: int = 10) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to these."""
        return similar.neighbours(self, similar.weighted_sum(self, [b, c], [a]), topn)

    def next(self, items: Word | Iterable[Word], topn: int = 10) -> list[tuple[str, float]]:
        """The likeliest other items to follow these, oldest first. Unknown ones are passed over."""
        return following.next_items(self, following.listed_items(items), topn)

    def similarity(self, a: Word, b: Word) -> float:
        """The cosine of two words."""
        return float(np.clip(unit(self[a]) @ unit(self[b]), -1, 1))

    def embed(self, texts: Texts, *, guess: bool = True) -> Embeddings:
        """A vector for each string or list of tokens. Unknown words are guessed from spelling."""
        return embedding.embed(self, texts, guess)

    def expand(
        self, query: str, top: int | None = None, *, min_similarity: float = 0.0,
        min_count: int = expansion.MIN_COUNT,
    ) -> Expansion:  # fmt: skip
        """The query's terms with corrections, relatives and topical terms, for a search engine."""
        return expansion.expand(self, query, top, min_similarity, min_count)

    def search(self, query: str, texts: Texts, top: int = 10) -> "Hits":
        """The texts that best match the query, by words and meaning together."""
        from streamw2v.query.search.ranking import search_texts

        return search_texts(self, query, texts, top)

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
