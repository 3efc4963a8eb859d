"""Peak memory of a fit, and the size of the saved forest."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.datasets import make_friedman1

import rfcore
from benchmarks.probe import get_peak_rss_bytes


def measure_memory(row_count: int, tree_count: int) -> pd.DataFrame:
    """Return each fit's increase in peak RSS, its saved size, and their ratios to scikit-learn."""
    # scikit-learn counts a row that is sampled twice once, so its 6 is about rfcore's 9.
    forests = [("rfcore", 6), ("rfcore", 9), ("scikit-learn", 6)]
    # A direct child would inherit this process's peak RSS; a fork server's children do not.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        results = [
            pool.submit(_measure_fit, *forest, row_count, tree_count).result() for forest in forests
        ]
    index = pd.MultiIndex.from_tuples(forests, names=["forest", "min_samples_split"])
    table = pd.DataFrame(results, index, ["peak, MB", "saved, MB", "million leaves"]) / 1e6
    ratios = table / table.iloc[-1]
    return table.assign(**{"peak ratio": ratios["peak, MB"], "saved ratio": ratios["saved, MB"]})


def _measure_fit(
    library: str, min_samples_split: int, row_count: int, tree_count: int
) -> tuple[int, int, int]:
    forest = (rfcore if library == "rfcore" else ensemble).RandomForestRegressor(
        tree_count, max_features=10, min_samples_split=min_samples_split, n_jobs=-1, random_state=0
    )
    forest.fit(np.eye(10), np.arange(10))  # load the compiled code before the baseline is taken
    X, y = make_friedman1(row_count, 30, noise=1, random_state=0)
    baseline = get_peak_rss_bytes()
    forest.fit(X, y)
    peak_increase = get_peak_rss_bytes() - baseline
    with TemporaryDirectory() as directory:
        path = Path(directory, "forest")
        if library == "rfcore":
            rfcore.save(forest, path)
            leaf_count = rfcore.tree_shapes(forest)["leaves"].sum()
        else:
            path.write_bytes(pickle.dumps(forest))
            leaf_count = sum(tree.get_n_leaves() for tree in forest)
        return peak_increase, path.stat().st_size, leaf_count
