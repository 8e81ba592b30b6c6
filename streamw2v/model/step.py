"""The SGD step that every architecture and loss shares, generated for a row length and a CPU.

With input rows X (n x dim) and target rows U (at most 8 x dim):

    G = rate * (labels - sigmoid(X U' - offsets))      n x targets
    X += boosts * (G U)
    U += G' X

The three products are tiled so that their sums stay in registers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.model.layout import SLOTS
from streamw2v.native.compiler import intrinsic
from streamw2v.native.emitter import F32, Emitter, plain_arguments, vector_registers
from streamw2v.native.instructions import I64, call, splat

RUNAWAY_SCORE = 50.0  # a pair that scores beyond this is left alone, so no rate can diverge


def targets_per_step(wanted: int) -> int:
    """Shares `wanted` targets evenly among as few steps as the registers allow."""
    most = SLOTS if vector_registers()[1] >= 32 else 6
    steps = -(-wanted // most)
    return -(-wanted // steps)


def _where(builder: Any, bits: Any, value: Any) -> Any:
    """`value` in the slots named by `bits` and 0 elsewhere, for two input rows."""
    both = builder.mul(builder.trunc(bits, ir.IntType(16)), ir.IntType(16)(0x101))
    mask = builder.bitcast(both, ir.VectorType(ir.IntType(1), 2 * SLOTS))
    spread = splat(builder, value, 2 * SLOTS)
    return builder.select(mask, spread, ir.Constant(spread.type, None))


def make_step(dim: int, targets: int, paired: bool, directed: int) -> Callable[..., None]:
    """Returns step(inputs, boosts, earlier, n, outputs, offsets, labels, active, rate, gradients).

    `inputs` and `outputs` hold the addresses of rows; `labels` and `active` have a bit for each
    target. If `paired`, inputs are scored two at a time, so inputs[n] must be a row too.
    G is left in `gradients`, SLOTS floats for each input. All but the `earlier` first inputs
    take part with their first `directed` dimensions negated.
    """
    tile = 2 if paired else 1

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        inputs, boosts, earlier, n, outputs, offsets, labels, active, rate, gradients = (
            plain_arguments(context, builder, signature, args)
        )
        e = Emitter(builder, dim)
        target_rows = [e.row(outputs, I64(t)) for t in range(targets)]
        wanted, rates = _where(builder, labels, F32(1)), _where(builder, active, rate)
        as_slots = wanted.type.as_pointer()

        def turned(x: Any, index: Any, chunk: Any) -> Any:
            if not directed:
                return x
            is_later = builder.icmp_signed(">=", index, earlier)
            sign = splat(builder, builder.select(is_later, F32(-1), F32(1)), e.lanes)
            return builder.select(e.lanes_below(directed, chunk), builder.fmul(x, sign), x)

        def score(first: Any) -> None:
            indices = [builder.add(first, I64(i)) for i in range(tile)]
            rows = [e.row(inputs, index) for index in indices]
            dots = [e.sums(targets) for _ in rows]

            def accumulate(chunk: Any) -> None:
                pairs = zip(rows, indices, strict=True)
                xs = [turned(e.load(row, chunk), index, chunk) for row, index in pairs]
                for t, target in enumerate(target_rows):
                    u = e.load(target, chunk)
                    for x, sums in zip(xs, dots, strict=True):
                        e.add_product(sums[t], x, u)

            e.each_chunk(accumulate)
            slots = [e.zero] * (2 * SLOTS)
            for i, sums in enumerate(dots):
                slots[i * SLOTS : i * SLOTS + targets] = map(builder.load, sums)
            scores = e.totals(slots)
            size = call(builder, "llvm.fabs.v16f32", scores.type, scores)
            sane = builder.fcmp_ordered("<", size, splat(builder, F32(RUNAWAY_SCORE), 2 * SLOTS))
            scores = builder.fsub(scores, builder.load(builder.bitcast(offsets, as_slots), align=4))
            gradient = builder.fmul(builder.fsub(wanted, e.sigmoid(scores)), rates)
            gradient = builder.select(sane, gradient, ir.Constant(gradient.type, None))
            at = builder.gep(gradients, [builder.mul(first, I64(SLOTS))])
            builder.store(gradient, builder.bitcast(at, as_slots), align=4)

        def update(chunks: list[Any]) -> None:
            us = [[e.load(target, chunk) for target in target_rows] for chunk in chunks]
            changes = [e.sums(targets) for _ in chunks]
            with cgutils.for_range(builder, n) as loop:
                row = e.row(inputs, loop.index)
                own = builder.gep(gradients, [builder.mul(loop.index, I64(SLOTS))])
                xs = [turned(e.load(row, chunk), loop.index, chunk) for chunk in chunks]
                moves = [None] * len(chunks)
                for t in range(targets):
                    g = splat(builder, e.item(own, I64(t)), e.lanes)
                    for c, move in enumerate(moves):
                        e.add_product(changes[c][t], g, xs[c])
                        u = us[c][t]
                        moves[c] = builder.fmul(g, u) if move is None else e.fma(g, u, move)
                boost = splat(builder, e.item(boosts, loop.index), e.lanes)
                for chunk, x, move in zip(chunks, xs, moves, strict=True):
                    e.store(row, chunk, turned(e.fma(move, boost, x), loop.index, chunk))
            for chunk, sums in zip(chunks, changes, strict=True):
                for target, change in zip(target_rows, sums, strict=True):
                    # Loaded again, since two targets may be the same row.
                    e.store(
                        target, chunk, builder.fadd(e.load(target, chunk), builder.load(change))
                    )

        with cgutils.for_range_slice(builder, I64(0), n, I64(tile)) as (first, _):
            score(first)
        e.each_group(max(1, min(2, (vector_registers()[1] - 2) // (2 * targets + 2))), update)

    @intrinsic
    def step(
        _: Any, inputs: Any, boosts: Any, earlier: Any, n: Any, outputs: Any, offsets: Any,
        labels: Any, active: Any, rate: Any, gradients: Any,
    ) -> Any:  # fmt: skip
        count = bits = types.int64
        rows = inputs, boosts, count, count, outputs
        return types.void(*rows, offsets, bits, bits, types.float32, gradients), emit

    return step


def make_context_mean(dim: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Returns what CBOW does before and after the step, on rows given as in `make_step`.

    gather(inputs, boosts, n, mean, copy) sets two rows to the inputs' mean. Once steps have moved
    the first, spread(inputs, boosts, n, mean, copy) moves every input as far, times its boost.
    """

    def gather(e: Emitter, chunks: list[Any], inputs: Any, _: Any, n: Any, *means: Any) -> None:
        share = splat(e.builder, e.builder.fdiv(F32(1), e.builder.sitofp(n, F32)), e.lanes)
        sums = e.sums(len(chunks))
        with cgutils.for_range(e.builder, n) as loop:
            for chunk, total in zip(chunks, sums, strict=True):
                e.add_product(total, share, e.load(e.row(inputs, loop.index), chunk))
        for chunk, total in zip(chunks, sums, strict=True):
            for mean in means:
                e.store(mean, chunk, e.builder.load(total))

    def spread(
        e: Emitter, chunks: list[Any], inputs: Any, boosts: Any, n: Any, mean: Any, copy: Any
    ) -> None:
        moves = [e.builder.fsub(e.load(mean, chunk), e.load(copy, chunk)) for chunk in chunks]
        with cgutils.for_range(e.builder, n) as loop:
            row = e.row(inputs, loop.index)
            boost = splat(e.builder, e.item(boosts, loop.index), e.lanes)
            for chunk, move in zip(chunks, moves, strict=True):
                e.store(row, chunk, e.fma(boost, move, e.load(row, chunk)))

    def as_intrinsic(body: Callable[..., None]) -> Callable[..., None]:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            e = Emitter(builder, dim)
            inputs, boosts, n, *means = plain_arguments(context, builder, signature, args)
            means = [builder.bitcast(mean, e.zero.type.as_pointer()) for mean in means]
            size = min(e.chunks, vector_registers()[1] - 3)
            e.each_group(size, lambda chunks: body(e, chunks, inputs, boosts, n, *means))

        @intrinsic
        def on_context(_: Any, inputs: Any, boosts: Any, n: Any, mean: Any, copy: Any) -> Any:
            return types.void(inputs, boosts, types.int64, mean, copy), emit

        return on_context

    return as_intrinsic(gather), as_intrinsic(spread)
