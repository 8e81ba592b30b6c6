import os
import random
import resource
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamw2v.errors import Streamw2vError
from streamw2v.store import layout
from streamw2v.store.follow import follow
from streamw2v.store.reader import ModelDirectory, NoModelError
from streamw2v.store.writer import ModelBusyError, ModelWriter, SaveError


@pytest.fixture
def model(tmp_path):
    return ModelDirectory(tmp_path / "model")


def save(model, *marks, fresh=False):
    with ModelWriter(model.path, fresh) as writer:
        if writer.has_model:
            writer.go_on_from(ModelDirectory(model.path).open())
        for mark in marks:
            arrays = {"vectors": np.full((50, 4), mark), "replay": np.full(9, mark)}
            version = writer.save({"mark": mark}, arrays)
    return version


def flip(path, place=-1):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


def test_arrays_of_any_layout_come_back_and_numpy_reads_them(model):
    wide = np.random.default_rng(0).random((20_000, 112), np.float32)
    arrays = {
        "strided": wide[:, :100],
        "column": wide[:, 3],
        "transposed": wide[:5].T,
        "empty": np.zeros((0, 16), np.float32),
        "scalar": np.array(2**40),
        "flags": np.array([True, False]),
    }
    manifest = {"count": np.int64(2**33), "positions": {"caf\udce9.log": [1, 2], 3: None}}
    with ModelWriter(model.path) as writer:
        writer.save(manifest, arrays)
    checkpoint = model.open()
    assert {key: checkpoint.manifest[key] for key in manifest} == manifest
    for name, array in arrays.items():
        np.testing.assert_array_equal(checkpoint.arrays[name], array, strict=True)
        np.testing.assert_array_equal(np.load(model.folder(1) / f"{name}.npy"), array, strict=True)
        assert not checkpoint.arrays[name].flags.writeable


def test_only_published_arrays_are_readable_by_others(model):
    umask = os.umask(0o022)
    try:
        save(model, 1)
    finally:
        os.umask(umask)
    modes = {file.name: file.stat().st_mode & 0o777 for file in model.folder(1).iterdir()}
    assert modes == {"vectors.npy": 0o644, "manifest.msgpack": 0o644, "replay.npy": 0o600}


@pytest.mark.parametrize("name", ["vectors.npy", "replay.npy", "manifest.msgpack"])
@pytest.mark.parametrize(
    "damage",
    [flip, lambda path: flip(path, 20), lambda path: os.truncate(path, 0), os.unlink],
    ids=["end", "header", "emptied", "missing"],
)
def test_damage_falls_back_with_a_message(model, caplog, name, damage):
    save(model, 1, 2)
    damage(model.folder(2) / name)
    assert model.open().manifest["mark"] == 1
    assert name in caplog.text and "using checkpoint 1" in caplog.text


def test_a_reader_checks_only_what_it_asks_for(model):
    save(model, 1, 2)
    flip(model.folder(2) / "replay.npy")
    checkpoint = model.open(["vectors", "absent"])
    assert (checkpoint.version, list(checkpoint.arrays)) == (2, ["vectors"])


def test_a_wholly_damaged_model_is_not_silently_restarted(model):
    save(model, 1)
    flip(model.folder(1) / "replay.npy")
    with pytest.raises(Streamw2vError, match="no other checkpoint is intact"):
        save(model, 2)
    assert save(model, 2, fresh=True) == 2


def test_a_newer_format_is_refused_rather_than_passed_over(model, monkeypatch):
    save(model, 1)
    with monkeypatch.context() as patch:
        patch.setattr(layout, "FORMAT_VERSION", layout.FORMAT_VERSION + 1)
        save(model, 2)
    with pytest.raises(Streamw2vError, match="upgrade streamw2v"):
        save(model, 3)
    assert model.versions() == [1, 2]


def test_the_newest_two_and_a_daily_one_are_kept(model, monkeypatch):
    kept = {}
    for version in range(1, 13):
        monkeypatch.setattr(time, "time", lambda hours=5 * version: hours * 3600.0)
        save(model, version)
        kept[version] = model.versions()
    assert kept[5] == [1, 4, 5]
    assert kept[6] == [4, 5, 6]  # the first is now 25 hours old
    assert kept[8] == [4, 7, 8]
    assert kept[12] == [10, 11, 12]


def test_a_damaged_checkpoint_is_not_one_of_those_kept(model):
    save(model, 1, 2, 3, 4)
    flip(model.folder(4) / "replay.npy")
    save(model, 5)
    assert model.versions() == [1, 3, 5]
    flip(model.folder(1) / "replay.npy")
    save(model, 6)
    assert model.versions() == [3, 5, 6]


def test_a_version_is_never_used_twice(model):
    save(model, 1, 2, 3)
    shutil.rmtree(model.folder(3))
    shutil.rmtree(model.folder(2))
    assert save(model, 4) == 4
    assert save(model, 5, fresh=True) == 5
    shutil.rmtree(model.folder(5))
    assert save(model, 6) == 6


