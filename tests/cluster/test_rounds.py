"""Whole runs with the workers as threads: what is counted, and what survives."""

import logging
import pickle
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from rigs.crashing import true_totals, zipf_lines
from rigs.local_workers import LocalScheduler, local_run
from rigs.services import wait_for
from streamw2v import Vectors
from streamw2v.cluster import pacing
from streamw2v.engine.engine import Engine
from streamw2v.engine.forgetting import forget_in
from streamw2v.engine.inputs import Input
from streamw2v.engine.run import Run
from streamw2v.engine.saver import Saver
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.sources.share import Share
from streamw2v.store.models import load_model
from streamw2v.store.writer import ModelWriter
from tests.cluster.dividing import blank_model, open_sessions, totals_of, vocabulary, written
from tests.support.events import OPTIONS, as_json, pairs_in
from tests.support.learning import purity, topic_lines

LINES = zipf_lines(2000, words=5000)


@contextmanager
def going(run):
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(run.execute)
        try:
            yield lambda condition: wait_for(lambda: (done.done() and done.result()) or condition())
        finally:
            run.stop()
        done.result()


def alone(model, files):
    input = Input([*map(str, files)])
    Run(Engine(model, 1), input.open_sources(1), input.open_reader(model.settings, {})).execute()


def log_of(worker, folder):
    """A file that this one of two workers follows."""
    line = next(f"{n}\n" for n in range(99) if Share(worker, 2).has_file(b"%d\n" % n, False))
    (path := folder / f"log{worker}.txt").write_text(line)
    return path


def append(path, lines):
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return folder


@pytest.mark.parametrize(
    ("workers", "settings"), [(16, {}), (3, {"architecture": "cbow"}), (2, {"loss": "nce"})]
)
def test_workers_learn_one_model(tmp_path, workers, settings):
    lines, model = topic_lines(8000), blank_model(**settings)
    run = local_run(model, written(tmp_path, lines, workers), workers)
    run.execute()
    assert totals_of(model) == true_totals(lines)
    assert run.query(purity) == 1
    assert run.status().fraction_done == 1


def test_counts_are_exact_whenever_workers_die(tmp_path):
    rng, deaths = random.Random(0), []

    def risk(handle, method, _):
        if rng.random() < 0.06:
            deaths.append(method)
            handle.kill()

    model = blank_model(replay=1, batch_words=500)
    local_run(model, written(tmp_path, LINES, 5), 4, LocalScheduler(risk, risk)).execute()
    assert len(deaths) >= 10
    assert totals_of(model) == true_totals(LINES)


def test_a_worker_that_always_dies_ends_the_run(tmp_path):
    scheduler = LocalScheduler(lambda handle, *_: handle.kill())
    with pytest.raises(Streamw2vError, match="Worker 1 was lost 12 times"):
        local_run(blank_model(), written(tmp_path, LINES, 1), 1, scheduler).execute()


def test_a_token_below_min_count_never_leaves_its_worker_as_text(tmp_path):
    sent, files = [], written(tmp_path, ["hunter2 ocelot"] * 4 + ["a ocelot"], 5)
    model = blank_model()
    local_run(model, files, 5, LocalScheduler(after=lambda _, __, got: sent.append(got))).execute()
    assert vocabulary(model) == {"ocelot": 5}
    assert b"ocelot" in pickle.dumps(sent)
    assert b"hunter2" not in pickle.dumps(sent)


def test_a_word_that_no_worker_sees_often_enough_gets_a_good_vector(tmp_path):
    lines = topic_lines(4000) + [f"ocelot {line}" for line in topic_lines(8, ["cat"])]
    run = local_run(blank_model(min_count=8), written(tmp_path, lines, 4), 4)
    run.execute()
    assert {word[:3] for word, _ in run.query(lambda v: v.most_similar("ocelot", topn=5))} == {
        "cat"
    }


def test_a_model_moves_between_any_numbers_of_workers(tmp_path):
    model, files = blank_model(replay=1), written(tmp_path, [], 4)
    for number, workers in enumerate([0, 3, 2, 0, 4]):
        for own, path in enumerate(files):
            append(path, LINES[number::5][own::4])
        local_run(model, files, workers).execute() if workers else alone(model, files)
    assert totals_of(model) == true_totals(LINES)
    assert sum(key.startswith("file:") for key in model.positions) == 4
    assert (model.replay.ids >= 0).sum() == model.progress.tokens_read


def test_a_full_vocabulary_follows_the_stream_and_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("streamw2v.model.counter.MOST_CANDIDATES", 1000)
    monkeypatch.setattr("streamw2v.model.counter.HALF_LIFE_RANGE", (10_000, 10_000))
    eras = [("cat", "car"), ("ink", "oak"), ("sea", "law")]
    lines = [line for topics in eras for line in topic_lines(4000, topics)]
    lines = [f"{line} id{number}" for number, line in enumerate(lines)]
    sizes, model = [], blank_model(max_vocab=30, sample=0, batch_words=1000)

    def note(handle, method, _):
        if method == "report":
            sizes.append(len(handle.worker._model.lexicon))

    run = local_run(model, written(tmp_path, lines, 3), 3, LocalScheduler(after=note))
    run.execute()
    assert run.query(lambda vectors: purity(vectors, eras[-1])) == 1
    assert vocabulary(model)["seaa"] == " ".join(lines).count("seaa")
    assert model.counter.halvings > 10
    assert max(*sizes, len(model.lexicon)) < 1500


def test_a_phrase_is_judged_on_all_workers_counts(tmp_path, monkeypatch):
    monkeypatch.setattr("streamw2v.model.counter.PAIRS", 100_000)
    lines = [f"{line} new york" if n % 41 == 0 else line for n, line in enumerate(LINES)]
    model = blank_model(phrases=True, phrase_threshold=300, replay=0, batch_words=300)
    local_run(model, written(tmp_path, lines, 8), 8).execute()
    assert "new_york" in vocabulary(model)  # by one worker's pairs alone it would score under 40


