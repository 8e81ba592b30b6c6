"""Records to tokens: files as people save them, JSON and msgpack, damage, refusals and limits."""

import gzip
import json
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgpack
import pytest

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.settings import Settings
from streamw2v.sources import parts
from streamw2v.sources.base import Block, Format
from streamw2v.text import fields, screening
from streamw2v.text.reader import TokenReader
from tests.support.logs import merged

TOKENIZERS = ["words", "whitespace"]


def reader(format="text", field=None, tokenizer="words", refuse=()):
    fields = tuple(field.split()) if field else ()
    return TokenReader(Settings(tokenizer=tokenizer), Format(format, fields), refuse=refuse)


def sentences(text):
    lines = text.data.tobytes().splitlines()
    return [" ".join(tokens) for line in lines if (tokens := line.decode().strip("\0").split())]


def events(format, records):
    if format == "msgpack":
        return Block([msgpack.packb(record) for record in records])
    return Block("".join(json.dumps(record) + "\n" for record in records).encode())


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize(
    ("space", "newline"),
    [(" ", "\r\n"), ("\t", "\r"), ("\u00a0", "\n\n"), ("\u3000", "\r\n\r\n"), (" \u2028", "\n")],
)
def test_spaces_and_line_ends_do_not_matter(tokenizer, space, newline):
    clean = ["un café noir", "deux thés"] * 40
    text = reader(tokenizer=tokenizer).read(Block(newline.join(clean).replace(" ", space).encode()))
    assert text.data.tobytes().split() == " ".join(clean).encode().split()
    assert (sentences(text), text.records, text.skipped) == (clean, 80, 0)


def test_decomposed_accents():
    data = unicodedata.normalize("NFD", "Un café\n").encode()
    assert sentences(reader().read(Block(data))) == ["un café"]


def test_a_line_cut_into_blocks_counts_once():
    blocks = [Block(b"a\nb ", unfinished=True), Block(b"c ", unfinished=True), Block(b"d\n")]
    assert sum(reader().read(block).records for block in blocks) == 2


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_damaged_bytes_cost_only_their_tokens(tokenizer, caplog):
    block = Block(b"all is well\r\nsecret caf\xe9 was \xff\xfeshut today\n", "app.log", 10)
    text = reader(tokenizer=tokenizer).read(block)
    assert (sentences(text), text.skipped) == (["all is well", "secret was today"], 0)
    assert "line 11 of app.log" in caplog.text and "--encoding" in caplog.text
    assert "secret" not in caplog.text


def test_damage_in_chinese_costs_one_character():
    data = "中国的大学".encode()
    assert sentences(reader().read(Block(data[:7] + data[8:]))) == ["中国 大学"]


def test_a_hole_of_zeros_in_a_log_is_not_binary():
    assert sentences(reader().read(Block(bytes(100_000) + b"back again\n"))) == ["back again"]


@pytest.mark.parametrize("lines", [1, 2000])
@pytest.mark.parametrize("format", ["text", "jsonl"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.encode("utf-16"), "UTF-16; add --encoding utf-16"),
        (lambda text: text.encode("utf-16-be"), "--encoding"),
        (lambda text: text.encode("gbk"), "--encoding"),
        (lambda text: gzip.compress(text.encode(), mtime=0), "gzip"),
    ],
)
def test_undecodable_input_is_refused_with_its_cause(spoil, cause, format, lines):
    rng = random.Random(0)
    text = "".join(
        f'"北京今天天气怎么样 {rng.randrange(9999)} 中国的大学"\r\n\r\n' for _ in range(lines)
    )
    tokens = reader(format)
    with pytest.raises(Streamw2vError, match=cause):
        tokens.read(Block(spoil(text)))
        assert lines == 1  # too little to be sure of, until the input ends
        tokens.finish()


def test_binary_data_later_in_a_stream_is_skipped_and_counted():
    tokens = reader()
    tokens.read(Block(b"fine\n"))
    junk = random.Random(0).randbytes(20_000)
    text = tokens.read(Block(b"before\n" + junk + b"\nafter\n", first_record=2))
    assert {"before", "after"} <= set(sentences(text))
    assert text.skipped > 100 > 10 * text.records
    tokens.finish()