def test_fresh_sets_the_old_model_aside_once_there_is_a_new_one(model):
    save(model, 1, 2)
    inode = model.path.stat().st_ino
    with ModelWriter(model.path, fresh=True) as writer:
        assert not writer.has_model
    assert model.versions() == [1, 2]
    save(model, 7, 8, fresh=True)
    [aside] = (model.path / "set-aside").iterdir()
    assert (model.versions(), ModelDirectory(aside).open().manifest["mark"]) == ([3, 4], 2)
    assert model.path.stat().st_ino == inode  # a mount point could not have been renamed


def test_an_old_model_survives_a_crash_before_it_was_set_aside(model):
    save(model, 1, 2)
    save(model, 3, fresh=True)
    [aside] = (model.path / "set-aside").iterdir()
    for folder in list(aside.iterdir()):
        folder.rename(model.path / folder.name)
    save(model, 4, 5, 6)
    assert ModelDirectory(aside).versions() == [1, 2]


@pytest.mark.parametrize("fresh", [False, True])
def test_a_failed_save_changes_nothing_and_can_be_retried(model, fresh):
    save(model, 1, 2, 3)
    before = sorted(model.path.rglob("*"))
    arrays = {"vectors": np.zeros(100_000), "counts": np.zeros(3)}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ModelWriter(model.path, fresh) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
        try:
            with pytest.raises(SaveError, match="File too large"):
                writer.save({}, arrays)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert sorted(model.path.rglob("*")) == before
        assert writer.save({}, arrays) == 4


SAVE_FOR_EVER = """
import sys, numpy as np
from streamw2v.store.writer import ModelWriter
with ModelWriter(sys.argv[1]) as writer:
    mark = writer.directory.open().manifest["mark"] if writer.has_model else 0
    while True:
        mark += 1
        writer.save({"mark": mark}, {name: np.full(20_000, mark) for name in "abc"})
        print(mark, flush=True)
"""


def test_kill_at_any_moment_loses_no_finished_save(model, caplog):
    rng = random.Random(0)
    for _ in range(6):
        command = [sys.executable, "-c", SAVE_FOR_EVER, model.path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
            first = saver.stdout.readline()
            time.sleep(rng.uniform(0, 0.03))
            saver.kill()
            saved = int((first + saver.stdout.read()).split()[-1])
        checkpoint = model.open()
        assert checkpoint.manifest["mark"] in (saved, saved + 1)
        assert all((a == checkpoint.manifest["mark"]).all() for a in checkpoint.arrays.values())
    assert not caplog.text


def test_abandoned_temporary_files_are_cleared(model):
    save(model, 1)
    litter = layout.numbered(model.path, layout.TEMPORARY, 2)
    shutil.copytree(model.folder(1), litter)
    with ModelWriter(model.path):
        assert not litter.exists()


def test_readers_survive_pruning(model, caplog):
    save(model, 0)
    first = model.open()
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(save, model, *range(1, 60))
        while not saving.done():
            checkpoint = model.open()
            assert (checkpoint.arrays["replay"] == checkpoint.manifest["mark"]).all()
    assert saving.result() == 60
    with ModelWriter(model.path) as writer:
        writer.discard_older()
    assert model.versions() == [60]
    assert (first.arrays["vectors"] == 0).all()
    assert not caplog.text


def test_a_reader_whose_checkpoint_vanishes_takes_the_next(model, monkeypatch, caplog):
    save(model, 1)
    read = model.read

    def pruned_first(version, names):
        if version == 1:
            save(model, 2)
            shutil.rmtree(model.folder(1))
        return read(version, names)

    monkeypatch.setattr(model, "read", pruned_first)
    assert model.open().version == 2
    assert not caplog.text


def test_a_second_writer_is_refused_until_the_first_ends(model):
    with ModelWriter(model.path):
        with pytest.raises(ModelBusyError):
            save(model, 1, fresh=True)
        with pytest.raises(NoModelError, match="no checkpoint yet"):
            model.open()
    assert not model.path.exists()
    assert save(model, 1) == 1


@pytest.mark.parametrize("name", ["notes.txt", "checkpoint-00000001"])
def test_a_directory_of_other_things_is_left_alone(model, name):
    (model.path / name).mkdir(parents=True)
    with pytest.raises(Streamw2vError, match="not a streamw2v model"):
        save(model, 1, fresh=True)
    assert [entry.name for entry in model.path.iterdir()] == [name]


def test_a_new_volume_counts_as_empty(model):
    (model.path / "lost+found").mkdir(parents=True)
    assert save(model, 1) == 1


def test_follow_waits_skips_ahead_and_stops(model):
    stop = threading.Event()
    checkpoints = follow(model, ["vectors"], stop)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(next, checkpoints)
        save(model, 1)
        assert waiting.result(10).version == 1
    save(model, 2, 3)
    assert next(checkpoints).version == 3
    shutil.rmtree(model.path)
    save(model, 7, 8, 9)
    assert next(checkpoints).manifest["mark"] == 9
    save(model, 10)
    flip(model.folder(4) / "vectors.npy")
    threading.Timer(0.05, stop.set).start()
    assert list(checkpoints) == []
