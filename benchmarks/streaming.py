"""An endless stream with default settings: quality, new words, drift, memory and checkpoints."""

import json
import random
import re
import shutil
import subprocess
import threading
import time
from collections import Counter
from itertools import pairwise

import numpy as np

from harness import (
    COMMAND,
    GENSIM,
    exported,
    judge,
    measure,
    row,
    run_parts,
    train,
    unpacked,
    warm_up,
)
from streamw2v import Vectors, Word2Vec


def planted(folder, seed=0):
    judge("plant", unpacked("wikipedia.txt", folder), folder / "planted.txt", seed)
    return folder / "planted.txt"


def scores(corpus, vectors):
    twins = judge("twins", corpus, vectors)
    return judge("quality", corpus, vectors)["mean"], twins["seen20"], twins["seen50"]


def cut(corpus, shares):
    """The corpus as several files, which end at these shares of its lines."""
    lines = corpus.read_bytes().splitlines(keepends=True)
    ends = [0, *(round(share * len(lines)) for share in shares)]
    for number, (start, end) in enumerate(pairwise(ends)):
        (part := corpus.with_name(f"part-{number}")).write_bytes(b"".join(lines[start:end]))
        yield part


def resume(model, part):
    return measure([*COMMAND, "train", "--model", model], [part])


def quality(folder, rounds):
    model = folder / "model"
    row("run", "seconds", "MB", "score", "20 sightings", "50 sightings")
    for seed in range(rounds):
        warm_up(model, corpus := planted(folder, seed))
        cost = train(model, [corpus])
        row(f"seed {seed}", *(f"{n:.1f}" for n in cost), *scores(corpus, exported(model)))
    cost = measure([*GENSIM, corpus, folder / "gensim.bin", '{"epochs": 5}'])
    row("gensim, 5 epochs", *(f"{n:.1f}" for n in cost), *scores(corpus, folder / "gensim.bin"))


def resumes(folder, _):
    corpus, model = planted(folder), folder / "model"
    for part in cut(corpus, np.arange(1, 12) / 11):
        resume(model, part)
    row("ten resumes: score, 20 and 50 sightings", *scores(corpus, exported(model)))


def drift(folder, _):
    corpus, model = planted(folder), folder / "model"
    lengths = np.cumsum([line.count(b" ") + 1 for line in corpus.read_bytes().splitlines()])
    before, last = cut(corpus, [np.mean(lengths < lengths[-1] - 1_000_000), 1])
    resume(model, before)
    shutil.copy(exported(model), folder / "before.bin")
    resume(model, last)
    row("over the last 1M tokens", judge("drift", corpus, folder / "before.bin", exported(model)))


def meaning(folder, _):
    """From some point on, word A stands in half of word B's places, and nowhere else."""
    lines = [line.split() for line in unpacked("wikipedia.txt", folder).read_text().splitlines()]
    counts = Counter(word for line in lines for word in line)
    rng = random.Random(0)
    words = rng.sample(sorted(w for w, n in counts.items() if 1000 < n < 5000 and w.isalpha()), 100)
    takes_over = dict(zip(words[50:], words[:50], strict=True))
    renamed = {word: f"former{word}" for word in words[:50]}
    row("share of the stream since the change", "words nearer their new sense than their old")
    for share in (0.1, 0.25, 0.5):
        start = int(len(lines) * (1 - share))
        changed = [
            [renamed.get(w) or (takes_over.get(w, w) if rng.random() < 0.5 else w) for w in line]
            for line in lines[start:]
        ]
        near = Word2Vec(lines[:start] + changed).similarity
        row(share, np.mean([near(a, b) > near(a, renamed[a]) for b, a in takes_over.items()]))


