"""Queries, saves and forks while other threads train."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

from rigs.services import wait_for
from streamw2v import Streamw2vError, UnknownWordError, Vectors, Word2Vec
from streamw2v.model import lexicon
from streamw2v.model.rows import Rows
from streamw2v.store.reader import ModelDirectory
from tests.support.learning import counts, new_model, stored, topic_lines, zipf_lines

pytestmark = pytest.mark.usefixtures("brief_youth")
LINES = topic_lines(5000)


def full_model():
    """All its rows are taken, and `churning` keeps evicting words from it."""
    model = new_model(max_vocab=60, batch_words=1000, replay=1, sample=0, threads=2)
    return model.train(f"{line} old{i % 12}" for i, line in enumerate(LINES[:1000]))


@contextmanager
def churning(model, **options):
    """Trains on new words without end, in another thread."""
    done = threading.Event()

    def lines():
        for i in count():
            if done.is_set():
                return
            yield f"{LINES[i % len(LINES)]} new{i // 200}"

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(model.train, lines(), **options)
        try:
            yield
        finally:
            done.set()
        training.result()


def wait_for_evictions(model, more=3):
    generation = model._model.rows.generation
    wait_for(lambda: model._model.rows.generation >= generation + 2 * more)


def test_another_thread_queries_and_saves_during_eviction(tmp_path):
    model = full_model()
    with churning(model):
        for _ in range(5):
            wait_for_evictions(model, 1)
            near = [word for word, _ in model.most_similar("cata", topn=60) if len(word) == 4]
            assert next(word for word in near if word[:3] not in ("old", "new"))[:3] == "cat"
            model.save(tmp_path)
            saved = ModelDirectory(tmp_path).open()
            assert saved.arrays["token_counts"].sum() == saved.manifest["progress"]["tokens_read"]
    assert len(counts(model)) == 60


def test_a_query_may_query_while_words_are_evicted():
    model = full_model()

    def known(words):
        for word in words:
            wait_for_evictions(model, 1)
            if word in model.wv:
                yield word

    with churning(model):
        assert model[known(["cata", "missing", "seab"])].shape == (2, 100)


def test_training_goes_on_under_a_slow_query():
    model = full_model()

    def slowly(vectors):
        wait_for_evictions(model)
        return vectors.similarity("cata", "catb")

    with churning(model):
        assert model._engine.view.query(slowly) > 0.5


def test_a_query_never_gives_a_word_the_vector_of_its_rows_next_owner():
    model, attempts = full_model(), []

    def overtaken(vectors):
        row = vectors.row("old0")
        attempts.append(row)
        model.train(f"{line} new{i % 12}" for i, line in enumerate(LINES))
        return vectors.matrix[row]

    with pytest.raises(UnknownWordError):
        model._engine.view.query(overtaken)
    assert len(attempts) == 1


def test_a_word_whose_row_moves_during_a_query_keeps_its_vector():
    model = new_model(replay=0).train(LINES[:100])
    last = stored(model).words[-1]
    wanted = model[last]

    def overtaken(vectors):
        row = vectors.row(last)
        model.forget(vectors.words[0] if row else "nothing")
        return vectors.matrix[row].copy()

    assert np.array_equal(model._engine.view.query(overtaken), wanted)


def test_small_blocks_into_a_full_vocabulary_do_not_weigh_every_row(monkeypatch):
    model = new_model(max_vocab=20_000, min_count=1, replay=0).train(zipf_lines(9000, 10**6))
    assert len(counts(model)) == 20_000
    weighed, weights_of = [], lexicon.weights_of
    for module in (lexicon, sys.modules["streamw2v.model.model"]):
        monkeypatch.setattr(module, "weights_of", lambda *a: weighed.append(a[1]) or weights_of(*a))
    for number in range(50):
        assert f"new{number}" in model.train([f"new{number} w1 new{number} w2 new{number}"])
    assert sum(map(len, weighed)) < 3 * 20_000


def test_a_growing_lexicon_is_indexed_before_other_threads_see_it(monkeypatch):
    words, missed, index = lexicon.Lexicon(), [], lexicon.kernels.index
    keys = words.entries.keys[words.add_words(b"a\nb\nc")]

    def look_meanwhile(*arguments):
        missed.append(len(words.look_up(keys).missed))
        index(*arguments)

    monkeypatch.setattr(lexicon.kernels, "index", look_meanwhile)
    words.make_room(tokens=100_000)
    assert missed == [0]


def in_child(action):
    """Whether `action` succeeded in a forked process, or was refused."""
    if not (child := os.fork()):
        status = 2
        try:
            action()
            status = 0
        except Streamw2vError as error:
            status = 1 if "forked" in str(error) else 2
        finally:
            os._exit(status)
    return ["worked", "refused", "failed"][os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_forked_during_training_refuses_and_a_later_one_works(tmp_path):
    model = full_model()
    with churning(model):
        wait_for_evictions(model, 1)
        assert in_child(lambda: model.save(tmp_path)) == "refused"
        assert in_child(lambda: model.train(LINES)) == "refused"
    assert in_child(lambda: model.train(LINES[:9]).save(tmp_path)) == "worked"
    assert Vectors.load(tmp_path).tokens_read == model.progress.tokens_read + 90


def test_two_threads_save_one_model(tmp_path):
    model = new_model().train(LINES[:100])
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(model.save, [tmp_path] * 8)) == list(range(1, 9))
    assert not (tmp_path / "set-aside").exists()


def test_python_saves_by_itself_as_it_trains(tmp_path):
    model = full_model()
    with churning(model, save_to=tmp_path, checkpoint_every=0.2):
        wait_for(lambda: len(ModelDirectory(tmp_path).versions()) == 3)
        assert model.save(tmp_path) > 3
        assert model.progress.tokens_per_second > 0
    assert counts(Word2Vec.load(tmp_path)) == counts(model)
    assert not (tmp_path / "set-aside").exists()


def test_the_speed_is_known_after_a_short_call():
    assert new_model(replay=0).train(LINES[:10]).progress.tokens_per_second > 0


def test_a_failure_while_counting_keeps_the_half_counted_model_off_the_disk(tmp_path, monkeypatch):
    model = new_model().train(LINES[:100], save_to=tmp_path)
    monkeypatch.setattr(Rows, "free", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.train(LINES[:100], save_to=tmp_path)
    with pytest.raises(Streamw2vError, match="halfway"):
        model.save(tmp_path)
    assert Vectors.load(tmp_path).tokens_read == 1000


def test_the_texts_given_to_embed_do_not_hold_up_other_threads():
    model = new_model(replay=0).train(topic_lines(100))

    def words():
        other = threading.Thread(target=model.forget, args=["cata"], daemon=True)
        other.start()
        other.join(20)
        yield from ["cata", "catb"]

    assert model.embed([words()]).unknown == [["cata"]]
