"""The functions of `simd` as LLVM instructions, which it lowers to whatever the CPU has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from streamw2v.native.compiler import intrinsic

I8, I32, I64, I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(empty, value, I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(I32, lanes), None))


def _item(context: Any, builder: Any, signature: Any, args: Any, kind: Any, span: int = 0) -> Any:
    """A pointer to array[index] as `kind`. Under NUMBA_BOUNDSCHECK, `span` items must exist."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if span and context.enable_boundscheck:
        for index in (args[1], builder.add(args[1], I64(span - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [args[1]]), kind.as_pointer())


@intrinsic
def load_u64(_: Any, data: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_item(context, builder, signature, args, I64, 8), align=1)

    return types.uint64(data, types.int64), emit


@intrinsic
def bytes_at_most(_: Any, data: Any, offset: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = _item(context, builder, signature, args, ir.VectorType(I8, 64), 64)
        low = builder.icmp_unsigned("<=", builder.load(at, align=1), splat(builder, args[2], 64))
        return builder.bitcast(low, I64)

    return types.uint64(data, types.int64, types.uint8), emit


@intrinsic
def copy_64(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, second = (
            _item(context, builder, types.void(kind), args[k:], ir.VectorType(I8, 64), 64)
            for k, kind in ((0, source), (2, target))
        )
        builder.store(builder.load(first, align=1), second, align=1)

    return types.void(source, types.int64, target, types.int64), emit


def _eight(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_item(context, builder, signature, args, ir.VectorType(I32, 8), 8), align=4)


def _first_equal(builder: Any, values: Any, wanted: Any) -> Any:
    bits = builder.bitcast(builder.icmp_unsigned("==", values, splat(builder, wanted, 8)), I8)
    return builder.zext(builder.cttz(bits, cgutils.false_bit), I64)


@intrinsic
def find_among_8(_: Any, values: Any, start: Any, wanted: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _first_equal(builder, _eight(context, builder, signature, args), args[2])

    return types.int64(values, types.int64, types.uint32), emit


@intrinsic
def find_least_of_8(_: Any, values: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        own = _eight(context, builder, signature, args)
        return _first_equal(builder, own, call(builder, "llvm.vector.reduce.umin.v8i32", I32, own))

    return types.int64(values, types.int64), emit


@intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


@intrinsic
def choose(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def mix(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(*(builder.zext(arg, I128) for arg in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, I128(64))), I64)

    return types.uint64(types.uint64, types.uint64), emit


def _prefetch(builder: Any, pointer: Any, for_writing: bool = True) -> None:
    into_nearest_cache, as_data = I32(3), I32(1)
    hints = I32(int(for_writing)), into_nearest_cache, as_data
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)


@intrinsic
def prefetch_at(_: Any, location: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _prefetch(builder, builder.inttoptr(args[0], I8.as_pointer()))

    return types.void(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _prefetch(builder, _item(context, builder, signature, args, I8))

    return types.void(array, types.int64), emit


@intrinsic
def prefetch_to_read(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _prefetch(builder, _item(context, builder, signature, args, I8), for_writing=False)

    return types.void(array, types.int64), emit


@intrinsic
def address(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(_item(context, builder, signature, args, I8, 1), I64)

    return types.int64(array, types.int64), emit


def numba_type(name: str) -> Any:
    """The type by which numba knows the intrinsic of that name."""
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(globals()[name])
