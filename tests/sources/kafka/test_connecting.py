"""Addresses, TLS and SASL, against a real broker."""

import json
import logging
import os
import socket

import pytest

from rigs.crashing import zipf_lines
from rigs.kafka_broker import PASSWORD, USER, free_ports
from streamw2v.errors import Streamw2vError
from streamw2v.sources.kafka import connection
from streamw2v.sources.kafka.cluster import Cluster
from tests.sources.kafka.reading import Run, read_to_end


def test_a_wrong_topic_is_refused_and_not_created(broker):
    with pytest.raises(Streamw2vError, match="has no topic absent"):
        Run(broker.address, "absent")
    with broker.admin() as admin:
        assert "absent" not in admin.list_topics()


def test_a_wrong_address_is_refused(monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.5)
    with pytest.raises(Streamw2vError, match=r"Kafka at 127\.0\.0\.1:\d+ .*check the address"):
        Run(f"127.0.0.1:{free_ports(1)[0]}", "any")


def test_a_wrong_advertised_address_is_refused(broker, topic, monkeypatch):
    def misadvertised(self, link):
        return metadata(self, link)._replace(brokers={1: connection.Address("127.0.0.1", dead)})

    metadata, (dead,) = Cluster.metadata, free_ports(1)
    monkeypatch.setattr(connection, "PATIENCE", 1.5)
    monkeypatch.setattr(Cluster, "metadata", misadvertised)
    with pytest.raises(Streamw2vError, match=f"127.0.0.1:{dead}.*brokers advertise"):
        Run(broker.address, topic)


def test_a_name_with_a_silent_address_among_its_others(broker, topic, monkeypatch):
    def resolve(host, port, *rest, **options):
        ips = ["127.0.0.2", "127.0.0.1"] if host == "localhost" else [host]
        return [found for ip in ips for found in real(ip, port, *rest, **options)]

    real = socket.getaddrinfo
    try:
        silent = socket.create_server(("127.0.0.2", broker.port))
    except OSError:
        pytest.skip("needs a second loopback address")
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(connection, "PATIENCE", 10_000)  # so that waiting for it is a hang
    with silent:
        assert read_to_end(f"localhost:{broker.port}", topic) == []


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
