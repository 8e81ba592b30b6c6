import numpy as np
import pytest

from streamw2v import Streamw2vError, Vectors
from streamw2v.engine.loop import Rate
from streamw2v.model import replay
from streamw2v.model.hot_rows import HotRows
from streamw2v.model.lexicon import Lexicon
from streamw2v.store.reader import ModelDirectory
from tests.support.learning import MODES, new_model, purity, reopened, stored, topic_lines

pytestmark = pytest.mark.usefixtures("brief_youth")


def topic_of(model, word):
    topics = [other[:3] for other, _ in model.most_similar(word, topn=5)]
    return max(topics, key=topics.count)


def with_word(word, topic, lines, seed=0):
    return [f"{line[:19]} {word} {line[20:]}" for line in topic_lines(lines, [topic], seed=seed)]


@pytest.mark.parametrize(("architecture", "loss"), MODES)
def test_every_mode_learns_and_resumes_with_one_thread_or_several(
    tmp_path, monkeypatch, architecture, loss
):
    last, copies, copied = [], [], HotRows.copied
    monkeypatch.setattr(HotRows, "copied", lambda *a: copies.append(len(a[1])) or copied(*a))
    for threads in (1, 3):
        settings = {"architecture": architecture, "loss": loss, "replay": 0, "sample": 0}
        model = new_model(threads=threads, batch_words=6000, **settings).train(topic_lines(40))
        first = model.progress.loss
        model = reopened(model, tmp_path / str(threads), threads=threads)
        last.append(model.train(topic_lines(40_000)).progress.loss)
        assert last[-1] < 0.9 * first
        assert purity(model) > 0.95
        assert any(copies) == (threads > 1)
    assert last[0] == pytest.approx(last[1], rel=0.15)


def test_a_few_hundred_lines_are_enough():
    assert purity(new_model().train(topic_lines(300))) > 0.95


def test_a_new_word_finds_its_place_in_ten_sightings():
    model = new_model().train(topic_lines(50_000))
    assert topic_of(model.train(with_word("novel", "sea", 10) + topic_lines(500)), "novel") == "sea"


def test_the_sightings_that_admit_a_word_are_trained_on(tmp_path):
    model = new_model().train(topic_lines(50_000))
    for line in with_word("novel", "sea", 4):
        model = reopened(model.train([line, *topic_lines(100)]), tmp_path)
    assert topic_of(model.train(["novel"]), "novel") == "sea"


def test_a_small_top_up_gets_only_its_share_of_replay():
    model = new_model().train(topic_lines(30_000))
    before = model.progress.tokens_trained
    model.train(topic_lines(100))
    assert model.progress.tokens_trained - before < 1000 * (model.settings.replay + 2)


def test_neighbours_follow_a_change_of_meaning_and_other_words_keep_theirs():
    def mixed(topic, topics):
        lines = with_word("jaguar", topic, 1000) + topic_lines(20_000, topics)
        return np.random.default_rng(0).permutation(lines).tolist()

    model = new_model().train(mixed("cat", ("cat", "car", "sea", "law")))
    assert topic_of(model, "jaguar") == "cat"
    model.train(mixed("car", ("cat", "car")))
    assert topic_of(model, "jaguar") == "car"
    assert purity(model, ("sea", "law")) > 0.95


