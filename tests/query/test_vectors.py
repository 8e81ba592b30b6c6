import numpy as np
import pytest

from rigs.handmade import numbered_words, packed, random_rows, save_model
from streamw2v.arrays import lengths
from streamw2v.errors import UnknownWordError, UsageError
from streamw2v.query import nearest
from streamw2v.query.classes import word_classes
from streamw2v.query.vectors import Vectors
from streamw2v.query.words import PackedWords, WordIndex
from streamw2v.settings import Settings


@pytest.mark.parametrize("threaded_bytes", [0, nearest.THREADED_BYTES])
@pytest.mark.parametrize("top", [1, 10, 200, 5000])
def test_search_agrees_with_gensim(tmp_path, monkeypatch, threaded_bytes, top):
    monkeypatch.setattr(nearest, "THREADED_BYTES", threaded_bytes)
    words = numbered_words(3000)
    matrix = random_rows(3000) * np.linspace(0.1, 9, 3000)[:, None]
    matrix[64::64] = 0
    vectors = save_model(tmp_path, words, matrix)
    pytest.importorskip("gensim")
    peer = vectors.to_gensim()
    a, b, c = words[1:4]
    for ours, theirs in [
        (vectors.most_similar(a, topn=top), peer.most_similar(a, topn=top)),
        (vectors.most_similar(matrix[1], topn=top), peer.most_similar(matrix[1], topn=top)),
        (vectors.analogy(a, b, c, top), peer.most_similar([b, c], [a], topn=top)),
    ]:
        assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)
        assert ours == sorted(ours, key=lambda pair: -pair[1])
    assert vectors.similarity(a, b) == pytest.approx(peer.similarity(a, b), abs=1e-6)
    assert peer.get_vecattr(words[-1], "count") == 100


def test_a_view_of_rows_in_training_gives_fresh_answers():
    rows, words = np.zeros((9, 16), np.float32), ["a", "b", "c", "later"]
    rows[:3, :2] = [[1, 0], [1, 1], [0, 1]]
    ones = np.ones(9, np.float32)
    index = {word: row for row, word in enumerate(words)}
    vectors = Vectors(words, rows[:3, :2], ones, ones, ones, Settings(dim=2), index=index)
    assert vectors.most_similar("a") == [("b", pytest.approx(0.5**0.5)), ("c", 0)]
    rows[2, :2] = [5, 0]  # its stated norm is now out of date
    assert vectors.most_similar("a", topn=1) == [("c", 1)]
    assert "later" not in vectors and len(vectors) == 3


def test_a_row_whose_norm_is_zero_is_never_returned():
    matrix, ones = random_rows(1000), np.ones(1000, np.int64)
    norms = lengths(matrix) * (np.arange(1000) % 4 > 0)
    vectors = Vectors(numbered_words(1000), matrix, norms, ones, ones, Settings(dim=16))
    found = vectors.most_similar(matrix[0], topn=5)
    assert len(found) == 5 and all(word in vectors for word, _ in found)


def test_scanning_and_indexing_find_the_same_rows():
    words = ["ab", "a", "b", "中国", "x\u2028y", "é"]
    index = WordIndex(PackedWords(packed(words)))
    for _ in range(10):  # passes from one way to the other
        assert [index[word] for word in words] == list(range(6))
        assert not any(word in index for word in ["", "a\nb", "中", "x", "\udce9"])


def test_order_is_by_count_and_then_by_word(tmp_path):
    matrix = random_rows(5)
    matrix[4] = 0
    vectors = save_model(tmp_path, ["d", "c", "z", "a", "lonely"], matrix, [5, 5, 2**40, 5, 9])
    assert vectors.index_to_key == list(vectors) == ["z", "a", "c", "d"]
    assert vectors.ranked_rows(2).tolist() == [2, 3]


def test_words_are_tried_exactly_and_then_through_the_tokenizer(tmp_path):
    words = ["error", "Exact", "exact", "new", "york", "new_york", "new_york_city", "404"]
    vectors = save_model(tmp_path, words, random_rows(8), phrases=True)
    asked = ["ERROR!", "Exact", "EXACT", "New York", 404, np.int64(404)]
    assert [vectors.row(word) for word in asked] == [0, 1, 2, 5, 7, 7]
    assert vectors.terms("New York City, new new York") == ["new_york_city", "new", "new_york"]
    np.testing.assert_array_equal(vectors[["york", "Error"]], vectors.matrix[[4, 0]])


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("conection", "did you mean 'connection'"),
        ("Zebra", r"read as 'zebra'.*after 5 sightings"),
        ("lonely", "no other word has stood beside it"),
        ("connection failed", "give them separately"),
        ("?!", "holds nothing that the model reads as a word"),
        ("", "holds nothing"),
    ],
)
def test_an_unknown_word_is_explained(tmp_path, word, message):
    vectors = save_model(tmp_path, ["connection", "failed", "lonely"], [[1, 0], [0, 1], [0, 0]])
    assert word not in vectors
    with pytest.raises(UnknownWordError, match=message):
        vectors.most_similar(word)


@pytest.mark.parametrize("query", [[], np.ones(3), np.full(16, np.nan)])
def test_a_senseless_query_is_refused(tmp_path, query):
    with pytest.raises(UsageError):
        save_model(tmp_path, ["a", "b"], random_rows(2)).most_similar(query)


def test_a_text_is_told_by_its_rarer_words(tmp_path):
    words = ["what", "is", "the", "weather", "forecast", "price"]
    matrix = np.eye(6)
    matrix[4] = matrix[3] + 0.3 * matrix[4]
    vectors = save_model(tmp_path, words, matrix, [10**6] * 3 + [500] * 3)
    texts = ["What is the weather?", "forecast qqq", "what is the price", "", ["Price", "zzz"]]
    result = vectors.embed(texts)
    cosines = result.vectors @ result.vectors[0]
    assert cosines[1] > 0.9 and cosines[2] < 0.1
    np.testing.assert_allclose(lengths(result.vectors), [1, 1, 1, 0, 1], atol=1e-6)
    assert result.unknown == [[], ["qqq"], [], [], ["zzz"]]
    assert vectors.embed([]).vectors.shape == (0, 6)
    with pytest.raises(UsageError):
        vectors.embed("one text")


def test_classes_recover_planted_clusters():
    planted = np.random.default_rng(1).integers(4, size=300)
    classes = word_classes(np.eye(16, dtype=np.float32)[planted] + 0.05 * random_rows(300), 12)
    assert classes.max() < 12
    assert all(len(set(planted[classes == each])) == 1 for each in set(classes))
    assert word_classes(random_rows(3), 10**9).tolist() == [0, 1, 2]


def test_words_of_one_count_are_in_order_however_they_start(tmp_path):
    rng = np.random.default_rng(0)
    made = ("".join(rng.choice([*"aaaaaaab\x01é中"], rng.integers(1, 13))) for _ in range(2000))
    words = list(dict.fromkeys(made))
    counts = rng.integers(1, 4, len(words))
    wanted = [word for _, word in sorted(zip(-counts, words, strict=True))]
    packed = save_model(tmp_path, words, np.ones((len(words), 2)), counts)
    for vectors in packed, packed.copy():
        assert [words[row] for row in vectors.ranked_rows(50)] == wanted[:50]
        assert vectors.index_to_key == wanted
