import pickle
import random
import string

import numpy as np
import pytest
from rapidfuzz.distance import OSA

from rigs.handmade import numbered_words, random_rows, save_model, topic_vectors
from streamw2v import Word2Vec
from streamw2v.arrays import lengths, unit
from streamw2v.errors import UnknownWordError
from streamw2v.query.guessing import guess, guesses, spelled_vectors
from streamw2v.query.spelling import index as spelling_index
from streamw2v.query.spelling import speller
from streamw2v.query.spelling.index import DELETIONS, HashedWords, LatestIndex, Ranges
from streamw2v.query.spelling.letters import Letters
from streamw2v.query.spelling.speller import MOST_GUESSED
from streamw2v.query.vectors import Vectors
from streamw2v.store.word2vec_format import write_word2vec

TOPICS = topic_vectors(
    "guitar violin strings trumpet",
    "connection network timeout server",
    "house garden kitchen desert",
    "dessert cake sweet café",
    "苹果 香蕉 水果 头发",
    "汽车 火车 车站 飛機",
    "decisions specifically necessary компьютер",
    "dcd771c2 sku-1234 <num> abcd1",
)


def model_of(path, vectors=TOPICS, **settings):
    return save_model(path, list(vectors), [*vectors.values()], [100] * len(vectors), **settings)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_of(tmp_path_factory.mktemp("spelling"))


@pytest.mark.parametrize(
    ("typed", "meant", "kind"),
    [
        ("gutiar", "guitar", "typo"),
        ("conection", "connection", "typo"),
        ("netwrk", "network", "typo"),
        ("timeoutt", "timeout", "typo"),
        ("desicions", "decisions", "typo"),
        ("neccesary", "necessary", "typo"),
        ("spefically", "specifically", "typo"),
        ("компютер", "компьютер", "typo"),
        ("cafe", "café", "variant"),
        ("Violin", "violin", "variant"),
        ("蘋果", "苹果", "variant"),
        ("頭髮", "头发", "variant"),
        ("飞机", "飛機", "variant"),
    ],
)
def test_the_word_meant_is_found(model, typed, meant, kind):
    found = guess(model, typed)
    assert (found.kind, found.word, found.row) == (kind, meant, model.row(meant))
    np.testing.assert_allclose(found.vector, unit(TOPICS[meant]))


def test_the_rest_of_the_query_chooses_between_spellings(model):
    assert guess(model, "desset", ["sweet", "cake"]).word == "dessert"
    assert guess(model, "desset", ["garden", "qqq"]).word == "desert"


def test_the_more_frequent_word_is_the_likelier(tmp_path):
    for counts, meant in ([9, 900], "adoption"), ([900, 9], "adaption"):
        vectors = save_model(tmp_path / meant, ["adaption", "adoption"], np.eye(2), counts)
        assert guess(vectors, "adption").word == meant


@pytest.mark.parametrize(("word", "topic"), [("guitarists", 0), ("networking", 1), ("卡车", 5)])
def test_an_unseen_word_gets_a_vector_from_its_parts(model, word, topic):
    found = guess(model, word)
    assert found.vector.argmax() == topic and lengths(found.vector) == pytest.approx(1)
    assert word != "卡车" or (found.kind, found.word) == ("parts", None)


@pytest.mark.parametrize("word", ["mouse", "lake", "warden", "sheet", "zebra", "qqq", "狗", "ca"])
def test_a_real_word_is_not_taken_for_an_unrelated_one(model, word):
    found = guess(model, word)
    assert found is None or found.word is None


@pytest.mark.parametrize(
    "term",
    ["dcd771c3", "sku-1235", "12345", "<nun>", "abcd2", "guitar2", "deadbeef", "my_guitar",
     "guitar.txt", "GUTIAR", "guiTarr", "", "a\nb", "\udce9", "guitar" * 200_000],
    ids=range(15),
)  # fmt: skip
def test_an_id_is_never_guessed(model, term):
    assert model.speller.is_id(term) and guess(model, term) is None


def test_no_guess_is_an_id_or_a_word_without_a_vector(tmp_path):
    vectors = model_of(tmp_path, TOPICS | {"lonely": np.zeros(16), "lovely": np.ones(16)})
    assert guess(vectors, "abcdd") is None and guess(vectors, "guitar") is None
    assert guess(vectors, "lonley") is None or guess(vectors, "lonley").word != "lonely"
    assert guess(vectors, "lonely") is None  # it is known to be a word


