"""One pass of SGD over a batch: picks each centre word's inputs and targets for the shared step."""

from collections.abc import Callable
from math import log
from typing import NamedTuple

from numpy import float32, uint64

from streamw2v.arrays import Float32s, Float64s, Int32s, Int64s
from streamw2v.model.layout import END, LINE_FLOATS, SLOTS, row_stride
from streamw2v.model.paths import Paths, trace
from streamw2v.model.randomness import random_fraction
from streamw2v.model.tree import Links
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address, prefetch_at

NOISE_SPACING = 11  # centre words between two uses of one noise word
LOOKAHEAD = 4  # centre words by which prefetching runs ahead
TRACED = 64  # centre words whose paths are found together
MOST_INPUTS = 20  # context words in one step; more would overshoot on the targets they share
LOSS_EVERY = 32  # centre words for each one whose loss is measured
NODES_PER_STEP = 6
COLD_NODES = 5  # at the leaf's end of a path; those above are shared, and so are in the cache


class Batch(NamedTuple):
    """What is left of some ids after subsampling, and their noise words."""

    rows: Int32s  # with END after each sentence and as padding
    places: Int32s  # `rows`, but with the thread's own copy for each hot one
    boosts: Float32s  # beside `rows`: its multiple of the base rate; if TARGET_ONLY, -1 minus that
    noise: Int32s  # places
    length: Int64s  # [2]: entries in `rows`, and how many of them are new text
    seed: int = 0
    loss_every: int = LOSS_EVERY  # a power of two


class Scratch(NamedTuple):
    """One thread's room for a step."""

    inputs: Int64s  # addresses
    boosts: Float32s
    targets: Int64s  # addresses
    offsets: Float32s
    gradients: Float32s
    mean: Float32s  # a row each, for CBOW
    old_mean: Float32s
    loss: Float64s  # [2]: a sum, and the predictions in it


Descent = Callable[
    [Float32s, Float32s, Float32s, Links, Paths, Float32s, Batch, Scratch, int, int, float], None
]


@compiled
def _add_loss(s: Scratch, n: int, rate: float32) -> None:
    """A gradient is the rate times the chance that the model gave to the wrong label."""
    for i in range(n):
        likelihood = 1.0
        for t in range(SLOTS):
            likelihood *= max(1 - abs(s.gradients[i * SLOTS + t]) / rate, 1e-4)
        s.loss[0] -= log(likelihood)


