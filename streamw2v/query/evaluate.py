"""Scores vectors on analogy and word-similarity tests, by gensim's rules.

Case is ignored, the most frequent of a word's spellings stands for it, only the `top` most
frequent words take part, and a question with any other word is left out.
"""

import os
import unicodedata
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import unit
from streamw2v.query.nearest import score_blocks
from streamw2v.query.questions import Analogy, Pair, read_questions
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import pick

TOP_WORDS = 300_000


class Accuracy(NamedTuple):
    correct: int
    covered: int  # the questions whose words all have vectors
    total: int

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.covered if self.covered else None


class AnalogyResult(NamedTuple):
    overall: Accuracy
    sections: dict[str, Accuracy]


class SimilarityResult(NamedTuple):
    spearman: float | None  # None if the scores, or the cosines, are all the same
    pearson: float | None
    covered: int
    total: int


class Evaluator:
    def __init__(self, vectors: Vectors, top: int = TOP_WORDS) -> None:
        vectors.require_vectors()
        rows = vectors.ranked_rows(top)
        self._units = unit(vectors.matrix[rows])
        self._index: dict[str, int] = {}
        words = map(_folded, pick(vectors.words, rows))
        # Maps each row to the row of its word's most frequent spelling.
        self._main = np.array([self._index.setdefault(word, row) for row, word in enumerate(words)])

    def evaluate(
        self, path: str | os.PathLike[str], encoding: str = "utf-8"
    ) -> AnalogyResult | SimilarityResult:
        analogies, pairs = read_questions(path, encoding)
        return self.similarities(pairs) if pairs else self.analogies(analogies)

    def analogies(self, questions: list[Analogy]) -> AnalogyResult:
        rows = np.array([self._rows(*question.words) for question in questions]).reshape(-1, 4)
        covered = rows.min(axis=1) >= 0
        correct = covered.copy()
        correct[covered] = self._answers(rows[covered, :3].astype(np.intp)) == rows[covered, 3]

        def accuracy(places: list[int] | slice) -> Accuracy:
            return Accuracy(
                int(correct[places].sum()), int(covered[places].sum()), len(rows[places])
            )

        sections: dict[str, list[int]] = {}
        for place, question in enumerate(questions):
            sections.setdefault(question.section, []).append(place)
        return AnalogyResult(
            accuracy(slice(None)), {name: accuracy(sections[name]) for name in sections if name}
        )

    def similarities(self, pairs: list[Pair]) -> SimilarityResult:
        rows = np.array([self._rows(pair.first, pair.second) for pair in pairs]).reshape(-1, 2)
        covered = rows.min(axis=1) >= 0
        scores = np.array([pair.score for pair in pairs])[covered]
        cosines = np.vecdot(self._units[rows[covered, 0]], self._units[rows[covered, 1]])
        spearman = _correlation(_ranks(scores), _ranks(cosines))
        return SimilarityResult(spearman, _correlation(scores, cosines), len(scores), len(pairs))

    def _rows(self, *words: str) -> list[int]:
        return [self._index.get(_folded(word), -1) for word in words]

    def _answers(self, given: np.ndarray) -> np.ndarray:
        """The row nearest to b - a + c, leaving out every spelling of a, b and c."""
        a, b, c = given.T
        queries = self._units[b] - self._units[a] + self._units[c]
        answers = np.empty(len(given), np.intp)
        for part, scores in score_blocks(queries, self._units):
            np.put_along_axis(scores, given[part], -np.inf, axis=1)
            answers[part] = self._main[scores.argmax(axis=1)]
            for place in np.flatnonzero((given[part] == answers[part, None]).any(axis=1)):
                scores[place, np.isin(self._main, given[part][place])] = -np.inf
                answers[part][place] = self._main[scores[place].argmax()]
        return answers


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKC", word).upper().replace(" ", "_")


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: np.ndarray = (np.cumsum(counts) - (counts - 1) / 2)[which]
    return ranks


def _correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    if len(a) < 2 or not np.ptp(a) or not np.ptp(b):
        return None
    return float(np.corrcoef(a, b)[0, 1])
