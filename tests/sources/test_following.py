"""Followed files give each line once, through rotation and crashes."""

import gzip
import os
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import msgpack
import pytest

from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.settings import Settings
from streamw2v.sources import bookmarks, following, rotation
from streamw2v.sources.base import PLAIN_TEXT, Format
from streamw2v.sources.following import FollowSource
from streamw2v.text.reader import TokenReader
from tests.support import lacking
from tests.support.logs import STYLES, merged, rotate

LOG = Path("logs/app.log")


class Clock:
    """Time passes only when the source sleeps."""

    now = 0.0

    def monotonic(self):
        return self.now

    thread_time = monotonic

    def sleep(self, seconds):
        self.now += seconds + 1e-6


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.parent.mkdir()
    monkeypatch.setattr(following, "time", clock := Clock())
    return clock


class Trainer:
    """Its lines and its positions are saved together, as a model's weights and positions are."""

    def __init__(self, *paths, format=PLAIN_TEXT, encoding="utf-8"):
        self._new_source = lambda: FollowSource(list(map(str, paths)), format, encoding)
        self._format, self._saved, self._blocks = format, ([], {}), None
        self.restart()

    def restart(self):
        """As after kill -9."""
        if self._blocks:
            self._blocks.close()
        self.lines, self.positions = self._saved[0].copy(), self._saved[1]
        source = self._new_source()
        self.positions = merged(self.positions, source.start(self.positions))
        self._reader = TokenReader(
            Settings(tokenizer="whitespace"), self._format, positions=self.positions
        )
        self._blocks = source.blocks(200)
        self.save()

    def save(self):
        self._saved = self.lines.copy(), self.positions

    def step(self):
        if block := next(self._blocks):
            text = self._reader.read(block)
            lines = text.data.tobytes().replace(b"\0", b"").decode().splitlines()
            self.lines += filter(None, lines)
            self.positions = merged(self.positions, {**block.positions, **text.positions})
        return block

    def catch_up(self):
        """The lines that this adds."""
        known, quiet = len(self.lines), 0
        while quiet < 4:
            quiet = 0 if self.step() else quiet + 1
        return self.lines[known:]


def append(path, text):
    with Path(path).open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("target", [LOG, LOG.parent])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(5))
def test_each_line_counts_once(target, style, seed, monkeypatch):
    rng, written = random.Random(seed), []
    monkeypatch.setattr(following, "MOST_OPEN", rng.choice([0, 64]))
    banner = [f"starting up, step {number}" for number in range(rng.choice([0, 1, 40]))]
    LOG.touch()
    trainer = Trainer(target)

    def meanwhile():
        for _ in range(rng.choice([0, 0, 1, 3, 20])):
            trainer.step()
        if rng.random() < 0.3:
            trainer.save()
        if rng.random() < 0.15:
            trainer.restart()

    def write(path, lines):
        written.extend(lines)
        text = "".join(f"{line}\n" for line in lines)
        cut = rng.randint(0, len(text))
        for half in text[:cut], text[cut:]:
            append(path, half)
            meanwhile()

    def news():
        return [f"event number {len(written) + k}" for k in range(rng.choice([0, 1, 5, 60]))]

    for _ in range(6):
        write(LOG, banner)
        write(LOG, news())
        for _ in rotate(LOG, style):
            meanwhile()
        if style in ("create", "create compress delaycompress"):  # it has yet to reopen its log
            write("logs/app.log.1", news())
    trainer.catch_up()
    assert Counter(trainer.lines) == Counter(written)


@pytest.mark.parametrize("style", STYLES)
def test_the_real_logrotate(style, tmp_path):
    if not shutil.which("logrotate"):
        lacking("logrotate")
    config = tmp_path / "rotate.conf"
    directives = ["rotate 99", *style.split()]
    config.write_text(f"{LOG.resolve()} {{\n" + "\n".join(directives) + "\n}\n")
    config.chmod(0o644)
    LOG.touch()
    trainer, rng, written = Trainer(LOG), random.Random(0), []

    def produce():
        for _ in range(8):
            lines = [f"event number {len(written) + k}" for k in range(400)]
            written.extend(lines)
            append(LOG, "\n".join([*lines, ""]))
            subprocess.run(["logrotate", "-f", "-s", tmp_path / "state", config], check=True)

    producer = threading.Thread(target=produce)
    producer.start()
    while producer.is_alive():
        trainer.step()
        rng.choices([trainer.save, trainer.restart, lambda: time.sleep(0)], [5, 1, 50])[0]()
    trainer.catch_up()
    assert len(written) == 3200
    assert Counter(trainer.lines) == Counter(written)


