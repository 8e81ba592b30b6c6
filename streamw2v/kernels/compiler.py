"""Turns a kernel into an object file that runs without numba."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from itertools import count
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numpy as np
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.np.arrayobj import populate_array

from streamw2v.kernels.native import target_machine

Function = TypeVar("Function", bound=Callable[..., Any])


# Nothing that would need numba's runtime or the interpreter.
_STANDALONE = {
    "_nrt": False,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


def compiled(function: Function) -> Function:
    """numba's `njit`, for kernels."""
    return cast(Function, njit(**_STANDALONE)(function))


def reduction(function: Function) -> Function:
    """Like `compiled`, but sums may be reordered, which lets LLVM vectorize them."""
    return cast(Function, njit(fastmath={"reassoc", "contract"}, **_STANDALONE)(function))


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`, typed."""
    return cast(Callable[..., Any], numba_intrinsic(define))


def object_code(
    module: str, name: str, constants: Mapping[str, int], arguments: tuple[Any, ...], symbol: str
) -> bytes:
    """Machine code in which `symbol` unpacks values like `arguments` and calls the kernel."""
    kernel = getattr(import_module(f"streamw2v.kernels.{module}"), name)
    if constants:
        kernel = kernel(**constants)
    kinds = _type_of(arguments)

    @intrinsic
    def unpack(_: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            loads = (builder.load(cgutils.gep_inbounds(builder, args[0], i)) for i in count())
            return _unpack(context, builder, kinds, loads)

        return kinds(words), emit

    entry: Any = compiled(lambda words: kernel(*unpack(words)))
    entry.compile(types.int64(types.CPointer(types.int64)))
    (result,) = entry.overloads.values()
    code = llvm.parse_assembly(result.library.get_llvm_str())
    code.get_function(result.fndesc.llvm_func_name).name = symbol
    return bytes(target_machine().emit_object(code))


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
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    item_size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [context.get_constant(types.intp, item_size)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    return populate_array(array, data, shape, strides, strides[-1], meminfo=None)._getvalue()
