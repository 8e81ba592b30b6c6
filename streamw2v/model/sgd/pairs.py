"""Trains inputs on their own targets: the true words, or the nodes above those in the tree.

Many pairs are scored before any row moves, so that no instruction waits for the one before.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numpy import float32, uint64

from streamw2v.arrays import Float32s, Int32s, Int64s
from streamw2v.model.layout import row_stride
from streamw2v.model.sgd.gradient import gradient, loss_from
from streamw2v.model.sgd.paths import ROOM, Paths
from streamw2v.model.sgd.prefetching import fetch_upcoming
from streamw2v.model.sgd.state import COPIED, PAIRS, Kind, Pairs, Step, Upcoming
from streamw2v.model.sgd.steps import at_rate
from streamw2v.native.emitter import Emitter, generated, vector_registers
from streamw2v.native.instructions import I32, I64
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address


def _target(e: Emitter, targets: Any, pair: Any) -> Any:
    return e.row(e.builder.and_(e.item(targets, pair), I64(~1)))


def _score(e: Emitter, input: Any, targets: Any, first: Any, last: Any, sums: Any) -> None:
    for chunks in e.groups(vector_registers()[1] - 3):
        xs = [e.read(e.row(input), chunk) for chunk in chunks]
        is_begun = e.builder.icmp_signed(">", e.plus(chunks[0], 0), I64(0))
        for pair in e.between(first, last):
            total = e.builder.select(is_begun, e.load(e.vectors(sums), pair), e.zero)
            for x, chunk in zip(xs, chunks, strict=True):
                total = e.fma(x, e.read(_target(e, targets, pair), chunk), total)
            e.store(e.vectors(sums), pair, total)


def _differentiate(
    e: Emitter, first: Any, sums: Any, targets: Any, offsets: Any, rate: Any, gradients: Any
) -> None:
    """For as many pairs as a vector has lanes."""
    builder = e.builder
    scores = e.totals([e.load(e.vectors(sums), e.plus(first, i)) for i in range(e.lanes)])
    wide = ir.VectorType(I64, e.lanes)
    tagged = builder.load(
        builder.bitcast(builder.gep(targets, [first]), wide.as_pointer()), align=8
    )
    bits = builder.and_(builder.trunc(tagged, ir.VectorType(I32, e.lanes)), e.splat(I32(1)))
    labels, shifts = builder.sitofp(bits, e.zero.type), e.load(e.vectors(offsets, first))
    e.store(e.vectors(gradients, first), 0, gradient(e, scores, shifts, labels, e.splat(rate)))


def _move(
    e: Emitter, input: Any, boost: Any, targets: Any, first: Any, last: Any, gradients: Any
) -> None:
    for chunks in e.groups((vector_registers()[1] - 2) // 2):
        xs, changes = [e.read(e.row(input), chunk) for chunk in chunks], e.sums(len(chunks))
        for pair in e.between(first, last):
            target, g = _target(e, targets, pair), e.splat(e.item(gradients, pair))
            for x, change, chunk in zip(xs, changes, chunks, strict=True):
                u = e.read(target, chunk)
                e.add_product(change, g, u)
                e.write(target, chunk, e.fma(g, x, u))
        for x, change, chunk in zip(xs, changes, chunks, strict=True):
            e.write(e.row(input), chunk, e.fma(e.splat(boost), e.builder.load(change), x))


@generated(1)
def _copy_path(e: Emitter, path: Any, depth: Any, targets: Any) -> None:
    """From one address to another, COPIED nodes at a time, so that its loop is predictable."""
    builder, piece = e.builder, ir.VectorType(I64, COPIED).as_pointer()
    for i in e.between(0, builder.udiv(e.plus(depth, COPIED - 1), I64(COPIED))):
        source, copy = (builder.gep(builder.inttoptr(at, piece), [i]) for at in (path, targets))
        builder.store(builder.load(source, align=8), copy, align=8)


def make_pair_learner(kind: Kind) -> Callable[..., None]:
    cbow, tree, negative, nce = kind.cbow, kind.tree, kind.negative, kind.nce
    for_rows = generated(kind.dim)
    score, differentiate, move = for_rows(_score), for_rows(_differentiate), for_rows(_move)
    lanes, stride = vector_registers()[0], row_stride(kind.dim)
    fetched = 4 if tree else 1  # upcoming rows beside each input

    @compiled
    def learn(
        inputs: Int64s, boosts: Float32s, pairs: Pairs, upcoming: Upcoming, first: int, last: int,
        rate: float32,
    ) -> None:  # fmt: skip
        for i in range(first, last):
            fetch_upcoming(upcoming, (fetched + i % 2) // 2, stride)
            start, end = pairs.starts[uint64(i)], pairs.starts[uint64(i + 1)]
            score(inputs[uint64(i)], pairs.targets, start, end, pairs.sums)
        for pair in range(0, pairs.starts[last], lanes):
            differentiate(pair, pairs.sums, pairs.targets, pairs.offsets, rate, pairs.gradients)
        for i in range(first, last):
            fetch_upcoming(upcoming, fetched, stride)
            start, end = pairs.starts[uint64(i)], pairs.starts[uint64(i + 1)]
            move(inputs[uint64(i)], boosts[uint64(i)], pairs.targets, start, end, pairs.gradients)

    @compiled
    def learn_own_targets(
        outputs: Float32s, log_odds: Float32s, paths: Paths, to_path: int, places: Int32s,
        step: Step, pairs: Pairs, upcoming: Upcoming, n: int, measured: int, rate: float32,
    ) -> None:  # fmt: skip
        """A position plus `to_path` is its path. Inputs below `measured` add to the loss."""
        enough = at_rate(PAIRS, rate) if tree else PAIRS  # all paths meet at the root
        first = count = pairs.starts[0] = 0
        for i in range(n):
            for k in range(i if cbow else step.starts[i], i + 1 if cbow else step.starts[i + 1]):
                p = step.positions[uint64(k)] if cbow else step.partners[uint64(k)]
                if negative:
                    place = places[uint64(p)]
                    pairs.targets[uint64(count)] = address(outputs, place * stride) + 1
                    if nce:
                        pairs.offsets[uint64(count)] = log_odds[uint64(place)]
                    count += 1
                if tree:
                    path = p + to_path
                    for _ in range(2):
                        depth, own = paths.depths[uint64(path)], address(paths.nodes, path * ROOM)
                        _copy_path(own, depth, address(pairs.targets, count))
                        count, path = count + depth, paths.uppers[uint64(path)]
            pairs.starts[i + 1] = count
            if count >= enough or i + 1 == n:
                learn(step.inputs, step.boosts, pairs, upcoming, first, i + 1, rate)
                if measured > first:
                    gradients = pairs.gradients[: pairs.starts[min(measured, i + 1)]]
                    step.loss[0] += loss_from(gradients, 1, rate)
                first, count, pairs.starts[i + 1] = i + 1, 0, 0

    return learn_own_targets
