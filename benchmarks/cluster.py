"""Several machines: scores, crashes, speed, delay, and what a round costs.

It runs itself again in a network namespace that has loopback alone, which needs root.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np

from harness import COMMAND, exported, judge, measure, row, run_parts, unpacked
from rigs.cluster_crashing import crash_repeatedly
from rigs.crashing import totals, true_totals, zipf_lines
from rigs.kafka_broker import Broker, jars
from rigs.local_workers import local_run
from rigs.ray_cluster import RayCluster, is_isolated, isolated, obstacle
from rigs.services import service, wait_for
from streamw2v.cluster import pacing
from streamw2v.cluster.merging import Contribution, Merger
from streamw2v.cluster.replica import Replica
from streamw2v.cluster.tracking import ChangeTracker
from streamw2v.engine.engine import Engine
from streamw2v.engine.saver import Saver
from streamw2v.model.model import Model
from streamw2v.model.replay import CAPACITY
from streamw2v.model.worker import Worker
from streamw2v.settings import Settings
from streamw2v.store.models import contents
from streamw2v.store.writer import ModelWriter
from streamw2v.text.splitter import split

LINK = 10e9 / 8  # bytes a second to and from the driver, in the projection


def divided(corpus, parts, name):
    """A new folder with the corpus in so many files."""
    (folder := corpus.with_name(name)).mkdir()
    subprocess.run(["split", "-d", "-n", f"l/{parts}", corpus, folder / "part"], check=True)
    return folder


def on_ray(cluster, workers):
    return "--ray", cluster.address, "--workers", workers, "--threads", 1


def score(corpus, model):
    return judge("quality", corpus, exported(model))["mean"]


def simulate(model, files, workers):
    """The clock ends no round here, so they are as long as on machines of any speed."""
    with (
        patch.multiple(pacing, ROUND_SECONDS=(1e9, 1e9), LEAST_GRACE=1e9),
        ModelWriter(model) as writer,
    ):
        if writer.has_model:
            saver = Saver.resume(writer, {}, 1)
        else:
            saver = Saver(Engine(Model(Settings()), 1), writer, None, journaling=True)
        local_run(saver, [files], workers).execute()


def one_machine(folder, _):
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    measure([*COMMAND, "train", "--model", model, corpus])
    row("score", score(corpus, model))


def four_real(folder, _):
    """And then the text again, in rounds of a million new tokens for each worker."""
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    with RayCluster() as cluster:
        measure([*COMMAND, "train", "--model", model, *on_ray(cluster, 4), divided(corpus, 4, "a")])
    row("four workers on Ray", score(corpus, model))
    with patch.object(pacing.Pacing, "allowance", lambda *_: 6_000_000):
        simulate(model, divided(corpus, 4, "b"), 4)
    row("after long rounds, simulated", score(corpus, model))


def sixteen_simulated(folder, _):
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    simulate(model, divided(corpus, 16, "a"), 16)
    row("sixteen workers in one process", score(corpus, model))


def kills(folder, _):
    lines, model = zipf_lines(100_000), folder / "model"
    with RayCluster() as cluster, Broker(folder / "kafka") as broker:
        victims = crash_repeatedly(cluster, broker, "text", model, lines, kills=10)
    row(", ".join(victims), "exact" if totals(model) == true_totals(lines) else "WRONG")


def steady_rate(command, seconds=24, start_up=3_000_000):
    """Tokens a second, from one rise of the count to another, once `start_up` of them are read."""
    command, rises, first = [*map(str, command), "--metrics-json"], {}, None
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process, closing(process.stderr):
        for report in (json.loads(line) for line in process.stderr if line.startswith(b"{")):
            first = first or report["tokens_read"]
            if report["tokens_read"] - first >= start_up:
                rises.setdefault(report["tokens_read"], report["time"])
                if rises[report["tokens_read"]] - min(rises.values()) >= seconds:
                    break
        process.kill()
    return (max(rises) - min(rises)) / (max(rises.values()) - min(rises.values()))


def speed(folder, rounds):
    """A model of the Wikipedia text goes on with more of it. $TRAINED may name such a model."""
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    if not (trained := os.environ.get("TRAINED")):
        measure([*COMMAND, "train", "--model", trained := folder / "trained"], [corpus])
    files = [divided(corpus, 2, name) for name in "abc"]

    def rate(*options):
        shutil.rmtree(model, ignore_errors=True)
        shutil.copytree(trained, model)
        return steady_rate([*COMMAND, "train", "--model", model, *options, *files])

    row("tokens/s: one thread", "one worker", "two workers", "over one worker", "over one thread")
    for _ in range(rounds):
        plain = rate("--threads", 1)
        with RayCluster() as cluster:
            one, two = (rate(*on_ray(cluster, workers)) for workers in (1, 2))
        row(*(f"{n:,.0f}" for n in (plain, one, two)), f"{two / one:.2f}", f"{two / plain:.2f}")


def new_word(folder, _):
    """Its five sightings go to four workers, so none of them sees enough."""
    lines, delays = zipf_lines(10_000), []
    with RayCluster() as cluster, Broker(folder / "kafka") as broker:
        broker.create("text", 4)
        broker.send("text", lines, range(4))
        options = "--kafka", broker.address, "--topic", "text", "--serve", "127.0.0.1:0"
        with service("train", "--model", folder / "model", *options, *on_ray(cluster, 4)) as client:
            wait_for(lambda: "records_read_total 10000" in client.get("/metrics").text, 120)
            for number, word in enumerate(f"new{letter}" for letter in "abcdefghij"):
                time.sleep(number / 5)  # at any point of a round
                fresh = zipf_lines(5, seed=1 + number)  # repeated lines would be thinned out
                began = time.monotonic()
                broker.send("text", [f"{word} {line}" for line in fresh], range(4))
                wait_for(lambda word=word: client.get(f"/v1/similar?word={word}").is_success)
                delays.append(time.monotonic() - began)
    row(
        "seconds until it is served: median, most", f"{np.median(delays):.1f}", f"{max(delays):.1f}"
    )


def fed(model, words):
    """Trains every word once, so that every row changes."""
    worker = Worker(model)
    for block in np.array_split(np.random.default_rng(0).permutation(words), words // 50_000):
        text = " ".join(f"w{rank}" + "\n" * (n % 20 == 19) for n, rank in enumerate(block.tolist()))
        ids = model.count(model.counter.prepare(split(text.encode())))
        worker.train(model.plan(ids, True, 0, model.settings.alpha))
    return model


def timed(function, *arguments):
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def cost_of_a_round(replica, merger, tracker):
    """Bytes up and down; the worker's two steps; the driver's fixed time, and that per worker."""

    def merge(workers):
        merger.counts.unspelled([update] * workers)
        merger.merge([Contribution(update)] * workers, Settings.alpha)

    version = tracker.refresh()
    update, report = timed(fed(replica, len(replica.rows)).take_update, CAPACITY)
    one, five = (timed(merge, workers)[1] for workers in (1, 5))
    tracking = timed(tracker.refresh)[1]
    news, packing = timed(tracker.news_since, version)
    follow, each = timed(replica.follow, news, None)[1], (five - one) / 4
    up, down = (len(pickle.dumps(message)) for message in (update, news))
    return up, down, report, follow, one - each + tracking + packing, each


def round_cost(_, rounds):
    """The dearest round, in which every row changes. It is in one process, with no transport."""
    row("words", "MB up", "MB down", "worker: report", "follow", "driver: fixed", "for each worker")
    full = {}
    for words in (100_000, 1_000_000):
        model = fed(Model(Settings(min_count=1, sample=0)), words)
        parts = Replica(contents(model)), Merger(model), ChangeTracker(model)
        costs = [cost_of_a_round(*parts) for _ in range(1 + rounds)][1:]  # the first gets memory
        up, down, *seconds = np.median(costs, axis=0)
        row(f"{words:,}", f"{up / 1e6:.0f}", f"{down / 1e6:.0f}", *(f"{n:.3f} s" for n in seconds))
        full[words] = up, down, *seconds[2:]
    print("\nA PROJECTION, not a measurement: every row changes, and the driver has 10 Gbit/s.")
    row("words", "machines", "seconds: to the driver", "merging", "from the driver")
    for words, (up, down, fixed, each) in full.items():
        for n in (16, 64):
            seconds = n * up / LINK, fixed + n * each, n * down / LINK
            row(f"{words:,}", n, *(f"{part:.1f}" for part in seconds))


if __name__ == "__main__":
    if not is_isolated():
        if missing := obstacle():
            sys.exit(f"This needs {missing}.")
        jars()  # while there is a network
        sys.exit(subprocess.call(isolated([sys.executable, Path(__file__), *sys.argv[1:]])))
    parts = (one_machine, four_real, sixteen_simulated, kills, speed, new_word, round_cost)
    run_parts({part.__name__: part for part in parts}, __doc__)
