"""How quickly a new word can be searched, what a search takes, and what searching costs training.

    python benchmarks/live.py [PART...] [--text FILE] [--work DIR]

The trainer, the clients and the Kafka broker all share this machine's cores.
"""

import argparse
import itertools
import json
import lzma
import random
import shutil
import string
import subprocess
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import numpy as np

from rigs import COMMAND
from rigs.handmade import numbered_words, save
from rigs.kafka_broker import Broker
from rigs.services import serve, service, wait_for
from streamw2v.query.vectors import Vectors
from streamw2v.settings import Settings

WORDS = 100_000
QUERIES_A_SECOND = 100
PROBES = 300
TICK = 0.01
TICKS_A_PROBE = 3

rng = random.Random(0)


class Asker:
    """A lean client, since its time is taken from the trainer's cores."""

    def __init__(self, client):
        self._connection = HTTPConnection(client.base_url.host, client.base_url.port)

    def get(self, path):
        self._connection.request("GET", path)
        answer = self._connection.getresponse()
        return answer.status, answer.read(), answer.getheader("X-Model-Version")

    def similar(self, word):
        return self.get(f"/v1/similar?word={quote(word)}")

    def tokens_read(self):
        return json.loads(self.get("/v1/overview?top=1")[1])["status"]["tokens_read"]

    def training_rate(self, meanwhile):
        tokens, started = self.tokens_read(), time.perf_counter()
        meanwhile()
        return (self.tokens_read() - tokens) / (time.perf_counter() - started)


def paced(interval):
    """Counts on a fixed schedule, and catches up when it is late."""
    started = time.perf_counter()
    for tick in itertools.count():
        time.sleep(max(0, started + tick * interval - time.perf_counter()))
        yield tick


def report(name, seconds):
    median, worst = 1000 * np.percentile(seconds, [50, 99])
    print(f"{name}: median {median:.2f} ms, p99 {worst:.2f} ms, of {len(seconds)}", flush=True)


def timed(action, items):
    moments = [time.perf_counter()]
    for item in items:
        action(item)
        moments.append(time.perf_counter())
    return np.diff(moments)


