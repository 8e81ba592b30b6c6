"""What the journal gives to readers and to the next run, entry by entry."""

import errno
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from streamw2v import Vectors, Word2Vec
from streamw2v.arrays import unit
from streamw2v.engine import journaling as journal_module
from streamw2v.engine.autosave import Autosave
from streamw2v.engine.saver import Saver
from streamw2v.model import counter, replay
from streamw2v.model.lexicon import words_of
from streamw2v.sources.base import Source
from streamw2v.store import journal, writer
from streamw2v.store.follow import follow
from streamw2v.store.models import checkpoint_size
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.writer import ModelWriter, SaveError
from tests.support.learning import (
    counts,
    name_storm,
    new_model,
    purity,
    random_name,
    topic_lines,
    zipf_lines,
)

pytestmark = pytest.mark.usefixtures("brief_youth")
SKY, GEM = topic_lines(200, ("sky", "cat")), topic_lines(200, ("gem", "car"))


@contextmanager
def journaling(folder, **settings):
    """A model with a first checkpoint, and a function that trains it and writes an entry."""
    model = new_model(**settings).train(topic_lines(300))
    with ModelWriter(folder) as opened:
        saver = Saver(model._engine, opened, None, journaling=True)
        saver.save()

        def step(lines):
            model.train(lines)
            saver.write_entry()

        yield model, saver, step


def everything_counted(model):
    """By key, since ids differ from run to run."""
    inner = model._model
    entries, size = inner.lexicon.entries, len(inner.lexicon)
    ring = inner.replay.ids
    return {
        "words": words_of(entries, inner.rows.ids),
        "counts": entries.counts[inner.rows.ids].tolist(),
        "weights": inner.lexicon.weights(inner.rows.ids).round(3).tolist(),
        "replay": entries.keys[:size][ring[np.isin(ring, inner.rows.ids)]].tolist(),
        "progress": (inner.progress.tokens_read, inner.replay.written, inner.positions),
    }


@pytest.mark.parametrize("settings", [{}, {"loss": "hs"}, {"phrases": True}, {"replay": 0}])
def test_readers_and_the_next_run_get_what_the_journal_has(tmp_path, settings):
    with journaling(tmp_path, **settings) as (model, _, step):
        step(SKY * 2 + ["cata seldom catb"] * 3)
        model._model.move_positions({"file": [1, 2], "other": 3})
        step(GEM)
        model._model.move_positions({"other": None})
        step(topic_lines(3000, ("sky", "gem"), seed=1))
    assert ModelDirectory(tmp_path).versions() == [1]
    assert ModelDirectory(tmp_path).open().manifest["positions"] == {"file": [1, 2]}
    read, resumed = Vectors.load(tmp_path), Word2Vec.load(tmp_path, threads=1)
    assert read.index_to_key == model.wv.index_to_key
    assert np.array_equal(read["skya"], model["skya"])
    assert everything_counted(resumed) == everything_counted(model)
    resumed.train(["catc seldom catd", "cate seldom catf", *topic_lines(500, seed=2)])
    assert counts(resumed)["seldom"] == 5
    assert purity(resumed, ("sky", "gem")) > 0.95


def test_the_journal_has_the_vectors_of_a_templates_names(tmp_path):
    with journaling(tmp_path) as (model, _, step):
        step(topic_lines(3000, seed=1))
        step(name_storm(["cata", "carb", "seac", "lawd", "cate", "carf"], range(100)))
    assert np.array_equal(Vectors.load(tmp_path)[random_name(50)], model[random_name(50)])


