"""Helpers for tests that train through the Python API."""

import numpy as np

from streamw2v import Word2Vec

MODES = [(a, loss) for a in ("skipgram", "cbow") for loss in ("ns", "hs", "nce")]


def new_model(**settings):
    return Word2Vec(**{"tokenizer": "whitespace", "max_vocab": 10_000, **settings})


def purity(vectors, topics=("cat", "car", "sea", "law")):
    """The share of the topics' words' five nearest neighbours that are of their own topic."""
    words = [topic + letter for topic in topics for letter in "abcdef"]
    near = [(word, other) for word in words for other, _ in vectors.most_similar(word, topn=5)]
    return np.mean([word[:3] == other[:3] for word, other in near])


def counts(model):
    vectors = model.wv
    return dict(zip(vectors.words, vectors.counts.tolist(), strict=True))


def reopened(model, folder, **settings):
    model.save(folder)
    return Word2Vec.load(folder, **settings)
