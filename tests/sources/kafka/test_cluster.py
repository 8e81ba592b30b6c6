"""The Kafka source against three real brokers that fail, move and lose data."""

import copy
import json
import signal
import socket
from contextlib import ExitStack, closing, suppress

import pytest
from kafka import TopicPartition, errors
from kafka.protocol.metadata import MetadataRequest
from kafka.record import MemoryRecords

from rigs.crashing import Trainer, totals, true_totals, zipf_lines
from rigs.kafka_broker import ThreeBrokers, free_ports
from rigs.services import wait_for
from streamw2v.sources.kafka import connection, watcher
from tests.sources.kafka.reading import Run, need_kafka, numbered, read_to_end

pytestmark = pytest.mark.cluster


class Cluster(ThreeBrokers):
    """A frozen broker is silent, as behind a broken network, and is back sooner than a dead one."""

    def freeze(self, node):
        self[node].process.send_signal(signal.SIGSTOP)
        wait_for(lambda: node not in self.alive())

    def thaw(self, node):
        self[node].process.send_signal(signal.SIGCONT)
        wait_for(lambda: node in self.alive())

    def alive(self):
        return {broker.node_id for broker in self._metadata().brokers}

    def partition(self, topic, number=0):
        (found,) = self._metadata(MetadataRequest.MetadataRequestTopic(name=topic)).topics
        return next(part for part in found.partitions if part.partition_index == number)

    def _metadata(self, *topics):
        """From broker 1. kafka-python's own client might ask one that is frozen."""
        address = connection.Address("127.0.0.1", self[1].port)
        with closing(connection.Connection(address, {"client_id": "test"})) as link:
            return link.ask(MetadataRequest(topics=topics, allow_auto_topic_creation=False), 60)


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    need_kafka()
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def cluster(brokers):
    """With all three alive, whatever the last test left."""
    for broker in brokers.brokers:
        if broker.process.poll() is not None:
            broker.start()
        brokers.thaw(broker.node)
    return brokers


def committed(cluster, group):
    with cluster.admin() as admin, suppress(errors.RetriableError):  # no coordinator yet
        return sum(at.offset for at in admin.list_group_offsets(group)[group].values())


def test_dead_and_silent_bootstrap_addresses_do_not_hold_up_the_start(cluster, monkeypatch):
    cluster.create("bootstrap", [[1], [2], [3]])
    cluster.send("bootstrap", numbered("a", 30), (0, 1, 2))
    monkeypatch.setattr(connection, "PATIENCE", 10_000)  # so that waiting for one is a hang
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = [silent.getsockname()[1], *free_ports(1), cluster[2].port]
        address = ",".join(f"127.0.0.1:{port}" for port in ports)
        for _ in range(10):
            assert read_to_end(address, "bootstrap") == numbered("a", 30)
        with Run(address, "bootstrap", group="bootstrap") as run:
            run.until_count(30)
            run.source.saved(run.positions)
            wait_for(lambda: committed(cluster, "bootstrap") == 30)


def test_a_partition_that_moves_to_a_new_broker_is_followed(cluster, caplog):
    cluster.create("moving", [[2], [2]])
    cluster.send("moving", numbered("a", 100), (0, 1))
    with Run(cluster.address, "moving") as run:
        run.until_count(100)
        with cluster.admin() as admin:
            admin.alter_partition_reassignments({TopicPartition("moving", 1): [3]})
        wait_for(lambda: cluster.partition("moving", 1).replica_nodes == [3])
        cluster.send("moving", numbered("b", 40), (0, 1))
        wait_for(lambda: run.source.lag() == 40)
        assert sorted(run.until_count(140)) == numbered("a", 100) + numbered("b", 40)
        assert run.source.lag() == 0
    assert "unavailable" not in caplog.text
    assert "dropped" not in caplog.text


def test_the_replica_in_the_clients_rack_is_read(cluster, monkeypatch):
    def recording(self, request, *options):
        answer = ask(self, request, *options)
        if request.name == "FetchRequest" and answer.responses[0].partitions[0].records:
            ports.add(self.address.port)
        return answer

    ask, ports = connection.Connection.ask, set()
    monkeypatch.setattr(connection.Connection, "ask", recording)
    monkeypatch.setenv("STREAMW2V_KAFKA_CLIENT_RACK", "rack-3")
    cluster.create("racks", [[1, 3]])
    cluster.send("racks", numbered("a", 100))
    wait_for(lambda: len(cluster.partition("racks").isr_nodes) == 2)
    assert read_to_end(cluster.address, "racks") == numbered("a", 100)
    assert ports == {cluster[3].port}


def test_a_compacted_transactional_topic_with_an_empty_marker(cluster):
    eager = {"segment.ms": "1", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}
    cluster.create("compacted", [[1]], {"cleanup.policy": "compact"} | eager)
    first, second = (cluster.producer(transactional_id="compacted") for _ in range(2))
    first.init_transactions()
    for key, value in [(b"a", b"old"), (b"b", b"kept"), (b"a", b"new"), (b"c", b"aborted")]:
        first.begin_transaction()
        first.send("compacted", value, key).get(60)
        if value != b"aborted":
            first.commit_transaction()
    second.init_transactions()  # aborts the open one, with a marker of a new producer epoch
    plain = cluster.producer()

    def has_empty_marker():
        plain.send("compacted", b"filler", b"filler").get(60)  # rolls a segment, to be cleaned
        try:
            logs = [path.read_bytes() for path in cluster[1].folder.glob("data/compacted-0/*.log")]
        except FileNotFoundError:
            return False
        return any(
            b.is_control_batch and not b.records_count for log in logs for b in MemoryRecords(log)
        )

    wait_for(has_empty_marker, 120)
    for producer in (first, second, plain):
        producer.close(timeout=1)
    with Run(cluster.address, "compacted", until_end=True) as run:
        assert [value for value in run.until() if value != "filler"] == ["kept", "new"]
        assert (run.skipped, run.source.lag()) == (0, 0)