def memory(folder, _):
    """Every fifth token is an id that never comes again."""
    text = unpacked("wikipedia.txt", folder).read_text()
    form = re.sub(r"((?:\S+ ){4})", r"\1id%d ", text.replace("%", ""))
    ids, tokens = form.count("%d"), len(form.split())
    parts = [folder / f"part-{n}" for n in range(round(200e6 / tokens))]
    for n, part in enumerate(parts):
        part.write_text(form % tuple(range(n * ids, (n + 1) * ids)))
    options = ["--tokenizer", "whitespace", "--max-vocab", 100_000]
    train(folder / "model", parts[:1], *options, "--replay", 1)  # compiles what pruning needs
    for some in (parts[: len(parts) // 4], parts):
        cost = train(folder / "model", some, *options)
        total = len(some) * tokens / 1e6
        row(f"{total:.0f}M tokens", f"{total / cost.seconds:.2f}M/s", f"{cost.megabytes:.0f} MB")


def million_words(folder):
    corpus, model = unpacked("wikipedia.txt", folder), folder / "model"
    words = "".join(f"w{i} " * 5 + ("\n" if i % 4 == 0 else "") for i in range(1_000_000))
    (folder / "words").write_text(words)
    cost = train(model, [folder / "words", corpus], "--tokenizer", "whitespace")
    row(f"{len(Vectors.load(model).words):,} words", f"{cost.megabytes:.0f} MB")
    return corpus, model


def stall(folder, rounds):
    """While 1M words are saved: the longest time in which no thread trains, and in which the count
    of tokens stands still. It moves a block at a time, so it also stands still with no save."""
    corpus, model = million_words(folder)
    trainee, lines = Word2Vec.load(model), corpus.read_text().splitlines()
    locks = trainee._engine.locks

    def longest_stalls(meanwhile):
        meanwhile.start()
        busy, first_seen = [time.perf_counter()], {}
        while meanwhile.is_alive():
            first_seen.setdefault(trainee.progress.tokens_read, now := time.perf_counter())
            busy += [now] if locks.training else []
            time.sleep(0.002)
        ended = time.perf_counter()
        return [f"{np.diff([*times, ended]).max():.2f} s" for times in (busy, first_seen.values())]

    row("no thread trains", "the count stands still", "the same two with no save")
    for _ in range(rounds):
        training = threading.Thread(target=trainee.train, args=[lines])
        training.start()
        time.sleep(1)
        calm = longest_stalls(threading.Thread(target=time.sleep, args=[2]))
        row(*longest_stalls(threading.Thread(target=trainee.save, args=[model])), ", ".join(calm))
        training.join()


def checkpoint_cost(folder, _):
    """The speed from one save to the next, against that in the calm middle. Fifteen minutes.

    The interval is at its shortest until two saves have been timed, and then stretches.
    """
    corpus, model = million_words(folder)
    command = [*COMMAND, "train", "--model", model, "--metrics-json"]
    with (
        subprocess.Popen(["cat", *[corpus] * 200], stdout=subprocess.PIPE) as cat,
        subprocess.Popen(command, stdin=cat.stdout, stderr=subprocess.PIPE) as process,
    ):
        reports, saves = [], []
        for report in (json.loads(line) for line in process.stderr if line.startswith(b"{")):
            if reports and report["checkpoint_version"] != reports[-1]["checkpoint_version"]:
                saves.append(len(reports))
            reports.append(report)
            if len(saves) == 3:
                break
        process.kill(), cat.kill()
    for first, last in pairwise(saves):
        cycle = [(r["time"], r["tokens_read"]) for r in reports[first : last + 1]]
        seconds = cycle[-1][0] - cycle[0][0]
        mean, calm = (cycle[-1][1] - cycle[0][1]) / seconds, cycle[5:-30]
        undisturbed = (calm[-1][1] - calm[0][1]) / (calm[-1][0] - calm[0][0])
        row(f"a save after {seconds:.0f} s", f"costs {1 - mean / undisturbed:.1%}")


if __name__ == "__main__":
    parts = (quality, resumes, drift, meaning, memory, stall, checkpoint_cost)
    run_parts({part.__name__: part for part in parts}, __doc__)
