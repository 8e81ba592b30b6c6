import numpy as np
import pytest

from streamw2v import Vectors
from streamw2v.store.word2vec_format import write_word2vec

WORDS = ["cat", "dog", "Paris", "paris", "Berlin", "straße", "我", "喜欢", "苹果"]
WORDS += ["75192", "SKU-1/b", "C++", "C", "U.S.", "<num>"]


@pytest.fixture
def vectors(tmp_path):
    write_word2vec(tmp_path / "v.txt", WORDS, np.eye(len(WORDS)), binary=False)
    return Vectors.load(tmp_path / "v.txt")


@pytest.mark.parametrize(
    ("text", "known", "unknown"),
    [
        ("Cat, dog.", "cat dog", []),
        ("我喜欢苹果。", "我 喜欢 苹果", []),
        ("Paris", "Paris", []),
        ("(Paris), Berlin!", "Paris Berlin", []),
        ("Paris/Berlin,CAT", "Paris Berlin cat", []),
        ("Straße,", "straße", []),
        ("75192 SKU-1/b U.S.", "75192 SKU-1/b U.S.", []),
        ("75192, C++.", "75192 C++", []),
        ("cat,zebra SKU-2/x! --", "cat", ["zebra", "SKU-2/x"]),
    ],
)
def test_text_is_matched_as_given_and_then_as_words(vectors, text, known, unknown):
    result = vectors.embed([text])
    assert {WORDS[row] for row in np.flatnonzero(result.vectors[0])} == set(known.split())
    assert result.unknown == [unknown]


def test_a_query_finds_a_word_in_another_case(vectors):
    assert [vectors.row(word) for word in ("CAT", "Paris", "paris")] == [0, 2, 3]
    assert "cat dog" not in vectors
