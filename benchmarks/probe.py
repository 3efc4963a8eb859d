"""Measure whichever rfcore is on PYTHONPATH: `python -P probe.py FUNCTION JSON_ARGUMENTS`.

It prints JSON. It also runs against the baseline commit, so it uses only names that both have.
"""

import json
import resource
import sys
import time
import timeit

import numpy as np
from sklearn.datasets import make_classification, make_friedman1

from rfcore import RandomForestClassifier, RandomForestRegressor
from rfcore.study import datasets


def generate_table(name: str, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    if name == "continuous":
        return make_friedman1(row_count, 30, noise=1, random_state=0)
    if name == "two classes":
        return make_classification(row_count, 20, n_informative=10, flip_y=0.1, random_state=0)
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1.2, (row_count, 12))
    return X, X[:, 0] + 2 * np.log(X[:, 1]) + np.sqrt(X[:, 2] * X[:, 3]) + rng.normal(size=len(X))


def measure_default_fit(name: str, row_count: int, tree_count: int) -> list[float]:
    """Return the seconds, the increase in peak RSS, and the test RMSE of a mean or probability."""
    X, y = generate_table(name, row_count + 100_000)
    is_classification = y.dtype.kind == "i"
    estimator_class = RandomForestClassifier if is_classification else RandomForestRegressor
    forest = estimator_class(tree_count, random_state=0, verbose=False)
    forest.fit(X[:100], y[:100])  # load the compiled code
    initial_peak, start = get_peak_rss_bytes(), time.perf_counter()
    forest.fit(X[:row_count], y[:row_count])
    seconds, peak_increase = time.perf_counter() - start, get_peak_rss_bytes() - initial_peak
    X_test, y_test = X[row_count:], y[row_count:]
    means = forest.predict_proba(X_test)[:, 1] if is_classification else forest.predict(X_test)
    return [seconds, peak_increase / 1e6, float(np.sqrt(np.mean((means - y_test) ** 2)))]


def time_single_row(tree_count: int) -> list[float]:
    """Return the seconds to predict a one-row DataFrame of Ames. pandas caches nothing for it."""
    data = datasets.load("ames")
    forest = RandomForestRegressor(tree_count, random_state=0, verbose=False).fit(data.X, data.y)

    def time_rows() -> float:
        rows = [data.X.iloc[[i]] for i in range(100)]
        return timeit.timeit(lambda: list(map(forest.predict, rows)), number=1) / len(rows)

    return [min(time_rows() for _ in range(10))]


def get_peak_rss_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


if __name__ == "__main__":
    function = {"fit": measure_default_fit, "row": time_single_row}[sys.argv[1]]
    print(json.dumps(function(*json.loads(sys.argv[2]))))  # type: ignore[operator]
