"""The quantities that the chapters measure: relative errors, and correlation between trees."""

import numpy as np
import pandas as pd

from rfcore._formatting import format_percent_change
from rfcore.forest import Forest
from rfcore.study.datasets import Dataset

type Numeric = float | pd.Series | pd.DataFrame


def compute_percent_change(before: Numeric, after: Numeric) -> Numeric:
    """Return how much higher `after` is, as a percentage of `before`.

    An error rate can be 0. From there, no change is 0 and any other is infinite.
    """
    difference = after - before
    with np.errstate(divide="ignore"):
        return np.divide(100 * difference, before + (difference == 0))


def describe_change(before: float, after: float) -> str:
    """Return a comparison for "than" to follow, such as "2.1% lower"."""
    percent = compute_percent_change(before, after)
    if round(percent, 1) == 0:
        return "no higher"
    return format_percent_change(percent) if np.isfinite(percent) else "higher"


def predict_per_tree(forest: Forest, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return predictions of shape (test rows, trees), and the targets as one column.

    A classifier has a row for each test row and class: its probability, and its 0/1 indicator.
    """
    predictions, targets = forest.predict_trees(data.X_test), data.y_test.to_numpy()[:, None]
    if data.is_classification:
        predictions = predictions.swapaxes(1, 2).reshape(-1, predictions.shape[1])
        targets = targets == forest.classes_
    return predictions, targets.astype(float).reshape(-1, 1)


def compute_mean_correlation(columns: np.ndarray) -> float:
    """Return the Pearson correlation, averaged over all pairs of `columns` that vary."""
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    if columns.shape[1] < 2:
        return np.nan
    correlations = np.corrcoef(columns, rowvar=False)
    return correlations[np.triu_indices_from(correlations, k=1)].mean()
