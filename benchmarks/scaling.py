"""Speed and quality with 1, 2, 4... threads, up to the machine's cores. Times are whole process."""

import json
from functools import partial

from harness import (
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
from speed import ONE_EPOCH
from streamw2v.engine.engine import usable_cores

THREADS = [2**power for power in range(usable_cores().bit_length())]


def scale(options, copies, folder, rounds):
    corpus = unpacked("wikipedia.txt", folder)
    warm_up(folder / "model", corpus, *options)
    runs = {
        n: partial(train, folder / str(n), [corpus] * copies, *options, "--threads", n)
        for n in THREADS
    }
    costs = alternate(runs, rounds)
    row("threads", "seconds", "times one thread", "MB", "score")
    for n, cost in costs.items():
        score = judge("quality", corpus, exported(folder / str(n)))["mean"]
        speed_up = costs[1].seconds / cost.seconds
        row(n, f"{cost.seconds:.2f}", f"{speed_up:.1f}", f"{cost.megabytes:.0f}", f"{score:.3f}")


def peer(folder, _rounds):
    """gensim's one epoch, with every core and with half."""
    corpus, vectors = unpacked("wikipedia.txt", folder), folder / "gensim.bin"
    for n in THREADS[-2:]:
        cost = measure([*GENSIM, corpus, vectors, json.dumps({"workers": n})])
        row(n, f"{cost.seconds:.2f}", f"{judge('quality', corpus, vectors)['mean']:.3f}")


if __name__ == "__main__":
    parts = {
        "epoch": partial(scale, ONE_EPOCH, 1),
        "long": partial(scale, ONE_EPOCH, 4),
        "defaults": partial(scale, [], 1),
        "gensim": peer,
    }
    run_parts(parts, __doc__)
