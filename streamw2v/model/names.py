"""First vectors for the many names that fill one place in a template, and that know nothing else.

SGD would make them the nearest neighbours of the template's words, and turn those words' output
rows to fit one line. So a name starts from the mean of the words around it with its dimensions
rotated: near the names of similar templates, and in a direction that no word has.
"""

import numpy as np

from streamw2v.arrays import Array, lengths, unit
from streamw2v.model.layout import GONE
from streamw2v.model.weights import Weights

TOPIC = 0.3  # the weight of the mean as it is, so that a text with the name leans towards its line
OWN = 0.4  # the weight of the row's random start, which tells one name from the next


def place_names(weights: Weights, row_of: Array, names: Array, dim: int) -> None:
    """Each line of `names` has the id of one, and then those of the words around it or GONE."""
    averages, inputs = weights.averages, weights.matrices.inputs[:, :dim]
    rows = np.where(names >= 0, row_of[names.clip(0)], GONE)
    rows = rows[(rows[:, 0] >= 0) & (rows[:, 1:] >= 0).any(axis=1)]
    rows = rows[averages.norms[rows[:, 0]] == 0]
    new, first = np.unique(rows[:, 0], return_index=True)
    mean = np.zeros((len(new), dim), np.float32)
    for words in rows[first, 1:].T:
        known, words = words >= 0, words[words >= 0]
        # The words of a new template may be untrained yet. Their random starts then stand for them.
        is_trained = averages.norms[words, None] > 0
        mean[known] += unit(np.where(is_trained, averages.vectors[words, :dim], inputs[words]))
    vectors = unit(np.roll(unit(mean), 1, axis=1) + TOPIC * unit(mean) + OWN * unit(inputs[new]))
    inputs[new], averages.vectors[new, :dim] = vectors + weights.centre[:dim], vectors
    averages.history[new, :2] += 1  # as a visit, by which the journal and a cluster find them
    averages.norms[new] = lengths(vectors)