@pytest.mark.parametrize("seed", range(3))
def test_evictions_pruning_ageing_and_a_full_ring_are_all_recovered(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(counter, "MOST_CANDIDATES", 3000)
    monkeypatch.setattr(replay, "CAPACITY", 20_000)
    rng = np.random.default_rng(seed)
    with journaling(tmp_path, max_vocab=300, replay=1, batch_words=2000) as (model, saver, step):
        for number in range(12):
            lines = zipf_lines(int(rng.choice([5, 300, 2500])), 10**5, seed=number)
            model.train(line.replace("w1", f"r{number}w1") for line in lines)
            if rng.random() < 0.3:
                saver.save()  # so that the next entry begins before it
            step(topic_lines(20, seed=number))
            then, now = everything_counted(model), everything_counted(Word2Vec.load(tmp_path))
            del then["replay"], now["replay"]  # each run prunes other candidates
            assert now == then
            read = Vectors.load(tmp_path)
            assert counts(model) == dict(zip(read.words, read.counts.tolist(), strict=True))
            assert set(read) == set(model.wv)
    assert model._model.rows.generation > 20
    assert model._model.counter.halvings > 0


def test_phrases_that_the_journal_alone_has_are_listed_and_still_joined(cli, tmp_path):
    lines = [f"{line} w{i}" for i, line in enumerate(zipf_lines(4000, 500))]
    lines[::100] = [f"{line} new york {line}" for line in lines[::100]]
    with journaling(tmp_path / "model", phrases=True, replay=0) as (model, _, step):
        step(lines)
    assert "new_york" in cli("phrases", "--model", "model").stdout
    resumed = Word2Vec.load(tmp_path / "model").train(["a new york b"])
    assert counts(resumed)["new_york"] == counts(model)["new_york"] + 1


def test_new_words_are_written_even_past_the_allowance_and_others_follow(tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "ROW_BYTES_SAVED_UP", 0)
    monkeypatch.setattr(journal_module, "ROW_BYTES_PER_TOKEN", 0)
    with journaling(tmp_path, replay=0) as (model, saver, step):
        old = model["cata"]
        step(topic_lines(100, ["sky"]) + topic_lines(8, ["cat"]))
        read = Vectors.load(tmp_path)
        assert unit(read["skya"]) @ unit(model["skya"]) > 0.9999
        assert np.array_equal(read["cata"], old)
        monkeypatch.setattr(journal_module, "ROW_BYTES_SAVED_UP", 10**9)
        monkeypatch.setattr(journal_module, "ROW_BYTES_PER_SECOND", 10**12)
        while saver.needs_entry:
            saver.write_entry()
    assert np.array_equal(Vectors.load(tmp_path)["cata"], model["cata"])
    assert not np.array_equal(old, model["cata"])


def test_a_young_model_is_recovered_whole_whatever_the_allowance(tmp_path, monkeypatch):
    for name in ("ROW_BYTES_SAVED_UP", "ROW_BYTES_PER_TOKEN", "ROW_BYTES_PER_SECOND"):
        monkeypatch.setattr(journal_module, name, 0)
    with journaling(tmp_path, replay=0, sample=0) as (model, _, step):
        step(topic_lines(9000))
        step(topic_lines(6000, seed=1))
    then, now = model._model.state(), Word2Vec.load(tmp_path)._model.state()
    for name in ("inputs", "outputs", "vectors"):
        np.testing.assert_allclose(now[name], then[name], rtol=0.005, err_msg=name)


@pytest.mark.parametrize("suffix", ["", ".private"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "zeros"])
def test_a_torn_tail_is_dropped_and_the_next_run_goes_on(cli, tmp_path, suffix, damage):
    folder = tmp_path / "streamw2v-model"
    with journaling(folder) as (_, _, step):
        step(SKY)
        sound = (path := folder / f"journal-00000001{suffix}").stat().st_size
        step(GEM)
    data = path.read_bytes()
    torn = {"cut": data[:-5], "flipped": data[:-1] + b"\x7f", "zeros": data[:sound] + bytes(99)}
    path.write_bytes(torn[damage])
    assert Word2Vec.load(folder).progress.tokens_read == 5000
    with ModelWriter(folder) as opened:
        saver = Saver.resume(opened, {}, threads=1)
        saver.engine.model.move_positions({"after": 1})
        saver.write_entry()
    assert ModelDirectory(folder).open().manifest["positions"] == {"after": 1}
    assert "gema" not in Vectors.load(folder)
    assert "and its journal" in cli("train", stdin="\n".join(GEM)).stderr
    assert Vectors.load(folder).tokens_read == 7000
    assert not list(folder.glob("journal-*"))


def test_entries_go_on_during_a_slow_checkpoint_and_outlast_a_failed_one(tmp_path, monkeypatch):
    with journaling(tmp_path) as (model, saver, step):
        spend, lines = ModelWriter._spend, iter([SKY, GEM])

        def slow(self, version):
            step(next(lines))
            assert Vectors.load(tmp_path).tokens_read == model.progress.tokens_read
            if version == 2:
                raise OSError(errno.EIO, "Input/output error")
            spend(self, version)

        monkeypatch.setattr(ModelWriter, "_spend", slow)
        with pytest.raises(SaveError):
            saver.save(even_if_unchanged=True)
        assert saver.save() == 3
    assert journal.segments(tmp_path) == [3]
    assert everything_counted(Word2Vec.load(tmp_path)) == everything_counted(model)


def test_an_entry_that_the_disk_refused_is_written_later(tmp_path, monkeypatch):
    with journaling(tmp_path) as (model, _, step):
        chunks = journal._chunks

        def half(entry):
            yield from chunks(entry)[:3]
            if entry.manifest:
                raise OSError(errno.ENOSPC, "No space left on device")
            yield from chunks(entry)[3:]

        with monkeypatch.context() as patch, pytest.raises(SaveError, match="No space"):
            patch.setattr(journal, "_chunks", half)
            step(SKY)
        assert journal.size(tmp_path) == 0
        step(GEM)
    assert everything_counted(Word2Vec.load(tmp_path)) == everything_counted(model)


def test_deleting_the_newest_checkpoint_goes_back_past_its_journal(tmp_path):
    with journaling(tmp_path) as (_, saver, step):
        step(SKY)
        saver.save()
        step(GEM)
    shutil.rmtree(tmp_path / "checkpoint-00000002")
    assert Vectors.load(tmp_path).tokens_read == 3000
    with ModelWriter(tmp_path) as opened:
        saver = Saver.resume(opened, {}, threads=1)
        saver.engine.model.move_positions({"after": 1})
        saver.write_entry()
    assert Word2Vec.load(tmp_path).progress.tokens_read == 3000


def test_a_model_that_is_set_aside_takes_its_journal_along(cli, tmp_path):
    with journaling(tmp_path / "streamw2v-model") as (_, _, step):
        step(SKY)
    cli("train", "--fresh", stdin="\n".join(GEM))
    assert "skya" not in Vectors.load(tmp_path / "streamw2v-model")
    assert "skya" in Vectors.load(next((tmp_path / "streamw2v-model" / "set-aside").iterdir()))


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text in path.read_bytes()]


