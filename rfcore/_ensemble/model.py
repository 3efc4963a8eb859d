"""The state of a fitted forest."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._input.columns import Label
from .._input.schema import Schema
from .._input.training import Fingerprint
from .._kernels.layout import Array, StoppingParams, TreeParams, Trees, to_row_major
from .._kernels.predict.oob import OOBState
from .._kernels.sample import count_draws
from .calibration import Calibration, calibrate, estimate_support
from .decision import DecisionRule
from .predict import predict_grid_means, predict_means
from .scoring import Predictions
from .trend import Trend


@dataclass(frozen=True)
class Model:
    schema: Schema
    classes: Array  # empty for regression
    seed: int
    params: TreeParams
    stopping: StoppingParams
    pilot_selection: dict[str, float]  # the parameters that the pilot set
    max_bins: int | None
    directions: list[int]  # each feature's monotonic constraint
    trees: Trees
    fingerprint: Fingerprint
    target: Array  # of the training rows of positive weight
    weights: Array  # of all training rows
    groups: Array  # of all training rows, or empty; -1 for a group of weight 0
    oob: OOBState  # of the rows of positive weight
    zero_weight_predictions: Array  # OOB predictions of the rows of weight 0
    curve: Array  # the OOB error after each tree
    trend: Trend | None = None  # if there is one, the trees predict its residuals
    decision_rule: DecisionRule = field(default_factory=DecisionRule)

    @property
    def n_trees(self) -> int:
        return len(self.curve)

    @property
    def n_outputs(self) -> int:
        return max(len(self.classes), 1)

    @cached_property
    def has_positive_weight(self) -> Array:
        return self.weights > 0

    @property
    def positive_weights(self) -> Array:
        return self.weights[self.has_positive_weight]

    @cached_property
    def positive_weight_groups(self) -> Array:
        return self.groups[self.has_positive_weight] if len(self.groups) else self.groups

    @property
    def trend_weight(self) -> float:
        return self.trend.weight if self.trend else 0.0

    @cached_property
    def tree_target(self) -> Array:
        """The values that the trees were grown on."""
        return self.target - self.trend.oob_offsets if self.trend else self.target

    @cached_property
    def calibration(self) -> Calibration | None:
        return calibrate(self.oob, self.tree_target, self.positive_weights)

    @cached_property
    def target_support(self) -> tuple[float, float]:
        return estimate_support(self.target)

    def predict_means(self, X: Array, n_jobs: int | None) -> Array:
        """Return the whole model's predictions: (rows, outputs)."""
        return self.add_trend(X, predict_means(self.trees, X, len(self.classes), n_jobs))

    def add_trend(self, X: Array, tree_means: Array) -> Array:
        return self.trend.combine(self.trend.sum_terms(X), tree_means) if self.trend else tree_means

    def predict_grid_means(self, X: Array, feature: int, grid: Array, n_jobs: int | None) -> Array:
        """Return `predict_means` with `feature` set to each grid value: (grid, rows, outputs)."""
        means = predict_grid_means(self.trees, X, feature, grid, len(self.classes), n_jobs)
        if not (trend := self.trend):
            return means
        other_terms = trend.sum_terms(X) - trend.sum_terms(X[:, [feature]], [feature])
        return trend.combine(
            trend.sum_terms(grid[:, None], [feature])[:, None] + other_terms, means
        )

    def get_output_index(self, target_class: Label) -> int:
        """Return the prediction column of `target_class`; for two classes, by default 1."""
        classes = self.classes.tolist()
        if target_class is None and len(classes) <= 2:
            return max(len(classes) - 1, 0)
        if not classes:
            raise ValueError(f"target_class must be None for a regressor; got {target_class!r}.")
        if target_class not in classes:
            raise ValueError(f"target_class must be one of {classes}; got {target_class!r}.")
        return classes.index(target_class)

    def count_inbag_draws(self, trees: range) -> Array:
        """Return each training row's in-bag count in each of `trees`: (trees, rows).

        A row of weight 0 is never drawn itself, but has the count of its group.
        """
        drawn = np.empty((len(trees), len(self.target)), np.int32)
        count_draws(
            np.uint64(self.seed), trees.start, self.params, self.positive_weight_groups, drawn
        )
        if len(self.groups):
            by_group = np.zeros((len(trees), self.params.n_groups + 1), np.int32)
            by_group[:, self.positive_weight_groups] = drawn
            return by_group[:, self.groups]
        counts = np.zeros((len(trees), len(self.weights)), np.int32)
        counts[:, self.has_positive_weight] = drawn
        return counts

    def get_oob_predictions(self) -> Predictions:
        return Predictions.from_oob_state(
            self.oob, self.target, self.positive_weights, self.classes, self.trend
        )

    def compute_oob_means(self) -> Array:
        """Return each training row's OOB prediction; NaN if it has no OOB tree."""
        means = np.full((len(self.weights), self.n_outputs), np.nan)
        scored_rows = np.flatnonzero(self.has_positive_weight)[self.oob.n_oob_trees > 0]
        means[scored_rows] = self.get_oob_predictions().means
        means[~self.has_positive_weight] = self.zero_weight_predictions
        return means

    def check_training_rows(self, X: Array, target: Array | None = None) -> Array:
        """Check that X is the encoded training data, and return its rows of positive weight."""
        if len(X) != len(self.weights):
            raise ValueError(
                f"X must match the training data: expected {len(self.weights)} rows, got {len(X)}."
            )
        X = to_row_major(X if self.has_positive_weight.all() else X[self.has_positive_weight])
        if not self.fingerprint.matches(
            X, self.target if target is None else target[self.has_positive_weight]
        ):
            raise ValueError("X and y must match the training data: values or row order differ.")
        return X
