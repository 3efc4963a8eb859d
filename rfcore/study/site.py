"""Build the site: executed/ (notebooks), html/ (pages) and results/ (CSV tables)."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from joblib import Parallel, delayed
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from rfcore._formatting import format_number
from rfcore._notebook import pages, runner
from rfcore._notebook.output_directory import stage_output_files
from rfcore._notebook.records import collect_records
from rfcore.study import ledger
from rfcore.study.chapters import (
    CONCURRENT_CHAPTERS,
    FIRST_CHAPTERS,
    SUMMARY_PAGES,
    get_quick_parameters,
    list_chapters,
    run_chapter,
)
from rfcore.study.datasets import Dataset, UserTable
from rfcore.study.findings import ResultTable
from rfcore.study.formatting import render_template
from rfcore.study.summary_cards import create_cards

QUICK_NOTICE = (
    "Quick mode: few seeds and small forests. It shows that everything runs, "
    "but its numbers and verdicts are not the reproduction."
)


def publish_reproduction(
    output_directory: Path, quick: bool, table: UserTable | None = None
) -> None:
    """Build the site as one transaction. A full run of the book then verifies the ledger."""
    page_names = [f"html/{name}.html" for name in [*SUMMARY_PAGES, *list_chapters(table)]]
    with stage_output_files(output_directory, [*page_names, "results/claims.csv"]) as directory:
        build_site(directory, quick, table)
    print(f"Open {output_directory / page_names[0]}")
    if not quick and not table:
        ledger.verify_ledger(output_directory / "results")


def build_site(output_directory: Path, quick: bool, table: UserTable | None = None) -> Path:
    """Execute the chapters, on `table` if given, and return the front page's path."""
    data = table.load() if table else None  # raises before any kernel starts
    names = sorted(list_chapters(table), key=lambda name: name not in FIRST_CHAPTERS)
    parameters = {
        name: (get_quick_parameters(name) if quick else {}) | (table.parameters if table else {})
        for name in names
    }
    with TemporaryDirectory() as cache_directory:
        Parallel(CONCURRENT_CHAPTERS, batch_size=1)(
            delayed(run_chapter)(name, output_directory, parameters[name], Path(cache_directory))
            for name in names
        )
    return build_html(output_directory, QUICK_NOTICE if quick else "", data)


def build_html(output_directory: Path, notice: str = "", data: Dataset | None = None) -> Path:
    """Write the result tables and the linked pages, and return the front page's path.

    `data` is the user's table, or None for the book's reproduction.
    """
    executed = {
        name: runner.read_notebook(output_directory / "executed" / f"{name}.ipynb")
        for name in list_chapters(bool(data))
    }
    results_directory, html_directory = output_directory / "results", output_directory / "html"
    results_directory.mkdir(exist_ok=True)
    html_directory.mkdir(exist_ok=True)

    for notebook in executed.values():
        for record in collect_records(notebook.cells, ResultTable.__name__):
            table = ResultTable(**record)
            (results_directory / f"{table.name}.csv").write_text(table.csv, newline="")
    rows, untested = ledger.build_ledger(executed), None
    if data:
        rows, untested = ledger.partition_general_claims(rows)
        untested = untested.assign(chapter=[_find_chapter(executed, i) for i in untested.index])
    variables = {
        "ledger": rows,
        "file_names": ledger.write_ledger(rows, results_directory),
        "untested": untested,
        "description": _describe_table(data, results_directory) if data else "",
        "cards": [] if data else create_cards(results_directory, rows),
        "entries": {name: pages.get_contents_entry(page) for name, page in executed.items()},
    }
    index_page, ledger_page = (
        new_notebook(cells=[new_markdown_cell(render_template(f"{name}.md", **variables))])
        for name in SUMMARY_PAGES
    )
    notebooks = {"index": index_page, **executed, "ledger": ledger_page}
    contents = {name: pages.get_contents_entry(notebook) for name, notebook in notebooks.items()}
    glossary = render_template("terms.html", **variables)
    for name, notebook in notebooks.items():
        page = pages.render_page(notebook, name, contents, notice, glossary)
        (html_directory / f"{name}.html").write_text(page)
    return html_directory / "index.html"


def _find_chapter(notebooks: dict[str, NotebookNode], claim_id: str) -> str:
    """Return the name of the chapter whose code would evaluate a claim."""
    return max(notebooks, key=lambda name: any(claim_id in c.source for c in notebooks[name].cells))


def _describe_table(data: Dataset, results_directory: Path) -> str:
    """Return one line on the table, and on whether a forest can predict its target at all."""
    error = pd.read_csv(results_directory / "default-forest.csv")["mean"].iloc[0]
    constant = "commonest class" if data.is_classification else "mean"
    text = (
        f"{data.description} The textbook forest's OOB {data.error_name} is {format_number(error)}"
        f", against {format_number(data.baseline_error)} for always predicting the {constant}."
    )
    if error >= data.baseline_error:
        text += " So the forest does no better than that, and the verdicts below mean little."
    return " ".join(text.split())  # a blank line would end its HTML block
