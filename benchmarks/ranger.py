"""Run R's ranger, which exchanges its data with this process through temporary files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.peers import RANGER, THREAD_COUNT
from benchmarks.workloads import Workload
from rfcore.study.datasets import Dataset


def time_fits(
    workload: Workload, overrides: Sequence[Mapping[str, object]] = ({},)
) -> tuple[float, np.ndarray]:
    """Fit once for each item of `overrides`, which uses ranger's parameter names.

    Return the total seconds, measured inside R, and the last forest's test predictions.
    """
    X, X_test = workload.matrices
    parameters = {
        "num.trees": workload.tree_count,
        "mtry": workload.parameters["max_features"],
        "min.node.size": workload.parameters["min_samples_split"] - 1,
        "classification": workload.data.is_classification,
        "num.threads": THREAD_COUNT,
        "seed": 1,
    }
    fits = pd.DataFrame([{**parameters, **override} for override in overrides])
    fits = fits.map(lambda value: str(value).upper() if isinstance(value, bool) else value)
    with TemporaryDirectory() as directory:
        for name, values in {"x": X, "x_test": X_test, "y": workload.encoded_target}.items():
            values.astype(float).tofile(Path(directory, name))
        fits.to_csv(Path(directory, "parameters.csv"), index=False)
        seconds = RANGER.run_script(Path(__file__).with_name("ranger.R"), directory)
        return float(seconds), np.fromfile(Path(directory, "predictions"))


def predict_with_defaults(data: Dataset, tree_count: int) -> pd.DataFrame:
    """Return test predictions, or class probabilities. Missing numbers are median-imputed."""

    def convert_column(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column.astype(float).fillna(column[: len(data.X)].astype(float).median())
        return "v" + column.astype(object).map(str)  # the prefix makes R parse labels as factors

    X, y = pd.concat([data.X, data.X_test]), pd.concat([data.y, data.y_test])
    X = X.set_axis([f"x{index}" for index in range(data.p)], axis="columns")
    table = X.assign(y=y).apply(convert_column)
    with TemporaryDirectory() as directory:
        table[: len(data.X)].to_csv(Path(directory, "train.csv"), index=False)
        table[len(data.X) :].to_csv(Path(directory, "test.csv"), index=False)
        RANGER.run_script(Path(__file__).with_name("ranger_defaults.R"), directory, str(tree_count))
        predictions = pd.read_csv(Path(directory, "predictions.csv"))
    return predictions.rename(columns=lambda name: name.removeprefix("v"))
