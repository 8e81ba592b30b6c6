"""The Kafka source against a real broker."""

import json
import os
import re
import time
from contextlib import closing
from datetime import UTC, datetime

import msgpack
import pytest
from kafka import KafkaConsumer, TopicPartition

from rigs.crashing import Trainer, crash_repeatedly, totals, true_totals, zipf_lines
from rigs.services import wait_for
from streamw2v.sources.kafka import connection, fetcher, partitions, watcher
from tests.sources.kafka.reading import Run, numbered, read_to_end


def remake(broker, topic, values):
    with broker.admin() as admin:
        admin.delete_topics([topic])
    broker.create(topic)
    broker.send(topic, values)


def test_resuming_after_any_block_gives_each_record_once(broker, topic):
    broker.create(topic + "2")
    broker.send(topic, numbered("a", 900), (0, 1))
    broker.send(topic + "2", numbered("b", 300))
    topics, positions = f"{topic},{topic}2", {}
    with Run(broker.address, topics, positions, size=500) as run:
        assert run.source.lag() == 1200
        first = run.until_count(500)
        assert len(first) < 800
    rest = read_to_end(broker.address, topics, positions)
    assert sorted(first + rest) == numbered("a", 900) + numbered("b", 300)
    assert read_to_end(broker.address, topics, positions) == []


def test_every_codec_is_read_and_tombstones_are_counted(broker, topic):
    codecs = ["gzip", "lz4", "snappy", "zstd"]
    for codec in codecs:
        broker.send(topic, [*numbered(codec, 200), None], compression_type=codec)
    with Run(broker.address, topic, until_end=True) as run:
        assert run.until() == [value for codec in codecs for value in numbered(codec, 200)]
        assert (run.skipped, run.source.lag(), run.source.fraction_done()) == (4, 0, 1)


def test_only_committed_transactions_are_read(broker, topic):
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions()
    for value in ("aborted", "committed", "aborted", "open"):
        producer.begin_transaction()
        producer.send(topic, value.encode(), partition=0).get(30)
        if value != "open":
            (producer.abort_transaction if value == "aborted" else producer.commit_transaction)()
    positions = {}
    with Run(broker.address, topic, positions) as run:
        run.until(lambda: positions[f"kafka:{topic}:0"]["offset"] == 6)
        assert (run.values, run.source.lag()) == (["committed"], 0)
    assert read_to_end(broker.address, topic) == ["committed"]
    producer.commit_transaction()
    producer.close()
    with Run(broker.address, topic, positions) as run:
        assert run.until_count(1) == ["open"]


def test_until_end_leaves_later_records_for_the_next_run(broker, topic):
    broker.send(topic, numbered("early", 10))
    with Run(broker.address, topic, until_end=True) as run:
        broker.send(topic, numbered("late", 10), (0, 1))
        assert run.until() == numbered("early", 10)
    assert read_to_end(broker.address, topic, run.positions) == numbered("late", 10)


def test_from_latest_is_fixed_before_anything_is_read(broker, topic):
    broker.send(topic, ["old"])
    with Run(broker.address, topic, start_at="latest") as run:
        pass
    broker.send(topic, ["new", "newer"], (0, 1))
    assert read_to_end(broker.address, topic, run.positions, start_at="latest") == ["new", "newer"]


def test_from_a_time(broker, topic):
    now = int(time.time())
    producer = broker.producer()
    for partition, age in [(0, 300), (0, 100), (1, 300)]:
        producer.send(topic, b"%d" % age, partition=partition, timestamp_ms=(now - age) * 1000)
    producer.close()
    moment = datetime.fromtimestamp(now - 200, UTC).isoformat()
    assert read_to_end(broker.address, topic, start_at=moment) == ["100"]


def test_added_partitions_start_at_their_earliest(broker, topic):
    def grow(count):
        with broker.admin() as admin:
            admin.create_partitions({topic: count})
            admin.wait_for_topics([topic])
        broker.send(topic, [f"in {count}"], [count - 1])

    with Run(broker.address, topic, start_at="latest") as run:
        grow(3)
        assert run.until_count(1) == ["in 3"]
    grow(4)
    assert read_to_end(broker.address, topic, run.positions, start_at="latest") == ["in 4"]


@pytest.mark.parametrize("running", [False, True])
def test_offsets_lost_to_retention_are_counted_and_reported(broker, topic, caplog, running):
    broker.send(topic, numbered("a", 100))
    with Run(broker.address, topic) as run:
        with broker.admin() as admin:
            admin.delete_records({TopicPartition(topic, 0): 37})
        if running:
            run.until_count(63)
    if not running:
        with Run(broker.address, topic, run.positions, until_end=True) as run:
            run.until()
    assert (run.values, run.skipped) == (numbered("a", 100)[37:], 37)
    assert "Lost 37 offsets" in caplog.text


