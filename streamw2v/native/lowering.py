"""Turns kernels into LLVM IR with numba's front end, and stops there.

`njit` would optimize and generate machine code for every function that a kernel calls, and again
for each constant argument. They all end up inlined, so `compiler` does both once, for the whole.
"""

import inspect
from typing import Any

import llvmlite.binding as llvm
from numba import config, typeof, types
from numba.core import codegen, compiler, cpu, typed_passes, untyped_passes
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from streamw2v.errors import Streamw2vError
from streamw2v.native.target import pass_builder

# Slow even where they find nothing, and kernels have nothing for them.
_UNUSED_PASSES = {
    untyped_passes.WithLifting,  # `with`
    untyped_passes.InlineClosureLikes,  # inner functions and comprehensions
    untyped_passes.LiteralPropagationSubPipelinePass,  # isinstance and hasattr
    typed_passes.NopythonRewrites,  # arithmetic on whole arrays
}


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A function's IR, linked with that of the functions it calls, but never made machine code."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)

    @property
    def module(self) -> Any:
        return self._final_module

    def _optimize_functions(self, module: Any) -> None:
        # numba's raw IR is mostly packing and unpacking; drop that before inlining copies it.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Typing:
    """numba's typing context, with a cache: numba tries every overload at every `a + b`."""

    def __init__(self) -> None:
        self._calls: dict[tuple[Any, ...], Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        call = function, tuple(args), tuple(dict(kws).items())
        if call not in self._calls:
            self._calls[call] = cpu_target.typing_context.resolve_function_type(function, args, kws)
        return self._calls[call]


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelType(types.Callable, types.Dummy):  # type: ignore[misc]
    """The type by which numba knows one kernel. Typing a call lowers the kernel."""

    def __init__(self, function: Any, reorder_sums: bool) -> None:
        if config.DISABLE_JIT:
            raise Streamw2vError("Training needs numba's compiler; unset NUMBA_DISABLE_JIT.")
        super().__init__(function.__qualname__)
        self.function, self._reorder_sums = function, reorder_sums
        self._signatures: dict[tuple[Any, ...], Any] = {}

    @property
    def key(self) -> Any:
        return self.function, self._reorder_sums

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        parameters = inspect.signature(self.function)
        given = parameters.bind(*args, **kws)
        given.apply_defaults()
        # One version serves all constants, which LLVM folds when it has inlined the call.
        kinds = tuple(
            types.unliteral(arg) if isinstance(arg, types.Type) else typeof(arg)
            for arg in given.arguments.values()
        )
        if kinds not in self._signatures:
            self._signatures[kinds] = self._lower(kinds).replace(pysig=parameters)
        return self._signatures[kinds]

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return list(self._signatures.values()), True

    def get_impl_key(self, signature: Any) -> Any:
        return self, signature.args

    def _lower(self, kinds: tuple[Any, ...]) -> Any:
        """Registers the IR for these argument types with numba, and returns its signature."""
        flags = compiler.Flags()
        # Nothing that would need numba's runtime or the interpreter.
        flags.nrt, flags.error_model = False, "numpy"
        flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.no_compile = flags.forceinline = True
        flags.fastmath = cpu.FastMathOptions(self._reorder_sums and {"reassoc", "contract"})
        target, library = cpu_target.target_context, Library(self.name)
        result = compiler.compile_extra(
            _typing, target, self.function, kinds, None, flags, {}, library, _Compiler
        )
        target.insert_user_function((self, kinds), result.fndesc, [library])
        return result.signature


_typing = _Typing()
register_model(KernelType)(models.OpaqueModel)
