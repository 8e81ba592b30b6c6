"""The numbers that matrix products take: four bytes to a lane where the CPU has VNNI, or float32.

VNNI multiplies four times as many numbers in an instruction. Either way a packed vector is handled
as floats.
"""

from functools import cache
from typing import Any

from llvmlite import ir

from streamw2v.native.emitter import Emitter, vector_registers
from streamw2v.native.instructions import I32, call
from streamw2v.native.target import target_cpu

_BYTES, _SHORTS, _INTEGERS = (ir.VectorType(ir.IntType(bits), 512 // bits) for bits in (8, 16, 32))
SIGN_BITS = 0x80808080 - 2**32  # flipping them adds 128 to each byte, which makes it unsigned


@cache
def numbers_per_lane() -> int:
    return 4 if "+avx512vnni" in target_cpu()[1] and vector_registers()[0] == 16 else 1


def as_bytes(e: Emitter, chunks: list[Any], unsigned: bool) -> Any:
    """Rounds four chunks. Each 16 bytes of the result have four numbers from each chunk."""
    builder, everywhere, as_usual = e.builder, ir.IntType(16)(-1), I32(4)
    rounding = _INTEGERS(None), everywhere, as_usual
    name = "llvm.x86.avx512.mask.cvtps2dq.512"
    whole = [call(builder, name, _INTEGERS, chunk, *rounding) for chunk in chunks]
    name = "llvm.x86.avx512.packssdw.512"
    shorts = [call(builder, name, _SHORTS, *whole[i : i + 2]) for i in (0, 2)]
    name = f"llvm.x86.avx512.pack{'us' if unsigned else 'ss'}wb.512"
    return builder.bitcast(call(builder, name, _BYTES, *shorts), e.zero.type)


def along(e: Emitter, row: Any) -> Any:
    """From `as_bytes`, a vector whose lanes each hold four neighbours."""
    return e.shuffle(row, row, [lane % 4 * 4 + lane // 4 for lane in range(16)])


def across(e: Emitter, rows: list[Any]) -> list[Any]:
    """From `as_bytes` of four rows, a vector for each chunk: a lane has a number of each row."""

    def zipped(a: Any, b: Any, kind: Any) -> list[Any]:
        a, b = (e.builder.bitcast(vector, kind) for vector in (a, b))
        part = kind.count // 4  # the CPU zips within each 16 bytes
        low = [i // part * part + i % part // 2 + i % 2 * kind.count for i in range(kind.count)]
        return [e.shuffle(a, b, [i + half * part // 2 for i in low]) for half in (0, 1)]

    halves = zip(*(zipped(rows[i], rows[i + 1], _BYTES) for i in (0, 2)), strict=True)
    return [e.builder.bitcast(v, e.zero.type) for a, b in halves for v in zipped(a, b, _SHORTS)]


def with_signs_flipped(e: Emitter, vector: Any) -> Any:
    flipped = e.builder.xor(e.builder.bitcast(vector, _INTEGERS), e.splat(I32(SIGN_BITS)))
    return e.builder.bitcast(flipped, e.zero.type)


def add_products(e: Emitter, total: Any, unsigned: Any, signed: Any) -> None:
    """Adds to each lane of a variable the products of the numbers in that lane of two vectors."""
    if numbers_per_lane() == 1:
        return e.add_product(total, unsigned, signed)
    builder = e.builder
    # Every LLVM takes this signature; newer ones upgrade it.
    operands = (builder.bitcast(v, _INTEGERS) for v in (builder.load(total), unsigned, signed))
    result = call(builder, "llvm.x86.avx512.vpdpbusd.512", _INTEGERS, *operands)
    builder.store(builder.bitcast(result, e.zero.type), total)


def total_of(e: Emitter, total: Any, excess: Any) -> Any:
    """What `add_products` has added up, less another such sum, as floats."""
    sums = e.builder.load(total)
    if numbers_per_lane() == 1:
        return sums
    exact = e.builder.sub(*(e.builder.bitcast(vector, _INTEGERS) for vector in (sums, excess)))
    return e.builder.sitofp(exact, e.zero.type)
