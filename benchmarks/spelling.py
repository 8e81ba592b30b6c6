"""Spelling and text vectors: what they get right, and what they cost.

python benchmarks/spelling.py [PART...] [--rounds N]
"""

import json
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from harness import (
    SHARED,
    alternate,
    judge,
    measure,
    row,
    run_parts,
    task,
    timed,
    train,
    unpacked,
    warm_up,
)
from rigs import COMMAND
from rigs.handmade import random_rows, save_model
from rigs.services import serve
from streamw2v.query import guessing
from streamw2v.query.vectors import Vectors

EVAL = SHARED / "data" / "eval"
FIRST_GUESS = """
import sys, time
from streamw2v.query.vectors import Vectors
from streamw2v.query.guessing import guess
vectors = Vectors.load(sys.argv[1], outputs=False)
began = time.perf_counter()
assert guess(vectors, "conectionn")
print(time.perf_counter() - began)
"""
EMBED = """
import sys
from streamw2v import Vectors
Vectors.load(sys.argv[1]).embed(open(sys.argv[2], encoding="utf-8").read().splitlines())
"""


def table(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()]


def wikipedia_model(folder):
    train(folder / "wikipedia", [unpacked("wikipedia.txt", folder)])
    return folder / "wikipedia"


def quality(folder, rounds):
    model = wikipedia_model(folder)
    for name, score in task("spelling", model).items():
        row(name, score)
    corrections(Vectors.load(model))


def corrections(vectors):
    """How often a word is said to be meant: for typos, and for real words that are not known."""
    typos = table(EVAL / "misspellings.tsv")
    answers = [(guessing.guess(vectors, typed), meant) for typed, meant in typos]
    right = [found.word == meant for found, meant in answers if found and found.word]
    row("typos corrected; rightly", len(right) / len(typos), sum(right) / len(typos))
    rare = {word.lower() for pair in table(EVAL / "rw2034.tsv") for word in pair[:2]}
    real = [guessing.guess(vectors, word) for word in sorted(rare) if word not in vectors]
    taken = [found for found in real if found and found.word]
    apart = [found for found in taken if found.word[:4] != found.term[:4]]
    shares = (len(taken), len(apart), sum(found.confidence >= 0.9 for found in apart))
    row(
        "unseen real words corrected; to another stem; that at 0.9 or more",
        *(f"{share / len(real):.3f}" for share in shares),
    )


def intents(folder, rounds):
    for data in sorted((SHARED / "data" / "intents").iterdir()):
        row(data.name, *(f"{name} {score}" for name, score in task("intents", data).items()))


def traditional(folder, rounds):
    """Questions in Traditional characters, to a model of Simplified ones."""
    from opencc import OpenCC

    data = SHARED / "data" / "intents" / "smp2020"
    known, asked = table(data / "train.tsv"), table(data / "test.tsv")
    (folder / "text").write_text("".join(text + "\n" for _, text in known), "utf-8")
    train(folder / "model", [folder / "text"], "--threads", 1)
    vectors = Vectors.load(folder / "model")
    labels, truth = (np.array([label for label, _ in rows]) for rows in (known, asked))
    row("script", "nearest question", "without guesses")
    for script, convert in ("Simplified", str), ("Traditional", OpenCC("s2tw").convert):
        scores = []
        for guess in True, False:
            old = vectors.embed([text for _, text in known], guess=guess).vectors
            new = vectors.embed([convert(text) for _, text in asked], guess=guess).vectors
            scores.append(f"{np.mean(labels[(new @ old.T).argmax(axis=1)] == truth):.3f}")
        row(script, *scores)


def export(folder, rounds):
    planted, model, out = folder / "planted.txt", folder / "model", folder / "out.bin"
    judge("plant", unpacked("wikipedia.txt", folder), planted)
    warm_up(model, planted)
    row("train, seconds", f"{train(model, [planted]).seconds:.1f}")
    for options in [], ["--spelling"]:
        cost = measure([*COMMAND, "export", "--model", model, out, *options])
        scores = judge("quality", planted, out) | judge("twins", planted, out)
        row(" ".join(["export", *options]), f"{cost.seconds:.1f} s", json.dumps(scores))


