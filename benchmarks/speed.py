"""One epoch beside gensim: whole-process time, peak memory and quality, on two threads."""

import gc
import json
import os
import shutil
import sys
import time
from functools import partial
from statistics import median

from harness import (
    COMMAND,
    GENSIM,
    alternate,
    exported,
    judge,
    measure,
    row,
    run_parts,
    train,
    unpacked,
    warm_up,
)

ONE_EPOCH = ["--tokenizer", "whitespace", "--replay", "0", "--sample", "1e-3", "--threads", "2"]
MODES = {
    "CBOW": ("--architecture cbow", {"sg": 0, "alpha": 0.05}),  # the C tool's rate, and its best
    "skip-gram, hs": ("--loss hs", {"hs": 1, "negative": 0}),
    "CBOW, hs": ("--architecture cbow --loss hs", {"sg": 0, "hs": 1, "negative": 0, "alpha": 0.05}),
}
OTHER_SHAPES = {
    "300 dimensions": ("--dim 300", {"vector_size": 300}),
    "32 dimensions": ("--dim 32", {"vector_size": 32}),
    "15 negatives": ("--negative 15", {"negative": 15}),
    "window 10": ("--window 10", {"window": 10}),
}


def gensim(corpus, keywords):
    return measure([*GENSIM, corpus, corpus.with_name("gensim.bin"), json.dumps(keywords)])


def report(name, corpus, ours, theirs, vectors):
    scores = [
        judge("quality", corpus, v)["mean"] for v in (vectors, corpus.with_name("gensim.bin"))
    ]
    row(
        name, f"{ours.seconds:.2f} s", f"{theirs.seconds:.1f} s",
        f"{theirs.seconds / ours.seconds:.1f}x", "{:.3f} / {:.3f}".format(*scores),
        f"{ours.megabytes:.0f} / {theirs.megabytes:.0f} MB",
    )  # fmt: skip


def heading():
    row("run", "streamw2v", "gensim", "ratio", "score, ours / gensim", "memory, ours / gensim")


def headline(folder, rounds):
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    warm_up(model, corpus, *ONE_EPOCH)
    toolkit = [*COMMAND, "word2vec", "-train", corpus, "-output", folder / "c.bin", "-binary", 1]
    runs = {
        "one": partial(train, model, [corpus], *ONE_EPOCH, "--threads", 1),
        "two": partial(train, model, [corpus], *ONE_EPOCH),
        "phrases": partial(train, folder / "phrases", [corpus], *ONE_EPOCH, "--phrases"),
        "toolkit": partial(measure, [*toolkit, "-cbow", 0, "-iter", 1, "-threads", 2]),
        "gensim": partial(gensim, corpus, {}),
    }
    warm_up(model, corpus, *ONE_EPOCH, "--phrases")
    costs = alternate(runs, rounds)
    heading()
    report("skip-gram", corpus, costs["two"], costs["gensim"], exported(model))
    report("word2vec -cbow 0 -iter 1", corpus, costs["toolkit"], costs["gensim"], folder / "c.bin")
    print(f"two threads: {costs['one'].seconds / costs['two'].seconds:.2f} times as fast as one")
    print(f"--phrases: {costs['phrases'].seconds / costs['two'].seconds:.2f} times the time")


def variants(table, folder, rounds, line_words=None):
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    if line_words:
        words = corpus.read_bytes().split()
        lines = (b" ".join(words[i : i + line_words]) for i in range(0, len(words), line_words))
        corpus.write_bytes(b"\n".join(lines) + b"\n")
    heading()
    for name, (options, keywords) in table.items():
        options = [*ONE_EPOCH, *options.split()]
        warm_up(model, corpus, *options)
        runs = {
            "ours": partial(train, model, [corpus], *options),
            "gensim": partial(gensim, corpus, keywords),
        }
        report(name, corpus, *alternate(runs, rounds).values(), exported(model))


def python_lists(folder, rounds):
    """Both are handed the same lists, so making them is outside the time. gensim runs once."""
    import gensim.models

    import streamw2v

    def timed(new, **options):
        began = time.perf_counter()
        model = new(**options, sg=1, sample=1e-3, workers=2, epochs=1)
        return time.perf_counter() - began, model

    corpus = unpacked("wikipedia.txt", folder)
    with corpus.open(encoding="utf-8") as lines:
        sentences = [line.split() for line in lines]
    gc.freeze()  # or a collection of these lists would fall into one run's time
    timed(streamw2v.Word2Vec, sentences=sentences[:5000])
    inputs = {
        "corpus_file": lambda: {"corpus_file": corpus},
        "a generator of lists": lambda: {"sentences": iter(sentences)},
        "lists": lambda: {"sentences": sentences},
    }
    times = {name: [] for name in inputs}
    for turn in range(rounds):
        if turn == rounds // 2:
            peer, theirs = timed(gensim.models.Word2Vec, sentences=sentences)
            row("gensim, lists", f"{peer:.1f} s")
        for name, options in inputs.items():
            seconds, ours = timed(streamw2v.Word2Vec, **options())
            times[name].append(seconds)
    for name, own in times.items():
        each = " ".join(f"{seconds:.2f}" for seconds in own)
        row(name, f"{median(own):.2f} s ({each})", f"{peer / median(own):.1f}x")
    for name, model in (("ours", ours), ("gensim", theirs)):
        model.wv.save_word2vec_format(folder / "out.bin", binary=True)
        row(name, judge("quality", corpus, folder / "out.bin")["mean"])


def python_file(folder, rounds):
    """Whole processes, which each save a new model."""
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    settings = f"tokenizer='whitespace', replay=0, sample=1e-3, threads=2, save_to={str(model)!r}"

    def run(command):
        shutil.rmtree(model, ignore_errors=True)
        return measure(command)

    def python(source):
        program = f"from streamw2v import Word2Vec; Word2Vec({source}, {settings})"
        return partial(run, [sys.executable, "-c", program])

    warm_up(model, corpus, *ONE_EPOCH)
    runs = {
        "the command": partial(run, [*COMMAND, "train", corpus, "--model", model, *ONE_EPOCH]),
        "files=": python(f"files={str(corpus)!r}"),
        "an open file": python(f"open({str(corpus)!r})"),
    }
    costs = alternate(runs, rounds)
    for name, cost in costs.items():
        ratio = cost.seconds / costs["the command"].seconds
        row(name, f"{cost.seconds:.2f} s", f"{ratio:.2f}", f"{cost.megabytes:.0f} MB")


def start_up(folder, rounds):
    corpus, model, ten = unpacked("wikipedia.txt", folder), folder / "model", folder / "ten"
    with corpus.open() as lines:
        ten.write_text("".join(next(lines) for _ in range(10)))
    train(model, [corpus], *ONE_EPOCH)
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "cache")
    row("ten lines, compiling", f"{train(folder / 'small', [ten]).seconds:.2f} s")
    runs = {
        "ten lines": partial(train, folder / "small", [ten]),
        "similar": partial(measure, [*COMMAND, "similar", "--model", model, "king"]),
    }
    for name, cost in alternate(runs, rounds).items():
        row(name, f"{cost.seconds:.2f} s")
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    parts = {
        "headline": headline,
        "start-up": start_up,
        "modes": partial(variants, MODES),
        "shapes": partial(variants, OTHER_SHAPES),
        "short-lines": partial(variants, {"3-word lines": ("", {})}, line_words=3),
        "python": python_lists,
        "python-file": python_file,
    }
    run_parts(parts, __doc__)
