"""Each query's answer, beside gensim's on the same vectors."""

import inspect
import pickle

import numpy as np
import pytest

from streamw2v import KeyedVectors, UnknownWordError, UsageError, Vectors
from streamw2v.compat.gensim_names import OF_VECTORS
from tests.support.learning import new_model, stored, zipf_lines

gensim = pytest.importorskip("gensim")
VECTOR = np.linspace(-1, 1, 100, dtype=np.float32)


@pytest.fixture(scope="module")
def model():
    """Its rows are not in order of frequency, and one word has no vector."""
    return new_model(replay=0).train(["alone"] * 9 + zipf_lines(3000, 200))


@pytest.fixture(scope="module", params=["wv", "directory", "file"])
def pair(request, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    model.wv.save_word2vec_format(folder / "v.bin", folder / "counts", binary=True)
    peer = gensim.models.KeyedVectors.load_word2vec_format(
        folder / "v.bin", folder / "counts", binary=True
    )
    model.save(folder / "model")
    if request.param == "file":
        return KeyedVectors.load_word2vec_format(folder / "v.bin", binary=True), peer
    return model.wv if request.param == "wv" else Vectors.load(folder / "model"), peer


def assert_same(ours, theirs):
    if isinstance(theirs, list) and theirs and isinstance(theirs[0], tuple):
        assert [word for word, _ in ours] == [word for word, _ in theirs]
        ours, theirs = ([score for _, score in pairs] for pairs in (ours, theirs))
    if isinstance(theirs, str | dict):
        assert ours == theirs
    else:
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


QUERIES = [
    lambda v: v.key_to_index,
    lambda v: v.vectors,
    lambda v: v.vector_size,
    lambda v: v.get_normed_vectors(),
    lambda v: v.get_vector("w7"),
    lambda v: v.get_vector("w7", norm=True),
    lambda v: [v.get_index("w7"), v.get_index("no", -1), v.has_index_for("no"), len(v)],
    lambda v: v.get_mean_vector(["w7", "no", "w9"]),
    lambda v: v.get_mean_vector(["w7", VECTOR], [2, -1], pre_normalize=False),
    lambda v: v.most_similar("w7"),
    lambda v: v.most_similar(positive=["w7", "w9"], negative=None, topn=3),
    lambda v: v.most_similar(negative="w7", topn=3),
    lambda v: v.most_similar([("w7", 1.0)]),
    lambda v: v.most_similar([("w7", 2), "w30", [VECTOR, 0.1]], [("w9", -0.5), ("w3", 0.2)]),
    lambda v: v.most_similar("w7", topn=None),
    lambda v: v.most_similar("w7", topn=None, restrict_vocab=20),
    lambda v: v.most_similar(["w7", "w90"], topn=30, restrict_vocab=20),
    lambda v: v.most_similar("w7", topn=0),
    lambda v: v.similar_by_vector(VECTOR, 5),
    lambda v: v.similar_by_vector(v["w7"], topn=5, restrict_vocab=50),
    lambda v: v.similar_by_word("w7", 4),
    lambda v: v.similar_by_key("w7", restrict_vocab=9),
    lambda v: v.most_similar_cosmul(["w7", "w9"], ["w3"], topn=4),
    lambda v: v.most_similar_cosmul("w7", topn=None),
    lambda v: v.most_similar_to_given("w7", ["w1", "w50", "w99"]),
    lambda v: v.doesnt_match(["w1", "w2", "no", "w150", "w3"]),
    lambda v: v.n_similarity(["w1", "w150", "no"], ["w2", "w99"]),
    lambda v: v.n_similarity(["no"], ["w2"]),
    lambda v: [v.similarity("w1", "w150"), v.distance("w1", "w150")],
    lambda v: v.distances("w7"),
    lambda v: v.distances(VECTOR, ["w1", "w2"]),
]


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_queries_give_gensims_answers(pair):
    ours, theirs = pair
    for query in QUERIES:
        assert_same(query(ours), query(theirs))


def test_every_array_is_in_the_order_of_index_to_key(model, pair):
    vectors, peer = pair
    words = vectors.index_to_key
    assert words == peer.index_to_key == list(vectors.words) != stored(model).words[: len(words)]
    assert np.array_equal(vectors.matrix, vectors[words])
    assert [*map(vectors.row, words)] == [*range(len(words))]
    if not vectors.from_file:
        assert vectors.counts.tolist() == [peer.get_vecattr(word, "count") for word in words]
        assert vectors.get_vecattr("w7", "count") == peer.get_vecattr("w7", "count")
        assert np.array_equal(
            vectors.outputs[7], stored(model).outputs[stored(model).row(words[7])]
        )


def test_queries_leave_a_loaded_model_where_it_lies(model, tmp_path):
    model.save(tmp_path)
    vectors = Vectors.load(tmp_path)
    vectors.most_similar("w7"), vectors.embed(["w7"]), vectors.key_to_index, repr(vectors)
    assert "_sorted" not in vars(vectors)


def test_vectors_can_be_saved_in_each_of_gensims_ways(model, tmp_path):
    model.wv.save(tmp_path / "words.kv")
    model.wv.save_word2vec_format(tmp_path / "text.bin")
    peer = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "text.bin")
    copies = (
        KeyedVectors.load(tmp_path / "words.kv", mmap="r"),
        pickle.loads(pickle.dumps(model.wv)),
    )
    for copy in (*copies, peer):
        assert np.array_equal(copy.vectors, model.wv.vectors)
    first = KeyedVectors.load_word2vec_format(tmp_path / "text.bin", limit=5)
    assert first.index_to_key == peer.index_to_key[:5]
    peer.save(str(tmp_path / "pickle"))
    with pytest.raises(UsageError, match=r"saved by gensim.*save_word2vec_format"):
        KeyedVectors.load(tmp_path / "pickle")


