"""A JSON or msgpack record decoded in full, for those that msgspec's typed decoders reject."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from streamw2v.sources.reading import compression
from streamw2v.text import sniffing
from streamw2v.text.cleaning import clean_spaces
from streamw2v.text.screening import Fault

UNDECODABLE = (ValueError, RecursionError, TypeError, OverflowError)
MOST_KEYS_LISTED = 30
SAMPLE_BYTES = 1 << 20
_ONE_A_LINE = "--format jsonl takes one whole record a line, as jq -c writes them"


def decode_leniently(format: str, record: bytes) -> Any:
    """Lets through what msgspec does not: NaN, half an emoji, a damaged byte in a string."""
    if format == "jsonl":
        if record.startswith(bytes(5)):  # a hole, as a truncated log may start with
            record = record.lstrip(b"\0")
        return json.loads(record.decode("utf-8-sig", errors="surrogateescape"), strict=False)
    import msgpack

    return msgpack.unpackb(record, unicode_errors="surrogateescape", strict_map_key=False)


def malformed(format: str, record: bytes, place: int, error: Exception) -> Fault:
    if isinstance(error, RecursionError):
        return Fault(place, "is nested too deeply")
    if name := sniffing.serialized_record(record):
        return Fault(place, *sniffing.why_unreadable(name))
    if format == "msgpack":
        return Fault(place, "is not valid msgpack", "check --format")
    if clean_spaces(record[:SAMPLE_BYTES]).is_garbled or compression(record):
        return Fault(place, *sniffing.why_not_text(record))
    return Fault(place, "is not valid JSON", _ONE_A_LINE)


def field_advice(whole: Any, flag: str) -> str:
    """For a record that lacks the field which the option `flag` names."""
    if isinstance(whole, list) and whole and isinstance(whole[0], dict):
        return "it is a list of records, which jq -c '.[]' turns into one a line"
    keys = ", ".join(islice(_keys(whole), MOST_KEYS_LISTED))
    return f"name one of its keys with {flag}: {keys}" if keys else "it has no keys"


def follow(value: Any, path: list[str]) -> Any:
    """A key may itself hold dots, as `log.message` does, and a number picks from a list."""
    if not path:
        return value
    if isinstance(value, list) and path[0].isdecimal() and int(path[0]) < len(value):
        return follow(value[int(path[0])], path[1:])
    for length in range(1, len(path) + 1 if isinstance(value, dict) else 0):
        found = follow(value.get(".".join(path[:length])), path[length:])
        if found is not None:
            return found
    return None


def _keys(value: Any, prefix: str = "", depth: int = 4) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else ():
        name = prefix + sniffing.shown(str(key))
        if isinstance(item, dict) and item and depth:
            yield from _keys(item, name + ".", depth - 1)
        else:
            yield name
