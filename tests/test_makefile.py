"""The Makefile's graph, on a copy of the project that has two toy chapters."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from rfcore._notebook import runner

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def run_make(project, *arguments):
    # As in the conda route, make then uses the Python on the PATH and installs nothing.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"CONDA_DEFAULT_ENV": "rfcore", "PATH": path, "MAKEFLAGS": ""}
    env["PYTHONPATH"] = str(project)  # so that the kernels use the copy too
    return subprocess.run(
        ["make", *arguments], cwd=project, env=env, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def built_project(tmp_path_factory, write_notebook):
    project = tmp_path_factory.mktemp("a project")
    for name in "Makefile", ".python-version":
        shutil.copy(ROOT / name, project)
    for directory in ("rfcore", "data"):
        shutil.copytree(
            ROOT / directory, project / directory, ignore=shutil.ignore_patterns("__pycache__")
        )
    (project / "notebooks").mkdir()
    uses = {
        "01-one": "import rfcore.forest; from rfcore._notebook import paths\n"
        "(paths.DATA_DIRECTORY / 'ames.csv').open()",
        "02-two": "import rfcore._notebook.display",
    }
    for name, code in uses.items():
        write_notebook(project / "notebooks" / f"{name}.ipynb", code, "print(repr(value))")
    result = run_make(project, "-j2", "html")
    assert result.returncode == 0, result.stderr
    return project


@pytest.fixture
def project(built_project, tmp_path):
    return shutil.copytree(built_project, tmp_path / "a copy")


def get_planned_steps(project, *arguments):
    planned = run_make(project, "--dry-run", *arguments, "html").stdout
    return re.findall(r"(?<=--notebook=)\S+|(?<=rfcore.study )html", planned)


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("README.md", []),
        ("rfcore/table_io/dates.py", []),
        ("rfcore/_kernels/split/scan.py", ["01-one", "html"]),
        ("rfcore/_notebook/display.py", ["02-two", "html"]),
        ("rfcore/storage.py", []),
        ("data/churn.csv", []),
        ("notebooks/02-two.ipynb", ["02-two", "html"]),
        ("data/ames.csv", ["01-one", "html"]),
        ("rfcore/__init__.py", ["01-one", "02-two", "html"]),
        ("rfcore/_notebook/templates/page.css", ["html"]),
    ],
)
def test_only_dependent_targets_are_rebuilt(built_project, changed, expected):
    assert get_planned_steps(built_project, f"--what-if={changed}") == expected


def test_curve_cache_is_invalidated_by_a_source_edit(project, write_notebook):
    code = "import os, pathlib; p = pathlib.Path(os.environ['RFCORE_CURVES']); print(p.exists())"

    def cache_exists():
        write_notebook(project / "notebooks/02-two.ipynb", f"{code}; os.makedirs(p, exist_ok=True)")
        assert run_make(project, "reports/executed/02-two.ipynb").returncode == 0
        return (
            runner.read_notebook(project / "reports/executed/02-two.ipynb")
            .cells[-1]
            .outputs[0]
            .text
        )

    assert [cache_exists(), cache_exists()] == ["False\n", "True\n"]
    with (edited := project / "rfcore/forest.py").open("a") as file:
        file.write("# an edit\n")
    os.utime(edited, (0, 0))  # as when a backup is restored
    assert cache_exists() == "False\n"
    assert len(list((project / "reports/executed/curves").iterdir())) == 1


def test_edit_during_a_run_invalidates_the_chapter(project, write_notebook):
    notebook = project / "notebooks/02-two.ipynb"
    write_notebook(notebook, f"import os; os.utime({str(notebook)!r})")
    assert run_make(project, "html").returncode == 0
    assert get_planned_steps(project) == ["02-two", "html"]


def test_deleted_page_is_rebuilt(project):
    (project / "reports/html/02-two.html").unlink()
    assert get_planned_steps(project) == ["html"]


def test_reproduce_fails_when_numbers_are_missing_but_keeps_the_report(project):
    result = run_make(project, "reproduce")
    assert result.returncode != 0
    assert "default_oob_rmse (not run)" in result.stderr
    assert (project / "reports/html/index.html").exists()


def test_failed_notebook_leaves_no_page_and_is_rebuilt(project, write_notebook):
    write_notebook(project / "notebooks/02-two.ipynb", "1 / 0")
    assert "02-two.ipynb failed in cell [2]" in run_make(project, "html").stderr
    assert [page.name for page in (project / "reports/html").iterdir()] == ["01-one.html"]
    assert get_planned_steps(project) == ["02-two", "html"]


def test_notebook_target_does_not_expand_parameters(project):
    text = "$(shell touch x) `touch x` $HOME"
    result = run_make(project, "notebook", "NB=01-one", f"PARAMS=value='{text}'")
    assert result.returncode == 0, result.stderr
    executed = runner.read_notebook(project / "reports/custom/01-one.ipynb")
    assert executed.cells[-1].outputs[0].text == f"{text!r}\n"
    assert not (project / "x").exists()
    assert get_planned_steps(project) == []


def test_notebook_target_on_a_file_omits_book_cells(project, write_notebook):
    (project / "my table.csv").write_text("x,y\n" + "".join(f"{i % 7},{i}.5\n" for i in range(30)))
    path, code = project / "notebooks/03-three.ipynb", "print(len(open(dataset).readlines()))"
    write_notebook(path, "1 / 0", code, parameters="dataset = target = options = split = None")
    notebook = runner.read_notebook(path)
    notebook.cells[-2].metadata["tags"] = ["book"]
    nbformat.write(notebook, path)

    result = run_make(project, "notebook", "NB=03-three", "PARAMS=dataset='my table.csv' target=y")
    assert result.returncode == 0, result.stderr
    executed = runner.read_notebook(project / "reports/custom/03-three.ipynb")
    assert executed.cells[-1].outputs[0].text == "31\n"


def test_reproduce_with_data_runs_no_chapter_of_the_book(built_project):
    planned = run_make(built_project, "--dry-run", "--always-make", "reproduce", "DATA=t.csv")
    assert "rfcore reproduce" in planned.stdout
    assert "rfcore.study" not in planned.stdout


@pytest.fixture
def run_make_in_clone(tmp_path):
    """Runs make where there is no environment yet."""
    for name in "Makefile", ".python-version", "pyproject.toml", "requirements.lock":
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "rfcore/study", tmp_path / "rfcore/study")

    def run(*arguments, **variables):
        env = os.environ | {"CONDA_DEFAULT_ENV": "", "MAKEFLAGS": ""} | variables
        command = ["make", f"PYTHON={sys.executable}", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("command", "added"),
    [
        ("quick", []),
        ("notebook NB=04-mtry", []),
        ("notebook NB=playground", ["--editable '.[lab]'"]),
        ("lab", ["--editable '.[lab]'"]),
        ("test", ["--group test"]),
        ("lint", ["--group lint"]),
    ],
)
def test_target_installs_only_its_dependency_group(run_make_in_clone, command, added):
    lines = run_make_in_clone("--dry-run", *command.split()).stdout.splitlines()
    installs = [line.partition("requirements.lock")[2] for line in lines if "pip install" in line]
    assert [each.strip() for each in installs] == ["--editable .", *added]


@pytest.mark.parametrize("version", [(3, 14), (3, 16)])
def test_unsupported_python_stops_make_with_one_line(run_make_in_clone, tmp_path, version):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.version_info = {version}")
    result = run_make_in_clone("lint", PYTHONPATH=str(tmp_path))
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert f"needs Python 3.15, but {sys.executable} is 3.{version[1]}. Add PYTHON=" in line
    assert not (tmp_path / ".venv").exists()
