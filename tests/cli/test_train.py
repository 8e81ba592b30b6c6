import json
import os
import pty
import re
import signal
import subprocess
import time
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

from rigs import COMMAND
from streamw2v import Vectors, Word2Vec
from streamw2v.store.reader import ModelDirectory
from tests.support import read_by_gensim
from tests.support.learning import purity, topic_lines

TEXT = "\n".join(topic_lines(300)) + "\n"


@pytest.fixture
def model(tmp_path):
    return tmp_path / "streamw2v-model"


@contextmanager
def trainer(model, *options, **how):
    """A trainer on a pipe that stays open."""
    command = [*COMMAND, "train", "--model", model, *map(str, options)]
    how = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0} | how
    with subprocess.Popen(command, **how) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def progress(model):
    directory = ModelDirectory(model)
    return directory.open(()).manifest["progress"] if directory.versions() else {}


def test_text_in_neighbours_and_a_gensim_file_out(cli, tmp_path):
    cli("train", stdin=TEXT.title())
    assert cli("similar", "Cata").stdout.startswith("cat")
    cli("export", "out.bin")
    assert purity(read_by_gensim(tmp_path / "out.bin", binary=True)) > 0.95


def test_a_second_run_resumes_and_keeps_the_settings(cli, model):
    cli("train", "--window", 3, stdin=TEXT)
    assert "Resuming" in cli("train", "--min-count", 2, stdin=TEXT).stderr
    assert "--dim is fixed" in cli("train", "--dim", 16, stdin=TEXT, status=2).stderr
    assert "--max-vocab" in cli("train", "--max-vocab", 10, stdin=TEXT, status=2).stderr
    settings = Vectors.load(model).settings
    assert (settings.window, settings.min_count, progress(model)["tokens_read"]) == (3, 2, 6000)
    assert "set aside" in cli("train", "--fresh", stdin=TEXT).stderr
    assert (Vectors.load(model).settings.window, progress(model)["tokens_read"]) == (5, 3000)


@pytest.mark.parametrize(
    "options",
    [["--dim", "0"], ["--threads", "0"], ["--checkpoint-every", "soon"], ["--epochs", "2"]],
)
def test_a_wrong_option_is_named_and_nothing_is_made(cli, model, options):
    assert options[0] in cli("train", *options, stdin=TEXT, status=2).stderr.splitlines()[-1]
    assert not model.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no words"), ("\n\n", "no words"), ("a\n" * 9, "beside it"), ("a b\n", "--min-count")],
)
def test_a_run_that_makes_no_vectors_says_why(cli, text, cause):
    assert cause in cli("train", stdin=text).stderr


def test_a_model_that_has_read_nothing_fixes_no_setting(cli, model):
    cli("train")
    cli("train", "--tokenizer", "whitespace", stdin=TEXT)
    assert Vectors.load(model).settings.tokenizer == "whitespace"


def test_a_large_share_left_out_by_min_count_is_reported(cli):
    rare = " ".join(f"r{i}" for i in range(1000))
    assert "25% of the tokens" in cli("train", stdin=TEXT + rare).stderr


