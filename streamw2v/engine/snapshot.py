"""A model to a checkpoint's manifest and arrays, and back."""

import mmap
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from streamw2v.arrays import Array, reserve
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.model.model import Model, Progress
from streamw2v.settings import Settings
from streamw2v.store.reader import Checkpoint

COPYING_THREADS = 4
WRITTEN_IN_PLACE = 400e6  # bytes; writing more would hold up training for too long


class Snapshot(NamedTuple):
    """A model at one instant."""

    manifest: dict[str, Any]
    arrays: dict[str, Array]
    changes: int


def take_snapshot(model: Model, pause: ExitStack | None = None) -> Snapshot:
    """A copy. Given `pause`, a small model is not copied, and training waits until that closes."""
    with model.gate.turn:
        sizes = {name: array.nbytes for name, array in model.state().items()}
    if pause is not None and sum(sizes.values()) <= WRITTEN_IN_PLACE:
        pause.enter_context(model.gate.paused())
        return _checked(_in_place(model))
    with ThreadPoolExecutor(COPYING_THREADS) as pool:
        # Getting memory from the system is slower than filling it, so it is got before the pause.
        rooms = dict(zip(sizes, pool.map(_room, sizes.values()), strict=True))
        with model.gate.paused():
            snapshot = _in_place(model)
            sources = [snapshot.arrays[name] for name in rooms]
            copies = list(map(_shaped_like, sources, rooms.values()))
            list(pool.map(np.copyto, _pieces(copies), _pieces(sources)))
            snapshot.arrays.update(zip(rooms, copies, strict=True))
    return _checked(snapshot)


def _in_place(model: Model) -> Snapshot:
    entries, ids = model.lexicon.entries, model.rows.ids
    arrays = model.state() | {"words": model.lexicon.spell(ids), "counts": entries.counts[ids]}
    if model.settings.phrases:
        phrases = ids[entries.scores[ids] > 0]
        arrays["phrases"] = model.lexicon.spell(phrases)
        arrays["phrase_counts"] = entries.counts[phrases]
        arrays["phrase_scores"] = entries.scores[phrases]
    manifest = {
        "settings": asdict(model.settings),
        "progress": asdict(model.progress),
        "vocabulary_size": len(ids),
        "positions": dict(model.positions),
    }
    return Snapshot(manifest, arrays, model.changes)


def _checked(snapshot: Snapshot) -> Snapshot:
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


def restore_model(checkpoint: Checkpoint | Snapshot, options: Mapping[str, Any]) -> Model:
    """The checkpoint's model, with `options` changing those of its settings that may change."""
    manifest = checkpoint.manifest
    saved = Settings.of(manifest["settings"])
    if not (len(checkpoint.arrays["token_keys"]) or len(checkpoint.arrays["forgotten"])):
        model = Model(Settings.of({**manifest["settings"], **options}))  # nothing is fixed yet
        model.positions, model.progress = (
            dict(manifest["positions"]),
            Progress(**manifest["progress"]),
        )
        return model
    settings = saved.changed(options)
    rows = max(manifest["vocabulary_size"], len(checkpoint.arrays.get("nodes", ())))
    if settings.max_vocab < rows:
        raise UsageError(
            f"--max-vocab {settings.max_vocab} is below the {rows} rows that the model has; "
            "raise it, or start over with --fresh."
        )
    model = Model(settings)
    model.positions = dict(manifest["positions"])
    model.restore(Progress(**manifest["progress"]), checkpoint.arrays)
    if settings.min_count < saved.min_count:
        model.admit_overdue()
    return model
