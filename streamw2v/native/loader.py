"""Loads kernels as cached machine code, and calls them.

Importing numba takes as long as training on millions of tokens. So numba compiles each kernel
once, to an object file, and later runs link that file and call it through ctypes, without the GIL.
"""

import ctypes
import logging
import os
import re
import struct
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import llvmlite
from numpy import ndarray
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]
from xxhash import xxh3_128

from streamw2v.native.linker import link

log = logging.getLogger(__name__)

# numba's convention: status = entry(&result, &exception, arguments)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32)
_Results = ctypes.c_int64 * 1  # it gets one of the two
_OBJECT_HEADER = object.__basicsize__
_IMPORT = re.compile(r"from (streamw2v[\w.]*) import (.*)")
_CPU_LINE = re.compile(r"^(vendor_id|cpu family|model|flags)\s*: (.*)", re.MULTILINE)
_addresses: dict[str, int] = {}  # of the kernels that are loaded
_loading = threading.Lock()
os.register_at_fork(
    before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
)
may_compile = ContextVar("may_compile", default=True)  # false for callers that cannot wait


class NotCompiledError(Exception):
    """A kernel is not in the cache, and `may_compile` is false."""


class MachineCode:
    """One kernel's code, for each set of argument types that it is called with.

    `define()` gives the kernel's `lowering.KernelType`.
    """

    def __init__(
        self, name: str, constants: Mapping[str, int] | None, define: Callable[[], Any]
    ) -> None:
        self._name, self._constants, self._define = name, constants, define
        self._entries: dict[tuple[Any, ...], Callable[..., int]] = {}

    def __call__(self, arguments: tuple[Any, ...]) -> int:
        words: list[int] = []
        kinds = _flatten(arguments, words)
        entry = self._entries.get(kinds) or self._load(kinds, arguments)
        results = _Results()
        if entry(results, results, _packing(len(words))(*words)):
            raise IndexError(f"kernel {self._name} went out of bounds")
        result: int = results[0]
        return result

    def _load(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[..., int]:
        sources = _sources_digest(self._name.rpartition(".")[0])
        identity = (self._name, self._constants, kinds, sources, _platform())
        digest = xxh3_128(repr(identity).encode()).hexdigest()
        with _loading:
            if (symbol := f"kernel_{digest}") not in _addresses:
                path = _cache_folder() / f"{self._name.removeprefix('streamw2v.')}.{digest}"
                code = _read(path)
                if code is None:
                    if not may_compile.get():
                        raise NotCompiledError(self._name)
                    from streamw2v.native.compiler import object_code

                    kernel = self._define()
                    _announce_compiling()
                    code = object_code(kernel, arguments, symbol)
                    _write(path, code)
                _addresses[symbol] = link(code, symbol)
            entry = self._entries[kinds] = _Entry(_addresses[symbol])
        return entry


def _flatten(values: Iterable[Any], words: list[int]) -> tuple[Any, ...]:
    """Appends `values` as the 64-bit words that `compiler` unpacks, and returns their types."""
    kinds: list[Any] = []
    for value in values:
        if isinstance(value, ndarray):
            if not value.flags.c_contiguous:
                raise TypeError("kernels take contiguous arrays")
            # The kernel reads the address and shape from the array object; Python is slow at that.
            words.append(id(value) + _OBJECT_HEADER)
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
def _packing(words: int) -> Callable[..., bytes]:
    return struct.Struct(f"{words}q").pack


@cache
def _platform() -> tuple[Any, ...]:
    chosen = [os.environ.get(f"NUMBA_{n}") for n in ("CPU_NAME", "CPU_FEATURES", "BOUNDSCHECK")]
    return sys.platform, llvmlite.__version__, _host_cpu(), chosen


def _host_cpu() -> object:
    """Tells CPUs apart, without loading LLVM where Linux describes them."""
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        found = dict(_CPU_LINE.findall("".join(takewhile(str.strip, lines))))
        if "flags" in found:  # x86. Under an emulator, only numpy's list is the emulated CPU's.
            return found, __cpu_features__
    from streamw2v.native.target import target_cpu

    return target_cpu()


@cache
def _sources_digest(module: str) -> str:
    """Covers a module and all that it imports from the package, so that an edit is a cache miss."""
    found, pending = {}, [module]
    while pending:
        if (name := pending.pop()) not in found:
            found[name], imported = _source(name)
            pending += imported
    return xxh3_128(b"".join(found[name] for name in sorted(found))).hexdigest()


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's digest, and the modules that it imports."""
    root = Path(__file__).parents[2]
    loaded = getattr(sys.modules.get(module), "__file__", None)
    source = Path(loaded or root / f"{module.replace('.', '/')}.py").read_text("utf-8")
    imported = []
    for parent, names in _IMPORT.findall(source):
        if (root / parent.replace(".", "/")).is_dir():
            imported += [f"{parent}.{name.split()[0]}" for name in names.split(",")]
        else:
            imported.append(parent)
    return xxh3_128(source.encode()).digest(), imported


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
