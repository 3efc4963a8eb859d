"""The speed targets: ratios to the baseline commit, to oneDAL, and between rfcore's own calls."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from llvmlite import binding
from scipy.stats import gmean

import rfcore
from benchmarks import accuracy, speed
from benchmarks.peers import ONEDAL
from benchmarks.timing import measure_seconds, run_interleaved_timings, time_functions
from benchmarks.workloads import (
    FIT_TABLES,
    PUBLIC_TABLES,
    Forest,
    Workload,
    load_dataset,
    load_random_splits,
)

ROOT = Path(__file__).resolve().parents[1]
BASELINE_COMMIT = "025bc49"
AVX2_ENVIRONMENT = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
}
LARGE_TABLES = [
    ("continuous", 200_000),
    ("continuous", 500_000),
    ("skewed", 200_000),
    ("two classes", 200_000),
]


def measure_targets(quick: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the large default fits, and the other ratios, for each instruction set.

    numba reads its target once, so each set has a process. With only one, the ratios to oneDAL
    are omitted: the `fit` table has them.
    """
    features, options = binding.get_host_cpu_features(), ["quick"] if quick else []
    environments: dict[str, dict[str, str]] = {"AVX2" if features.get("avx2") else "native": {}}
    if features.get("avx512f"):
        environments, options = {"AVX-512": {}, "AVX2": AVX2_ENVIRONMENT}, [*options, "oneDAL"]
    command = [sys.executable, "-m", "benchmarks.targets", *options]
    fits, ratios = {}, {}
    for name, variables in environments.items():
        output = subprocess.check_output(command, cwd=ROOT, env=os.environ | variables)
        results, ratios[name] = json.loads(output)
        fits[name] = pd.DataFrame(results).T
    return pd.concat(fits, names=["instructions", "table"]), pd.DataFrame(ratios).rename_axis(
        "ratio"
    )


def time_reproductions(make_target: str) -> pd.Series:
    """Return the seconds for `make` in a clean copy of each commit, in this environment."""
    seconds = {}
    for commit in BASELINE_COMMIT, "HEAD":
        with _export_commit(commit) as directory:
            command = ["make", make_target, f"PY={sys.executable}", "ENV="]
            seconds[commit] = measure_seconds(partial(_run_in_checkout, directory, command))
    return pd.Series(seconds)


def _run_probe(baseline: Path, function: str, *arguments: object) -> list[np.ndarray]:
    """Return the results of the baseline commit, and of this checkout."""
    probe = [
        sys.executable,
        "-P",
        str(ROOT / "benchmarks/probe.py"),
        function,
        json.dumps(arguments),
    ]
    # A direct child would inherit this process's peak RSS; a shell's child does not.
    command = ["sh", "-c", '"$@" & wait $!', "sh", *probe]
    return [np.array(json.loads(_run_in_checkout(path, command))) for path in (baseline, ROOT)]


def _compare_with_baseline(quick: bool) -> tuple[dict[str, dict[str, float]], float]:
    """Return the large default fits, and the time ratio for one row."""
    fits, tree_count = {}, 5 if quick else 500
    with _export_commit(BASELINE_COMMIT) as baseline:
        old, new = _run_probe(baseline, "row", tree_count)  # first: compiling raises the peak RSS
        row_ratio = (new / old).item()
        for name, row_count in [("two classes", 2000)] if quick else LARGE_TABLES:
            old, new = _run_probe(baseline, "fit", name, row_count, tree_count)
            columns = "seconds", "peak, MB", "time ratio", "peak ratio", "RMSE ratio"
            values = *new[:2], *(new / old)
            fits[f"{name}, {row_count:,} rows"] = dict(zip(columns, values, strict=True))
    return fits, row_ratio


def _compare_with_onedal(quick: bool) -> dict[str, float]:
    ratios = {}
    for name, tree_count, row_count in FIT_TABLES[:2] if quick else FIT_TABLES:
        workload = Workload(load_dataset(name, row_count), 5 if quick else tree_count)
        runners = {
            "rfcore": partial(speed.run_rfcore, workload),
            "oneDAL": partial(speed.run_python_peer, ONEDAL, workload),
        }
        seconds = run_interleaved_timings(runners, workload.round_count)[0]
        ratios[f"oneDAL's fit / rfcore's: {workload.label}"] = seconds["oneDAL"] / seconds["rfcore"]
    return ratios


def _measure_small_pilot_cost(quick: bool) -> float:
    names = ["crabs"] if quick else PUBLIC_TABLES.query("set != 'held-out'").index
    tables = (load_random_splits(name)[0] for name in names)
    workloads = (Workload(data, 5 if quick else 500) for data in tables if len(data.X) < 2000)
    return float(gmean(list(map(accuracy.measure_pilot_cost, workloads))))


def _measure_importance_scaling(create_forest: Callable[[Workload], Forest], quick: bool) -> float:
    calls = {}
    for row_count in (200, 2000) if quick else (4300, 43_000):
        workload = Workload(load_dataset("diamonds"), 5 if quick else 100).truncate(row_count)
        X, y = workload.data.X, workload.data.y
        forest = create_forest(workload).fit(X, y)
        calls[str(row_count)] = partial(rfcore.feature_importance, forest, X, y)
    small, large = time_functions(calls, workload.round_count)
    return large / small


@contextmanager
def _export_commit(commit: str) -> Iterator[Path]:
    with TemporaryDirectory() as directory:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
        yield Path(directory)


def _run_in_checkout(directory: Path, command: list[str]) -> bytes:
    environment = os.environ | {"PYTHONPATH": str(directory)}
    return subprocess.check_output(command, cwd=directory, env=environment)


if __name__ == "__main__":
    is_quick = "quick" in sys.argv
    large_fits, single_row_ratio = _compare_with_baseline(is_quick)
    all_ratios = {
        f"one row of Ames from a DataFrame / {BASELINE_COMMIT}": single_row_ratio,
        "default fit / textbook fit, under 2,000 rows": _measure_small_pilot_cost(is_quick),
        "feature_importance, 43,000 / 4,300 rows, default forests": _measure_importance_scaling(
            Workload.create_default_forest, is_quick
        ),
        "feature_importance, 43,000 / 4,300 rows, textbook forests": _measure_importance_scaling(
            Workload.create_textbook_forest, is_quick
        ),
    }
    if "oneDAL" in sys.argv and ONEDAL.is_available:
        all_ratios |= _compare_with_onedal(is_quick)
    print(json.dumps([large_fits, all_ratios]))
