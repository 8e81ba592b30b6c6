"""One pass of SGD over a batch: picks each centre word's inputs and targets for the shared step."""

from collections.abc import Callable
from math import log

from numpy import float32, int64, uint64

from streamw2v.kernels.compiler import compiled
from streamw2v.kernels.layout import (
    END,
    LINE_FLOATS,
    MOST_INPUTS,
    NOISE_LOOKAHEAD,
    NOISE_SPACING,
    SLOTS,
    Array,
    Batch,
    Links,
    Matrices,
    Scratch,
)
from streamw2v.kernels.simd import address, prefetch
from streamw2v.kernels.step import make_combine, make_step, targets_per_step

LOSS_EVERY = 32  # centre words for each one whose loss is measured
NODES_PER_STEP = 6


def trainer(
    dim: int, cbow: int, tree: int, negative: int, nce: int, draws: int
) -> Callable[..., int]:
    """The training loop for one kind of model. `draws` noise words are new at each centre word."""
    stride = -(-dim // LINE_FLOATS) * LINE_FLOATS
    noise_per_step = targets_per_step(1 + negative)
    noise_step = make_step(dim, noise_per_step, paired=not cbow)
    combine = make_combine(dim)
    tree_step = make_step(dim, NODES_PER_STEP, paired=not cbow)

    @compiled
    def fetch(matrix: Array, row: int) -> None:
        for line in range(0, stride, LINE_FLOATS):
            prefetch(matrix, row * stride + line)

    @compiled
    def add_loss(s: Scratch, n: int, rate: float32) -> None:
        """A gradient is the rate times the chance that the model gave to the wrong label."""
        for i in range(n):
            likelihood = 1.0
            for t in range(SLOTS):
                likelihood *= max(1 - abs(s.gradients[i * SLOTS + t]) / rate, 1e-4)
            s.loss[0] -= log(likelihood)

    @compiled
    def learn_by_noise(
        outputs: Array, log_odds: Array, noise: Array, p: int, centre: int,
        s: Scratch, n: int, rate: float32, measured: bool,
    ) -> None:  # fmt: skip
        for first in range(0, 1 + negative, noise_per_step):
            active = 0
            for t in range(noise_per_step):
                k = min(first + t, negative) - 1
                drawn = uint64((p + k // draws * NOISE_SPACING) * draws + k % draws)
                row = centre if k < 0 else noise[drawn]
                s.targets[t] = address(outputs, row * stride)
                # Negative sampling never pushes the true word away; NCE needs every draw.
                active |= int64((first + t <= negative) & (nce | (k < 0) | (row != centre))) << t
                if nce:
                    s.offsets[t] = s.offsets[SLOTS + t] = log_odds[row]
            noise_step(
                s.inputs, s.boosts, n, s.targets, s.offsets, first == 0, active, rate, s.gradients
            )
            if measured:
                add_loss(s, n, rate)

    @compiled
    def learn_by_tree(
        nodes: Array, links: Links, centre: int, s: Scratch, n: int, rate: float32, measured: bool
    ) -> None:
        link = links.parents[2 * centre]
        while link >= 0:
            labels = active = 0
            for t in range(NODES_PER_STEP):
                if link >= 0:
                    s.targets[t] = address(nodes, (link >> 1) * stride)
                    labels |= (link & 1) << t
                    active |= 1 << t
                    link = links.parents[uint64(link | 1)]
                else:
                    s.targets[t] = address(s.spare, 0)
            tree_step(
                s.inputs, s.boosts, n, s.targets, s.offsets, labels, active, rate, s.gradients
            )
            if measured:
                add_loss(s, n, rate)

    @compiled
    def average_rows(inputs: Array, rows: Array, low: int, p: int, high: int, s: Scratch) -> None:
        """CBOW's one input: the mean of the context. `change` keeps a copy, to subtract later."""
        mean, change = address(s.mean, 0), address(s.change, 0)
        share = float32(1) / float32(high - low - 1)
        combine(mean, 0, mean, 0, mean)
        for at in range(low, high - 1):
            combine(mean, 1, mean, share, address(inputs, rows[uint64(at + (at >= p))] * stride))
        combine(change, 1, mean, 0, mean)

    @compiled
    def spread_change(inputs: Array, batch: Batch, low: int, p: int, high: int, s: Scratch) -> None:
        change = address(s.change, 0)
        combine(change, 1, address(s.mean, 0), -1, change)
        for at in range(low, high - 1):
            position = uint64(at + (at >= p))
            row = address(inputs, batch.rows[position] * stride)
            combine(row, 1, row, batch.boosts[position], change)

    @compiled
    def train(
        weights: Matrices, links: Links, log_odds: Array, batch: Batch, s: Scratch,
        window: int, least_reach: int, rate: float,
    ) -> int:  # fmt: skip
        rows, noise = batch.rows, batch.noise
        rate32 = float32(rate)
        start = end = 0
        reach = window
        for p in range(batch.length[0]):
            ahead = rows[uint64(p + window + NOISE_LOOKAHEAD)]
            fetch(weights.inputs, ahead)
            if negative:
                fetch(weights.outputs, rows[uint64(p + NOISE_LOOKAHEAD)])
                newest = (p + NOISE_LOOKAHEAD + (negative - 1) // draws * NOISE_SPACING) * draws
                for k in range(draws):
                    fetch(weights.outputs, noise[uint64(newest + k)])
            if p >= end:
                start = end = p + (rows[p] == END)
                while rows[uint64(end)] != END:
                    end += 1
            if p < start or end - start < 2:
                continue
            # Taking each reach in turn is as uniform as drawing one, and the CPU can predict it.
            reach = reach - 1 if reach > least_reach else window
            low, high = max(start, p - reach), min(end, p + reach + 1)
            centre = rows[uint64(p)]
            measured = p % LOSS_EVERY == 0 and p < batch.length[1] and rate > 0
            context = high - low - 1
            for done in range(0, 1 if cbow else context, MOST_INPUTS):
                if cbow:
                    n = 1
                    average_rows(weights.inputs, rows, low, p, high, s)
                    s.inputs[0], s.boosts[0] = address(s.mean, 0), 1
                else:
                    n = min(context - done, MOST_INPUTS)
                    for i in range(n):
                        at = low + done + i
                        position = uint64(at + (at >= p))
                        s.inputs[uint64(i)] = address(weights.inputs, rows[position] * stride)
                        s.boosts[uint64(i)] = batch.boosts[position]
                    s.inputs[uint64(n)] = s.inputs[0]
                if tree:
                    learn_by_tree(weights.nodes, links, centre, s, n, rate32, measured)
                if negative:
                    learn_by_noise(
                        weights.outputs, log_odds, noise, p, centre, s, n, rate32, measured
                    )
                if cbow:
                    spread_change(weights.inputs, batch, low, p, high, s)
                if measured:
                    s.loss[1] += n
        return 0

    return train
