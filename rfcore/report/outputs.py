"""The output files, and the notebook run that writes them for `rfcore report`."""

from collections.abc import Mapping
from pathlib import Path

lazy import nbformat

from rfcore._notebook.output_directory import stage_output_files
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
lazy from rfcore._notebook import pages, runner

PAGE, NOTEBOOK = "index.html", "your-data.ipynb"
MODEL, FINDINGS, SUMMARY = "model.rfcore", "findings.txt", "summary.json"
TABLE_NAMES = ["columns", "rows", "test_rows", "scores", "classes", "examples", "importance"]
TABLE_NAMES += ["dependence", "sweeps", "convergence"]
RESULT_FILES = [MODEL, FINDINGS, SUMMARY, *(f"{name}.csv" for name in TABLE_NAMES)]


def write_report(data: Path, output_directory: Path, options: Mapping[str, object]) -> None:
    """Run the notebook with the parameters `options`, and write all files in one transaction."""
    with stage_output_files(output_directory, [*RESULT_FILES, NOTEBOOK, PAGE]) as directory:
        parameters = {**options, "data": str(data.absolute()), "out": "."}
        runner.execute_notebook(NOTEBOOK_DIRECTORY / NOTEBOOK, directory / NOTEBOOK, parameters)

        # The report will be shared, so it must hold no local path.
        notebook, parameters["data"] = runner.read_notebook(directory / NOTEBOOK), data.name
        notebook.metadata.papermill.parameters = parameters
        notebook.metadata.title = f"Predicting {options['target']} in {data.name}"
        notebook.cells = [c for c in notebook.cells if "instructions" not in c.metadata.tags]
        for cell in notebook.cells:
            if "injected-parameters" in cell.metadata.tags:
                cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
            if "outputs" in cell:
                cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
        nbformat.write(notebook, directory / NOTEBOOK)
        pages.write_page(directory / NOTEBOOK, directory / PAGE)