def test_a_limit_spares_reading_the_rest_of_a_file(tmp_path):
    rows = [f"w{number} 1 2 3\n" for number in range(2000)]
    (path := tmp_path / "vectors.txt").write_text("".join(["2001 3\n", *rows, "not a row\n"]))
    assert KeyedVectors.load_word2vec_format(path, limit=2).index_to_key == ["w0", "w1"]


def test_gensims_defaults_for_files_can_be_spelled_out(model, tmp_path):
    def defaults(name):
        parameters = inspect.signature(getattr(gensim.models.KeyedVectors, name)).parameters
        return {n: each.default for n, each in parameters.items() if each.default is not each.empty}

    path = tmp_path / "vectors.txt"
    model.wv.save_word2vec_format(path, **defaults("save_word2vec_format"))
    loading = defaults("load_word2vec_format")
    assert list(KeyedVectors.load_word2vec_format(path, **loading)) == model.wv.index_to_key
    assert list(KeyedVectors.load_word2vec_format(path, *loading.values())) == model.wv.index_to_key
    with pytest.raises(UsageError, match="write_header=False"):
        model.wv.save_word2vec_format(path, write_header=False)
    with pytest.raises(UsageError, match="datatype"):
        KeyedVectors.load_word2vec_format(path, datatype=np.float16)


def test_each_other_name_points_to_its_replacement(model):
    names = {*dir(gensim.models.KeyedVectors(1)), "syn0", "syn0norm", "accuracy", "wv"}
    missing = [name for name in names if name[0] != "_" and not hasattr(model.wv, name)]
    assert "vocab" in missing
    assert set(missing) <= OF_VECTORS.keys()
    with pytest.raises(AttributeError, match="index2word; use index_to_key"):
        _ = model.wv.index2word
    with pytest.raises(TypeError, match="to_gensim"):
        model.wv["new"] = VECTOR
    with pytest.raises(AttributeError, match="to_gensim"):
        model.wv.vectors_lockf = np.ones(1)


@pytest.mark.parametrize(
    ("query", "error"),
    [
        (lambda v: v.get_vector("no"), UnknownWordError),
        (lambda v: v.get_mean_vector(["no"], ignore_missing=False), UnknownWordError),
        (lambda v: v.most_similar([("w7", float("nan"))]), UsageError),
        (lambda v: v.most_similar([["w7", "w9"]]), UsageError),
        (lambda v: v.most_similar("w7", topn=2.5), UsageError),
        (lambda v: v.most_similar("w7", restrict_vocab=-1), UsageError),
        (lambda v: v.most_similar("w7", clip_end=5), UsageError),
        (lambda v: v.similar_by_vector([1.0, 2.0]), UsageError),
        (lambda v: v.n_similarity("w7 w9", ["w7"]), UsageError),
        (lambda v: v.n_similarity([], ["w7"]), UsageError),
        (lambda v: v.doesnt_match(["no", "nor"]), UsageError),
    ],
)
def test_a_wrong_query_is_refused(model, query, error):
    with pytest.raises(error):
        query(model.wv)
