"""What the command does, from Python: files, checkpoints, stopping, exports and evaluation."""

import gzip
import itertools
import json
import signal
import subprocess
import sys
import threading
from datetime import timedelta

import numpy as np
import pytest

from rigs.crashing import totals, true_totals, zipf_lines
from rigs.services import wait_for
from streamw2v import Streamw2vError, UsageError, Word2Vec
from streamw2v.cli.main import main
from streamw2v.export.formats import FORMATS
from streamw2v.store.reader import ModelDirectory
from tests.support.learning import counts, new_model, topic_lines

LINES = topic_lines(300)


def test_files_give_the_commands_model(cli, tmp_path):
    (folder := tmp_path / "input").mkdir()
    records = "".join(json.dumps({"a": {"b": line}, "c": "d e"}) + "\n" for line in LINES)
    (folder / "one.jsonl").write_text(records)
    (folder / "two.jsonl.gz").write_bytes(gzip.compress(records.replace("cat", "sky").encode()))
    options = "--format jsonl --field a.b --field c --epochs 2 --replay 0 --threads 1"
    cli("train", folder, *options.split())
    model = Word2Vec(
        files=folder, format="jsonl", field=["a.b", "c"], epochs=2, replay=0, threads=1
    )
    other = Word2Vec.load(tmp_path / "streamw2v-model")
    assert np.array_equal(model.wv.vectors, other.wv.vectors)
    assert counts(model) == counts(other)
    assert counts(other.train(files=[folder], format="jsonl", field=["a.b", "c"])) == counts(model)


@pytest.mark.parametrize("gap", [120, "2m", timedelta(minutes=2)])
def test_events_become_sessions(tmp_path, gap):
    rows = [f"{user},{item},{at}" for user in range(9) for item, at in enumerate([0, 100, 400])]
    (path := tmp_path / "clicks.csv").write_text("\n".join(["user,item,at", *rows]))
    options = {"session_key": "user", "session_time": "at", "session_gap": gap, "replay": 0}
    model = Word2Vec(files=path, format="csv", field="item", **options)
    assert counts(model) == {"0": 9, "1": 9, "2": 9}
    assert list(model) == ["0", "1"]  # the third is alone in its session


def test_a_pretrained_file_is_read_in_its_encoding(tmp_path):
    (path := tmp_path / "old.vec").write_bytes("2 2\n北京 1 0\n上海 0 1\n".encode("gbk"))
    assert Word2Vec(init_from=path, encoding="gbk")["上海"].tolist() == [0, 1]


