"""CSV and TSV, as spreadsheets and programs save them."""

import csv
import io
import random
from pathlib import Path

import pytest

from streamw2v.errors import Streamw2vError
from streamw2v.native.kernel import interpreted
from streamw2v.settings import Settings
from streamw2v.sources import cells, framing
from streamw2v.sources.base import Block, Format
from streamw2v.sources.files import FileSource
from streamw2v.sources.framing import Cursor
from streamw2v.sources.tables import TableCutter
from streamw2v.text.columns import ColumnExtractor
from streamw2v.text.reader import TokenReader
from tests.support.logs import merged

EXACT = Settings(tokenizer="whitespace")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sentences(text):
    lines = text.data.tobytes().decode().splitlines()
    return [" ".join(line.split()) for line in lines if line.strip()]


def read(content, *fields, format="csv", encoding="utf-8", header=True):
    """The sentences, and how many rows were skipped."""
    Path("t").write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    format = Format(format, fields, header)
    source, reader = FileSource(["t"], format, encoding), TokenReader(EXACT, format)
    source.start({})
    texts = [reader.read(block) for block in source.blocks(100)]
    reader.finish()
    return [line for text in texts for line in sentences(text)], sum(t.skipped for t in texts)


@pytest.mark.parametrize("seed", range(40))
def test_cells_are_those_of_the_csv_module(seed):
    rng = random.Random(seed)
    pieces = ["a", "é", "word " * 20, '"', '""', ",", ";", "\t", "\n", "\r\n", " ", ""]
    rows = [
        [str(number), *("".join(rng.choices(pieces, k=rng.randrange(5))) for _ in "abc")]
        for number in range(150)
    ]
    saved = io.StringIO(newline="")
    csv.writer(
        saved,
        delimiter=rng.choice(",;\t"),
        quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    ).writerows([["id", "a", "b", "c"], *rows])
    data, format = saved.getvalue().encode(), Format("csv", ("c", "a"))
    cutter, blocks = TableCutter("t", rng.choice([1, 90, 5000]), Cursor(), format), []
    cuts = sorted(rng.choices(range(len(data)), k=200))
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        blocks += cutter.feed(data[start:end])
        blocks.append(cutter.whole_records() if rng.random() < 0.3 else None)  # the pipe pauses
    blocks += [cutter.whole_records(), cutter.remainder()]
    entries = [
        (block.first_record + entry.place, entry.text.decode())
        for block in filter(None, blocks)
        for entry in ColumnExtractor(format).entries(block)
    ]
    assert [text for _, text in entries] == [f"{row[3]}\n{row[1]}" for row in rows]
    lines = data.decode().splitlines()
    assert all(
        lines[line - 1].lstrip('"').startswith(str(k)) for k, (line, _) in enumerate(entries)
    )


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"one, two"\n2,three',
        '\ufefftext,id\r\n"one, two",1\r\nthree,2\r\n',
        "id;text\r1;one, two\r2;three\r",
        "sep=;\nid;text\n1;one, two\n2;three\n",
        'Report, "May\n\nMade:,today\nid,text,\n1,"one, two",\n,,\n\n2,three,\n',
        'text,,\nid,text,n\n1,"one, two",5\n2,three\n',
        'id, " Text "\n1, "one, two" \n2, three,,\n',
        '"the\nid",text\n1,"one, two"\n2,three\n',
        'id,text\n1,"one, two"\n\ufeffid,text\n2,three\nid,text\n',
        "id\ttext\n1\tone, two\n2\tthree\n",
        'text\none, two\n"three"\n',
    ],
)
def test_a_table_as_people_save_it(content):
    assert read(content, "text") == (["one, two", "three"], 0)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk", "utf-8-sig"])
def test_a_header_in_another_encoding(encoding):
    assert read("编号\t问题\r\n1\t你好\r\n", "问题", format="tsv", encoding=encoding) == (
        ["你好"],
        0,
    )


def test_a_quote_that_does_not_close_a_cell_is_text():
    texts = ['"Hello" she said', '5" disk', '"never closed', "plain", '"also not']
    content = "id\ttext\n" + "".join(f"1\t{cell}\n" for cell in texts)
    assert read(content, "text", format="tsv") == (texts, 0)


