"""Run the benchmark notebook and update the docs' tables: `python -m benchmarks [PARAMETERS]`."""

import sys
from pathlib import Path

from benchmarks import doc_tables
from rfcore._command import print_diagnostic, run_command
from rfcore._notebook.run_notebook import parse_parameters, run_notebook
from rfcore._notebook.runner import read_notebook

ROOT = Path(__file__).resolve().parents[1]


def run_benchmark(parameters: str) -> None:
    notebook_path = ROOT / "benchmarks/benchmark.ipynb"
    page = run_notebook(notebook_path, ROOT / "reports/benchmark", parse_parameters(parameters))
    executed = read_notebook(page.with_suffix(".ipynb"))
    for message in doc_tables.collect_warnings(executed):
        print_diagnostic("warning", message)
    table_names = doc_tables.update_docs(ROOT / "docs", executed)
    print(f"Updated {len(table_names)} tables in docs/. Open {page}")


if __name__ == "__main__":
    sys.exit(run_command(lambda: run_benchmark(" ".join(sys.argv[1:]))))
