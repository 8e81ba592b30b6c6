"""The numbers that matrix products take: bytes with VNNI, 16-bit integers with AVX2, or float32.

An instruction multiplies four or two times as many integers as floats. A packed vector is always
handled as floats, each of whose lanes holds so many numbers.
"""

from functools import cache
from typing import Any

from llvmlite import ir

from streamw2v.native.emitter import Emitter, vector_registers
from streamw2v.native.instructions import I32, call
from streamw2v.native.target import target_cpu

SIGN_BITS = 0x80808080 - 2**32  # flipping them adds 128 to each byte, which makes it unsigned


@cache
def numbers_per_lane() -> int:
    features, lanes = target_cpu()[1].split(","), vector_registers()[0]
    if lanes == 16 and "+avx512vnni" in features:
        return 4
    return 2 if lanes == 8 and "+avx2" in features else 1


def needs_unsigned() -> bool:
    """VNNI takes one of its two factors so."""
    return numbers_per_lane() == 4


def _integers(e: Emitter, bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), 32 * e.lanes // bits)


def rounded(e: Emitter, chunks: list[Any], unsigned: bool) -> Any:
    """A chunk for each number in a lane. Each 16 bytes of the result have four from each chunk."""
    builder, (ints, shorts, bytes_) = e.builder, (_integers(e, bits) for bits in (32, 16, 8))
    if numbers_per_lane() == 2:
        whole = [call(builder, "llvm.x86.avx.cvt.ps2dq.256", ints, chunk) for chunk in chunks]
        return builder.bitcast(call(builder, "llvm.x86.avx2.packssdw", shorts, *whole), e.zero.type)
    everywhere, as_usual = ir.IntType(16)(-1), I32(4)
    name = "llvm.x86.avx512.mask.cvtps2dq.512"
    whole = [call(builder, name, ints, chunk, ints(None), everywhere, as_usual) for chunk in chunks]
    name = "llvm.x86.avx512.packssdw.512"
    halves = [call(builder, name, shorts, *whole[i : i + 2]) for i in (0, 2)]
    name = f"llvm.x86.avx512.pack{'us' if unsigned else 'ss'}wb.512"
    return builder.bitcast(call(builder, name, bytes_, *halves), e.zero.type)


def along(e: Emitter, row: Any) -> Any:
    """From `rounded`, a vector whose lanes hold neighbours, in order."""
    run = 4 // numbers_per_lane()  # lanes that a chunk has in each 16 bytes
    return e.shuffle(row, row, sorted(range(e.lanes), key=lambda lane: lane % 4 // run))


def across(e: Emitter, rows: list[Any]) -> list[Any]:
    """From `rounded` rows, a vector for each chunk, in whose every lane is a number of each row."""

    def zipped(a: Any, b: Any, bits: int) -> list[Any]:
        kind = _integers(e, bits)
        a, b = (e.builder.bitcast(vector, kind) for vector in (a, b))
        part = 128 // bits  # the CPU zips within each 16 bytes
        low = [i // part * part + i % part // 2 + i % 2 * kind.count for i in range(kind.count)]
        return [e.shuffle(a, b, [i + half * part // 2 for i in low]) for half in (0, 1)]

    pairs: Any = [rows]
    if numbers_per_lane() == 4:
        pairs = zip(*(zipped(rows[i], rows[i + 1], 8) for i in (0, 2)), strict=True)
    return [e.builder.bitcast(v, e.zero.type) for a, b in pairs for v in zipped(a, b, 16)]


def with_signs_flipped(e: Emitter, vector: Any) -> Any:
    flipped = e.builder.xor(e.builder.bitcast(vector, _integers(e, 32)), e.splat(I32(SIGN_BITS)))
    return e.builder.bitcast(flipped, e.zero.type)


def add_products(e: Emitter, total: Any, first: Any, second: Any) -> None:
    """Adds to each lane of a variable the products of the numbers in that lane of two vectors.

    The `first` is the one that may have to be unsigned.
    """
    if numbers_per_lane() == 1:
        return e.add_product(total, first, second)
    builder, ints = e.builder, _integers(e, 32)
    before = builder.bitcast(builder.load(total), ints)
    if numbers_per_lane() == 2:
        factors = (builder.bitcast(vector, _integers(e, 16)) for vector in (first, second))
        result = builder.add(before, call(builder, "llvm.x86.avx2.pmadd.wd", ints, *factors))
    else:  # every LLVM takes this signature; newer ones upgrade it
        factors = (builder.bitcast(vector, ints) for vector in (first, second))
        result = call(builder, "llvm.x86.avx512.vpdpbusd.512", ints, before, *factors)
    builder.store(builder.bitcast(result, e.zero.type), total)


def total_of(e: Emitter, total: Any, excess: Any) -> Any:
    """What `add_products` has added up, less another such sum, as floats."""
    sums, ints = e.builder.load(total), _integers(e, 32)
    if numbers_per_lane() == 1:
        return sums
    exact = e.builder.sub(*(e.builder.bitcast(vector, ints) for vector in (sums, excess)))
    return e.builder.sitofp(exact, e.zero.type)
