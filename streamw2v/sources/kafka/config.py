"""TLS and SASL settings for Kafka, from a properties file and the environment.

The names are librdkafka's, or the Java client's for the same thing. No message holds a value.
"""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamw2v.errors import UsageError
from streamw2v.sources.kafka.tls import tls_context

ENVIRONMENT_PREFIX = "STREAMW2V_KAFKA_"
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
PROPERTIES = (
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "sasl.jaas.config",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.key.password",
    "ssl.enabled.protocols",
    "ssl.endpoint.identification.algorithm",
    "client.id",
    "client.rack",
)
ALIASES = {  # librdkafka's other spelling, and the names in kafka-python and Java
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.plain.username": "sasl.username",
    "sasl.plain.password": "sasl.password",
    "ssl.cafile": "ssl.ca.location",
    "ssl.certfile": "ssl.certificate.location",
    "ssl.keyfile": "ssl.key.location",
    "ssl.password": "ssl.key.password",
    "ssl.truststore.location": "ssl.ca.location",
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.location": "ssl.certificate.location",  # a PEM keystore also holds the key
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
}
WITHOUT_EFFECT = (  # Java's machinery, and the options of mechanisms that cannot be chosen here
    "ssl.protocol",
    "ssl.provider",
    "ssl.keymanager.",
    "ssl.trustmanager.",
    "ssl.secure.random.",
    "ssl.keystore.",  # a store's type and password; one that is not PEM fails to load
    "ssl.truststore.",
    "sasl.kerberos.",
    "sasl.oauthbearer.",
    "sasl.login.connect.",
    "sasl.login.read.",
    "sasl.login.refresh.",
    "sasl.login.retry.",
)
JAAS_OPTION = r"""\b(username|password)\s*=\s*(["'])((?:[^\\]|\\.)*?)\2"""

log = logging.getLogger(__name__)


class Property(NamedTuple):
    name: str
    value: str
    where: str  # for messages


def client_settings(config_file: str | None) -> dict[str, Any]:
    """Settings for `Connection`, by kafka-python's names. The environment overrides the file."""
    properties = [*(_read(config_file) if config_file else ()), *_environment()]
    given = {name: value for name, value, _ in properties}
    for name, _, value in re.findall(JAAS_OPTION, given.get("sasl.jaas.config", "")):
        given.setdefault(f"sasl.{name}", re.sub(r"\\(.)", r"\1", value))

    # Unless told otherwise, a password never travels in the clear.
    kinds = {name.partition(".")[0] for name in given}
    implied = "SASL_SSL" if "sasl" in kinds else "SSL" if "ssl" in kinds else "PLAINTEXT"
    protocol = _one_of(given, "security.protocol", PROTOCOLS, implied)
    for unread in properties:
        if unread.name not in PROPERTIES:
            _check_unread(unread, protocol)
    settings: dict[str, Any] = {
        "security_protocol": protocol,
        "client_id": given.get("client.id", "streamw2v"),
        "client_rack": given.get("client.rack", ""),
    }
    if protocol.endswith("SSL"):
        settings["ssl_context"] = tls_context(given)
    if protocol.startswith("SASL"):
        settings["sasl_mechanism"] = _one_of(given, "sasl.mechanism", MECHANISMS, "PLAIN")
        if not (given.get("sasl.username") and given.get("sasl.password")):
            raise UsageError(
                f"{protocol} needs sasl.username and sasl.password; set them in --kafka-config, "
                f"or as {ENVIRONMENT_PREFIX}SASL_USERNAME and {ENVIRONMENT_PREFIX}SASL_PASSWORD."
            )
        settings["sasl_plain_username"] = given["sasl.username"]
        settings["sasl_plain_password"] = given["sasl.password"]
    return settings


def _read(path: str) -> Iterator[Property]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path} ({error.strerror}); check --kafka-config.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as that.") from None
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    for number, line in lines:
        if not line or line.startswith(("#", "!")):
            continue
        if not (found := re.fullmatch(r"([\w.-]+)\s*[=:]\s*(.*)", line)):
            raise UsageError(f"Line {number} of {path} is not NAME=VALUE; correct or remove it.")
        name, value = _canonical(found[1]), found[2]
        while value.endswith("\\") and not name.endswith("password"):  # goes on in the next line
            value = value[:-1] + next(lines, (0, ""))[1]
        yield Property(name, value, f"line {number} of {path}")


def _environment() -> Iterator[Property]:
    for variable, value in os.environ.items():
        if variable.startswith(ENVIRONMENT_PREFIX) and value:
            name = _canonical(variable.removeprefix(ENVIRONMENT_PREFIX))
            yield Property(name, value, f"${variable}")


def _canonical(name: str) -> str:
    name = name.lower().replace("_", ".")
    return ALIASES.get(name, name)


def _check_unread(unread: Property, protocol: str) -> None:
    """Other programs' tuning is ignored, but not a security setting that would have an effect."""
    kind = unread.name.partition(".")[0]
    applies = kind == "security" or (kind in ("ssl", "sasl") and kind.upper() in protocol)
    if applies and unread.value and not unread.name.startswith(WITHOUT_EFFECT):
        raise UsageError(
            f"The security setting in {unread.where} is not supported; give certificates as PEM "
            f"files, and use {', '.join(PROPERTIES)}."
        )
    log.info("Ignored %s: it is not one of the Kafka settings that are read.", unread.where)


def _one_of(given: dict[str, str], name: str, choices: tuple[str, ...], default: str) -> str:
    value = (given.get(name) or default).upper()
    if value not in choices:
        raise UsageError(f"Kafka's {name} must be one of {', '.join(choices)}.")
    return value
