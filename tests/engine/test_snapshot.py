"""A checkpoint is written from the model itself, while that goes on changing."""

import tracemalloc
from contextlib import ExitStack

import numpy as np
import pytest

from streamw2v import Streamw2vError
from streamw2v.arrays import lengths
from streamw2v.engine.snapshot import stream_snapshot, take_snapshot
from streamw2v.model import counter, replay
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.writer import ModelWriter
from tests.support.learning import new_model, topic_lines, zipf_lines

pytestmark = pytest.mark.usefixtures("brief_youth")


def saved_after(change, model, folder):
    """The arrays of a checkpoint that was begun during training, and written after `change`."""
    model._engine.is_training = True
    with ExitStack() as pause, ModelWriter(folder) as writer:
        snapshot = stream_snapshot(model._engine, pause, lambda _: None)
        change()
        writer.save(*snapshot)
    return ModelDirectory(folder).open().arrays


def test_only_training_reaches_a_checkpoint_that_is_being_written(tmp_path, monkeypatch):
    monkeypatch.setattr(counter, "MOST_CANDIDATES", 3000)
    monkeypatch.setattr(replay, "CAPACITY", 20_000)
    model = new_model(max_vocab=300, replay=1, batch_words=2000).train(zipf_lines(2500, 10**5))
    inner, before = model._model, take_snapshot(model._engine).arrays
    generation, numbering = inner.rows.generation, inner.lexicon._numbering

    def change():
        model.train(line.replace("w1", "x1") for line in zipf_lines(300, 10**5, seed=1))
        model.forget("w2")
        model.train(line.replace("w1", "x1") for line in zipf_lines(2500, 10**5, seed=2))

    saved = saved_after(change, model, tmp_path)
    replaced = inner.rows.changed_in[:300] > generation
    assert 20 < replaced.sum() < 280
    assert inner.lexicon._numbering > numbering + 1
    for name in before.keys() - inner.weights.by_row.keys():
        assert np.array_equal(saved[name], before[name]), name
    for name in ("inputs", "outputs", "vectors"):
        assert np.array_equal(saved[name][~replaced], inner.state()[name][~replaced])
        assert (lengths(saved[name] - inner.state()[name])[replaced] > 0).all()
    np.testing.assert_allclose(saved["norms"], lengths(saved["vectors"]), rtol=1e-6)
    assert not inner.row_copies
    assert not inner.replay.copies


def test_a_row_that_changes_owner_is_saved_as_its_old_owner_left_it(tmp_path):
    model = new_model(max_vocab=60).train(topic_lines(300))
    inner, before = model._model, take_snapshot(model._engine).arrays

    def change():
        rows = np.arange(3, dtype=np.int32)
        for words in (b"a\nb\nc", b"d\ne\nf"):
            inner.assign(rows, inner.lexicon.add_words(words), 0)
        model.forget("catb")

    saved = saved_after(change, model, tmp_path)
    for name in before.keys() - {"norms"}:
        assert np.array_equal(saved[name], before[name]), name


def test_the_matrices_are_not_copied(tmp_path):
    model = new_model(dim=1000, min_count=1, replay=0).train(zipf_lines(2500, 10**6))
    tracemalloc.start()
    try:
        saved = saved_after(lambda: None, model, tmp_path)
        assert tracemalloc.get_traced_memory()[1] < saved["inputs"].nbytes / 2
    finally:
        tracemalloc.stop()


def test_weights_that_diverge_meanwhile_are_not_saved(tmp_path):
    model = new_model().train(topic_lines(100))
    with pytest.raises(Streamw2vError, match="diverged"):
        saved_after(lambda: model._model.weights.matrices.inputs[3].fill(np.nan), model, tmp_path)
    assert not ModelDirectory(tmp_path).versions()
