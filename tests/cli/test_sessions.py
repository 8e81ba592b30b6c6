"""Single events through the real command."""

import json
import subprocess
from collections import Counter

import numpy as np
import pytest

from rigs.crashing import Trainer, totals
from rigs.sessions import EVENT_OPTIONS, open_sessions
from streamw2v import Word2Vec
from streamw2v.store.models import load_model
from streamw2v.store.reader import ModelDirectory
from tests.support.events import WINDOW, as_json, clicks, pairs_in, true_pairs

CLICKS = clicks(600)
FORMAT = EVENT_OPTIONS[:4]
SMALL = ["--window", WINDOW, "--min-count", 1]


@pytest.fixture
def model(tmp_path):
    return tmp_path / "streamw2v-model"


def loaded(model):
    return load_model(ModelDirectory(model), {}).model


def test_sessions_go_on_in_the_next_run_which_remembers_their_options(cli, model, tmp_path):
    cli("train", *EVENT_OPTIONS, *SMALL, stdin=as_json(CLICKS[:300]))
    assert "give their --format" in cli("train", stdin="a b\n", status=2).stderr
    rows = "".join(f"{time},{user},{item}\n" for user, item, time in CLICKS[300:])
    (tmp_path / "clicks.csv").write_text("time,user,item\n" + rows)
    cli("train", "clicks.csv", "--format", "csv", "--field", "item", "--epochs", 2)
    assert pairs_in(loaded(model)) == true_pairs(CLICKS)
    assert totals(model) == (600, 600, Counter(item for _, item, _ in CLICKS))
    assert json.loads(cli("info", "--json").stdout)["open_sessions"] == 40
    cli("train", "--session-key", "", stdin="a b\n")
    assert pairs_in(loaded(model))["a", "b"] == 1


def test_a_later_epoch_trains_the_same_pairs_and_leaves_the_open_sessions_alone(tmp_path):
    (path := tmp_path / "clicks").write_bytes(as_json(CLICKS))
    options = {"session_key": "user", "session_time": "time", "replay": 0, "batch_words": 500}
    once, thrice = (
        Word2Vec(**options).train(files=[path], format="jsonl", field="item", epochs=n)._model
        for n in (1, 3)
    )
    assert thrice.progress.tokens_trained == 3 * once.progress.tokens_trained
    assert thrice.progress.tokens_read == len(CLICKS)
    assert open_sessions(thrice) == open_sessions(once)


def test_an_event_trains_at_once_and_forget_reaches_a_live_trainers_sessions(cli, model):
    def send(*events):
        records = trainer.records_saved() + len(events)
        trainer.process.stdin.write(as_json((user, item, 0) for user, item in events))
        trainer.wait_until(lambda: trainer.records_saved() == records)

    options = *EVENT_OPTIONS, *SMALL
    with Trainer(model, *options, every="1h", stdin=subprocess.PIPE, bufsize=0) as trainer:
        send(("ann@example.org", "a"), ("bob@example.org", "secret"), ("bob@example.org", "x"))
        cli("forget", "secret", "--session", "ann@example.org")
        send(("ann@example.org", "b"), ("bob@example.org", "y"))  # which only the journal gets
    assert set(pairs_in(loaded(model))) == {("x", "y")}
    saved = b"".join(path.read_bytes() for path in model.rglob("*") if path.is_file())
    assert b"example.org" not in saved + trainer.log.encode()
    assert b"secret" not in saved


def test_items_with_no_key_get_advice_and_a_model_of_text_takes_no_events(cli):
    events = as_json((7, item, 0) for item in range(30))
    assert "add --session-key" in cli("train", *FORMAT, stdin=events, status=1).stderr
    assert "add --session-key" in cli("train", *FORMAT, stdin=as_json(CLICKS)).stderr
    assert "--fresh" in cli("train", *EVENT_OPTIONS, stdin=events, status=2).stderr


def test_tokens_shows_sessions(cli):
    events = as_json([(7, "b", 2), (8, "x y", 2), (7, "a", 1), (7, "c", 99), (None, "z", 99)])
    done = cli("tokens", *EVENT_OPTIONS, "--session-gap", "1m", stdin=events)
    assert done.stdout == "a b\nc\nx_y\n"
    assert "line 5 of stdin has no session key" in done.stderr
    many = as_json(clicks(9000))
    runs = [
        *map(json.loads, cli("tokens", *EVENT_OPTIONS, "--json", stdin=many).stdout.splitlines())
    ]
    assert sum(len(run["tokens"]) for run in runs) == 9000
    assert any(run["before"] for run in runs)


@pytest.mark.parametrize(
    ("format", "events"),
    [
        ("jsonl", '{"item": 50}\n{"user": 1}\n{"item": "Red Hat"}\n{"item": 51.0}\n'),
        ("csv", "user,item\n1,50\n1,NULL\n,Red Hat\n1,51\n"),
    ],
)
def test_search_score_and_embed_take_an_events_item_as_training_does(cli, model, format, events):
    trained = Word2Vec([[50, "Red Hat", 51]] * 9, session_key="user", replay=0, threads=1)
    trained.save(model)
    options = "--format", format, "--field", "item", "--json"
    embedded, scored = (
        [*map(json.loads, cli(command, *options, stdin=events).stdout.splitlines())]
        for command in ("embed", "score")
    )
    assert [record["text"] for record in scored] == ["50", "", "Red_Hat", "51"]
    wanted = trained.embed([[50], [], ["Red Hat"], [51]]).vectors
    np.testing.assert_allclose([record["vector"] for record in embedded], wanted, atol=1e-6)
    best = json.loads(cli("search", "51", *options, stdin=events).stdout)[0]
    assert (best["line"], best["text"]) == (4 + (format == "csv"), "51")