@pytest.mark.parametrize("format", ["jsonl", "msgpack"])
def test_a_field_holds_text_or_ready_tokens(format):
    values = ["Hello, World", ["Item 7", 12345678901, "x\ny"], [1, -2], "", []]
    text = reader(format, "a.b").read(events(format, [{"z": 1, "a": {"b": v}} for v in values]))
    assert sentences(text) == ["hello world", "Item_7 12345678901 x_y", "1 -2"]
    assert (text.records, text.skipped) == (5, 0)


@pytest.mark.parametrize("lists", [[[10**19, -2], [3]], [["a", "b c"], ["é\u00a0"]]])
def test_a_record_may_be_the_list_itself(lists):
    expected = [" ".join("_".join(f"{t}.".split())[:-1] for t in tokens) for tokens in lists]
    assert sentences(reader("jsonl").read(events("jsonl", lists))) == expected


@pytest.mark.parametrize(
    ("field", "record"),
    [
        ("log.message", b'{"log.message": "one two"}'),
        ("parts.1.text", b'{"parts": [{}, {"text": "one two"}]}'),
        ("m", b'{"m": "one two", "score": NaN}'),
        ("m", b'{"m": "one \\ud83d two"}'),
        ("m", b'{"m": "one caf\xe9 two"}'),
        ("m", b'{"m": "\\u001b[31mone\ttwo"}'),
        ("m", b'\xef\xbb\xbf{"m": "one two"}'),
        ("m", b'{"m": "one two", "deep": ' + b"[" * 500 + b"]" * 500 + b"}"),
    ],
)
def test_json_as_programs_really_write_it(field, record):
    assert sentences(reader("jsonl", field).read(Block([record]))) == ["one two"]


@pytest.mark.parametrize(
    "bad",
    [
        b'{"m": "secret',
        b'{"other": "secret"}',
        b'{"m": null}',
        b'{"m": 1.5}',
        b'{"m": ["secret", true]}',
        b'{"m": [' + b"9" * 5000 + b"]}",
        b'{"x":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b',"m":"secret"}',
    ],
    ids=range(7),
)
def test_a_malformed_record_is_skipped_and_counted(bad, caplog):
    block = Block(b'{"m":"one"}\n\n' + bad + b'\n{"m":"two"}', "in.jsonl", skipped=2)
    text = reader("jsonl", "m").read(block)
    assert (sentences(text), text.records, text.skipped) == (["one", "two"], 2, 3)
    assert "line 3 of in.jsonl" in caplog.text and "secret" not in caplog.text


def test_malformed_and_oversized_msgpack(monkeypatch):
    monkeypatch.setattr(fields, "MAX_RECORD_BYTES", 200_000)
    good, large = msgpack.packb({"m": "one", 1: 2}), msgpack.packb({"m": "x " * 100_000})
    bad = [b"\xc1", b"", good[:-1], b"\x81\xa1x" + b"\x91" * 100_000 + b"\0", b"\x81\x90\0", large]
    for record in bad:
        text = reader("msgpack", "m").read(Block([good, record]))
        assert (sentences(text), text.skipped) == (["one"], 1)


@pytest.mark.parametrize("format", ["jsonl", "msgpack"])
@pytest.mark.parametrize("field", [None, "message", "event"])
def test_a_wrong_field_is_refused_with_the_keys_found(format, field):
    block = events(format, [{"ts": 1, "event": {"msg": "secret"}, "\x1b[2J": 0}] * 20)
    with pytest.raises(Streamw2vError, match=r"--field: ts, event\.msg, \\x1b\[2J\.$"):
        reader(format, field).read(block)


def test_records_one_at_a_time_are_refused_only_on_enough_evidence():
    good, bad = (Block([record], "topic", 500) for record in (b'{"m":"a"}', b"{"))
    patient, refusing = reader("jsonl", "m"), reader("jsonl", "m")
    assert sum(patient.read(b).skipped for b in [bad] * 5 + [good] + [bad] * 100) == 105
    assert sum(refusing.read(bad).skipped for _ in range(19)) == 19
    with pytest.raises(Streamw2vError, match="20 of the first 20"):
        refusing.read(bad)


def test_one_malformed_record_cannot_fail_every_restart():
    resumed, new = reader("jsonl", "m"), reader("jsonl", "m")
    assert resumed.read(Block([b"{"], "topic", 500)).skipped == 1
    resumed.finish()
    new.read(Block(b"{"))
    with pytest.raises(Streamw2vError, match="not valid JSON"):
        new.finish()


def test_each_file_is_judged_by_itself():
    tokens = reader()
    tokens.read(Block(b"fine\n" * 1000, "a.txt"))
    with pytest.raises(Streamw2vError, match=r"line 1 of b\.txt"):
        tokens.read(Block("wide\n".encode("utf-16") * 100, "b.txt"))


