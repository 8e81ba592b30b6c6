"""The SGD step that every architecture and loss shares, generated for a row length and a CPU.

With input rows X (n x dim) and target rows U (at most 8 x dim):

    G = rate * (labels - sigmoid(X U' - offsets))      n x targets
    X += boosts * (G U)
    U += G' X

The three products are tiled so that their sums stay in registers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.kernels.compiler import intrinsic
from streamw2v.kernels.layout import SLOTS
from streamw2v.kernels.native import target_machine
from streamw2v.kernels.simd import I32, I64, call, splat

F32 = ir.FloatType()
RUNAWAY_SCORE = 50.0  # such a pair is left alone, or too high a rate would feed on itself
MOST_UNROLLED = 24


@cache
def vector_registers() -> tuple[int, int]:
    """Floats in a vector register, and how many registers there are, by asking LLVM for a sum."""
    probe = "define void @f(ptr %p) { %a = load <16 x float>, ptr %p\n"
    probe += "%b = fadd <16 x float> %a, %a\n store <16 x float> %b, ptr %p\n ret void }"
    assembly = target_machine().emit_assembly(llvm.parse_assembly(probe))
    shapes = {"zmm": (16, 32), "ymm": (8, 16), "xmm": (4, 16)}
    return next((shape for name, shape in shapes.items() if name in assembly), (4, 32))


def targets_per_step(wanted: int) -> int:
    """Shares `wanted` targets evenly among as few steps as the registers allow."""
    most = SLOTS if vector_registers()[1] >= 32 else 6
    steps = -(-wanted // most)
    return -(-wanted // steps)


class _Emitter:
    """Vector arithmetic on rows, as LLVM instructions."""

    def __init__(self, builder: Any, dim: int) -> None:
        self.builder = builder
        self.lanes = vector_registers()[0]
        self.chunks = -(-dim // self.lanes)  # rows are padded with zeros
        self.zero = ir.Constant(ir.VectorType(F32, self.lanes), None)

    def item(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array, [index], inbounds=True))

    def row(self, addresses: Any, index: Any) -> Any:
        return self.builder.inttoptr(self.item(addresses, index), self.zero.type.as_pointer())

    def load(self, row: Any, chunk: Any) -> Any:
        return self.builder.load(self.builder.gep(row, [chunk], inbounds=True), align=4)

    def store(self, row: Any, chunk: Any, value: Any) -> None:
        self.builder.store(value, self.builder.gep(row, [chunk], inbounds=True), align=4)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        return call(self.builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)

    def sums(self, count: int) -> list[Any]:
        """Variables that start at zero; LLVM keeps them in registers."""
        return [cgutils.alloca_once_value(self.builder, self.zero) for _ in range(count)]

    def add_product(self, total: Any, a: Any, b: Any) -> None:
        self.builder.store(self.fma(a, b, self.builder.load(total)), total)

    def each_chunk(self, body: Callable[[Any], None]) -> None:
        if self.chunks <= MOST_UNROLLED:
            for chunk in range(self.chunks):
                body(I64(chunk))
        else:
            with cgutils.for_range(self.builder, I64(self.chunks)) as loop:
                body(loop.index)

    def shuffle(self, a: Any, b: Any, order: Any) -> Any:
        order = list(order)
        return self.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(order)), order))

    def totals(self, vectors: list[Any]) -> Any:
        """The sums of 16 vectors as one vector: each level adds lanes of two vectors at once."""
        span = 1
        while span < self.lanes:
            # Pairs within 128 bits first: those shuffles are the cheapest, and the most numerous.
            if span < 4:
                low = [
                    4 * (i // 4) + 2 * (i % 2) + i % 4 // 2 * self.lanes for i in range(self.lanes)
                ]
                high = [i + 1 for i in low]
            else:
                low = [8 * (i // 4) + i % 4 for i in range(self.lanes)]
                high = [i + 4 for i in low]
            vectors = [
                self.builder.fadd(self.shuffle(a, b, low), self.shuffle(a, b, high))
                for a, b in zip(vectors[::2], vectors[1::2], strict=True)
            ]
            span *= 2
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [self.shuffle(a, b, range(2 * a.type.count)) for a, b in pairs]
        return vectors[0]

    def sigmoid(self, x: Any) -> Any:
        """(1 + tanh(x / 2)) / 2 by a Padé approximant: within 0.001, and exactly 0 or 1 far out."""
        builder = self.builder

        def constant(value: float) -> Any:
            return ir.Constant(x.type, [float(value)] * x.type.count)

        def clamp(value: Any, low: float, high: float) -> Any:
            for beyond, bound in ((">", constant(high)), ("<", constant(low))):
                value = builder.select(builder.fcmp_ordered(beyond, value, bound), bound, value)
            return value

        square = builder.fmul(x, x)
        above = self.fma(self.fma(square, constant(1), constant(420)), square, constant(15120))
        below = self.fma(self.fma(square, constant(60), constant(6720)), square, constant(60480))
        return clamp(self.fma(above, builder.fdiv(x, below), constant(0.5)), 0, 1)

    def where(self, bits: Any, value: Any) -> Any:
        """`value` in the slots named by `bits` and 0 elsewhere, for two input rows."""
        both = self.builder.mul(self.builder.trunc(bits, ir.IntType(16)), ir.IntType(16)(0x101))
        mask = self.builder.bitcast(both, ir.VectorType(ir.IntType(1), 2 * SLOTS))
        spread = splat(self.builder, value, 2 * SLOTS)
        return self.builder.select(mask, spread, ir.Constant(spread.type, None))


def make_step(dim: int, targets: int, paired: bool) -> Callable[..., None]:
    """Returns step(inputs, boosts, n, outputs, offsets, labels, active, rate, gradients).

    `inputs` and `outputs` hold the addresses of rows; `labels` and `active` have a bit for each
    target. If `paired`, inputs are scored two at a time, so inputs[n] must be a row too.
    G is left in `gradients`, SLOTS floats for each input.
    """
    tile = 2 if paired else 1

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        inputs, boosts, n, outputs, offsets, labels, active, rate, gradients = (
            context.make_array(kind)(context, builder, arg).data
            if isinstance(kind, types.Array)
            else arg
            for kind, arg in zip(signature.args, args, strict=True)
        )
        e = _Emitter(builder, dim)
        target_rows = [e.row(outputs, I64(t)) for t in range(targets)]
        wanted, rates = e.where(labels, F32(1)), e.where(active, rate)
        as_slots = wanted.type.as_pointer()

        def score(first: Any) -> None:
            rows = [e.row(inputs, builder.add(first, I64(i))) for i in range(tile)]
            dots = [e.sums(targets) for _ in rows]

            def accumulate(chunk: Any) -> None:
                xs = [e.load(row, chunk) for row in rows]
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
                xs = [e.load(row, chunk) for chunk in chunks]
                moves = [None] * len(chunks)
                for t in range(targets):
                    g = splat(builder, e.item(own, I64(t)), e.lanes)
                    for c, move in enumerate(moves):
                        e.add_product(changes[c][t], g, xs[c])
                        u = us[c][t]
                        moves[c] = builder.fmul(g, u) if move is None else e.fma(g, u, move)
                boost = splat(builder, e.item(boosts, loop.index), e.lanes)
                for chunk, x, move in zip(chunks, xs, moves, strict=True):
                    e.store(row, chunk, e.fma(move, boost, x))
            for chunk, sums in zip(chunks, changes, strict=True):
                for target, change in zip(target_rows, sums, strict=True):
                    # Loaded again, since two targets may be the same row.
                    e.store(
                        target, chunk, builder.fadd(e.load(target, chunk), builder.load(change))
                    )

        with cgutils.for_range_slice(builder, I64(0), n, I64(tile)) as (first, _):
            score(first)
        together = max(1, min(2, (vector_registers()[1] - 2) // (2 * targets + 2)))
        whole = e.chunks // together * together
        with cgutils.for_range_slice(builder, I64(0), I64(whole), I64(together)) as (chunk, _):
            update([builder.add(chunk, I64(i)) for i in range(together)])
        if whole < e.chunks:
            update([I64(whole)])

    @intrinsic
    def step(
        _: Any, inputs: Any, boosts: Any, n: Any, outputs: Any, offsets: Any,
        labels: Any, active: Any, rate: Any, gradients: Any,
    ) -> Any:  # fmt: skip
        bits = types.int64
        kinds = inputs, boosts, types.int64, outputs, offsets, bits, bits, types.float32, gradients
        return types.void(*kinds), emit

    return step


def make_combine(dim: int) -> Callable[..., None]:
    """Returns combine(out, a, x, b, y), which sets the row at `out` to a * x + b * y."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        e = _Emitter(builder, dim)
        out, x, y = (builder.inttoptr(row, e.zero.type.as_pointer()) for row in args[::2])
        a, b = (splat(builder, factor, e.lanes) for factor in args[1::2])

        def combine_chunk(chunk: Any) -> None:
            e.store(out, chunk, e.fma(b, e.load(y, chunk), builder.fmul(a, e.load(x, chunk))))

        e.each_chunk(combine_chunk)

    @intrinsic
    def combine(_: Any, out: Any, a: Any, x: Any, b: Any, y: Any) -> Any:
        row, factor = types.int64, types.float32
        return types.void(row, factor, row, factor, row), emit

    return combine
