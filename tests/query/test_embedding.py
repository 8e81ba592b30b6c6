import os
import random
import subprocess
import sys

import numpy as np
import pytest

from rigs.handmade import numbered_words, random_rows, save_model, topic_vectors
from streamw2v import Word2Vec
from streamw2v.arrays import lengths, unit
from streamw2v.errors import UsageError
from streamw2v.export.formats import export
from streamw2v.query import embedding, term_vectors, text_terms
from streamw2v.query.spelling import word_parts
from streamw2v.query.spelling.speller import MOST_GUESSED
from streamw2v.query.vectors import Vectors

TOPICS = topic_vectors(
    "guitar violin", "network timeout", "garden desert", "dessert cake", "苹果 水果", "汽车 火车"
)
TEXTS = [
    "Gutiar, violin!", "networking desset cake", "", "蘋果和卡车", "qqq 12345", "garden desset",
    "password: hunter2\nnetwork timeout at 10.0.0.7\r\n", "guitar \udce9 \x00 violin", "a" * 2000,
]  # fmt: skip


@pytest.fixture
def model(tmp_path):
    """Large enough to be whitened. Every vector leans the same way."""
    matrix = np.concatenate([[*TOPICS.values()], random_rows(300) / 4])
    matrix[:, 15] += 1
    return save_model(tmp_path, [*TOPICS, *numbered_words(300)], matrix)


def test_unknown_words_are_guessed_and_named(model):
    found = model.embed(TEXTS[:6])
    assert found.guessed == [
        {"gutiar": "guitar"}, {"networking": None, "desset": "dessert"}, {},
        {"蘋果": "苹果", "卡车": None}, {}, {"desset": "desert"},
    ]  # fmt: skip
    assert found.unknown[3:5] == [["蘋果", "和", "卡车"], ["qqq", "<num>"]]
    np.testing.assert_allclose(lengths(found.vectors), [1, 1, 0, 1, 0, 1], atol=1e-6)
    np.testing.assert_allclose(found[0], model.embed(["guitar violin"])[0], atol=1e-6)
    truck, car, fruit = model.embed(["卡车", "汽车", "水果"]).vectors
    assert truck @ car > 0.6 > 0.3 > truck @ fruit


def test_without_guesses_unknown_words_are_left_out(model):
    found = model.embed(["gutiar violin", "violin", "gutiar"], guess=False)
    assert found.unknown == [["gutiar"], [], ["gutiar"]] and not any(found.guessed)
    assert found[0] == pytest.approx(found[1]) and not found[2].any()


def test_what_all_words_share_is_taken_out_and_a_text_stays_near_its_words(model):
    guitar, violin, network = model.embed(["guitar", "violin", "network"]).vectors
    assert model.similarity("guitar", "network") > 0.4
    assert guitar @ network < 0.2 and guitar @ violin > 0.7
    assert model.most_similar(guitar, topn=1)[0][0] == "guitar"


def test_a_vector_depends_neither_on_other_texts_nor_on_earlier_calls(model, tmp_path, monkeypatch):
    together = model.embed(TEXTS)
    alone = [Vectors.load(tmp_path).embed([text])[0] for text in TEXTS[:2]]
    monkeypatch.setattr(term_vectors, "MOST_BYTES", 1000)
    monkeypatch.setattr(embedding, "SIZE_AT_ONCE", 10)
    monkeypatch.setattr(word_parts, "NUMBERS_AT_ONCE", 32)
    apart = Vectors.load(tmp_path).embed(TEXTS[::-1])
    np.testing.assert_allclose(apart.vectors[::-1], together.vectors, atol=1e-5)
    np.testing.assert_array_equal(alone, together[:2])
    assert apart.guessed[::-1] == together.guessed


def test_the_compiled_tokenizer_gives_the_same_vectors(model, monkeypatch):
    texts = TEXTS[:-1] * 9
    monkeypatch.setattr(text_terms, "CHARACTERS_BEFORE_KERNELS", 10**12)
    plain = model.embed(texts)
    monkeypatch.setattr(text_terms, "CHARACTERS_BEFORE_KERNELS", 0)
    monkeypatch.setattr(model, "terms", None)
    compiled = model.embed(texts)
    np.testing.assert_array_equal(compiled.vectors, plain.vectors)
    assert compiled.unknown == plain.unknown


