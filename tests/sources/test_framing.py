"""Where streams are cut into blocks."""

import random
import re

import msgpack
import pytest

from streamw2v.errors import Streamw2vError
from streamw2v.sources import framing
from streamw2v.sources.base import Format
from streamw2v.sources.framing import Cursor, TextCutter
from streamw2v.sources.reading import Converter
from streamw2v.sources.tracking import new_cutter


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(framing, "WHOLE_LINE_BYTES", 64)
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 200)


def chunked(data, seed):
    rng, at = random.Random(seed), 0
    while at < len(data):
        length = rng.choice([1, 1, 2, 7, 50, 400])
        yield data[at : at + length]
        at += length


def as_utf8(chunks, encoding, name):
    return Converter(encoding, "utf-8", name).stream(chunks)


def cut(data, format="text", size=40, seed=0, encoding="utf-8"):
    cutter = new_cutter(Format(format), "input", size, Cursor(), encoding)
    blocks = [block for chunk in chunked(data, seed) for block in cutter.feed(chunk)]
    return blocks + list(filter(None, [cutter.whole_records(), cutter.remainder()]))


@pytest.mark.parametrize("seed", range(30))
def test_text_is_cut_by_its_content_alone(seed):
    rng = random.Random(seed)
    pieces = ["word", "长", "é", "😀", " ", "\n", "\r\n", "\r", "中" * 40, "a b " * 30]
    data = "".join(rng.choices(pieces, k=200)).encode()
    size = rng.choice([1, 40, 100])
    blocks = cut(data, size=size)
    assert blocks == cut(data, size=size, seed=seed + 1)
    assert b"".join(block.data for block in blocks) == data
    before = b""
    for block in blocks:
        assert block.first_record == 1 + len(re.findall(rb"\r\n|\r|\n", before))
        assert not (before.endswith(b"\r") and block.data.startswith(b"\n"))
        assert len(block.data) <= max(size, 64) + 1
        assert block is blocks[-1] or block.unfinished != block.data.decode().endswith(("\r", "\n"))
        before += block.data


@pytest.mark.parametrize("space", [" ", "\t", "\u3000"])
def test_a_stream_with_no_newline_keeps_its_words_whole(space):
    words = [f"word{number}" for number in range(500)]
    blocks = cut(space.join(words).encode())
    assert [word for block in blocks for word in block.data.decode().split()] == words
    assert [block.unfinished for block in blocks] == [True] * (len(blocks) - 1) + [False]


@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "shift_jis", "big5", "euc_jp"])
def test_blocks_of_another_encoding_are_cut_between_its_characters(encoding):
    text = "".join(random.Random(0).choices("表中文字a。\n", [9, 9, 9, 9, 3, 0.3, 0.2], k=3000))
    blocks = cut(text.encode(encoding), encoding=encoding)
    assert b"".join(block.data for block in blocks) == text.encode(encoding)
    assert b"".join(block.decoded().data for block in blocks) == text.encode()


def test_a_pause_inside_cr_lf_makes_no_empty_line():
    cutter = TextCutter("input", 40, Cursor())
    assert not list(cutter.feed(b"one\r"))
    assert cutter.whole_records().data == b"one\r"
    assert not [*cutter.feed(b""), *cutter.feed(b"\ntwo\r\n")]
    block = cutter.whole_records()
    assert (block.data, block.first_record) == (b"two\r\n", 2)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("seed", range(8))
def test_json_lines_stay_whole_and_overlong_ones_are_skipped(ending, seed, caplog):
    lines = [b'"' + b"a " * length + b'"' for length in (3, 90, 400, 5, 100, 2)]
    blocks = cut(ending.join(lines), "jsonl", seed=seed)
    kept = [line for block in blocks for line in block.data.splitlines()]
    assert kept == [lines[0], lines[1], lines[3], lines[5]]
    assert [block.first_record for block in blocks if block.skipped] == [3, 5]
    assert "line 3 of input" in caplog.text


def test_msgpack_is_framed_and_a_cut_off_end_is_counted():
    records = [msgpack.packb({"text": "a\n" * n, "list": [n] * n}) for n in range(30)]
    blocks = cut(b"".join(records)[:-1], "msgpack")
    assert [record for block in blocks for record in block.data] == records[:-1]
    assert (blocks[-1].skipped, blocks[-1].first_record) == (1, 30)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(b"\xc1", "not valid"), (b"\x91" * 5000, "nested|limit"), (b"\xdb\x7f" + bytes(900), "limit")],
)
def test_lost_msgpack_framing_names_the_record(damage, cause):
    with pytest.raises(Streamw2vError, match=f"Record 2 of input .*({cause})"):
        cut(msgpack.packb("fine") + damage, "msgpack")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("seed", range(3))
def test_any_chunking_decodes_alike(encoding, seed):
    text = "naïve 中文 😀\r\n" * 20
    mark = "" if encoding in ("utf-16", "utf-8-sig") else "\ufeff"
    chunks = chunked((mark + text).encode(encoding), seed)
    assert b"".join(as_utf8(chunks, encoding, "input")) == text.encode()


def test_undecodable_bytes_stay_undecodable():
    good, bad = b"".join(as_utf8([b"caf\xe9\n\x81\n"], "cp1252", "input")).splitlines()
    assert good == "café".encode()
    with pytest.raises(UnicodeDecodeError):
        bad.decode()


def test_utf16_with_no_byte_order_mark_is_not_guessed():
    with pytest.raises(Streamw2vError, match="utf-16-le or utf-16-be"):
        list(as_utf8(["text".encode("utf-16-le")], "utf-16", "input"))
