"""A model at one instant, taken while threads train it."""

import mmap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.engine.engine import Engine
from streamw2v.errors import Streamw2vError
from streamw2v.store.models import Contents, contents

COPYING_THREADS = 4


def take_snapshot(
    engine: Engine, pause: ExitStack | None = None, meanwhile: Callable[[], None] = lambda: None
) -> Contents:
    """A copy. Given `pause`, a model at rest is not copied, and cannot train until that closes.

    `meanwhile` is called at the snapshot's instant.
    """
    model, locks = engine.model, engine.locks
    if pause is not None and not engine.is_training:
        pause.enter_context(locks.exclusively())
        meanwhile()
        return _checked(engine, contents(model))
    with locks.in_order():
        sizes = {name: array.nbytes for name, array in model.state().items()}
    with ThreadPoolExecutor(COPYING_THREADS) as pool:
        # Getting memory from the system is slower than filling it, so it is got before the pause.
        rooms = dict(zip(sizes, pool.map(_room, sizes.values()), strict=True))
        with locks.exclusively():
            meanwhile()
            snapshot = contents(model)
            sources = [snapshot.arrays[name] for name in rooms]
            copies = list(map(_shaped_like, sources, rooms.values()))
            list(pool.map(np.copyto, _pieces(copies), _pieces(sources)))
            snapshot.arrays.update(zip(rooms, copies, strict=True))
    return _checked(engine, snapshot)


def _checked(engine: Engine, snapshot: Contents) -> Contents:
    if not engine.is_sound:
        raise Streamw2vError(
            "Training failed halfway through a block, so the model cannot be saved; "
            "load the last one that was."
        )
    for name in snapshot.arrays.keys() & {"inputs", "outputs", "nodes", "vectors"}:
        if not np.isfinite(np.vecdot(snapshot.arrays[name], snapshot.arrays[name])).all():
            raise Streamw2vError(
                "Training diverged, so the last checkpoint stands; run again with a lower --alpha."
            )
    return snapshot


def _room(size: int) -> Array:
    room = reserve(size + size // 4, np.uint8)  # the model is still growing
    room[: size : mmap.PAGESIZE] = 0
    return room


def _shaped_like(array: Array, room: Array) -> Array:
    if array.nbytes > len(room):
        return np.empty(array.shape, array.dtype)
    return room[: array.nbytes].view(array.dtype).reshape(array.shape)


def _pieces(arrays: list[Array]) -> list[Array]:
    """So that the threads have equal work."""
    return [piece for array in arrays for piece in np.array_split(array, COPYING_THREADS)]
