"""The key, the time and the items of each event in a block, whatever its format.

Each comes as a column: a line for each event, with tokens that have underscores for their spaces.
A missing value is a blank line.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.sources import cells
from streamw2v.sources.base import Block, Format, Table
from streamw2v.sources.framing import line_ends
from streamw2v.text import sniffing
from streamw2v.text.columns import ColumnExtractor, lines_at, row_faults
from streamw2v.text.layout import LF, SPACE
from streamw2v.text.objects import UNDECODABLE, decode_leniently, field_advice, follow, malformed
from streamw2v.text.screening import Fault, records_of
from streamw2v.text.values import plain_entries

QUOTE, BACKSLASH, UNDERSCORE, COMMA, OPEN, CLOSE, POINT, ZERO, N, T, F, BRACE = b'"\\_,[].0ntf{'
_UNSPACED = bytes.maketrans(bytes(range(SPACE + 1)), b"_" * (SPACE + 1))
_Id = str | int | float | None


class Columns(NamedTuple):
    places: Array  # of each event among the block's lines or records
    faults: list[Fault]  # of the records that are not among those
    items: bytes  # with a line for each --field
    keys: bytes = b""
    times: bytes = b""


class LineColumns:
    """A Kafka value of plain text is one item."""

    def columns(self, block: Block) -> Columns:
        entries = list(plain_entries(block))
        sound = [entry for entry in entries if not entry.fault]
        items = b"".join([token_of(entry.text.strip()) + b"\n" for entry in sound])
        places = np.array([entry.place for entry in sound], np.int64)
        return Columns(places, [entry.fault for entry in entries if entry.fault], items)


class TableColumns(ColumnExtractor):
    """`key` and `time` name columns, or are empty if those come from elsewhere."""

    def __init__(self, format: Format, key: str, time: str) -> None:
        super().__init__(format)
        self._names = {"--field": format.fields}
        self._names |= {"--session-key": (key,) * bool(key), "--session-time": (time,) * bool(time)}
        self._is_ready = True

    def columns(self, block: Block) -> Columns:
        data, text, rows = self._copied(block)
        if isinstance(block.data, list):
            ends = np.cumsum([len(record) + 1 for record in block.data])
            places = ends.searchsorted(rows[:, cells.START], "right")
        elif len(rows) == np.count_nonzero(line_ends(data[:-1])) + 1:
            places = np.arange(len(rows))
        else:
            places = np.array(lines_at(data, rows[:, cells.START]), np.int64)
        lines = np.frombuffer(text, np.uint8)
        ends, out = np.flatnonzero(lines == LF), np.empty_like(lines)
        bounds = np.cumsum([0, *map(len, self._names.values())]).tolist()
        found = [
            out[: _some_lines(lines, ends, first, stop, bounds[-1], out)].tobytes()
            for first, stop in pairwise(bounds)
        ]
        return Columns(places[rows[:, cells.KIND] == cells.USABLE], row_faults(data, rows), *found)

    def _wanted(self, table: Table) -> list[int]:
        return [self._column(table, n, flag) for flag, names in self._names.items() for n in names]


class FieldColumns:
    """JSON and msgpack. Only a record that the typed decoder rejects is decoded in full."""

    def __init__(self, format: Format, key: str, time: str) -> None:
        self._format = format.name
        self._counts = len(format.fields) or 1, bool(key), bool(time)
        wanted = [(name, _Id | list[_Id]) for name in format.fields or [""]]
        wanted += [(key, _Id)] * bool(key) + [(time, Any)] * bool(time)
        self._paths = [name.split(".") if name else [] for name, _ in wanted]
        shape, attributes = _shape(self._paths, [kind for _, kind in wanted])
        codec: Any = msgspec.json if format.name == "jsonl" else msgspec.msgpack
        self._decoder = codec.Decoder(shape)
        self._getters: list[Callable[[Any], Any]] = [
            attrgetter(name[1:]) if name else lambda record: record for name in attributes
        ]

    def columns(self, block: Block) -> Columns:
        try:
            records = self._all_at_once(block.data)
            places, faults = np.arange(len(records)), list[Fault]()
            values = [list(map(getter, records)) for getter in self._getters]
        except UNDECODABLE:
            places, faults, values = self._one_by_one(block)
        fields, has_key, has_time = self._counts
        items = values[0] if fields == 1 else [*chain(*zip(*values[:fields], strict=True))]
        keys, times = values[fields] if has_key else [], values[-1] if has_time else []
        return Columns(places, faults, _lines(items), _lines(keys), _lines(times))

    def advice(self, block: Block, place: int, flag: str) -> str:
        """For an event that has nothing in the field which `flag` names."""
        return field_advice(self._whole(records_of(block)[place]), flag)

    def _all_at_once(self, data: bytes | list[bytes]) -> list[Any]:
        """Raises unless each line or record gives an event."""
        if isinstance(data, list):
            if self._format == "jsonl" and data and data[0].startswith(sniffing.SCHEMA_ID):
                data = list(map(sniffing.without_schema_id, data))
            return list(map(self._decoder.decode, data))
        records: list[Any] = self._decoder.decode_lines(data)
        if len(records) != np.count_nonzero(line_ends(data)) + (data[-1:] not in b"\r\n"):
            raise ValueError
        return records

    def _one_by_one(self, block: Block) -> tuple[Array, list[Fault], list[list[Any]]]:
        places, faults, rows = [], [], []
        for place, record in enumerate(records_of(block)):
            try:
                rows.append(self._values(record))
                places.append(place)
            except UNDECODABLE as error:
                if record.strip() or isinstance(block.data, list):
                    faults.append(malformed(self._format, record, place, error))
        values = [[row[k] for row in rows] for k in range(len(self._paths))]
        return np.array(places, np.int64), faults, values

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


def token_of(value: bytes) -> bytes:
    return value.translate(_UNSPACED)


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
    with suppress(*UNDECODABLE):
        if (lines := _unquoted(msgspec.json.Encoder().encode_lines(values))) is not None:
            return lines
    return b"".join([_line(_plain(value, may_be_list=True)) + b"\n" for value in values])


def _line(value: Any) -> bytes:
    if isinstance(value, str):
        return token_of(value.encode(errors="surrogatepass"))
    if isinstance(value, list):
        return b" ".join(map(_line, value))
    return msgspec.json.encode(value).removesuffix(b".0").removesuffix(b"null")


def _unquoted(json: bytes) -> bytes | None:
    out = np.empty(len(json), np.uint8)
    length = _unquote(np.frombuffer(json, np.uint8), out)
    return out[:length].tobytes() if length >= 0 else None


@compiled
def _unquote(json: Bytes, out: Bytes) -> int:
    """What `_line` gives for each line of compact JSON. Returns the length, or -1 if unsure."""
    at = o = 0
    while at < len(json):
        byte = json[uint64(at)]
        at += 1
        if byte == QUOTE:
            while json[uint64(at)] != QUOTE:
                byte = json[uint64(at)]
                if byte == BACKSLASH:
                    return -1
                out[uint64(o)] = UNDERSCORE if byte == SPACE else byte
                at, o = at + 1, o + 1
            at += 1
        elif byte in (BRACE, T, F):
            return -1
        elif byte == N:  # null
            at += 3
        elif byte == POINT and json[at] == ZERO and json[at + 1] in (LF, COMMA, CLOSE):
            at += 1  # pandas writes 7.0 for 7 in a column with gaps
        else:
            out[uint64(o)] = SPACE if byte in (OPEN, COMMA, CLOSE) else byte
            o += 1
    return o


@compiled
def _some_lines(text: Bytes, ends: Int64s, first: int, stop: int, group: int, out: Bytes) -> int:
    """Copies lines `first` to before `stop` of each group of lines, and returns the length."""
    o = 0
    for top in range(0, len(ends) if stop > first else 0, group):
        start = ends[top + first - 1] + 1 if top + first else 0
        for at in range(start, ends[top + stop - 1] + 1):
            out[uint64(o)] = text[uint64(at)]
            o += 1
    return o
