"""Small matrix products of rows that lie anywhere: packing them, and a tile of the result.

Where they are packed as integers, all rows of a matrix share a unit, which is what a 1 stands for.
Only the product's factors are rounded so; the rows that it changes stay float32.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from llvmlite import ir
from numba.core import cgutils

from streamw2v.model.sgd.state import INPUTS, TILE
from streamw2v.native import packing
from streamw2v.native.emitter import F32, Emitter, generated, vector_registers
from streamw2v.native.instructions import I32, I64, call
from streamw2v.native.packing import numbers_per_lane

LEAST_UNIT = 1e-12  # for rows of zeros
SIZE_BITS = I32(2**31 - 1)  # of a float: all but its sign
DITHER = [i * 39 % 64 / 64 - 0.49 for i in range(64)]  # for a tile's rows and lanes, spread evenly


def packed_width(dim: int) -> int:
    """Lanes from one row to the next in `Packed.along`."""
    lanes = vector_registers()[0]
    return -(-dim // (lanes * numbers_per_lane())) * lanes


def unit_of(e: Emitter, addresses: Any, count: Any) -> Any:
    """The unit in which these rows just fit signed bytes."""
    if numbers_per_lane() == 1:
        return F32(1)
    builder, bits = e.builder, ir.VectorType(I32, e.lanes)  # which order sizes as floats do
    largest, larger = cgutils.alloca_once_value(builder, bits(None)), f"llvm.smax.v{e.lanes}i32"
    for i in e.between(0, count):
        for chunks in e.groups(8):
            most = bits(None)
            for chunk in chunks:
                value = builder.bitcast(e.read(e.row(e.item(addresses, i)), chunk), bits)
                most = call(builder, larger, bits, most, builder.and_(value, e.splat(SIZE_BITS)))
            builder.store(call(builder, larger, bits, most, builder.load(largest)), largest)
    top = call(builder, f"llvm.vector.reduce.smax.v{e.lanes}i32", I32, builder.load(largest))
    return builder.fadd(builder.fdiv(builder.bitcast(top, F32), F32(127)), F32(LEAST_UNIT))


def make_packer(dim: int, kind: Literal["inputs", "targets", "gradients"]) -> Callable[..., Any]:
    """Returns pack(addresses, count, unit, along, across), for a multiple of TILE rows.

    VNNI wants one factor unsigned. Gradients all have one sign, and targets get 128 added.
    """
    width, size = packed_width(dim), numbers_per_lane()
    is_flipped = kind == "targets" and packing.needs_unsigned()

    def rounded(e: Emitter, row: Any, chunks: list[Any], scale: Any, number: int) -> Any:
        shift = e.zero
        if kind == "gradients":  # dithered, or the many small ones would all be rounded to 0
            shift = ir.Constant(shift.type, DITHER[number::TILE][: e.lanes])
        scaled = [e.fma(e.read(row, chunk), scale, shift) for chunk in chunks]
        return packing.rounded(e, scaled + [e.zero] * (size - len(chunks)), kind == "gradients")

    @generated(dim)
    def pack(e: Emitter, addresses: Any, count: Any, unit: Any, along: Any, across: Any) -> None:
        scale = e.splat(e.builder.fdiv(F32(1), unit))
        for tile in e.between(0, e.builder.udiv(count, I64(TILE))):
            first = e.builder.mul(tile, I64(TILE))
            rows = [e.row(e.item(addresses, e.plus(first, i))) for i in range(TILE)]
            copies = [e.vectors(along, e.plus(first, i), width) for i in range(TILE)]
            for vector, chunks in _lanefuls(e):
                if size == 1:
                    for row, copy in zip(rows, copies, strict=True):
                        e.store(copy, vector, e.load(row, vector))
                    continue
                packed = [rounded(e, row, chunks, scale, i) for i, row in enumerate(rows)]
                for copy, value in zip(copies, packed, strict=True):
                    value = packing.with_signs_flipped(e, value) if is_flipped else value
                    e.store(copy, vector, packing.along(e, value))
                for i in range(0, TILE, size):
                    depth = e.plus(e.builder.mul(tile, I64(TILE // size)), i // size)
                    values = packing.across(e, packed[i : i + size])
                    for chunk, value in zip(chunks, values, strict=False):
                        e.store(e.vectors(across, depth, e.chunks * e.lanes), chunk, value)

    return pack


def _lanefuls(e: Emitter) -> Iterator[tuple[Any, list[Any]]]:
    """Each vector of a packed row, with the chunks that go into it."""
    size = numbers_per_lane()
    whole, rest = divmod(e.chunks, size)
    for vector in e.between(0, I64(whole)):
        yield vector, [e.plus(e.builder.mul(vector, I64(size)), i) for i in range(size)]
    if rest:
        yield I64(whole), [whole * size + i for i in range(rest)]


def transpose(e: Emitter, first: Any, along: Any, columns: Any, excesses: Any) -> None:
    """For as many inputs as a vector has lanes. `excesses` get what a row of 128s would score."""
    width, (excess,) = packed_width(e.chunks * e.lanes), e.sums(1)
    rows, columns = e.vectors(along, first, width), e.builder.gep(columns, [first])
    for square in e.between(0, I64(width // e.lanes)):
        given = [e.load(rows, e.plus(square, i * width // e.lanes)) for i in range(e.lanes)]
        for i, column in enumerate(e.transposed(given)):
            e.store(e.vectors(columns, square, e.lanes * INPUTS), i * INPUTS // e.lanes, column)
            if packing.needs_unsigned():
                packing.add_products(e, excess, packing.with_signs_flipped(e, e.zero), column)
    e.store(e.vectors(excesses, first), 0, e.builder.load(excess))


def product(
    e: Emitter, left: Any, strides: tuple[int, int], rows: int, right: Any, width: int, depth: Any,
    excesses: Any = None,
) -> Iterator[tuple[Any, list[Any]]]:  # fmt: skip
    """Some rows of a product of packed matrices, summed in registers: each chunk, for all rows.

    left[row * strides[0] + d * strides[1]] meets row d of `right`, which has `width` chunks.
    """
    for chunks in e.groups((vector_registers()[1] - 2 - rows) // rows, width):
        sums = [e.sums(len(chunks)) for _ in range(rows)]
        for d in e.between(0, depth):
            column = e.builder.gep(left, [e.builder.mul(d, I64(strides[1]))])
            factors = [e.splat(e.item(column, row * strides[0])) for row in range(rows)]
            for i, chunk in enumerate(chunks):
                vector = e.load(e.vectors(right, d, width * e.lanes), chunk)
                for factor, own in zip(factors, sums, strict=True):
                    packing.add_products(e, own[i], factor, vector)
        for i, chunk in enumerate(chunks):
            excess = e.zero if excesses is None else e.load(e.vectors(excesses), chunk)
            yield chunk, [packing.total_of(e, own[i], excess) for own in sums]