class Benchmark:
    def __init__(self, text, work):
        self.work, self.text, self.model = work, work / "text.txt", work / "model"
        if not self.model.exists():
            with (lzma.open if text.suffix == ".xz" else open)(text, "rb") as source:
                self.text.write_bytes(source.read())
            size = ["--min-count", "2", "--max-vocab", str(WORDS), "--replay", "0"]
            size += ["--epochs", "2"]  # so that the words admitted last have a vector too
            subprocess.run([*COMMAND, "train", self.text, "--model", self.model, *size], check=True)
        self.lines = self.text.read_bytes().splitlines()
        vectors = Vectors.load(self.model)
        self.tokens = vectors.tokens_read
        self.tokens_a_line = self.tokens / len(self.lines)
        self.words = vectors.index_to_key
        print(f"The model has {len(self.words):,} words.")

    @contextmanager
    def trainer(self, *options, max_vocab=WORDS):
        """Resumes a copy of the model, at the default --min-count and --replay."""
        with tempfile.TemporaryDirectory(dir=self.work) as copy:
            shutil.copytree(self.model, copy, dirs_exist_ok=True)
            usual = ["--min-count", 5, "--replay", Settings().replay, "--max-vocab", max_vocab]
            listen = ["--serve", "127.0.0.1:0"]
            with service("train", "--model", copy, *listen, *usual, *options) as client:
                client.model = copy
                yield client

    @contextmanager
    def flooded(self, client):
        with subprocess.Popen(["cat", *[self.text] * 100], stdout=client.process.stdin) as cat:
            try:
                time.sleep(1.5)
                yield
            finally:
                cat.kill()

    def queries(self, asker, count):
        """(status, version) of each. The words are frequent, so none is evicted meanwhile."""
        schedule = zip(rng.choices(self.words[:20_000], k=count), paced(1 / QUERIES_A_SECOND))  # noqa: B905
        return [asker.similar(word)[::2] for word, _ in schedule]

    def search(self):
        """Neighbours over HTTP, one request after another."""
        for name, starting in [("serve", serve(self.model)), ("train --serve", self.trainer())]:
            with starting as client:
                report(name, timed(Asker(client).similar, rng.sample(self.words, 1000)))

    def million(self):
        """The same at a million random vectors, beside gensim called in this process."""
        matrix = np.random.default_rng(0).standard_normal((1_000_000, 100), np.float32)
        words = [f"w{row}" for row in range(len(matrix))]
        with tempfile.TemporaryDirectory(dir=self.work) as model:
            save(model, dict(zip(words, matrix, strict=True)))
            peer = Vectors.load(model).to_gensim()
            with serve(model) as client:
                report("serve, 1M words", timed(Asker(client).similar, words[:100]))
            report("gensim most_similar, 1M words", timed(peer.most_similar, words[:100]))

    def page(self):
        """What an open page asks of `serve` at a million words, a tenth of which are rising."""
        matrix = np.random.default_rng(0).standard_normal((1_000_000, 100), np.float32)
        words = numbered_words(len(matrix))
        vectors = dict(zip(words, matrix, strict=True))
        with tempfile.TemporaryDirectory(dir=self.work) as model:
            save(model, vectors, tokens_read=10**9)
            with serve(model) as client:
                asker = Asker(client)
                asker.get("/v1/overview")
                counts = {word: rng.randrange(200, 900) for word in words[::10]}
                version = str(save(model, vectors, counts, tokens_read=11 * 10**8))
                wait_for(lambda: asker.get("/healthz")[2] == version)
                assert json.loads(asker.get("/v1/overview")[1])["rising"]
                typo = "explore?top=40&q=whjkxmn"
                report("the first guess, 1M words", timed(asker.get, [f"/v1/{typo}"]))
                for route in ["overview?top=12", "words?prefix=whj", "explore?top=40&q=whjk", typo]:
                    report(f"{route}, 1M words", timed(asker.get, [f"/v1/{route}"] * 20))

    def cost(self):
        """Training speed in alternating spells without and with queries."""
        with self.trainer() as client, self.flooded(client):
            asker, alone, queried, answers, spells = Asker(client), [], [], [], []

            def ask():
                started = time.perf_counter()
                answers.extend(self.queries(asker, 2 * QUERIES_A_SECOND))
                spells.append(time.perf_counter() - started)

            for _ in range(5):
                alone.append(asker.training_rate(lambda: time.sleep(2)))
                queried.append(asker.training_rate(ask))
        print(
            f"{np.mean(alone):,.0f} tokens/s alone, {np.mean(queried):,.0f} under "
            f"{len(answers) / sum(spells):.0f} queries/s: costs "
            f"{1 - sum(queried) / sum(alone):.1%}, {sum(s != 200 for s, _ in answers)} errors"
        )

    def checkpoints(self):
        """Queries to the trainer and to `serve`, until each has answered from 50 versions."""

        def ask(client):
            asker, answers = Asker(client), []
            while len({version for _, version in answers}) <= 50:
                answers += self.queries(asker, QUERIES_A_SECOND)
            return f"{sum(status != 200 for status, _ in answers)} errors in {len(answers)} queries"

        with (
            self.trainer("--checkpoint-every", "0.1s") as live,
            serve(live.model) as saved,
            self.flooded(live),
            ThreadPoolExecutor() as pool,
        ):
            results = pool.map(ask, [live, saved])
            for name, result in zip(["train --serve", "serve"], results, strict=True):
                print(f"{name}, across 50 checkpoints: {result}")

    def pipe(self):
        with self.trainer(max_vocab=Settings().max_vocab) as client:

            def send(lines):
                client.process.stdin.write(b"\n".join(lines) + b"\n")
                client.process.stdin.flush()

            with self.flooded(client):
                top_rate = Asker(client).training_rate(lambda: time.sleep(2))
            self.freshness("pipe", client, send, top_rate)

    def kafka(self):
        with tempfile.TemporaryDirectory(dir=self.work) as folder, Broker(folder) as broker:
            broker.create("text")
            broker.send("text", self.lines)
            source = ["--kafka", broker.address, "--topic", "text"]
            with (
                self.trainer(*source, max_vocab=Settings().max_vocab) as client,
                closing(broker.producer()) as producer,
            ):

                def send(lines):
                    for line in lines:
                        producer.send("text", line)

                asker = Asker(client)
                resumed_at = asker.tokens_read()
                wait_for(lambda: asker.tokens_read() > resumed_at + 1_000_000)
                top_rate = asker.training_rate(lambda: time.sleep(2))
                # The rate alone is no proof that the topic is read: it is 0 in a stall too.
                wait_for(lambda: asker.tokens_read() >= 2 * self.tokens, 300)
                self.freshness("Kafka", client, send, top_rate)

    def freshness(self, source, client, send, top_rate):
        asker = Asker(client)
        wait_for(lambda: asker.training_rate(lambda: time.sleep(0.5)) == 0)
        for rate in (0, top_rate / 2):
            delays = []
            reached = asker.training_rate(partial(self.probe, client, send, rate, delays))
            report(f"{source}, new word at {reached:,.0f} of {top_rate:,.0f} tokens/s", delays)

    def probe(self, client, send, rate, delays):
        """Times new words, from just before their last line is sent until one's first 200."""
        waiting, text = deque(), itertools.cycle(self.lines)
        lines_a_tick = round(rate * TICK / self.tokens_a_line)
        sent_all = threading.Event()

        def watch():
            asker = Asker(client)
            while waiting or not sent_all.is_set():
                if waiting and asker.similar(waiting[0][0])[0] == 200:
                    delays.append(time.perf_counter() - waiting.popleft()[1])
                elif waiting and time.perf_counter() - waiting[0][1] > 10:
                    raise TimeoutError("a new word was never learned")
                else:
                    time.sleep(2 * TICK)

        with ThreadPoolExecutor() as pool:
            watching = pool.submit(watch)
            for tick in itertools.islice(paced(TICK), PROBES * TICKS_A_PROBE):
                if lines_a_tick:
                    send(list(itertools.islice(text, lines_a_tick)))
                if tick % TICKS_A_PROBE == 0:
                    word = "".join(rng.choices(string.ascii_lowercase, k=12))
                    send([self.sentence(word) for _ in range(Settings().min_count - 1)])
                elif tick % TICKS_A_PROBE == TICKS_A_PROBE - 1:
                    waiting.append((word, time.perf_counter()))
                    send([self.sentence(word)])
            sent_all.set()
            watching.result()

    def sentence(self, word):
        """Ten words of real text, with the new one among them."""
        while len(context := rng.choice(self.lines).split()[:10]) < 10:
            pass
        return b" ".join([*context[:5], word.encode(), *context[5:]])


def main():
    parts = ["search", "million", "page", "cost", "checkpoints", "pipe", "kafka"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--text", type=Path, default=Path("../shared/data/wikipedia.txt.xz"))
    parser.add_argument("--work", type=Path, help="a folder that keeps the model between runs")
    args = parser.parse_args()
    if not set(args.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(args.text, args.work or Path(scratch))
        for part in args.parts or parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
