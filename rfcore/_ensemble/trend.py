"""The linear trend of `LinearForestRegressor`, as a function of the encoded matrix.

    linear     = clip(intercept + sum of each feature's term, target_range)
    prediction = clip(weight * linear + mean of the trees, target_range)

No method uses BLAS, so results are the same on every processor. `ridge` fits the trend.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._input.targets import winsorize_target
from .._kernels.layout import NUMERIC, Array, TrainingTable

CELLS_PER_BLOCK = 30_000  # a block's temporaries stay in the cache
ALL_FEATURES = slice(None)
NO_FOLD = -1  # of a row that no model was fitted on, nor any row of its group

type Features = slice | list[int] | Array


class LinearModel(NamedTuple):
    """An intercept and one term per feature. The arrays are by feature, except `level_offsets`.

    A numeric feature's term is `slope * (clip(x, lower_bound, upper_bound) - fill_value)`, or its
    `missing_offset` if x is NaN. A categorical feature's is `level_offsets[first_level + x]`.
    """

    intercept: float
    lower_bounds: Array  # the range of the training inliers, extended by its width on each side
    upper_bounds: Array
    fill_values: Array  # the training mean
    slopes: Array  # 0 for a categorical feature
    missing_offsets: Array
    first_levels: Array  # as in the schema: NUMERIC for a numeric feature
    level_offsets: Array  # 0 for a rare or unseen level
    term_means: Array  # over the training rows

    def compute_terms(self, X: Array, features: Features = ALL_FEATURES) -> Array:
        """Return each row's term for each of `features`, which are the columns of X."""
        terms = np.ascontiguousarray(X).clip(
            self.lower_bounds[features], self.upper_bounds[features]
        )
        terms -= self.fill_values[features]
        terms *= self.slopes[features]
        np.copyto(terms, self.missing_offsets[features], where=np.isnan(terms))
        first_levels = self.first_levels[features]
        is_categorical = first_levels != NUMERIC
        levels = X[:, is_categorical].astype(np.intp) + first_levels[is_categorical]
        terms[:, is_categorical] = self.level_offsets[levels]
        return terms

    def sum_terms(self, X: Array, features: Features = ALL_FEATURES) -> Array:
        """Return the intercept plus the terms of `features`, which are the columns of X."""
        blocks = np.array_split(X, 1 + X.size // CELLS_PER_BLOCK)
        sums = [self.compute_terms(block, features).sum(axis=1) for block in blocks]
        return self.intercept + np.concatenate(sums)


@dataclass(frozen=True)
class Trend:
    """A linear model, and the cross-fitted models that replace it in every OOB result.

    A training row's residual comes from the model of its fold, which was fitted without the row
    and its group. The trees are grown on these residuals, so OOB results are not optimistic.
    """

    weight: float
    target_range: tuple[float, float]
    linear_model: LinearModel
    fold_models: tuple[LinearModel, ...]
    folds: Array  # of all training rows
    oob_sums: Array  # `sum_terms` of those of positive weight, each by the model of its fold
    target: Array  # of those of positive weight
    weights: Array  # of all training rows

    @cached_property
    def oob_folds(self) -> Array:
        return self.folds[self.weights > 0]

    @cached_property
    def _target_ranges(self) -> Array:
        """The range of the target without each fold. The last row is for NO_FOLD."""
        folds = [*range(len(self.fold_models)), NO_FOLD]
        targets = (self.target[self.oob_folds != fold] for fold in folds)
        return np.array([(target.min(), target.max()) for target in targets])

    def get_target_range(self, folds: Array | None = None) -> Array:
        """Return the lower and upper bound; with `folds`, those of each row's fold model."""
        return self._target_ranges[NO_FOLD if folds is None else folds].T

    def sum_terms(
        self, X: Array, features: Features = ALL_FEATURES, folds: Array | None = None
    ) -> Array:
        """Return `LinearModel.sum_terms`; with `folds`, by the model of each row's fold."""
        if folds is None:
            return self.linear_model.sum_terms(X, features)
        sums = np.empty(len(X))
        for fold, model in enumerate([self.linear_model, *self.fold_models], NO_FOLD):
            sums[folds == fold] = model.sum_terms(X[folds == fold], features)
        return sums

    def compute_offsets(self, sums: Array, folds: Array | None = None) -> Array:
        """Return the trend's part of the prediction, from `sum_terms` of all features."""
        return self.weight * sums.clip(*self.get_target_range(folds))

    @property
    def oob_offsets(self) -> Array:
        """The offsets that the trees' residuals exclude.

        They are clipped as the final model's are, or the trees would add the excess a second time.
        """
        return self.compute_offsets(self.oob_sums)

    def combine(self, sums: Array, tree_means: Array, folds: Array | None = None) -> Array:
        """Return the whole model's predictions. `tree_means` has a last axis of length 1."""
        predictions = self.compute_offsets(sums) + tree_means[..., 0]
        return predictions.clip(*self.get_target_range(folds))[..., None]

    def add_shapley_values(self, X: Array, values: Array, base_value: float) -> tuple[Array, float]:
        """Return the whole model's Shapley values and base value, from those of the trees."""
        model = self.linear_model
        linear_base = model.intercept + model.term_means.sum()
        linear_values = self._clip_total(model.compute_terms(X) - model.term_means, linear_base)
        base_value += self.weight * linear_base
        return self._clip_total(values + self.weight * linear_values, base_value), base_value

    def _clip_total(self, values: Array, base_value: float) -> Array:
        """Scale down each row of `values` whose total with `base_value` exceeds `target_range`."""
        totals = values.sum(axis=1, keepdims=True)
        clipped = totals.clip(*np.subtract(self.target_range, base_value))
        return values * np.divide(clipped, totals, out=np.ones_like(totals), where=totals != 0)


def apply_trend(
    table: TrainingTable, trend: Trend | None, weight: float | str
) -> tuple[TrainingTable, Trend | None]:
    """Return the table that the trees are grown on, and the trend at `weight`; None at 0."""
    if not (trend and weight):
        return table, None
    trend = replace(trend, weight=float(weight))
    return subtract_offsets(table, trend.oob_offsets), trend


def subtract_offsets(table: TrainingTable, offsets: Array) -> TrainingTable:
    """Return the table with residuals as its target."""
    residuals = table.target - offsets
    winsorized = winsorize_target(residuals)
    has_outliers = bool(np.any(winsorized != residuals))
    return table._replace(target=residuals, winsorized_target=winsorized, has_outliers=has_outliers)
