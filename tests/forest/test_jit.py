"""The compiler patches; and the disk cache, on a copy of `jit` with a small entry point."""

import inspect
import os
import re
import shutil
import subprocess
from typing import NamedTuple

import numba
import pytest

from rfcore import _files
from rfcore._kernels import cache, compiler, jit

INLINE_SOURCE = """
from ..jit import jit_inline

@jit_inline
def get_increment():
    return 1
"""
ENTRY_POINT_SOURCE = """
from rfcore._progress import show_notice
from .jit import register_compile_notice, jit_entry_point
from .nested.inline import get_increment

@jit_entry_point
def increment(value):
    return value + get_increment()

register_compile_notice(increment, show_notice)
"""
PAUSE_BEFORE_EACH_REPLACE = """
import os, sys
def pause(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith((".nbi", ".nbc")):
        print("paused", flush=True)
        sys.stdin.readline()
sys.addaudithook(pause)
"""
FAIL_EACH_WRITE = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


@pytest.fixture
def kernel_directory(tmp_path):
    directory = tmp_path / "package/kernels"
    (directory / "nested").mkdir(parents=True)
    shutil.copy(_files.__file__, directory.parent)
    for module in cache, compiler, jit:
        shutil.copy(module.__file__, directory)
    (directory / "nested/inline.py").write_text(INLINE_SOURCE)
    (directory / "main.py").write_text(ENTRY_POINT_SOURCE)
    return directory


@pytest.fixture
def start_process(kernel_directory, tmp_path, python):
    """Return a function that starts a process, which prints `increment(value)`."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def start(value=0, setup="", **env):
        code = f"from package.kernels.main import increment\n{setup}\nprint(increment({value}))"
        return python(code, cwd=tmp_path, env=inherited | env, stdin=subprocess.PIPE)

    return start


def wait_for_result(process):
    """Return the last line of output, and whether the process compiled."""
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return stdout.split()[-1], "compiling" in stderr


def list_cache_files(directory):
    return [path for path in directory.glob("__pycache__/*") if path.suffix != ".pyc"]


def test_overlapping_saves_keep_specializations_separate(start_process):
    """With a shared index, the index would be the second process's and the code the first's."""
    first, second = (start_process(value, PAUSE_BEFORE_EACH_REPLACE) for value in (1, 0.5))
    assert [process.stdout.readline() for process in (first, second)] == ["paused\n"] * 2
    print(file=first.stdin, flush=True)
    first_output = first.stdout.readline()
    assert wait_for_result(second) == ("1.5", True)
    assert (first_output + first.communicate()[0]).split()[-1] == "2"

    processes = [start_process(value) for value in (1, 0.5)]
    assert list(map(wait_for_result, processes)) == [("2", False), ("1.5", False)]


def test_editing_inlined_source_replaces_cache_file(start_process, kernel_directory):
    assert wait_for_result(start_process()) == ("1", True)
    (kernel_directory / "nested/inline.py").write_text(INLINE_SOURCE.replace("1", "22"))
    assert wait_for_result(start_process()) == ("22", True)
    assert len(list_cache_files(kernel_directory)) == 1


def test_empty_or_truncated_cache_file_is_recompiled(start_process, kernel_directory):
    wait_for_result(start_process())
    for fraction in 0, 0.5:
        for path in list_cache_files(kernel_directory):
            os.truncate(path, int(path.stat().st_size * fraction))
        assert wait_for_result(start_process()) == ("1", True)
    assert wait_for_result(start_process()) == ("1", False)


def test_failed_write_runs_uncached(start_process, kernel_directory):
    pytest.importorskip("resource")
    assert wait_for_result(start_process(setup=FAIL_EACH_WRITE)) == ("1", True)
    assert not list_cache_files(kernel_directory)


def test_unwritable_cache_directory_runs_uncached(start_process, kernel_directory, tmp_path):
    blocker = kernel_directory / "__pycache__"
    blocker.write_text("a file, so that not even root can create a directory here")
    process = start_process(HOME=str(blocker), XDG_CACHE_HOME=str(blocker))
    assert wait_for_result(process) == ("1", True)
    assert not list(tmp_path.rglob("*.nbc"))


class Options(NamedTuple):
    size: int
    mode: int | None


class Context(NamedTuple):
    mode: int
    options: Options


def test_branch_on_none_field_is_not_compiled():
    @jit.jit_inline
    def get_extra_size():
        return 100

    @numba.njit(pipeline_class=compiler.Compiler)
    def get_size(context):
        options = context.options
        return options.size + (get_extra_size() if options.mode == 2 else 0)

    assert (get_size(Context(0, Options(1, None))), get_extra_size.signatures) == (1, [])
    assert [get_size(Context(0, Options(1, mode))) for mode in (0, 2)] == [1, 101]


def test_none_field_does_not_fold_same_name_in_other_type():
    @numba.njit(pipeline_class=compiler.Compiler)
    def get_modes(context, options):
        return context.mode, context.options.mode, options.mode

    assert get_modes(Context(7, Options(1, None)), Options(1, 8)) == (7, 0, 8)


@pytest.mark.parametrize("variable", ["library", "func_ir", "dispatcher"])
def test_patched_private_names_exist_in_numba(variable):
    """Assigning to an attribute that numba has renamed would silently have no effect."""
    dispatcher = numba.njit(lambda: 1)
    unpatched = {
        "library": dispatcher.targetctx.codegen().create_library("unpatched"),
        "func_ir": numba.core.compiler.run_frontend(dispatcher.py_func),
        "dispatcher": dispatcher,
    }[variable]
    names = re.findall(
        rf"\b{variable}\.([a-z_]+)", inspect.getsource(compiler) + inspect.getsource(jit)
    )
    assert names
    assert [name for name in names if not hasattr(unpatched, name)] == []
