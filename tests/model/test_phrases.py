import numpy as np
import pytest

from streamw2v import Vectors
from tests.support.learning import counts, new_model, reopened


def prose(lines, planted, every=200, seed=0):
    """Random words, with each planted text once in so many lines."""
    rows = np.random.default_rng(seed).integers(0, 500, (lines, 10)).tolist()
    sentences = [[f"w{word}" for word in row] for row in rows]
    for offset, text in enumerate(planted):
        for sentence in sentences[offset::every]:
            sentence[5:5] = text.split()
    return [" ".join(sentence) for sentence in sentences]


def phrases_of(model):
    return {word for word in counts(model) if "_" in word}


@pytest.mark.parametrize("repeats", [1, 30])
def test_one_threshold_finds_a_phrase_at_any_length_of_stream(repeats):
    model = new_model(phrases=True, replay=0).train(prose(5000, ["new york"]) * repeats)
    assert phrases_of(model) == {"new_york"}
    assert model.progress.tokens_read == 50_050 * repeats
    assert counts(model)["york"] == 25 * repeats


def test_phrases_grow_to_four_words_and_no_further():
    lines = prose(30_000, ["a b c d e f g h", "x y z"])
    found = phrases_of(new_model(phrases=True, replay=0, sample=0, batch_words=5000).train(lines))
    assert {"a_b_c_d", "e_f_g_h", "x_y_z"} <= found
    assert max(phrase.count("_") for phrase in found) == 3


def test_pair_counts_survive_a_resume(tmp_path):
    model = new_model(phrases=True, replay=0)
    for seed in range(4):
        model = reopened(model.train(prose(800, ["new york"], seed=seed)), tmp_path)
    assert "new york" in model


def test_a_forgotten_word_takes_its_phrases_for_good():
    lines = prose(10_000, ["new york", "san jose"])
    model = new_model(phrases=True, replay=0).train(lines)
    model.forget("york")
    assert phrases_of(model.train(lines)) == {"san_jose"}


def test_the_commands_know_phrases(cli):
    cli("train", "--phrases", "--replay", 0, stdin="\n".join(prose(5000, ["New York"])))
    assert cli("phrases").stdout.split()[0] == "new_york"
    assert len(cli("similar", "new york").stdout.splitlines()) == 10


def test_a_query_is_joined_as_training_joins_it():
    """Left to right and pair by pair, so the longest known phrase is not always the answer."""
    model = new_model(phrases=True, replay=0, sample=0, batch_words=5000)
    model.train(prose(20_000, ["a b", "b c", "c d", "x y z"]))
    for text in ("a b c d", "b c d", "w1 x y z w2", "d c"):
        before = counts(model)
        terms, after = model.wv.terms(text), counts(model.train([text]))
        joined = {word for word in after if "_" in word and after[word] > before[word]}
        outermost = {word for word in joined if not any(word in o for o in joined - {word})}
        assert {term for term in terms if "_" in term} == outermost
    assert model.wv.terms("b c d") == ["b_c", "d"]


def test_a_query_stops_joining_a_phrase_when_training_does(tmp_path):
    model = new_model(phrases=True, replay=0, batch_words=2000).train(prose(5000, ["new york"]))
    assert model.wv.terms("new york") == ["new_york"]
    for seed in range(1, 4):
        model.train(prose(5000, ["new", "york"], every=40, seed=seed))
        model.train(prose(400, ["new york"], seed=seed))
    before = counts(model)["new_york"]
    assert counts(model.train(["new york"]))["new_york"] == before
    assert reopened(model, tmp_path).wv.terms("new york") == ["new", "york"]
    assert Vectors.load(tmp_path).terms("new york") == ["new", "york"]
