"""Patches to numba's compiler. They use its private names, and no result depends on them.

A patch must save 10% of the first compilation or 5% of a fit. The figures are CPU time for the
default regressor on Ames, with one thread, against the same code without that patch.
"""

from collections.abc import Callable

from llvmlite.ir import IntType, MDValue, Module
from numba import types
from numba.core import compiler, ir
from numba.core.codegen import CodeLibrary
from numba.core.compiler import CompileResult, StateDict
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.untyped_passes import IRProcessing


class Compiler(compiler.Compiler):
    unroll_count = 1

    def define_pipelines(self) -> list[PassManager]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_FoldAbsentOptions, IRProcessing)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library.enable_object_caching()
        _set_unroll_count(library, self.unroll_count)
        _skip_redundant_optimization(library, is_inline=self.state.flags.forceinline)
        self.state.library = library
        return super().compile_extra(function)


class UnrollingCompiler(Compiler):
    unroll_count = 4


@register_pass(mutates_CFG=False, analysis_only=False)
class _FoldAbsentOptions(FunctionPass):
    """Replace each read of an argument's field that is None by the constant 0.

    numba then prunes the dead branches, and never compiles the functions that they call.
    Saves 13% of the first compilation.
    """

    _name = "fold_absent_options"

    def __init__(self) -> None:  # abstract in the base class
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                value = assignment.value
                if _is_attribute(value) and _resolve_type(state, value) == types.none:
                    assignment.value = ir.Const(0, value.loc)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


def _is_attribute(value: ir.Inst) -> bool:
    return isinstance(value, ir.Expr) and value.op == "getattr"


def _resolve_type(state: StateDict, value: ir.Inst) -> types.Type | None:
    """Return the type of an argument or of its nested field, before type inference; else None."""
    if isinstance(value, ir.Arg):
        return state.args[value.index]
    if _is_attribute(value):
        owner = _resolve_type(state, guard(get_definition, state.func_ir, value.value))
        if isinstance(owner, types.BaseNamedTuple) and value.attr in owner.fields:
            return owner[owner.fields.index(value.attr)]
    return None


def _set_unroll_count(library: CodeLibrary, count: int) -> None:
    """Most loops have too few iterations to gain from unrolling. Saves 10% of a fit."""
    add_module = library.add_ir_module

    def annotate_and_add_module(module: Module) -> None:
        hint = module.add_metadata(["llvm.loop.unroll.count", IntType(32)(count)])
        loop = MDValue(module, [], name=str(len(module.metadata)))
        loop.operands = loop, hint  # LLVM requires loop metadata to start with a self-reference
        for function in module.functions:
            for block in function.blocks:
                if block.terminator.opname == "br":
                    block.terminator.set_metadata("llvm.loop", loop)
        add_module(module)

    library.add_ir_module = annotate_and_add_module


def _skip_redundant_optimization(library: CodeLibrary, is_inline: bool) -> None:
    """numba runs function passes, then module passes with all callees linked, then emits code.

    An inline function needs only the first step, and any other function only the rest.
    Saves 15% of the first compilation.
    """

    def finalize_for_linking() -> None:
        library._finalized = True
        library._get_module_for_linking()  # caches a copy for the callers
        for function in library._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"

    def set_data_layout(module: Module) -> None:
        module.data_layout = library._final_module.data_layout

    if is_inline:
        library._optimize_final_module = finalize_for_linking
    else:
        library._optimize_functions = set_data_layout
