"""Fitting the trend: a ridge regression on standardized features, cross-fitted over folds."""

import threading
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import ridge_regression
from threadpoolctl import ThreadpoolController

from .._input.training import TrainingData
from .._kernels.layout import NUMERIC, Array, TrainingTable
from .trend import NO_FOLD, LinearModel, Trend

N_FOLDS = 5
PENALTIES = np.array(
    [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1, 1e1, 1e2]
)  # added to the mean squared error
# A level needs this many rows, or groups. A group's own level would be fitted twice: by the final
# model, and by the trees, whose residuals leave that group out.
MIN_LEVEL_UNITS = 5
MAX_LEVELS = 256  # the most frequent levels get an indicator column; the trees fit the others
MAX_CELLS, MIN_ROWS = 4_000_000, 100  # rows are subsampled to bound the design matrix
# Up to this fraction of a feature's values at each end are outliers, if a gap of this many range
# widths separates them from the others. A skewed feature's tail has no such gap.
MAX_OUTLIER_FRACTION, MIN_OUTLIER_GAP = 0.05, 3
# BLAS results differ in their last bits between processors, which would change splits. So the
# coefficients are rounded to this many standard deviations of the target.
COEFFICIENT_STEP = 2.0**-14

_get_thread_pools = cache(ThreadpoolController)  # scanning the loaded libraries is slow
_blas_lock = threading.Lock()  # BLAS's thread limit is global, and must be restored in order