def test_a_copy_that_takes_the_inode_of_one_just_judged_is_judged_again(monkeypatch):
    LOG.touch()
    trainer, copy, original_of = Trainer(LOG), LOG.with_name("app.log.1"), rotation.original_of
    copy.write_text("the first generation\n")
    LOG.write_text("and the second generation\n")

    def judge_then_rotate(path, is_input):
        verdict, older = original_of(path, is_input), LOG.with_name("app.log.2.gz")
        if path == str(copy) and not older.exists():
            older.write_bytes(gzip.compress(copy.read_bytes()))
            copy.write_bytes(LOG.read_bytes())
        return verdict

    monkeypatch.setattr(rotation, "original_of", judge_then_rotate)
    assert sorted(trainer.catch_up()) == ["and the second generation", "the first generation"]


def test_an_archive_that_gets_its_date_while_it_is_read_counts_once():
    """logrotate sets it last of all."""
    lines, archive = [f"line {number}" for number in range(400)], LOG.with_name("app.log.1.gz")
    archive.write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))
    trainer = Trainer(LOG.parent)
    while not trainer.lines:
        trainer.step()
    os.utime(archive, (0, 0))
    trainer.catch_up()
    assert trainer.lines == lines


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("name", ["app.log.1", "app.log-20240131.gz", "app-2024-01-31.log"])
def test_lines_that_missed_the_copy_do_not_make_it_count_again(name, crash):
    append(LOG, "".join(f"line {number}\n" for number in range(30)))
    trainer = Trainer(LOG)
    save = gzip.compress if name.endswith(".gz") else bytes
    append(LOG.with_name(name), save(LOG.read_bytes()))
    append(LOG, "after the copy\n")
    assert len(trainer.catch_up()) == 31
    trainer.save()
    LOG.write_text("after the truncation\n")
    if crash:
        trainer.restart()
    assert trainer.catch_up() == ["after the truncation"]


@pytest.mark.parametrize("style", STYLES)
def test_lines_that_are_all_alike_count_once(style):
    LOG.touch()
    trainer = Trainer(LOG.parent)
    counts = [50, 20, 70, 70, 5]
    for day, count in enumerate(counts, 1):
        append(LOG, "still alive\n" * count)
        for _ in rotate(LOG, style):
            trainer.catch_up()
        assert len(trainer.lines) == sum(counts[:day])


@pytest.mark.parametrize("root", [".", "../logs", "../logs/app.log"])
@pytest.mark.parametrize("copy", ["app.log.1", "old/app.log.1"])
def test_a_copy_waits_for_its_original_however_the_path_is_spelled(root, copy, monkeypatch):
    monkeypatch.chdir("logs")
    Path("old").mkdir()
    append("app.log", "the first line of the day\n")
    trainer = Trainer(root)
    trainer.catch_up()
    shutil.copy("app.log", copy)
    trainer.catch_up()
    Path("app.log").write_text("next\n")
    trainer.catch_up()
    assert trainer.lines == ["the first line of the day", "next"]


def test_a_named_files_older_generations_stay_out():
    for name in ["app.log", "app.log.1", "app.logic", "other.log"]:
        append(LOG.with_name(name), f"in {name}\n")
    trainer = Trainer(LOG)
    assert trainer.catch_up() == ["in app.log"]
    trainer.save()
    for day in "monday", "tuesday":
        append(LOG, f"{day}\n")
        list(rotate(LOG, "create compress delaycompress"))
    trainer.restart()
    assert sorted(trainer.catch_up()) == ["monday", "tuesday"]


def test_a_half_written_line_waits_until_its_file_is_retired(clock):
    append(LOG, "one\ntw")
    trainer = Trainer(LOG)
    assert trainer.catch_up() == ["one"]
    clock.now += 3600
    assert not trainer.catch_up()
    append(LOG, "o\nthr")
    list(rotate(LOG, "create"))
    assert trainer.catch_up() == ["two"]
    append("logs/app.log.1", "ee")
    assert not trainer.catch_up()
    clock.now += 3600
    assert trainer.catch_up() == ["three"]