def test_a_partition_with_no_leader_holds_up_no_other(cluster, caplog, monkeypatch):
    monkeypatch.setattr(watcher, "UNREADABLE_SECONDS", 0.5)
    cluster.create("leaderless", [[1], [3]])
    old, new, newer = numbered("a", 20), numbered("b", 10), numbered("c", 10)
    cluster.send("leaderless", old, (0, 1))
    with ExitStack() as stack:
        running = stack.enter_context(Run(cluster.address, "leaderless"))
        cluster.freeze(3)
        started = stack.enter_context(Run(cluster.address, "leaderless", until_end=True))
        assert started.until_count(10) == old[::2]
        with Run(cluster.address, "leaderless", start_at="latest") as latest:
            pass
        cluster.send("leaderless", new)
        wait_for(lambda: running.source.lag() == 30)
        assert running.until_count(20) == old[::2] + new
        wait_for(lambda: "Could not read topic leaderless partition 1" in caplog.text)
        assert running.source.lag() == 10
        cluster.thaw(3)
        assert sorted(started.until()) == old
        cluster.send("leaderless", newer, [1])
        assert sorted(running.until_count(40)) == old + new + newer
    assert read_to_end(cluster.address, "leaderless", latest.positions) == new + newer
    assert "unavailable" not in caplog.text


def test_unclean_elections_are_noticed_and_no_record_is_skipped(cluster, caplog):
    def elect(winner, loser):
        cluster.freeze(loser)
        cluster.thaw(winner)
        wait_for(lambda: cluster.partition("unclean").leader_id == winner)

    def resumed(run):
        return read_to_end(cluster.address, "unclean", copy.deepcopy(run.positions))

    cluster.create("unclean", [[2, 3]], {"unclean.leader.election.enable": "true"})
    common, lost, new = numbered("a", 100), numbered("b", 100), numbered("c", 150)
    cluster.send("unclean", common)
    wait_for(lambda: len(cluster.partition("unclean").isr_nodes) == 2)
    cluster.freeze(3)
    cluster.send("unclean", lost)
    with Run(cluster.address, "unclean", until_end=True) as stopped:
        assert stopped.until() == common + lost
    with Run(cluster.address, "unclean", start_at="latest") as latest:
        pass
    with Run(cluster.address, "unclean") as running:
        running.until_count(200)
        elect(3, 2)
        cluster.send("unclean", new[:50])
        assert resumed(stopped) == new[:50]  # from past the log's end
        cluster.send("unclean", new[50:])
        assert resumed(stopped) == resumed(latest) == new
        assert running.until_count(350) == common + lost + new
    told = "dropped the last 100 offsets that were trained from topic unclean partition 0"
    assert caplog.text.count(told) == 4

    # Broker 2 has none of the second epoch, and its first goes on to 200, not 100.
    with Run(cluster.address, "unclean", until_end=True) as second:
        assert second.until() == common + new
    elect(2, 3)
    assert resumed(second) == lost


def test_counts_are_exact_when_a_leader_dies_and_then_the_trainer(cluster, cli, tmp_path):
    model, lines = tmp_path / "model", zipf_lines(6000)
    source = ["--kafka", f"{cluster[2].address},{cluster[3].address}", "--topic", "leaders"]
    cluster.create("leaders", [[2, 3, 1], [3, 2, 1], [2, 1, 3]])
    cluster.send("leaders", lines[:2000], (0, 1, 2))
    with Trainer(model, *source, "--replay", 0) as trainer:
        trainer.wait_until(lambda: trainer.records_saved() == 2000)
        cluster.send("leaders", lines[2000:3000], (0, 1, 2))
        cluster[2].kill()
        wait_for(lambda: 2 not in cluster.alive())
        cluster.send("leaders", lines[3000:5000], (0, 1, 2))
        trainer.wait_until(lambda: trainer.records_saved() >= 5000)
        assert "dropped" not in trainer.log
        cluster.send("leaders", lines[5000:], (0, 1, 2))
    cli("train", "--model", model, *source, "--until-end")
    assert totals(model) == true_totals(lines)
    assert json.loads(cli("info", "--json", "--model", model).stdout)["records_skipped"] == 0


def test_brokers_that_return_at_new_addresses_are_found(cluster, caplog):
    cluster.create("addresses", [[1], [2], [3]])
    cluster.send("addresses", numbered("a", 30), (0, 1, 2))
    with Run(cluster.address, "addresses", group="addresses") as run:
        run.until_count(30)
        run.source.saved(dict(run.positions))
        cluster.kill()
        wait_for(lambda: "unavailable" in caplog.text)
        assert run.source.lag() is None
        # Another broker now answers at the bootstrap address.
        cluster[3].port, cluster[1].port, cluster[2].port = cluster[1].port, *free_ports(2)
        cluster.start()
        wait_for(lambda: all(cluster.partition("addresses", n).leader_id > 0 for n in range(3)))
        cluster.send("addresses", numbered("b", 30), (0, 1, 2))
        assert sorted(run.until_count(60)) == numbered("a", 30) + numbered("b", 30)
        wait_for(lambda: "is back" in caplog.text)
        run.source.saved(dict(run.positions))
        wait_for(lambda: committed(cluster, "addresses") == 60)
