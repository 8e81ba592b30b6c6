"""Raw input through the real command."""

import gzip
import json
import subprocess
import time
import unicodedata

import pytest

from rigs import COMMAND
from streamw2v.store.reader import ModelDirectory
from tests.support.learning import topic_lines
from tests.support.logs import STYLES, rotate

TRAIN = ("train", "--replay", 0, "--min-count", 1)


def vocabulary(cli, *args):
    return dict(line.split("\t") for line in cli("vocab", *args).stdout.splitlines())


def test_raw_logs_publish_no_address_and_queries_use_the_same_tokenizer(cli):
    lines = (
        f"Dec {i % 28 + 1:2} 07:{i % 60:02}:24 sshd[{2400 + i}]: "
        f"\x1b[31mFailed\x1b[0m from 10.0.0.{i}\n"
        for i in range(200)
    )
    cli(*TRAIN, stdin="".join(lines))
    assert vocabulary(cli) == dict.fromkeys(
        ["<time>", "sshd", "<pid>", "failed", "from", "<ip>"], "200"
    )
    assert "<ip>" in cli("similar", "Failed:").stdout


def test_a_file_as_windows_saves_it_gives_the_clean_vocabulary(cli, tmp_path):
    saved = "\ufeffUn\u00a0café\tnoir\r\n\r\nun thé"
    (tmp_path / "saved.txt").write_bytes(unicodedata.normalize("NFD", saved).encode())
    cli(*TRAIN, "saved.txt")
    assert vocabulary(cli) == {"un": "2", "café": "1", "noir": "1", "thé": "1"}


def test_the_user_dictionary_is_saved_with_the_model(cli, tmp_path):
    (tmp_path / "words.txt").write_text("云原生数据库\n", encoding="utf-8")
    cli(*TRAIN, "--user-dict", "words.txt", stdin="中国的云原生数据库。\n")
    (tmp_path / "words.txt").unlink()
    cli(*TRAIN, stdin="大学用云原生数据库\n")
    assert vocabulary(cli) == {"云原生数据库": "2", "中国": "1", "的": "1", "大学": "1", "用": "1"}


def test_sessions_of_item_ids_train_as_they_are(cli):
    events = '{"s": {"items": [1234567, "SKU 9"]}}\n' * 50 + "{broken\n"
    done = cli(*TRAIN, "--format", "jsonl", "--field", "s.items", stdin=events)
    assert "line 51 of stdin" in done.stderr
    assert vocabulary(cli) == {"1234567": "50", "SKU_9": "50"}
    info = json.loads(cli("info", "--json").stdout)
    assert (info["records_read"], info["records_skipped"]) == (50, 1)


@pytest.mark.parametrize("lines", [2, 2000])
def test_refused_input_leaves_the_model_alone(cli, lines):
    cli(*TRAIN, stdin="one two\n")
    before = cli("info", "--json").stdout
    text = "\n".join(topic_lines(lines)).encode("utf-16")
    assert "--encoding" in cli(*TRAIN, "--fresh", stdin=text, status=1).stderr
    assert cli("info", "--json").stdout == before


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_a_million_tokens_with_no_newline_are_all_read(cli, tokenizer):
    cli(*TRAIN, "--tokenizer", tokenizer, stdin="é b\u3000c d " * 250_000)
    assert vocabulary(cli) == dict.fromkeys("ébcd", "250000")


def test_a_record_with_a_token_past_the_limit_is_skipped_and_counted(cli):
    cli(*TRAIN, stdin=f"a {'y' * 1024}\nb {'x' * 1025}\n")
    assert set(vocabulary(cli)) == {"a", "y" * 1024}
    assert json.loads(cli("info", "--json").stdout)["records_skipped"] == 1


def test_a_directory_that_holds_the_model_is_trained_once(cli, tmp_path):
    (tmp_path / "a.log").write_text("one two\n")
    cli(*TRAIN, ".", "--model", "other")
    (tmp_path / "other" / "notes.txt").write_text("never read\n")
    (tmp_path / "b.log").write_text("two three\n")
    for _ in range(2):
        cli(*TRAIN, ".", "--epochs", 2)
    assert vocabulary(cli) == {"two": "2", "one": "1", "three": "1"}
    assert "model's directory" in cli(*TRAIN, "other", status=2).stderr