def test_a_model_of_items_has_no_guesses(tmp_path):
    assert guess(model_of(tmp_path / "sessions", sessions=True), "gutiar") is None
    items = {f"sku{number}": TOPICS["cake"] for number in range(50)} | {"guitar": TOPICS["guitar"]}
    assert guess(model_of(tmp_path / "items", items), "gutiar") is None


def test_tokens_taken_as_given_are_guessed_only_if_plain(tmp_path):
    words = TOPICS | {"red-guitar": TOPICS["guitar"]}
    assert guess(model_of(tmp_path / "text", words), "red-gutiar").word == "red-guitar"
    exact = model_of(tmp_path / "exact", words, tokenizer="whitespace")
    assert guess(exact, "red-gutiar") is None and guess(exact, "gutiar").word == "guitar"


def test_a_word2vec_file_has_guesses(tmp_path):
    write_word2vec(tmp_path / "v.txt", ["Paris", "guitar"], np.eye(2), binary=False)
    vectors = Vectors.load(tmp_path / "v.txt")
    for typed, meant in ("Parris,", "Paris"), ("paris", "Paris"), ("Gutiar", "guitar"):
        assert vectors.most_similar(typed, guess=True).guessed == {typed: meant}
    assert guess(pickle.loads(pickle.dumps(vectors)), "gutiar").word == "guitar"


def test_only_so_many_words_of_a_query_are_guessed(model):
    terms = ["network" + word for word in numbered_words(5000)]
    assert list(guesses(model, terms)) == terms[:MOST_GUESSED]


def test_similar_guesses_only_when_asked_and_says_so(model):
    with pytest.raises(UnknownWordError, match="did you mean 'guitar'"):
        model.most_similar("gutiar")
    found = model.most_similar("Gutiar!", topn=4, guess=True)
    assert found[0] == ("guitar", pytest.approx(1)) and found.guessed == {"Gutiar!": "guitar"}
    assert dict(found[1:]) == pytest.approx(dict(model.most_similar("guitar", topn=3)))
    assert model.most_similar("guitar", guess=True) == model.most_similar("guitar")
    opposite = model.most_similar([("gutiar", -1.0), "cake"], topn=99, guess=True)
    assert opposite[-1][0] in ("guitar", "violin", "strings", "trumpet")
    both = model.most_similar("sweet gutiar", topn=8, guess=True)
    assert {"sweet", "guitar"} <= dict(both).keys() and both.guessed == {"sweet gutiar": None}
    for hopeless in "qqq", "guitar qqq", "dcd771c3", "guitar-77 violin":
        with pytest.raises(UnknownWordError):
            model.most_similar(hopeless, guess=True)


def test_spelling_moves_a_rare_word_towards_its_kin_and_leaves_the_rest(tmp_path):
    axes = np.eye(4)
    words = {
        "guitar": axes[0], "guitars": axes[0], "guitarist": 3 * (axes[0] + 2 * axes[1]),
        "guitarra": axes[2] - axes[0], "guitar9": axes[0] + axes[3], "zebu": axes[3],
    }  # fmt: skip
    vectors = save_model(tmp_path, list(words), [*words.values()], [9000, 9000, 5, 5, 5, 5])
    spelled = spelled_vectors(vectors, np.arange(6))
    assert unit(spelled)[2, 0] > 0.75 > 0.5 > unit(vectors.matrix)[2, 0]
    assert unit(spelled)[0, 0] > 0.99
    np.testing.assert_array_equal(spelled[3:], vectors.matrix[3:])
    np.testing.assert_allclose(lengths(spelled), vectors.norms, rtol=1e-6)


def test_spelled_vectors_are_the_same_from_one_segment_or_many(tmp_path, monkeypatch):
    rng = random.Random(0)
    words = list({"".join(rng.choices("abcdefg苹果", k=7)): 0 for _ in range(600)})
    rows, matrix = np.arange(len(words)), np.abs(random_rows(len(words), 8))
    whole = spelled_vectors(save_model(tmp_path, words, matrix, [5] * len(words)), rows)
    monkeypatch.setattr(spelling_index, "SEGMENT_WORDS", 128)
    vectors = Vectors.load(tmp_path)
    np.testing.assert_allclose(spelled_vectors(vectors, rows), whole, rtol=1e-5)
    assert len(vectors.speller.index.segments) == 5
    assert not np.allclose(whole, matrix)


