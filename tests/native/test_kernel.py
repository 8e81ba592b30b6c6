import ctypes
import math
import os
import platform
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba import types

from rigs import COMMAND
from streamw2v.arrays import Bytes, Float32s, Int32s, Int64s, UInt32s, UInt64s
from streamw2v.native import linker, simd
from streamw2v.native.compiler import object_code
from streamw2v.native.kernel import compiled, interpreted, reduction
from streamw2v.native.simd import bytes_at_most, choose, count_trailing_zeros, load_u64, mix
from tests.support.learning import topic_lines


class Scaled(NamedTuple):
    values: Int32s
    factor: int


@compiled
def total(scaled: Scaled, extra: Int64s) -> int:
    result = 0
    for value in scaled.values:
        result += value * scaled.factor
    return result + extra[0]


@compiled
def use_instructions(data: Bytes, offset: int, out: UInt64s) -> None:
    out[0], out[1] = load_u64(data, offset), bytes_at_most(data, offset, data[0])
    out[2], out[3] = count_trailing_zeros(out[1]), mix(out[0], out[1])
    out[4], out[5] = choose(offset % 2 == 0, 7, 9), simd.address(data, offset)


@compiled
def search_eight(values: UInt32s, start: int, wanted: int) -> int:
    found = simd.find_among_8(values, start, np.uint32(wanted))
    return 10 * found + simd.find_least_of_8(values, start)


@compiled
def shifted(value: int, by: int = 1) -> int:
    return value << by


@compiled
def shift_thrice(value: int) -> int:
    return shifted(shifted(shifted(1, 2), by=value))


@compiled
def last_item(table: Int64s) -> int:
    return table[-1, table.shape[1] - 1] if table.size else table.shape[1]


@compiled
def ordered_sum(values: Float32s) -> np.float32:
    result = np.float32(0)
    for i in range(len(values)):
        result += values[i]
    return result


reordered_sum = reduction(ordered_sum.function)


@compiled
def sum_both_ways(values: Float32s, out: Float32s) -> None:
    out[0], out[1] = ordered_sum(values), reordered_sum(values)


@compiled
def take_logs(values: Float32s) -> None:
    """It needs a constant and a function of the C library."""
    for i in range(len(values)):
        values[i] = 1.5 * math.log(values[i])


def test_a_kernel_is_called_like_a_function():
    assert total(Scaled(np.arange(4, dtype=np.int32), 10), np.array([5])) == 65


def test_a_called_kernel_is_compiled_once_for_all_constants_keywords_and_defaults():
    shift_thrice._numba_type_.get_call_type(None, [types.int64], {})  # whatever is cached on disk
    assert len(shifted._numba_type_.get_call_signatures()[0]) == 1
    assert shift_thrice(3) == 64


def test_a_kernel_sees_views_and_read_only_and_empty_arrays():
    table = np.arange(12).reshape(4, 3)
    assert last_item(table[1:3]) == 8
    assert last_item(np.frombuffer(table.tobytes(), np.int64).reshape(2, 6)) == 11
    assert last_item(table[:0]) == 3


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") == "1", reason="checks stop vectorization")
def test_only_a_reduction_sums_in_vector_lanes():
    values, sums = np.ones(1000, np.float32), np.zeros(2, np.float32)
    values[0] = 2**24  # adding 1 to it changes nothing
    sum_both_ways(values, sums)
    assert sums[0] == 2**24
    assert sums[1] > 2**24 + 500


