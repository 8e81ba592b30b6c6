"""Models made from given vectors, so that reading can be tested without training."""

from dataclasses import asdict

import numpy as np

from streamw2v.query.vectors import Vectors
from streamw2v.settings import Settings
from streamw2v.store.writer import ModelWriter


def packed(words):
    return np.frombuffer("".join(word + "\n" for word in words).encode(), np.uint8)


def contents(words, matrix, counts=None, tokens_read=1000, extra=None, **settings):
    """A checkpoint's manifest and arrays. By default the words are in order of frequency."""
    matrix = np.asarray(matrix, np.float32)
    counts = 100 + np.arange(len(words))[::-1] if counts is None else counts
    manifest = {
        "settings": asdict(Settings(dim=matrix.shape[1], **settings)),
        "progress": {"tokens_read": tokens_read, "records_read": 10, "records_skipped": 0},
        "vocabulary_size": len(words),
        "positions": {},
        "drift": None,
    }
    arrays = {
        "words": packed(words),
        "counts": np.asarray(counts, np.int64),
        "vectors": matrix,
        "norms": np.linalg.norm(matrix, axis=1),
        "admitted_at": np.zeros(len(words), np.int64),
    }
    return manifest, arrays | (extra or {})


def save_model(path, *args, **options):
    with ModelWriter(path) as writer:
        writer.save(*contents(*args, **options))
    return Vectors.load(path)


def save(path, vectors, counts=None, movers=(), fresh=False, **progress):
    """A checkpoint of {word: vector}, whose last word is the newest. Gives its version."""
    counts = [(counts or {}).get(word, 100) for word in vectors]
    ages = {"admitted_at": np.arange(len(vectors))}
    manifest, arrays = contents(list(vectors), [*vectors.values()], counts, extra=ages)
    manifest["progress"] |= {"records_read": 100} | progress
    manifest["drift"] = {"median_cosine": 0.75, "movers": list(movers)} if movers else None
    with ModelWriter(path, fresh) as writer:
        return writer.save(manifest, arrays)


def topic_vectors(*topics):
    """Each topic is a string of words, which get vectors near an axis of their own."""
    rng = np.random.default_rng(0)
    return {
        word: (np.eye(16)[axis] + rng.normal(0, 0.08, 16)).astype(np.float32)
        for axis, topic in enumerate(topics)
        for word in topic.split()
    }


def random_rows(count, dim=16, seed=0):
    return np.random.default_rng(seed).standard_normal((count, dim), np.float32)


def numbered_words(count):
    """Distinct, and of letters only, so that no tokenizer changes them."""
    letters = str.maketrans("0123456789", "ghjklmnpqr")
    return ["w" + str(number).translate(letters) for number in range(count)]
