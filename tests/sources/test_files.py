"""Pipes, and named files that are counted once."""

import bz2
import gzip
import itertools
import logging
import lzma
import os
import pty
import random
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import xxhash

from streamw2v.errors import Streamw2vError
from streamw2v.settings import Settings
from streamw2v.sources import bookmarks, files
from streamw2v.sources.base import Format
from streamw2v.sources.files import FileSource
from streamw2v.text.reader import TokenReader
from tests.support.logs import STYLES, merged, rotate


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO)


def lines(tag, count=200):
    return "".join(f"{tag} line {number}\n" for number in range(count)).encode()


class Model:
    """Keeps positions from run to run, as the checkpoint does."""

    def __init__(self):
        self.positions = {}
        self.read = b""

    def run(self, *paths, blocks=None, stop=False, meanwhile=None, format="text", **options):
        """What one run reads. After that many blocks, it dies, is stopped, or sees `meanwhile`."""
        source, self.read = FileSource(paths, Format(format), **options), b""
        self.positions = merged(self.positions, source.start(self.positions))
        for number, block in enumerate(source.blocks(300), 1):
            data = block.decoded().data
            self.read += data if isinstance(data, bytes) else b"".join(data)
            self.positions = merged(self.positions, block.positions)
            if number == blocks and meanwhile:
                meanwhile()
            elif number == blocks:
                source.stop()
                if not stop:
                    break
        return self.read


@pytest.fixture
def model():
    return Model()


@pytest.mark.parametrize("stop", [False, True])
@pytest.mark.parametrize(
    ("name", "save", "encoding"),
    [
        ("a.txt", bytes, "utf-8"),
        ("a.gz", gzip.compress, "utf-8"),
        ("a.bz2", bz2.compress, "utf-8"),
        ("no-suffix", lzma.compress, "utf-8"),
        ("gbk.txt", lambda data: data.decode().encode("gbk"), "gbk"),
        (os.fsdecode(b"\xff.txt"), lambda data: data.decode().encode("utf-16"), "utf-16"),
    ],
)
def test_an_interrupted_file_continues(model, name, save, encoding, stop):
    content = lines("é", 30_000 if stop else 200)
    Path(name).write_bytes(save(content))
    logging.disable(logging.INFO)  # pytest's capture cannot write the last name
    parts = [model.run(name, encoding=encoding, blocks=count, stop=stop) for count in (1, 3, None)]
    logging.disable(logging.NOTSET)
    assert 0 < len(parts[0]) < len(content)
    assert b"".join(parts) == content
    assert all(part.endswith(b"\n") for part in parts if part)


def test_a_finished_file_is_skipped_and_an_appended_one_continues(model, caplog):
    path = Path("a.txt")
    path.write_bytes(b"one\ntwo")
    assert model.run("a.txt") == b"one\ntwo"
    assert model.run("./a.txt") == b""
    path.touch()
    assert model.run("a.txt") == b""
    assert caplog.text.count("already been trained") == 2
    path.write_bytes(b"one\ntwo\n" + lines("a"))
    assert model.run("a.txt") == b"\n" + lines("a")
    assert "Continuing a.txt at record 2" in caplog.text
    assert len(model.positions) == 1


@pytest.mark.parametrize(
    "new", [lines("b"), lines("a", 100), lines("a").replace(b"line 100", b"edit 100")]
)
def test_a_replaced_file_starts_again(model, new, caplog):
    Path("a.txt").write_bytes(lines("a"))
    model.run("a.txt")
    Path("b.txt").write_bytes(new)
    Path("b.txt").rename("a.txt")
    assert model.run("a.txt") == new
    assert "has been replaced" in caplog.text
    assert model.run("a.txt") == b""


@pytest.mark.parametrize("order", [1, -1])
def test_a_rotated_and_compressed_log_is_recognized(model, order):
    banner, log = lines("banner", 50), Path("app.log")
    log.write_bytes(banner + lines("monday"))
    model.run("app.log")
    Path("app.log.1.gz").write_bytes(gzip.compress(log.read_bytes() + b"last words\n"))
    log.write_bytes(banner + lines("tuesday"))
    new = {"app.log": log.read_bytes(), "app.log.1.gz": b"last words\n"}
    names = list(new)[::order]
    assert model.run(*names) == b"".join(new[name] for name in names)
    Path("app.log.1.gz").rename("app.log.2.gz")
    assert model.run("app.log", "app.log.2.gz") == b""


@pytest.mark.parametrize("remember", [True, False])
def test_a_file_named_twice_is_read_once_but_a_copy_is_other_input(model, remember):
    for name in "abc":
        Path(name).write_bytes(lines("a"))
    Path("link").symlink_to("a")
    assert model.run("a", "link", "./a", "b", remember=remember) == lines("a") * 2
    Path("a").touch()
    assert model.run("c", remember=remember) == lines("a")
    assert bool(model.positions) == remember


