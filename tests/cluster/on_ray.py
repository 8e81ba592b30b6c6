"""The command on a real Ray cluster. test_ray.py runs this file in a network of its own."""

import json
import os
import signal
import socket
import time

import numpy as np
import pytest

from rigs.cluster_crashing import crash_repeatedly
from rigs.crashing import totals, true_totals, zipf_lines
from rigs.kafka_broker import Broker
from rigs.ray_cluster import RayCluster, is_isolated
from rigs.services import running, service, wait_for
from streamw2v import Vectors
from streamw2v.store.models import load_model
from streamw2v.store.reader import ModelDirectory
from tests.cluster.dividing import open_sessions, written
from tests.support.events import as_json, clicks
from tests.support.learning import purity, topic_lines
from tests.support.pgvector import with_pgvector

assert is_isolated(), "Run tests/cluster/test_ray.py instead."


@pytest.fixture(scope="module")
def cluster():
    with RayCluster(nodes=2, cpus=2) as running:
        yield running


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def model(tmp_path):
    return tmp_path / "streamw2v-model"


def test_no_address_starts_a_cluster_and_a_dead_one_is_soon_reported(cli, tmp_path):
    files = written(tmp_path, topic_lines(10), 2)
    (tmp_path / "ray").mkdir()
    env = os.environ | {"RAY_TMPDIR": str(tmp_path), "RAY_AUTH_TOKEN": "0" * 64}

    def refusal(address, status, **more):
        arguments = "train", "--ray", address, "--workers", 2, *files
        return cli(*arguments, status=status, env=env | more).stderr

    assert "starts no cluster" in refusal("local", 2)
    assert "starts no cluster" in refusal("", 2)
    assert "starts no cluster" in refusal("auto", 2, RAY_ADDRESS="local")
    assert "Cannot join" in refusal("auto", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address, began = f"127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        assert "Cannot join" in refusal(address, 1)
        assert time.monotonic() - began < 60  # Ray's own patience lasts for minutes
    assert "No Ray cluster answers" in refusal(address, 1)
    assert not [*(tmp_path / "ray").iterdir()]


def test_what_cannot_be_shared_is_refused_by_name(cli, cluster, tmp_path):
    train = "train", "--ray", cluster.address, "--workers", 2
    assert "stdin" in cli(*train, status=2).stderr
    assert "hierarchical softmax" in cli(*train, "--loss", "hs", __file__, status=2).stderr
    assert "needs --workers" in cli(*train[:3], __file__, status=2).stderr
    (tmp_path / "notes.jsonl").write_text("not JSON\n" * 50)
    said = cli(*train, "--format", "jsonl", "--field", "a", "notes.jsonl", status=1).stderr
    assert "Worker 1: Cannot use" in said


def test_a_model_moves_from_one_machine_to_a_cluster_and_back(cli, cluster, model, tmp_path):
    lines = topic_lines(3000)
    first, *middle, last = (path.name for path in written(tmp_path, lines, 7))
    cli("train", first)
    said = cli("train", "--ray", cluster.address, "--workers", 5, first, *middle).stderr
    assert "share what it has" in said  # there are four CPUs
    assert f"Skipped {tmp_path / first}: it has already been trained" in said
    assert purity(Vectors.load(model)) == 1
    cli("train", first, *middle, last)
    assert totals(model) == true_totals(lines)
    wait_for(lambda: not cluster.workers())


def test_counts_are_exact_after_kills_of_workers_a_node_and_the_driver(cluster, broker, model):
    lines = zipf_lines(20_000)
    victims = crash_repeatedly(cluster, broker, "kills", model, lines, kills=5)
    assert {"worker", "node", "driver"} <= set(victims)
    assert totals(model) == true_totals(lines)
    with broker.admin() as admin:
        offsets = admin.list_group_offsets("kills")["kills"]
    assert sum(committed.offset for committed in offsets.values()) == len(lines)


def test_a_live_topic(cli, cluster, broker, model):
    def is_known(word):
        return client.get("/v1/similar", params={"word": word}).status_code == 200

    def teach(word, partitions):
        broker.send("live", [f"{word} {line}" for line in topic_lines(6, ["cat"])], partitions)

    broker.create("live", 2)
    broker.send("live", topic_lines(2000), (0, 1))
    options = "--kafka", broker.address, "--topic", "live", "--serve", "127.0.0.1:0"
    ray = "--ray", cluster.address, "--workers", 3
    with service("train", "--model", model, *options, *ray) as client:
        wait_for(lambda: "records_read_total 2000" in client.get("/metrics").text, 120)
        assert "2 partitions for 3 workers" in client.process.log()
        assert all(map(cluster.workers, cluster.nodes))
        teach("ocelot", (0, 1))  # neither worker sees it five times
        wait_for(lambda: is_known("ocelot"))

        cli("forget", "ocelot")
        with broker.admin() as admin:
            admin.create_partitions({"live": 4})
        teach("ocelot", (0, 1))
        teach("margay", (2, 3))
        wait_for(lambda: "records_read_total 2018" in client.get("/metrics").text)
        wait_for(lambda: is_known("margay"))
        assert not is_known("ocelot")

        wait_for(lambda: len(cluster.workers()) == 3)
        os.kill(frozen := cluster.workers()[0], signal.SIGSTOP)
        words = ["lynx", "puma", "serval"]
        for partition, word in enumerate(words):
            teach(word, [partition])
        wait_for(lambda: sum(map(is_known, words)) == 2)
        os.kill(frozen, signal.SIGCONT)
        wait_for(lambda: all(map(is_known, words)))
        assert client.get("/healthz").status_code == 200
        assert "lag_records 0" in client.get("/metrics").text
    assert totals(model)[1] == 2036
    assert not any(b"ocelot" in path.read_bytes() for path in model.rglob("*") if path.is_file())


def test_publish_follows_a_cluster_that_follows_files(cli, cluster, model, tmp_path):
    def table():
        rows = db.sql("SELECT word, embedding::text FROM word_vectors")
        return {word: np.float32(json.loads(text)).tolist() for word, text in rows}

    (logs := tmp_path / "logs").mkdir()
    written(logs, lines := topic_lines(2000), 8)
    ray = "--ray", cluster.address, "--workers", 2
    follow = "--model", model, "--follow"
    with with_pgvector() as db, running("publish", db.url, *follow, "--tolerance", 0) as publisher:
        with running("train", *ray, *follow, logs):
            wait_for(lambda: "Published" in publisher.log() and len(table()) == 48, 120)
            cli("forget", "cata")
            wait_for(lambda: "cata" not in table())
            (logs / "new.txt").write_text("margay catb catc\n" * 6)
            wait_for(lambda: "margay" in table() and totals(model)[1] == len(lines) + 6)
        saved = Vectors.load(model)
        wait_for(lambda: table() == {word: saved[word].tolist() for word in saved.index_to_key})


def test_sessions_need_a_topic_that_is_partitioned_by_their_key(cli, cluster, broker, tmp_path):
    def train(topic, model, *more, status=0):
        events = "--format", "jsonl", "--field", "item", "--session-key", "user"
        source = "--kafka", broker.address, "--topic", topic, "--until-end"
        options = "--session-time", "time", "--replay", 0, "--model", model
        return cli("train", *events, *source, *options, *more, status=status)

    records = as_json(clicks(4000, users=100)).splitlines()
    broker.create("keyed", 2), broker.create("mixed", 2)
    for partition in (0, 1):
        own = [record for record in records if json.loads(record)["user"] % 2 == partition]
        broker.send("keyed", own, [partition])
    train("keyed", "one")
    train("keyed", "two", "--ray", cluster.address, "--workers", 2)
    one, two = (load_model(ModelDirectory(tmp_path / name), {}).model for name in ("one", "two"))
    assert len(open_sessions(one)) == 100
    assert open_sessions(one) == open_sessions(two)
    assert totals(tmp_path / "one") == totals(tmp_path / "two")

    broker.send("mixed", records, (0, 1))
    said = train("mixed", "three", "--ray", cluster.address, "--workers", 2, status=2).stderr
    assert "key the topic by it" in said
