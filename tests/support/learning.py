"""Helpers for tests that train through the Python API."""

import random
from string import ascii_lowercase

import numpy as np

from streamw2v import Word2Vec

MODES = [(a, loss) for a in ("skipgram", "cbow") for loss in ("ns", "hs", "nce")]


def topic_lines(count, topics=("cat", "car", "sea", "law"), words=12, length=10, seed=0):
    """Lines that each draw on one topic, so `cata`'s neighbours should be `catb`, `catc`..."""
    rng = random.Random(seed)
    groups = [[topic + chr(ord("a") + i) for i in range(words)] for topic in topics]
    return [" ".join(rng.choices(rng.choice(groups), k=length)) for _ in range(count)]


def random_name(seed):
    return "".join(random.Random(seed).choices(ascii_lowercase, k=8))


def name_storm(words, seeds):
    """Copies of a line, with each name in its middle a hundred times."""
    return [" ".join([*words[:3], random_name(seed), *words[3:]]) for seed in seeds] * 100


def new_model(**settings):
    return Word2Vec(**{"tokenizer": "whitespace", "max_vocab": 10_000, "threads": 1, **settings})


def purity(vectors, topics=("cat", "car", "sea", "law")):
    """The share of the topics' words' five nearest neighbours that are of their own topic."""
    words = [topic + letter for topic in topics for letter in "abcdef"]
    near = [(word, other) for word in words for other, _ in vectors.most_similar(word, topn=5)]
    return np.mean([word[:3] == other[:3] for word, other in near])


def stored(model):
    """Its vectors in the trainer's own rows, with the words that have none yet."""
    return model._engine.view.copy()


def counts(model):
    vectors = stored(model)
    return dict(zip(vectors.words, vectors.counts.tolist(), strict=True))


def reopened(model, folder, **settings):
    model.save(folder)
    return Word2Vec.load(folder, **{"threads": 1, **settings})


def zipf_lines(lines, words, seed=0):
    ranks = np.random.default_rng(seed).zipf(1.1, (lines, 10)) % words
    return [" ".join(f"w{rank}" for rank in line) for line in ranks.tolist()]
