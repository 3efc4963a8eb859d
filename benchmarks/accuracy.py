"""Test error with each library's defaults, and the coverage of prediction intervals."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import brier_score_loss, mean_pinball_loss, mean_squared_error

from benchmarks import ranger
from benchmarks.peers import RANGER, SCIKIT_LEARN, THREAD_COUNT, get_missing_names
from benchmarks.timing import time_functions
from benchmarks.worker import Worker, predict_frame
from benchmarks.workloads import Forest, Workload, encode_categorical_split, get_task_suffix
from rfcore.study.datasets import Dataset

FOREST_PEERS = SCIKIT_LEARN, RANGER


def compute_default_errors(splits: Sequence[Dataset], tree_count: int) -> pd.Series:
    """Return each model's root mean loss over the splits. See `compute_loss`."""
    losses = pd.DataFrame(
        _compute_rfcore_losses(Workload(data, tree_count), seed) for seed, data in enumerate(splits)
    )
    targets = [data.y_test for data in splits]
    for name, predictions in _predict_with_peers(splits, tree_count).items():
        losses[name] = list(map(compute_loss, targets, predictions, strict=True))
    return losses.mean() ** 0.5


def compute_error_ratios(errors: pd.DataFrame) -> pd.DataFrame:
    """Divide the `rfcore` column by each other one, and by the lower error of the peer forests."""
    others = errors.drop(columns="rfcore")
    if not get_missing_names(FOREST_PEERS):
        others["best peer forest"] = errors[[peer.name for peer in FOREST_PEERS]].min(axis=1)
    return others.rdiv(errors["rfcore"], axis="index")


def summarize_ratios(ratios: pd.DataFrame, table_sets: pd.Series) -> pd.DataFrame:
    """Return each column's geometric mean, median and maximum, within each set of tables."""
    by_set = ratios.groupby(table_sets, sort=False)
    statistics = {"mean": by_set.agg(gmean), "median": by_set.median(), "worst": by_set.max()}
    summary = pd.concat(statistics).T[[(s, name) for name in by_set.groups for s in statistics]]
    summary.columns = pd.Index(f"{name}: {statistic}" for statistic, name in summary.columns)
    return summary.rename_axis("compared with")


def compute_loss(y: pd.Series, predictions: pd.DataFrame) -> float:
    """Return the MSE, or the Brier score summed over classes, of the rows that have a prediction.

    `predictions` has one column for a numeric target, and otherwise one for each training class.
    """
    has_prediction = predictions.notna().all(axis="columns").to_numpy()
    y, predictions = y[has_prediction], predictions[has_prediction]
    if pd.api.types.is_numeric_dtype(y):
        return mean_squared_error(y, predictions)
    labels = sorted({*y, *predictions.columns})
    probabilities = predictions.reindex(columns=labels, fill_value=0.0)
    return brier_score_loss(y, probabilities, labels=labels, scale_by_half=False)


def measure_pilot_cost(workload: Workload) -> float:
    """Return the time of a default fit divided by that of a textbook fit, over three seeds."""

    def fit(create_forest: Callable[[int], Forest]) -> None:
        for seed in 1, 2, 3:
            create_forest(seed).fit(workload.data.X, workload.data.y)

    fits = {
        "default": lambda: fit(workload.create_default_forest),
        "textbook": lambda: fit(workload.create_textbook_forest),
    }
    seconds = time_functions(fits, workload.round_count)
    return seconds["default"] / seconds["textbook"]


def evaluate_intervals(splits: Sequence[Dataset], tree_count: int) -> pd.Series:
    """Return the mean coverage and interval score of the 80%, 90% and 99% intervals."""
    results = []
    for seed, data in enumerate(splits):
        forest = Workload(data, tree_count).create_default_forest(seed).fit(data.X, data.y)
        y, result = data.y_test.to_numpy(), {}
        for alpha in 0.2, 0.1, 0.01:
            low, high = forest.predict_quantiles(data.X_test, [alpha / 2, 1 - alpha / 2]).T
            result[f"{1 - alpha:.0%}: coverage"] = np.mean((low <= y) & (y <= high))
            result[f"{1 - alpha:.0%}: score"] = compute_interval_score(y, low, high, alpha)
        results.append(result)
    return pd.DataFrame(results).mean()


def compute_interval_score(y: np.ndarray, low: np.ndarray, high: np.ndarray, alpha: float) -> float:
    """Return Winkler's score: the mean width, plus 2 / `alpha` times the mean distance outside."""
    low_loss = mean_pinball_loss(y, low, alpha=alpha / 2)
    high_loss = mean_pinball_loss(y, high, alpha=1 - alpha / 2)
    return 2 / alpha * (low_loss + high_loss)


def _compute_rfcore_losses(workload: Workload, seed: int) -> dict[str, float]:
    data = workload.data
    forest = workload.create_default_forest(seed).fit(data.X, data.y)
    textbook_forest = workload.create_textbook_forest(seed).fit(data.X, data.y)
    if data.is_classification:
        oob_predictions = pd.DataFrame(forest.oob_decision_function_, columns=forest.classes_)
    else:
        oob_predictions = pd.DataFrame(forest.oob_prediction_)
    return {
        "rfcore": compute_loss(data.y_test, predict_frame(forest, data.X_test)),
        "OOB estimate": compute_loss(data.y, oob_predictions),
        "textbook": compute_loss(data.y_test, predict_frame(textbook_forest, data.X_test)),
    }


def _predict_with_peers(
    splits: Sequence[Dataset], tree_count: int
) -> dict[str, list[pd.DataFrame]]:
    """Return each peer's test predictions for each split."""
    encoded_splits = [encode_categorical_split(data) for data in splits]

    def predict(class_prefix: str, **parameters: object) -> list[pd.DataFrame]:
        import_path = f"{SCIKIT_LEARN.module}.{class_prefix}{get_task_suffix(splits[0])}"
        return SCIKIT_LEARN.request(Worker.predict_splits, import_path, parameters, encoded_splits)

    # scikit-learn's forests have no native categories for more than two classes.
    is_multiclass = splits[0].is_classification and splits[0].y.nunique() > 2
    predictions = {
        SCIKIT_LEARN.name: predict(
            "RandomForest",
            n_estimators=tree_count,
            n_jobs=THREAD_COUNT,
            categorical_features=None if is_multiclass else "from_dtype",
        ),
        "boosting": predict("HistGradientBoosting"),
    }
    if RANGER.is_available:
        predictions[RANGER.name] = [ranger.predict_with_defaults(s, tree_count) for s in splits]
    return predictions
