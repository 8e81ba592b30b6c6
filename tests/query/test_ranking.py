import random

import pandas as pd
import pytest

from rigs.handmade import save_model, topic_vectors
from streamw2v.errors import UsageError
from streamw2v.export.formats import export
from streamw2v.query.search import ranking
from streamw2v.query.vectors import Vectors
from streamw2v.text import records

VECTORS = topic_vectors(
    "connection connected socket network", "password login account", "disk volume storage",
    "天气 下雨", "from", "<ip>",
)  # fmt: skip
LINES = ["disk full", "login denied", "socket closed", "", "connected today", "connection lost"]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranking") / "model"
    return save_model(path, [*VECTORS], [*VECTORS.values()])


def texts(hits):
    return [hit.text for hit in hits]


def test_the_word_comes_first_then_its_relative_then_its_meaning(vectors):
    hits = vectors.search("Connection", (line + "\n" for line in LINES), top=3)
    assert texts(hits) == ["connection lost", "connected today", "socket closed"]
    assert [hit.line for hit in hits] == [6, 5, 3]
    assert 1 >= hits[0].score > hits[1].score > hits[2].score > 0


def test_words_that_the_model_lacks_are_found_with_their_relatives(vectors):
    lines = [*LINES, "two zebras", "one zebra"]
    assert texts(vectors.search("zebra", lines)) == ["one zebra", "two zebras"]
    assert vectors.search("qqq", lines) == vectors.search("disk", []) == []


def test_a_typo_is_corrected_unless_the_input_has_it(vectors):
    lines = ["disk full", "password expired"]
    hits = vectors.search("pasword", lines)
    assert (hits[0].text, hits.guessed) == ("password expired", {"pasword": "password"})
    hits = vectors.search("pasword", [*lines, "the option pasword is not known"])
    assert (hits[0].line, hits.guessed) == (3, {})


@pytest.mark.parametrize(
    ("query", "wanted", "others"),
    [
        ("10.0.0.7", "10.0.0.7:22", ["10.0.0.71", "110.0.0.7", "10.0.0.8"]),
        ("login from 10.0.0.7", "10.0.0.7", ["10.0.0.1", "10.0.0.2"]),
        ("blk_3886504906413", "blk_3886504906413", ["blk_3886504906414", "blk_1111111111111"]),
        ("Ann@example.com", "ann@Example.com", ["joann@example.com", "bob@example.com"]),
    ],
)
def test_an_address_or_id_finds_itself_and_not_its_class(vectors, query, wanted, others):
    lines = [f"login from {value}" for value in [*others, wanted]]
    first, second = vectors.search(query, lines, top=2)
    assert first.text == lines[-1] and first.score > second.score


def test_a_pasted_line_finds_its_kind_rather_than_its_moment(vectors):
    lines = [f"Jun 14 15:16:0{n} sshd[2420{n}]: login denied from 10.0.0.{n}" for n in range(5)]
    lines += ["Jun 14 15:16:00 sshd[24200]: socket closed from 10.0.0.0"] + LINES * 3
    assert sorted(texts(vectors.search(lines[0], lines, top=5))) == lines[:5]


def test_chinese_lists_of_tokens_and_texts_of_several_lines(vectors):
    lines = ["磁盘满了", "外面下雨吗", "今天天气不错"]
    assert [hit.line for hit in vectors.search("天氣", lines, top=2)] == [3, 2]
    hits = vectors.search("disk", ["a\r\nb\nlogin", ["disk", 7], "x" * 2000 + " disk é"], top=2)
    assert sorted(hit.line for hit in hits) == [2, 3]


def test_a_word2vec_file_reads_punctuation_and_case(vectors, tmp_path):
    export(vectors, tmp_path / "v.txt")
    hits = Vectors.load(tmp_path / "v.txt").search("disk?", ["Login!", "(Volume)"], top=1)
    assert texts(hits) == ["(Volume)"]


def test_small_chunks_give_what_one_chunk_gives_and_keep_little(vectors, monkeypatch):
    rng = random.Random(0)
    words = [*VECTORS, *(f"word{number}" for number in range(300))]
    lines = [" ".join(rng.choices(words, k=rng.randint(3, 12))) for _ in range(3000)]
    whole = vectors.search("disk login word7", lines)
    monkeypatch.setattr(records, "BLOCK_BYTES", 2000)
    for name, value in {"CHUNK_RECORDS": 200, "SPARE_RECORDS": 100, "MOST_WORDS": 200}.items():
        monkeypatch.setattr(ranking, name, value)
    chunked = ranking.Ranking(vectors, "disk login word7", 10)
    for batch in records.RecordReader(vectors.settings).of_texts(lines):
        chunked.add(batch)
        assert len(chunked._kept) <= 110 and chunked._waiting_records < 200
    found = [(candidate.line, score) for candidate, score in chunked.best()]
    assert found == [(hit.line, pytest.approx(hit.score)) for hit in whole]


def test_equal_lines_come_in_order(vectors):
    assert [hit.line for hit in vectors.search("disk", ["disk full"] * 50, top=3)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("?!", LINES), "nothing that the model reads"),
        (("disk", "a.log"), "iterable of texts"),
        (("disk", ["a", None]), r"texts\[1\] is None"),
        (("disk", pd.DataFrame({"disk": LINES})), "one column"),
        (("disk", {"disk": "full"}), "a mapping"),
        (("disk", LINES, 0), "top of 1"),
        (("disk", LINES, None), "top of 1"),
        ((["disk"], LINES), "a string"),
    ],
)
def test_mistakes_are_named(vectors, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        vectors.search(*arguments)


def test_a_perfect_match_scores_no_more_than_one(vectors):
    assert 0.99 < max(vectors.search(word, [word])[0].score for word in vectors) <= 1
