"""Recognizes input by its first bytes, to say why it cannot be read."""

import re

from streamw2v.sources.reading import compression

_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*(?:"[^"\n]*"|\d+)\s*,.*\]\s*(?:\n|$)')
_MSGPACK = re.compile(rb"(?:[\x81-\x8f]|\xde..)[\xa1-\xbf][ -~]", re.DOTALL)  # a map's first key
_WIDE = {b"\xff\xfe\0\0": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_CONTAINERS = {
    b"Obj\x01": "an Avro file",
    b"PAR1\x15": "a Parquet file",
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook or another Office file",
}

# Schema Registry puts a zero and a four-byte id before each record. Real ids are below 2**24.
SCHEMA_ID = b"\0\0"
_SCHEMA_JSON = re.compile(rb'\0\0...(?=\s*(?:\{\s*["}]|\[.*\]\s*$|".*"\s*$))', re.DOTALL)


def record_format(start: bytes) -> str | None:
    """The --format that this supposed plain text seems to need."""
    if _JSON.match(start):
        return "jsonl"
    return "msgpack" if _MSGPACK.match(start) else None


def without_schema_id(record: bytes) -> bytes:
    """JSON as it is without Schema Registry's header. Any other record is left alone."""
    return record[5:] if _SCHEMA_JSON.match(record) else record


def container(start: bytes) -> str | None:
    """What a file that starts like this is, if it is of a kind that cannot be read."""
    return next((name for mark, name in _CONTAINERS.items() if start.startswith(mark)), None)


def serialized_record(record: bytes) -> str | None:
    """Likewise for one record that is not JSON."""
    if record.startswith(SCHEMA_ID) and any(record[2:5]):
        return "Avro or Protobuf behind Schema Registry's header"
    return "an Avro object" if record.startswith(b"\xc3\x01") else container(record)


def why_unreadable(name: str) -> tuple[str, str]:
    return f"is {name}, which streamw2v does not read", "convert it to JSON lines, CSV or text"


def why_not_text(start: bytes) -> tuple[str, str]:
    """The problem and the way out, for garbled input that starts like this."""
    if name := compression(start):
        return f"is {name} data, not text", f"give the file by name, or pipe it through {name} -d"
    for mark, name in _WIDE.items():
        if start.startswith(mark):
            return f"is in {name.upper()}", f"add --encoding {name}"
    if _MSGPACK.match(start):
        return "looks like msgpack", "add --format msgpack"
    return (
        "is binary, or text in another encoding",
        "name the encoding with --encoding, such as gb18030, cp1251 or utf-16-le",
    )


def shown(name: str) -> str:
    """A key's or a column's name, short and with no control characters for the terminal."""
    return repr(name[:60])[1:-1]
