"""Render a report with the templates, which hold every sentence, and save its files."""

import math
import shlex
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path

import jinja2
import pandas as pd
from IPython.display import HTML, display

from rfcore._command import escape_control_characters
from rfcore._formatting import format_list, format_number
from rfcore._notebook import plots
from rfcore._notebook.display import render_table
from rfcore._notebook.output_directory import hash_file, stage_output_files
from rfcore._notebook.spreadsheet import write_csv
from rfcore.plotting import format_value
from rfcore.report import facts, figures, outputs, privacy, tables
from rfcore.report.analysis import Report
from rfcore.report.model import save_model
from rfcore.table_io import Note, format_notes

LIBRARIES = "rfcore", "numba", "numpy", "pandas", "scikit-learn"


def _clean_text(text: object) -> str:
    return escape_control_characters(" ".join(str(text).split()))


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("rfcore.report"),
    autoescape=jinja2.select_autoescape(["html.j2"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_ENVIRONMENT.globals |= {"facts": facts, "figures": figures, "privacy": privacy}
_ENVIRONMENT.tests["finite"] = math.isfinite
_ENVIRONMENT.filters |= {
    "text": _clean_text,
    "name": lambda name: f"“{_clean_text(name)}”",
    "names": lambda names, count=5: format_list((f"“{_clean_text(n)}”" for n in names), count),
    "shell": lambda names: shlex.join(map(_clean_text, names)),
    "number": format_number,
    "value": format_value,
    "score": "{:z.2f}".format,
    "percent": lambda x: f"{x:.{1 if 0 < min(x, 1 - x) < 0.005 else 0}%}",
    "table": lambda df: render_table(df.map(lambda x: _clean_text(x) if type(x) is str else x)),
    "image": lambda figure, alt: plots.render_figure(figure, alt, "svg"),
}


class Page:
    def __init__(self, report: Report) -> None:
        problem, dataset, rows = report.problem, report.dataset, report.test_rows
        positive, classes, target = problem.positive, problem.classes, dataset.roles.target
        is_binary = positive is not None and rows["actual"].nunique() == 2
        self.report, self.tables = report, tables.build_tables(report)
        self.context = vars(report) | {
            "report": report,
            "tables": self.tables,
            "target": target,
            "output": positive or (problem.y.mode()[0] if classes else "prediction"),
            "labels": privacy.get_display_labels(dataset, target),
            "classes": classes and facts.ClassFacts(rows),
            "binary": is_binary and facts.PositiveClassFacts(rows, str(positive)),
            "regression": not classes and facts.RegressionFacts(rows),
        }

    def render_section(self, name: str) -> str:
        """Call the macro `name` of sections.html.j2."""
        summary, notes = self._format_text(map(privacy.redact_note, self.report.dataset.notes))
        text = {"summary_text": summary, "notes_text": notes, "provenance": self._get_provenance}
        sections = _ENVIRONMENT.get_template("sections.html.j2").make_module(self.context | text)
        return f'<div class="mathjax_ignore">{getattr(sections, name)()}</div>'

    def show_section(self, name: str) -> None:
        plots.use_style()
        display(HTML(self.render_section(name)))

    def save_files(self, output_directory: str | Path) -> None:
        report, (summary, notes) = self.report, self._format_text(self.report.dataset.notes)
        with stage_output_files(Path(output_directory), outputs.RESULT_FILES) as directory:
            for name in outputs.TABLE_NAMES:
                write_csv(self.tables[name], directory / f"{name}.csv")
            lines = [*summary, "", *(f"Note: {note}" for note in notes), ""]
            (directory / outputs.FINDINGS).write_text("\n".join(lines))
            pd.Series(tables.build_summary(report)).to_json(directory / outputs.SUMMARY, indent=1)
            model_path = directory / outputs.MODEL
            save_model(report.final_model, report.problem, report.dataset, model_path)

    def _format_text(self, reader_notes: Iterable[Note]) -> list[list[str]]:
        """Return the paragraphs of the summary, and those of the notes."""
        context = self.context | {"reader_notes": format_notes(reader_notes, max_per_kind=3)}
        templates = map(_ENVIRONMENT.get_template, ["summary.txt.j2", "notes.txt.j2"])
        texts = [template.render(context) for template in templates]
        return [list(filter(None, map(_clean_text, text.split("\n\n")))) for text in texts]

    def _get_provenance(self) -> dict[str, str]:
        dataset, path = self.report.dataset, self.report.path
        files = [file for file in sorted(path.rglob("*")) or [path] if file.is_file()]  # Parquet
        options = asdict(dataset.roles) | asdict(dataset.cells.options)
        versions = {d.name: d.version for name in LIBRARIES for d in distributions(name=name)}
        return {
            "SHA-256": format_list(map(hash_file, files), 5),
            "Options": ", ".join(f"{k}={v!r}" for k, v in options.items() if v or str(v) == "0"),
            "Versions": ", ".join(map(" ".join, versions.items())),
        }
