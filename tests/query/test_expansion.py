import numpy as np
import pytest

from rigs.handmade import numbered_words, packed, random_rows, save_model, topic_vectors
from streamw2v import Word2Vec
from streamw2v.errors import UsageError
from streamw2v.export.formats import export
from streamw2v.query.search.relatives import MOST, relatedness, stem
from streamw2v.query.vectors import Vectors
from tests.support.learning import topic_lines

VECTORS = topic_vectors(
    "connect connected connection socket network the 404 <ip>",
    "connery bond actor",
    "bank banks banking loan",
    "банк банка банки",
    "天气 天气预报 下雨",
    "किताब किताबें",
    "new_york user_id city",
    "sku100 sku1000",
)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    scores = np.array([word == "new_york" for word in VECTORS], np.float32) * 500
    extra = {"scores": scores, "phrases": packed(["new_york"])}
    path = tmp_path_factory.mktemp("expansion") / "model"
    return save_model(path, [*VECTORS], [*VECTORS.values()], extra=extra, phrases=True)


def of_kind(expansion, kind):
    return {term.term: term for term in expansion.terms if term.kind == kind}


def test_each_term_is_marked_and_none_outweighs_the_query(vectors):
    expansion = vectors.expand("Connect the banks")
    assert [*of_kind(expansion, "query")] == ["connect", "the", "banks"]
    relatives, topical = of_kind(expansion, "relative"), of_kind(expansion, "topical")
    assert {word: term.source for word, term in relatives.items()} == {
        "connected": "connect", "connection": "connect", "bank": "banks", "banking": "banks",
    }  # fmt: skip
    assert {word: term.source for word, term in topical.items()} == {
        "socket": "connect", "network": "connect", "loan": "banks",
    }  # fmt: skip
    weights = [term.weight for term in expansion.terms]
    assert weights == sorted(weights, reverse=True) and weights[2] == 1 > weights[3]
    assert max(t.weight for t in topical.values()) < min(t.weight for t in relatives.values())


def test_a_typo_is_corrected_named_and_expanded(vectors):
    expansion = vectors.expand("conection")
    assert (expansion.unknown, expansion.guessed) == (["conection"], {"conection": "connection"})
    typed, meant = expansion.terms[:2]
    assert (typed.term, meant.term, meant.kind) == ("conection", "connection", "correction")
    assert meant.source == of_kind(expansion, "relative")["connected"].source == "conection"


def test_a_form_that_the_model_lacks_finds_its_family(vectors):
    assert {"connect", "connected"} <= {term.term for term in vectors.expand("connectivity").terms}
    assert not of_kind(vectors.expand("bankrupt"), "relative")


@pytest.mark.parametrize(
    ("query", "family"),
    [("банк", {"банка", "банки"}), ("天气", {"天气预报"}), ("किताब", {"किताबें"}), ("sku100", set())],
)
def test_relatives_need_no_stemmer_and_ids_have_none(vectors, query, family):
    assert of_kind(vectors.expand(query), "relative").keys() == family


def test_relatedness_needs_both_spelling_and_meaning():
    assert relatedness("connect", "connected", 0.7) == MOST
    assert relatedness("connect", "connected", 0.0) == relatedness("con", "connection", 0.9) == 0
    assert relatedness("walk", "walks", None) > relatedness("walk", "walking", None) > 0
    assert [stem(word) for word in ("the", "go", "x86", "", "학교")] == [None] * 4 + ["학교"]


def test_terms_are_written_as_documents_have_them(vectors):
    assert {"new york", "user_id"} == of_kind(vectors.expand("city"), "topical").keys()
    expansion = vectors.expand("New York 10.0.0.7, order 1234567")
    assert [*of_kind(expansion, "query")] == ["new york", "order", "10.0.0.7", "1234567"]
    assert expansion.unknown == ["order"]


def test_a_secret_in_the_query_does_not_come_back(vectors):
    assert "hunter2" not in repr(vectors.expand("connect password=Hunter2 10.0.0.7")).lower()


def test_a_long_query_is_answered_up_to_the_limit(tmp_path):
    words = numbered_words(3000)
    vectors = save_model(tmp_path / "model", words, random_rows(3000))
    query = " ".join(words)[:10_000]
    expansion = vectors.expand(query)
    assert len(of_kind(expansion, "query")) > 1500 and of_kind(expansion, "topical")
    with pytest.raises(UsageError, match="10,000 characters"):
        vectors.expand(query + "x")


@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_a_trained_model_and_its_export_stay_on_topic(tmp_path, loss):
    topics = ("cat", "dog", "sea", "law")
    model = Word2Vec(topic_lines(300, topics), loss=loss, threads=1, sample=0)
    model.export(tmp_path / "v.bin")
    for reader in model, Vectors.load(tmp_path / "v.bin"):
        added = reader.expand("Seaa, seab", top=8).terms[2:]
        assert len(added) == 8 and {term.term[:3] for term in added} == {"sea"}
    model.forget("seac")
    assert "seac" not in repr(model.expand("seaa seab"))


def test_an_empty_model_or_query_adds_nothing(vectors):
    assert [term.term for term in Word2Vec().expand("connect").terms] == ["connect"]
    assert vectors.expand("?!").terms == []


def test_pretrained_words_are_expanded_before_they_have_been_seen(vectors, tmp_path):
    export(vectors, tmp_path / "vectors.bin", "word2vec-binary")
    model = Word2Vec(init_from=tmp_path / "vectors.bin", min_count=1, threads=1, replay=0)
    model.train(["connector cable"])
    expansion = model.expand("connect")
    assert {*of_kind(expansion, "relative")} == {"connected", "connection"}
    assert {*of_kind(expansion, "topical")} == {"socket", "network"}
    assert len(model.expand("connect", min_count=6).terms) == 1
