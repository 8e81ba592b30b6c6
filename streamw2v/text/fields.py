"""JSON and msgpack records to the text, or the ready tokens, in their fields."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from streamw2v.sources.base import Block, Format
from streamw2v.sources.framing import MAX_RECORD_BYTES
from streamw2v.text import sniffing
from streamw2v.text.mistakes import EVENTS_ADVICE
from streamw2v.text.objects import UNDECODABLE, decode_leniently, field_advice, follow, malformed
from streamw2v.text.screening import Fault, records_of
from streamw2v.text.tokenizer import ready_token
from streamw2v.text.values import Entry, Values, gathered, joined

Value = str | list[str | int]
PIECE_BYTES = 1 << 20  # a longer JSON value is decoded this much at a time
PART_RECORDS = 64
RECORDS_TO_SEE_A_FIELD = 1000
_COLOURED = re.compile(rb"\x1b\[[\d;]*m")

log = logging.getLogger(__name__)


class Field:
    """Decodes one field of a record, and skips over the rest without building it."""

    def __init__(self, format: str, name: str | None) -> None:
        self.name, self.path = name, name.split(".") if name else []
        codec: Any = msgspec.json if format == "jsonl" else msgspec.msgpack
        self.decoder = codec.Decoder(self._shape(Value | None, None))
        self.raw_decoder = codec.Decoder(self._shape(msgspec.Raw, msgspec.Raw(b"null")))
        self.value: Callable[[Any], Any] = (
            attrgetter(".".join("value" for _ in self.path)) if name else lambda record: record
        )
        self.is_seen = False

    def _shape(self, kind: Any, default: Any) -> Any:
        """Only a field at the top may be absent: `a.b` could also be one key with a dot in it."""
        for key in reversed(self.path):
            field = ("value", kind, default) if len(self.path) == 1 else ("value", kind)
            kind = msgspec.defstruct("Record", [field], rename={"value": key}, gc=False)
        return kind

    def is_from_journald(self, record: bytes) -> bool:
        """journald writes a value as a list of bytes if it has colours or several lines."""
        key = self.path[-1] if self.path else ""
        return key == "MESSAGE" or (key.isupper() and b'"__CURSOR"' in record)


class FieldExtractor:
    """Only a record that msgspec's typed decoders reject is decoded in full."""

    def __init__(self, format: Format) -> None:
        self._format = format.name
        names: Sequence[str | None] = format.fields or [None]
        self._fields = [Field(format.name, name) for name in names]
        self._used = 0

    def values(self, block: Block) -> Values:
        records = block.data
        if isinstance(records, list) and records and records[0].startswith(sniffing.SCHEMA_ID):
            records = [r[5:] if r.startswith(sniffing.SCHEMA_ID) else r for r in records]
        if self._format != "jsonl" and records is not block.data:
            return self._noted(gathered(self.entries(block)))
        with suppress(*UNDECODABLE):
            return self._noted(self._all_at_once(records))
        return self._noted(joined(list(self._in_parts(block))))

    def _in_parts(self, block: Block) -> Iterator[Values]:
        """So that a few odd records do not slow down all the others."""
        records, is_lines = records_of(block), isinstance(block.data, bytes)
        for first in range(0, len(records), PART_RECORDS):
            part = records[first : first + PART_RECORDS]
            try:
                yield self._all_at_once(part)
            except UNDECODABLE:
                yield gathered(self._entries(part, first, is_lines))

    def entries(self, block: Block) -> Iterator[Entry]:
        return self._entries(records_of(block), 0, isinstance(block.data, bytes))

    def _entries(self, records: list[bytes], first: int, is_lines: bool) -> Iterator[Entry]:
        for place, record in enumerate(records, first):
            if is_lines and (not record or record.isspace()):
                yield Entry(place, is_blank=True)
            elif len(record) > MAX_RECORD_BYTES:
                problem = f"is over the limit of {MAX_RECORD_BYTES >> 20} MiB"
                yield Entry(place, fault=Fault(place, problem))
            else:
                yield self._entry(record, place)

    def finish(self) -> None:
        """Names a field that no record had, since the others would hide a misspelling."""
        for field in self._fields if self._used else ():
            if not field.is_seen:
                field.is_seen = True
                log.warning("No record so far has text in the field %s.", field.name)

    def _noted(self, values: Values) -> Values:
        self._used += values.used
        if self._used >= RECORDS_TO_SEE_A_FIELD:
            self.finish()
        return values

    def _all_at_once(self, data: bytes | list[bytes]) -> Values:
        """Raises if any record needs a closer look."""
        if _has_long_record(data):
            raise ValueError
        columns = []
        for field in self._fields:
            decoder = field.decoder
            records = (
                decoder.decode_lines(data) if isinstance(data, bytes) else map(decoder.decode, data)
            )
            columns.append(list(map(field.value, records)))
        values = (
            columns[0] if len(columns) == 1 else [*chain.from_iterable(zip(*columns, strict=True))]
        )
        try:
            text, ready = text_lines(values), b""
        except TypeError:  # not all are strings
            text, ready = self._text_and_lists(columns, values, data)
        for field, column in zip(self._fields, columns, strict=True):
            field.is_seen = field.is_seen or column.count(None) < len(column)
        return Values(text, ready, len(columns[0]), [])

    def _text_and_lists(
        self, columns: list[list[Any]], values: list[Any], data: bytes | list[bytes]
    ) -> tuple[bytes, bytes]:
        if None in values and (None,) * len(columns) in zip(*columns, strict=True):
            raise ValueError
        lists = [value for value in values if type(value) is list]
        whole = data if isinstance(data, bytes) else b"".join(data)
        ready = token_lines(lists)
        if lists and any(field.is_from_journald(whole) for field in self._fields):
            raise ValueError
        if b"27 91 " in ready and any(map(_is_coloured, lists)):
            raise ValueError
        return text_lines([value for value in values if type(value) is str]), ready

    def _entry(self, record: bytes, place: int) -> Entry:
        if self._format == "jsonl" and record.startswith(b"\0"):
            record = sniffing.without_schema_id(record)
        whole: Any = msgspec.UNSET
        texts, lists, found = [], [], None
        for field in self._fields:
            if self._format == "jsonl" and len(record) > PIECE_BYTES:
                with suppress(*UNDECODABLE):
                    text, ready = _long_value(field, record)
                    texts.append(text)
                    lists.append(ready)
                    field.is_seen = True
                    continue
            try:
                found = field.value(field.decoder.decode(record))
            except UNDECODABLE:
                try:
                    if whole is msgspec.UNSET:
                        whole = decode_leniently(self._format, record)
                except UNDECODABLE as error:
                    return Entry(place, fault=malformed(self._format, record, place, error))
                found = follow(whole, field.path)
            if isinstance(found, list) and (field.is_from_journald(record) or _is_coloured(found)):
                found = _journal_text(found) or found
            if isinstance(found, str):
                texts.append(text_lines([found]))
            elif isinstance(found, list) and all(type(token) in (str, int) for token in found):
                lists.append(token_lines([found]))
            else:
                continue
            field.is_seen = True
        if not texts and not lists:
            return Entry(place, fault=self._wrong_field(record, found, place))
        return Entry(place, b"\n".join(filter(None, texts)), b"\n".join(filter(None, lists)))

    def _wrong_field(self, record: bytes, value: Any, place: int) -> Fault:
        names = " or ".join(field.name for field in self._fields if field.name)
        if names and type(value) is int:
            return Fault(place, f"has a number in the field {names}", EVENTS_ADVICE)
        if not names:
            problem = "is not a string or a list of tokens"
        elif value is None:
            problem = f"has nothing in the field {names}"
        else:
            problem = f"has no string or list of tokens in the field {names}"

        def advice() -> str:
            whole = None
            with suppress(*UNDECODABLE):
                whole = decode_leniently(self._format, record)
            return field_advice(whole, "--field")

        return Fault(place, problem, advice)


