"""`LinearForestRegressor` against the plain forest and the peers: errors and fit time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from benchmarks.accuracy import compute_loss
from benchmarks.peers import CATBOOST, LIGHTGBM, SCIKIT_LEARN, THREAD_COUNT
from benchmarks.timing import time_functions
from benchmarks.worker import Worker, predict_frame
from benchmarks.workloads import Workload, encode_categorical_split
from rfcore import LinearForestRegressor, RandomForestRegressor
from rfcore.study.datasets import Dataset

REGRESSION_PEERS = CATBOOST, LIGHTGBM, SCIKIT_LEARN
PEER_SPLIT_COUNT = 2  # CatBoost is too slow for all splits
ESTIMATORS = {"linear": LinearForestRegressor, "plain": RandomForestRegressor}


def compare_errors(splits: Sequence[Dataset], tree_count: int) -> pd.Series:
    """Return the linear forest's test RMSE, and that divided by each other RMSE on equal splits."""
    losses = {
        name: [
            _compute_test_loss(estimator(tree_count, random_state=seed, verbose=False), data)
            for seed, data in enumerate(splits)
        ]
        for name, estimator in ESTIMATORS.items()
    }
    linear_losses = losses.pop("linear")
    for name, predictions in _predict_with_peers(splits[:PEER_SPLIT_COUNT], tree_count).items():
        losses[name] = [
            compute_loss(s.y_test, p) for s, p in zip(splits, predictions, strict=False)
        ]
    ratios = {name: sum(linear_losses[: len(v)]) / sum(v) for name, v in losses.items()}
    return pd.Series({"RMSE": np.mean(linear_losses)} | ratios) ** 0.5


def compare_oob_error(
    X: pd.DataFrame, y: pd.Series, groups: pd.Series | None, tree_count: int
) -> pd.Series:
    """Return each forest's 4-fold cross-validated RMSE, divided by its OOB RMSE in those fits."""
    units = np.arange(len(X)) if groups is None else groups.to_numpy()
    folds = list(GroupKFold(4, shuffle=True, random_state=0).split(X, y, units))
    ratios = {}
    for name, estimator in ESTIMATORS.items():
        test_errors, oob_errors = [], []
        for seed, (train, test) in enumerate(folds):
            forest = estimator(tree_count, random_state=seed, verbose=False)
            forest.fit(X.iloc[train], y.iloc[train], None, None if groups is None else units[train])
            test_errors.append(forest.predict(X.iloc[test]) - y.iloc[test])
            oob_errors.append(forest.oob_prediction_ - y.iloc[train])
        test_loss, oob_loss = (pd.concat(e).pow(2).mean() for e in (test_errors, oob_errors))
        ratios[name] = (test_loss / oob_loss) ** 0.5
    return pd.Series(ratios)


def measure_trend_cost(workload: Workload) -> float:
    """Return the time of the linear forest's default fit divided by the plain forest's."""

    def fit(estimator: type[RandomForestRegressor]) -> None:
        for seed in 1, 2:
            forest = estimator(workload.tree_count, random_state=seed, verbose=False)
            forest.fit(workload.data.X, workload.data.y)

    fits = {name: partial(fit, estimator) for name, estimator in ESTIMATORS.items()}
    seconds = time_functions(fits, min(workload.round_count, 2))
    return seconds["linear"] / seconds["plain"]


def _compute_test_loss(forest: RandomForestRegressor, data: Dataset) -> float:
    return compute_loss(data.y_test, predict_frame(forest.fit(data.X, data.y), data.X_test))


def _predict_with_peers(
    splits: Sequence[Dataset], tree_count: int
) -> dict[str, list[pd.DataFrame]]:
    """Return each available peer's test predictions. Only logging and threads are configured."""
    encoded_splits = [encode_categorical_split(data) for data in splits]
    categorical = encoded_splits[0][0].select_dtypes("category").columns.tolist()
    catboost = {"cat_features": categorical, "verbose": False, "allow_writing_files": False}
    forest = {"n_estimators": tree_count, "categorical_features": "from_dtype"}
    requests = [
        (CATBOOST, "CatBoostRegressor", catboost | {"thread_count": THREAD_COUNT}),
        (LIGHTGBM, "LGBMRegressor", {"verbose": -1, "n_jobs": THREAD_COUNT}),
        (SCIKIT_LEARN, "RandomForestRegressor", forest | {"n_jobs": THREAD_COUNT}),
    ]
    return {
        peer.name: peer.request(
            Worker.predict_splits, f"{peer.module}.{class_name}", parameters, encoded_splits
        )
        for peer, class_name, parameters in requests
        if peer.is_available
    }