def fit_trend(training: TrainingData) -> Trend | None:
    """Return a trend of weight 1; or None with only one row, or no usable feature."""
    table, is_positive = training.table, training.weights > 0
    all_folds = _assign_folds(training.weights, training.groups)
    folds, design = all_folds[is_positive], _Design(table)
    if not (folds.any() and design.n_columns):
        return None
    rows = _subsample_rows(folds, max(MAX_CELLS // design.n_columns, MIN_ROWS))
    X, weights = _limit_leverage(table.X[rows], training.weights[is_positive][rows], design.numeric)
    matrix = design.fit_transform(X, weights)
    # The target is winsorized, since one outlier could determine every slope.
    target, target_mean, target_scale = _standardize(table.winsorized_target[rows, None], weights)

    # Idle BLAS threads spin, which slows the trees' threads by more than they save here.
    with _blas_lock, _get_thread_pools().limit(limits=1, user_api="blas"):
        solutions = _cross_fit_ridge(matrix, target[:, 0], weights, folds[rows], design.directions)
    solutions = np.round(solutions / COEFFICIENT_STEP) * COEFFICIENT_STEP * target_scale
    linear_model, *fold_models = (
        design.make_model(target_mean[0] + solution[0], solution[1:], X[folds[rows] != fold])
        for fold, solution in enumerate(solutions, NO_FOLD)
    )
    target_range = float(table.target.min()), float(table.target.max())
    trend = Trend(
        1.0,
        target_range,
        linear_model,
        tuple(fold_models),
        all_folds,
        np.empty(0),
        table.target,
        training.weights,
    )
    return replace(trend, oob_sums=trend.sum_terms(table.X, folds=folds))


def _assign_folds(weights: Array, groups: Array) -> Array:
    """Return the fold of every training row. A group is in one fold."""
    units = groups if len(groups) else np.where(weights > 0, np.cumsum(weights > 0) - 1, -1)
    # The order is random, since rows may cycle through the levels of a feature.
    folds = np.random.RandomState(0).permutation(units.max() + 1) % N_FOLDS
    return np.append(folds, NO_FOLD).astype(np.int8)[units]


def _subsample_rows(folds: Array, max_rows: int) -> Array:
    """Return about `max_rows` row indices, with a row of every fold."""
    rows = np.random.RandomState(1).permutation(len(folds))[:max_rows]
    return np.union1d(rows, np.unique(folds, return_index=True)[1])


def _limit_leverage(X: Array, weights: Array, features: Array) -> tuple[Array, Array]:
    """Return X with the outliers of `features` clipped, and lower weights for their rows."""
    clipped = X.copy()
    for feature in features:
        clipped[:, feature] = _clip_outliers(X[:, feature])
    # A clipped value still distorts the slopes of collinear features. The factor nearly excludes
    # a few such rows, but approaches 1 on a wide table, where most rows may have an outlier.
    has_outlier = np.any((clipped < X) | (clipped > X), axis=1)
    return clipped, weights * np.where(has_outlier, has_outlier.mean(), 1)


def _clip_outliers(column: Array) -> Array:
    """Replace each gross outlier, which would determine the slope, by the nearest inlier."""
    values = np.sort(column[~np.isnan(column)])
    if not len(values):
        return column
    # Values equal to the median don't count, so that a sparse feature keeps its nonzero values.
    tail_size = round(MAX_OUTLIER_FRACTION * np.count_nonzero(values != values[len(values) // 2]))
    lower_tail, upper_tail = values[tail_size::-1], values[-1 - tail_size :]  # both run outward
    bounds = []
    for tail, opposite_end in (lower_tail, upper_tail[0]), (upper_tail, lower_tail[0]):
        precedes_gap = np.abs(np.diff(tail)) / MIN_OUTLIER_GAP > np.abs(tail[:-1] - opposite_end)
        bounds.append(tail[np.append(precedes_gap, True).argmax()])
    return column.clip(*bounds)


def _cross_fit_ridge(
    matrix: Array, target: Array, weights: Array, folds: Array, directions: Array
) -> Array:
    """Return the intercept and coefficients for all rows, and then without each fold.

    All have the penalty with the least cross-validated squared error.
    """

    def solve_ridge(rows: Array | slice, penalties: Array) -> Array:
        # Centering and weighting here halves the time of the `Ridge` estimator on small tables.
        fractions = weights[rows] / weights[rows].sum()
        means, target_mean = fractions @ matrix[rows], fractions @ target[rows]
        roots = np.sqrt(fractions)[:, None]
        X, y = (matrix[rows] - means) * roots, (target[rows, None] - target_mean) * roots
        y = np.tile(y, len(penalties))
        slopes = np.atleast_2d(
            ridge_regression(X, y, penalties, solver="cholesky", check_input=False)
        )
        for i in np.flatnonzero(np.any(slopes * directions < 0, axis=1)):
            slopes[i] = _solve_constrained_ridge(X, y[:, i], penalties[i], directions)
        return np.column_stack([target_mean - slopes @ means, slopes])

    fold_solutions, losses = [], np.zeros(len(PENALTIES))
    for fold in range(folds.max() + 1):
        is_held_out = folds == fold
        solutions = solve_ridge(~is_held_out, PENALTIES)
        predictions = solutions[:, 0] + matrix[is_held_out] @ solutions[:, 1:].T
        predictions = predictions.clip(target.min(), target.max())
        losses += weights[is_held_out] @ (predictions - target[is_held_out, None]) ** 2
        fold_solutions.append(solutions)
    best = [losses.argmin()]
    final_solution = solve_ridge(slice(None), PENALTIES[best])
    return np.vstack([final_solution, *(solutions[best] for solutions in fold_solutions)])


def _solve_constrained_ridge(X: Array, y: Array, penalty: float, directions: Array) -> Array:
    """Return the ridge coefficients subject to `coefficients * directions >= 0`.

    The optimal free coefficients are linear in the constrained ones. Eliminating them leaves a
    nonnegative least-squares problem with one variable per constraint.
    """
    constrained = np.flatnonzero(directions)
    free_X = X * (directions == 0)
    targets = np.column_stack([X[:, constrained] * directions[constrained], y])
    free_slopes = ridge_regression(free_X, targets, penalty, solver="cholesky", check_input=False).T
    penalty_rows = np.vstack([free_slopes, np.eye(len(constrained), len(constrained) + 1)])
    system = np.vstack([targets - free_X @ free_slopes, penalty**0.5 * penalty_rows])
    magnitudes = nnls(system[:, :-1], system[:, -1])[0]
    slopes = free_slopes @ np.append(-magnitudes, 1)
    slopes[constrained] = magnitudes * directions[constrained]
    return slopes


class _Design:
    """The ridge's columns: numeric features, then missing indicators, then level indicators."""

    def __init__(self, table: TrainingTable) -> None:
        self.first_levels = table.columns["first_level"].copy()
        self.numeric = np.flatnonzero(self.first_levels == NUMERIC)
        self.incomplete = self.numeric[table.columns["has_missing"][self.numeric]]
        self.levels, self.n_levels = _select_levels(table), table.n_levels
        level_ranges = np.searchsorted(self.first_levels[table.categorical], self.levels, "right")
        self.level_features = table.categorical[level_ranges - 1]
        self.features = np.concatenate([self.numeric, self.incomplete, self.level_features])
        self.n_columns = len(self.features)
        self.directions = np.zeros(self.n_columns)  # missing indicators are unconstrained
        self.directions[: len(self.numeric)] = table.columns["direction"][self.numeric]

    def fit_transform(self, X: Array, weights: Array) -> Array:
        numbers, self.means, self.scales = _standardize(X[:, self.numeric], weights)
        has_level = (
            X[:, self.level_features] == self.levels - self.first_levels[self.level_features]
        )
        matrix = np.hstack([numbers, np.isnan(X[:, self.incomplete]), has_level])
        self.column_means = np.average(matrix, axis=0, weights=weights)
        return matrix

    def make_model(self, intercept: float, coefficients: Array, X: Array) -> LinearModel:
        """Convert the coefficients that were fitted on X to the features' own units."""
        # Clipping at the training range itself would break the balance of collinear features.
        low, high = np.nan_to_num([np.fmin.reduce(X), np.fmax.reduce(X)])
        n_features = len(self.first_levels)
        sections = np.cumsum([len(self.numeric), len(self.incomplete)])
        slopes, missing_offsets, level_offsets = np.split(coefficients, sections)
        return LinearModel(
            intercept=float(intercept),
            lower_bounds=low - (high - low),
            upper_bounds=high + (high - low),
            fill_values=_scatter_add(self.means, self.numeric, n_features),
            slopes=_scatter_add(slopes / self.scales, self.numeric, n_features),
            missing_offsets=_scatter_add(missing_offsets, self.incomplete, n_features),
            first_levels=self.first_levels,
            level_offsets=_scatter_add(level_offsets, self.levels, self.n_levels),
            term_means=_scatter_add(coefficients * self.column_means, self.features, n_features),
        )


def _select_levels(table: TrainingTable) -> Array:
    """Return the indices of the levels that get an indicator column, regardless of the target."""
    levels = table.levels
    if len(table.groups):  # count each pair of a group and a level once
        pairs = np.unique(table.groups[:, None].astype(np.int64) * table.n_levels + levels)
        levels = pairs % table.n_levels
    counts = np.bincount(levels.ravel())
    most_frequent = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return np.sort(most_frequent[counts[most_frequent] >= MIN_LEVEL_UNITS])


def _standardize(X: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return the z-scores, with 0 for NaN, and each column's weighted mean and scale."""
    origins = np.nan_to_num(np.fmin.reduce(X))  # makes a constant column exactly 0
    ranges = np.fmax.reduce(X) - origins
    ranges[~(ranges > 0)] = 1
    is_present, values = ~np.isnan(X), np.nan_to_num((X - origins) / ranges)  # squares stay finite
    cell_weights = is_present * weights[:, None]
    totals = cell_weights.sum(axis=0).clip(np.finfo(float).tiny)
    means = np.sum(values * cell_weights, axis=0) / totals
    deviations = (values - means) * is_present
    scales = np.sqrt(np.sum(deviations**2 * cell_weights, axis=0) / totals)
    scales[scales == 0] = 1
    return deviations / scales, origins + means * ranges, scales * ranges


def _scatter_add(values: Array, indices: Array, size: int) -> Array:
    return np.bincount(indices, values, size).astype(float)
