"""What a crash loses, what saving costs, and what queries cost, with default settings."""

import os
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, takewhile
from pathlib import Path
from string import ascii_lowercase
from unittest import mock

import numpy as np

from harness import exported, judge, measure, row, run_parts, train, unpacked, warm_up
from rigs import COMMAND
from rigs.services import serve, service, wait_for
from streaming import million_words
from streamw2v import Vectors, Word2Vec
from streamw2v.cli.main import main
from streamw2v.engine.saver import Saver
from streamw2v.store.reader import ModelDirectory

TRICKLE_SECONDS = 60


def saved_records(model):
    return ModelDirectory(model).open(names=()).manifest["progress"]["records_read"]


def kills(folder, rounds):
    """Killed at full speed. The loss is the age of the first line that the model lacks."""
    corpus, model, rng = unpacked("wikipedia.txt", folder), folder / "model", random.Random(0)
    lines = corpus.read_bytes().splitlines(keepends=True)
    for options in ([], ["--replay", "0"]):
        warm_up(model, corpus, *options)
        shutil.rmtree(model)
        done, losses = 0, []
        for number in range(1, rounds + 1):
            command, sent_at = [*COMMAND, "train", "--model", model, *options], {}
            with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
                last = int(len(lines) * (number + rng.uniform(-0.2, 0.2)) / (rounds + 1))
                for start in range(done, max(last, done + 1), 100):
                    run.stdin.writelines(lines[start : start + 100])
                    run.stdin.flush()
                    sent_at[start] = time.monotonic()
                run.kill()
                killed_at = time.monotonic()
            saved = saved_records(model) if ModelDirectory(model).versions() else 0
            losses.append(killed_at - sent_at[done + (saved - done) // 100 * 100])
            done = saved
        (folder / "rest").write_bytes(b"".join(lines[done:]))
        measure([*COMMAND, "train", "--model", model], [folder / "rest"])
        score = judge("quality", corpus, exported(model))["mean"]
        train(folder / "unbroken", [corpus], *options)
        unbroken = judge("quality", corpus, exported(folder / "unbroken"))["mean"]
        row(*options, "lost " + ", ".join(f"{s:.2f} s" for s in losses), f"score {score}", unbroken)


def journal_cost(folder, _):
    """The share of a run's CPU time that goes into the journal."""
    corpus, write_entry = unpacked("wikipedia.txt", folder), Saver.write_entry
    spent = []

    def timed(*arguments):
        began = time.thread_time()
        write_entry(*arguments)
        spent.append(time.thread_time() - began)

    for options in ([], ["--replay", "0"]):
        warm_up(folder / "model", corpus, *options)
        shutil.rmtree(folder / "model")
        spent.clear()
        with (
            subprocess.Popen(["cat", corpus], stdout=subprocess.PIPE) as cat,
            mock.patch.object(Saver, "write_entry", timed),
        ):
            os.dup2(cat.stdout.fileno(), 0)
            began = time.process_time()
            main(["train", "--model", str(folder / "model"), *options])
        row(*options, f"{len(spent)} entries", f"{sum(spent) / (time.process_time() - began):.1%}")


def bytes_written(process):
    lines = Path(f"/proc/{process.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["wchar"])


def trickle_into(model, corpus, lines_a_second):
    """Real lines cut to 20 words, with a new word now and then that `serve` is asked about."""
    rng, delays = random.Random(lines_a_second), []
    text = [" ".join(line.split()[:20]) for line in corpus.read_text().splitlines()[::7]]
    lines = (f"{line}\n" for line in cycle(rng.sample(text, len(text))))
    command = [*COMMAND, "train", "--model", model]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run,
        serve(model) as client,
        ThreadPoolExecutor() as pool,
    ):

        def delay(word, sent_at):
            wait_for(lambda: time.sleep(0.1) or client.get(f"/v1/vector?word={word}").is_success)
            return time.monotonic() - sent_at

        run.stderr.readline()
        before, began = bytes_written(run), time.monotonic()
        for tick in range(10 * TRICKLE_SECONDS):
            time.sleep(max(0, began + tick / 10 - time.monotonic()))
            run.stdin.writelines(islice(lines, lines_a_second // 10))
            if tick % 47 == 0:
                word = "".join(rng.choices(ascii_lowercase, k=12))
                run.stdin.writelines(f"{word} {line}" for line in islice(lines, 5))
                delays.append(pool.submit(delay, word, time.monotonic()))
            run.stdin.flush()
        hourly = (bytes_written(run) - before) / (time.monotonic() - began) * 3600
        delays = [found.result() for found in delays]
        run.kill()
    checkpoint = sum(path.stat().st_size for path in max(model.glob("checkpoint-*")).iterdir())
    row(
        f"{len(Vectors.load(model).words):,} words", f"{lines_a_second} lines a second",
        f"{hourly / 1e6:.0f} MB an hour, and a checkpoint of {checkpoint / 1e6:.0f} MB",
        f"a new word in {np.median(delays):.1f} s, at most {max(delays):.1f} s",
    )  # fmt: skip


def trickle(folder, _):
    train(folder / "model", [corpus := unpacked("wikipedia.txt", folder)])
    for lines_a_second in (10, 50):
        trickle_into(folder / "model", corpus, lines_a_second)


def trickle_million(folder, _):
    corpus, model = million_words(folder)
    measure([*COMMAND, "train", "--model", model, "--max-vocab", 1_100_000])  # room for new words
    trickle_into(model, corpus, 10)


def slow_queries(folder, rounds):
    """Training into a full vocabulary, in alternating spells without and with a querying thread."""
    lines = unpacked("wikipedia.txt", folder).read_text().splitlines()
    for threads in (1, 2):
        model = Word2Vec(lines[:60_000], max_vocab=20_000, threads=threads)
        words, done = model.wv.index_to_key[:200], threading.Event()
        queries = {
            "a generator that waits": lambda m=model, words=words: m[
                (word for word in words if not time.sleep(0.005) and word in m)
            ],
            "embed, which keeps a core busy": lambda m=model: m.embed(lines[:500]),
        }

        def speed(query, model=model):
            tokens, began = model.progress.tokens_read, time.perf_counter()
            while time.perf_counter() - began < 1.5:
                query()
            return (model.progress.tokens_read - tokens) / (time.perf_counter() - began)

        with ThreadPoolExecutor() as pool:
            endless = takewhile(lambda _, done=done: not done.is_set(), cycle(lines[60_000:]))
            pool.submit(model.train, endless)
            for name, query in queries.items():
                spells = [(speed(lambda: time.sleep(0.1)), speed(query)) for _ in range(rounds)]
                alone, queried = np.sum(spells, axis=0)
                row(f"{threads} training threads", name, f"{queried / alone:.0%} of the speed")
            done.set()


def health(folder, _):
    """/healthz while eight requests of 1 MB are being embedded."""
    corpus = unpacked("wikipedia.txt", folder)
    warm_up(folder / "model", corpus)
    body = {"texts": [corpus.read_text()[:950_000]]}
    with service("train", "--model", folder / "model", "--serve", "0") as client:
        with ThreadPoolExecutor(8) as pool:
            slow, waits = [pool.submit(client.post, "/v1/embed", json=body) for _ in range(8)], []
            while not all(request.done() for request in slow):
                waits.append(client.get("/healthz").elapsed.total_seconds())
                time.sleep(0.02)
        assert all(request.result().is_success for request in slow)
    row(
        f"{len(waits)} checks",
        f"median {np.median(waits) * 1e3:.0f} ms",
        f"longest {max(waits) * 1e3:.0f} ms",
    )


if __name__ == "__main__":
    parts = (kills, journal_cost, trickle, trickle_million, slow_queries, health)
    run_parts({part.__name__: part for part in parts}, __doc__)