def test_a_table_is_refused_as_text_and_trained_by_its_columns(cli):
    table = 'id,title,body\n1,Red,"one, two"\n2,Blue,two\n'
    assert "--field: id, title, body" in cli(*TRAIN, stdin=table, status=1).stderr
    cli(*TRAIN, "--format", "csv", "--field", "title", "--field", "body", stdin=table)
    assert vocabulary(cli) == {"two": "2", "one": "1", "red": "1", "blue": "1"}
    assert "looks like a table" in cli(*TRAIN, "--format", "text", stdin=table).stderr


def test_a_followed_log_counts_once_across_rotations_and_kills(cli, tmp_path):
    log = tmp_path / "logs" / "app.log"
    log.parent.mkdir()
    log.touch()
    command = [*COMMAND, *map(str, TRAIN), "--follow", "logs", "--checkpoint-every", "100ms"]
    days = ["monday", "tuesday", "friday"]
    for number, day in enumerate(days, 1):
        with (
            (log.parent / "train.log").open("a") as output,
            subprocess.Popen(command, cwd=tmp_path, stderr=output) as trainer,
        ):
            try:
                append_lines(log, day)
                wait_for_records(tmp_path / "streamw2v-model", 200 * number - 100, trainer)
                append_lines(log, day)
            finally:
                trainer.kill()
        list(rotate(log, STYLES[-number]))
    (log.parent / "train.log").unlink()
    cli(*TRAIN, "logs")
    assert vocabulary(cli) == {"on": "600"} | dict.fromkeys(days, "200")


def append_lines(log, day):
    with log.open("a") as file:
        file.write(f"on {day}\n" * 100)


def wait_for_records(model, count, trainer):
    directory = ModelDirectory(model)
    while not (
        directory.versions() and directory.open([]).manifest["progress"]["records_read"] >= count
    ):
        assert trainer.poll() is None
        time.sleep(0.05)


def test_tokens_without_a_model_gives_a_line_for_each_record(cli):
    text = f"Hello, ORD-x 10.0.0.1\r\n\nlong {'x' * 1025}\nlast"
    done = cli("tokens", "--mask", "order=ORD-x", stdin=text)
    assert done.stdout == "hello <order> <ip>\n\n\nlast\n"
    assert cli("tokens", "--tokenizer", "whitespace", stdin="A, b\n").stdout == "A, b\n"
    assert "no model" in cli("tokens", "--model", "absent", status=1).stderr


def test_tokens_with_a_model_uses_its_masks_and_phrases(cli):
    lines = [
        f"{line} new york ORD-x" if k % 20 else line for k, line in enumerate(topic_lines(900))
    ]
    options = ["--phrases", "--phrase-threshold", 5, "--mask", "order=ORD-x"]
    cli(*TRAIN, *options, stdin="\n".join(lines))
    done = cli("tokens", "--mask", "name=Ann", stdin="New York Ann ORD-x\n")
    assert done.stdout == "new_york <name> <order>\n"


def test_tokens_number_the_rows_of_a_table(cli):
    table = 'Title\nid,a,b\n1,"One\ntwo",Three\n2\n3,,four\n'
    done = cli("tokens", "--json", "--format", "csv", "--field", "b", "--field", "a", stdin=table)
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {"line": 3, "tokens": ["three", "one", "two"]},
        {"line": 5, "tokens": []},
        {"line": 6, "tokens": ["four"]},
    ]


def test_embed_answers_each_record_of_a_pipe_and_reads_files_alike(cli, tmp_path):
    (tmp_path / "v.txt").write_text("2 2\ncat 1 0\n1234567 0 1\n")
    records = [b'{"m": "cat"}\n', b"\n", b"{broken\n", b'{"m": [1234567]}\n', b'{"z": 1}\n']
    options = ["embed", "--model", "v.txt", "--format", "jsonl", "--field", "m"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    answers = []
    with subprocess.Popen([*COMMAND, *options], cwd=tmp_path, **pipes) as process:
        for record in records:
            process.stdin.write(record)
            answers.append(process.stdout.readline().decode())
    assert answers == ["1.0 0.0\n", "0.0 0.0\n", "0.0 0.0\n", "0.0 1.0\n", "0.0 0.0\n"]
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"".join(records)))
    assert cli(*options, "in.gz").stdout == "".join(answers)
