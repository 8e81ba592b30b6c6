"""Single rounds, driven by hand."""

import numpy as np
import pytest

from streamw2v.arrays import unit
from streamw2v.cluster.combining import Sums, add_merged, curvature_of
from streamw2v.cluster.merging import Contribution, Merger
from streamw2v.cluster.replica import Replica
from streamw2v.cluster.tracking import ChangeTracker
from streamw2v.model.worker import Worker
from streamw2v.store.models import contents
from streamw2v.text.splitter import split
from tests.cluster.dividing import blank_model, vocabulary
from tests.support.learning import name_storm, random_name, topic_lines

DIM = 32


def merged(changes, work, partners):
    sums = Sums(changes.sum(axis=0, keepdims=True), np.square(changes).sum().reshape(1))
    row, numbers = np.zeros((1, DIM), np.float32), np.float32([[work], [len(changes)]])
    add_merged(row, sums, np.zeros(1, np.int32), *numbers, curvature_of(partners, DIM))
    assert not (sums.vectors.any() or sums.squares.any())
    return row[0]


@pytest.fixture
def partners():
    """With a second moment of 25 in one direction, and of 0.04 in all others."""
    scales = np.float32([*[0.2] * (DIM - 1), 5])
    return np.random.default_rng(0).standard_normal((5000, DIM), np.float32) * scales


def test_changes_add_up_where_workers_went_a_little_way_and_average_where_they_arrived(partners):
    changes = np.eye(4, DIM, dtype=np.float32)
    changes[:, -1] = 1
    result = merged(changes, 1.0, partners)
    assert result[:4] == pytest.approx(1, abs=0.03)
    assert result[-1] == pytest.approx(1, abs=0.03)
    assert merged(changes, 1e4, partners) == pytest.approx(changes.mean(axis=0), abs=1e-3)


def test_equal_changes_are_averaged_whatever_the_estimate(partners):
    changes = np.ones((16, DIM), np.float32)
    assert merged(changes, 0.0, partners) == pytest.approx(changes[0])


def train(model, lines, repeats=None):
    ids = model.count(model.counter.prepare(split("\n".join(lines).encode()), repeats))
    Worker(model).train(model.plan(ids, True, 0, model.settings.alpha))
    return model


def rows_by_word(model, name):
    return dict(zip(vocabulary(model), model.weights.by_row[name], strict=False))


class Driver:
    def __init__(self, workers):
        self.model = train(blank_model(sample=0), topic_lines(1000))
        self.replicas = [Replica(contents(self.model)) for _ in range(workers)]
        self._merger, self._tracker = Merger(self.model), ChangeTracker(self.model)

    def round(self, meanwhile=lambda: None):
        version = self._tracker.refresh()
        updates = [*filter(None, (replica.take_update(10**6) for replica in self.replicas))]
        meanwhile()
        wanted = self._merger.counts.unspelled(updates)
        for replica, places in zip(self.replicas, wanted, strict=False):
            self.model.lexicon.add_words(replica.spell(places))
        self._merger.merge([*map(Contribution, updates)], self.model.settings.alpha)
        self._tracker.refresh()
        news = self._tracker.news_since(version)
        for replica in self.replicas:
            replica.follow(news, None)
        return updates, news


def test_only_changed_rows_travel_and_all_copies_then_agree():
    driver = Driver(2)
    train(driver.replicas[0], topic_lines(50, ["cat", "new"]))
    [update], news = driver.round()
    assert len(update.changes["inputs"].places) == len(news.matrices["inputs"].places) == 24
    for replica in driver.replicas:
        assert vocabulary(replica) == vocabulary(driver.model)
        for name in ("inputs", "outputs"):
            own = rows_by_word(replica, name)
            for word, row in rows_by_word(driver.model, name).items():
                np.testing.assert_allclose(own[word], row, rtol=0.005, atol=1e-6)


def test_the_names_that_workers_place_reach_the_driver():
    driver = Driver(2)
    for replica in driver.replicas:
        train(replica, topic_lines(3000, seed=1), replica.repeats)
    driver.round()
    for replica in driver.replicas:
        lines = name_storm(["cata", "carb", "seac", "lawd", "cate", "carf"], range(100))
        train(replica, lines, replica.repeats)
    placed = rows_by_word(driver.replicas[0], "vectors")[random_name(50)].copy()
    driver.round()
    assert unit(rows_by_word(driver.model, "vectors")[random_name(50)]) @ unit(placed) > 0.95


def test_what_a_worker_learns_during_a_round_comes_with_the_next():
    driver = Driver(1)
    replica, before = driver.replicas[0], vocabulary(driver.model)["seaa"]
    train(replica, topic_lines(50, ["cat"]))
    learned = {}

    def meanwhile():
        train(replica, ["seaa lawb"] * 200)
        learned.update({word: row.copy() for word, row in rows_by_word(replica, "inputs").items()})

    driver.round(meanwhile)
    assert (vocabulary(driver.model)["seaa"], vocabulary(replica)["seaa"]) == (before, before + 200)
    assert not np.allclose(rows_by_word(driver.model, "inputs")["seaa"], learned["seaa"], atol=0.02)
    driver.round()
    assert vocabulary(driver.model)["seaa"] == before + 200
    np.testing.assert_allclose(
        rows_by_word(driver.model, "inputs")["seaa"], learned["seaa"], atol=0.02
    )


def test_a_change_of_sense_that_one_worker_sees_reaches_all():
    driver = Driver(2)
    first, second = (train(replica, topic_lines(50)) for replica in driver.replicas)
    own = first.weights.averages
    own.changed_at[3], own.history[3, :2], own.boosts[3] = 5000, 30, 3
    driver.round()
    for averages in (driver.model.weights.averages, second.weights.averages):
        assert (averages.history[3, 0], averages.boosts[3]) == (30, 3)
        assert np.flatnonzero(averages.changed_at).tolist() == [3]
