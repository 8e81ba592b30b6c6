"""Programs written for gensim, run with either library."""

import inspect
import random

import numpy as np
import pytest

from streamw2v import UsageError, Word2Vec
from streamw2v.compat.gensim_names import OF_MODEL, ON_VECTORS
from tests.support.learning import purity, topic_lines

gensim = pytest.importorskip("gensim")
TOKENS = 5000
SENTENCES = [line.split() for line in topic_lines(499)] + [["Rare", "cata"] * 2, ["seaa"] * 6]
MORE = [line.split() for line in topic_lines(501, ("sky", "cat"))]


@pytest.fixture(autouse=True)
def no_youth(monkeypatch):
    """So that `tokens_trained` tells the epochs."""
    for module in ("model.youth", "engine.loop"):
        monkeypatch.setattr(f"streamw2v.{module}.TINY_TOKENS", 0)
    monkeypatch.setattr("streamw2v.model.youth.YOUNG_TOKENS", 0)


def counts(model):
    return {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key}


def in_one_call(new, path):
    return new(SENTENCES, window=3, min_count=3, workers=1, sg=1, hs=0, negative=5, epochs=3)


def in_two_steps(new, path):
    model = new(min_count=3, workers=1, compute_loss=True)
    model.build_vocab(SENTENCES, progress_per=10_000)
    assert len(model.wv.key_to_index) == 48
    model.train(SENTENCES, total_examples=model.corpus_count, epochs=model.epochs, report_delay=1)
    return model


def with_its_own_loop(new, path):
    model, sentences = new(sentences=SENTENCES, min_count=3, workers=1, sg=1), SENTENCES.copy()
    for seed in range(3):
        random.Random(seed).shuffle(sentences)
        model.train(sentences[:400], total_examples=400, epochs=1)
        model.alpha -= 0.002
        model.min_alpha = model.alpha
    assert model.alpha == pytest.approx(0.019)
    return model


def from_a_file(new, path):
    model = new(min_count=1, workers=1, sg=1)
    model.build_vocab(corpus_file=path)
    model.train(corpus_file=path, total_words=model.corpus_total_words, epochs=4)
    return model


def from_a_file_in_one_call(new, path):
    return new(corpus_file=path, min_count=0, workers=1, sg=1, epochs=2, max_vocab_size=None)


def from_a_lazy_corpus(new, path):
    model = new(gensim.models.word2vec.LineSentence(path), min_count=3, workers=1, sg=1, epochs=2)
    model.train(iter(SENTENCES), total_examples=model.corpus_count, epochs=1)
    return model


def saved_and_updated(new, path):
    open(saved := path + ".model", "w").close()  # noqa: PTH123  # as tempfile leaves it
    new(SENTENCES, min_count=3, workers=1, sg=1).save(saved)
    model = new.load(saved)
    model.train(SENTENCES, total_examples=model.corpus_count, epochs=model.epochs)
    model.build_vocab(MORE, update=True)
    model.train(corpus_iterable=MORE, total_examples=model.corpus_count, epochs=2, end_alpha=0.01)
    return model


