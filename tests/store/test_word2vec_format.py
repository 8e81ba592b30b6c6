import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pytest

from rigs.handmade import numbered_words, random_rows
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.store import word2vec_format
from streamw2v.store.word2vec_format import read_word2vec, write_word2vec
from tests.support import read_by_gensim

TEXT = "2 3\nking 1 -0.5 2e-3\n中国 0.25 0 1\n"


def read(tmp_path, data, encoding="utf-8"):
    (tmp_path / "file").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_word2vec(tmp_path / "file", encoding)


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dim", [1, 100])
def test_files_pass_exactly_to_and_from_gensim(tmp_path, monkeypatch, binary, dim):
    monkeypatch.setattr(word2vec_format, "CHUNK_BYTES", 997)
    words = ["</s>", "中国", "a\u00a0b", "#", '"', "1.5", *numbered_words(1400)]
    matrix = random_rows(len(words), dim)
    matrix[1:5, 0] = [1e-30, -3e30, 0, 1e-5]
    write_word2vec(tmp_path / "ours", words, matrix, binary)
    peer = read_by_gensim(tmp_path / "ours", binary=binary)
    assert peer.index_to_key == words
    np.testing.assert_array_equal(peer.vectors, matrix)
    peer.save_word2vec_format(str(tmp_path / "theirs"), binary=binary)
    for name in ("ours", "theirs"):
        found_words, found = read_word2vec(tmp_path / name)
        assert found_words == words
        np.testing.assert_array_equal(found, matrix, strict=True)


@pytest.mark.parametrize("ending", [b"", b"\n"])
@pytest.mark.parametrize("row", [b"\n" * 8, b" " * 8, b"\n \n  \n \n", b"1\n2 3 4\n"])
def test_binary_rows_may_hold_spaces_and_newlines(tmp_path, row, ending):
    words, matrix = read(tmp_path, b"2 2\na " + row + ending + b"b " + row + ending)
    assert (words, matrix.tobytes()) == (["a", "b"], row * 2)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", " \n"),
        TEXT.replace("\n", "\n\n"),
        TEXT.replace(" ", "\t").rstrip(),
        TEXT.replace(" ", "  "),
        TEXT.replace("-0.5", "-.5").replace("0.25", "+0.25"),
        TEXT.removeprefix("2 3\n"),
        "\n" + TEXT,
        zipped({"v.vec": TEXT, "__MACOSX/._v.vec": "x", "README.txt": "Vectors."}),
        tarred({"./v/LICENSE": "Free.", "./v/v.txt": TEXT}),
        tarred({"v.txt": TEXT}, "w"),
        tarred({"v.txt": TEXT}, "w:xz"),
    ],
    ids=range(12),
)
def test_text_as_other_tools_write_it(tmp_path, text):
    words, matrix = read(tmp_path, text)
    assert words == ["king", "中国"]
    np.testing.assert_array_equal(matrix, np.float32([[1, -0.5, 2e-3], [0.25, 0, 1]]))


