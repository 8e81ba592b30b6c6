"""Arithmetic on rows as LLVM vector instructions, as wide as the CPU's registers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.native.instructions import I32, I64, call, splat
from streamw2v.native.target import target_machine

F32 = ir.FloatType()
MOST_UNROLLED = 24  # chunks of a row


@cache
def vector_registers() -> tuple[int, int]:
    """Floats in a vector register, and how many registers there are, by asking LLVM for a sum."""
    probe = "define void @f(ptr %p) { %a = load <16 x float>, ptr %p\n"
    probe += "%b = fadd <16 x float> %a, %a\n store <16 x float> %b, ptr %p\n ret void }"
    assembly = target_machine().emit_assembly(llvm.parse_assembly(probe))
    shapes = {"zmm": (16, 32), "ymm": (8, 16), "xmm": (4, 16)}
    return next((shape for name, shape in shapes.items() if name in assembly), (4, 32))


def plain_arguments(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """An intrinsic's arguments, with a pointer for each array."""
    return [
        context.make_array(kind)(context, builder, arg).data
        if isinstance(kind, types.Array)
        else arg
        for kind, arg in zip(signature.args, args, strict=True)
    ]


class Emitter:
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

    def lanes_below(self, dimensions: int, chunk: Any) -> Any:
        """A mask of the chunk's lanes that are among a row's first `dimensions`."""
        first = self.builder.mul(self.builder.trunc(chunk, I32), I32(self.lanes))
        limit = splat(self.builder, self.builder.sub(I32(dimensions), first), self.lanes)
        return self.builder.icmp_signed("<", ir.Constant(limit.type, [*range(self.lanes)]), limit)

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

    def each_group(self, size: int, body: Callable[[list[Any]], None]) -> None:
        """Like `each_chunk`, for as many chunks at a time as the body has registers for."""
        whole = self.chunks // size * size
        with cgutils.for_range_slice(self.builder, I64(0), I64(whole), I64(size)) as (first, _):
            body([self.builder.add(first, I64(i)) for i in range(size)])
        if whole < self.chunks:
            body([I64(chunk) for chunk in range(whole, self.chunks)])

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
