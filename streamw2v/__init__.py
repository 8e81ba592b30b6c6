"""A fast word2vec trainer for endless streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamw2v.errors import Streamw2vError, UnknownWordError, UsageError

if TYPE_CHECKING:
    from streamw2v.api import Word2Vec
    from streamw2v.compat.keyed_vectors import KeyedVectors

    Vectors = KeyedVectors

__all__ = [
    "KeyedVectors",
    "Streamw2vError",
    "UnknownWordError",
    "UsageError",
    "Vectors",
    "Word2Vec",
]

# Imported on first use, so that a program that only reads vectors never loads the trainer.
_HOMES = {"Word2Vec": "streamw2v.api", "KeyedVectors": "streamw2v.compat.keyed_vectors"}


def __getattr__(name: str) -> Any:
    if (own := "KeyedVectors" if name == "Vectors" else name) in _HOMES:
        return getattr(import_module(_HOMES[own]), own)
    from streamw2v.compat.gensim_names import OF_PACKAGE, why_missing

    if name in OF_PACKAGE:  # `from streamw2v import` would drop an AttributeError's message
        raise ImportError(why_missing("streamw2v", name, OF_PACKAGE))
    raise AttributeError(f"module 'streamw2v' has no attribute {name!r}")