@pytest.mark.parametrize(
    ("format", "first", "second"),
    [("jsonl", b'{"a": 1}\n', b'{"a": "two"}\n'), ("msgpack", b"\xa3one", b"\xa3two")],
)
def test_a_half_written_record_is_read_once_it_is_whole(model, format, first, second):
    Path("a").write_bytes(first + second[:2])
    assert model.run("a", format=format).startswith(first)
    assert model.run("a", format=format) == b""
    Path("a").write_bytes(first + second)
    assert model.run("a", format=format) == second


def test_positions_stay_bounded_and_hold_no_text(model, monkeypatch):
    monkeypatch.setattr(bookmarks, "MAX_DEPARTED", 5)
    kept = [f"kept{number}" for number in range(8)]
    for name in kept:
        Path(name).write_bytes(lines(name, 3))
    model.run(*kept)
    for day in range(40):
        Path("app.log").write_bytes(lines(f"secret{day}", 3))
        model.run("app.log")
    assert len(model.positions) <= len(kept) + 5 + 2
    assert "secret" not in repr(model.positions)
    assert model.run(*kept) == b""


def test_a_cut_off_archive_keeps_its_whole_lines(model):
    content = lines("a", 100_000)
    archive = gzip.compress(content, 1)
    Path("a.gz").write_bytes(archive[:-100])
    with pytest.raises(Streamw2vError, match=r"a\.gz cannot be read to its end"):
        model.run("a.gz")
    before = model.read
    Path("a.gz").write_bytes(archive)
    assert before
    assert before + model.run("a.gz") == content


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("none", "no text file")])
def test_a_bad_path_is_reported_before_anything_is_read(name, cause):
    Path("a").write_bytes(b"fine\n")
    Path("none").mkdir()
    with pytest.raises(Streamw2vError, match=cause):
        FileSource(["a", name]).start({})


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("names", [["app.log", "app.log.1"], ["app.log.1", "app.log"], ["."]])
def test_files_that_are_rotated_during_the_run_count_once(model, style, names):
    new, old = lines("new", 30_000), lines("old", 30_000)
    Path("app.log").write_bytes(new)
    Path("app.log.1").write_bytes(old)

    def rotation():
        list(rotate(Path("app.log"), style))
        Path("app.log").write_bytes(lines("newest"))

    first = model.run(*names, blocks=3, meanwhile=rotation)
    assert sorted(first.splitlines()) == sorted((new + old).splitlines())
    assert model.run(".") == lines("newest")


def test_a_file_that_is_replaced_before_it_is_read_gives_its_new_content(model, caplog):
    Path("a").write_bytes(lines("a"))
    Path("b").write_bytes(lines("old"))
    read = model.run("a", "b", blocks=1, meanwhile=lambda: Path("b").write_bytes(lines("new")))
    assert read == lines("a") + lines("new")
    assert "b was deleted or replaced" in caplog.text


def test_a_short_generation_is_not_taken_for_one_that_starts_alike(model):
    banner = lines("banner", 50)
    Path("app.log").write_bytes(banner + lines("monday"))
    model.run("app.log")
    Path("app.log").rename("app.log.2")
    Path("app.log.1").write_bytes(banner + b"tuesday\n")
    assert model.run("app.log.1", "app.log.2") == banner + b"tuesday\n"


def test_a_bookmark_in_converted_text_still_applies(model):
    old, new = lines("旧", 100), lines("新", 100)
    Path("a").write_bytes((old + new).decode().encode("gbk"))
    model.positions["file:1"] = {
        "path": os.fsencode(Path("a").resolve()).hex(),
        "head": xxhash.xxh3_64_hexdigest(old[:512]),
        "offset": len(old),
        "digest": xxhash.xxh3_128_hexdigest(old),
        "record": 101,
        "finished": None,
    }
    assert model.run("a", encoding="gbk", blocks=1) + model.run("a", encoding="gbk") == new


