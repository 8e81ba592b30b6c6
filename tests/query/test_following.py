"""`next`, on sessions that walk along a ring of items."""

import json
import random
import subprocess
import time

import numpy as np
import pytest

from rigs import COMMAND
from rigs.services import serve
from streamw2v import UsageError, Vectors
from tests.support.events import as_json
from tests.support.learning import new_model, stored

ITEMS = 200
OPTIONS = "--format jsonl --field item --session-key user --session-time time"


def walks(count, seed=0):
    """Nine steps in ten are to the next item, and the rest to the one after."""
    rng = random.Random(seed)
    steps = [[rng.randrange(ITEMS), *rng.choices([1, 2], [9, 1], k=5)] for _ in range(count)]
    return (np.cumsum(steps, axis=1) % ITEMS).tolist()


def events(sessions):
    """Every session's first item, then every second one, and so on."""
    numbered = [(u, item, n) for u, items in enumerate(sessions) for n, item in enumerate(items)]
    return as_json(sorted(numbered, key=lambda event: event[2]))


def share_right(ask):
    return np.mean([ask([item])[0][0] == str((item + 1) % ITEMS) for item in range(ITEMS)])


@pytest.fixture(scope="module")
def model():
    return new_model(sessions=True).train(walks(3000))


def test_it_knows_what_follows_from_what_precedes(model):
    assert share_right(model.next) > 0.95


def test_the_newest_item_counts_most_and_given_ones_are_left_out(model):
    assert [word for word, _ in model.next([10, 100], 1)] == ["101"]
    assert [word for word, _ in model.next([100, 10], 1)] == ["11"]
    answer = dict(model.next([*range(50, 70), 49], ITEMS))
    assert not answer.keys() & set(map(str, range(49, 70)))
    assert sum(answer.values()) == pytest.approx(1, abs=1e-4)


def test_unknown_items_are_passed_over(model):
    assert model.next(["x", 10, "y"]) == model.next(10) == model.wv.next(["10"])
    assert model.next(["x"]) == model.next([]) == model.next(range(ITEMS)) == []
    with pytest.raises(UsageError, match="Item 1 is None"):
        model.next([10, None])
    with pytest.raises(UsageError, match="topn"):
        model.next(10, None)


def test_a_model_of_text_answers_with_items_on_both_sides():
    words = [word for word, _ in new_model(window=1, sample=0).train(walks(3000)).next([100], 2)]
    assert sorted(words) == ["101", "99"]


def test_a_model_with_no_output_vectors_is_refused():
    with pytest.raises(UsageError, match="--loss hs"):
        new_model(sessions=True, loss="hs").train(walks(50)).next([1])


def test_published_output_vectors_move_less_than_the_trained_ones():
    grown, weights = new_model(sessions=True).train(walks(3000)), []
    for seed in (1, 2):
        state = grown.train(walks(100, seed))._model.state()
        weights.append([state[name].copy() for name in ("outputs", "trained_outputs")])
    published, trained = np.linalg.norm(np.subtract(*weights), axis=(1, 2))
    assert 0 < published < trained / 3


def test_an_item_that_only_ever_starts_a_session_keeps_learning(tmp_path):
    """A session's events are in different blocks, so that item is trained only as history."""
    model = new_model(session_key="user", session_time="time", batch_words=1000, replay=0)
    (tmp_path / "clicks").write_bytes(events([["home", user % 50] for user in range(3000)]))
    model.train(files=[tmp_path / "clicks"], format="jsonl", field="item")
    visits = model._model.weights.averages.history[stored(model).row("home"), 0]
    assert visits == 3000


def test_the_command_http_and_python_agree(cli, tmp_path):
    cli("train", *OPTIONS.split(), stdin=events(walks(3000)))
    vectors = Vectors.load(tmp_path / "streamw2v-model")
    assert share_right(vectors.next) > 0.95
    wanted = [{"word": word, "score": score} for word, score in vectors.next([7, 30], 3)]
    done = cli("next", 7, "nothing", 30, "--top", 3, "--json")
    assert json.loads(done.stdout) == wanted
    assert "'nothing'" in done.stderr
    with serve(tmp_path / "streamw2v-model") as client:
        answer = client.get("/v1/next", params={"word": [7, "nothing", 30], "top": 3})
        assert answer.json() == [pytest.approx(hit) for hit in wanted]
        assert client.get("/v1/next", params={"word": "nothing"}).json() == []


def test_a_reader_and_a_restart_get_the_output_vectors_from_the_journal(cli, tmp_path):
    path = tmp_path / "streamw2v-model"
    cli("train", *OPTIONS.split(), stdin=events([["a", "b"]] * 10))
    command = [*COMMAND, "train", "--model", path, *OPTIONS.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as trainer:
        try:
            trainer.stdin.write(events(walks(3000)))
            trainer.stdin.flush()
            while len(vectors := Vectors.load(path)) < ITEMS or share_right(vectors.next) < 0.9:
                time.sleep(0.2)
        finally:
            trainer.kill()
    cli("forget", "a")
    assert share_right(Vectors.load(path).next) > 0.85
