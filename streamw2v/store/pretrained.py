"""Starts a model from a word2vec file."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamw2v.errors import UsageError
from streamw2v.model.model import Model
from streamw2v.model.repeats import presumed_kept
from streamw2v.settings import MAX_TOKEN_BYTES, Settings
from streamw2v.store.word2vec_format import read_word2vec
from streamw2v.text.tokenizer import ready_token


def pretrained_model(
    path: str | os.PathLike[str], options: Mapping[str, Any], encoding: str = "utf-8"
) -> Model:
    """A model that publishes exactly the file's vectors, until it is trained."""
    words, matrix = read_word2vec(path, encoding)
    settings = Settings.of({"dim": matrix.shape[1], **options})
    if settings.dim != matrix.shape[1]:
        raise UsageError(f"{path} has {matrix.shape[1]} dimensions; leave out --dim.")
    if settings.max_vocab < len(words):
        raise UsageError(f"{path} has {len(words)} words; raise --max-vocab above that.")
    places: dict[str, int] = {}
    for place, word in enumerate(map(ready_token, words)):
        if 0 < len(word.encode()) <= MAX_TOKEN_BYTES:
            places.setdefault(word, place)
    model = Model(settings)
    model.progress.pretrained = True
    ids = model.lexicon.add_words("\n".join(places).encode())
    # The file has no counts, so they start at 0. Zipf's law turns its order into weights.
    model.lexicon.entries.aged[ids] = -len(ids) / np.arange(1, len(ids) + 1)
    model.admit(ids)
    model.repeats.kept = presumed_kept(len(ids))
    model.weights.adopt(np.arange(len(ids)), matrix[list(places.values())])
    return model