def test_forget_reaches_the_journal(cli, tmp_path):
    with journaling(tmp_path / "streamw2v-model") as (_, _, step):
        step(SKY)
    assert files_holding(tmp_path, b"skya") == ["journal-00000001"]
    cli("forget", "skya")
    assert not files_holding(tmp_path, b"skya")
    assert "skyb" in Vectors.load(tmp_path / "streamw2v-model")


def test_no_entry_follows_a_checkpoint_that_lacks_a_forget(tmp_path):
    with journaling(tmp_path) as (model, saver, step):
        model.forget("cata")
        step(SKY)
        assert not journal.size(tmp_path)
        saver.save()
        step(GEM)
    assert everything_counted(Word2Vec.load(tmp_path)) == everything_counted(model)


@pytest.mark.parametrize("replayed", [0, 5])
def test_a_rare_token_is_never_on_disk_as_text_and_replay_0_keeps_no_text(tmp_path, replayed):
    umask = os.umask(0o022)
    try:
        with journaling(tmp_path, replay=replayed) as (_, saver, step):
            step(["cata hunter2 catb", *SKY])
            ((entry, _),) = journal.read_entries(tmp_path, journal.Place(1), private=True)
            modes = {path.suffix: path.stat().st_mode & 0o777 for path in tmp_path.glob("journal*")}
            assert not files_holding(tmp_path, b"hunter2")
            saver.save()
    finally:
        os.umask(umask)
    assert not files_holding(tmp_path, b"hunter2")
    assert len(entry.arrays["replay"]) == (2204 if replayed else 0)
    assert modes == {"": 0o644, ".private": 0o600}


