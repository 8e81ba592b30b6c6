"""A model at one instant, taken while threads train it."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from streamw2v.arrays import Array, lengths
from streamw2v.engine.engine import Engine
from streamw2v.errors import Streamw2vError
from streamw2v.model.lazy_copy import LazyCopy
from streamw2v.model.model import Model
from streamw2v.store.files import Streamed
from streamw2v.store.models import Contents, contents

MATRICES = frozenset(["inputs", "outputs", "trained_outputs", "nodes", "vectors"])


class Snapshot(NamedTuple):
    manifest: dict[str, Any]
    arrays: dict[str, Array | Streamed]


def take_snapshot(engine: Engine) -> Contents:
    """A whole copy."""
    with engine.locks.exclusively():
        manifest, arrays = _contents(engine)
        arrays = {name: array.copy() for name, array in arrays.items()}
    for name in arrays.keys() & MATRICES:
        _finite_lengths(arrays[name])
    return Contents(manifest, arrays)


def stream_snapshot(
    engine: Engine, pause: ExitStack, meanwhile: Callable[[Mapping[str, Array]], None]
) -> Snapshot:
    """To be written out, with little copied. `meanwhile` is given the arrays at its instant.

    A model at rest cannot train until `pause` closes. Any other goes on, so its vectors may have
    more training than its counts say; but each row stays its word's, and all else stays as it was.
    """
    with ExitStack() as exclusive:
        exclusive.enter_context(engine.locks.exclusively())
        manifest, arrays = _contents(engine)
        meanwhile(arrays)
        if not engine.is_training:
            pause.push(exclusive.pop_all())
            checked = {n: _streamed(n, arrays[n], arrays[n]) for n in arrays.keys() & MATRICES}
            return Snapshot(manifest, {**arrays, **checked})
        lazy = _lazy_copies(engine.model, arrays)
        copies = {name: array.copy() for name, array in arrays.items() if name not in lazy}
    streamed = {
        name: _streamed(name, arrays[name], copy, copies["norms"] if name == "vectors" else None)
        for name, copy in lazy.items()
    }
    if "nodes" in copies:
        _finite_lengths(copies["nodes"])
    return Snapshot(manifest, {**copies, **streamed})


def _contents(engine: Engine) -> Contents:
    if not engine.is_sound:
        raise Streamw2vError(
            "Training failed halfway through a block, so the model cannot be saved; "
            "load the last one that was."
        )
    return contents(engine.model)


def _lazy_copies(model: Model, arrays: Mapping[str, Array]) -> dict[str, LazyCopy]:
    """Not of the tree's nodes, which every new word may rearrange."""
    wide = [name for name in arrays.keys() & model.weights.by_row if arrays[name].ndim > 1]
    copies = {name: model.row_copies.of(arrays[name]) for name in wide}
    return copies | {"replay": model.replay.copies.of(arrays["replay"])}


def _streamed(
    name: str, like: Array, source: Array | LazyCopy, norms: Array | None = None
) -> Streamed:
    """`norms` get the lengths of the rows as they are read."""

    def read(rows: slice) -> Array:
        part = np.ascontiguousarray(source[rows])
        if name in MATRICES:
            found = _finite_lengths(part)
            if norms is not None:
                norms[rows] = found
        return part

    return Streamed(like.shape, like.dtype, read)


def _finite_lengths(matrix: Array) -> Array:
    if not np.isfinite(found := lengths(matrix)).all():
        raise Streamw2vError(
            "Training diverged, so the last checkpoint stands; run again with a lower --alpha."
        )
    return found
