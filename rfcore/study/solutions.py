"""Store each solution's output in its exercise: `python -m rfcore.study.solutions [PREFIX ...]`.

The output is part of the Markdown cell, so it is also visible in a notebook that has not been run.
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from rfcore._notebook import runner
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY

_SOLUTION = re.compile(
    r"(?P<head></summary>\s+```python\n(?P<code>.*?)```\n)(\nOutput:\n\n```text\n.*?```\n)?", re.S
)


def get_solutions(notebook: NotebookNode) -> list[tuple[NotebookNode, re.Match[str]]]:
    """Return each exercise cell, and a match whose group "code" is its solution."""
    cells = [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", [])]
    return [(cell, match) for cell in cells for match in _SOLUTION.finditer(cell.source)]


def update_solution_outputs(notebook: NotebookNode) -> None:
    """Execute the first code cell and the solutions, and insert their stdout and stderr."""
    solutions = get_solutions(notebook)
    first_cell = next(cell for cell in notebook.cells if cell.cell_type == "code")
    sources = [first_cell.source, *(match["code"] for _, match in solutions)]
    with TemporaryDirectory() as directory:
        path = Path(directory, "solutions.ipynb")
        cells = list(map(new_code_cell, sources))
        nbformat.write(new_notebook(cells=cells, metadata=notebook.metadata), path)
        runner.execute_notebook(path, path)
        executed_cells = runner.read_notebook(path).cells[1:]
    for (cell, match), executed in zip(solutions, executed_cells, strict=True):
        text = "".join(output.get("text", "") for output in executed.outputs)
        block = text and f"\nOutput:\n\n```text\n{text}```\n"
        cell.source = cell.source.replace(match[0], match["head"] + block)


if __name__ == "__main__":
    for prefix in sys.argv[1:] or ["[0-9]"]:
        for chapter_path in sorted(NOTEBOOK_DIRECTORY.glob(f"{prefix}*.ipynb")):
            chapter = runner.read_notebook(chapter_path)
            update_solution_outputs(chapter)
            nbformat.write(chapter, chapter_path)