def test_records_deleted_with_their_topic_are_counted(broker, topic, caplog):
    broker.send(topic, numbered("a", 20))
    with Run(broker.address, topic) as run:
        remake(broker, topic, ["b"])
        assert (run.until_count(1), run.skipped) == (["b"], 20)
    assert "Lost 20 offsets" in caplog.text


@pytest.mark.parametrize(("offset", "dropped"), [(30, 0), (100, 0), (120, 20)])
def test_a_position_saved_with_no_leader_epoch_resumes(broker, topic, caplog, offset, dropped):
    broker.send(topic, numbered("a", 100))
    with broker.admin() as admin:
        topic_id = str(admin.describe_topics([topic])[0]["topic_id"])
    positions = {f"kafka:{topic}:0": {"offset": offset, "topic_id": topic_id}}
    assert read_to_end(broker.address, topic, positions) == numbered("a", 100)[offset:]
    assert positions[f"kafka:{topic}:0"]["offset"] == 100
    assert positions[f"kafka:{topic}:0"]["epochs"]
    assert re.findall(r"dropped the last (\d+)", caplog.text) == [str(dropped)] * bool(dropped)


def test_a_cluster_restored_from_before_the_saved_epoch_is_believed_in_time(
    broker, topic, monkeypatch
):
    monkeypatch.setattr(partitions, "STALE_SECONDS", 0.2)
    broker.send(topic, numbered("a", 100))
    read_to_end(broker.address, topic, positions := {})
    positions[f"kafka:{topic}:0"] |= {"offset": 80, "epochs": [[0, 0], [9, 60]]}
    assert read_to_end(broker.address, topic, positions) == numbered("a", 100)[60:]


@pytest.mark.parametrize(("fetch", "metadata"), [(4, 4), (11, 9), (12, 11)])
def test_older_versions_of_the_protocol(broker, topic, monkeypatch, fetch, metadata):
    """Those of Kafka 0.11, 2.4 and 2.8."""
    monkeypatch.setitem(connection.VERSIONS, "FetchRequest", (fetch, fetch))
    monkeypatch.setitem(connection.VERSIONS, "MetadataRequest", (metadata, metadata))
    broker.send(topic, numbered("a", 20))
    with Run(broker.address, topic) as run:
        run.until_count(20)
        remake(broker, topic, numbered("b", 5))
        assert run.until_count(25) == numbered("a", 20) + numbered("b", 5)


def test_little_is_fetched_ahead_and_lag_stays_fresh(broker, topic, monkeypatch):
    monkeypatch.setattr(fetcher, "FETCH_BYTES", 2000)
    monkeypatch.setattr(partitions, "READ_AHEAD_BYTES", 2000)
    monkeypatch.setattr(fetcher, "ENDS_EVERY", 0.05)
    broker.send(topic, numbered("a", 2000), batch_size=500)
    with Run(broker.address, topic) as run:
        run.until_count(1)
        broker.send(topic, ["last"])
        wait_for(lambda: run.source.lag() == 2001 - len(run.values))
        with broker.admin() as admin:
            admin.delete_records({TopicPartition(topic, 0): 2000})
        run.until(lambda: run.values[-1] == "last")
    assert len(run.values) < 500
    assert len(run.values) + run.skipped == 2001


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("running", [False, True])
def test_a_remade_topic_is_read_from_its_start(broker, topic, caplog, running, count):
    broker.send(topic, numbered("a", 20), (0, 1))
    with Run(broker.address, topic) as run:
        run.until_count(20)
        remake(broker, topic, numbered("b", count))
        if running:
            assert run.until_count(20 + count)[20:] == numbered("b", count)
    if not running:
        caplog.clear()
    rest = read_to_end(broker.address, topic, run.positions)
    assert rest == ([] if running else numbered("b", count))
    assert list(run.positions) == [f"kafka:{topic}:0"]
    assert caplog.text.count("deleted and made again") == 1


def test_a_deleted_topic_is_reported_and_not_made_again(broker, topic, caplog, monkeypatch):
    monkeypatch.setattr(watcher, "METADATA_EVERY", 1.0)  # so that the fetcher notices first
    broker.send(topic, ["a"])
    with Run(broker.address, topic) as run, broker.admin() as admin:
        run.until_count(1)
        admin.delete_topics([topic])
        run.until(lambda: "deleted" in caplog.text)
        assert topic not in admin.list_topics()


