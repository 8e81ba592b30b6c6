"""Blocks of single events to their items, with a user and a time for each."""

import time
from collections.abc import Generator
from functools import partial
from operator import attrgetter
from types import MappingProxyType

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int64s, UInt32s, UInt64s
from streamw2v.errors import UsageError
from streamw2v.native.kernel import compiled
from streamw2v.settings import Settings
from streamw2v.sources.base import Block, Format, Positions, Source
from streamw2v.text import times as clock
from streamw2v.text.cleaning import Cleaner
from streamw2v.text.event_columns import Columns, LineColumns, TableColumns
from streamw2v.text.event_fields import FieldColumns
from streamw2v.text.event_order import OLDEST_FIRST, Events, ordered
from streamw2v.text.keys import NO_KEY
from streamw2v.text.layout import LF
from streamw2v.text.reader import TokenReader, TokenText, check_start
from streamw2v.text.screening import Fault, UnreadableError
from streamw2v.text.splitter import Tokens, split
from streamw2v.text.users import hash_users, is_among, users_of
from streamw2v.text.values import Values, gathered

KAFKA_KEY, KAFKA_TIME = "kafka:key", "kafka:timestamp"
NULL_CELLS = rb"NULL null \N NaN None <NA>"  # as databases and data frames write them
NULL_KEYS = NULL_CELLS + b" undefined nan NA N/A _"
TIME_FORMS = "give ISO 8601, as in 2024-05-31T18:30:00Z, or seconds or milliseconds since 1970"
DAY_NUMBERS = (36_000, 55_000), (2000_00_00, 2051_00_00)  # of the years 2000 to 2050
NO_COLUMNS = Columns(np.empty(0, np.int64), [], b"")

_join_spaces = Cleaner(lambda character: ord("_" if character.isspace() else character))


