"""Where the CPU time of a run goes, and how near the SGD kernel runs to the core's peak."""

import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from harness import row, run_parts, train, unpacked
from speed import ONE_EPOCH
from streamw2v.cli.main import main
from streamw2v.engine import journaling
from streamw2v.engine.loop import Pass
from streamw2v.model.model import Model
from streamw2v.model.worker import Worker
from streamw2v.native.emitter import Emitter, vector_registers

CHAINS, DIM, TARGETS = 12, 100, 6


@intrinsic
def multiply_adds(_, array, times):
    def emit(context, builder, signature, args):
        e = Emitter(builder, DIM)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        memory = builder.bitcast(data, e.zero.type.as_pointer())
        chunks = [args[1].type(i) for i in range(CHAINS)]
        factors, sums = [e.load(memory, chunk) for chunk in chunks], e.sums(CHAINS)
        with cgutils.for_range(builder, args[1]):
            for factor, total in zip(factors, sums, strict=True):
                e.add_product(total, factor, factor)
        for chunk, total in zip(chunks, sums, strict=True):
            e.store(memory, chunk, builder.load(total))

    return types.void(array, types.int64), emit


def peak_rate():
    """Multiply-adds of single floats in a second, with nothing else to do."""
    spin = njit(lambda array, times: multiply_adds(array, times))
    spin(np.ones(16 * CHAINS, np.float32), 1)
    began = time.perf_counter()
    spin(np.ones(16 * CHAINS, np.float32), 10**8)
    return 10**8 * CHAINS * vector_registers()[0] / (time.perf_counter() - began)


STAGES = {
    (Pass, "_read"): "reading (serial)",
    (Pass, "_count_and_plan"): "counting and planning (serial)",
    (journaling, "take_counts"): "taking the journal's counts (serial)",
    (Pass, "_prepare"): "checking, splitting, looking up and finding repeats",
    (Model, "build_tables"): "tables",
    (Worker, "gather"): "gathering replay",
    (Worker, "sample"): "subsampling and noise",
    (Worker, "descend"): "SGD",
    (Worker, "average"): "averaging",
}


def clocked(corpus, model, options):
    """CPU seconds in each stage and in all, and the context pairs that SGD was given."""
    spent, pairs = Counter(), []

    def timed(function, label, *arguments):
        began = time.thread_time()
        result = function(*arguments)
        spent[label] += time.thread_time() - began
        if label == "SGD" and "--replay" in options:
            pairs.append(int(arguments[1].neighbours.sum()))
        return result

    with ExitStack() as stack, subprocess.Popen(["cat", corpus], stdout=subprocess.PIPE) as cat:
        for (owner, name), label in STAGES.items():
            wrapper = partial(timed, getattr(owner, name), label)
            stack.enter_context(mock.patch.object(owner, name, lambda *a, f=wrapper: f(*a)))
        os.dup2(cat.stdout.fileno(), 0)
        began = time.process_time()
        main(["train", "--model", str(model), *options])
        total = time.process_time() - began
    return spent, total, sum(pairs)


def profile(options, folder, _):
    corpus = unpacked("wikipedia.txt", folder)
    train(folder / "warm-up", [corpus], *options, "--replay", 1)  # compiles every kernel
    spent, total, pairs = clocked(corpus, folder / "model", options)
    serial = sum(seconds for label, seconds in spent.items() if "serial" in label)
    rest = {"the rest, with saving": total - spent.total(), "all serial stages": serial}
    for label, seconds in ({label: spent[label] for label in STAGES.values()} | rest).items():
        row(label, f"{seconds:.3f} s", f"{seconds / total:.1%}")
    if pairs:
        rate, peak = 3 * DIM * TARGETS * pairs / spent["SGD"], peak_rate()
        print(f"SGD: {rate / 1e9:.0f}G multiply-adds a second; a bare loop {peak / 1e9:.0f}G")


if __name__ == "__main__":
    runs = {"headline": ONE_EPOCH, "no_replay": ["--replay", "0"], "defaults": []}
    run_parts({name: partial(profile, options) for name, options in runs.items()}, __doc__)