def _has_long_record(data: bytes | list[bytes]) -> bool:
    if isinstance(data, list):
        return max(map(len, data), default=0) > PIECE_BYTES
    # A source gives a line that is longer than a batch a block to itself.
    return len(data) > PIECE_BYTES and data.find(b"\n", 0, PIECE_BYTES) < 0


def _long_value(field: Field, record: bytes) -> tuple[bytes, bytes]:
    """Its text and its ready tokens. As one str or list, it could take 30 times its size."""
    raw = memoryview(field.value(field.raw_decoder.decode(record)))
    if raw[0] == ord('"'):
        return b" ".join([text_lines([text]) for text in _pieces(raw, b" ", str)]), b""
    lists = _pieces(raw, b",", list[str | int])
    if field.is_from_journald(record):
        return b"".join(map(bytes, lists)), b""
    return b"", b" ".join([token_lines([tokens]).rstrip() for tokens in lists])


def _pieces(raw: memoryview, separator: bytes, kind: Any) -> Iterator[Any]:
    """Decodes a JSON string or list in pieces, cut at a separator."""
    decoder, find = msgspec.json.Decoder(kind), re.compile(separator).search
    start, length, last = 1, PIECE_BYTES, len(raw) - 1
    while start < last or start == 1:
        cut = find(raw, start + length, last)
        end = cut.start() if cut else last
        try:
            yield decoder.decode(b"".join([raw[:1], raw[start:end], raw[last:]]))
            start, length = end + 1, PIECE_BYTES
        except msgspec.DecodeError as error:
            if not cut or isinstance(error, msgspec.ValidationError):
                raise
            length += length // 4  # that comma was inside a string


def _is_coloured(values: list[Any]) -> bool:
    """Whether these are the bytes of a message that starts with a terminal's colour code."""
    with suppress(ValueError, TypeError):
        return values[:2] == [27, 91] and bool(_COLOURED.match(bytes(values)))
    return False


def _journal_text(values: list[Any]) -> str | None:
    """A list of bytes, or the several values of a field that an entry has more than once."""
    with suppress(ValueError, TypeError):
        parts = [values] if values and type(values[0]) is int else filter(None, values)
        return "\n".join(
            part if isinstance(part, str) else bytes(iter(part)).decode(errors="surrogateescape")
            for part in parts
        )
    return None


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
