"""Compiles a kernel with numba, to an object file that runs without numba."""

import inspect
from collections.abc import Callable, Iterator
from itertools import count
from typing import Annotated, Any, cast, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic as numba_intrinsic
from numba.np.arrayobj import populate_array

from streamw2v.native.lowering import KernelType, Library
from streamw2v.native.target import pass_builder, target_machine


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`, typed."""
    return cast(Callable[..., Any], numba_intrinsic(define))


def object_code(kernel: KernelType, arguments: tuple[Any, ...], symbol: str) -> bytes:
    """Machine code in which `symbol` unpacks values like `arguments` and calls the kernel."""
    function = kernel.function
    hints = get_type_hints(function, include_extras=True)
    for name, value in inspect.signature(function).bind(*arguments).arguments.items():
        _check(f"{name} of {function.__name__}", value, hints[name])
    with global_compiler_lock:
        code = _entry(kernel, [_type_of(value) for value in arguments], symbol)
        optimizer = pass_builder()
        optimizer.getModulePassManager().run(code, optimizer)
        return bytes(target_machine().emit_object(code))


def _entry(kernel: KernelType, kinds: list[Any], symbol: str) -> Any:
    """An LLVM module with the function `symbol` and all that it calls."""
    signature = kernel.get_call_type(cpu_target.typing_context, kinds, {})
    context, library = cpu_target.target_context.subtarget(enable_nrt=False), Library(symbol)
    module = library.create_ir_module(symbol)
    entry_type = context.call_conv.get_function_type(types.int64, [types.CPointer(types.int64)])
    entry = ir.Function(module, entry_type, symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    words = (builder.load(cgutils.gep_inbounds(builder, entry.args[-1], i)) for i in count())
    values = [_unpack(context, builder, kind, words) for kind in kinds]
    with context.push_code_library(library):
        result = context.get_function(kernel, signature)(builder, values)
    if signature.return_type == types.none:
        result = context.get_constant(types.int64, 0)
    else:
        result = context.cast(builder, result, signature.return_type, types.int64)
    context.call_conv.return_value(builder, result)
    library.add_ir_module(module)
    library.finalize()
    return library.module


def _check(name: str, value: Any, hint: Any) -> None:
    """Machine code trusts its arguments, so a wrong one is refused here, before there is any."""
    if get_origin(hint) is Annotated:
        fits = isinstance(value, np.ndarray) and value.dtype == get_args(hint)[1]
    else:
        accepted = {int: int | np.integer, float: float | int}.get(hint, get_origin(hint) or hint)
        fits = isinstance(value, accepted)
    if not fits:
        raise TypeError(f"{name} must be {hint}, not {getattr(value, 'dtype', type(value))}")
    if isinstance(value, tuple):
        for field, field_hint in get_type_hints(hint, include_extras=True).items():
            _check(f"{field} in {name}", getattr(value, field), field_hint)


def _type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return types.Array(from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(item) for item in value], type(value))
    return types.float64 if isinstance(value, float) else types.int64


def _unpack(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = [_unpack(context, builder, item, words) for item in kind]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    # The word points to the fields of numpy's PyArrayObject: data, nd, dimensions.
    layout = ir.LiteralStructType([array.data.type, cgutils.int32_t, cgutils.intp_t.as_pointer()])
    fields = builder.load(builder.inttoptr(next(words), layout.as_pointer()))
    data, _, dimensions = cgutils.unpack_tuple(builder, fields)
    shape = [builder.load(cgutils.gep_inbounds(builder, dimensions, i)) for i in range(kind.ndim)]
    item_size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [context.get_constant(types.intp, item_size)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    return populate_array(array, data, shape, strides, strides[-1], meminfo=None)._getvalue()