def test_a_directory_gives_its_text_files(model, caplog):
    login = b"\x07\0\0\0pts/0".ljust(44, b"\0") + b"root".ljust(340, b"\0")
    content = {
        "b.log": b"two\n",
        "a.log.1.gz": gzip.compress(b"one\n"),
        "b.log.1": b"tw",  # logrotate is copying it
        "crashed.log": b"three\n" + bytes(500) + b"\n",
        "empty.log": b"",
        "sub/deep/c.txt": b"four\n",
        ".hidden": b"no\n",
        ".git/config": b"no\n",
        "model/words": b"no\n",
        "wtmp": login * 9,
        "wtmp.1.gz": gzip.compress(login[1:] * 5),
        "lastlog": bytes(292_000) + login,
        "faillog": bytes(3200),
        "journal/system.journal": b"LPKSHHRH" + random.Random(0).randbytes(9000),
    }
    for name, data in content.items():
        Path("logs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("logs", name).write_bytes(data)
    os.mkfifo("logs/fifo")
    Path("logs/loop").symlink_to(".")
    Path("logs/link").symlink_to("b.log")
    Path("logs/broken").symlink_to("absent")
    read = model.run("logs", "logs/sub", is_excluded=lambda path: path == "logs/model")
    assert read.replace(b"\0", b"").split() == [b"one", b"two", b"three", b"four"]
    assert caplog.text.count("it is binary") == 5


def test_fraction_done_rises_to_one():
    for name in "ab":
        Path(name).write_bytes(lines(name, 50_000))
    source = FileSource(["a", "b"])
    source.start({})
    fractions = [source.fraction_done() for _ in source.blocks(100_000)]
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < 0.5
    assert fractions[-1] == 1


@pytest.fixture
def pipe():
    """A source on a pipe, as process substitution names one, and the pipe's other end."""
    reading, writing = os.pipe()
    source = FileSource([f"/dev/fd/{reading}"])
    source.start({})
    with os.fdopen(writing, "wb", buffering=0) as writer:
        yield source, source.blocks(1 << 20), writer
    os.close(reading)


def test_a_silent_pipe_gives_up_its_whole_lines(pipe):
    _, blocks, writer = pipe
    writer.write(b"one\ntwo\nthr")
    assert next(blocks).data == b"one\ntwo\n"
    assert next(blocks) is None
    writer.write(b"ee")
    writer.close()
    assert [(block.data, block.positions) for block in blocks] == [(b"three", {})]


def test_a_trickle_that_never_pauses_is_not_held_back(pipe):
    _, blocks, writer = pipe
    done = threading.Event()

    def trickle():
        while not done.wait(0.01):
            writer.write(b"a line\n")

    thread = threading.Thread(target=trickle)
    thread.start()
    block = next(filter(None, blocks))
    done.set()
    thread.join()
    assert len(block.data) < 1 << 19


def test_a_long_pause_inside_a_line_does_not_cut_it(pipe, monkeypatch):
    _, blocks, writer = pipe
    hours = itertools.count(step=3600)
    monkeypatch.setattr(files, "time", SimpleNamespace(monotonic=lambda: next(hours)))
    writer.write(b"the password is ")
    assert [next(blocks), next(blocks)] == [None, None]
    writer.write(b"made-up\n")
    assert next(blocks).data == b"the password is made-up\n"


def test_a_stop_gives_out_all_that_was_written(pipe):
    source, blocks, writer = pipe
    assert next(blocks) is None
    writer.write(lines("a") + b"tail")
    source.stop()
    assert b"".join(block.data for block in blocks) == lines("a") + b"tail"


def test_a_named_pipe_waits_for_its_writer():
    os.mkfifo("fifo")
    source = FileSource(["fifo"])
    source.start({})
    blocks = source.blocks(100)
    assert next(blocks) is None
    Path("fifo").write_bytes(b"text\n")
    assert [block.data for block in blocks] == [b"text\n"]


def test_waiting_on_a_terminal_is_said(caplog):
    ours, theirs = pty.openpty()
    source = FileSource([os.ttyname(theirs)])
    source.start({})
    os.write(ours, b"typed\n\x04")
    assert [block.data for block in source.blocks(100) if block] == [b"typed\n"]
    assert "Waiting for text on the terminal" in caplog.text
    os.close(ours)
    os.close(theirs)


def test_small_files_are_trained_together_and_each_keeps_its_place(model, caplog):
    for number in range(100):
        Path(f"{number:03}.txt").write_bytes(b"file %d\nhas no last newline" % number)
    Path("050.txt").write_bytes(b"some sound words\nand a \xffdamaged one")
    Path("zzz.gz").write_bytes(gzip.compress(lines("cut", 5000))[:-2000])
    source, reader, texts = FileSource(["."]), TokenReader(Settings()), []
    source.start({})
    with pytest.raises(Streamw2vError, match="cannot be read to its end"):
        for block in reader.blocks_of(source, 20_000):
            texts.append(reader.read(block))
            model.positions = merged(model.positions, block.positions)
    found = b"\n".join(text.data.tobytes() for text in texts).splitlines()
    found = [b" ".join(line.split()) for line in found if line.strip()]
    assert found[:4] == [b"file 0", b"has no last newline", b"file 1", b"has no last newline"]
    assert found[198:201] == [b"file 99", b"has no last newline", b"cut line 0"]
    assert sum(text.records for text in texts) == len(found)
    assert len(texts) < 15
    assert "line 2 of 050.txt" in caplog.text
    assert model.run(*sorted(map(str, Path().glob("*.txt")))) == b""
