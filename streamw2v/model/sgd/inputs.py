"""A step's input vectors: rows, or stand-ins for them, whose changes the rows get afterwards.

A stand-in is CBOW's mean of a context, or an item's row with some dimensions negated.
"""

from collections.abc import Callable
from typing import Any

from numpy import uint64

from streamw2v.arrays import Float32s, Int32s
from streamw2v.model.layout import row_stride
from streamw2v.model.sgd.state import Kind, Step
from streamw2v.native.emitter import F32, Emitter, generated, vector_registers
from streamw2v.native.instructions import I64
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address


def _make_stand_ins(dim: int, negated: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Returns two functions of (stand-in, inputs, places, boosts, positions, first, last).

    `gather` sets the stand-in to the mean of the rows at positions[first:last], with its first
    dimensions `negated`. Once a step has moved it, `spread` moves each row as far, times its boost.
    """
    stride, most = row_stride(dim), vector_registers()[1] - 3

    def row_at(e: Emitter, inputs: Any, places: Any, position: Any) -> Any:
        return e.vectors(inputs, e.builder.sext(e.item(places, position), I64), stride)

    @generated(dim)
    def gather(
        e: Emitter,
        own: Any,
        inputs: Any,
        places: Any,
        _: Any,
        positions: Any,
        first: Any,
        last: Any,
    ) -> None:
        builder = e.builder
        share = e.splat(builder.fdiv(F32(1), builder.sitofp(builder.sub(last, first), F32)))
        for chunks in e.groups(most):
            sums = e.sums(len(chunks))
            for i in e.between(first, last):
                row = row_at(e, inputs, places, e.item(positions, i))
                for chunk, total in zip(chunks, sums, strict=True):
                    e.add_product(total, share, e.read(row, chunk))
            for chunk, total in zip(chunks, sums, strict=True):
                mean = e.negated(builder.load(total), chunk, negated)
                for copy in (own, e.plus(own, 4 * stride)):
                    e.write(e.row(copy), chunk, mean)

    @generated(dim)
    def spread(
        e: Emitter, own: Any, inputs: Any, places: Any, boosts: Any, positions: Any, first: Any,
        last: Any,
    ) -> None:  # fmt: skip
        builder, now, before = e.builder, e.row(own), e.row(e.plus(own, 4 * stride))
        for chunks in e.groups(most):
            moves = [builder.fsub(e.read(now, chunk), e.read(before, chunk)) for chunk in chunks]
            for i in e.between(first, last):
                position = e.item(positions, i)
                row, boost = row_at(e, inputs, places, position), e.item(boosts, position)
                unmarked = builder.fsub(F32(-1), boost)
                boost = builder.select(builder.fcmp_ordered("<", boost, F32(0)), unmarked, boost)
                for chunk, move in zip(chunks, moves, strict=True):
                    move = e.negated(move, chunk, negated)
                    e.write(row, chunk, e.fma(e.splat(boost), move, e.read(row, chunk)))

    return gather, spread


def make_input_finder(kind: Kind) -> tuple[Callable[..., None], Callable[..., None]]:
    cbow, directed, stride = kind.cbow, kind.directed, row_stride(kind.dim)
    gather, spread = _make_stand_ins(kind.dim, directed)

    @compiled
    def find_inputs(rows: Float32s, places: Int32s, boosts: Float32s, step: Step, n: int) -> None:
        for i in range(n):
            p, own = step.positions[i], address(step.stand_ins, 2 * i * stride)
            first, last = step.starts[uint64(i)], step.starts[uint64(i + 1)]
            step.inputs[i] = address(rows, places[uint64(p)] * stride)
            if cbow:
                gather(own, rows, places, boosts, step.partners, first, last)
                step.inputs[i], step.boosts[i] = own, 1
            elif directed:  # noqa: SIM102 (numba drops a branch only if its test is a constant)
                if step.partners[uint64(first)] < p:
                    gather(own, rows, places, boosts, step.positions, i, i + 1)
                    step.inputs[i], step.boosts[i] = own, 1

    @compiled
    def return_changes(
        rows: Float32s, places: Int32s, boosts: Float32s, step: Step, n: int
    ) -> None:
        for i in range(n):
            own, first, last = step.inputs[i], step.starts[uint64(i)], step.starts[uint64(i + 1)]
            if cbow:
                spread(own, rows, places, boosts, step.partners, first, last)
            elif step.partners[uint64(first)] < step.positions[i]:
                spread(own, rows, places, boosts, step.positions, i, i + 1)

    return find_inputs, return_changes
