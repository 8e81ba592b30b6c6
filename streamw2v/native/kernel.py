"""Decorators that make a typed Python function a kernel: machine code that runs without the GIL.

    @compiled
    def total(counts: Int64s) -> int: ...

Python and other kernels call it by its name. It takes ints, floats, C-contiguous arrays and
NamedTuples of those, returns an int or None, and cannot allocate, recurse or define functions.
numba is imported only when there is something to compile; see `loader`.
"""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, update_wrapper
from types import FunctionType
from typing import Any, cast


class Kernel:
    """A function that is compiled at its first call. With `constants`, it is a kernel's factory."""

    def __init__(
        self, function: Any, reorder_sums: bool = False, constants: Mapping[str, int] | None = None
    ) -> None:
        update_wrapper(self, function)
        self.function, self._reorder_sums, self._constants = function, reorder_sums, constants

    def __call__(self, *arguments: Any) -> int:
        return self._machine_code(arguments)

    @cached_property
    def _machine_code(self) -> Callable[[tuple[Any, ...]], int]:
        from streamw2v.native.loader import MachineCode

        def define() -> Any:
            kernel = self if self._constants is None else self.function(**self._constants)
            return kernel._numba_type_

        name = f"{self.function.__module__}.{self.function.__name__}"
        return MachineCode(name, self._constants, define)

    @cached_property
    def _numba_type_(self) -> Any:
        """numba asks for this when another kernel calls this one."""
        from streamw2v.native.lowering import KernelType

        return KernelType(self.function, self._reorder_sums)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, Kernel(function))


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, but sums may be reordered, which lets LLVM vectorize them."""
    return cast(Function, Kernel(function, reorder_sums=True))


def specialized[Function: Callable[..., Any]](
    factory: Callable[..., Function], **constants: int
) -> Function:
    """The kernel that `factory(**constants)` returns. The factory runs only to compile it."""
    return cast(Function, Kernel(factory, constants=constants))


def interpreted[Function: Callable[..., Any]](kernel: Function) -> Function:
    """The same source run by Python, with the kernels that it calls: slow, but ready at once."""
    return cast(Function, _interpreted(kernel))


@cache
def _interpreted(kernel: Any) -> Any:
    function = kernel.function
    called = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    plain = {name: _interpreted(k) for name, k in called.items() if isinstance(k, Kernel)}
    return FunctionType(function.__code__, function.__globals__ | plain)