def trainer(
    dim: int, cbow: int, tree: int, negative: int, nce: int, draws: int, sessions: int,
    directed: int,
) -> Descent:  # fmt: skip
    """The training loop for one kind of model. `draws` noise words are new at each centre word."""
    from streamw2v.model.step import make_context_mean, make_step, targets_per_step

    stride = row_stride(dim)
    noise_per_step = targets_per_step(1 + negative)
    noise_step = make_step(dim, noise_per_step, not cbow, directed)
    tree_step = make_step(dim, NODES_PER_STEP, not cbow, directed)
    gather, spread = make_context_mean(dim)

    @compiled
    def fetch(row_address: int) -> None:
        for line in range(0, stride, LINE_FLOATS):
            prefetch_at(row_address + 4 * line)

    @compiled
    def noise_word(batch: Batch, p: int, k: int) -> int:
        """Each draw serves a few centre words, NOISE_SPACING apart, while it is in the cache."""
        return int(batch.noise[uint64((p + k // draws * NOISE_SPACING) * draws + k % draws)])

    @compiled
    def fetch_ahead(
        inputs: Float32s, outputs: Float32s, paths: Paths, batch: Batch, p: int, window: int
    ) -> None:
        fetch(address(inputs, max(batch.places[uint64(p + window)], 0) * stride))
        centre = max(batch.places[uint64(p)], 0)
        if negative:
            fetch(address(outputs, centre * stride))
            for k in range(negative - draws, negative):
                fetch(address(outputs, noise_word(batch, p, k) * stride))
        if tree:
            for level in range(COLD_NODES):
                fetch(paths.nodes[uint64((p - LOOKAHEAD) % TRACED + LOOKAHEAD), level])

    @compiled
    def learn_by_noise(
        outputs: Float32s, log_odds: Float32s, batch: Batch, p: int,
        s: Scratch, earlier: int, n: int, rate: float32, measured: bool,
    ) -> None:  # fmt: skip
        centre = batch.places[uint64(p)]
        for first in range(0, 1 + negative, noise_per_step):
            active = 0
            for t in range(noise_per_step):
                k = min(first + t, negative) - 1
                row = centre if k < 0 else noise_word(batch, p, k)
                s.targets[t] = address(outputs, row * stride)
                # Negative sampling never pushes the true word away; NCE needs every draw.
                active |= int((first + t <= negative) & (nce | (k < 0) | (row != centre))) << t
                if nce:
                    s.offsets[t] = s.offsets[SLOTS + t] = log_odds[row]
            noise_step(
                s.inputs, s.boosts, earlier, n, s.targets, s.offsets, first == 0, active, rate,
                s.gradients,
            )  # fmt: skip
            if measured:
                _add_loss(s, n, rate)

    @compiled
    def learn_by_tree(
        paths: Paths, p: int, s: Scratch, earlier: int, n: int, rate: float32, measured: bool
    ) -> None:
        at = uint64(p % TRACED)
        depth = paths.depths[at]
        for first in range(0, depth, NODES_PER_STEP):
            active = (1 << min(depth - first, NODES_PER_STEP)) - 1
            targets, labels = paths.nodes[at, first:], paths.sides[at] >> first & active
            tree_step(
                s.inputs, s.boosts, earlier, n, targets, s.offsets, labels, active, rate,
                s.gradients,
            )  # fmt: skip
            if measured:
                _add_loss(s, n, rate)

    @compiled
    def train(
        inputs: Float32s, outputs: Float32s, nodes: Float32s, links: Links, paths: Paths,
        log_odds: Float32s, batch: Batch, s: Scratch, window: int, least_reach: int, rate: float,
    ) -> None:  # fmt: skip
        rows, start, end, reach = batch.rows, 0, 0, window
        # CBOW's context goes behind the step's one input, which is their mean.
        context, boosts = s.inputs[cbow:], s.boosts[cbow:]
        s.inputs[0], s.boosts[0] = address(s.mean, 0), 1
        for p in range(batch.length[0]):
            if tree and p % TRACED == 0:
                trace(links, nodes, rows[p : batch.length[0]], paths)
            fetch_ahead(inputs, outputs, paths, batch, p + LOOKAHEAD, window)
            if p >= end:
                start = end = p + (rows[p] == END)
                while rows[uint64(end)] != END:
                    end += 1
            if p < start or end - start < 2:
                continue
            if sessions:  # a pair g apart is trained once in g times
                drawn = int(1 / (random_fraction(batch.seed, p) + 1e-9))
                reach = min(max(drawn, least_reach), window)
            else:  # cycling through the sizes is as uniform as drawing one, and is predictable
                reach = reach - 1 if reach > least_reach else window
            first, last = max(start, p - reach), min(end - 1, p + reach)
            measured = p & (batch.loss_every - 1) == 0 and p < batch.length[1] and rate > 0
            while first < last:
                size, earlier, stop = 0, 0, last if cbow else min(last, first + MOST_INPUTS)
                for i in range(first, stop):
                    at = uint64(i + (i >= p))
                    context[uint64(size)] = address(inputs, batch.places[at] * stride)
                    boost = boosts[uint64(size)] = batch.boosts[at]
                    if sessions:  # history learns too, but only beside a new item
                        boosts[uint64(size)] = max(boost, -1 - boost)
                        size += (max(boost, batch.boosts[p]) >= 0) & (rows[at] != rows[p])
                        earlier = size if i < p else earlier
                    else:
                        size += boost >= 0
                context[uint64(size)], first = context[0], stop
                if not size:
                    continue
                n, speed = 1 if cbow else size, float32(rate)
                if cbow:
                    gather(context, boosts, size, s.mean, s.old_mean)
                if tree:
                    learn_by_tree(paths, p, s, earlier, n, speed, measured)
                if negative:
                    learn_by_noise(outputs, log_odds, batch, p, s, earlier, n, speed, measured)
                if cbow:
                    spread(context, boosts, size, s.mean, s.old_mean)
                if measured:
                    s.loss[1] += n

    return train
