"""Time to fit and to predict. A missing peer is omitted from each result."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, inspection
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

import rfcore
from benchmarks import ranger
from benchmarks.peers import (
    LIGHTGBM,
    ONEDAL,
    QUANTILE_FOREST,
    RANGER,
    SCIKIT_LEARN,
    THREAD_COUNT,
    PythonPeer,
)
from benchmarks.timing import measure_seconds, run_interleaved_timings, time_functions
from benchmarks.worker import Worker
from benchmarks.workloads import Workload, encode_categorical_split, get_task_suffix

PREDICT_PEERS = ONEDAL, SCIKIT_LEARN
FIT_PEERS = *PREDICT_PEERS, RANGER
POST_FIT_PEERS = SCIKIT_LEARN, QUANTILE_FOREST, RANGER
COMMON_PARAMETERS = {"random_state": 0, "n_jobs": THREAD_COUNT}


class FitResult(NamedTuple):
    fit_seconds: float
    predict_seconds: float  # for the training rows
    test_error: float


def run_rfcore(workload: Workload, **overrides: object) -> FitResult:
    """Fit from the DataFrame, so the time includes validation, encoding and OOB results."""
    data, forest = workload.data, workload.create_textbook_forest(n_jobs=THREAD_COUNT, **overrides)
    fit_seconds = measure_seconds(lambda: forest.fit(data.X, data.y))
    test_error = data.compute_test_error(forest.predict(data.X_test))
    return FitResult(fit_seconds, measure_seconds(lambda: forest.predict(data.X)), test_error)


def run_python_peer(peer: PythonPeer, workload: Workload) -> FitResult:
    X, X_test = workload.matrices
    fit_seconds = _fit_peer_forest(peer, workload, workload.parameters)
    _, predictions = peer.request(Worker.call_method, "predict", X_test)
    return FitResult(fit_seconds, _time_predict(peer, X), workload.compute_test_error(predictions))


def run_ranger(workload: Workload) -> FitResult:
    fit_seconds, predictions = ranger.time_fits(workload)
    return FitResult(fit_seconds, np.nan, workload.compute_test_error(predictions))


def compare_fits(
    workload: Workload, skip_slow_peers: bool = False, include_binned: bool = False
) -> pd.DataFrame:
    """Return a `FitResult` for each library, at equal settings."""
    runners: dict[str, Callable[[], FitResult]] = {"rfcore": partial(run_rfcore, workload)}
    for peer in [ONEDAL] if skip_slow_peers else PREDICT_PEERS:
        if peer.is_available:
            runners[peer.name] = partial(run_python_peer, peer, workload)
    if RANGER.is_available and not skip_slow_peers:
        runners[RANGER.name] = partial(run_ranger, workload)
    if include_binned:
        runners["rfcore, 255 bins"] = partial(run_rfcore, workload, max_bins=255)
    results = run_interleaved_timings(runners, workload.round_count)
    return results.set_axis(FitResult._fields, axis="columns")


def time_to_reach_error(workload: Workload) -> pd.DataFrame:
    """Double each library's trees until its test RMSE is within 2% of the default forest's."""
    data = workload.data
    X, y, X_test = encode_categorical_split(data)

    def fit_rfcore(tree_count: int) -> tuple[float, np.ndarray]:
        forest = workload.create_default_forest().set_params(n_estimators=tree_count)
        return measure_seconds(lambda: forest.fit(data.X, data.y)), forest.predict(data.X_test)

    def fit_lightgbm(tree_count: int) -> tuple[float, np.ndarray]:
        parameters = COMMON_PARAMETERS | {"n_estimators": tree_count, "verbose": -1}
        seconds = LIGHTGBM.request(Worker.fit, "lightgbm.LGBMRegressor", parameters, X, y)
        return seconds, LIGHTGBM.request(Worker.call_method, "predict", X_test)[1]

    reference_error = data.compute_test_error(fit_rfcore(workload.tree_count)[1])
    fits = {"rfcore": fit_rfcore} | ({"LightGBM": fit_lightgbm} if LIGHTGBM.is_available else {})
    results = {}
    for name, fit in fits.items():
        for tree_count in (4 << doublings for doublings in range(9)):
            seconds, predictions = fit(tree_count)
            ratio = data.compute_test_error(predictions) / reference_error
            if ratio <= 1.02:
                break
        seconds = min(seconds, fit(tree_count)[0])  # excludes warm-up
        results[name] = {"trees": tree_count, "seconds": seconds, "RMSE ratio": ratio}
    return pd.DataFrame.from_dict(results, orient="index")


def time_default_prediction(workload: Workload) -> pd.Series:
    """Return the seconds to predict the training rows, with each library's default parameters."""
    data = workload.data
    forest = workload.create_default_forest().fit(data.X, data.y)
    timers = {"rfcore": partial(measure_seconds, lambda: forest.predict(data.X))}
    for peer in PREDICT_PEERS:
        if peer.is_available:
            _fit_peer_forest(peer, workload, {"n_estimators": workload.tree_count})
            timers[peer.name] = partial(_time_predict, peer, workload.matrices[0])
    return run_interleaved_timings(timers, workload.round_count)[0]


