"""The CPU that kernels are compiled for, and LLVM's settings for it."""

import os
from functools import cache
from typing import Any

import llvmlite.binding as llvm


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


def pass_builder() -> Any:
    """LLVM's optimizer, with numba's default settings."""
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    return llvm.create_pass_builder(target_machine(), options)
