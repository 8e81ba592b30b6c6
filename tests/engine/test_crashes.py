"""Kills, full disks and damage, with the real command reading files and pipes."""

import os
import random
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from rigs import COMMAND
from rigs.crashing import Trainer, totals, true_totals, zipf_lines
from rigs.services import wait_for
from streamw2v.engine import schedule
from streamw2v.engine.run import Run
from streamw2v.engine.saver import Saver
from streamw2v.sources.iterable import IterableSource
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.writer import ModelWriter
from streamw2v.text.reader import TokenReader
from tests.support.learning import new_model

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


def test_a_trickle_on_stdin_survives_kills_with_no_new_checkpoint(cli, model):
    cli("train", "--replay", 0, stdin=as_text(lines := zipf_lines(20_000)))
    versions = ModelDirectory(model).versions()
    for more in (LINES[:50], LINES[50:100]):
        with Trainer(model, every="1h", stdin=subprocess.PIPE, bufsize=0) as trainer:
            trainer.process.stdin.write(as_text(more := [f"{line} novel" for line in more]))
            lines += more
            trainer.wait_until(lambda: trainer.records_saved() == len(lines))  # noqa: B023
        assert totals(model) == true_totals(lines)
    assert ModelDirectory(model).versions() == versions
    assert cli("similar", "novel").stdout


def test_a_stderr_that_nobody_reads_stops_neither_saving_nor_the_exit(model):
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with suppress(BlockingIOError):
        while True:
            os.write(theirs, b"x")
    os.set_blocking(theirs, True)
    command = [*COMMAND, "train", "--model", model, "--metrics-json", "--replay", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs, bufsize=0) as process:
        try:
            for lines in (1000, 2000):
                process.stdin.write(as_text(LINES[lines - 1000 : lines]))
                wait_for(lambda n=lines: list(model.glob("check*")) and totals(model)[1] == n)
            process.stdin.write(as_text(LINES[2000:]))
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
    os.close(ours), os.close(theirs)
    assert totals(model) == true_totals(LINES)


def test_an_unexpected_failure_outside_the_model_still_saves(model, monkeypatch):
    read = TokenReader.read
    monkeypatch.setattr(TokenReader, "read", lambda r, b: read(r, b) if b.tokenized else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        new_model(replay=0).train([*map(str.split, LINES), "then this"], save_to=model)
    assert totals(model) == true_totals(LINES)


def test_health_fails_while_a_save_is_overdue_and_the_journal_goes_on(model, monkeypatch):
    monkeypatch.setattr(schedule, "OVERDUE_AFTER", 0.3)
    monkeypatch.setattr(schedule, "ENTRY_EVERY", 0.1)
    answering, write, source = (
        threading.Event(),
        ModelWriter._write_making_room,
        IterableSource(str),
    )
    monkeypatch.setattr(
        ModelWriter,
        "_write_making_room",
        lambda w, *a: (not w.first_version or answering.wait()) and write(w, *a),
    )
    engine = new_model(replay=0)._engine

    def sentences():
        try:
            yield from LINES[:1000]
            wait_for(lambda: run.status().checkpoint_version)
            yield from LINES[1000:2000]
            wait_for(lambda: "overdue" in (run.status().problem or ""))
            yield from LINES[2000:]
            wait_for(lambda: totals(model)[1] == 3000)
        finally:
            answering.set()
        wait_for(lambda: run.status().problem is None)

    with ModelWriter(model) as writer, ThreadPoolExecutor(1) as pool:
        saver = Saver(engine, writer, None, journaling=True)
        run = Run(engine, [source], TokenReader(engine.model.settings), None, saver, 0.1)
        running = pool.submit(run.execute)
        try:
            source.pump(sentences(), 10**6)
        finally:
            source.stop()
        running.result()
