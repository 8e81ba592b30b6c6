"""Trains a step's inputs on the noise words that they share, by three matrix products.

With input rows X, noise rows U, and a rate for each input:

    G = -rates * sigmoid(U X' - offsets)      noise words x inputs
    X += boosts * (G' U)
    U += G X
"""

from collections.abc import Callable
from typing import Any

from numpy import float32, uint64

from streamw2v.arrays import Float32s, Int32s, Int64s
from streamw2v.model.layout import row_stride
from streamw2v.model.sgd import products
from streamw2v.model.sgd.gradient import gradient, loss_from
from streamw2v.model.sgd.prefetching import fetch_upcoming
from streamw2v.model.sgd.state import INPUTS, TILE, Kind, Noise, Step, Upcoming
from streamw2v.native.emitter import Emitter, generated, vector_registers
from streamw2v.native.instructions import I64
from streamw2v.native.kernel import compiled
from streamw2v.native.packing import numbers_per_lane
from streamw2v.native.simd import address


def _make_scorer(dim: int, nce: int) -> Callable[..., Any]:
    width, depth = products.packed_width(dim), I64(-(-dim // numbers_per_lane()))

    @generated(dim)
    def score(
        e: Emitter, first: Any, targets: Any, columns: Any, excesses: Any, unit: Any, offsets: Any,
        rates: Any, gradients: Any,
    ) -> None:  # fmt: skip
        """TILE rows of G."""
        left, chunks = e.builder.gep(targets, [e.builder.mul(first, I64(width))]), INPUTS // e.lanes
        tile = products.product(e, left, (width, 1), TILE, columns, chunks, depth, excesses)
        for chunk, sums in tile:
            rate = e.load(e.vectors(rates), chunk)
            for row, own in enumerate(sums):
                scores, k = e.builder.fmul(own, e.splat(unit)), e.plus(first, row)
                offset = e.splat(e.item(offsets, k)) if nce else e.zero
                result = gradient(e, scores, offset, e.constant(-0.0), rate)
                e.store(e.vectors(gradients, k, INPUTS), chunk, result)

    return score


def _make_mover(dim: int, size: int, strides: tuple[int, int], boosted: bool) -> Callable[..., Any]:
    @generated(dim)
    def move(
        e: Emitter, first: Any, addresses: Any, boosts: Any, unit: Any, gradients: Any, others: Any,
        count: Any,
    ) -> None:  # fmt: skip
        """Adds to `size` rows their gradients times the `count` others."""
        builder, indices = e.builder, [e.plus(first, i) for i in range(size)]
        rows = [e.row(e.item(addresses, i)) for i in indices]
        scales = [builder.fmul(unit, e.item(boosts, i)) if boosted else unit for i in indices]
        left = builder.gep(gradients, [builder.mul(first, I64(strides[0]))])
        depth = builder.udiv(count, I64(numbers_per_lane()))
        for chunk, sums in products.product(e, left, strides, size, others, e.chunks, depth):
            for row, scale, change in zip(rows, scales, sums, strict=True):
                e.write(row, chunk, e.fma(e.splat(scale), change, e.read(row, chunk)))

    return move


def make_noise_learner(kind: Kind) -> tuple[Callable[..., float32], Callable[..., None]]:
    dim, cbow, negative, nce = kind.dim, kind.cbow, kind.negative, kind.nce
    (lanes, registers), is_rounded = vector_registers(), numbers_per_lane() > 1
    stride, moved = row_stride(dim), 2 if 6 * lanes <= dim or registers <= 16 else TILE
    unit_of, transpose = generated(dim)(products.unit_of), generated(dim)(products.transpose)
    pack_x, pack_u = products.make_packer(dim, "inputs"), products.make_packer(dim, "targets")
    pack_g, score = products.make_packer(INPUTS, "gradients"), _make_scorer(dim, nce)
    move_inputs = _make_mover(dim, moved, (1, INPUTS), True)
    move_targets = _make_mover(dim, moved, (products.packed_width(INPUTS), 1), False)

    @compiled
    def pack_inputs(addresses: Int64s, boosts: Float32s, noise: Noise, n: int) -> float32:
        """Returns their unit. Call this before they move: scoring them after costs quality."""
        inputs = (n + TILE - 1) // TILE * TILE
        for i in range(n, inputs):
            addresses[i], boosts[i] = address(noise.filler, 0), 0
        x, unit = noise.packed_inputs, unit_of(addresses, inputs)
        pack_x(addresses, inputs, unit, x.along, x.across)
        for i in range(0, inputs, lanes):
            transpose(i, x.along, noise.columns, noise.excesses)
        return float32(unit)

    @compiled
    def learn_noise(
        outputs: Float32s, log_odds: Float32s, words: Int32s, total: int, step: Step, noise: Noise,
        upcoming: Upcoming, n: int, x_unit: float32, measured: int, rate: float32,
    ) -> None:  # fmt: skip
        """Each input meets all the `words`, which are at most NOISE of the step's `total`.

        They are weighted so that the total makes `negative` for each of its predictions.
        """
        x, u, g = noise.packed_inputs, noise.packed_targets, noise.packed_gradients
        rates, targets, gradients = noise.rates, noise.targets, noise.gradients
        inputs, count, most = (n + TILE - 1) // TILE * TILE, len(words), 1
        each = rate * float32(negative) / float32(total)
        for i in range(INPUTS):
            predictions = (1 if cbow else step.starts[i + 1] - step.starts[i]) * (i < n)
            rates[i], most = each * float32(predictions), max(most, predictions)
        for k in range(count):
            targets[k] = address(outputs, words[k] * stride)
            if nce:
                noise.offsets[k] = log_odds[uint64(words[k])]
        u_unit, g_unit = unit_of(targets, count), float32(1)
        pack_u(targets, count, u_unit, u.along, u.across)
        for k in range(0, count, TILE):
            fetch_upcoming(upcoming, 2, stride)
            unit = x_unit * u_unit
            score(k, u.along, noise.columns, noise.excesses, unit, noise.offsets, rates, gradients)
        if is_rounded:
            g_unit = -max(each * float32(most), float32(1e-30)) / float32(255)
            pack_g(noise.gradient_rows, count, g_unit, g.along, g.across)
            xs, us, by_target, by_input = x.across, u.across, g.along, g.across
        else:
            xs, us, by_target, by_input = x.along, u.along, gradients, gradients
        for k in range(0, count, moved):
            fetch_upcoming(upcoming, moved // 2, stride)
            move_targets(k, targets, step.boosts, g_unit * x_unit, by_target, xs, inputs)
        for i in range(0, inputs, moved):
            fetch_upcoming(upcoming, moved // 2, stride)
            move_inputs(i, step.inputs, step.boosts, g_unit * u_unit, by_input, us, count)
        for i in range(measured):
            loss = loss_from(gradients[i : count * INPUTS], INPUTS, rates[i])
            step.loss[0] += rates[i] / rate * loss

    return pack_inputs, learn_noise
