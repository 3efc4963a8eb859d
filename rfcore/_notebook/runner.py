"""Execute one notebook with papermill, in an isolated kernel."""

import ast
import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from tqdm import tqdm

from rfcore._command import UserError
from rfcore._notebook import records

MAX_SOCKET_PATH_BYTES = 100  # sockaddr_un holds 104 on macOS, and Jupyter appends a suffix

type Preprocessor = Callable[[NotebookNode], None]


class NotebookError(UserError):
    """A notebook could not be executed. The kernel's traceback, if any, is in `__notes__`."""


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def get_parameter_names(path: Path) -> list[str]:
    """Return the names that the notebook's `parameters` cell assigns."""
    return [
        node.id
        for cell in read_notebook(path).cells
        if "parameters" in cell.metadata.get("tags", [])
        for node in ast.walk(ast.parse(cell.source))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def execute_notebook(
    path: Path,
    output_path: Path,
    parameters: Mapping[str, object] = frozendict(),
    environment: Mapping[str, str] = frozendict(),
    extensions: Sequence[str] = (),
    preprocess: Preprocessor | None = None,
) -> None:
    """Run a notebook in the directory of `output_path`, and save it only if every cell succeeds.

    `parameters` keep their Python types. The kernel gets the additional `environment` variables,
    and loads the IPython `extensions`. A `UserError` in a cell is raised again here.
    `preprocess` edits the notebook in memory before it runs.
    """
    valid_names = get_parameter_names(path)
    if unknown_names := [name for name in parameters if name not in valid_names]:
        raise NotebookError(
            f"{path.name} has no parameter {unknown_names[0]!r}; it has {', '.join(valid_names)}"
        )

    notebook = read_notebook(path)
    if preprocess:
        preprocess(notebook)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed worker leaks
    # papermill would repeat the check of names above, on the preprocessed parameters cell.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    failed_cells = []
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as runtime_directory:
            # papermill gets no paths: it treats braces in them as templates, and saves failed runs.
            executed = papermill.execute_notebook(
                notebook,
                None,
                dict(parameters),
                kernel_manager_class=_create_manager_class(
                    Path(runtime_directory), environment, [records.__name__, *extensions]
                ),
                shutdown_kernel="immediate",  # a graceful shutdown takes most of a second
                resources={"metadata": {"path": str(output_path.parent)}},
                progress_bar={"desc": path.stem, "leave": False, "disable": None},
                on_cell_error=lambda cell, **_: failed_cells.append(cell),
            )
    except papermill.PapermillExecutionError as error:
        if user_errors := records.collect_records(failed_cells, records.USER_ERRORS):
            raise UserError(user_errors[0]["message"]) from None
        failure = NotebookError(
            f"{path.name} failed in cell [{error.exec_count}]: {error.ename}: {error.evalue}"
        )
        failure.add_note("\n".join(error.traceback))
        raise failure from error
    except DeadKernelError:
        raise NotebookError(f"The kernel of {path.name} died, possibly out of memory.") from None
    nbformat.write(executed, output_path)


def _create_manager_class(
    runtime_directory: Path, environment: Mapping[str, str], extensions: Sequence[str]
) -> type[AsyncKernelManager]:
    """Run this interpreter with an empty IPython profile, whatever the user has configured."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    command += ["--log-level=CRITICAL", "--IPKernelApp.exec_PYTHONSTARTUP=False"]
    command += ["--HistoryManager.enabled=False", *(f"--ext={name}" for name in extensions)]
    socket_path = runtime_directory / "ipc"
    # TCP ports are chosen before the kernel binds them, so concurrent kernels can collide.
    use_ipc = os.name == "posix" and len(bytes(socket_path)) <= MAX_SOCKET_PATH_BYTES

    class KernelManager(AsyncKernelManager):
        kernel_spec = KernelSpec(argv=command, language="python")

        async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
            if use_ipc:
                self.transport, self.ip = "ipc", str(socket_path)
            profile = {"IPYTHONDIR": str(runtime_directory)}
            await super().start_kernel(**options, env={**os.environ, **environment, **profile})

    return KernelManager