def test_epochs_count_once_and_the_rate_falls_over_all_workers(tmp_path):
    model = blank_model(replay=0, sample=0)
    local_run(model, written(tmp_path, LINES, 2), 2, epochs=3, total_words=40_000).execute()
    assert totals_of(model) == true_totals(LINES)
    assert model.progress.tokens_trained == 3 * 21 * len(LINES)
    assert model.progress.learning_rate == pytest.approx(model.settings.min_alpha)


def test_a_stuck_worker_holds_up_no_other(logs, monkeypatch):
    monkeypatch.setattr(pacing, "LEAST_GRACE", 0.1)
    thawed, model = threading.Event(), blank_model(replay=0)
    scheduler = LocalScheduler(
        after=lambda handle, method, _: handle.number or method != "report" or thawed.wait()
    )
    files = [log_of(worker, logs) for worker in (0, 1)]
    with going(local_run(model, [logs], 2, scheduler, follow=True)) as until:
        append(files[0], LINES[:1000]), append(files[1], LINES[1000:])
        until(lambda: model.progress.records_read >= 1001)
        thawed.set()
        until(lambda: model.progress.records_read == 2002)
    assert vocabulary(model) == true_totals(LINES)[2]


def test_followed_files_are_read_once_through_renames_and_copies(logs):
    model, files = blank_model(replay=0), [log_of(worker, logs) for worker in (0, 1)]
    with going(local_run(model, [logs], 2, follow=True)) as until:
        append(files[0], LINES[:500]), append(files[1], LINES[500:1000])
        until(lambda: model.progress.records_read == 1002)
        append(files[0].rename(logs / "other-name"), LINES[1000:1500])
        shutil.copy(files[1], f"{files[1]}.1")
        files[1].write_text("")
        append(files[1], LINES[1500:])
        until(lambda: model.progress.records_read >= 2002)
    alone(model, [logs])
    assert vocabulary(model) == true_totals(LINES)[2]


def test_forgetting_drops_a_round_in_flight_and_the_journal_has_the_rest(logs, tmp_path):
    taken, forgotten, path = threading.Event(), threading.Event(), tmp_path / "model"

    def hold(handle, method, report):
        if method == "report" and report.read > 100:
            taken.set()
            forgotten.wait()

    lines, file = topic_lines(200), log_of(0, logs)
    with ModelWriter(path) as writer:
        saver = Saver(Engine(blank_model(), 1), writer, None, journaling=True)
        with going(local_run(saver, [logs], 2, LocalScheduler(after=hold), follow=True)) as until:
            append(file, lines)
            until(taken.is_set)
            forget_in(path, ["cata"])
            forgotten.set()
            until(
                lambda: writer.directory.open(names=()).manifest["progress"]["records_read"] > 200
            )
            saved = vocabulary(load_model(writer.directory, {}).model)
    assert saved == {word: n for word, n in true_totals(lines)[2].items() if word != "cata"}
    assert "cata" not in Vectors.load(path)


def test_one_workers_unusable_input_is_judged_as_on_one_machine(tmp_path):
    def train(bad_lines):
        good, bad = tmp_path / "good", tmp_path / "bad"
        good.write_text('{"a": "b c"}\n' * 100), bad.write_text("no JSON\n" * bad_lines)
        model = blank_model(replay=0)
        local_run(model, [good, bad], 2, format="jsonl", field=["a"]).execute()
        return model.progress

    assert train(bad_lines=3).records_skipped == 3
    with pytest.raises(Streamw2vError, match=r"Worker 2: Cannot use.*/bad"):
        train(bad_lines=50)


def test_too_few_files_are_reported(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    model = blank_model(replay=0)
    local_run(model, written(tmp_path, LINES, 2), 5).execute()
    assert "Only 2 of the 5 workers" in caplog.text
    assert totals_of(model) == true_totals(LINES)


def test_pipes_and_trees_are_refused():
    with pytest.raises(UsageError, match="stdin"):
        local_run(blank_model(), [__file__, "-"], 2)
    with pytest.raises(UsageError, match="hierarchical softmax"):
        local_run(blank_model(loss="hs+ns"), [__file__], 2)


def test_a_young_model_is_trained_in_turns_and_a_grown_one_by_all_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(pacing, "ROUND_SECONDS", (60, 60))
    grants = []

    def note(handle, method, arguments):
        if method in ("start", "follow"):
            grants.append(arguments[-1])

    model = blank_model(replay=0, batch_words=1000)
    local_run(model, written(tmp_path, LINES * 2, 4), 4, LocalScheduler(note)).execute()
    assert sum(grant.allowance > 0 for grant in grants if not grant.read) == 1
    assert all(grant.allowance for grant in grants if grant.read > 40_000)


def test_a_forgotten_user_is_in_no_workers_sessions(logs):
    options = OPTIONS | {"sessions": True, "replay": 1}
    model, file = blank_model(**options), logs / "events"
    run = local_run(model, [logs], 2, follow=True, format="jsonl", field=["item"])
    with going(run) as until:
        file.write_bytes(as_json([(7, "a", 1), (7, "b", 2)]))
        until(lambda: model.progress.records_read == 2)
        with run._engine.locks.in_order():
            assert model.forget_users(np.array([*open_sessions(model)]).view(np.uint64)) == 1
        append(file, as_json([(7, "c", 3), (7, "d", 4)]).decode().splitlines())
        until(lambda: model.progress.records_read == 4)
    assert set(pairs_in(model)) == {("a", "b"), ("c", "d")}