def fasttext(folder, rounds):
    """`export`, and then fastText on the same planted text. It needs `pip install fasttext`."""
    export(folder, rounds)
    planted, out = folder / "planted.txt", folder / "fasttext.bin"
    cost = measure([sys.executable, Path(__file__).with_name("fasttext_peer.py"), planted, out])
    scores = judge("quality", planted, out) | judge("twins", planted, out)
    row("fastText", f"{cost.seconds:.0f} s", f"{cost.megabytes:.0f} MB", json.dumps(scores))


def grown(words, size):
    """Real words, and then joins of their halves, which are as alike as a long tail is."""
    rng, made = np.random.default_rng(0), dict.fromkeys(words[:size])
    while len(made) < size:
        for a, b in rng.integers(len(words), size=(size - len(made), 2)).tolist():
            made[words[a][: len(words[a]) // 2 + 1] + words[b][len(words[b]) // 2 :]] = None
    return list(made)


def latency(folder, rounds):
    words = unpacked("wikipedia.txt", folder).read_text("utf-8")[:30_000_000].split()
    words = list(dict.fromkeys(words))
    typos = [typed for typed, _ in table(EVAL / "misspellings.tsv")]
    row("words", "median ms", "99th percentile ms", "first guess, seconds")
    for size in 100_000, 1_000_000:
        model, counts = folder / str(size), 5 * size // np.arange(1, size + 1)
        vectors = save_model(model, grown(["guitar", *words], size), random_rows(size, 100), counts)
        times = []
        for typed in typos:
            began = time.perf_counter()
            guessing.guess(vectors, typed, ["the", "guitar"])
            times.append(1000 * (time.perf_counter() - began))
        command = [sys.executable, "-c", FIRST_GUESS, model]
        first = statistics.median(float(subprocess.check_output(command)) for _ in range(rounds))
        row(size, *(f"{value:.2f}" for value in (*np.percentile(times, [50, 99]), first)))


def embed(folder, rounds):
    """Whole processes, but for HTTP, whose server is running."""
    questions = SHARED / "data" / "intents" / "banking77" / "train.tsv"
    inputs = {
        "questions": [text for _, text in table(questions)] * 10,
        "logs": [
            line
            for log in sorted((SHARED / "data" / "logs").glob("*.log"))
            for line in log.read_text("utf-8", "replace").splitlines()
        ]
        * 8,
        "Wikipedia": unpacked("wikipedia.txt", folder).read_text("utf-8").splitlines()[:20_000],
    }
    row("text", "lines", "seconds: command", "with --no-guess", "Python", "HTTP", "MB: command")
    for name, lines in inputs.items():
        text, model = folder / "text", folder / name
        text.write_text("\n".join([*lines, ""]), "utf-8")
        train(model, [text])
        command = [*COMMAND, "embed", "--model", model, text]
        commands = command, [*command, "--no-guess"], [sys.executable, "-c", EMBED, model, text]
        costs = alternate({n: partial(measure, each) for n, each in enumerate(commands)}, rounds)
        seconds = [cost.seconds for cost in costs.values()]
        with serve(model) as client:
            seconds.append(timed(embed_over_http, client, lines))
        row(name, len(lines), *(f"{each:.2f}" for each in seconds), round(costs[0].megabytes))


def embed_over_http(client, lines):
    for start in range(0, len(lines), 500):
        client.post("/v1/embed", json={"texts": lines[start : start + 500]}).raise_for_status()


if __name__ == "__main__":
    parts = quality, intents, traditional, export, fasttext, latency, embed
    run_parts({part.__name__: part for part in parts}, __doc__)
