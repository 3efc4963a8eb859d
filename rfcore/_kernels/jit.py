"""The decorators that compile a function, and a notice for the user during compilation."""

from collections.abc import Callable
from contextlib import suppress

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

from .cache import SpecializationCache
from .compiler import Compiler, UnrollingCompiler

type ShowNotice = Callable[[str], Callable[[], object]]  # returns a function that erases the text

# Without numba's runtime (NRT), code has no reference counting overhead, and cannot allocate.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": Compiler,
}


def jit_entry_point(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no writable cache directory
        dispatcher._cache = SpecializationCache(function)
    return dispatcher


def jit_inline(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that is inlined into its compiled callers."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def jit_unrolled(function: Callable[..., object]) -> Dispatcher:
    """Like `jit_inline`, for long loops of a few instructions, which are unrolled."""
    options = _OPTIONS | {"pipeline_class": UnrollingCompiler}
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **options)


def jit_allocating(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that allocates. Only `jit_allocating` callers release its arrays."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS | {"_nrt": True})


class _CompileListener(event.Listener):
    def __init__(self, dispatcher: Dispatcher, show_notice: ShowNotice) -> None:
        self.dispatcher, self.show_notice = dispatcher, show_notice

    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] is self.dispatcher:
            text = "rfcore: compiling for this machine; later runs skip this."
            self.erase_notice = self.show_notice(text)

    def on_end(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] is self.dispatcher:
            self.erase_notice()


def register_compile_notice(dispatcher: Dispatcher, show_notice: ShowNotice) -> None:
    """Show a notice while `dispatcher` compiles, which it does after each cache miss."""
    event.register("numba:compile", _CompileListener(dispatcher, show_notice))
