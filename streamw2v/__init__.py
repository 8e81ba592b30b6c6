"""A fast word2vec trainer for endless streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamw2v.errors import Streamw2vError, UnknownWordError, UsageError

if TYPE_CHECKING:
    from streamw2v.api import Word2Vec
    from streamw2v.query.vectors import Vectors

__all__ = ["Streamw2vError", "UnknownWordError", "UsageError", "Vectors", "Word2Vec"]

# Imported on first use, so that a program that only reads vectors never loads the trainer.
_HOMES = {"Word2Vec": "streamw2v.api", "Vectors": "streamw2v.query.vectors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamw2v' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
