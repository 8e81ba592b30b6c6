"""Kills, full disks and damage, with the real command reading files and pipes."""

import random
import resource
import subprocess

import pytest

from rigs.crashing import Trainer, totals, true_totals, zipf_lines
from streamw2v.store.reader import ModelDirectory

LINES = zipf_lines(3000)


@pytest.fixture
def model(tmp_path):
    return tmp_path / "streamw2v-model"


def as_text(lines):
    return "".join(line + "\n" for line in lines).encode()


def limit_files(process, size):
    """Writes past this size then fail, as they do on a full disk."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux's prlimit")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_file_is_counted_once_across_kills_and_a_stop(cli, model, tmp_path):
    lines, corpus, rng = zipf_lines(30_000), tmp_path / "corpus.txt", random.Random(0)
    corpus.write_bytes(as_text(lines))
    slowly = [corpus, "--batch-words", 200]
    for _ in range(2):
        with Trainer(model, *slowly, every="0.01s") as trainer:
            trainer.wait_until(trainer.has_saved, pause=0.001)
            trainer.kill_at_random(rng, during_save=True)
    with Trainer(model, *slowly, every="0.01s") as trainer:
        trainer.wait_until(trainer.has_saved, pause=0.001)
        trainer.process.terminate()
        assert trainer.process.wait(60) == 0
    assert 0 < trainer.records_saved() < len(lines)
    assert "Continuing" in cli("train", corpus).stderr
    assert "already been trained" in cli("train", corpus).stderr
    assert totals(model) == true_totals(lines)
    assert not list(model.glob(".tmp*"))


def test_a_failed_save_prunes_nothing_and_is_retried(model):
    with Trainer(model, stdin=subprocess.PIPE, bufsize=0) as trainer:
        trainer.process.stdin.write(as_text(LINES[:2000]))
        trainer.wait_until(lambda: trainer.records_saved() == 2000)
        limit_files(trainer.process, 50_000)
        trainer.process.stdin.write(as_text(LINES[2000:]))
        trainer.wait_until(lambda: "Cannot save" in trainer.log)
        assert totals(model) == true_totals(LINES[:2000])
        limit_files(trainer.process, resource.RLIM_INFINITY)
        trainer.wait_until(lambda: trainer.records_saved() == 3000)
    assert totals(model) == true_totals(LINES)


def test_a_failed_last_save_exits_1_and_its_input_is_read_again(cli, model, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_bytes(as_text(LINES[:2000]))
    cli("train", corpus)
    versions = ModelDirectory(model).versions()
    corpus.write_bytes(as_text(LINES))
    with Trainer(model, corpus, every="1h") as trainer:
        limit_files(trainer.process, 50_000)
        assert trainer.process.wait(60) == 1
    assert "Cannot save" in trainer.log
    assert ModelDirectory(model).versions() == versions
    cli("train", corpus)
    assert totals(model) == true_totals(LINES)


def test_after_damage_the_checkpoint_before_goes_on_from_its_own_place(cli, model, tmp_path):
    corpus, directory = tmp_path / "corpus.txt", ModelDirectory(model)
    for count in (2000, 3000):
        corpus.write_bytes(as_text(LINES[:count]))
        cli("train", corpus)
    counts = directory.folder(directory.versions()[-1]) / "counts.npy"
    counts.write_bytes(counts.read_bytes()[:-8] + b"\xff" * 8)
    assert "is damaged" in cli("train", corpus).stderr
    assert totals(model) == true_totals(LINES)


def test_bad_records_appended_to_a_file_do_not_stop_every_restart(cli, model, tmp_path):
    events, options = tmp_path / "events", ["events", "--format", "jsonl", "--replay", 0]
    events.write_bytes(as_text(['{"text": "a b"}'] * 30))
    cli("train", *options, "--field", "text")
    events.write_bytes(events.read_bytes() + as_text(["{broken"] * 30))
    assert "Cannot use" in cli("train", *options, "--field", "other", status=1).stderr
    cli("train", *options, "--field", "text")
    assert ModelDirectory(model).open().manifest["progress"]["records_skipped"] == 30
