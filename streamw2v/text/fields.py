"""JSON and msgpack records to the text, or the ready tokens, in one of their fields."""

import json
from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from streamw2v.sources.base import Block
from streamw2v.sources.framing import MAX_RECORD_BYTES
from streamw2v.text.cleaning import clean_spaces
from streamw2v.text.screening import Fault, records_of
from streamw2v.text.sniffing import compression, why_not_text
from streamw2v.text.tokenizer import ready_token

Value = str | list[str | int]
MOST_KEYS_LISTED = 30
_ONE_A_LINE = "--format jsonl takes one whole record a line, as jq -c writes them"
_UNDECODABLE = (ValueError, RecursionError, TypeError, OverflowError)


class Fields(NamedTuple):
    texts: list[str]
    token_lists: list[list[str | int]]
    faults: list[Fault]


class FieldReader:
    """msgspec decodes just the wanted field. Only a record that it rejects is decoded in full."""

    def __init__(self, format: str, field: str | None) -> None:
        self._format, self._field = format, field
        self._path = field.split(".") if field else []
        kind: Any = Value
        for key in reversed(self._path):
            kind = msgspec.defstruct("Record", [("value", kind)], rename={"value": key}, gc=False)
        self._decoder: Any = (msgspec.json if format == "jsonl" else msgspec.msgpack).Decoder(kind)
        self._value: Callable[[Any], Value] = (
            attrgetter(".".join("value" for _ in self._path)) if field else lambda record: record
        )

    def read(self, block: Block) -> Fields:
        faults: list[Fault] = []
        try:
            values = list(map(self._value, self._decode_all(block.data)))
        except _UNDECODABLE:
            values = []
            for index, record in enumerate(records_of(block)):
                if isinstance(block.data, bytes) and not record.strip():
                    continue
                result = self._read_one(record, index)
                if isinstance(result, Fault):
                    faults.append(result)
                else:
                    values.append(result)
        texts = [value for value in values if isinstance(value, str)]
        return Fields(texts, [value for value in values if isinstance(value, list)], faults)

    def _decode_all(self, data: bytes | list[bytes]) -> list[Any]:
        if isinstance(data, bytes):
            return list(self._decoder.decode_lines(data))  # the source has limited their size
        if max(map(len, data), default=0) > MAX_RECORD_BYTES:
            raise ValueError
        return list(map(self._decoder.decode, data))

    def _read_one(self, record: bytes, index: int) -> Value | Fault:
        if len(record) > MAX_RECORD_BYTES:
            return Fault(index, f"is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
        try:
            return self._value(self._decoder.decode(record))
        except _UNDECODABLE:
            pass
        try:
            whole = self._decode_leniently(record)
        except RecursionError:
            return Fault(index, "is nested too deeply")
        except _UNDECODABLE:
            if self._format == "msgpack":
                return Fault(index, "is not valid msgpack", "check --format")
            if clean_spaces(record).is_garbled or compression(record):
                return Fault(index, *why_not_text(record))
            return Fault(index, "is not valid JSON", _ONE_A_LINE)
        value = _follow(whole, self._path)
        if isinstance(value, str) or (
            isinstance(value, list) and all(type(token) in (str, int) for token in value)
        ):
            return value
        return self._wrong_field(whole, value, index)

    def _decode_leniently(self, record: bytes) -> Any:
        """Lets through what msgspec does not: NaN, half an emoji, a damaged byte in a string."""
        if self._format == "jsonl":
            text = record.decode("utf-8-sig", errors="surrogateescape")
            return json.loads(text, strict=False)
        import msgpack

        return msgpack.unpackb(record, unicode_errors="surrogateescape", strict_map_key=False)

    def _wrong_field(self, whole: Any, value: Any, index: int) -> Fault:
        if not self._field:
            problem = "is not a string or a list of tokens"
        elif value is None:
            problem = f"has nothing in the field {self._field}"
        else:
            problem = f"has no string or list of tokens in the field {self._field}"

        def advice() -> str:
            if isinstance(whole, list) and whole and isinstance(whole[0], dict):
                return "it is a list of records, which jq -c '.[]' turns into one a line"
            keys = ", ".join(islice(_keys(whole), MOST_KEYS_LISTED))
            return f"name one of its keys with --field: {keys}" if keys else "it has no keys"

        return Fault(index, problem, advice)


def _follow(value: Any, path: list[str]) -> Any:
    """A key may itself hold dots, as `log.message` does, and a number picks from a list."""
    if not path:
        return value
    if isinstance(value, list) and path[0].isdecimal() and int(path[0]) < len(value):
        return _follow(value[int(path[0])], path[1:])
    for length in range(1, len(path) + 1 if isinstance(value, dict) else 0):
        found = _follow(value.get(".".join(path[:length])), path[length:])
        if found is not None:
            return found
    return None


def _keys(value: Any, prefix: str = "", depth: int = 4) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else ():
        name = prefix + repr(str(key)[:60])[1:-1]  # no control characters for the terminal
        if isinstance(item, dict) and item and depth:
            yield from _keys(item, name + ".", depth - 1)
        else:
            yield name


def token_lines(token_lists: list[list[str | int]]) -> bytes:
    """A line for each list, as `ready_token` would spell it, with no Python call per token."""
    kinds = set(map(type, chain.from_iterable(token_lists)))
    if kinds <= {int}:
        return msgspec.json.Encoder().encode_lines(token_lists).translate(_SPACED)
    lines = []
    for tokens in token_lists:
        line = " ".join(map(str, tokens) if int in kinds else tokens)  # type: ignore[arg-type]
        if line.count(" ") >= len(tokens) or not line.isprintable():
            line = " ".join(map(ready_token, tokens))
        lines.append(line)
    return text_lines(lines)


def text_lines(texts: list[str]) -> bytes:
    """A lone surrogate comes out as bytes that are not UTF-8, which is what it stood for."""
    return "\n".join(texts).encode(errors="surrogatepass")


_SPACED = bytes.maketrans(b"[,]", b"   ")