def test_a_header_that_is_not_utf8_does_no_harm(broker, topic):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff" * len(self)

    broker.send(topic, ["before"])
    producer = broker.producer()
    producer.send(topic, b"poison", partition=0, headers=[(NotUtf8("key"), b"")]).get(30)
    producer.close()
    broker.send(topic, ["after"])
    assert read_to_end(broker.address, topic) == ["after", "before", "poison"]


def test_values_are_transcoded(broker, topic):
    broker.send(topic, ["中文 词".encode("gbk")])
    assert read_to_end(broker.address, topic, encoding="gbk") == ["中文 词"]


def test_the_group_gets_saved_offsets_only(broker, topic):
    broker.send(topic, numbered("a", 5))
    with Run(broker.address, topic, group=topic) as run:
        run.until_count(5)
        run.source.saved(dict(run.positions))
        broker.send(topic, numbered("b", 5))
        run.until_count(10)
    with broker.admin() as admin:
        committed = admin.list_group_offsets(topic)[topic]
    assert {key.partition: value.offset for key, value in committed.items()} == {0: 5, 1: 0}


def test_a_group_with_a_member_is_reported_and_reading_goes_on(broker, topic, caplog):
    member = KafkaConsumer(topic, bootstrap_servers=broker.address, group_id=topic)
    with closing(member), Run(broker.address, topic, group=topic) as run:
        wait_for(lambda: member.partitions_for_topic(topic))  # or it may join with no partitions
        wait_for(lambda: member.poll(100) or member.assignment())
        run.source.saved(dict(run.positions))
        wait_for(lambda: "Cannot commit offsets" in caplog.text)
        broker.send(topic, ["a"])
        assert run.until_count(1) == ["a"]


def test_a_damaged_batch_ends_the_run_just_before_it(broker, topic, cli):
    train = ["train", "--kafka", broker.address, "--topic", topic, "--until-end", "--replay", 0]
    lines = zipf_lines(8000)
    broker.send(topic, [*lines, "victim", *lines])
    (segment,) = broker.folder.glob(f"data/{topic}-0/*.log")
    with segment.open("r+b", buffering=0) as log:
        at = log.read().index(b"victim")
        os.pwrite(log.fileno(), b"V", at)
        assert "damaged batch" in cli(*train, status=1).stderr
        assert 0 < json.loads(cli("info", "--json").stdout)["records_read"] <= 8000
        os.pwrite(log.fileno(), b"v", at)
    cli(*train)
    assert json.loads(cli("info", "--json").stdout)["records_read"] == 16_001


def test_kills_and_a_broker_restart_change_no_count(broker, topic, tmp_path):
    lines = zipf_lines(20_000)
    crash_repeatedly(broker, topic, tmp_path / "model", lines, kills=4)
    assert totals(tmp_path / "model") == true_totals(lines)


def test_a_wrong_field_loses_nothing(broker, topic, cli, tmp_path):
    lines = zipf_lines(300)
    broker.send(
        topic, [json.dumps({"message": line}) for line in lines] + ["{broken", None], (0, 1)
    )
    train = ["train", "--kafka", broker.address, "--topic", topic, "--format", "jsonl"]
    assert "nope" in cli(*train, "--field", "nope", "--group", topic, status=1).stderr
    with broker.admin() as admin:
        assert not any(at.offset for at in admin.list_group_offsets(topic)[topic].values())
    cli(*train, "--field", "message", "--until-end")
    assert totals(tmp_path / "streamw2v-model") == true_totals(lines)
    assert json.loads(cli("info", "--json").stdout)["records_skipped"] == 2
    broker.send(topic, ["{broken"] * 60, (0, 1))
    cli(*train, "--field", "message", "--until-end")
    assert json.loads(cli("info", "--json").stdout)["records_skipped"] == 62


def test_from_latest_survives_a_kill_and_sigterm_saves(broker, topic, tmp_path):
    model, lines = tmp_path / "model", zipf_lines(200)
    train = ["--kafka", broker.address, "--topic", topic, "--from", "latest", "--format", "msgpack"]
    broker.send(topic, [msgpack.packb("old")])
    with Trainer(model, *train, every="1h") as trainer:
        trainer.wait_until(trainer.has_saved)
    broker.send(topic, map(msgpack.packb, lines))
    with Trainer(model, *train, "--group", topic, "--metrics-json", every="1h") as trainer:
        trainer.wait_until(lambda: '"records_read": 200' in trainer.log)
        trainer.process.terminate()
        assert trainer.process.wait(60) == 0
    assert totals(model) == true_totals(lines)
    with broker.admin() as admin:
        assert sum(at.offset for at in admin.list_group_offsets(topic)[topic].values()) == 201
