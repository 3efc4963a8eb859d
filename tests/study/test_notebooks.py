"""The notebooks' structure, and their execution in a real kernel."""

import ast
import builtins
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from rfcore._notebook import pages, runner
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
from rfcore._notebook.records import collect_records
from rfcore.study import chapters, reference, solutions
from rfcore.study.verdicts import Verdict

parametrize_chapters = pytest.mark.parametrize("name", chapters.list_chapters())
DISABLE_PROGRESS_DELAY = "from rfcore import _progress; _progress.DELAY_SECONDS = 0"


def read_notebook(name):
    return runner.read_notebook(NOTEBOOK_DIRECTORY / f"{name}.ipynb")


def get_code_cells(notebook, collapsed=(True, False)):
    return [
        cell.source
        for cell in notebook.cells
        if cell.cell_type == "code"
        and cell.metadata.get("jupyter", {}).get("source_hidden", False) in collapsed
    ]


def get_solutions(notebook):
    return [match["code"] for _, match in solutions.get_solutions(notebook)]


def find_undefined_names(*sources):
    nodes = list(ast.walk(ast.parse("\n".join(sources))))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {
        *dir(builtins),
        *(name.id for name in names if isinstance(name.ctx, ast.Store)),
        *(node.asname or node.name for node in nodes if isinstance(node, ast.alias)),
        *(node.name for node in nodes if isinstance(node, ast.FunctionDef)),
        *(node.arg for node in nodes if isinstance(node, ast.arg)),
    }
    return {name.id for name in names} - defined


def find_assigned_names(source):
    """Return the names that a cell assigns, outside its functions and comprehensions."""
    return {
        name.id
        for node in ast.parse(source).body
        for target in getattr(node, "targets", [])
        for name in ast.walk(target)
        if isinstance(name, ast.Name)
    }


def execute_notebook(notebook, directory, parameters=frozendict()):
    """Execute `notebook` in a real kernel, with progress bars displayed immediately."""
    notebook.cells.insert(0, new_code_cell(DISABLE_PROGRESS_DELAY))
    nbformat.write(notebook, directory / "in.ipynb")
    runner.execute_notebook(directory / "in.ipynb", directory / "out.ipynb", parameters)
    return runner.read_notebook(directory / "out.ipynb")


@pytest.mark.parametrize(
    "path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_are_committed_with_parameters_and_without_outputs(path):
    assert runner.get_parameter_names(path) or not get_code_cells(runner.read_notebook(path))
    assert not any(cell.get("outputs") for cell in runner.read_notebook(path).cells)


def test_start_page_lists_every_notebook():
    text = read_notebook("start").cells[0].source
    for name in chapters.list_chapters():
        title, sections = pages.get_contents_entry(read_notebook(name))
        assert sections
        assert f"| [{name[:2]}. {title}]({name}.ipynb) | {sections} |" in text
    linked = set(re.findall(r"\(([\w-]+\.ipynb)\)", text))
    assert linked == {path.name for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")} - {"start.ipynb"}


@parametrize_chapters
def test_first_cell_and_exercises_are_self_contained(name):
    notebook = read_notebook(name)
    first, *rest = get_code_cells(notebook)
    assert first == get_code_cells(notebook, collapsed=[False])[0]
    assert re.search(r"RandomForest(Regressor|Classifier)\(", first)
    assert re.findall(r"rfcore\.study.*", first) == ["rfcore.study import datasets"]
    assert not re.search("category_order|redraw_features", first)
    assert not find_assigned_names(first) & find_assigned_names(
        "\n".join(rest)
    )  # so exercises work after Run All too
    assert get_solutions(notebook)
    for solution in get_solutions(notebook):
        assert "assert " in solution
        assert not find_undefined_names(first, solution)


@parametrize_chapters
def test_visible_cells_do_not_depend_on_collapsed_cells(name):
    visible = get_code_cells(read_notebook(name), collapsed=[False])
    assert not find_undefined_names(*visible)
    assert not re.findall(r"\b(?:findings|plots|figures|reference)\.", "\n".join(visible))


def test_nested_tasks_display_one_progress_bar_and_clear_it(
    tmp_path, write_notebook, find_stray_outputs
):
    nested = """
from rfcore.study import datasets
from rfcore.study import experiments, runs
data, messages = datasets.load("churn"), []
get_ipython().display_pub.register_hook(lambda message: messages.append(message) or message)
template = experiments.create_textbook_forest(data, 5)
runs.sweep_parameters(template, [data], [1, 2], max_features=[2, 3]);
"""
    report = "print([m['content']['data'] for m in messages if m['msg_type'] == 'display_data'])"
    executed = execute_notebook(
        runner.read_notebook(write_notebook(tmp_path / "n.ipynb", nested, report)), tmp_path
    )
    (bar,) = ast.literal_eval(executed.cells[-1].outputs[0].text)
    assert "0/2" in bar["text/plain"]
    assert not any("text/plain" in output.data for output in executed.cells[-2].outputs)
    assert not find_stray_outputs(executed)


@pytest.mark.slow
def test_playground_updates_figure_when_slider_changes(tmp_path):
    notebook = read_notebook("playground")
    move = (
        "old = output_widget.value; controls['mtry'].value = 2; assert output_widget.value != old"
    )
    notebook.cells.append(new_code_cell(f"{move}; print(output_widget.value[-60:])"))
    assert (
        "% higher."
        in execute_notebook(notebook, tmp_path, {"n_trees": 30}).cells[-1].outputs[-1].text
    )


@pytest.mark.slow
@parametrize_chapters
def test_exercise_solutions_pass_and_print_their_stored_output(name):
    notebook = read_notebook(name)
    solutions.update_solution_outputs(notebook)
    assert notebook.cells == read_notebook(name).cells, "Run python -m rfcore.study.solutions"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        n
        for n in chapters.list_chapters()
        if "seeds" in runner.get_parameter_names(NOTEBOOK_DIRECTORY / f"{n}.ipynb")
    ],
)
def test_single_seed_on_other_split_gives_no_verdict(name, tmp_path, find_stray_outputs):
    notebook = read_notebook(name)
    other = "ames" if 'dataset = "churn"' in "".join(get_code_cells(notebook)) else "churn"
    candidates = {"dataset": other, "seeds": [7], "split": 1, "fresh_splits": 1}
    parameter_names = runner.get_parameter_names(NOTEBOOK_DIRECTORY / f"{name}.ipynb")
    overrides = {key: value for key, value in candidates.items() if key in parameter_names}
    executed = execute_notebook(notebook, tmp_path, chapters.get_quick_parameters(name) | overrides)

    assert not find_stray_outputs(executed)
    rows = collect_records(executed.cells, "Finding")
    assert {row["verdict"] for row in rows} <= {Verdict.NOT_JUDGED}
    if "dataset" in overrides:
        tables = {**reference.load_targets().dataset, **reference.load_claims().dataset.dropna()}
        assert {tables.get(row["id"], other) for row in rows} <= {other}
    visible = re.sub(r"base64,[\w+/=]+", "", str([cell.get("outputs") for cell in executed.cells]))
    assert not re.findall(r"\bnan\b|range of|seeds span|\d ± \d", visible)
