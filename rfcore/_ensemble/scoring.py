"""Scores of out-of-bag predictions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from .._input.types import ScoreFunction
from .._kernels.layout import Array
from .._kernels.predict.oob import OOBState
from .trend import Trend


class Predictions(NamedTuple):
    """The predictions of the rows that have at least one OOB tree."""

    target: Array  # a class is its index
    means: Array  # (rows, outputs)
    weights: Array
    classes: Array  # empty for regression

    @classmethod
    def from_oob_state(
        cls, oob: OOBState, target: Array, weights: Array, classes: Array, trend: Trend | None
    ) -> Predictions:
        rows = oob.n_oob_trees > 0
        means = oob.totals[rows] / oob.n_oob_trees[rows, None]
        return cls(
            target[rows].astype(np.intp) if len(classes) else target[rows],
            trend.combine(trend.oob_sums[rows], means, trend.oob_folds[rows]) if trend else means,
            weights[rows],
            classes,
        )

    def get_y_true(self) -> Array:
        """Return the target with its original class labels."""
        return self.classes[self.target] if len(self.classes) else self.target

    def get_perfect_means(self) -> Array:
        """Return the predictions of a perfect model."""
        if len(self.classes):
            return 1.0 * (self.target[:, None] == np.arange(len(self.classes)))
        return self.target[:, None]


type Metric = Callable[[Predictions], float]


def convert_to_predictions(means: Array, classes: Array) -> Array:
    """Return the mean for regression; otherwise the most probable class, the first on a tie."""
    return classes[means.argmax(axis=1)] if len(classes) else means[:, 0]


def compute_rmse(oob: Predictions) -> float:
    return metrics.root_mean_squared_error(oob.target, oob.means[:, 0], sample_weight=oob.weights)


def compute_mae(oob: Predictions) -> float:
    return metrics.mean_absolute_error(oob.target, oob.means[:, 0], sample_weight=oob.weights)


def compute_r_squared(oob: Predictions) -> float:
    if np.ptp(oob.target) == 0:
        return np.nan
    return metrics.r2_score(oob.target, oob.means[:, 0], sample_weight=oob.weights)


def compute_error_rate(oob: Predictions) -> float:
    # zero_one_loss is 1 - accuracy, which differs from `oob_error_` in the last bit.
    return float(np.average(oob.means.argmax(axis=1) != oob.target, weights=oob.weights))


def compute_brier_score(oob: Predictions) -> float:
    labels = np.arange(len(oob.classes))
    return metrics.brier_score_loss(oob.target, oob.means, sample_weight=oob.weights, labels=labels)


def compute_log_loss(oob: Predictions) -> float:
    # scikit-learn also clips at 1 - eps, so a correct, certain prediction would have a loss.
    probabilities = oob.means[np.arange(len(oob.means)), oob.target]
    return float(np.average(-np.log(probabilities.clip(np.finfo(float).eps)), weights=oob.weights))


def get_auc_classes(oob: Predictions) -> Array:
    """Return the classes whose one-vs-rest AUCs are averaged. Two classes have equal AUCs."""
    present = np.unique(oob.target)
    return present[1:] if len(oob.classes) == 2 else present


def compute_auc(oob: Predictions) -> float:
    aucs = [
        metrics.roc_auc_score(oob.target == c, oob.means[:, c], sample_weight=oob.weights)
        for c in get_auc_classes(oob)
    ]
    return float(np.mean(aucs))


REGRESSION_METRICS = {"rmse": compute_rmse, "mae": compute_mae}
CLASSIFICATION_METRICS = {
    "brier": compute_brier_score,
    "log_loss": compute_log_loss,
    "auc": compute_auc,
    "error_rate": compute_error_rate,
}


def wrap_prediction_metric(function: ScoreFunction) -> Metric:
    """Wrap a function of y_true and the output of `predict`."""
    return lambda oob: function(oob.get_y_true(), convert_to_predictions(oob.means, oob.classes))


def wrap_probability_metric(function: ScoreFunction) -> Metric:
    """Wrap a function of y_true and the probabilities; for two classes, of the second."""

    def metric(oob: Predictions) -> float:
        try:
            return function(
                oob.get_y_true(), oob.means[:, 1] if len(oob.classes) == 2 else oob.means
            )
        except (TypeError, ValueError) as error:
            error.add_note(
                "scoring gets y and probabilities. For a function of y and predicted classes, give"
                " the forest oob_score=function instead."
            )
            raise

    return metric


def resolve_metric(
    scoring: str | ScoreFunction | None, oob_score: bool | ScoreFunction, classify: bool
) -> Metric:
    """Return the metric that `scoring` names. The default is the first for the task."""
    if callable(scoring):
        return wrap_probability_metric(scoring) if classify else wrap_prediction_metric(scoring)
    if scoring is None and callable(oob_score):
        return wrap_prediction_metric(oob_score)
    metrics_by_name = CLASSIFICATION_METRICS if classify else REGRESSION_METRICS
    if scoring not in [None, *metrics_by_name]:
        names = ", ".join(map(repr, metrics_by_name))
        raise ValueError(f"scoring must be {names} or a function; got {scoring!r}.")
    return metrics_by_name[scoring or next(iter(metrics_by_name))]


def is_higher_better(metric: Metric, predictions: Predictions) -> bool:
    """Return whether perfect predictions score higher than reversed or constant ones."""
    ideal, order = predictions.get_perfect_means(), predictions.target.argsort()
    reverse = np.empty_like(ideal)
    reverse[order] = ideal[order[::-1]]
    with np.errstate(all="ignore"):
        best, *bad = (
            metric(predictions._replace(means=means))
            for means in (ideal, reverse, ideal[np.full_like(order, order[0])])
        )
    worst = max(bad, key=lambda score: np.nan_to_num(abs(score - best)))
    if best > worst or best < worst:
        return bool(best > worst)
    raise ValueError(
        f"The scoring function gives {best} for perfect predictions and {worst} for bad ones, so"
        " it can't rank models."
    )