def test_a_name_that_says_compressed_is(tmp_path):
    write_word2vec(tmp_path / "v.txt.gz", ["a"], np.ones((1, 2)), binary=False)
    assert gzip.decompress((tmp_path / "v.txt.gz").read_bytes()) == b"1 2\na 1.0 1.0\n"
    assert read_word2vec(tmp_path / "v.txt.gz")[0] == ["a"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "does not start with"),
        ("some prose, by mistake\n", "does not start with"),
        (TEXT.replace("2 3", "9 3").rstrip(), "cut short after 1 of its 9 words"),
        (TEXT.replace("\n", "\r"), "CR alone"),
        (TEXT[:-4], "cut short after 1 of its 2 words"),
        (TEXT.replace("2 3", "2 2"), "row 1 is not a word and 2 numbers"),
        (TEXT.replace("0.25", "0.5 0.25"), "row 2 is not a word and 3 numbers"),
        ("2 4\na 0,9 0,1 0,0 0,1\nb 0,8 0,2 0,1 0,1\n", "row 1 is not"),
        (TEXT.replace("2 3", "2 99999"), "dimension"),
        (TEXT.replace("2 3", "2 4"), "row 1 is not a word and 4 numbers"),
        (TEXT.replace(" 0 1", " 0"), "row 2 is not a word and 3 numbers"),
        (TEXT.replace(" 0 1", " 0,1"), "row 2 is not"),
        (TEXT.replace(" 0 1", " 0 true"), "row 2 is not"),
        (TEXT.replace(" 0 1", " 0 nan"), "row 2 is not finite"),
        (b"2 1\na \0\0\0\0\nb \0\0", "cut short after 1 of its 2 words"),
        (b"999999999999 1\na \0\0\0\0\n", "cut short after 1 of"),
        (b"1 1\na \0\0\0\0\nb \0\0\0\0\n", "does not hold the 1 words"),
        (zipped({"50d.txt": TEXT, "100d.txt": TEXT}), "archive of 2 files .'50d.txt', '100d.txt'"),
        (tarred({"README": "Vectors."}), "no vector file"),
        (zipped({"v.txt": TEXT})[:-30], "not a complete archive"),
        (pickle.dumps({}), "pickle"),
        ((793712314).to_bytes(4, "little") + bytes(60), "fastText model"),
        ("\n<!DOCTYPE html>\n", "web page"),
        (gzip.compress(TEXT.encode())[:-9], "not a complete"),
        (gzip.compress(TEXT.encode())[:12] + b"\xff" * 40, "not a complete|Cannot read"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(Streamw2vError, match=message):
        read(tmp_path, data)


@pytest.mark.parametrize("header", ["5 2\n", ""])
def test_words_may_hold_spaces(tmp_path, caplog, header):
    rows = "new york 0.5 1\n. . . 2 3\n  4 5\nroute 66 6 7\nat a@example.com 8 9\n"
    words, matrix = read(tmp_path, header + rows)
    assert words == ["new_york", "._._.", "route_66", "at_a@example.com"]
    assert matrix.tolist() == [[0.5, 1], [2, 3], [6, 7], [8, 9]]
    assert "1 rows with no word" in caplog.text


@pytest.mark.parametrize("count", [1, 999999999999])
def test_whole_rows_are_read_whatever_the_header_counts(tmp_path, caplog, count):
    assert read(tmp_path, TEXT.replace("2 3", f"{count} 3"))[0] == ["king", "中国"]
    assert f"holds 2 words, though its header says {count}" in caplog.text


@pytest.mark.parametrize(
    ("codec", "word"),
    [("gbk", "苹果"), ("shift_jis", "表示"), ("cp1252", "café"), ("cp1251", "кот"),
     ("utf-16", "中国"), ("utf-16-be", "中国"), ("utf-32", "中国")],
)  # fmt: skip
def test_another_codec_must_be_named(tmp_path, codec, word):
    text = TEXT.replace("中国", word)
    with pytest.raises(Streamw2vError, match="--encoding"):
        read(tmp_path, text.encode(codec))
    assert read(tmp_path, text.encode(codec), codec)[0] == ["king", word]
    assert read(tmp_path, text.encode(), codec)[0] == ["king", word]


def test_a_binary_file_may_have_another_codec(tmp_path):
    data = "1 1\n苹果 ".encode("gbk") + np.float32(0.5).tobytes()
    assert read(tmp_path, data, "gbk")[0] == ["苹果"]


def test_a_few_damaged_words_do_not_spoil_a_file(tmp_path):
    data = "é 1\nü 2\n".encode() + b"a\xffb 3\n"
    assert read(tmp_path, data)[0] == ["é", "ü", "a\ufffdb"]


def test_repeated_and_cut_words_are_reported(tmp_path, caplog):
    words, matrix = read(tmp_path, b"3 1\na 1\na 2\n\xe4\xb8 3\n")
    assert (words, matrix.tolist()) == (["a", "\ufffd"], [[1], [3]])
    assert "repeats 1" in caplog.text and "not UTF-8" in caplog.text


@pytest.mark.parametrize("word", ["new york", "a\nb", ""])
def test_a_word_that_would_break_the_file_is_refused(tmp_path, word):
    with pytest.raises(UsageError):
        write_word2vec(tmp_path / "file", [word], np.ones((1, 2)), binary=True)
