"""Scores and their confidence intervals.

`outputs` is a DataFrame with a column of probabilities for each class, or the column `prediction`.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics

BLOCK_COUNT = 30


class Metric(StrEnum):
    AUC = "AUC"
    R_SQUARED = "R²"
    RANK_CORRELATION = "rank correlation"

    @property
    def chance(self) -> float:
        return 0.5 if self is Metric.AUC else 0.0

    def score(self, y: pd.Series, outputs: pd.DataFrame) -> float:
        """Return NaN if y is constant. Each class's one-vs-rest AUC is weighted by its size."""
        if y.nunique() < 2:
            return np.nan
        if self is Metric.R_SQUARED:
            return metrics.r2_score(y, outputs["prediction"])
        if self is Metric.RANK_CORRELATION:
            prediction = outputs["prediction"]
            return stats.spearmanr(y, prediction).statistic if np.ptp(prediction) else 0.0
        indicators = pd.get_dummies(y, drop_first=outputs.shape[1] == 2)
        probabilities = outputs[indicators.columns].to_numpy()
        return metrics.roc_auc_score(indicators.to_numpy(), probabilities, average="weighted")


def select_metric(y: pd.Series) -> Metric:
    """R² is unstable if the most extreme 1% of the rows hold a third of the variance."""
    if y.dtype != float:
        return Metric.AUC
    squares = (y - y.mean()) ** 2
    is_skewed = squares.nlargest(max(len(y) // 100, 1)).sum() > squares.sum() / 3
    return Metric.RANK_CORRELATION if is_skewed and len(y) >= 100 else Metric.R_SQUARED


def compute_loss(y: pd.Series, outputs: pd.DataFrame) -> float:
    """Return the mean squared error or the Brier score: the loss by which a forest tunes itself."""
    if y.dtype == float:
        return metrics.mean_squared_error(y, outputs["prediction"])
    return metrics.brier_score_loss(y, outputs.to_numpy(), labels=list(outputs))


class Estimate(NamedTuple):
    """A value and its 95% confidence interval, which is NaN if the rows are too few."""

    value: float
    low: float
    high: float


def estimate_interval(
    statistic: Callable[[np.ndarray], float], blocks: pd.Series, y: pd.Series
) -> Estimate:
    """Apply a delete-a-block jackknife to `statistic`, which takes a mask of the rows."""
    sample_size = len(y) // 3 if y.dtype == float else len(y) - y.value_counts().max()

    def compute_margin(blocks: np.ndarray) -> float:
        replicates = [statistic(blocks != block) for block in np.unique(blocks)]
        dof = min(len(replicates), sample_size) - 1
        std_error = np.sqrt((len(replicates) - 1) * np.var(replicates))
        return stats.t.ppf(0.975, dof) * std_error if dof >= 2 else np.nan

    value, margin = statistic(np.ones(len(y), bool)), compute_margin(blocks.to_numpy())
    if blocks.nunique() < BLOCK_COUNT:  # a few blocks can agree more closely than single rows do
        margin = np.maximum(margin, compute_margin(np.arange(len(y)) % BLOCK_COUNT))
    return Estimate(value, value - margin, value + margin)


def adjust_p_values(p_values: pd.Series) -> pd.Series:
    """Apply Holm's (1979) correction for multiple tests."""
    ordered = p_values.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def select_threshold(is_positive: pd.Series, probability: pd.Series) -> float:
    """Maximize the Matthews correlation, which balances precision and recall for a rare class."""
    if is_positive.nunique() < 2 or probability.nunique() < 2:
        return 0.5
    fpr, tpr, thresholds = metrics.roc_curve(is_positive, probability, drop_intermediate=False)
    flag_rate = (fpr + is_positive.mean() * (tpr - fpr))[1:-1]
    best = np.argmax((tpr - fpr)[1:-1] / np.sqrt(flag_rate * (1 - flag_rate))) + 1
    return float(np.clip(float(f"{thresholds[best : best + 2].mean():.3g}"), 0.001, 0.999))
