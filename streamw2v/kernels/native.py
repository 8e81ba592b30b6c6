"""Calls kernels as cached machine code.

Importing numba takes a third as long as training on 20M tokens. So numba compiles each kernel
once, to an object file, and later runs load that file and call it through ctypes, without the GIL.
"""

import ctypes
import logging
import os
import re
import struct
import threading
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from xxhash import xxh3_128

log = logging.getLogger(__name__)

# numba's convention: status = entry(&result, &exception, arguments)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_loading = threading.Lock()


class Kernel:
    """The function `name` of the module `module` in this package.

    Arguments are ints, floats, C-contiguous arrays, and NamedTuples of those; their types must be
    the same in every call. The function returns an int, and cannot allocate. With `constants`,
    `name` is a factory that takes them and returns the function.
    """

    def __init__(self, module: str, name: str, **constants: int) -> None:
        self._module, self._name, self._constants = module, name, constants
        self._entries: dict[tuple[Any, ...], Callable[..., int]] = {}

    def __call__(self, *arguments: Any) -> int:
        words: list[int] = []
        kinds = _flatten(arguments, words)
        entry = self._entries.get(kinds) or self._load(kinds, arguments)
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        packed = struct.pack(f"{len(words)}q", *words)
        if entry(ctypes.byref(result), ctypes.byref(exception), packed):
            raise IndexError(f"kernel {self._module}.{self._name} went out of bounds")
        return result.value

    def _load(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[..., int]:
        identity = (self._name, self._constants, kinds, _sources(self._module), _platform())
        digest = xxh3_128(repr(identity).encode()).hexdigest()
        with _loading:
            if not _engine().get_function_address(symbol := f"kernel_{digest}"):
                path = _cache_folder() / f"{self._module}.{self._name}.{digest}"
                code = _read(path)
                if code is None:
                    _announce_compiling()
                    from streamw2v.kernels.compiler import object_code

                    code = object_code(self._module, self._name, self._constants, arguments, symbol)
                    _write(path, code)
                _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
                _engine().finalize_object()
            entry = self._entries[kinds] = _Entry(_engine().get_function_address(symbol))
        return entry


def _flatten(values: Iterable[Any], words: list[int]) -> tuple[Any, ...]:
    """Appends `values` as the 64-bit words that `compiler` unpacks, and returns their types."""
    kinds: list[Any] = []
    for value in values:
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise TypeError("kernels take contiguous arrays")
            words += (value.ctypes.data, *value.shape)
            kinds.append((value.dtype, value.ndim))
        elif isinstance(value, tuple):
            kinds.append((getattr(value, "_fields", None), _flatten(value, words)))
        elif isinstance(value, float):
            words += struct.unpack("q", struct.pack("d", value))
            kinds.append(float)
        else:
            words.append(value)
            kinds.append(int)
    return tuple(kinds)


@cache
def target_cpu() -> tuple[str, str]:
    """The CPU's name and features: this machine's, unless numba's variables name another."""
    named = os.environ.get("NUMBA_CPU_NAME")
    features = "" if named else llvm.get_host_cpu_features().flatten()
    return named or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = target_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


@cache
def _platform() -> tuple[Any, ...]:
    checks = os.environ.get("NUMBA_BOUNDSCHECK")
    return llvm.get_process_triple(), llvm.llvm_version_info, target_cpu(), checks


@cache
def _sources(module: str) -> str:
    """A digest of a module and of the kernel modules that it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_bytes()
    imported = re.findall(rb"^from streamw2v\.kernels\.(\w+) import", source, re.MULTILINE)
    return xxh3_128(source + "".join(_sources(i.decode()) for i in imported).encode()).hexdigest()


@cache
def _announce_compiling() -> None:
    log.info("Compiling for this CPU and these settings. It takes some seconds, and happens once.")


def _cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache")) / "streamw2v"  # noqa: PTH111


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, code = stored[:16], stored[16:]
    return code if xxh3_128(code).digest() == checksum else None  # a torn file is a miss


def _write(path: Path, code: bytes) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(xxh3_128(code).digest() + code)
    except OSError as error:
        _warn_uncached(path.parent, error.strerror)


@cache
def _warn_uncached(folder: Path, reason: str) -> None:
    log.warning(
        "Cannot write to %s (%s), so every run will compile; "
        "set NUMBA_CACHE_DIR to a writable folder.",
        folder,
        reason,
    )