@pytest.mark.parametrize(
    "program",
    [
        in_one_call, in_two_steps, with_its_own_loop, from_a_file, from_a_file_in_one_call,
        from_a_lazy_corpus, saved_and_updated,
    ],
)  # fmt: skip
def test_a_program_gets_gensims_words_and_counts(program, tmp_path):
    (path := tmp_path / "corpus.txt").write_text("\n".join(map(" ".join, SENTENCES)))
    theirs = program(gensim.models.Word2Vec, str(path))
    ours = program(Word2Vec, str(path))
    assert counts(ours) == counts(theirs)
    for name in ("corpus_count", "corpus_total_words", "vector_size", "window"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert purity(ours.wv) >= purity(theirs.wv)


def test_new_text_is_counted_even_without_build_vocab():
    model = Word2Vec(SENTENCES, epochs=1)
    assert model.corpus_count == len(MORE)
    model.train(MORE, total_examples=len(MORE), epochs=2)
    assert "skya" in model.wv
    assert model.progress.tokens_read == TOKENS + 5010


def test_build_vocab_does_not_count_the_constructors_corpus_again():
    model = Word2Vec(SENTENCES, epochs=1)
    model.build_vocab(SENTENCES)
    assert (model.progress.tokens_read, model.corpus_count) == (TOKENS, len(SENTENCES))


def test_a_corpus_is_known_again_after_its_rare_tokens_are_gone(monkeypatch):
    monkeypatch.setattr("streamw2v.model.counter.Counter._most_candidates", lambda *_: 100)
    sentences = [[f"id{i}", "a", "b"] for i in range(2000)]
    model = Word2Vec(batch_words=500, sample=0)
    model.build_vocab(sentences)
    assert len(model._model.lexicon) < 1000
    model.train(sentences, total_examples=model.corpus_count, epochs=1)
    assert counts(model) == {"a": 2000, "b": 2000}


@pytest.mark.parametrize("kind", [list, iter])
@pytest.mark.parametrize("epochs", [1, 4])
def test_epochs_multiply_the_training_and_not_the_counts(kind, epochs):
    model = Word2Vec(kind(SENTENCES * 4), epochs=epochs, sample=0, workers=1)
    assert model.progress.tokens_read == 4 * TOKENS
    assert model.progress.tokens_trained / (4 * (TOKENS + 501)) == pytest.approx(epochs, rel=0.1)
    assert model.epochs == epochs


@pytest.mark.parametrize("kind", [list, iter])
@pytest.mark.parametrize("epochs", [np.int64(3), 3.0])
def test_epochs_may_come_from_a_search_for_settings(kind, epochs):
    models = [Word2Vec(kind(SENTENCES), epochs=each, workers=1) for each in (epochs, 3)]
    assert np.array_equal(*(model.wv.vectors for model in models))


def test_input_that_cannot_give_its_epochs_is_refused():
    class Once:
        lines = iter(SENTENCES)

        def __iter__(self):
            return self.lines

    with pytest.raises(UsageError, match="second epoch"):
        Word2Vec(Once(), epochs=2)
    with pytest.raises(UsageError, match="replay=0"):
        Word2Vec(iter(SENTENCES), epochs=2, replay=0)
    model = Word2Vec()
    model.build_vocab(generator := iter(SENTENCES))
    with pytest.raises(UsageError, match="used up"):
        model.train(generator, total_examples=model.corpus_count, epochs=1)


@pytest.mark.parametrize("name", ["sentences", "corpus_file"])
def test_callbacks_come_as_in_gensim_while_training_rests(name, tmp_path):
    class Log(list):
        def __getattr__(self, event):
            return lambda model: self.append((event, model.wv.vectors.copy()))

    (path := tmp_path / "corpus.txt").write_text("\n".join(map(" ".join, SENTENCES)))
    corpus = {name: SENTENCES if name == "sentences" else str(path)}
    Word2Vec(**corpus, epochs=3, callbacks=[ours := Log()])
    gensim.models.Word2Vec(**corpus, epochs=3, callbacks=[theirs := Log()])
    assert [event for event, _ in ours] == [event for event, _ in theirs]
    changed = [not np.array_equal(a, b) for (_, a), (_, b) in zip(ours, ours[1:], strict=False)]  # noqa: RUF007
    assert changed == [event == "on_epoch_end" for event, _ in ours[1:]]


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ({"vector_size": 7.0, "sg": 0}, {"dim": 7, "architecture": "cbow"}),
        ({"hs": 1}, {"loss": "hs+ns"}),
        ({"hs": 1, "negative": 0}, {"loss": "hs"}),
        ({"shrink_windows": False, "sample": None}, {"fixed_window": True, "sample": 0}),
        ({"max_final_vocab": 50, "max_vocab_size": 900, "workers": -1}, {"max_vocab": 50}),
    ],
)
def test_arguments_become_settings(arguments, settings):
    model = Word2Vec(**arguments)
    assert {name: getattr(model.settings, name) for name in settings} == settings
    for name in arguments.keys() & {"vector_size", "sg", "hs", "negative", "shrink_windows"}:
        assert getattr(model, name) == arguments[name]


def test_all_of_gensims_defaults_can_be_spelled_out():
    def defaults(method):
        parameters = inspect.signature(method).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    peer = gensim.models.Word2Vec
    model = Word2Vec(**defaults(peer))
    model.build_vocab(**defaults(peer.build_vocab) | {"corpus_iterable": SENTENCES})
    model.train(**defaults(peer.train) | {"corpus_iterable": SENTENCES})
    assert (len(model), model.progress.tokens_read) == (48, TOKENS)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"size": 50}, "use vector_size"),
        ({"iter": 5}, "use epochs"),
        ({"min_n": 3}, "guess=True"),
        ({"cbow_mean": 0}, "mean"),
        ({"trim_rule": print}, "min_count"),
        ({"dim": 5, "vector_size": 6}, "only one"),
        ({"epochs": 0}, "epochs"),
        ({"hs": 0, "negative": 0}, "nothing to learn"),
    ],
)
def test_each_other_argument_points_to_its_replacement(arguments, advice):
    with pytest.raises(UsageError, match=advice):
        Word2Vec(**arguments)


def test_each_other_name_points_to_its_replacement():
    model, peer = Word2Vec(), gensim.models.Word2Vec(SENTENCES, hs=1, epochs=1)
    missing = {name for name in dir(peer) if name[0] != "_" and not hasattr(model, name)}
    assert "syn1neg" in missing
    assert missing <= OF_MODEL.keys()
    assert all(hasattr(model.wv, name) for name in ON_VECTORS)
    with pytest.raises(AttributeError, match=r"use model\.wv\.doesnt_match"):
        _ = model.doesnt_match
    with pytest.raises(AttributeError, match=r"Word2Vec\.load"):
        model.window = 3
    with pytest.raises(ImportError, match="phrases=True"):
        from streamw2v import Phrases  # noqa: F401
