"""`search`, `score` and `expand`, as real processes."""

import json
import select
import signal
import subprocess

import pytest

from rigs import COMMAND
from rigs.services import wait_for
from streamw2v import Word2Vec
from streamw2v.cli.main import main
from streamw2v.store import history
from streamw2v.store.reader import ModelDirectory

LINES = ["connection accepted from client", "disk volume mounted", "connected to the client"]


@pytest.fixture(scope="module")
def trained():
    return Word2Vec(LINES * 10, threads=1, mask=[r"(?<=patient )\w+"])


@pytest.fixture(autouse=True)
def model(trained, tmp_path):
    trained.save(tmp_path / "streamw2v-model")
    return tmp_path / "streamw2v-model"


def cells(done):
    return [line.split("\t") for line in done.stdout.splitlines()]


def test_search_names_lines_and_files_and_guesses(cli, tmp_path):
    (tmp_path / "a.log").write_text("\n".join(LINES))
    (tmp_path / "b.log").write_text("\r\n\r\nvolume full\r\n")
    done = cli("search", "volumme", "a.log", "b.log", "--top", 2)
    assert sorted(row[1:] for row in cells(done)) == [
        ["a.log:2", "disk volume mounted"], ["b.log:3", "volume full"],
    ]  # fmt: skip
    assert "'volumme'" in done.stderr and "'volume'" in done.stderr
    [hit] = json.loads(cli("search", "--top=1", "--json", "--", "-disk", "a.log").stdout)
    assert hit == {"line": 2, "score": pytest.approx(1, abs=0.1), "text": LINES[1]}


def test_line_numbers_and_scores_hold_past_the_first_block(cli, trained):
    lines = [*LINES, ""] * 8000 + ["reactor overheated"]
    [row] = cells(cli("search", "reactor", "--top", 1, stdin="\n".join(lines)))
    assert row[1:] == ["32001", "reactor overheated"]
    scores, texts = zip(*cells(cli("score", stdin="\n".join(lines))), strict=True)
    assert [*texts] == lines
    assert [*map(float, scores)] == pytest.approx(trained.score(lines).tolist(), abs=0.006)


def test_a_record_is_one_line_whatever_it_holds(cli):
    texts = ["disk\r\nfull\r\x1b[2J", "disk\u2028\x85é"]
    stdin = "".join(json.dumps({"m": text}) + "\n" for text in texts)
    options = "--format", "jsonl", "--field", "m"
    shown = [r"disk\r\nfull\r\x1b[2J", r"disk\u2028\x85é"]
    assert [row[1] for row in cells(cli("score", *options, stdin=stdin))] == shown
    assert {row[2] for row in cells(cli("search", "disk", *options, stdin=stdin))} == {*shown}


def test_secrets_are_masked_unless_raw(cli):
    lines = ["disk PASSWORD=Hunter2; ok", "patient Ann paid 4111 1111 1111 1111, disk"]
    harmless = "disk  %41 from 10.0.0.7 request id=ab12cd34"
    masked = ["disk PASSWORD=<secret> ok", "patient <mask> paid <id>, disk", harmless]
    stdin = "\n".join([*lines, harmless])
    assert [row[1] for row in cells(cli("score", stdin=stdin))] == masked
    hits = json.loads(cli("search", "disk", "--json", stdin=stdin).stdout)
    assert {hit["text"] for hit in hits} == {*masked}
    assert [row[1] for row in cells(cli("score", "--raw", stdin=stdin))] == [*lines, harmless]


def test_score_answers_each_line_while_the_pipe_is_open(model):
    command = [*COMMAND, "score", "--model", model, "--above", "8", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for number, text in (2, "kernel panic"), (4, "reactor overheated"):
            process.stdin.write(f"{LINES[0]}\n{text}\n".encode())
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 60)[0]
            answer = json.loads(process.stdout.readline())
            assert (answer["line"], answer["text"]) == (number, text)


def test_ctrl_c_shows_the_best_so_far(model):
    command = [*COMMAND, "search", "disk", "--model", model, "--top", "1"]
    # A shell's background job ignores SIGINT, and the command would inherit that.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        process.stdin.write(b"disk full\n" + b"client\n" * 1_000_000)  # more than is read ahead
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().endswith(b"\t1\tdisk full\n")
        assert process.wait(60) == 130


def test_score_knows_what_a_running_trainer_has_journaled(cli, model, monkeypatch):
    monkeypatch.setattr("streamw2v.engine.schedule.QUIET", 3600.0)  # so no checkpoint comes
    directory, answers = ModelDirectory(model), []

    def stream():
        for read, line in (31, LINES[0]), (32, "reactor overheated"):
            yield line
            wait_for(lambda n=read: directory.open(()).manifest["progress"]["records_read"] == n)
        assert directory.newest_checkpoint(()).manifest["progress"]["records_read"] < 32
        answers.extend(cells(cli("score", stdin="reactor overheated\nkernel panic\n")))

    Word2Vec.load(model, threads=1).train(stream(), save_to=model)
    seen, unseen = (float(score) for score, _ in answers)
    assert 2 * seen < unseen


def test_score_goes_by_counts_without_the_private_files(model, trained, monkeypatch, capfd, caplog):
    def refuse(directory):
        raise PermissionError

    monkeypatch.setattr(history, "read_history", refuse)  # root, as in CI, may read any file
    (lines := model.with_name("lines")).write_text("Disk mounted.\nkernel panic\n")
    trained.export(vectors := model.with_name("v.bin"))
    for path in model, vectors:
        assert main(["score", str(lines), "--model", str(path)]) == 0
        usual, new = (float(row.split("\t")[0]) for row in capfd.readouterr().out.splitlines())
        assert 2 * usual < new
    assert caplog.text.count("counts alone") == 1


def test_expand(cli):
    rows = cells(cli("expand", "conection", "client", "--top", 1))
    assert [(row[0], *row[2:]) for row in rows] == [
        ("conection", "query", "conection"), ("client", "query", "client"),
        ("connection", "correction", "conection"),
    ]  # fmt: skip
    answer = json.loads(cli("expand", "conection", "--json").stdout)
    assert answer["guessed"] == {"conection": "connection"} and answer["unknown"] == ["conection"]
    assert "0 to 1" in cli("expand", "disk", "--min-similarity", "nan", status=2).stderr