def test_a_table_needs_its_format(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,text\n" + "".join(f"7,{t}\n" for t in LINES))
    with pytest.raises(Streamw2vError, match="--format csv") as error:
        Word2Vec(files=path)
    assert "format=" in error.value.__notes__[0]
    assert len(Word2Vec(files=path, format="csv", field="text", replay=0)) == 48


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sentences": LINES, "files": "a"}, "files cannot go with sentences"),
        ({"files": [["a"]]}, "files takes a name"),
        ({"files": "a", "topic": "b"}, "is for Kafka"),
        ({"sentences": LINES, "checkpoint_every": 5}, "needs save_to"),
        ({"sentences": LINES, "window": 5}, "window is a setting; give it to Word2Vec"),
        ({"sentences": LINES, "epoch": 5}, "epoch is not an argument of train, which takes"),
        ({"files": "a", "format": "json"}, "must be one of text, jsonl"),
        ({"files": "a", "save_to": "b", "checkpoint_every": "soon"}, "must be a time"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        Word2Vec().train(**options)


def test_another_thread_stops_a_followed_file_and_the_next_run_goes_on(tmp_path):
    log, home = tmp_path / "app.log", tmp_path / "model"
    for runs in (1, 2):
        model = Word2Vec.resume(home, replay=0)
        with log.open("a") as file:
            file.write("\n".join(LINES) + "\n")
        thread = threading.Thread(target=model.train, kwargs={"files": log, "follow": True})
        thread.start()
        try:
            wait_for(lambda: model.progress.tokens_read >= runs * 3000)  # noqa: B023
            assert repr(model).endswith("training>")
        finally:
            model.stop()
            thread.join()
        assert Word2Vec.load(home).progress.tokens_read == runs * 3000


@pytest.mark.parametrize(("ending", "replay"), [("SIGINT", 1), ("SIGKILL", 1), ("SIGKILL", 0)])
def test_a_program_that_is_ended_and_run_again_counts_each_line_once(tmp_path, ending, replay):
    lines, home = zipf_lines(3000), tmp_path / "model"
    (path := tmp_path / "text").write_text("\n".join(lines) + "\n")
    # It ends itself once some of the file is saved: with SIGKILL, only in the journal.
    program = f"""
import os, signal, sys, time
from pathlib import Path
from streamw2v import Word2Vec
from streamw2v.engine import schedule
from streamw2v.model.worker import Worker
from streamw2v.store import journal
schedule.ENTRY_EVERY, train, ended = 0.05, Worker.train, []
Worker.train = lambda *arguments: train(*arguments) or time.sleep(0.05)
signal.signal(signal.SIGINT, signal.default_int_handler)
def watch(status):
    if journal.size(Path(sys.argv[1])) > 5000 and not ended:
        ended.append(os.kill(os.getpid(), signal.{ending}))
model = Word2Vec.resume(sys.argv[1], tokenizer="whitespace", batch_words=100, replay={replay})
model.train(files=sys.argv[2], callback=watch)
"""
    done = subprocess.run([sys.executable, "-c", program, home, path], capture_output=True)
    assert done.returncode == -getattr(signal, ending), done.stderr
    assert 0 < ModelDirectory(home).open(()).manifest["progress"]["records_read"] < len(lines)
    Word2Vec.resume(home, replay=0, batch_words=5000).train(files=path)
    assert totals(home) == true_totals(lines)
    assert not (home / "set-aside").exists()


def test_the_callback_stops_an_endless_stream_and_no_sentence_is_lost():
    numbers, seen = itertools.count(), []

    def callback(status):
        seen.append(status.records_read)
        return status.tokens_read < 50_000

    model = new_model(callback=callback).train(LINES[n % 300] for n in numbers)
    assert seen == sorted(seen)
    assert seen[-1] == model.progress.records_read == next(numbers)


def test_a_stop_leaves_the_generator_open_and_ends_later_epochs():
    class Stopper:
        def on_epoch_end(self, model):
            ended.append(model.stop())

    def sentences():
        yield from LINES[:5]
        model.stop()
        yield from LINES[5:]

    model, ended = new_model(replay=0), []
    model.train(generator := sentences())
    assert model.train(generator).progress.records_read == len(LINES)
    model.train(LINES, epochs=50, callbacks=[Stopper()])
    assert len(ended) == 1


def test_a_callbacks_error_ends_the_run_which_is_saved(tmp_path):
    def callback(status):
        if status.tokens_read:
            raise ZeroDivisionError

    model = new_model(replay=0)
    with pytest.raises(ZeroDivisionError):
        model.train(
            itertools.cycle(LINES), callback=callback, save_to=tmp_path, checkpoint_every="1m"
        )
    assert counts(Word2Vec.load(tmp_path)) == counts(model) != {}


@pytest.fixture(scope="module")
def phrased():
    lines = [f"{line} new york" for line in LINES]
    return Word2Vec(lines, phrases=True, phrase_threshold=5, epochs=1)


def test_every_export_is_the_commands(phrased, tmp_path):
    phrased.save(tmp_path / "model")
    assert "new_york" in phrased
    ways = [{"format": format} for format in FORMATS if format != "lucene-word2vec"]
    ways += [{"top": 5, "output_vectors": True}, {"spelling": True}]
    ways += [{"format": "synonyms", "min_similarity": -1}]
    handler = signal.getsignal(signal.SIGTERM)
    for way in ways:
        flags = [f"--{n.replace('_', '-')}={v}".removesuffix("=True") for n, v in way.items()]
        assert (
            main(["export", str(tmp_path / "a"), "--model", str(tmp_path / "model"), *flags]) == 0
        )
        phrased.export(tmp_path / "b", **way)
        assert (tmp_path / "b").read_bytes() == (tmp_path / "a").read_bytes()
    signal.signal(signal.SIGTERM, handler)
    assert "new york =>" in (tmp_path / "b").read_text()
    phrased.export(tmp_path / "synonyms.txt", min_similarity=-1, deny=["york"])
    assert "york" not in (tmp_path / "synonyms.txt").read_text()
    assert phrased.export(tmp_path / "c.zip", top=7) == 7
    with pytest.raises(UsageError, match="is for synonyms"):
        phrased.export(tmp_path / "c.bin", neighbours=2)


def test_evaluation_agrees_with_gensim(phrased, tmp_path):
    pairs = "cata\tcatb\t9\ncata\tseab\t2\nlawa\tlawc\t8\nlawa\tcarb\t1\nno\tcata\t5\n"
    (path := tmp_path / "pairs.tsv").write_text(pairs)
    pytest.importorskip("gensim")
    pearson, spearman, _ = phrased.to_gensim().evaluate_word_pairs(path)
    assert phrased.evaluate(path) == pytest.approx((spearman[0], pearson[0], 4, 5), abs=1e-5)


def test_the_reprs_say_what_is_there():
    model = new_model(min_count=1, replay=0)
    assert repr(model.wv) == "<Vectors of 0 words in 100 dimensions>"
    model.train(["b a b c b a d"])
    assert repr(model) == "<Word2Vec of 4 words in 100 dimensions: skipgram, ns, 7 tokens read>"
    assert repr(model.wv) == "<Vectors of 4 words in 100 dimensions: 'b', 'a', 'c', ...>"