def test_messages_are_rate_limited(caplog):
    now = [0]
    screen = screening.Screening(clock=lambda: now[0])
    for second in range(3600):
        now[0] = second
        screen.judge(Block([b""]), 1, [screening.Fault(0, "is bad")])
    assert len(caplog.records) == 3 + 5


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (b'{"msg": "hello"}\n', "--format jsonl"),
        ([b'["a", "b"]'], "--format jsonl"),
        ([msgpack.packb({"msg": "hello there my friend"})], "--format msgpack"),
        (b"[12, 14] are numbers\n{braces}\n", None),
    ],
)
def test_records_without_a_format_get_a_message(data, advice, caplog):
    reader().read(Block(data))
    assert advice in caplog.text if advice else not caplog.text


def test_a_field_needs_a_format():
    with pytest.raises(UsageError, match="--format"):
        reader(field="m")


@pytest.mark.parametrize("lines", [3, 3000])
@pytest.mark.parametrize(("line", "warned"), [(b"100001 100002 x\n", 1), (b"100001 a b\n", 0)])
def test_mostly_classes_names_the_other_tokenizer(lines, line, warned, caplog):
    tokens = reader()
    for _ in range(2):
        tokens.read(Block(line * lines))
    tokens.finish()
    assert caplog.text.count("--tokenizer whitespace") == warned


@pytest.mark.parametrize("format", ["jsonl", "msgpack"])
@pytest.mark.parametrize("broken", [[], [{"z": "no"}]])
def test_each_of_several_fields_is_a_sentence(format, broken, caplog):
    records = [{"a": "One", "b": {"c": "Two"}}, {"a": "three"}, {"a": None, "b": {"c": [4, 5]}}]
    tokens = reader(format, "a b.c typo")
    text = tokens.read(events(format, records + broken))
    assert sentences(text) == ["one", "two", "three", "4 5"]
    assert (text.records, text.skipped) == (3, len(broken))
    tokens.finish()
    assert caplog.text.count("has text in the field") == caplog.text.count("field typo.") == 1


@pytest.mark.parametrize(
    ("field", "record", "expected"),
    [
        ("MESSAGE", {"MESSAGE": list("\x1b[31mCafé\x1b[0m shut".encode())}, ["café shut"]),
        (
            "MESSAGE",
            {"MESSAGE": ["One two", None, list(b"Three\nfour")]},
            ["one two", "three", "four"],
        ),
        ("CMD", {"__CURSOR": "s=1", "CMD": list(b"one\x01two")}, ["one two"]),
        ("m", {"m": list(b"\x1b[1;32mok")}, ["ok"]),
        ("ITEMS", {"ITEMS": [101, 116, 32]}, ["101 116 32"]),
        ("MESSAGE", {"MESSAGE": [101, 1160]}, ["101 1160"]),
    ],
)
def test_journalds_lists_of_bytes_are_text_and_lists_of_items_are_not(field, record, expected):
    assert sentences(reader("jsonl", field).read(events("jsonl", [record]))) == expected


@pytest.mark.parametrize("schema", [1, 10, 123, 100_001])
@pytest.mark.parametrize("others", [[], [b'{"m": NaN}']])
def test_json_behind_schema_registrys_header(schema, others):
    records = [b"\0" + schema.to_bytes(4) + b'{"m": "One"}', b'{"m": "two"}', *others]
    assert sentences(reader("jsonl", "m").read(Block(records))) == ["one", "two"]
    assert sentences(reader().read(Block(records[:1]))) == ["m one"]


@pytest.mark.parametrize("format", ["text", "jsonl", "msgpack"])
@pytest.mark.parametrize(
    "block",
    [
        Block([b"\0\0\0\0\x07\x54\x4ea long string that is all readable text"] * 20, topic="t"),
        Block([b"\xc3\x01abcdefgh\x4ea long string that is all readable text"] * 20, topic="t"),
        Block(b'Obj\x01\x04\x16avro.schema\x40{"type": "record", "name": "Line"}'),
    ],
)
def test_avro_is_refused_by_name(format, block):
    with pytest.raises(Streamw2vError, match="Avro"):
        reader(format).read(block)


def test_avro_is_refused_where_a_topics_records_come_as_lines():
    with pytest.raises(Streamw2vError, match=r"record 1 of input is Avro"):
        reader().read(Block(b"\0\0\0\0\x07\x54\x4ea long and readable string\n" * 20, topic="t"))


