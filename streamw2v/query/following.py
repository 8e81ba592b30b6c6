"""Which items come next."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamw2v.arrays import Array
from streamw2v.errors import UsageError
from streamw2v.query.nearest import highest
from streamw2v.query.vocabulary import Vocabulary, Word
from streamw2v.query.words import pick

RECENT_ITEMS = 8  # that have a say
FADING = 0.6  # of an item's say, for each later one


def listed_items(items: Word | Iterable[Word]) -> list[Word]:
    listed = [items] if isinstance(items, Word) else list(items)
    for place, item in enumerate(listed):
        if not isinstance(item, Word):
            raise UsageError(f"Item {place} is {item!r:.60}; give strings or integers.")
    return listed


def next_items(vocabulary: Vocabulary, items: Sequence[Word], top: int) -> list[tuple[str, float]]:
    """The likeliest others to follow `items`, oldest first, with their chances.

    Each recent item predicts on its own, and the predictions are mixed. Unknown items are passed
    over, so there is no answer if none is known.
    """
    if not isinstance(top, int | np.integer) or top < 0:
        raise UsageError(f"topn must be a whole number from 0 up, not {top!r}.")
    if vocabulary.outputs is None:
        raise UsageError(
            "What comes next is read from output vectors, which a word2vec file or a model with "
            "--loss hs does not have; use `similar`, or train with another --loss."
        )
    given = [row for item in items if (row := vocabulary.find(item)) is not None]
    if not given:
        return []
    recent = given[-RECENT_ITEMS:]
    scores = _log_chances(vocabulary, vocabulary.outputs, recent)
    scores[:, vocabulary.norms == 0] = scores[:, given] = -np.inf
    if not np.isfinite(best := scores.max(axis=1, keepdims=True)).all():
        return []
    # Mixing the chances' square roots favours an item that several agree on.
    roots = np.exp((scores - best) / 2, out=scores)
    says = np.float32(FADING) ** np.arange(len(recent), dtype=np.float32)[::-1]
    mixed = np.square((says / roots.sum(axis=1)) @ roots)
    mixed /= mixed.sum()
    mixed[mixed == 0] = -np.inf
    rows = highest(mixed, top)
    return list(zip(pick(vocabulary.words, rows), mixed[rows].tolist(), strict=True))


def _log_chances(vocabulary: Vocabulary, outputs: Array, rows: list[int]) -> Array:
    """log p(b follows a), less a constant, for each a in `rows` and every b.

    It is the mean of two estimates: a predicting b after it, and b predicting a before it.
    """
    settings, matrix = vocabulary.settings, vocabulary.matrix
    as_later = outputs[rows]
    as_later[:, : settings.directed_dims] *= -1
    # BLAS is twice as fast with the large matrix on the left.
    both = outputs @ ((matrix[rows] + vocabulary.centre) / 2).T.copy()
    both += matrix @ (as_later / 2).T.copy()
    scores: Array = both.T.copy()
    if settings.loss != "nce":  # which learns the chance itself, and not its ratio to the noise
        scores += settings.ns_exponent * np.log(np.maximum(vocabulary.counts, 1), dtype=np.float32)
    return scores
