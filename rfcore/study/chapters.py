"""List and execute the chapter notebooks."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from configparser import UNNAMED_SECTION, ConfigParser
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

lazy from nbformat import NotebookNode

from rfcore._notebook import runner
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
from rfcore.study import CURVE_CACHE_VARIABLE, dependency_trace
lazy from rfcore.study.datasets import UserTable

_SCHEDULE = ConfigParser(allow_unnamed_section=True)
_SCHEDULE.read(Path(__file__).with_name("schedule.cfg"))
CONCURRENT_CHAPTERS = int(_SCHEDULE[UNNAMED_SECTION]["CONCURRENT_CHAPTERS"])
FIRST_CHAPTERS = _SCHEDULE[UNNAMED_SECTION]["FIRST_CHAPTERS"].split()

BOOK_TAG = "book"  # marks a cell that is about the texts' own data sets
SUMMARY_PAGES = ("index", "ledger")  # generated from the results of all chapters
QUICK_PARAMETERS = {"seeds": [1, 2], "n_trees": 50, "fresh_splits": 3}
# These keep their tree count in quick mode, which then shows some published numbers too.
_FAST_CHAPTERS = ("from-scratch", "default-forest", "scaled-importance")
MAX_TABLE_TREES = 500  # the texts' larger forests matter only for matching their numbers


def list_chapters(table: UserTable | bool | None = None) -> list[str]:
    """Return the numbered notebooks in reading order. With `table`, only those that accept one."""
    paths = sorted(NOTEBOOK_DIRECTORY.glob("[0-9]*.ipynb"))
    return [path.stem for path in paths if not table or accepts_table(path)]


def accepts_table(path: Path) -> bool:
    return {"dataset", "target"} <= set(runner.get_parameter_names(path))


def adapt_to_table(notebook: NotebookNode) -> None:
    """Remove the `book` cells and the defaults that a table replaces, and limit `n_trees`."""
    notebook.cells = [c for c in notebook.cells if BOOK_TAG not in c.metadata.get("tags", [])]
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = re.sub(r"(?m)^(dataset|target|options|split) = .*\n", "", cell.source)
            cell.source = re.sub(
                r"(?m)(?<=^n_trees = )\d+",
                lambda count: str(min(int(count[0]), MAX_TABLE_TREES)),
                cell.source,
            )


def run_chapter(
    name: str,
    output_directory: Path,
    parameters: Mapping[str, object],
    cache_directory: Path,
    trace_path: Path | None = None,
) -> None:
    """Execute one chapter. Its previous outputs are deleted first, so a failure leaves none."""
    executed_path = output_directory / "executed" / f"{name}.ipynb"
    executed_path.unlink(missing_ok=True)
    for page in name, *SUMMARY_PAGES:
        (output_directory / "html" / f"{page}.html").unlink(missing_ok=True)
    environment, extensions = {CURVE_CACHE_VARIABLE: str(cache_directory)}, []
    if trace_path:
        environment[dependency_trace.LOG_VARIABLE] = str(trace_path)
        extensions.append(dependency_trace.__name__)
    start = time.perf_counter()
    path, has_table = NOTEBOOK_DIRECTORY / executed_path.name, "target" in parameters
    preprocess = adapt_to_table if has_table else None
    runner.execute_notebook(path, executed_path, parameters, environment, extensions, preprocess)
    progress = f"{len(list(executed_path.parent.glob('*.ipynb')))}/{len(list_chapters(has_table))}"
    print(f"{progress:>5}  {name}  ({time.perf_counter() - start:.0f} s)", flush=True)


def run_chapter_for_make(name: str, output_directory: Path) -> None:
    """Execute one chapter, and write a make rule that lists its dependencies."""
    executed_path, start = output_directory / "executed" / f"{name}.ipynb", time.time()
    cache_directory = _select_cache_directory(executed_path.parent / "curves")
    with TemporaryDirectory() as directory:
        trace_path = Path(directory, "trace")
        run_chapter(name, output_directory, {}, cache_directory, trace_path)
        rule = dependency_trace.format_make_rule(executed_path, trace_path)
    executed_path.with_suffix(".d").write_text(rule)
    os.utime(executed_path, (start, start))  # so that make detects an edit saved during the run


def _select_cache_directory(parent: Path) -> Path:
    """Return a directory keyed on the source code and library versions, and delete stale ones."""
    digest = sha256(" ".join(map(version, ["numba", "numpy", "pandas", "scikit-learn"])).encode())
    for path in sorted(dependency_trace.PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(path.read_bytes())
    directory = parent / digest.hexdigest()[:12]
    for stale_directory in set(parent.glob("*")) - {directory}:
        shutil.rmtree(stale_directory, ignore_errors=True)
    return directory.resolve()


def get_quick_parameters(name: str) -> dict[str, object]:
    """Return the parameters that quick mode overrides in one chapter."""
    names = set(runner.get_parameter_names(NOTEBOOK_DIRECTORY / f"{name}.ipynb"))
    if name.endswith(_FAST_CHAPTERS):
        names.remove("n_trees")
    return {key: value for key, value in QUICK_PARAMETERS.items() if key in names}
