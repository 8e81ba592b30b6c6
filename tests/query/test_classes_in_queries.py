"""No query is answered for a class token in silence."""

import pytest

from rigs.handmade import save, topic_vectors
from rigs.services import serve
from streamw2v import Vectors


@pytest.fixture
def model(tmp_path):
    save(tmp_path / "streamw2v-model", topic_vectors("<num> lego set", "cat dog"))
    return tmp_path / "streamw2v-model"


def test_the_commands_say_so_and_name_the_option(cli, model):
    for arguments in (["similar", "75192"], ["analogy", "cat", "dog", "99999"]):
        assert "is read as <num>" in (said := cli(*arguments).stderr)
        assert "--keep" in said
    assert cli("similar", "<num>", "Lego").stderr == ""


def test_python_says_so_once_for_each_word(model, caplog):
    vectors = Vectors.load(model)
    assert "12345" in vectors
    assert vectors.most_similar("12345") == vectors.most_similar("<num>")
    assert vectors.similarity("54321", "lego") > 0.5
    assert [record.message[:8] for record in caplog.records] == ["'12345' ", "'54321' "]


def test_the_service_says_so_in_its_answer_and_not_in_its_log(model):
    with serve(model) as client:
        assert "--keep" in client.get("/v1/similar?word=75192").json()[0]["note"]
        assert "<num>" in client.get("/v1/vector?word=75192").json()["note"]
        assert "note" not in client.get("/v1/similar?word=lego").json()[0]
        assert "75192" not in client.process.log()