class EventReader(TokenReader):
    """Reports and refuses bad records as any reader does. Threads may share one."""

    def __init__(
        self, settings: Settings, format: Format, encoding: str = "utf-8",
        positions: Positions = MappingProxyType({}), from_kafka: bool = False,
    ) -> None:  # fmt: skip
        _check_options(settings, format, from_kafka)
        super().__init__(settings, Format(), encoding, positions)
        self._format, self._key, self._time = format, settings.session_key, settings.session_time
        self._options = [format.name, [*format.fields], encoding, self._key, self._time]
        key, time = ("" if n in (KAFKA_KEY, KAFKA_TIME) else n for n in (self._key, self._time))
        kind = TableColumns if format.is_table else FieldColumns
        self._columns = LineColumns() if format.name == "text" else kind(format, key, time)
        self._null_users = users_of(NULL_KEYS.split())
        self._null_items = split(NULL_CELLS if format.is_table else b"").keys

    def blocks_of(self, source: Source, size: int) -> Generator[Block | None]:
        """Never bundled, since each file's events have an order of their own."""
        return source.blocks(size)

    def read(self, block: Block) -> TokenText:
        block = block.decoded()
        if block.part and block.part.end < block.part.total:  # the last part stands for all
            block = Block(b"")
        with self._screening.in_order(block):
            events, used, faults = self._events(block)
            proof = self._judge(block, Values(b"", b"", used, faults))
        return TokenText(events.tokens.text[:0], used, block.skipped + len(faults), proof, events)

    def _events(self, block: Block) -> tuple[Events, int, list[Fault]]:
        """With how many records gave some, and why the others did not."""
        try:
            check_start(block)
            columns = self._columns.columns(block) if block.data else NO_COLUMNS
        except UnreadableError as error:
            columns = NO_COLUMNS._replace(faults=gathered(self._unreadable(block, error)).faults)
        users, times = self._users(block, columns), self._times(block, columns)
        tokens, places, owners = self._items(columns)
        has_item = np.zeros(len(users), bool)
        has_item[owners] = True
        is_sound = has_item & (users != NO_KEY) & (times > clock.NOT_A_TIME)
        faults = columns.faults
        if not is_sound.all():
            bad = np.flatnonzero(~is_sound)
            first = bad[columns.places[bad].argmin()]  # only the first is ever described
            fault = self._fault(block, int(columns.places[first]), users[first], times[first])
            faults = sorted([*faults, *[fault] * len(bad)], key=attrgetter("place"))
            places, owners = places[is_sound[owners]], owners[is_sound[owners]]
        if (columns.places[1:] < columns.places[:-1]).any():
            as_read = np.argsort(columns.places[owners], kind="stable")
            places, owners = places[as_read], owners[as_read]
        events = ordered(tokens, places, owners, users, times, block.is_start)
        if not self._time:
            events = events._replace(direction=OLDEST_FIRST)
        elif block.is_start and _are_days(events.times):
            raise UsageError(
                f"The times of {block.origin} are a spreadsheet's days, or dates with no dashes, "
                f"and would be read as seconds; {TIME_FORMS}."
            )
        return events, int(np.count_nonzero(is_sound)), faults

    def _users(self, block: Block, columns: Columns) -> Array:
        if self._key == KAFKA_KEY and block.envelopes and len(columns.places):
            data, starts, ends, _ = block.envelopes
            first, last = starts[0], ends[-1]  # a large batch's data is shared by several blocks
            starts, ends = starts[columns.places] - first, ends[columns.places] - first
            data = data[first:last]
        else:
            data, ends = columns.keys, np.flatnonzero(np.frombuffer(columns.keys, np.uint8) == LF)
            starts = np.concatenate([[0], ends + 1])[:-1]
        return hash_users(data, starts, ends, self._null_users)

    def _times(self, block: Block, columns: Columns) -> Array:
        times = np.full(len(columns.places), time.time_ns() // 1000)
        if self._time not in ("", KAFKA_TIME):
            clock.read_times(np.frombuffer(columns.times, np.uint8), times)
        elif block.envelopes:
            stamps = block.envelopes.timestamps[columns.places]  # -1 where a record has none
            times = np.where(stamps >= 0, 1000 * np.minimum(stamps, 2**50), times)
        return times

    def _items(self, columns: Columns) -> tuple[Tokens, Array, Array]:
        """The block's tokens, the places of the items among them, and each item's event."""
        text = self._tokenizer.ready_tokens(joined_spaces(columns.items)).sound_tokens()
        tokens = split(text)
        places, lines_of = np.empty((2, len(tokens.keys)), np.int64)
        count = _find_items(text, tokens.keys, tokens.starts, self._null_items, places, lines_of)
        return tokens, places[:count], lines_of[:count] // max(len(self._format.fields), 1)

    def _fault(self, block: Block, place: int, user: int, time: int) -> Fault:
        """It never quotes a value, which could be a key."""
        if not user and self._key == KAFKA_KEY:
            return Fault(place, "has no Kafka key")
        if user and time == clock.NOT_A_TIME:
            return Fault(place, f"has no readable time in {self._time}", TIME_FORMS)
        if not user:
            problem, flag = f"has no session key in {self._key}", "--session-key"
        elif time == clock.NO_TIME:
            problem, flag = f"has no time in {self._time}", "--session-time"
        else:
            names = " or ".join(self._format.fields)
            problem, flag = "has no usable item" + f" in {names}" * bool(names), "--field"
        if isinstance(self._columns, FieldColumns):
            return Fault(place, problem, partial(self._columns.advice, block, place, flag))
        return Fault(place, problem)


def joined_spaces(items: bytes) -> bytes:
    """A column has `_` for the ASCII spaces in its items already. This does the others."""
    return items if items.isascii() else _join_spaces(items).sound_tokens().tobytes()


@compiled
def _find_items(
    text: Bytes, keys: UInt64s, starts: UInt32s, nulls: UInt64s, places: Int64s, lines: Int64s
) -> int:
    """Lists the tokens that are not `nulls`, and the line of each. Returns how many."""
    count = line = at = 0
    for place in range(len(keys)):
        if keys[place] != NO_KEY and not is_among(keys[place], nulls):
            while at < starts[place]:
                line, at = line + (text[uint64(at)] == LF), at + 1
            places[count], lines[count], count = place, line, count + 1
    return count


def _are_days(times: Array) -> bool:
    """Whole numbers in a spreadsheet's range are more likely seconds of one day."""
    seconds, fractions = np.divmod(times, clock.SECOND)
    are_serial, are_dates = (((a < seconds) & (seconds < b)).all() for a, b in DAY_NUMBERS)
    if are_serial:
        return bool(fractions.any())
    return bool(are_dates and (seconds % 100 <= 31).all() and (seconds // 100 % 100 <= 12).all())


def missing_format(key: str) -> UsageError:
    return UsageError(
        f"The model reads single events, by --session-key {key}: give their --format, and name "
        "the item with --field. For a whole session on each line, give --session-key ''."
    )


def _check_options(settings: Settings, format: Format, from_kafka: bool) -> None:
    key, time = settings.session_key, settings.session_time
    if key == KAFKA_TIME or time == KAFKA_KEY:
        raise UsageError(f"Give --session-key {KAFKA_KEY}, or --session-time {KAFKA_TIME}.")
    own = [name for name in (key, time) if name not in ("", KAFKA_KEY, KAFKA_TIME)]
    if not from_kafka and (key == KAFKA_KEY or time == KAFKA_TIME):
        flag, name = ("--session-key", key) if key == KAFKA_KEY else ("--session-time", time)
        raise UsageError(f"{flag} {name} is for Kafka; for other input, name a field with {flag}.")
    if not format.fields and (own or format.is_table):
        raise missing_format(key)
    if not format.header and not all(name.isdecimal() and int(name) for name in own):
        raise UsageError(
            "With --no-header, --session-key and --session-time take a column's number, from 1 up."
        )
    names = [f"{name.casefold() if format.is_table else name}." for name in (*format.fields, *own)]
    if sum(a.startswith(b) for a in names for b in names) > len(names):
        raise UsageError("--field, --session-key and --session-time must name different fields.")
