"""Arithmetic on rows as LLVM vector instructions, as wide as the CPU's registers."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.native.compiler import intrinsic
from streamw2v.native.instructions import I32, I64, call, splat
from streamw2v.native.target import target_machine

F32 = ir.FloatType()


@cache
def vector_registers() -> tuple[int, int]:
    """Floats in a vector register, and how many registers there are, by asking LLVM for a sum."""
    probe = "define void @f(ptr %p) { %a = load <16 x float>, ptr %p\n"
    probe += "%b = fadd <16 x float> %a, %a\n store <16 x float> %b, ptr %p\n ret void }"
    assembly = target_machine().emit_assembly(llvm.parse_assembly(probe))
    shapes = {"zmm": (16, 32), "ymm": (8, 16), "xmm": (4, 16)}
    return next((shape for name, shape in shapes.items() if name in assembly), (4, 32))


def generated(dim: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes `body(emitter, *values)` a function that kernels can call, for rows of `dim` floats.

    The body gets a pointer for each array and 64 bits for each integer, and emits the code.
    It may return a float.
    """

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def plain(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                wanted = types.float32 if isinstance(kind, types.Float) else types.int64
                return context.cast(builder, value, kind, wanted)

            values = cgutils.unpack_tuple(builder, args[0])
            return body(Emitter(builder, dim), *map(plain, signature.args[0], values)) or F32(0)

        def define(_: Any, *kinds: Any) -> Any:
            return types.float32(types.StarArgTuple(kinds)), emit

        return intrinsic(define)

    return decorate


def _integer(value: Any) -> Any:
    return I64(value) if isinstance(value, int) else value


class Emitter:
    """Vector arithmetic on rows, as LLVM instructions."""

    def __init__(self, builder: Any, dim: int) -> None:
        self.builder, self._dim = builder, dim
        self.lanes = vector_registers()[0]
        self.chunks = -(-dim // self.lanes)  # rows are padded with zeros
        self.zero = ir.Constant(ir.VectorType(F32, self.lanes), None)

    def item(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array, [_integer(index)], inbounds=True))

    def row(self, address: Any) -> Any:
        return self.builder.inttoptr(address, self.zero.type.as_pointer())

    def vectors(self, floats: Any, index: Any = 0, stride: int = 1) -> Any:
        """The row that starts at floats[index * stride]."""
        offset = self.builder.mul(_integer(index), I64(stride))
        return self.builder.bitcast(self.builder.gep(floats, [offset]), self.zero.type.as_pointer())

    def load(self, row: Any, chunk: Any = 0) -> Any:
        return self.builder.load(self.builder.gep(row, [_integer(chunk)], inbounds=True), align=4)

    def store(self, row: Any, chunk: Any, value: Any) -> None:
        self.builder.store(value, self.builder.gep(row, [_integer(chunk)], inbounds=True), align=4)

    def read(self, row: Any, chunk: Any) -> Any:
        """Like `load`, for a row of `dim` floats."""
        if not self._is_short(chunk):
            return self.load(row, chunk)
        half = self.builder.load(self._half_of(row, chunk), align=4)
        return self.shuffle(half, half.type(None), range(self.lanes))

    def write(self, row: Any, chunk: Any, value: Any) -> None:
        if not self._is_short(chunk):
            return self.store(row, chunk, value)
        half = self.shuffle(value, value, range(self.lanes // 2))
        self.builder.store(half, self._half_of(row, chunk), align=4)

    def _is_short(self, chunk: Any) -> bool:
        """Whether half of it is padding. Some CPUs take twice as long for 16 floats as for 8."""
        return self.lanes == 16 and isinstance(chunk, int) and self._dim <= 16 * chunk + 8

    def _half_of(self, row: Any, chunk: int) -> Any:
        half = ir.VectorType(F32, self.lanes // 2)
        return self.builder.bitcast(self.builder.gep(row, [I64(chunk)]), half.as_pointer())

    def plus(self, index: Any, offset: int) -> Any:
        return self.builder.add(_integer(index), I64(offset))

    def splat(self, value: Any) -> Any:
        return splat(self.builder, value, self.lanes)

    def constant(self, value: float) -> Any:
        return ir.Constant(self.zero.type, [float(value)] * self.lanes)

    def between(self, start: Any, stop: Any) -> Iterator[Any]:
        """A loop in the code: what Python's loop emits in its one round runs for each index."""
        with cgutils.for_range(self.builder, stop, _integer(start)) as loop:
            yield loop.index

    def groups(self, most: int, chunks: int | None = None) -> Iterator[list[Any]]:
        """A row's chunks, in even groups of at most as many as there are registers for."""
        chunks = chunks or self.chunks
        if (count := -(-chunks // most)) == 1:
            yield list(range(chunks))
            return
        size, longer = divmod(chunks, count)
        for first, times, length in (0, longer, size + 1), (longer, count - longer, size):
            for group in self.between(first, I64(first + times)) if times else ():
                start = self.plus(self.builder.mul(group, I64(length)), min(first, longer))
                yield [self.plus(start, i) for i in range(length)]

    def negated(self, value: Any, chunk: Any, dimensions: int) -> Any:
        """A chunk of a row whose first `dimensions` are negated."""
        if not dimensions:
            return value
        first = self.builder.mul(self.builder.trunc(_integer(chunk), I32), I32(self.lanes))
        limit = self.splat(self.builder.sub(I32(dimensions), first))
        below = self.builder.icmp_signed("<", ir.Constant(limit.type, [*range(self.lanes)]), limit)
        return self.builder.select(below, self.builder.fneg(value), value)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        return call(self.builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)

    def sums(self, count: int) -> list[Any]:
        """Variables that start at zero; LLVM keeps them in registers."""
        return [cgutils.alloca_once_value(self.builder, self.zero) for _ in range(count)]

    def add_product(self, total: Any, a: Any, b: Any) -> None:
        self.builder.store(self.fma(a, b, self.builder.load(total)), total)

    def shuffle(self, a: Any, b: Any, order: Any) -> Any:
        order = list(order)
        return self.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(order)), order))

    def totals(self, vectors: list[Any]) -> Any:
        """The sums of `lanes` vectors as one: each level adds lanes of two vectors at once."""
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
        return vectors[0]

    def transposed(self, vectors: list[Any]) -> list[Any]:
        """A square of `lanes` vectors: each level swaps the corners of smaller squares."""
        vectors, lanes, span = list(vectors), range(self.lanes), 1
        while span < self.lanes:
            upper = [i + self.lanes - span if i & span else i for i in lanes]
            for i in lanes:
                if not i & span:
                    a, b = vectors[i], vectors[i + span]
                    vectors[i] = self.shuffle(a, b, upper)
                    vectors[i + span] = self.shuffle(a, b, [lane + span for lane in upper])
            span *= 2
        return vectors

    def sigmoid(self, x: Any) -> Any:
        """(1 + tanh(x / 2)) / 2 by a Padé approximant: within 0.001, and exactly 0 or 1 far out."""
        builder, constant = self.builder, self.constant

        def clamp(value: Any, low: float, high: float) -> Any:
            for beyond, bound in ((">", constant(high)), ("<", constant(low))):
                value = builder.select(builder.fcmp_ordered(beyond, value, bound), bound, value)
            return value

        square = builder.fmul(x, x)
        above = self.fma(self.fma(square, constant(1), constant(420)), square, constant(15120))
        below = self.fma(self.fma(square, constant(60), constant(6720)), square, constant(60480))
        return clamp(self.fma(above, builder.fdiv(x, below), constant(0.5)), 0, 1)
