"""End-to-end latency of the Python API and of the command line."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import rfcore
from benchmarks.timing import measure_seconds, time_functions
from benchmarks.workloads import Workload

_FIRST_FIT_SCRIPT = """
import time
start = time.perf_counter()
from rfcore import RandomForestRegressor
imported = time.perf_counter()
RandomForestRegressor().fit([[0], [1]], [0, 1])
print([imported - start, time.perf_counter() - imported])
"""


def time_startup() -> pd.DataFrame:
    """Return the seconds to import and to fit, with a cold and then a warm compilation cache."""
    command = [sys.executable, "-c", _FIRST_FIT_SCRIPT]
    with TemporaryDirectory() as cache_directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        seconds = [
            json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.PIPE))
            for _ in range(2)
        ]
    return pd.DataFrame(seconds, pd.Index(["cold", "warm"], name="cache"), ["import", "first fit"])


def time_api_calls(workload: Workload) -> pd.Series:
    """Return the seconds for each main operation of a regression forest."""
    X, y = workload.data.X, workload.data.y
    groups = np.arange(len(X)) // 10
    create_forest = workload.create_default_forest
    forest = create_forest().fit(X, y)
    calls = {
        "textbook fit": lambda: workload.create_textbook_forest().fit(X, y),
        "default fit, with its pilot": lambda: create_forest().fit(X, y),
        "default fit, in groups of ten rows": lambda: create_forest().fit(X, y, groups=groups),
        "predict every row": lambda: forest.predict(X),
        "three quantiles of every row": lambda: forest.predict_quantiles(X),
        "feature_importance": lambda: rfcore.feature_importance(forest, X, y),
        "shap_values of 100 rows": lambda: rfcore.shap_values(forest, X[:100]),
    }
    return time_functions(calls, workload.round_count)


def time_commands(workload: Workload) -> pd.Series:
    """Return the seconds for each command, in a new process."""
    data = workload.data
    with TemporaryDirectory() as directory:
        data.X.assign(target=data.y).to_csv(Path(directory, "table.csv"), index=False)
        data.X[:100].to_csv(Path(directory, "head.csv"), index=False)
        run_python = partial(_run_python, directory)
        run_cli = partial(run_python, "-m", "rfcore.cli")
        predict = partial(run_cli, "predict", "report/model.rfcore")
        report = partial(run_cli, "report", "table.csv", "--target", "target", "--out", "report")
        report_seconds = pd.Series({"rfcore report": measure_seconds(report)})
        commands = {
            "rfcore predict": partial(predict, "table.csv"),
            "rfcore predict --explain 3, 100 rows": partial(predict, "head.csv", "--explain", "3"),
            "rfcore --help": partial(run_cli, "--help"),
            "importing the estimators": partial(run_python, "-c", "import rfcore.forest"),
        }
        return pd.concat([report_seconds, time_functions(commands, workload.round_count)])


def _run_python(directory: str, *arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], cwd=directory, check=True, capture_output=True)