def one_edit_away(index, terms):
    letters = Letters(terms)
    keys = letters.deletion_keys()
    places, rows, _ = Ranges(index, DELETIONS, keys, keys).members(np.arange(len(keys)))
    pairs = zip(letters.owners[places].tolist(), rows.tolist(), strict=True)
    return {(terms[n], row) for n, row in pairs if OSA.distance(terms[n], index.words[row]) <= 1}


def test_the_index_agrees_with_a_scan_as_words_come_and_go(monkeypatch):
    monkeypatch.setattr(spelling_index, "WORDS_AT_ONCE", 7)
    rng, latest, words = random.Random(0), LatestIndex(), []

    def word():
        return "".join(rng.choices("abcд中", k=rng.randint(1, 9)))

    for _ in range(60):
        words = [word() if rng.random() < 0.03 else each for each in words]
        words = words[: len(words) - rng.randrange(3)] + [word() for _ in range(rng.randrange(12))]
        index, terms = latest.of(HashedWords.of(words)), [word() for _ in range(10)]
        assert one_edit_away(index, terms) == {
            (term, row)
            for term in terms
            for row, known in enumerate(words)
            if OSA.distance(term, known) <= 1
        }
        for prefix in "ab", "дab", "中", "中a", words[0] * (len(words[0]) > 1) or "aa":
            wanted = [row for row, known in enumerate(words) if known.startswith(prefix)]
            assert "中" in prefix[1:2] or index.starting_with(prefix).tolist() == wanted
        assert index.word_lengths.tolist() == [*map(len, words)] and len(index.segments) < 9


def test_a_hint_does_not_index_a_large_vocabulary(tmp_path, monkeypatch):
    monkeypatch.setattr(speller, "SUGGESTED_ROWS", 4)
    vectors = model_of(tmp_path)
    with pytest.raises(UnknownWordError, match="did you mean 'guitar'"):
        vectors.row("gutiar")
    assert not vectors.latest_index.is_used
    assert guess(vectors, "netwrok").word == "network"


def test_a_new_word_costs_no_new_index():
    words, latest = numbered_words(3000), LatestIndex()
    first = latest.of(HashedWords.of(words))
    words = ["evicted", *words[1:], "arrived"]
    kept, added = latest.of(HashedWords.of(words)).segments
    assert kept[0] is first.segments[0][0] and added[0].rows.tolist() == [0, 3000]


@pytest.mark.usefixtures("brief_youth")
def test_guesses_follow_a_model_as_words_arrive_are_evicted_and_are_forgotten():
    def meant(typed):
        return [each.embed([typed]).guessed[0].get(typed) for each in (model, model.wv)]

    model = Word2Vec(["guitar violin trumpet"] * 5, min_count=1, max_vocab=6, threads=1)
    assert meant("gutiar") == ["guitar"] * 2 and meant("netwrok") == [None] * 2
    model.train(["network timeout server"] * 9)
    assert meant("netwrok") == ["network"] * 2
    model.forget("guitar")
    assert model.embed(["gutiar guitar guitars"]).guessed == [{}]
    assert meant("sevrer") == ["server"] * 2  # whose row has moved
    rng = random.Random(0)
    crowd = ["kitchen", *("".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(5))]
    model.train(" ".join(rng.sample(crowd, 6)) for _ in range(300))
    assert "violin" not in model
    assert meant("voilin") == [None] * 2 and meant("kitchne") == ["kitchen"] * 2


def test_an_empty_model_has_no_guesses(tmp_path):
    vectors = save_model(tmp_path, [], random_rows(0))
    assert guess(vectors, "gutiar") is None
    assert vectors.embed(["gutiar"]).unknown == [["gutiar"]]


def test_an_index_that_is_scanned_gives_what_it_does_once_sorted(model, tmp_path, monkeypatch):
    monkeypatch.setattr(spelling_index, "FEWEST_SCANNED", 0)
    monkeypatch.setattr(spelling_index, "WORDS_AT_ONCE", 7)
    scanned = model_of(tmp_path)
    for typed in ["spefically", "guitarlike", "卡车", "gutiar"] * 2:
        np.testing.assert_equal(guess(scanned, typed), guess(model, typed))


def test_a_key_error_costs_no_hint_until_it_is_read(tmp_path):
    vectors = model_of(tmp_path)
    with pytest.raises(KeyError) as caught:
        vectors["gutiar"]
    assert not vectors.latest_index.is_used
    error = caught.value
    for text in str(error), repr(error), error.args[0], str(pickle.loads(pickle.dumps(error))):
        assert "did you mean 'guitar'" in text
