"""Kafka's options and client configuration, which need no broker."""

import argparse
import ssl

import pytest

from streamw2v.cli.source import add_source_arguments, given_input
from streamw2v.errors import UsageError
from streamw2v.sources.kafka.config import client_settings
from streamw2v.sources.kafka.offsets import starting_point


def source_for(*argv):
    parser = argparse.ArgumentParser()
    add_source_arguments(parser)
    return given_input(parser.parse_args(argv)).open_source()


@pytest.fixture
def settings_of(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "client.properties"
        path.write_bytes(text.encode(encoding))
        return client_settings(str(path))

    return read


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("--topic t", "--topic is for Kafka"),
        ("--kafka 127.0.0.1:9092", "add --topic"),
        ("--kafka 127.0.0.1:9092 --topic t a.txt", "either files or Kafka"),
        ("--kafka kafka://me:hunter2@127.0.0.1:9092 --topic t", "takes HOST:PORT"),
        ("--kafka 127.0.0.1:99999 --topic t", "takes HOST:PORT"),
        ("--kafka 127.0.0.1:9092 --topic t --from yesterday", "--from must be"),
        ("--kafka 127.0.0.1:9092 --topic t --kafka-config absent", "Cannot read absent"),
        ("--encoding base64", "not a text encoding"),
        ("--encoding gbk --format msgpack", "leave --encoding out"),
    ],
)
def test_wrong_usage(argv, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        source_for(*argv.split())
    assert "hunter2" not in str(raised.value)


def test_topics_may_be_repeated_or_listed():
    source = source_for("--kafka", "127.0.0.1:1, [::1]:2", "--topic", "a, b", "--topic", "c,a")
    assert (source.address, source.topics) == ("127.0.0.1:1,[::1]:2", ["a", "b", "c"])


def test_a_time_with_no_zone_is_utc():
    assert starting_point("1970-01-02") == starting_point("1970-01-02T01:00+01:00") == 86_400_000


@pytest.mark.parametrize(
    "text",
    [
        'sasl.username=me\nsasl.password=a="#b\n',
        '\ufeff# saved on Windows\r\nsasl.username = me \r\n\r\nsasl.password: a="#b\r\nacks=all',
        'sasl_plain_username=me\nsasl_plain_password=a="#b',
        'sasl.jaas.config=PlainLoginModule required \\\n  username="me" \\\n  password="a=\\"#b";',
        "sasl.jaas.config=PlainLoginModule required username='me' password='a=\"#b';",
    ],
)
def test_a_password_implies_verified_tls(settings_of, text):
    settings = settings_of(text)
    assert (settings["sasl_plain_username"], settings["sasl_plain_password"]) == ("me", 'a="#b')
    assert settings["security_protocol"] == "SASL_SSL"
    assert settings["ssl_context"].check_hostname
    assert settings["ssl_context"].verify_mode == ssl.CERT_REQUIRED


def test_tls_and_sasl_settings_do_not_matter_without_tls_or_sasl(settings_of):
    text = "bootstrap.servers=a:1,\\\n  b:2\nsecurity.protocol=PLAINTEXT\nssl.cipher.suites=any\n"
    assert settings_of(text + "sasl.login.class=any") == settings_of("")


def test_a_java_clients_defaults_are_accepted(settings_of):
    context = settings_of(
        "security.protocol=SSL\nssl.protocol=TLSv1.3\nssl.enabled.protocols=TLSv1.3\n"
        "ssl.truststore.type=JKS\nssl.truststore.location=\nssl.trustmanager.algorithm=PKIX\n"
        "ssl.cipher.suites=\nsasl.kerberos.kinit.cmd=/usr/bin/kinit"
    )["ssl_context"]
    assert context.minimum_version == ssl.TLSVersion.TLSv1_3
    assert context.verify_mode == ssl.CERT_REQUIRED
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT


@pytest.mark.parametrize("name", ["store.jks", ""])
def test_a_java_store_is_refused_with_advice(settings_of, tmp_path, name):
    (tmp_path / "store.jks").write_bytes(b"\xfe\xed\xfe\xed\0\0\0\2")
    with pytest.raises(UsageError, match="convert a JKS"):
        settings_of(f"ssl.truststore.location={tmp_path / name}\nssl.truststore.password=made-up")


def test_the_environment_overrides_the_file(settings_of, monkeypatch):
    monkeypatch.setenv("STREAMW2V_KAFKA_SASL_PASSWORD", "new")
    assert settings_of("sasl.username=me\nsasl.password=old")["sasl_plain_password"] == "new"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sasl.username=me\nhunter2", "Line 2 of"),
        ("ssl.cipher.suites=hunter2", "line 1 of .* is not supported"),
        ("security.protocol=SASL_SSL\nsasl.login.class=hunter2", "line 2 of .* is not supported"),
        ("sasl.mechanism=GSSAPI\nsasl.kerberos.service.name=hunter2", "must be one of"),
        ("ssl.truststore.certificates=hunter2", "check ssl.ca.location"),
        ("ssl.keystore.certificate.chain=hunter2", "check ssl.certificate.location"),
        ("ssl.enabled.protocols=TLSv1,hunter2", "must include TLSv1.2"),
        ("security.protocol=hunter2", "must be one of"),
        ("sasl.password=hunter2", "needs sasl.username"),
        ("ssl.ca.location=hunter2", "check ssl.ca.location"),
    ],
)
def test_a_wrong_configuration_is_refused_without_its_values(settings_of, text, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        settings_of(text)
    assert "hunter2" not in str(raised.value)