def test_a_caller_that_cannot_wait_never_compiles(model, tmp_path):
    script = (
        "import sys; from streamw2v.query import embedding, vectors\n"
        "found = embedding.embed(vectors.Vectors.load('.'), ['Gutiar!' + ' ' * 999] * 500, "
        "compiles=False)\n"
        "print(found.guessed[-1], 'numba' in sys.modules)"
    )
    empty = dict.fromkeys(["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "cache"))
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | empty, text=True
    )
    assert printed == "{'gutiar': 'guitar'} False\n"


def test_only_so_many_words_of_a_text_are_guessed(model):
    words = ["networks" + word for word in numbered_words(3000)]
    found = model.embed([" ".join([*words, "guitar"]), "guitar" * 200_000])
    assert found.unknown[0] == words and list(found.guessed[0]) == words[:MOST_GUESSED]
    assert not found[1].any()


def test_the_result_is_also_its_matrix(model):
    found = model.embed(["guitar"] * 7)
    assert len(found) == 7 and found.shape == (7, 16)
    assert np.asarray(found) is found.vectors and np.array(found, float).dtype == float
    assert (found.vectors @ np.transpose(found)).shape == (7, 7)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_unpacking_the_result_is_refused_however_many_texts_there_are(model, count):
    with pytest.raises(TypeError, match=r"use its \.vectors"):
        _vectors, _unknown = model.embed(["guitar"] * count)


@pytest.mark.parametrize("wrong", [None, float("nan"), b"guitar", ["guitar", None], {"a": 1}])
def test_what_is_no_text_is_refused_with_its_position(model, wrong):
    with pytest.raises(UsageError, match="position 2"):
        model.embed(iter(["guitar", ["violin"], wrong]))


def test_a_mapping_is_not_taken_for_its_keys(model):
    with pytest.raises(UsageError, match=r"\.values\(\)"):
        model.embed({"guitar": "violin cake"})


@pytest.mark.parametrize("kind", ["phrases", "whitespace", "file"])
def test_much_text_is_read_as_a_little_is_whatever_the_model(kind, tmp_path, monkeypatch):
    words = ["new", "york", "new_york", "Paris", "cat"]
    settings = {"phrases": True} if kind == "phrases" else {"tokenizer": "whitespace"}
    model = save_model(tmp_path / "model", words, random_rows(5), **settings)
    if kind == "file":
        export(model, tmp_path / "vectors.txt")
        model = Vectors.load(tmp_path / "vectors.txt")
    texts = ["a new york cat", "new", "york", "", "Paris, cat/dog ...", ["cat", "new"]] * 30
    monkeypatch.setattr(text_terms, "CHARACTERS_BEFORE_KERNELS", 10**12)
    plain = model.embed(texts)
    monkeypatch.setattr(text_terms, "CHARACTERS_BEFORE_KERNELS", 0)
    compiled = model.embed(texts)
    np.testing.assert_array_equal(compiled.vectors, plain.vectors)
    assert compiled.unknown == plain.unknown and plain[:3].any(axis=1).all()


@pytest.mark.usefixtures("brief_youth")
@pytest.mark.parametrize("text", [[], ["the shop sells all of these"] * 20])
def test_items_that_were_learned_from_lists_give_their_vectors(text):
    rng, items = random.Random(0), [7012, 7030, "SKU-9/b", "a3f9c2e1d07b"]
    model = Word2Vec([rng.sample(items, 3) for _ in range(50)] + text, threads=1)
    for given in items, [[item] for item in items], [*map(str, items)]:
        np.testing.assert_allclose(model.embed(given), unit(model[items]), atol=1e-6)
    basket = model.embed(["7012 SKU-9/b 7013", [7012, "SKU-9/b", 7013]])
    assert basket[0] == pytest.approx(basket[1]) and not any(basket.guessed)
    assert basket.unknown[1] == ["7013"]