def time_post_fit_operations(workload: Workload) -> pd.DataFrame:
    """Return the seconds for operations on a regressor, in rfcore and in a peer that has each."""
    X, y, (matrix, _) = workload.data.X, workload.data.y, workload.matrices
    forest = workload.create_textbook_forest().fit(X, y)
    encoded = pd.DataFrame(matrix, columns=X.columns)
    reference = create_scikit_learn_forest(workload).fit(encoded, y)
    serial = clone(reference).set_params(n_jobs=1).fit(encoded, y)  # faster for a single row
    rows, encoded_rows = ([table[i : i + 1] for i in range(20)] for table in (X, encoded))
    feature = X.select_dtypes("number").columns[1]
    options = {"method": "brute", "grid_resolution": 20, "percentiles": (0, 1)}

    def compare(function: Callable[[], object], time_peer: Callable[[], float]) -> pd.Series:
        timers = {"rfcore": lambda: measure_seconds(function), "peer": time_peer}
        return run_interleaved_timings(timers, workload.round_count)[0]

    seconds = {}
    seconds["20 DataFrame rows, one at a time", SCIKIT_LEARN.name] = compare(
        lambda: list(map(forest.predict, rows)),
        lambda: measure_seconds(lambda: list(map(serial.predict, encoded_rows))),
    )
    seconds["partial dependence", SCIKIT_LEARN.name] = compare(
        lambda: rfcore.partial_dependence(forest, X, feature),
        lambda: measure_seconds(
            lambda: inspection.partial_dependence(reference, encoded, [feature], **options)
        ),
    )
    if QUANTILE_FOREST.is_available:
        _fit_peer_forest(QUANTILE_FOREST, workload, workload.parameters, "RandomForestQuantile")
        seconds["quantiles", QUANTILE_FOREST.name] = compare(
            lambda: forest.predict_quantiles(X, [0.1, 0.5, 0.9]),
            lambda: _time_predict(QUANTILE_FOREST, matrix, [0.1, 0.5, 0.9]),
        )
    if RANGER.is_available:
        seconds["fit with permutation importance", RANGER.name] = compare(
            lambda: rfcore.oob_permutation_importance(forest.fit(X, y), X, y),
            lambda: ranger.time_fits(workload, [{"importance": "permutation"}])[0],
        )
    return pd.DataFrame(seconds).T.rename_axis(["operation", "library"])