def test_a_follower_gets_each_entry_and_what_it_has_never_changes(tmp_path):
    with journaling(tmp_path) as (model, saver, step):
        states = follow(tmp_path, ["words", "vectors", "norms", "counts"], every_change=True)
        next(states)
        step(SKY)
        second = next(states)
        held = {name: array.copy() for name, array in second.arrays.items()}
        step(GEM)
        assert next(states).arrays["counts"].sum() == model.progress.tokens_read
        assert all(np.array_equal(held[name], second.arrays[name]) for name in held)
        saver.save()
        assert next(states).version == 2


def test_a_follower_that_rewrites_everything_waits_for_a_new_word(tmp_path, monkeypatch):
    with journaling(tmp_path) as (model, _, step):
        states, later = follow(tmp_path), iter([SKY])
        next(states)
        step(topic_lines(50, seed=1))
        advance = ModelDirectory.advance

        def then_more(*arguments):
            state = advance(*arguments)
            step(next(later, []))
            return state

        monkeypatch.setattr(ModelDirectory, "advance", then_more)
        assert (
            next(states).manifest["progress"]["tokens_read"] == model.progress.tokens_read == 5500
        )


def test_a_full_disk_costs_the_daily_checkpoint_and_not_the_save(tmp_path, monkeypatch, caplog):
    model, write_folder = new_model().train(topic_lines(100)), writer._write_folder

    def room_for_three(folder, *contents):
        if len(ModelDirectory(tmp_path).versions()) >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_folder(folder, *contents)

    monkeypatch.setattr(writer, "_write_folder", room_for_three)
    assert [model.save(tmp_path) for _ in range(5)] == [1, 2, 3, 4, 5]
    assert ModelDirectory(tmp_path).versions() == [3, 4, 5]
    assert "makes room" in caplog.text
    usage = shutil.disk_usage(tmp_path)._replace(free=-(10**9))  # deleting would not be enough
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SaveError):
        model.save(tmp_path)
    assert ModelDirectory(tmp_path).versions() == [3, 4, 5]


@pytest.mark.parametrize(
    ("settings", "can_reread", "tokens"),
    [
        ({"replay": 0}, [True, True], 3000),
        ({"loss": "hs"}, [True, True], 3000),
        ({"replay": 0}, [False, True], 7000),
        ({}, [True, True], 7000),
    ],
)
def test_input_is_read_again_if_it_can_be_and_replay_would_not_make_up_for_it(
    tmp_path, settings, can_reread, tokens
):
    with journaling(tmp_path, **settings) as (model, saver, _):
        for lines, can in zip((SKY, GEM), can_reread, strict=True):
            model.train(lines)
            saver.write_entry(can)
    assert Vectors.load(tmp_path).tokens_read == 7000
    with ModelWriter(tmp_path) as opened:
        assert Saver.resume(opened, {}, threads=1).engine.model.progress.tokens_read == tokens
    assert Vectors.load(tmp_path).tokens_read == tokens


def test_the_journal_never_takes_the_room_that_a_checkpoint_needs(tmp_path, monkeypatch):
    with journaling(tmp_path, replay=1) as (model, saver, _):
        autosave, room = Autosave(saver, Source(), None), checkpoint_size(model._model) * 6
        monkeypatch.setattr(ModelWriter, "room", lambda _: room - journal.size(tmp_path))
        for seed in range(20):
            model.train(topic_lines(100, seed=seed))
            autosave._write_entry()
            assert saver.writer.room() > checkpoint_size(model._model)
            assert Vectors.load(tmp_path).tokens_read == model.progress.tokens_read
    assert 2 < saver.version < 20
