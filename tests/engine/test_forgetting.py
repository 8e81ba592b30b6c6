"""`forget` is true when it says so."""

import os
import subprocess

import pytest

from rigs import COMMAND
from streamw2v import Vectors, Word2Vec
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.writer import ModelWriter
from tests.support.learning import counts, new_model, topic_lines

LINES = topic_lines(100)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "streamw2v-model"


def test_an_overlong_word_does_not_spare_the_others(cli, folder):
    new_model(replay=0).train(LINES).save(folder)
    assert "could have learned" in cli("forget", "cata", "x" * 2000, "catb").stderr
    assert {"cata", "catb", "catc"} & set(Vectors.load(folder)) == {"catc"}


def test_words_that_hold_a_forgotten_one_are_named_in_a_command_that_removes_them(cli, folder):
    holders = ["hunter2.txt", "db_Hunter2", "-hunter2;$(touch${IFS}x)", "hunter2\x9b", "ann_b"]
    lines = [[word, "cata"] for word in [*holders, "hunter2", "planning", "ann"]]
    new_model(min_count=1, replay=0).train(lines).save(folder)
    said = cli("forget", "hunter2", "ann").stderr
    assert "\x9b" not in said
    command = said.partition("run: streamw2v")[2].splitlines()[0]
    subprocess.run(["bash", "-c", " ".join(COMMAND) + command], cwd=folder.parent, check=True)
    assert set(Vectors.load(folder)) == {"cata", "planning"}
    assert not (folder.parent / "x").exists()


def test_other_items_are_not_named_for_sharing_digits(cli, folder):
    new_model(sessions=True, replay=0).train([[50, 150, 501, "50-red", "a hat"]]).save(folder)
    said = cli("forget", "50", "a hat").stderr
    assert "2 words" not in said and "a_hat" not in Vectors.load(folder)
    assert said.partition("run: streamw2v forget")[2].split()[2:] == ["50-red"]


def test_a_model_that_was_set_aside_is_named(cli, folder):
    for _ in range(2):
        new_model(replay=0).train(LINES).save(folder)
    assert "set-aside/before-00000002 cata" in cli("forget", "cata").stderr


@pytest.mark.parametrize("how", ["loaded", "saved"])
def test_a_program_that_holds_the_model_does_not_bring_the_word_back(cli, folder, how):
    model = new_model(replay=0).train(LINES)
    model.save(folder)
    model = Word2Vec.load(folder) if how == "loaded" else model
    cli("forget", "cata")
    model.train(LINES).save(folder)
    assert "cata" not in model
    assert counts(Word2Vec.load(folder)) == counts(model)
    assert not (folder / "set-aside").exists()


def test_the_next_save_prunes_what_a_kill_left_after_forget(folder, monkeypatch):
    model = new_model(replay=0).train(LINES)
    model.save(folder)
    model.forget("cata")
    with monkeypatch.context() as patch:
        patch.setattr(ModelWriter, "prune", lambda _: None)
        model.save(folder)
    assert ModelDirectory(folder).versions() == [1, 2]
    Word2Vec.load(folder).save(folder)
    assert ModelDirectory(folder).versions() == [2, 3]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_the_model_to_its_owner(cli, folder):
    umask = os.umask(0o022)
    try:
        new_model(replay=0).train(LINES).save(folder)
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, 10001, 10002)
        os.umask(0o077)
        cli("forget", "cata")
    finally:
        os.umask(umask)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in folder.rglob("*")} == {
        (10001, 10002)
    }
    newest = folder / "checkpoint-00000002"
    modes = [
        path.stat().st_mode & 0o777
        for path in (newest, newest / "words.npy", newest / "inputs.npy")
    ]
    assert modes == [0o755, 0o644, 0o600]