def time_grid_search(
    workload: Workload, grid: dict[str, list[float]], **overrides: object
) -> pd.Series:
    data, forest = workload.data, workload.create_textbook_forest(**overrides)
    timers = {
        "rfcore": lambda: measure_seconds(lambda: rfcore.grid_search(forest, data.X, data.y, grid))
    }
    ranger_grid = [
        {
            "mtry": point["max_features"],
            "min.node.size": point["min_samples_split"] - 1,
            "replace": point["bootstrap"],
            "sample.fraction": point["max_samples"],
        }
        for point in ParameterGrid(grid)
    ]
    if RANGER.is_available:
        timers[RANGER.name] = lambda: ranger.time_fits(workload, ranger_grid)[0]
    return run_interleaved_timings(timers, min(2, workload.round_count))[0]


def time_variations(workload: Workload) -> pd.Series:
    """Return the seconds for a baseline fit, and for fits that each differ in one respect."""
    X, y, rng = workload.data.X, workload.data.y, np.random.default_rng(0)
    X_categorical = X.copy()
    for name in X.columns[X.nunique() > 1000][::3]:
        bins = pd.qcut(X[name].rank(method="first"), 1000, labels=False)
        # Shuffled labels, so that the forest must learn the order of the levels.
        X_categorical[name] = pd.Categorical(rng.permutation(1000)[bins])

    def fit(X: pd.DataFrame = X, weights: np.ndarray | None = None, **overrides: object) -> None:
        workload.create_textbook_forest(**overrides).fit(X, y, weights)

    variations = {
        "baseline": partial(fit),
        "10% missing in every column": partial(fit, X.mask(rng.random(X.shape) < 0.1)),
        "sample weights": partial(fit, weights=rng.lognormal(size=len(X))),
        "a third of the continuous columns as 1,000 levels": partial(fit, X_categorical),
        "random splits": partial(fit, splitter="random"),
        "conditional splits": partial(fit, splitter="conditional"),
        "one thread": partial(fit, n_jobs=1),
    }
    if workload.data.is_classification:
        variations["entropy"] = partial(fit, criterion="entropy")
    return time_functions(variations, workload.round_count)


def time_scaling(row_count: int, tree_count: int, round_count: int) -> pd.Series:
    """Return the seconds for a baseline fit, and with 10x the rows, trees, columns or classes."""

    def prepare_fit(
        row_count: int = row_count,
        tree_count: int = tree_count,
        column_count: int = 12,
        class_count: int = 10,
    ) -> Callable[[], object]:
        rng = np.random.default_rng(0)
        X = rng.random((row_count, column_count))
        y = pd.qcut(X[:, :3].sum(axis=1) + rng.normal(0, 0.1, row_count), class_count, labels=False)
        return lambda: rfcore.RandomForestClassifier(
            tree_count, max_features="third", min_samples_split=2, verbose=False
        ).fit(X, y)

    fits = {
        "baseline": prepare_fit(),
        "rows": prepare_fit(row_count=10 * row_count),
        "trees": prepare_fit(tree_count=10 * tree_count),
        "columns": prepare_fit(column_count=120),
        "classes": prepare_fit(class_count=100),
    }
    return time_functions(fits, round_count)


def create_scikit_learn_forest(
    workload: Workload,
) -> ensemble.RandomForestClassifier | ensemble.RandomForestRegressor:
    """Return an unfitted forest in this process, for scikit-learn's inspection functions."""
    forest_class = getattr(ensemble, f"RandomForest{get_task_suffix(workload.data)}")
    return forest_class(**workload.parameters, **COMMON_PARAMETERS)


def _fit_peer_forest(
    peer: PythonPeer,
    workload: Workload,
    parameters: dict[str, int],
    class_prefix: str = "RandomForest",
) -> float:
    import_path = f"{peer.module}.{class_prefix}{get_task_suffix(workload.data)}"
    X, y = workload.matrices[0], workload.encoded_target
    return peer.request(Worker.fit, import_path, parameters | COMMON_PARAMETERS, X, y)


def _time_predict(peer: PythonPeer, *arguments: object) -> float:
    return peer.request(Worker.call_method, "predict", *arguments)[0]
