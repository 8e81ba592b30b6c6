"""TLS and SASL settings for Kafka, from a properties file and the environment.

The names are librdkafka's, as kcat and Confluent's clients read them. No message holds a value.
"""

import logging
import os
import re
import ssl
from pathlib import Path
from typing import Any

from streamw2v.errors import UsageError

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
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.endpoint.identification.algorithm",
    "client.id",
    "client.rack",
)
ALIASES = {  # librdkafka's other spelling, and kafka-python's names
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.plain.username": "sasl.username",
    "sasl.plain.password": "sasl.password",
    "ssl.cafile": "ssl.ca.location",
    "ssl.certfile": "ssl.certificate.location",
    "ssl.keyfile": "ssl.key.location",
    "ssl.password": "ssl.key.password",
}
JAAS_OPTION = r"""\b(username|password)\s*=\s*(["'])((?:[^\\]|\\.)*?)\2"""

log = logging.getLogger(__name__)


def client_settings(config_file: str | None) -> dict[str, Any]:
    """Keyword arguments for kafka-python's consumer. The environment overrides the file."""
    given = _read(config_file) if config_file else {}
    for variable, value in os.environ.items():
        if variable.startswith(ENVIRONMENT_PREFIX) and value:
            name = _canonical(variable.removeprefix(ENVIRONMENT_PREFIX))
            if _is_used(name, f"${variable}"):
                given[name] = value
    for name, _, value in re.findall(JAAS_OPTION, given.get("sasl.jaas.config", "")):
        given.setdefault(f"sasl.{name}", re.sub(r"\\(.)", r"\1", value))

    # Unless told otherwise, a password never travels in the clear.
    kinds = {name.partition(".")[0] for name in given}
    implied = "SASL_SSL" if "sasl" in kinds else "SSL" if "ssl" in kinds else "PLAINTEXT"
    protocol = _one_of(given, "security.protocol", PROTOCOLS, implied)
    settings: dict[str, Any] = {
        "security_protocol": protocol,
        "client_id": given.get("client.id", "streamw2v"),
        "client_rack": given.get("client.rack", ""),
    }
    if protocol.endswith("SSL"):
        settings["ssl_context"] = _tls_context(given)
    if protocol.startswith("SASL"):
        if not (given.get("sasl.username") and given.get("sasl.password")):
            raise UsageError(
                f"{protocol} needs sasl.username and sasl.password; set them in --kafka-config, "
                f"or as {ENVIRONMENT_PREFIX}SASL_USERNAME and {ENVIRONMENT_PREFIX}SASL_PASSWORD."
            )
        settings["sasl_mechanism"] = _one_of(given, "sasl.mechanism", MECHANISMS, "PLAIN")
        settings["sasl_plain_username"] = given["sasl.username"]
        settings["sasl_plain_password"] = given["sasl.password"]
    return settings


def _read(path: str) -> dict[str, str]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path} ({error.strerror}); check --kafka-config.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as that.") from None
    given = {}
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    for number, line in lines:
        if not line or line.startswith(("#", "!")):
            continue
        while line.startswith("sasl.jaas.config") and line.endswith("\\"):
            line = line[:-1] + next(lines, (0, ""))[1]
        if not (found := re.fullmatch(r"([\w.]+)\s*[=:]\s*(.*)", line)):
            raise UsageError(f"Line {number} of {path} is not NAME=VALUE; correct or remove it.")
        name = _canonical(found[1])
        if _is_used(name, f"line {number} of {path}"):
            given[name] = found[2]
    return given


def _canonical(name: str) -> str:
    name = name.lower().replace("_", ".")
    return ALIASES.get(name, name)


def _is_used(name: str, where: str) -> bool:
    """Other programs' tuning is passed over, but a security setting never is."""
    if name in PROPERTIES:
        return True
    if name.startswith(("ssl.", "sasl.", "security.")):
        raise UsageError(
            f"The security setting in {where} is not supported; give certificates as PEM files, "
            f"and use {', '.join(PROPERTIES)}."
        )
    log.info("Ignored %s: it is not one of the Kafka settings that are read.", where)
    return False


def _one_of(given: dict[str, str], name: str, choices: tuple[str, ...], default: str) -> str:
    value = given.get(name, default).upper()
    if value not in choices:
        raise UsageError(f"Kafka's {name} must be one of {', '.join(choices)}.")
    return value


def _tls_context(given: dict[str, str]) -> ssl.SSLContext:
    setting = "ssl.ca.location"
    try:
        context = ssl.create_default_context(cafile=given.get(setting))
        setting = "ssl.certificate.location, ssl.key.location and ssl.key.password"
        if certificate := given.get("ssl.certificate.location"):
            password = given.get("ssl.key.password", "")  # with None, OpenSSL would prompt
            context.load_cert_chain(certificate, given.get("ssl.key.location"), password)
    except OSError as error:
        raise UsageError(
            f"Cannot load a PEM file for Kafka ({error.strerror}); check {setting}."
        ) from None
    check = given.get("ssl.endpoint.identification.algorithm", "https")
    context.check_hostname = check.lower() not in ("", "none")
    return context
