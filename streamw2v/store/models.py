"""A model to what a checkpoint or a journal entry holds, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.errors import UsageError
from streamw2v.model.changes import apply_changes
from streamw2v.model.model import Model
from streamw2v.model.progress import Progress
from streamw2v.model.repeats import presumed_kept
from streamw2v.settings import Settings
from streamw2v.store import journal, layout
from streamw2v.store.files import release_pages
from streamw2v.store.published import phrase_arrays
from streamw2v.store.reader import Checkpoint, ModelDirectory

BYTES_PER_TOKEN = 48  # in a checkpoint, for each that is being counted
WORTH_REREADING = 0.02  # of all the model's tokens


class Contents(NamedTuple):
    manifest: dict[str, Any]
    arrays: dict[str, Array]


class Loaded(NamedTuple):
    model: Model
    checkpoint: Checkpoint
    journal_end: journal.Place


class _OneAtATime(dict[str, Array]):
    """Or a checkpoint's mapped files would all be in memory beside the model made from them."""

    def __getitem__(self, name: str) -> Array:
        for array in self.values():
            release_pages(array)
        return super().__getitem__(name)


def contents(model: Model) -> Contents:
    """Most of the arrays are the model's own, not copies."""
    arrays = model.state()
    if model.settings.phrases:
        arrays |= phrase_arrays(arrays)
    manifest = {"format_version": layout.FORMAT_VERSION, "settings": asdict(model.settings)}
    return Contents(manifest | progress_of(model, model.positions), arrays)


def progress_of(model: Model, positions: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a manifest that every journal entry has too."""
    progress = asdict(model.progress)
    return {"progress": progress, "vocabulary_size": len(model.rows), "positions": dict(positions)}


def checkpoint_size(model: Model) -> int:
    """About how many bytes a checkpoint would take."""
    matrices = (
        1 + model.settings.sessions + sum(bool(len(matrix)) for matrix in model.weights.matrices)
    )
    rows = 4 * matrices * model.settings.dim * len(model.rows)
    pairs = model.counter.pairs.memory.nbytes if model.counter.pairs else 0
    sessions = model.sessions.state().values() if model.sessions else ()
    rows += sum(array.nbytes for array in sessions)
    return rows + BYTES_PER_TOKEN * len(model.lexicon) + pairs + model.replay.ids.nbytes


def load_model(
    directory: ModelDirectory, options: Mapping[str, Any], may_reread: bool = False
) -> Loaded:
    """The newest checkpoint and its journal, with `options` changing the settings that may.

    With `may_reread`, the journal is left out if it is better to train on its input again.
    """

    def read() -> Loaded:
        checkpoint = directory.newest_checkpoint()
        model, end = restore_model(checkpoint, options), journal.Place(checkpoint.version)
        if may_reread and model.is_fragile and _is_worth_rereading(directory, model):
            return Loaded(model, checkpoint, end)
        for entry, end in journal.read_entries(directory.path, end, private=True):  # noqa: B007, B020
            _check_capacity(model.settings, [entry.manifest["vocabulary_size"]])
            apply_changes(model, entry.arrays)
            model.progress = Progress(**entry.manifest["progress"])
            model.move_positions(entry.manifest["positions"])
            model.changes += 1
        return Loaded(model, checkpoint, end)

    return directory.with_journal(read)


def restore_model(saved: Checkpoint | Contents, options: Mapping[str, Any]) -> Model:
    manifest, arrays = _migrated(saved)
    is_blank = not (len(arrays["token_keys"]) or len(arrays["forgotten"]))
    if is_blank:  # nothing is fixed yet
        lists = {name: value for name, value in options.items() if isinstance(value, list | tuple)}
        others = {name: value for name, value in options.items() if name not in lists}
        saved_settings = manifest["settings"]
        usual = asdict(Settings.of({"sessions": saved_settings.get("sessions", False)}))
        chosen = {name: v for name, v in saved_settings.items() if v != usual[name]}
        chosen |= {"sessions": True} if usual["sessions"] else {}
        model = Model(Settings.of(chosen | others).changed(lists))
    else:
        settings = Settings.of(manifest["settings"]).changed(options)
        _check_capacity(settings, [manifest["vocabulary_size"], len(arrays.get("nodes", ()))])
        model = Model(settings)
    model.positions, model.progress = dict(manifest["positions"]), Progress(**manifest["progress"])
    if not is_blank:
        model.restore(_OneAtATime(arrays))
    return model


def _is_worth_rereading(directory: ModelDirectory, checkpointed: Model) -> bool:
    manifest = directory.open(names=()).manifest
    if not manifest.get("can_reread"):
        return False
    kept: int = manifest["progress"]["tokens_kept"]
    return kept - checkpointed.progress.tokens_kept > WORTH_REREADING * kept


def _migrated(saved: Checkpoint | Contents) -> Contents:
    manifest, arrays = saved.manifest, saved.arrays
    if manifest["format_version"] == 1:  # which kept every record
        progress = manifest["progress"] | {"tokens_kept": manifest["progress"]["tokens_read"]}
        manifest = manifest | {"progress": progress}
        arrays = dict(arrays, halvings=np.zeros(1), repeats=np.empty((0, 3), np.uint32))
        arrays["centre"] = np.zeros(manifest["settings"]["dim"], np.float32)
        arrays["repeats_kept"] = presumed_kept(manifest["vocabulary_size"])
    return Contents(manifest, arrays)


def _check_capacity(settings: Settings, rows: Iterable[int]) -> None:
    if settings.max_vocab < (needed := max(rows)):
        raise UsageError(
            f"--max-vocab {settings.max_vocab} is below the {needed} rows that the model has; "
            "raise it, or start over with --fresh."
        )
