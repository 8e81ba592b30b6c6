"""How near the SGD kernel runs to the core's peak, and where the rest of the headline run goes."""

import os
import time
from collections import Counter

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from harness import row, run_parts, unpacked
from speed import ONE_EPOCH
from streamw2v.cli.main import main
from streamw2v.engine.loop import Pass
from streamw2v.model.layout import END
from streamw2v.model.worker import Worker
from streamw2v.native.emitter import Emitter, vector_registers

CHAINS, DIM, TARGETS, WINDOW = 12, 100, 6, 5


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


def context_pairs(rows):
    """On average: a word at some distance is in reach for some share of the centre words."""
    sentence = np.cumsum(rows == END)[rows != END]
    together = [np.sum(sentence[d:] == sentence[:-d]) for d in range(1, WINDOW + 1)]
    return 2 * sum(n * (WINDOW - d) / WINDOW for d, n in enumerate(together))


def profile(folder, _):
    spent, batches = Counter(), []

    def clock(owner, name):
        function = getattr(owner, name)

        def timed(*arguments):
            began = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - began
            if name == "descend":
                batches.append(arguments[1].rows)
            return result

        setattr(owner, name, timed)

    corpus = unpacked("wikipedia.txt", folder)
    stages = {
        (Pass, "_next_block"): "reading (serial)",
        (Pass, "_count"): "counting, admission and tables (serial)",
        (Worker, "sample"): "subsampling and noise",
        (Worker, "descend"): "SGD",
        (Worker, "_update_averages"): "averaging",
    }
    for stage in [*stages, (Pass, "run")]:
        clock(*stage)
    for model in ("warm-up", "model"):
        spent.clear(), batches.clear()
        with corpus.open() as text:
            os.dup2(text.fileno(), 0)
            main(["train", "--model", str(folder / model), *ONE_EPOCH, "--threads", "1"])
    for (_, name), label in stages.items():
        row(label, f"{spent[name]:.2f} s", f"{spent[name] / spent['run']:.0%}")
    rest = spent["run"] - sum(spent[name] for _, name in stages)
    row("checking, splitting and looking up", f"{rest:.2f} s", f"{rest / spent['run']:.0%}")
    rate = 3 * DIM * TARGETS * sum(map(context_pairs, batches)) / spent["descend"]
    peak = peak_rate()
    print(f"SGD: {rate / 1e9:.0f}G of {peak / 1e9:.0f}G multiply-adds a second, {rate / peak:.0%}")


if __name__ == "__main__":
    run_parts({"profile": profile}, __doc__)
