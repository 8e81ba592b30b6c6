import doctest
import pickle
import sqlite3
import time

import numpy as np
import pytest

from streamw2v import UnknownWordError, UsageError, Vectors, Word2Vec, api
from streamw2v.arrays import unit
from streamw2v.store.reader import ModelDirectory
from streamw2v.store.word2vec_format import write_word2vec
from tests.support.learning import counts, new_model, purity, topic_lines

pytestmark = pytest.mark.usefixtures("brief_youth")


def test_the_docstring_runs():
    assert doctest.testmod(api) == (0, 2)


def test_strings_are_tokenized_and_lists_are_taken_as_they_are():
    model = Word2Vec(["Hello, World", ["Hello,", 7], ("a b", "c\nd", "e\xa0f")], min_count=1)
    assert set(model.wv) == {"hello", "world", "Hello,", "7", "a_b", "c_d", "e_f"}
    assert np.array_equal(model[7], model["7"])
    assert np.array_equal(model["a b"], model["a_b"])
    assert model.progress.records_read == 3


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_the_command_and_the_api_agree(cli, tmp_path, tokenizer):
    lines = ["one\xa0two\u3000three\u2028four", "北京大学" * 10 + " five"]
    cli("train", "--min-count", 1, "--tokenizer", tokenizer, stdin="\n".join(lines))
    found = counts(Word2Vec(lines, min_count=1, tokenizer=tokenizer))
    assert found == counts(Word2Vec.load(tmp_path / "streamw2v-model"))
    assert {"one", "two", "three", "four"} < found.keys()


@pytest.mark.parametrize("sentences", ["a b", [b"a b"], [None], [["a", 1.5]], [{"a": 1}]])
def test_what_is_not_sentences_is_refused(sentences):
    with pytest.raises(UsageError):
        new_model().train(sentences)


@pytest.mark.parametrize(
    "settings", [{"dim": 0}, {"size": 3}, {"loss": "x"}, {"alpha": float("nan")}, {"window": 2.5}]
)
def test_a_wrong_setting_is_refused_by_name(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Word2Vec(**settings)


@pytest.mark.parametrize("failure", [KeyError, KeyboardInterrupt])
def test_sentences_before_a_failure_are_trained(failure):
    def failing():
        yield from topic_lines(100)
        raise failure("the user's own")

    model = new_model()
    with pytest.raises(failure, match="own"):
        model.train(failing())
    assert model.train(topic_lines(100)).progress.tokens_read == 2000


def test_the_iterable_runs_in_the_callers_thread():
    rows = sqlite3.connect(":memory:").execute("values ('a b'), ('b c')")
    assert len(new_model(min_count=1).train(text for (text,) in rows)) == 3


def test_queries_see_what_was_just_learned_and_a_copy_does_not():
    model = new_model().train(topic_lines(200))
    copy, vector = model.wv, model["cata"]
    with pytest.raises(UnknownWordError):
        model.most_similar("skya")
    model.train(topic_lines(200, ("sky", "cat")))
    assert model.most_similar("skya")[0][0].startswith("sky")
    assert model.similarity("skya", "skyb") > model.similarity("skya", "cara")
    assert np.array_equal(copy["cata"], vector)
    assert not np.array_equal(model["cata"], vector)
    pytest.importorskip("gensim")
    assert np.array_equal(model.to_gensim()["skya"], model.wv["skya"])


def test_saving_over_another_model_sets_it_aside_and_says_so(tmp_path, caplog):
    first = new_model().train(topic_lines(100))
    assert [first.save(tmp_path), first.save(tmp_path)] == [1, 2]
    assert new_model().train(topic_lines(100, ("sky", "gem"))).save(tmp_path) == 3
    assert "skya" in Vectors.load(tmp_path)
    assert [(r.levelname, "set aside" in r.message) for r in caplog.records] == [("WARNING", True)]
    assert "cata" in Vectors.load(next((tmp_path / "set-aside").iterdir()))


def test_saving_after_forget_deletes_older_checkpoints(tmp_path):
    model = new_model().train(topic_lines(100))
    model.save(tmp_path)
    model.forget("cata")
    assert "cata" not in model
    model.save(tmp_path)
    assert ModelDirectory(tmp_path).versions() == [2]


@pytest.mark.parametrize("binary", [True, False])
def test_pretrained_vectors_keep_their_coordinates(tmp_path, binary):
    old = new_model().train(topic_lines(3000)).wv
    words, path = old.index_to_key, tmp_path / "old.vec"
    write_word2vec(path, words, old[words], binary)
    model = new_model(init_from=path)
    assert model[words] == pytest.approx(old[words], abs=1e-5)
    model.train(topic_lines(2000, ("cat", "sky")))
    assert purity(model, ("cat", "car", "sky")) > 0.95
    assert min(unit(old[word]) @ unit(model[word]) for word in words) > 0.95
    with pytest.raises(UsageError, match="100 dimensions"):
        new_model(init_from=path, dim=16)


def test_sentences_are_trained_while_the_iterable_is_silent():
    model = new_model(min_count=1)

    def burst():
        yield from ["a b", ["b", "c"], ["c", "d"]]
        deadline = time.monotonic() + 60
        while "d" not in model:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        yield "d e"

    assert counts(model.train(burst())) == {"a": 1, "b": 2, "c": 2, "d": 2, "e": 1}


def test_a_pickled_model_trains_on():
    model = new_model().train(topic_lines(200))
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy["cata"], model["cata"])
    assert "skya" in copy.train(topic_lines(200, ("sky",)))
    assert "skya" not in model


def test_a_negative_length_is_refused():
    with pytest.raises(UsageError, match="total_words"):
        new_model().train(["a b"], total_words=-1)


def test_an_item_id_can_be_forgotten():
    model = new_model().train(np.tile([1, 2, 3], (9, 1)))
    model.forget(1, np.int64(2))
    assert list(model) == ["3"]
    with pytest.raises(UsageError, match="forget"):
        model.forget(["3"])
