"""Compiles a kernel with numba, to an object file that runs without numba."""

import inspect
from collections.abc import Callable, Iterator
from itertools import count
from typing import Annotated, Any, cast, get_args, get_origin, get_type_hints

import llvmlite.binding as llvm
import numpy as np
from numba import config, from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.np.arrayobj import populate_array

from streamw2v.errors import Streamw2vError
from streamw2v.native.target import target_machine

# Nothing that would need numba's runtime or the interpreter.
_STANDALONE = {
    "_nrt": False,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


def dispatcher(function: Callable[..., Any], reorder_sums: bool = False) -> Any:
    if config.DISABLE_JIT:
        raise Streamw2vError("Training needs numba's compiler; unset NUMBA_DISABLE_JIT.")
    return njit(fastmath=reorder_sums and {"reassoc", "contract"}, **_STANDALONE)(function)


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`, typed."""
    return cast(Callable[..., Any], numba_intrinsic(define))


def object_code(function: Any, kernel: Any, arguments: tuple[Any, ...], symbol: str) -> bytes:
    """Machine code in which `symbol` unpacks values like `arguments` and calls the kernel."""
    hints = get_type_hints(function, include_extras=True)
    for name, value in inspect.signature(function).bind(*arguments).arguments.items():
        _check(f"{name} of {function.__name__}", value, hints[name])
    kinds = _type_of(arguments)

    @intrinsic
    def unpack(_: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            loads = (builder.load(cgutils.gep_inbounds(builder, args[0], i)) for i in count())
            return _unpack(context, builder, kinds, loads)

        return kinds(words), emit

    def with_result(words: Any) -> Any:
        return kernel(*unpack(words))

    def without_result(words: Any) -> int:
        kernel(*unpack(words))
        return 0

    entry = dispatcher(without_result if hints["return"] is type(None) else with_result)
    entry.compile(types.int64(types.CPointer(types.int64)))
    (result,) = entry.overloads.values()
    code = llvm.parse_assembly(result.library.get_llvm_str())
    code.get_function(result.fndesc.llvm_func_name).name = symbol
    return bytes(target_machine().emit_object(code))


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
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    item_size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [context.get_constant(types.intp, item_size)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    return populate_array(array, data, shape, strides, strides[-1], meminfo=None)._getvalue()
