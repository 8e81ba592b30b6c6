"""The columns of events that come as JSON or msgpack."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from streamw2v.arrays import Array
from streamw2v.sources.base import Block, Format
from streamw2v.text import json_events, sniffing
from streamw2v.text.event_columns import Columns, count_lines, dealt, token_of
from streamw2v.text.objects import UNDECODABLE, decode_leniently, field_advice, follow, malformed
from streamw2v.text.screening import Fault, records_of

_Id = str | int | float | None


class FieldColumns:
    """`key` and `time` name fields, or are empty if those come from elsewhere.

    A kernel reads plain JSON. msgspec's typed decoders take the rest, and only a record that they
    reject is decoded in full.
    """

    def __init__(self, format: Format, key: str, time: str) -> None:
        self._format = format.name
        self._counts = len(format.fields) or 1, int(bool(key)), int(bool(time))
        wanted: list[tuple[str, Any]] = [(name, _Id | list[_Id]) for name in format.fields or [""]]
        wanted += [(key, _Id)] * bool(key) + [(time, Any)] * bool(time)
        self._paths = [name.split(".") if name else [] for name, _ in wanted]
        self._hashes = np.array([json_events.path_hash(name) for name, _ in wanted], np.uint64)
        picks_from_list = any(map(str.isdecimal, chain(*self._paths)))
        self._has_kernel = format.name == "jsonl" and bool(format.fields) and not picks_from_list
        shape, attributes = _shape(self._paths, [kind for _, kind in wanted])
        codec: Any = msgspec.json if format.name == "jsonl" else msgspec.msgpack
        self._decoder = codec.Decoder(shape)
        self._getters: list[Callable[[Any], Any]] = [
            attrgetter(name[1:]) if name else lambda record: record for name in attributes
        ]

    def columns(self, block: Block) -> Columns:
        data = block.data
        if isinstance(data, list) and self._format == "jsonl" and data[0].startswith(b"\0"):
            data = list(map(sniffing.without_schema_id, data))
        is_copied, copied = self._copied(data)
        if is_copied.all():
            return Columns(np.arange(len(is_copied)), [], *copied)
        records = data if isinstance(data, list) else data.splitlines()
        places = np.flatnonzero(~is_copied).tolist()
        if isinstance(data, bytes):  # an empty line is no record
            places = [place for place in places if records[place].strip()]
        rest = self._decoded(records, places)
        joined = (first + second for first, second in zip(copied, rest[2:], strict=True))
        return Columns(
            np.concatenate([np.flatnonzero(is_copied), rest.places]), rest.faults, *joined
        )

    def advice(self, block: Block, place: int, flag: str) -> str:
        """For an event that has nothing in the field which `flag` names."""
        with suppress(*UNDECODABLE):
            return field_advice(self._whole(records_of(block)[place]), flag)
        return ""

    def _copied(self, data: bytes | list[bytes]) -> tuple[Array, list[bytes]]:
        """Which records the kernel could read, and their columns."""
        is_copied = np.zeros(count_lines(data) if isinstance(data, bytes) else len(data), bool)
        if not self._has_kernel:
            return is_copied, [b""] * 3
        if isinstance(data, list):
            data = b"\n".join([*data, b""])
            if count_lines(data) != len(is_copied):  # some records have line ends in them
                return is_copied, [b""] * 3
        wanted = json_events.Wanted(
            self._hashes, self._counts[0], np.empty((len(self._hashes), 2), np.int64),
            np.empty(json_events.MOST_DEPTH, np.uint64),
        )  # fmt: skip
        json = np.frombuffer(data + json_events.PADDING, np.uint8)
        out = np.empty(len(json) + len(is_copied) * len(self._hashes), np.uint8)
        length = json_events.copy_fields(json, wanted, out, is_copied.view(np.uint8))
        return is_copied, dealt(out[:length], self._counts)

    def _decoded(self, records: list[bytes], places: list[int]) -> Columns:
        faults: list[Fault] = []
        try:
            decoded = list(map(self._decoder.decode, map(records.__getitem__, places)))
            values = [list(map(getter, decoded)) for getter in self._getters]
        except UNDECODABLE:
            rows = {}
            for place in places:
                try:
                    rows[place] = self._values(records[place])
                except UNDECODABLE as error:
                    faults.append(malformed(self._format, records[place], place, error))
            places, values = (
                [*rows],
                [[row[k] for row in rows.values()] for k in range(len(self._paths))],
            )
        fields, has_key, has_time = self._counts
        items = values[0] if fields == 1 else [*chain(*zip(*values[:fields], strict=True))]
        keys, times = values[fields] if has_key else [], values[-1] if has_time else []
        return Columns(np.array(places, np.int64), faults, *map(_lines, (items, keys, times)))

    def _values(self, record: bytes) -> list[Any]:
        with suppress(*UNDECODABLE):
            decoded = self._decoder.decode(record)
            return [getter(decoded) for getter in self._getters]
        whole, fields = self._whole(record), self._counts[0]
        return [
            _plain(follow(whole, path), may_be_list=k < fields)
            for k, path in enumerate(self._paths)
        ]

    def _whole(self, record: bytes) -> Any:
        is_json = self._format == "jsonl"
        return decode_leniently(
            self._format, sniffing.without_schema_id(record) if is_json else record
        )


def _shape(
    paths: Sequence[list[str]], kinds: Sequence[Any], top: bool = True
) -> tuple[Any, list[str]]:
    """A type that decodes only the fields at `paths`, and each one's attributes in it.

    Only a field at the top may be absent: `a.b` could also be one key with a dot in it.
    """
    if not paths[0]:
        return kinds[0], [""]
    fields, names, attributes = [], {}, [""] * len(paths)
    for number, key in enumerate(dict.fromkeys(path[0] for path in paths)):
        under = [k for k, path in enumerate(paths) if path[0] == key]
        kind, inner = _shape([paths[k][1:] for k in under], [kinds[k] for k in under], False)
        name = f"field{number}"
        fields.append((name, kind, None) if top and not inner[0] else (name, kind))
        names[name] = key
        for k, attribute in zip(under, inner, strict=True):
            attributes[k] = f".{name}{attribute}"
    return msgspec.defstruct("Event", fields, rename=names, kw_only=True, gc=False), attributes


def _plain(value: Any, may_be_list: bool = False) -> Any:
    """As a string, a number or a flat list of those, or else None."""
    if isinstance(value, list) and may_be_list:
        return list(map(_plain, value))
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
        return value.hex()
    if hasattr(value, "to_unix_nano"):  # msgpack's own type for times
        return value.to_unix_nano() / 1e9
    if isinstance(value, datetime):
        return value.isoformat()
    return value if type(value) in (str, int, float) else None


def _lines(values: list[Any]) -> bytes:
    """`_line` for each. The kernel does the same, faster, for the JSON of most values."""
    with suppress(*UNDECODABLE):
        json = np.frombuffer(msgspec.json.Encoder().encode_lines(values), np.uint8)
        out = np.empty_like(json)
        if (length := json_events.copy_tokens(json, 0, len(json), len(values), out, 0)) >= 0:
            return out[:length].tobytes()
    return b"".join([_line(_plain(value, may_be_list=True)) + b"\n" for value in values])


def _line(value: Any) -> bytes:
    if isinstance(value, str):
        return token_of(value.encode(errors="surrogatepass"))
    if isinstance(value, list):
        return b" ".join(map(_line, value))
    return msgspec.json.encode(value).removesuffix(b".0").removesuffix(b"null")