def test_ten_lines_on_a_silent_pipe_are_saved_and_a_second_trainer_is_refused(cli, model):
    with trainer(model, "--min-count", 1) as process:
        process.stdin.write(("\n".join(topic_lines(10)) + "\n").encode())
        wait_until(lambda: progress(model).get("tokens_read") == 100)
        assert len(Vectors.load(model)) == len(set(" ".join(topic_lines(10)).split()))
        assert progress(model)["tokens_trained"] > 1000
        assert "Another trainer" in cli("train", stdin=TEXT, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_all_that_was_written(model, number):
    with trainer(model, "--replay", 0, "--checkpoint-every", "1h") as process:
        process.stdin.write(TEXT.encode())
        wait_until(lambda: progress(model))
        for _ in range(200):
            process.stdin.write(TEXT.encode())
        process.send_signal(number)
        assert process.wait(60) == 0
    assert progress(model)["tokens_read"] == 201 * 3000


def test_checkpoints_come_by_time_on_a_pipe_that_never_rests(model):
    with trainer(model, "--replay", 0, "--checkpoint-every", "0.2s") as process:
        wait_until(
            lambda: (
                process.stdin.write(TEXT.encode()) and (model / "last-version-00000003").exists()
            )
        )
    assert progress(model)["tokens_read"] > 0


def test_one_thread_gives_the_same_vectors_however_the_pipe_is_chunked(tmp_path):
    data, results = TEXT.encode() * 8, []
    for chunk in (997, 65_536):
        env, model = os.environ | {"PYTHONHASHSEED": str(chunk)}, tmp_path / str(chunk)
        with trainer(model, "--threads", 1, "--batch-words", 3000, "--phrases", env=env) as process:
            for start in range(0, len(data), chunk):
                process.stdin.write(data[start : start + chunk])
            process.stdin.close()
            assert process.wait(120) == 0
        results.append(Vectors.load(model))
    assert list(results[0].words) == list(results[1].words)
    assert np.array_equal(results[0].matrix, results[1].matrix)


def test_a_million_tokens_with_no_newline_are_all_trained(cli, model):
    cli("train", "--replay", 0, stdin=TEXT.replace("\n", " ") * 334)
    assert Vectors.load(model).counts.sum() == progress(model)["tokens_read"] == 1_002_000
    assert progress(model)["records_read"] == 1


def test_epochs_train_again_and_count_once(cli, model, tmp_path):
    (tmp_path / "text").write_text(TEXT)
    cli("train", "text", "--epochs", 3, "--replay", 0, "--total-words", 3000)
    assert Vectors.load(model).counts.sum() == progress(model)["tokens_read"] == 3000
    assert progress(model)["tokens_trained"] == 3 * 3300
    assert progress(model)["learning_rate"] < 0.2 * Vectors.load(model).settings.alpha
    cli("train", stdin=TEXT)
    assert progress(model)["learning_rate"] == Vectors.load(model).settings.alpha


def test_metrics_are_json_lines(cli):
    lines = cli("train", "--metrics-json", stdin=TEXT).stderr.splitlines()
    last = [json.loads(line) for line in lines if line.startswith("{")][-1]
    assert (last["tokens_read"], last["vocabulary_size"], last["problem"]) == (3000, 48, None)
    assert last["loss"] > 0


def test_a_terminal_gets_a_live_line(model):
    screen, terminal = pty.openpty()
    shown, env = b"", os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with trainer(model, stderr=terminal, env=env) as process:
        process.stdin.write(TEXT.encode())
        while b"48 words, loss" not in shown:
            shown += os.read(screen, 4096)
    assert b"\x1b[" in shown
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize("running", [False, True])
def test_a_forgotten_word_leaves_every_file_and_stays_out(cli, model, running):
    text = TEXT.replace("cata", "Hunter2x")
    cli("train", stdin=text)
    cli("train", stdin=text)
    with trainer(model) if running else nullcontext() as process:
        if running:
            process.stderr.readline()
        cli("forget", "Hunter2x")
        for path in filter(lambda path: path.is_file(), model.rglob("*")):
            assert b"hunter2x" not in path.read_bytes().lower(), path
        if running:
            process.communicate(text.encode())
    cli("train", stdin=text)
    resumed = Word2Vec.load(model)
    assert "hunter2x" not in cli("vocab").stdout
    assert len(resumed) == 47
    assert purity(resumed, ("car", "sea", "law")) > 0.95


def test_forget_needs_a_model(cli, model):
    assert "no model" in cli("forget", "a", status=1).stderr
    assert not model.exists()


@pytest.mark.parametrize(("channel", "options"), [(os.pipe, ["--metrics-json"]), (pty.openpty, [])])
def test_training_outlives_whoever_reads_its_progress(model, channel, options):
    ours, theirs = channel()
    with trainer(model, *options, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        process.stdin.write(TEXT.encode())
        wait_until(lambda: progress(model))
        os.close(ours)
        time.sleep(1.2)  # a report is due
        process.communicate(TEXT.encode())
    assert (process.returncode, progress(model)["tokens_read"]) == (0, 6000)


def test_a_dictionary_in_another_encoding_is_named(cli, tmp_path):
    (tmp_path / "words").write_text("北京大学", "gbk")
    assert "not UTF-8" in cli("train", "--user-dict", "words", status=2).stderr


def test_forget_says_when_the_parts_of_a_name_stay(cli):
    cli("train", "--replay", 0, stdin=TEXT)
    said = cli("forget", "Cata Catb", "catc").stderr
    assert "'Cata Catb' is read as 2 words, which stay" in said
    assert "catc" not in said


def test_a_mask_is_added_to_a_living_model_and_names_the_words_that_it_matches(cli, model):
    cli("train", "--mask", "first=zzz")  # a model that has read nothing keeps its masks too
    cli("train", "--replay", 0, "--keep", "c#", stdin=TEXT)
    said = cli("train", "--mask", "sea[ab]", stdin=TEXT).stderr
    assert re.search(r"forget --model streamw2v-model (seaa seab|seab seaa)\n", said)
    vectors = Vectors.load(model)
    assert (vectors.settings.mask, vectors.settings.keep) == (("first=zzz", "sea[ab]"), ("c#",))
    assert vectors.counts[vectors.row("<mask>")] == TEXT.count("seaa") + TEXT.count("seab")
    assert "forget" not in cli("train", "--mask", "sea[ab]", stdin=TEXT).stderr


def test_vocab_lists_the_secrets_that_a_model_has_learned(cli):
    cli("train", "--tokenizer", "whitespace", stdin=TEXT + "login hunter2 a@example.com\n" * 5)
    assert cli("vocab", "--secrets").stdout == "a@example.com\t5\nhunter2\t5\n"
