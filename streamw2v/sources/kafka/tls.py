"""A TLS context from Kafka's `ssl.` properties."""

import os
import re
import ssl
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamw2v.errors import UsageError

VERSIONS = {"tlsv1.2": ssl.TLSVersion.TLSv1_2, "tlsv1.3": ssl.TLSVersion.TLSv1_3}
PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z0-9 ]+-----)([^-]*)(-----END [A-Z0-9 ]+-----)")
LONGEST_INLINE_PEM = 16_000  # it must fit in a pipe's buffer
TRUSTED = "ssl.ca.location or ssl.truststore.location"
IDENTITY = "ssl.certificate.location or ssl.keystore.location, the key, and ssl.key.password"


def tls_context(given: Mapping[str, str]) -> ssl.SSLContext:
    # Not `create_default_context`: it refuses a CA with no key usage extension,
    # which is what `openssl req -x509` makes.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with _loading(TRUSTED):
        _load_trusted(context, given.get("ssl.ca.location"), given.get("ssl.ca.pem"))
    with _loading(IDENTITY), ExitStack() as stack:
        certificate, key = (
            stack.enter_context(_as_file(inline))
            if (inline := given.get(f"ssl.{name}.pem"))
            else given.get(f"ssl.{name}.location")
            for name in ("certificate", "key")
        )
        if certificate:
            password = given.get("ssl.key.password", "")  # with None, OpenSSL would prompt
            context.load_cert_chain(certificate, key or None, password)
    if enabled := given.get("ssl.enabled.protocols"):
        names = re.split(r"[\s,]+", enabled.lower())
        if not (versions := [VERSIONS[name] for name in names if name in VERSIONS]):
            raise UsageError("Kafka's ssl.enabled.protocols must include TLSv1.2 or TLSv1.3.")
        context.minimum_version, context.maximum_version = min(versions), max(versions)
    check = given.get("ssl.endpoint.identification.algorithm", "https")
    context.check_hostname = check.lower() not in ("", "none")
    return context


def _load_trusted(context: ssl.SSLContext, location: str | None, inline: str | None) -> None:
    if inline:
        context.load_verify_locations(cadata=_tidied(inline))
    elif not location or location == "probe":  # librdkafka's word for the system's
        context.load_default_certs()
    elif Path(location).is_dir():
        # Each file is loaded, since OpenSSL would find only those that are named by their hash.
        for path in Path(location).iterdir():
            if path.is_file() and os.access(path, os.R_OK) and b"CERTIFICATE-" in path.read_bytes():
                context.load_verify_locations(path)
        if not context.cert_store_stats()["x509"]:
            raise ssl.SSLError(0, "the directory has no certificate")
    else:
        context.load_verify_locations(location)


def _tidied(pem: str) -> str:
    r"""A property is one line, so its PEM has spaces, \n or nothing where the lines would end."""
    lines = []
    for begin, body, end in PEM_BLOCK.findall(pem):
        lines += [begin, *textwrap.wrap(re.sub(r"\\[nr]|[\s\\]", "", body), 64), end]
    return "\n".join(lines) + "\n"


@contextmanager
def _as_file(pem: str) -> Iterator[str]:
    """Python loads a key only from a path. A pipe keeps it off the disk."""
    data = _tidied(pem).encode()
    if len(data) > LONGEST_INLINE_PEM:
        raise ssl.SSLError(0, "too long for a property")
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(data)
        yield f"/dev/fd/{reading}"


@contextmanager
def _loading(setting: str) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is not PEM"
        raise UsageError(
            f"Cannot load a PEM file for Kafka ({reason}); check {setting}, and convert a JKS or "
            "PKCS12 store to PEM files."
        ) from None
