"""The key, the time and the items of single events, in every format."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import msgpack
import numpy as np
import pytest

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.native.kernel import interpreted
from streamw2v.sources.base import Block, Format, Part
from streamw2v.sources.files import FileSource
from streamw2v.text.event_fields import FieldColumns
from streamw2v.text.times import NO_TIME, NOT_A_TIME, read_times
from streamw2v.text.users import users_of
from tests.support.events import JSON, as_json, event_reader

MOMENT = datetime(2024, 2, 29, 8, 5, 9, tzinfo=UTC)
SECONDS = int(MOMENT.timestamp())
USERS = {int(users_of([key.encode()])[0]): key for key in ["7", "8", "ann_lee", "é"]}
GOOD = b'{"user": 7, "item": "a", "time": 1}\n'


def times_of(texts, kernel=read_times):
    data = np.frombuffer("".join(text + "\n" for text in texts).encode(), np.uint8)
    times = np.empty(len(texts), np.int64)
    kernel(data, times)
    return times.tolist()


def events_in(read):
    """(user, item, seconds)"""
    tokens, users, times, _ = read.events
    items = [tokens.text[start:].tobytes().split()[0].decode() for start in tokens.starts]
    return list(zip(map(USERS.get, users.tolist()), items, (times / 1e6).tolist(), strict=True))


def from_file(path, data, format, **options):
    path.write_bytes(data)
    source, reader = FileSource([str(path)], format), event_reader(format, **options)
    source.start({})
    found = [event for block in source.blocks(1000) for event in events_in(reader.read(block))]
    reader.finish()
    return found


@pytest.mark.parametrize(
    ("text", "later"),
    [
        *((text, 0) for text in (
            "2024-02-29T08:05:09Z", "2024-02-29 08:05:09", "2024-02-29t08:05:09z", "20240229080509",
            "2024-02-29T13:35:09+05:30", "2024-02-29 03:05:09-05", "2024-02-29 09:05:09 +0100",
            "2024-02-29 08:05:09 UTC", "2024-02-29 08:05:09 +0000 UTC", "2024/2/29 8:05:09",
            "20240229T080509Z", f"{SECONDS}", f"{SECONDS}000", f"{SECONDS}000000", f" {SECONDS}.0 ",
            f"{SECONDS}000000000", f"{SECONDS / 1e9}e9", f"{SECONDS / 1e9}E+12",
        )),
        ("2024-02-29T08:05:09.25Z", 0.25), ("2024-02-29T08:05:09,123456000+00:00", 0.123456),
        (f"{SECONDS}.5", 0.5), (f"{SECONDS}250", 0.25), ("2024-02-29T08:05", -9),
        ("2024-02-29", -29_109), ("0", -SECONDS), ("-5", -SECONDS - 5),
    ],
)  # fmt: skip
def test_times(text, later):
    assert times_of([text]) == [round(SECONDS * 10**6 + later * 10**6)]


def test_iso_times_agree_with_datetime():
    rng = random.Random(0)
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, -570, 345, 840)]
    micros = [rng.randrange(-(10**15), 10**16) for _ in range(2000)]
    epoch = datetime.fromtimestamp(0, UTC)
    moments = [(epoch + timedelta(microseconds=m)).astimezone(rng.choice(zones)) for m in micros]
    assert times_of([moment.isoformat(rng.choice("T ")) for moment in moments]) == micros


def test_what_is_no_time_is_not_guessed_at():
    wrong = ["12/1/2010 8:26", "soon", "2024-13-01", "2024-02-29T25:00", "10:30", "1e99", "-"]
    wrong += ["2024-02-29 08:05 PM", "2024-02-29 08:05:09 EST", "1" * 40, "2024-", "5 6"]
    assert times_of([*wrong, "", " "]) == [NOT_A_TIME] * len(wrong) + [NO_TIME] * 2


def test_no_text_leads_the_parser_past_its_line():
    rng = random.Random(0)
    for _ in range(300):
        text = "2024-02-29T08:05:09.5+01:00 UTC"[: rng.randrange(32)] + rng.choice("-+:.eTUG9 ")
        assert times_of([text]) == times_of([text], interpreted(read_times))  # it checks indexes


ODD_ITEMS = [50, "0050", "red shoe", "9f86d081884c7d659a2f", 'say "hi"', "a,b", "鞋\u3000子", 2**63]
AS_STORED = [
    "50",
    "0050",
    "red_shoe",
    "9f86d081884c7d659a2f",
    'say_"hi"',
    "a,b",
    "鞋_子",
    str(2**63),
]


@pytest.mark.parametrize("name", ["jsonl", "msgpack", "csv", "tsv"])
@pytest.mark.parametrize("items", [4, 8])  # the rest need escapes in JSON
def test_ids_are_taken_as_they_are_in_every_format(tmp_path, name, items):
    rows = [([7, "7"][k % 2], ODD_ITEMS[k], [k, str(k)][k % 2]) for k in range(items)]
    rows += [("ann lee", "x", MOMENT.isoformat(" "))]
    if name == "jsonl":
        data = as_json(rows)
    elif name == "msgpack":
        data = b"".join(msgpack.packb(json.loads(line)) for line in as_json(rows).splitlines())
    else:
        cells = [["Time", "note", "item", "user"]] + [[t, "a\nb", i, u] for u, i, t in rows]
        quoted = [['"' + str(cell).replace('"', '""') + '"' for cell in row] for row in cells]
        data = "\r\n".join(map({"csv": ",", "tsv": "\t"}[name].join, quoted)).encode()
    expected = [("7", AS_STORED[k], k) for k in range(items)] + [("ann_lee", "x", SECONDS)]
    assert from_file(tmp_path / "events", data, Format(name, ("item",))) == expected


def test_lists_several_fields_and_nested_keys():
    reader = event_reader(Format("jsonl", ("cart.items", "gift")), session_key="who.id")
    lines = [
        b'{"who": {"id": 7.0}, "cart": {"items": [1, "b c", null]}, "gift": 3, "time": 1}',
        b'{"who": {"id": 7}, "cart": {"items": []}, "gift": "d", "time": 2}',
        b'{"who.id": "7", "cart": {"items": 4.0}, "time": 3, "price": NaN}',
    ]
    expected = [("7", *event) for event in (("1", 1), ("b_c", 1), ("3", 1), ("d", 2), ("4", 3))]
    assert events_in(reader.read(Block(b"\n".join(lines[:2])))) == expected[:4]
    assert events_in(reader.read(Block(b"\n\n".join(lines)))) == expected


@pytest.mark.parametrize("user", ["é", "é".encode()])
def test_msgpack_has_times_and_bytes_of_its_own(user):
    record = msgpack.packb({"user": user, "item": user, "time": MOMENT}, datetime=True)
    read = event_reader(Format("msgpack", ("item",))).read(Block([record]))
    assert events_in(read) == [("é", "é", SECONDS)]


def test_a_table_with_no_header_names_columns_by_number(tmp_path):
    format = Format("csv", ("3",), header=False)
    found = from_file(tmp_path / "t", b"5,7,a\n6,7,b\n", format, session_key="2", session_time="1")
    assert found == [("7", "a", 5), ("7", "b", 6)]


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        *(({"user": v}, "no session key in user") for v in (None, "", " ", "null", {}, True, [7])),
        *(({"item": v}, "no usable item") for v in (None, "", [], {}, "x" * 2000, "\ud800")),
        *(({"time": time}, "no time in time") for time in (None, "", {"at": 1}, False)),
        *(({"time": time}, "no readable time in time") for time in ("noon", [1, 2], 1e300)),
    ],
)  # fmt: skip
def test_a_bad_event_is_skipped_and_reported_without_its_key(caplog, record, problem):
    bad = json.dumps({"user": "ann lee", "item": "b", "time": 2} | record).encode()
    read = event_reader().read(Block(GOOD + bad + b"\n{broken\n" + GOOD))
    assert (read.records, read.skipped) == (2, 2)
    assert events_in(read) == [("7", "a", 1)] * 2
    assert f"line 2 of input has {problem}" in caplog.text
    assert "ann" not in caplog.text


def test_null_cells_are_missing_values(tmp_path, caplog):
    data = (
        b'user,item,time\n7,"a\n",1\n\nNULL,b,2\n\\N,c,3\n,d,4\n7,NULL,5\n7,,6\n7,e,\n7,f\n7,g,9\n'
    )
    found = from_file(tmp_path / "t", data, Format("csv", ("item",)))
    assert found == [("7", "a", 1), ("7", "g", 9)]
    assert "Skipped 7 records: line 5 of" in caplog.text


def test_ids_that_a_data_frame_wrote_as_floats_are_the_same_ids(tmp_path):
    data = b"user,item,time\r\n7.0,50.0,1.0\r\n7,50,2\r\n7,v2.0,3\r\n7,1.2.0,4\r\n7.0,2.05,5\r\n"
    found = from_file(tmp_path / "t", data, Format("csv", ("item",)))
    assert found == [
        ("7", item, k + 1) for k, item in enumerate(["50", "50", "v2.0", "1.2.0", "2.05"])
    ]


def test_a_misspelled_field_is_refused_with_the_names_that_there_are(tmp_path):
    with pytest.raises(Streamw2vError, match="with --session-key: user, item, time"):
        event_reader(session_key="uid").read(Block(GOOD * 30))
    with pytest.raises(Streamw2vError, match="no column ts; name one with --session-time: user"):
        from_file(tmp_path / "t", b"user,item\n7,a\n", Format("csv", ("item",)), session_time="ts")


@pytest.mark.parametrize("time", [45352.41, 20240301])
def test_days_that_would_be_read_as_seconds_are_refused(time):
    with pytest.raises(Streamw2vError, match="spreadsheet's days"):
        event_reader().read(Block(as_json([(7, "a", time)])))


@pytest.mark.parametrize("time", [45352, 20249999])
def test_seconds_of_the_same_size_are_read(time):
    assert event_reader().read(Block(as_json([(7, "a", time)]))).events.times == [time * 10**6]


def test_a_mask_applies_to_items():
    read = event_reader(mask=["CARD=^4\\d{3}$"]).read(Block(as_json([(7, 4111, 1), (7, 50, 2)])))
    assert events_in(read) == [("7", "<card>", 1), ("7", "50", 2)]


def test_a_long_record_counts_once_however_many_parts_it_has():
    reads = [event_reader().read(Block(GOOD, part=Part(k, k + 1, 3, {}))) for k in range(3)]
    assert [(read.records, len(events_in(read))) for read in reads] == [(0, 0), (0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        (Format(), {}, "give their --format"),
        (JSON, {"session_key": "kafka:key"}, "is for Kafka"),
        (JSON, {"session_key": "item"}, "different fields"),
        (JSON, {"session_time": "user.seen"}, "different fields"),
        (Format("csv", ("1",), header=False), {}, "a column's number"),
        (JSON, {"session_key": ""}, "need --session-key"),
        (JSON, {"phrases": True}, "without --phrases"),
    ],
)
def test_options_that_cannot_work_are_refused(format, options, message):
    with pytest.raises(UsageError, match=message):
        event_reader(format, **options)


def test_the_kernel_reads_json_as_the_decoder_does():
    rng, format = random.Random(0), Format("jsonl", ("a.item", "more"))
    values = [7, -3, 2.5, 7.0, "x y", "é", "", None, True, 'a"b', [], [1, "b,]"], [[1]], {}]
    values += [{"item": 5, "z": [{"user": "}"}]}, {"item": ["p", None]}, "\\", "x" * 70]
    lines = []
    for _ in range(3000):
        keys = rng.sample(["user", "time", "a", "more", "other", "b!"], rng.randrange(7))
        record = {key: rng.choice(values) for key in keys}
        spaces = rng.choice([(",", ":"), (" ,\t", " : ")])
        line = json.dumps(record, separators=spaces, ensure_ascii=rng.random() < 0.3)
        torn = line[: rng.randrange(len(line))] + rng.choice(["", line])
        lines.append((torn if rng.random() < 0.2 else line) + rng.choice(["\n", "\r\n", " \r"]))
    block, found = Block("".join(lines).encode()), []
    for has_kernel in (True, False):
        columns = FieldColumns(format, "user", "other")
        columns._has_kernel = has_kernel
        places, faults, items, keys, _ = columns.columns(block)
        items, keys = ([*map(bytes.split, text.split(b"\n")[:-1])] for text in (items, keys))
        events = zip(places.tolist(), items[::2], items[1::2], keys, strict=True)
        found.append((sorted(events), [fault.place for fault in faults]))
    assert found[0] == found[1]
    assert FieldColumns(format, "user", "other")._copied(block.data)[0].mean() > 0.1