def test_a_file_that_is_moved_away_or_deleted_is_read_to_its_end():
    append(LOG, "one\n")
    trainer = Trainer(LOG)
    trainer.catch_up()
    LOG.rename("elsewhere")
    assert not trainer.catch_up()
    append("elsewhere", "two\n")
    assert trainer.catch_up() == ["two"]
    append("elsewhere", "three\n")
    Path("elsewhere").unlink()
    assert trainer.catch_up() == ["three"]


def test_a_writer_that_leaves_a_hole_after_the_truncation():
    with LOG.open("wb", buffering=0) as writer:
        writer.write(b'{"m": "old"}\n' * 2000)
        trainer = Trainer(LOG.parent, format=Format("jsonl", ("m",)))
        assert len(trainer.catch_up()) == 2000
        list(rotate(LOG, "copytruncate"))
        writer.write(b'{"m": "new"}\n')
    assert trainer.catch_up() == ["new"]


def test_a_link_that_is_pointed_at_each_new_file():
    link = Path("current")
    append("logs/a", "one\n")
    link.symlink_to("logs/a")
    trainer = Trainer(link)
    assert trainer.catch_up() == ["one"]
    append("logs/a", "two\n")
    append("logs/b", "three\n")
    link.unlink()
    link.symlink_to("logs/b")
    assert sorted(trainer.catch_up()) == ["three", "two"]


def test_new_files_and_directories_join_and_binary_ones_do_not():
    trainer = Trainer(LOG.parent)
    assert not trainer.catch_up()
    Path("logs/new").mkdir()
    for name in ["a", "b", "new/c", ".hidden"]:
        append(f"logs/{name}", "the same line\n")
    append("logs/wtmp", b"\x07\0\0\0root\0\0\0\0pts/0\0\0\n" * 20)
    assert trainer.catch_up() == ["the same line"] * 3


def test_many_files_need_few_descriptors_and_a_line_changes_one_position():
    for number in range(300):
        append(f"logs/{number}.log", "started\n")
    before = len(list(Path("/dev/fd").iterdir()))
    trainer = Trainer(LOG.parent)
    assert len(trainer.catch_up()) == 300
    assert len(list(Path("/dev/fd").iterdir())) <= before + following.MOST_OPEN
    trainer.save()
    trainer.restart()
    assert [trainer.step() for _ in range(3)] == [None] * 3
    append("logs/7.log", "news\n")
    block = next(filter(None, iter(trainer.step, "")))
    assert block.data == b"news\n"
    assert len(msgpack.packb(block.positions)) < 500


def test_the_bookmarks_of_deleted_files_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(bookmarks, "MAX_DEPARTED", 5)
    monkeypatch.setattr(following, "PRUNE_EVERY", 5)
    trainer = Trainer(LOG.parent)
    for day in range(50):
        append(LOG, f"day {day}\n")
        assert trainer.catch_up() == [f"day {day}"]
        LOG.unlink()
    assert len(trainer.positions) <= 12


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_a_followed_table_keeps_its_header_through_a_truncation(encoding):
    data = 'id;note\r\n1;"你好\r\n世界"\r\n2;two\r\n'.encode(encoding)
    LOG.touch()
    trainer = Trainer(LOG, format=Format("csv", ("note",)), encoding=encoding)
    for byte in data:
        append(LOG, bytes([byte]))
        trainer.catch_up()
        trainer.save()
        trainer.restart()
    list(rotate(LOG, "copytruncate"))
    append(LOG, "3;three\r\n".encode(encoding))
    trainer.catch_up()
    assert trainer.lines == ["你好", "世界", "two", "three"]


def test_a_stray_file_does_not_stop_a_run_whose_options_work(caplog):
    append(LOG, '{"m": "one"}\n')
    trainer = Trainer(LOG.parent, format=Format("jsonl", ("m",)))
    trainer.catch_up()
    append("logs/README", "not JSON\n" * 100)
    append(LOG, '{"m": "two"}\n')
    assert trainer.catch_up() == ["two"]
    assert "line 1 of logs/README is not valid JSON" in caplog.text


def test_a_path_may_come_later_but_not_its_directory(caplog):
    trainer = Trainer(LOG)
    assert "does not exist yet" in caplog.text
    append(LOG, "one\n")
    assert trainer.catch_up() == ["one"]
    with pytest.raises(Streamw2vError, match="No such file"):
        Trainer("lgos/app.log")
    with pytest.raises(UsageError, match="pipe"):
        Trainer("-")
