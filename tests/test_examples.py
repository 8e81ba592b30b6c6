import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import lacking
from tests.support.learning import topic_lines

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name, *arguments):
    """The example's `question -> answer` lines."""
    command = [sys.executable, EXAMPLES / name, *arguments]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {line.split()[0]: line.split()[2:] for line in output.splitlines()}


def test_text():
    answers = run("text.py")
    assert any("lock" in word or "thread" in word for word in answers["thread"])
    assert len(answers["wormhole"]) == 5


def test_item_sequences():
    answers = run("item_sequences.py")
    assert {int(item) // 1000 for item in answers["7012"][:3]} == {7}
    assert {"7013", "7014", "7015"} <= set(answers["7010,7012"])


def test_chinese_intents():
    answers = run("chinese_intents.py")
    assert [answer[0] for answer in answers.values()] == ["天气", "订票", "音乐", "天气"]


def test_lucene_finds_more_with_the_expansion_and_takes_no_text_as_syntax(tmp_path):
    if not (shutil.which("java") and shutil.which("mvn")):
        lacking("Java and Maven")
    documents = [f"password reset for {line}" for line in topic_lines(20, ["cat"], length=3)]
    documents += [f"parcel lost at {line}" for line in topic_lines(20, ["sea"], length=3)]
    (tmp_path / "documents").write_text("\n".join(documents))
    queries = ["pasword", '-parcel AND (x:"y \t/[/ \\', "*:*"]
    command = [sys.executable, EXAMPLES / "lucene_search.py", "--documents", tmp_path / "documents"]
    output = subprocess.check_output([*command, "--", *queries], text=True)
    firsts = [re.match(r" *(\S+)", part)[1] for part in re.split(r"(?m)^(?! ).*\n", output)[1:]]
    assert firsts == ["(no", "password", "parcel", "parcel", "(no", "(no"]


def test_news_timeline(tmp_path):
    lines = [f"2020-{1 + i // 50:02}-01\t{line}\n" for i, line in enumerate(topic_lines(600))]
    (tmp_path / "news").write_text("".join(lines))
    run("news_timeline.py", tmp_path / "news", tmp_path / "o.png", "--new", "cata", "--old", "seab")
    assert (tmp_path / "o.png").read_bytes().startswith(b"\x89PNG")


def test_sklearn_pipeline():
    answers = run("sklearn_pipeline.py")
    assert float(answers.pop("accuracy")[0]) > 0.9
    assert answers == {"refund": ["billing"], "parcel": ["delivery"]}
