"""Raw input through the real command."""

import json
import unicodedata

import pytest

from tests.support.learning import topic_lines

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