@pytest.mark.parametrize("fields", [(), ("2", "1")])
@pytest.mark.parametrize("seed", range(5))
def test_any_bytes_stay_in_bounds_and_read_alike_however_they_are_cut(seed, fields, monkeypatch):
    data = b"a,b\n" + bytes(random.Random(seed).choices(b'"",,\n\r ab', k=600))
    format = Format("csv", fields, header=False)
    cutter = TableCutter("t", 10, Cursor(), format)
    blocks = [*cutter.feed(data), cutter.whole_records(), cutter.remainder()]
    extractor = ColumnExtractor(format)
    found = [entry[1:3] for block in filter(None, blocks) for entry in extractor.entries(block)]
    monkeypatch.setattr(cells, "copy_cells", interpreted(cells.copy_cells))  # numpy checks indexes
    assert found == [entry[1:3] for entry in extractor.entries(Block(data, table=cutter.table))]


def test_an_open_quote_and_an_endless_row_are_given_up_at_the_limit(monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 2000)
    content = 'id,text\n1,"open\n' + "2,row\n" * 5000 + "3," + "x " * 9000 + "\n4,last\n"
    assert read(content, "text") == (['"open', *["row"] * 5000, "last"], 1)


def test_rows_that_do_not_fit_the_header_are_skipped_and_named(caplog):
    content = 'id,text,n\n1,"a\nb",1\n2,secret, unquoted,1\n3\n4,c,1\n'
    assert read(content, "text") == (["a", "b", "c"], 2)
    assert "line 4 of t has more cells" in caplog.text and "secret" not in caplog.text


def test_without_a_header_columns_have_numbers_and_a_row_is_a_list():
    content = '10140;" red shoe ";7\n5;;6\n'
    assert read(content, "3", "1", header=False) == (["7", "10140", "6", "5"], 0)
    assert read(content, header=False) == (["10140 red_shoe 7", "5 6"], 0)


def test_rows_from_kafka():
    reader = TokenReader(EXACT, Format("csv", ("2",), header=False))
    assert sentences(reader.read(Block([b'1,"a, b"', b"2,c"], topic="t"))) == ["a, b", "c"]


def test_a_row_that_starts_with_the_columns_name_is_no_header():
    rows = ["red shoes", "hats", "query, sql", "query", "socks"]
    assert read("\n".join(["query", *rows]), "query") == (rows, 0)


def test_one_column_needs_no_name():
    assert read("query\nred shoes\nhats, blue\nsocks\n") == (
        ["red shoes", "hats, blue", "socks"],
        0,
    )


@pytest.mark.parametrize(
    ("content", "fields", "format", "message"),
    [
        ("Title\nid,text\n1,a\n2,b\n", ["txt"], "csv", "no column txt; .*: id, text.$"),
        ("id,text\n1,a\n", ["text", "note"], "csv", "no column note; .*: id, text.$"),
        ("Title\nid,text\n1,a\n2,b\n", [], "csv", "several columns; .*: id, text.$"),
        ("text,text\na,b\n", ["text"], "csv", "2 columns named text"),
        ("1,secret\n2,secret\n", ["text"], "csv", "if it has no header, add --no-header"),
        ("id,text\n1,a\n", ["text"], "tsv", "--format csv"),
        ('{"text": "a"}\n', ["text"], "csv", "--format jsonl"),
        ("id\ttext\n1\ta\n".encode("utf-16"), ["text"], "tsv", "--encoding utf-16"),
        (b"PK\x03\x04\x14\0", ["text"], "csv", "workbook"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(content, fields, format, message):
    with pytest.raises(Streamw2vError, match=message):
        read(content, *fields, format=format)


def test_a_table_is_resumed_in_its_middle():
    rows = "".join(f'{number};"row\n{number}"\n' for number in range(300))
    Path("t").write_text("A title\nid;text\n" + rows)
    format, positions, found = Format("csv", ("text",)), {}, []
    while True:
        source = FileSource(["t"], format)
        source.start(positions)
        if not (block := next(source.blocks(500), None)):
            break
        positions = merged(positions, block.positions)
        found.append(sentences(TokenReader(EXACT, format).read(block)))
    assert len(found) > 3
    assert [line for lines in found for line in lines][1::2] == list(map(str, range(300)))