def test_a_lasting_change_is_followed_late_in_a_stream_and_one_document_is_not():
    def mixed(topic, lines):
        lines = with_word("jaguar", topic, lines // 50) + topic_lines(lines)
        return np.random.default_rng(0).permutation(lines).tolist()

    model = new_model(sample=1e-2).train(mixed("cat", 100_000))
    model.train(with_word("jaguar", "sea", 200) + mixed("cat", 2000))
    assert topic_of(model, "jaguar") == "cat"
    assert topic_of(model.train(mixed("car", 20_000)), "jaguar") == "car"
    assert np.count_nonzero(model._model.weights.averages.changed_at) == 1


@pytest.mark.parametrize("replayed", [0, 4])
def test_a_topic_survives_ten_times_as_much_of_another(replayed):
    model = new_model(replay=replayed, sample=1e-2).train(topic_lines(5000))
    assert purity(model.train(topic_lines(50_000, ("sky", "gem")))) > 0.95


@pytest.mark.parametrize("line", ["spam " * 1000, "disk cata is full again " * 200])
def test_a_million_repeats_leave_old_words_alone(tmp_path, line):
    model = new_model(sample=0, replay=1).train(topic_lines(3000))
    model.train([line] * 1000).save(tmp_path)
    assert np.isfinite(Vectors.load(tmp_path).matrix).all()
    assert purity(model, ("car", "sea", "law")) > 0.95


@pytest.mark.parametrize(("architecture", "loss"), MODES)
def test_the_highest_rate_does_not_diverge(tmp_path, architecture, loss):
    settings = {"architecture": architecture, "loss": loss, "window": 40, "sample": 0, "replay": 0}
    model = new_model(alpha=1, **settings).train(topic_lines(300, words=2, length=200))
    model.save(tmp_path)
    assert np.isfinite(Vectors.load(tmp_path).norms).all()


def test_a_model_that_is_not_finite_is_not_saved(tmp_path):
    model = new_model().train(topic_lines(100))
    model.save(tmp_path)
    model._model.weights.matrices.outputs[3, 7] = np.nan
    with pytest.raises(Streamw2vError, match="diverged"):
        model.save(tmp_path)
    assert ModelDirectory(tmp_path).versions() == [1]


def test_a_resume_restores_every_array(tmp_path):
    model = new_model(loss="hs+ns", phrases=True).train(topic_lines(500))
    before, after = model._model.state(), reopened(model, tmp_path)._model.state()
    assert len(before["replay"]) == 5500
    assert {"tree_parents", "nodes", "pairs"} < before.keys() == after.keys()
    for name in before:
        assert np.array_equal(before[name], after[name]), name


def test_checkpoints_report_drift(tmp_path):
    model = new_model().train(topic_lines(30_000))
    model.save(tmp_path)
    model.train(with_word("cata", "law", 3000)).save(tmp_path)
    drift = ModelDirectory(tmp_path).open().manifest["drift"]
    assert 0.99 < drift["median_cosine"] < 1
    assert drift["movers"][0][0] == "cata"


def test_the_rate_falls_linearly_over_a_known_length_and_then_holds():
    rate = Rate(0.1, 0.02, total=400)
    assert [rate.advance(200) for _ in range(4)] == pytest.approx([0.08, 0.04, 0.02, 0.02])


def test_a_words_own_rate_falls_linearly_with_its_visits():
    model, boosts = new_model(min_count=1, replay=0, sample=0), []
    for _ in range(3):
        boosts.append(model.train(["a b"] * 10)._model.weights.averages.boosts[0])
    assert boosts[0] - boosts[1] == pytest.approx(boosts[1] - boosts[2], rel=1e-3)
    assert boosts[0] > boosts[2] > 1
    assert model.train(["a b"] * 1000)._model.weights.averages.boosts[0] == 1


def test_replay_holds_only_the_latest_tokens(monkeypatch):
    monkeypatch.setattr(replay, "CAPACITY", 1000)
    buffer, entries = replay.Replay(), Lexicon().entries
    for first in range(0, 2800, 700):
        buffer.append(np.arange(first, first + 700, dtype=np.int32), entries)
    assert sorted(buffer.ids) == list(range(1800, 2800))
    excerpts = buffer.plan(50_000)
    buffer.gather(excerpts, 0, 2800, sample := np.empty(buffer.size(excerpts), np.int32))
    assert sample[sample >= 0].min() >= 1800
    assert np.median(sample) > 2300
    buffer.append(np.arange(2800, 3000, dtype=np.int32), entries)  # after the plan was made
    buffer.gather(excerpts, 0, 2800, sample)
    assert sample.max() == 2799


def test_nce_recovers_conditional_probabilities():
    chances = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    rng = np.random.default_rng(0)
    lines = [f"{'ab'[i]} {'xyz'[j]}" for i in (0, 1) for j in rng.choice(3, 500_000, p=chances[i])]
    rng.shuffle(lines)
    model = new_model(loss="nce", sample=0, replay=0, threads=1, batch_words=2000)
    inputs, outputs, _ = model.train(lines, total_words=2_000_000)._model.weights.matrices
    scores = inputs[[*map(stored(model).row, "ab")]] @ outputs[[*map(stored(model).row, "xyz")]].T
    assert np.exp(scores) / len(model) == pytest.approx(chances, abs=0.04)


def test_turning_replay_on_does_not_overtrain_a_top_up(tmp_path):
    model = reopened(new_model(replay=0).train(topic_lines(3000)), tmp_path, replay=5)
    assert model.train(topic_lines(10)).progress.tokens_trained < 35_000
