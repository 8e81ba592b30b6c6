from importlib.metadata import version

import pytest

from streamw2v.cli.main import main, parse


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "COMMAND; see `streamw2v --help`"),
        ("similar", "WORD; see `streamw2v similar --help`"),
        ("vocab --top 0", "--top: must be a whole number"),
        ("train --threads many", "--threads: must be a whole number"),
        ("train --total-words inf", "--total-words: must be a whole number"),
        ("train --checkpoint-every soon", "such as 30s"),
        ("train --user-dict absent.txt", "cannot read absent.txt"),
        ("train --size 5", "unrecognized arguments: --size"),
    ],
)
def test_wrong_usage_is_one_sentence(arguments, cause, tmp_path, monkeypatch, caplog, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    [message] = caplog.messages
    assert cause in message and "\n" not in message
    assert capsys.readouterr() == ("", "")


def test_counts_may_have_an_exponent():
    assert parse(["train", "--total-words", "1e9"]).total_words == 10**9


def test_version(cli):
    assert cli("--version").stdout == f"streamw2v {version('streamw2v')}\n"