def test_a_bounds_check_in_a_called_kernel_raises(tmp_path):
    (tmp_path / "program.py").write_text(
        "import numpy as np\n"
        "from streamw2v.arrays import Int64s\n"
        "from streamw2v.native.kernel import compiled\n"
        "@compiled\n"
        "def inner(items: Int64s, i: int) -> int: return items[i]\n"
        "@compiled\n"
        "def outer(items: Int64s, i: int) -> int: return inner(items, i)\n"
        "for i in 2, 3: print(outer(np.arange(3), i))\n"
    )
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, tmp_path / "program.py"], env=env, capture_output=True)
    assert done.stdout == b"2\n"
    assert b"IndexError: kernel __main__.outer" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((Scaled(np.zeros(4, np.int32)[::2], 1), np.array([5])), "contiguous"),
        ((Scaled(np.zeros(4, np.int64), 1), np.array([5])), "values in scaled of total"),
        ((Scaled(np.zeros(4, np.int32), 1.5), np.array([5])), "factor in scaled of total"),
        ((Scaled(np.zeros(4, np.int32), 1), np.array([5.0])), "extra of total"),
        ((np.array([5]), Scaled(np.zeros(4, np.int32), 1)), "scaled of total"),
        ((Scaled(np.zeros(4, np.int32), 1),), "missing"),
    ],
)
def test_a_kernel_refuses_arguments_that_its_signature_does_not_name(arguments, complaint):
    with pytest.raises(TypeError, match=complaint):
        total(*arguments)


def test_instructions_do_what_their_python_bodies_do():
    data = np.random.default_rng(0).integers(0, 256, 200, np.uint8)
    for offset in range(100):
        data[0] = offset**2 // 40
        fast, slow = np.zeros((2, 6), np.uint64)
        use_instructions(data, offset, fast)
        interpreted(use_instructions)(data, offset, slow)
        assert fast.tolist() == slow.tolist()


def test_a_disabled_compiler_is_named(cli, tmp_path):
    env = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    done = cli("train", stdin="a b c", env=env, status=1)
    assert done.stderr == "streamw2v: Training needs numba's compiler; unset NUMBA_DISABLE_JIT.\n"


def test_a_warm_run_imports_neither_numba_nor_llvm(cli, tmp_path):
    text = "\n".join(topic_lines(50))
    cli("train", stdin=text)
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--fresh"]
    done = subprocess.run(command, input=text, text=True, capture_output=True, cwd=tmp_path)
    assert done.returncode == 0
    assert " numpy\n" in done.stderr
    assert " numba\n" not in done.stderr
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        assert "llvmlite.binding" not in done.stderr


def test_llvm_links_what_cannot_be_linked_directly():
    values = np.arange(1, 40, dtype=np.float32)
    code = object_code(take_logs._numba_type_, (values,), "scaled")
    assert linker.link_directly(code.replace(b"\0log", b"\0l?g"), "scaled") is None
    for link in (linker.link, linker.link_with_llvm):
        logs, result = values.copy(), ctypes.c_int64()
        words = ctypes.c_int64(id(logs) + object.__basicsize__)
        ctypes.CFUNCTYPE(ctypes.c_int32)(link(code, "scaled"))(
            ctypes.byref(result), None, ctypes.byref(words)
        )
        np.testing.assert_allclose(logs, 1.5 * np.log(values), rtol=1e-6)


def test_a_damaged_or_unwritable_cache_only_costs_a_compilation(tmp_path):
    def run(cache):
        program = "import logging; logging.basicConfig(level='INFO')\n"
        program += "from streamw2v.text.splitter import split; print(split(b'a b').total)"
        env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True)
        assert done.stdout == b"2\n"
        return done.stderr.decode()

    assert "Compiling" in run(tmp_path)
    assert run(tmp_path) == ""
    (cached,) = (tmp_path / "streamw2v").iterdir()
    cached.write_bytes(cached.read_bytes()[:-9])
    assert "Compiling" in run(tmp_path)
    assert "NUMBA_CACHE_DIR" in run(cached)


def test_searching_eight_values_agrees_with_plain_python():
    values = np.random.default_rng(0).choice(np.array([0, 1, 7, 2**31, 2**32 - 1], np.uint32), 200)
    for start in range(len(values) - 7):
        for wanted in (1, 5, 2**32 - 1):
            assert search_eight(values, start, wanted) == search_eight.function(
                values, start, wanted
            )
