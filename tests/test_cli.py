"""The `rfcore` command, from a file to a report to predictions."""

import html
import io
import json
import re
import shutil
import sys
from base64 import b64decode
from dataclasses import fields

import numpy as np
import pandas as pd
import papermill
import pytest
from sklearn.metrics import r2_score

from rfcore._notebook import pages, runner
from rfcore._notebook.output_directory import hash_file
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
from rfcore.cli import main
from rfcore.report.options import ReportOptions
from rfcore.report.outputs import RESULT_FILES
from rfcore.table_io import ReadOptions

MARKUP = "=<script>\"$x_1$\" {a} \\ '''"


def run_cli(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size, kind = rng.uniform(0, 10, 300).round(3), rng.choice(["None", MARKUP], 300)
    price = size + 5 * (kind == "None") + rng.normal(size=300)
    columns = {"id": [f"{i:04}" for i in range(300)], MARKUP: size, "kind": kind}
    table = pd.DataFrame(columns).assign(**{"2024": price.round(2)})
    table.loc[:2, "kind"] = "secret level"
    notes = [f"secret note {i}" if i % 4 == 0 else "" for i in range(300)]
    notes[1] = "secret Note 0"  # a second spelling, which the reader quotes in a note
    return table.assign(notes=notes)


@pytest.fixture(scope="module")
def directory(tmp_path_factory, table):
    """Holds "my table.csv", and a report on it in study/."""
    directory = tmp_path_factory.mktemp("with {spaces} ")
    table.to_csv(directory / "my table.csv", index=False, sep=";", decimal=",")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        options = ["--target", "2024", "--keep", MARKUP, "--out", "study"]
        assert run_cli("report", "my table.csv", *options) == 0
    return directory


def test_report_opens_with_summary_and_escapes_names(directory):
    page = (directory / "study/index.html").read_text()
    assert re.findall("<h1.*?>(.*)</h1>", page) == ["Predicting “2024” in my table.csv"]
    assert page.index("its R² is") < page.index("Technical notes") < page.index("identifier): “id”")
    assert html.escape(MARKUP, quote=False) in page
    assert "<script" not in page
    assert hash_file(directory / "my table.csv") in page
    assert str(directory) not in page
    assert all((directory / "study" / name).stat().st_size for name in RESULT_FILES)
    notebook = json.loads((directory / "study/your-data.ipynb").read_text())
    assert notebook["metadata"]["papermill"]["parameters"]["target"] == "2024"


def read_decoded_bytes(path):
    content = path.read_bytes()
    return b"".join([content, *map(b64decode, re.findall(rb"base64,([\w+/=]+)", content))])


def test_report_files_hold_no_rare_level_or_local_path(directory):
    contents = {path.name: read_decoded_bytes(path) for path in (directory / "study").iterdir()}
    assert b"</svg>" in contents["index.html"]
    assert b"None" in contents["model.rfcore"]
    assert [name for name in contents if b"secret" in contents[name]] == ["findings.txt"]
    for private in "secret level", str(directory), sys.prefix:
        assert not [name for name in contents if private.encode() in contents[name]]
    assert "<title>Predicting 2024 in my table.csv" in (directory / "study/index.html").read_text()


def test_predict_explains_rows_and_notes_training_rows(directory, capsys):
    model = directory / "study/model.rfcore"
    assert run_cli("predict", model, directory / "my table.csv", "--explain", 2) == 0
    printed = capsys.readouterr()
    predictions = pd.read_csv(io.StringIO(printed.out))
    assert set(predictions["reason_1"]) == {"kind", f"'{MARKUP}"}
    assert (predictions["effect_1"].abs() >= predictions["effect_2"].abs()).all()
    assert (
        np.ptp(predictions["prediction"] - predictions["effect_1"] - predictions["effect_2"]) < 1e-9
    )
    assert "300 of these 300 rows are training rows" in printed.err


def test_papermill_recognizes_every_option_as_a_parameter():
    parameters = papermill.inspect_notebook(NOTEBOOK_DIRECTORY / "your-data.ipynb")
    options = {field.name for field in (*fields(ReportOptions), *fields(ReadOptions))}
    assert parameters.keys() == options | {"data", "out"}


def test_report_scores_match_test_rows_csv(directory, table):
    rows = pd.read_csv(directory / "study/test_rows.csv")
    scores = pd.read_csv(directory / "study/scores.csv", index_col="model")["RMSE"]
    assert rows.actual.tolist() == table["2024"][rows.row - 2].tolist()
    assert scores["tuned forest"] == pytest.approx(
        ((rows.actual - rows.prediction) ** 2).mean() ** 0.5
    )
    assert scores["tuned forest"] < scores["baseline"] / 2
    coverage = rows.actual.between(rows.lower_90, rows.upper_90).mean()
    assert f"in the test, {coverage:.0%} did" in (directory / "study/findings.txt").read_text()
    summary = json.loads((directory / "study/summary.json").read_text())
    assert summary["score"] == pytest.approx(r2_score(rows.actual, rows.prediction))
    assert (summary["metric"], summary["group"], summary["score_new_groups"]) == ("R²", None, None)
    assert set(summary["important_features"]) == {"kind", MARKUP}


def test_predict_is_independent_of_file_format_and_batch(directory, table, tmp_path):
    model, out = directory / "study/model.rfcore", tmp_path / "out.csv"
    assert run_cli("predict", model, directory / "my table.csv", "--out", out) == 0
    predictions = pd.read_csv(out, dtype={"id": str})
    assert list(predictions) == ["id", "prediction", "lower_90", "upper_90", "row"]
    assert predictions.row.tolist() == list(range(2, 302))
    assert predictions.id.tolist() == table.id.tolist()
    assert table["2024"].between(predictions.lower_90, predictions.upper_90).mean() > 0.85

    table.iloc[:1, 2::-1].rename(columns=str.upper).to_parquet(tmp_path / "one.parquet")
    assert run_cli("predict", model, tmp_path / "one.parquet", "--out", out) == 0
    pd.testing.assert_frame_equal(
        pd.read_csv(out, dtype={"id": str}), predictions.head(1).assign(row=1)
    )


@pytest.mark.slow
def test_predict_writes_class_labels_and_probabilities(table, tmp_path, capsys):
    data, out = tmp_path / "t.xlsx", tmp_path / "study"
    labels = np.where(table["2024"] > 8, "@high", "low")
    table.drop(columns=["2024", MARKUP, "kind", "notes"]).assign(
        size=table[MARKUP], plain=table.kind == "None", label=labels
    ).to_excel(data, index=False)
    assert run_cli("report", data, "--target", "LABEL", "--out", out) == 0
    printed = capsys.readouterr().out
    assert re.search("predicting “label” .* its AUC is", printed)
    assert "(row identifier): “id”" in printed
    assert run_cli("predict", out / "model.rfcore", data, "--out", tmp_path / "p.csv") == 0
    predicted = pd.read_csv(tmp_path / "p.csv")
    assert predicted.prediction.str.lstrip("'").eq(labels).mean() > 0.85
    np.testing.assert_allclose(predicted["probability_@high"] + predicted["probability_low"], 1)


def test_report_failure_prints_one_line_and_keeps_previous_files(directory, capsys):
    before = {path: hash_file(path) for path in (directory / "study").iterdir()}
    options = ["--target", "knid", "--out", directory / "study"]
    assert run_cli("report", directory / "my table.csv", *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: There is no column 'knid'. Did you mean 'kind'?")
    assert {path: hash_file(path) for path in (directory / "study").iterdir()} == before


@pytest.mark.parametrize(
    "option", ["--drop=nope", "--missing=nope=-9", "--seed=-1", "--time-budget=0", "--encoding=x"]
)
def test_report_rejects_invalid_option_before_starting_kernel(
    directory, monkeypatch, capsys, option
):
    monkeypatch.delattr(runner, "execute_notebook")
    assert run_cli("report", directory / "my table.csv", "--target", "2024", option) == 1
    assert capsys.readouterr().err.startswith("error: ")


def test_predict_notes_words_in_numeric_column(directory, table, tmp_path, capsys):
    table.head(3).assign(**{MARKUP: ["1", "unknown", "2"]}).to_csv(tmp_path / "new.csv")
    assert run_cli("predict", directory / "study/model.rfcore", tmp_path / "new.csv") == 0
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 4
    assert "Words read as missing: 1, such as 'unknown' in row 3" in printed.err


def test_predict_never_overwrites_input(directory, capsys):
    data = directory / "my table.csv"
    before = data.read_bytes()
    assert run_cli("predict", directory / "study/model.rfcore", data, "--out", data) == 1
    assert "was not written by rfcore" in capsys.readouterr().err
    assert data.read_bytes() == before


@pytest.mark.parametrize("model", ["missing.rfcore", "my table.csv"])
def test_predict_rejects_invalid_model_path(directory, capsys, model):
    assert run_cli("predict", directory / model, directory / "my table.csv") == 1
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_notebooks_skips_identical_files(tmp_path):
    clone = shutil.copytree(NOTEBOOK_DIRECTORY, tmp_path / "notebooks")
    before = sorted(clone.iterdir())
    assert run_cli("notebooks", "--out", clone) == 0
    assert sorted(clone.iterdir()) == before


def test_notebooks_never_overwrites_edited_file(tmp_path):
    assert run_cli("notebooks", "--out", tmp_path) == 0
    assert hash_file(tmp_path / "your-data.ipynb") == hash_file(
        NOTEBOOK_DIRECTORY / "your-data.ipynb"
    )
    (tmp_path / "your-data.ipynb").write_text("my work")
    assert run_cli("notebooks", "--out", tmp_path) == 1
    assert (tmp_path / "your-data.ipynb").read_text() == "my work"


@pytest.mark.slow
def test_your_data_notebook_with_defaults_writes_no_file(tmp_path):
    runner.execute_notebook(NOTEBOOK_DIRECTORY / "your-data.ipynb", tmp_path / "run.ipynb")
    assert "At predicting “churn”" in pages.render_page(
        runner.read_notebook(tmp_path / "run.ipynb")
    )
    assert [path.name for path in tmp_path.iterdir()] == ["run.ipynb"]


@pytest.mark.parametrize(
    ("arguments", "status", "unused_modules"),
    [
        (["--help"], 0, {"numpy"}),
        (["report", "--help"], 0, {"numpy"}),
        (["report", "my table.csv", "--target", "nope"], 1, {"sklearn", "numba", "nbformat"}),
        (["predict", "study/model.rfcore", "my table.csv"], 0, {"matplotlib", "IPython", "zmq"}),
    ],
)
def test_command_imports_no_unused_library(directory, python, arguments, status, unused_modules):
    process = python(
        "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
        f"from rfcore.cli import main; sys.exit(main({arguments}))",
        cwd=directory,
    )
    loaded = process.communicate()[0].splitlines()[-1].split()
    assert process.returncode == status
    assert "argparse" in loaded
    assert not unused_modules & set(loaded)
