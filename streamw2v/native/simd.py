"""Single CPU instructions that numba has no name for.

In a kernel, a call becomes the instruction that `instructions` defines under the same name. The
bodies here say what each one does, and are what runs in plain Python.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

from numpy import uint64

from streamw2v.arrays import Array, Bytes, UInt32s
from streamw2v.native.kernel import Kernel


class _Instruction(Kernel):
    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    @cached_property
    def _numba_type_(self) -> Any:
        from streamw2v.native.instructions import numba_type

        return numba_type(self.function.__name__)


def _instruction[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, _Instruction(function))


@_instruction
def load_u64(data: Bytes, offset: int) -> Any:
    """The eight bytes at data[offset], little-endian."""
    return uint64(int.from_bytes(data[offset : offset + 8], "little"))


@_instruction
def bytes_at_most(data: Bytes, offset: int, limit: int) -> Any:
    """Bit i is set where data[offset + i] <= limit, for 64 bytes."""
    return uint64(sum(1 << i for i in range(64) if data[offset + i] <= limit))


@_instruction
def copy_64(source: Bytes, start: int, target: Bytes, at: int) -> None:
    """LLVM would unroll a loop of 64 bytes before it could vectorize it."""
    target[at : at + 64] = source[start : start + 64]


@_instruction
def find_among_8(values: UInt32s, start: Any, wanted: Any) -> int:
    """Which of the eight values from `start` on is the first to equal `wanted`, or 8."""
    return [*values[start : start + 8], wanted].index(wanted)


@_instruction
def find_least_of_8(values: UInt32s, start: Any) -> int:
    return int(values[start : start + 8].argmin())


@_instruction
def count_trailing_zeros(bits: Any) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


@_instruction
def choose(condition: Any, yes: Any, no: Any) -> Any:
    """Picks an integer with no branch, for a condition that the CPU cannot predict."""
    return yes if condition else no


@_instruction
def mix(a: Any, b: Any) -> Any:
    """The two halves of the 128-bit product, xored: the core of the hash and the generator."""
    high, low = divmod(int(a) * int(b), 2**64)
    return uint64(high ^ low)


@_instruction
def address(array: Array, index: Any) -> int:
    """Where array.flat[index] is in memory."""
    return int(array.ctypes.data + index * array.itemsize)


@_instruction
def prefetch(array: Array, index: Any) -> None:
    """Starts loading the cache line of array.flat[index]. It is a hint, so any index is safe."""


@_instruction
def prefetch_to_read(array: Array, index: Any) -> None:
    """Like `prefetch`, but other cores keep their copies."""


@_instruction
def prefetch_at(location: int) -> None:
    """Like `prefetch`, for an address."""
