"""Puts an object file into this process's memory, ready to be called.

LLVM can do that for any system, but loading LLVM takes 40 MB and 30 ms. On x86-64 Linux a kernel
needs only its sections copied and some absolute addresses filled in, which is done here.
"""

import ctypes
import mmap
import struct
from functools import cache
from typing import Any, NamedTuple

from streamw2v.arrays import C_LIBRARY

_ELF_64_LITTLE_ENDIAN, _X86_64 = b"\x7fELF\x02\x01", 62
_FILE_HEADER = struct.Struct("<18xH20xQ12xH")  # machine, place of the sections' headers, number
_SECTION, _SYMBOL, _RELOCATION = map(struct.Struct, ("<4xIQ8xQQII16x", "<I2xHQ8x", "<QIIq"))
_CONTENT, _SYMBOLS, _RELOCATIONS = 1, 2, 4  # kinds of section
_WRITABLE, _LOADED = 1, 2  # flags of a section
_ABSOLUTE_64 = 1  # the one kind of relocation in LLVM's large code model
_ALIGNMENT = 64  # of a section; no vector is wider

_mapped: list[mmap.mmap] = []  # for as long as the process lives


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    names: int  # of symbols: the section that spells them
    target: int  # of relocations: the section that they change


def link(code: bytes, symbol: str) -> int:
    """The address of the function `symbol`."""
    return link_directly(code, symbol) or link_with_llvm(code, symbol)


def link_directly(code: bytes, symbol: str) -> int | None:
    """None if the file needs more than is done here."""
    machine, headers, count = _FILE_HEADER.unpack_from(code)
    if not code.startswith(_ELF_64_LITTLE_ENDIAN) or machine != _X86_64:
        return None
    sections = [*map(_Section._make, _SECTION.iter_unpack(code[headers:][: count * _SECTION.size]))]
    contents = [code[section.offset :][: section.size] for section in sections]
    memory = mmap.mmap(-1, len(code) + count * _ALIGNMENT, flags=mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    starts = {}  # of each loaded section in `memory`
    for number, section in enumerate(sections):
        if section.kind == _CONTENT and section.flags & (_LOADED | _WRITABLE) == _LOADED:
            starts[number] = memory.tell()
            memory.write(contents[number] + bytes(-section.size % _ALIGNMENT))

    names, addresses = [], []
    table = next(number for number, section in enumerate(sections) if section.kind == _SYMBOLS)
    spellings = contents[sections[table].names]
    for at, home, offset in _SYMBOL.iter_unpack(contents[table]):
        names.append(name := spellings[at : spellings.index(0, at)].decode())
        own = base + starts[home] + offset if home in starts else None
        addresses.append(own if home else _library_function(name))

    for section, content in zip(sections, contents, strict=True):
        if section.kind == _RELOCATIONS and section.target in starts:
            for offset, kind, number, addend in _RELOCATION.iter_unpack(content):
                if kind != _ABSOLUTE_64 or (address := addresses[number]) is None:
                    return None
                struct.pack_into("<Q", memory, starts[section.target] + offset, address + addend)
    span = ctypes.c_void_p(base), ctypes.c_size_t(len(memory))
    if C_LIBRARY.mprotect(*span, mmap.PROT_READ | mmap.PROT_EXEC):
        return None
    _mapped.append(memory)
    return addresses[names.index(symbol)]


def link_with_llvm(code: bytes, symbol: str) -> int:
    import llvmlite.binding as llvm

    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(symbol))


def _library_function(name: str) -> int | None:
    """Such as `log` or `memset`."""
    if not (name and hasattr(C_LIBRARY, name)):
        return None
    return ctypes.cast(C_LIBRARY[name], ctypes.c_void_p).value


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    from streamw2v.native.target import target_machine

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