@pytest.mark.parametrize(
    "value",
    ['Ab😀 "c" é\n' * 3000, "中国的大学。" * 3000, ["a, b", 7, '",'] * 3000, list(range(9000))],
    ids=["text", "no spaces", "strings", "numbers"],
)
@pytest.mark.parametrize("kill_after", [0, 3])
def test_a_long_record_is_trained_in_short_parts(value, kill_after, monkeypatch):
    block = replace(events("jsonl", [{"m": value}]), positions={"file:1": 1})
    whole = reader("jsonl", "m").read(block).data.tobytes().split()
    monkeypatch.setattr(parts, "LONG_BYTES", 4000)
    monkeypatch.setattr(fields, "PIECE_BYTES", 1000)
    blocks, saved = list(parts.Parts({}).of(block, 100))[:kill_after], {}
    for each in blocks:
        saved = merged(saved, each.positions)
    assert "file:1" not in saved
    blocks += parts.Parts(saved).of(block, 100)
    with ThreadPoolExecutor(3) as pool:
        texts = list(pool.map(reader("jsonl", "m").read, blocks))
    assert [token for text in texts for token in text.data.tobytes().split()] == whole
    assert max(len(text.data) for text in texts) < 3000
    assert sum(text.records for text in texts) == 1
    assert merged(saved, blocks[-1].positions) == {"file:1": 1}


def sessions(separator):
    rng = random.Random(0)
    items = [*map(str, range(100, 160)), *map(str, range(10_000, 10_030))]
    return "".join(separator.join(rng.sample(items, 8)) + "\n" for _ in range(50))


@pytest.mark.parametrize(
    ("text", "origin", "tokenizer", "advice"),
    [
        (sessions(" "), "stdin", "words", "--tokenizer whitespace; or insist with --tokenizer"),
        (sessions(","), "s.csv", "words", "--tokenizer whitespace --format csv --no-header"),
        (sessions(","), "s.csv", "whitespace", "commas .* --format csv --no-header"),
        ("user,item,time\n7,50,2024-01-31\n8,51,2024-02-01\n", "stdin", "words", ": user, item"),
        ("user,item\nu7,i50\nu8,i51\n", "clicks.csv", "whitespace", "--format csv"),
        ("Shop\n\nid;Search text\n1;red shoes\n2;a, b\n3;c\n", "stdin", "words", "--format csv"),
        ("id\ttext\n1\tred shoes\n2\thats\n", "stdin", "words", "--format tsv"),
    ],
    ids=range(7),
)
def test_a_table_or_item_ids_are_refused_unless_the_user_insists(
    text, origin, tokenizer, advice, caplog
):
    block = Block(text.encode(), origin)
    with pytest.raises(Streamw2vError, match=advice):
        reader(tokenizer=tokenizer, refuse=["--format", "--tokenizer"]).read(block)
    assert reader(tokenizer=tokenizer).read(block).records
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"2024-01-31 12:00:0{n},123 INFO worker {n} started\n" for n in range(9)),
        "Yes, he said\nNo, she said\nWell, then go\nFine, I will\n",
        "Dear Ann,\nthanks, and goodbye\nyours,\nBo\n",
        "Exception in main\n\tat a.b(C.java)\n\tat d.e(F.java)\n\tat g.h(I.java)\n",
        "".join(f"level=info,n={n},ok=true\n" for n in range(9)),
        "".join(f"1,{'x' * 500} y{'z' * n}\n" for n in range(9)),
        "101 102 103\n104 105 106\n" * 20,
    ],
)
def test_logs_and_prose_are_not_taken_for_tables(text, caplog):
    assert reader(refuse=["--format", "--tokenizer"]).read(Block(text.encode())).records
    assert not caplog.text


def test_a_few_odd_records_among_many_are_each_found_at_their_line(caplog):
    lines = [b'{"text": "word%s"}' % (b"s" * (number % 3)) for number in range(500)]
    lines[130], lines[131], lines[400] = b"", b'{"text": ', b'{"other": 1}'
    reader = TokenReader(Settings(), Format("jsonl", ("text",)))
    read = reader.read(Block(b"\n".join(lines)))
    assert read.data.tobytes().split() == [line[10:-2] for line in lines if b"word" in line]
    assert (read.records, read.skipped) == (497, 2)
    assert "line 132 of input is not valid JSON" in caplog.text
