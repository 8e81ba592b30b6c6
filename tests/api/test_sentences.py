"""Python's input: the right kinds give the same tokens, and the wrong ones say where and why."""

import io
import random
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamw2v import UsageError, Word2Vec
from streamw2v.sources.sentences import line_of
from streamw2v.sources.token_lists import WIDE_SPACES, plain_lines
from streamw2v.text.tokenizer import ready_token
from tests.support.learning import counts, new_model, topic_lines

TEXTS = topic_lines(6)
TABLE = pd.DataFrame({"id": range(6), "text": TEXTS})
ONE_STRING_ROWS = r"sentences\[0\] is .*one token.*row\[0\] for row in rows"
FLAT = r"sentences\[0\] is .*one word.*\[tokens\]"

WRONG = {
    "table": (lambda: TABLE, r"a table.*table\[NAME\].*'id', 'text'"),
    "one column as rows": (lambda: TABLE[["text"]].to_numpy(), ONE_STRING_ROWS),
    "one row": (lambda: [["the cat sat"]], ONE_STRING_ROWS),
    "cursor": (lambda: sqlite3.connect(":memory:").execute("values ('a b')"), ONE_STRING_ROWS),
    "records": (lambda: TABLE.to_numpy(), r"a record.*row\[1\]"),
    "streamed records": (lambda: TABLE.itertuples(), r"a record.*row\[2\]"),
    "dictionaries": (lambda: TABLE.to_dict("records"), r"\[0\] is a mapping.*'id', 'text'"),
    "dictionary": (lambda: {"a": "b c"}, r"\.values\(\)"),
    "flat": (lambda: ["the", "cat", "isn't", "on", "the", "U.S.", "mat"] * 99, FLAT),
    "flat stream": (lambda: iter(TEXTS[0].split()), FLAT),
    "flat Chinese": (lambda: ["我", "喜欢", "苹果"], FLAT),
    "flat ids": (lambda: [3, 4], r"\[0\] is the number 3.*\[tokens\]"),
    "lone items": (lambda: [[], [3], [4]], r"\[1\] is \[3\].*belong together"),
    "file names": (lambda: ["c.txt"], r"\[0\] is 'c.txt', the name of a file.*files="),
    "globbed names": (lambda: iter([__file__]), r"\[0\] is .*the name of a file.*files="),
    "paths": (lambda: [Path("c")], r"\[0\] is a file.*files="),
    "open files": (lambda: [io.StringIO("a b\nc d")], r"\[0\] is a file.*files="),
    "one name": (lambda: "c.txt", "one str.*files="),
    "one path": (lambda: Path("c.txt"), "files="),
    "NaN": (lambda: pd.Series(["a b", np.nan]), r"\[1\] is nan.*dropna"),
    "NA": (lambda: pd.Series(["a b", None], [7, 9], "string"), r"\[1\], labelled 9, is <NA>"),
    "None": (lambda: [["a", "b"]] * 20_000 + [None], r"\[20000\] is None"),
    "streamed None": (lambda: iter(["a b", ["a"], None]), r"\[2\] is None"),
    "padding": (lambda: [["a", "b"], ["a", None]], r"\[1\] has None .* at \[1\].*padding"),
    "floats": (lambda: np.ones((2, 2)), r"\[0\] has 1.0 \(float\) at \[0\].*int\(\)"),
    "bytes": (lambda: io.BytesIO(b"a b"), r"\[0\] is bytes.*text mode"),
    "byte tokens": (lambda: [[b"a", b"b"]], r"\[0\] has b'a'.*decode"),
    "documents": (lambda: [[["a", "b"], ["c"]]], r"\[0\] has .*nested too deep"),
    "documents of ids": (lambda: [[[1, 2], [3]], []], r"\[0\] has .*nested too deep"),
    "function": (lambda: TABLE["text"].tolist, "of type method"),
}  # fmt: skip


@pytest.mark.parametrize(("make", "message"), WRONG.values(), ids=WRONG)
def test_wrong_input_is_refused_with_its_position_and_the_way_out(make, message):
    with pytest.raises(UsageError, match=message):
        Word2Vec(make(), replay=0)


@pytest.mark.parametrize(
    "sentences",
    [
        ["我喜欢苹果", "今天天气很好"] * 150,
        [["a"]] * 500 + [["a", "b"]],
        [["red wool sock", "blue tea cup"]] * 9,
        ["see notes.txt", "c.txt"],
        pd.Series([["a", "b"], np.array(["b", "c"]), {"c", "d"}]),
    ],
)
@pytest.mark.parametrize("kind", [lambda same: same, iter])
def test_input_that_only_looks_wrong_is_trained(sentences, kind):
    assert len(Word2Vec(kind(sentences), min_count=1, replay=0)) >= 2


def test_a_trained_model_takes_a_small_batch_of_single_words_and_no_large_one():
    model = new_model(min_count=1, replay=0).train(TEXTS)
    assert model.train(["hello", "again"]).train([["new york"]]).progress.tokens_read == 63
    with pytest.raises(UsageError, match=FLAT):
        model.train(" ".join(TEXTS).split())
    assert model.progress.tokens_read == 63


@pytest.mark.parametrize("sentences", [[], ["", []], ["too little text"]])
def test_a_model_that_is_left_empty_says_so_once(sentences, caplog):
    Word2Vec(sentences).train(sentences)
    assert ["min_count=5" in record.message for record in caplog.records] == [True]


def test_no_input_is_refused_rather_than_taken_for_stdin():
    for options in ({}, {"files": []}, {"format": "csv"}):
        with pytest.raises(UsageError, match="files"):
            Word2Vec().train(None, **options)


def test_what_came_before_a_bad_sentence_is_trained():
    model = new_model(replay=0)
    with pytest.raises(UsageError):
        model.train([["a", "b"]] * 7 + [["a", None], ["a", "b"]])
    assert counts(model) == {"a": 7, "b": 7}


def test_the_fast_way_gives_the_lines_of_the_careful_one():
    assert {*WIDE_SPACES} == {*filter(str.isspace, map(chr, range(128, sys.maxunicode)))}
    rng, odd = random.Random(0), ["\udc80", 2**70, True]
    usual = [
        "a",
        "é",
        "中文",
        '["],[',
        "\\",
        "\\u",
        "",
        " ",
        "a\nb",
        "\0\x1f\x7f",
        "©—あ",
        0,
        -5,
        10**12,
    ]
    ways = Counter()
    for _ in range(2000):
        tokens = [*usual, f"a{rng.choice(WIDE_SPACES)}", rng.choice(odd)]
        sentences = [rng.choices(tokens, k=rng.randrange(4)) for _ in range(rng.randrange(1, 5))]
        careful = [" ".join(map(ready_token, each)).encode(errors="replace") for each in sentences]
        assert [line_of(sentence, ready_token) for sentence in sentences] == careful
        lines = plain_lines(sentences)
        ways[lines is None] += 1
        assert lines in (None, careful)
    assert ways[False] > 1000 and ways[True] > 100


def test_every_container_gives_the_same_vectors():
    ids = np.random.default_rng(0).integers(50, size=(20_000, 3))
    kinds = [ids, ids.tolist(), list(ids), ids.astype(str).tolist(), iter(ids.tolist())]
    first, *others = (new_model(replay=0, batch_words=7000).train(kind).wv for kind in kinds)
    for other in others:
        assert np.array_equal(other.vectors, first.vectors)
