"""Structured results, passed from a kernel to its caller in the metadata of cell outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from IPython.display import HTML, display
lazy from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
lazy from nbformat import NotebookNode

from rfcore._command import UserError

USER_ERRORS = "user_errors"


def display_with_records(html: str, kind: str, records: Sequence[Mapping[str, object]]) -> None:
    """Display `html`, and attach JSON-serializable `records` to that output."""
    display(HTML(html), metadata={"rfcore": {kind: records}})


def collect_records(cells: Sequence[NotebookNode], kind: str) -> list[dict[str, Any]]:
    """Return the records of one `kind` from executed `cells`, in order."""
    return [
        dict(record)
        for cell in cells
        for output in cell.get("outputs", [])
        for record in output.get("metadata", {}).get("rfcore", {}).get(kind, [])
    ]


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Record each `UserError`, because Jupyter's protocol does not preserve exception types."""

    def record_user_error(result: ExecutionResult) -> None:
        if isinstance(result.error_in_exec, UserError):
            display_with_records("", USER_ERRORS, [{"message": str(result.error_in_exec)}])

    shell.events.register("post_run_cell", record_user_error)
