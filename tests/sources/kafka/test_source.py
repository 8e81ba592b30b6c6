"""The Kafka source against a real broker."""

import json
import logging
import os
import re
import socket
import time
from datetime import UTC, datetime

import msgpack
import pytest
from kafka import TopicPartition

from rigs.crashing import Trainer, crash_repeatedly, totals, true_totals, zipf_lines
from rigs.kafka_broker import PASSWORD, USER, Broker, free_ports
from rigs.services import wait_for
from streamw2v.errors import Streamw2vError
from streamw2v.sources.kafka import connection, fetcher, partitions, watcher
from tests.sources.kafka.reading import Run, need_kafka, numbered, read_to_end


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    need_kafka()
    with Broker(tmp_path_factory.mktemp("kafka"), secure=True) as running:
        yield running


@pytest.fixture
def topic(broker, request):
    name = re.sub(r"\W", "_", request.node.name)
    broker.create(name, partitions=2)
    return name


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


def test_a_wrong_topic_is_refused_and_not_created(broker):
    with pytest.raises(Streamw2vError, match="has no topic absent"):
        Run(broker.address, "absent")
    with broker.admin() as admin:
        assert "absent" not in admin.list_topics()


def test_a_wrong_address_is_refused(monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.5)
    with pytest.raises(Streamw2vError, match=r"Kafka at 127\.0\.0\.1:\d+ .*check the address"):
        Run(f"127.0.0.1:{free_ports(1)[0]}", "any")


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_server_that_never_answers_is_refused(monkeypatch, protocol):
    monkeypatch.setattr(connection, "PATIENCE", 0.5)
    monkeypatch.setenv("STREAMW2V_KAFKA_SECURITY_PROTOCOL", protocol)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(Streamw2vError, match="check the address"),
    ):
        Run(f"127.0.0.1:{silent.getsockname()[1]}", "any")


@pytest.fixture
def login(broker, tmp_path):
    def write(**changes):
        settings = {
            "security.protocol": "SASL_SSL",
            "sasl.username": USER,
            "sasl.password": PASSWORD,
            "ssl.ca.location": broker.certificate,
        } | {name.replace("_", "."): value for name, value in changes.items()}
        path = tmp_path / "client.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in settings.items() if value))
        return str(path)

    return write


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_ssl_with_no_secret_in_the_debug_log(broker, topic, login, caplog, mechanism):
    broker.send(topic, ["private"])
    caplog.set_level(logging.DEBUG)
    config = login(sasl_mechanism=mechanism)
    assert read_to_end(broker.secure_address, topic, config_file=config) == ["private"]
    assert PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl_password": "wrong-secret"}, "check sasl.username.*sasl.password"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "check .*sasl.mechanism"),
        ({"ssl_ca_location": None}, "certificate that is not trusted"),
        ({"security_protocol": "PLAINTEXT"}, "need TLS or SASL"),
    ],
)
def test_a_failed_login_names_its_cause(broker, login, monkeypatch, change, cause):
    monkeypatch.setattr(connection, "PATIENCE", 1.5)
    with pytest.raises(Streamw2vError, match=cause) as raised:
        Run(broker.secure_address, "any", config_file=login(**change))
    assert "wrong-secret" not in str(raised.value)


@pytest.mark.parametrize("style", ["librdkafka", "java", "java inline", "directory"])
def test_certificates_on_both_sides(broker, topic, tmp_path, style):
    def inline(path):
        return " \\\n  ".join(path.read_text().splitlines())

    (tmp_path / "secret" / "..data").mkdir(parents=True)  # as Kubernetes mounts one
    (tmp_path / "secret" / "ca.crt").symlink_to(broker.certificate)
    (tmp_path / "secret" / "ca.password").write_text("made-up")
    pair = broker.key_pair
    text = {
        "librdkafka": f"ssl.ca.location={broker.certificate}\n"
        f"ssl.certificate.location={pair}\nssl.key.location={pair}",
        "java": "security.protocol=SSL\nssl.protocol=TLSv1.2\nssl.enabled.protocols=TLSv1.2,TLSv1\n"
        f"ssl.truststore.type=PEM\nssl.truststore.location={broker.certificate}\n"
        f"ssl.keystore.type=PEM\nssl.keystore.location={pair}",
        "java inline": f"ssl.truststore.certificates={inline(broker.certificate)}\n"
        f"ssl.keystore.certificate.chain={inline(pair)}\nssl.keystore.key={inline(pair)}",
        "directory": f"ssl.ca.location={tmp_path / 'secret'}\nssl.certificate.location={pair}",
    }[style]
    (config := tmp_path / "client.properties").write_text(text)
    broker.send(topic, ["private"])
    assert read_to_end(broker.mutual_address, topic, config_file=str(config)) == ["private"]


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


def test_no_secret_reaches_the_model_or_a_message(broker, topic, cli, login, tmp_path):
    broker.send(topic, zipf_lines(100))
    source = ["--kafka", broker.secure_address, "--topic", topic, "--until-end"]
    config = login(sasl_password=None)
    environment = os.environ | {"STREAMW2V_KAFKA_SASL_PASSWORD": PASSWORD}
    runs = [cli("train", *source, "--kafka-config", config, env=environment), cli("info", "--json")]
    assert json.loads(runs[1].stdout)["records_read"] == 100
    assert not any(PASSWORD in run.stdout + run.stderr for run in runs)
    saved = [path.read_bytes() for path in tmp_path.glob("streamw2v-model/*/*")]
    assert saved
    assert not any(PASSWORD.encode() in data for data in saved)
