import subprocess
import sys
from pathlib import Path

from tests.support.learning import topic_lines

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name, *arguments):
    """The example's `question -> answer` lines."""
    command = [sys.executable, EXAMPLES / name, *arguments]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {line.split()[0]: line.split()[2:] for line in output.splitlines()}


def test_text():
    answers = run("text.py")
    assert {"lock", "threads"} & set(answers["thread"])
    assert len(answers["wormhole"]) == 5


def test_item_sequences():
    assert {int(item) // 1000 for item in run("item_sequences.py")["7012"]} == {7}


def test_chinese_intents():
    answers = run("chinese_intents.py")
    assert [answer[0] for answer in answers.values()] == ["天气", "订票", "音乐", "天气"]


def test_news_timeline(tmp_path):
    lines = [f"2020-{1 + i // 50:02}-01\t{line}\n" for i, line in enumerate(topic_lines(600))]
    (tmp_path / "news").write_text("".join(lines))
    run("news_timeline.py", tmp_path / "news", tmp_path / "o.png", "--new", "cata", "--old", "seab")
    assert (tmp_path / "o.png").read_bytes().startswith(b"\x89PNG")


def test_sklearn_pipeline():
    answers = run("sklearn_pipeline.py")
    assert float(answers.pop("accuracy")[0]) > 0.9
    assert answers == {"refund": ["billing"], "parcel": ["delivery"]}
