"""The decrease in the forest's OOB score when features are permuted, and its significance."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from .._kernels.layout import Array, to_row_major
from .._kernels.predict.auc import compute_placements
from .._kernels.predict.permutation import WORD_BITS, SamplingInputs, allocate_permutation_buffers
from .._kernels.predict.permuted_sets import (
    PermutedSets,
    add_prediction_changes,
    allocate_cursor_stacks,
)
from .._parallel.workers import Workers, create_thread_pool
from .._progress import show_progress
from .model import Model
from .scoring import Predictions, get_auc_classes
from .tree_arrays import select_trees
from .trend import Trend

type ColumnSets = Sequence[list[int]]  # column indices

MAX_CHANGES = 2**25  # per pass over the trees: rows x repeats x sets x classes
CHANGES_PER_TASK = 2**17  # the temporary arrays of the statistics stay in the cache
MAX_ROW_TREES = 1_000_000  # per batch; bounds KeyboardInterrupt latency
MIN_TEST_PERMUTATIONS = 4  # the test statistic averages over pairs of them; fewer lose power

# OOB rows are dependent: each row's target enters the other rows' predictions. For a noise
# feature this at most doubles the variance, since each pair of rows then contributes twice.
STD_ERROR_INFLATION = math.sqrt(2)


class PermutationData(NamedTuple):
    """The rows on which features are permuted and scored."""

    samples: SamplingInputs
    predictions: Predictions  # of the rows that have an OOB tree
    n_trees: Array  # the number of OOB trees of each row
    groups: Array  # empty if the rows are independent
    tree_means: Array  # of the scored rows: `predictions.means` without the trend
    folds: Array | None  # with a trend, those of training rows
    std_error_inflation: float = STD_ERROR_INFLATION

    def get_units(self) -> Array:
        """Return each scored row's sampling unit, numbered from 0: its group, or itself."""
        units = self.groups if len(self.groups) else np.arange(len(self.n_trees))
        return np.unique(units[self.n_trees > 0], return_inverse=True)[1]


class ScoreDecrease(NamedTuple):
    """The results for each feature set."""

    mean: Array
    std_error: Array
    p_value: Array  # one-sided; see `_compute_contribution_covariances`


def compute_score_decreases(
    model: Model,
    data: PermutationData,
    feature_sets: ColumnSets,
    n_repeats: int,
    n_jobs: int | None,
    verbose: int | None,
) -> ScoreDecrease:
    """Permute each set of features jointly, and measure the decrease in score."""
    samples, oob, n_trees, *_, std_error_inflation = data
    samples = samples._replace(X=to_row_major(samples.X))
    n_rows, n_outputs, is_scored = len(samples.X), oob.means.shape[1], n_trees > 0
    units = data.get_units()
    n_units = int(units.max()) + 1
    if n_units < 2 or np.ptp(oob.target) == 0:
        raise ValueError("Importance requires at least 2 scored rows or groups, and y must vary.")
    unit_indicator = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
    rng = np.random.RandomState(model.seed % 2**32)
    n_permutations = max(n_repeats, MIN_TEST_PERMUTATIONS)
    permutations = np.array([rng.permutation(n_rows) for _ in range(n_permutations)], np.uint32)
    compute_decreases = _compute_auc_decreases if len(model.classes) else _compute_mse_increases
    trend = model.trend
    all_terms = trend.sum_terms(data.samples.X, folds=data.folds) if trend else np.empty(0)

    def compute_std_errors(influences: Array) -> Array:
        scale = np.abs(influences).max(axis=1).clip(np.finfo(float).tiny)  # keeps squares finite
        unit_influences = np.ascontiguousarray((unit_indicator @ (influences.T / scale)).T)
        variances = np.sum(unit_influences**2, axis=1) * n_units / (n_units - 1)
        return std_error_inflation * scale * np.sqrt(variances)

    def summarize_changes(sets: ColumnSets, changes: Array, _: None, chunk: slice) -> Array:
        shifts = np.ascontiguousarray(changes[is_scored, :, chunk].transpose(2, 1, 0, 3))
        shifts /= n_trees[is_scored, None]
        if trend:
            shifts = _add_trend_shifts(trend, all_terms, data, sets[chunk], permutations, shifts)
        decreases, influences = compute_decreases(oob, shifts[:, :n_repeats])
        covariances, covariance_influences = _compute_contribution_covariances(oob, shifts)
        with np.errstate(invalid="ignore", divide="ignore"):
            t_values = covariances / compute_std_errors(covariance_influences)
        return np.array([decreases, compute_std_errors(influences), t_values])

    workers = create_thread_pool(None, n_jobs)
    set_size = n_permutations * n_rows * n_outputs
    rounds = list(batched(feature_sets, max(MAX_CHANGES // set_size, 1), strict=False))
    chunk_size = max(CHANGES_PER_TASK // set_size, 1)
    results: list[Array] = []
    with show_progress(len(rounds) * model.n_trees, "tree", verbose) as progress_bar:
        for sets in rounds:
            changes = _sum_changes(model, samples, sets, permutations, workers, progress_bar.update)
            chunks = [slice(i, i + chunk_size) for i in range(0, len(sets), chunk_size)]
            results += workers.map(partial(summarize_changes, sets, changes), chunks)
    decreases, std_errors, t_values = np.hstack(results)
    p_values = np.nan_to_num(stats.t.sf(t_values, n_units - 1), nan=1)  # NaN: no prediction changed
    p_values = np.where(
        decreases > 0, p_values, p_values.clip(0.5)
    )  # significance needs a decrease
    return ScoreDecrease(decreases, std_errors, p_values)


def _sum_changes(
    model: Model,
    samples: SamplingInputs,
    sets: ColumnSets,
    permutations: Array,
    workers: Workers,
    on_trees: Callable[[int], object],
) -> Array:
    """Return the change in the sum of OOB predictions: (rows, repeats, sets, outputs).

    Each thread has its own rows, and adds the trees in order, so results do not depend on n_jobs.
    """
    n_rows, n_features = samples.X.shape
    set_masks = np.zeros((math.ceil(len(sets) / WORD_BITS), n_features), np.uint64)
    for index, features in enumerate(sets):
        set_masks[index // WORD_BITS, features] |= np.uint64(1 << index % WORD_BITS)
    permuted = PermutedSets(to_row_major(samples.X.T), set_masks, permutations)
    changes = np.zeros((n_rows, len(permutations), len(sets), model.n_outputs))
    tasks = [
        (
            row_range,
            allocate_permutation_buffers(samples.X, model.trees),
            allocate_cursor_stacks(model.trees),
        )
        for row_range in pairwise(n_rows * i // workers.count for i in range(workers.count + 1))
    ]

    def add_trees(batch: range, _: None, task: tuple[object, ...]) -> None:
        trees = select_trees(model.trees, batch.start, batch.stop)
        add_prediction_changes(samples, trees, batch.start, permuted, *task, changes)

    batch_size = 1 + MAX_ROW_TREES // n_rows
    for start in range(0, model.n_trees, batch_size):
        batch = range(start, min(start + batch_size, model.n_trees))
        list(workers.map(partial(add_trees, batch), tasks))
        on_trees(len(batch))
    return changes


def _add_trend_shifts(
    trend: Trend,
    all_terms: Array,
    data: PermutationData,
    sets: ColumnSets,
    permutations: Array,
    shifts: Array,
) -> Array:
    """Return the change in the whole model's predictions, given that of the trees' mean."""
    X, is_scored = data.samples.X, data.n_trees > 0
    sums = np.empty(shifts.shape[:-1])
    for set_sums, features in zip(sums, map(np.unique, sets), strict=True):
        columns = X[:, features]
        set_terms = trend.sum_terms(columns, features, data.folds)
        for repeat, rows in enumerate(permutations):
            changes = trend.sum_terms(columns[rows], features, data.folds) - set_terms
            set_sums[repeat] = (all_terms + changes)[is_scored]
    folds = None if data.folds is None else data.folds[is_scored]
    return trend.combine(sums, data.tree_means + shifts, folds) - data.predictions.means


def _compute_contribution_covariances(oob: Predictions, shifts: Array) -> tuple[Array, Array]:
    """Return each set's test statistic, and each row's influence on it.

    With f the prediction and f1, f2 those under two permutations, the statistic is the covariance
    of the set's contribution, f - f1, with the residual left without it, y - f2. Its expectation is
    half the increase in squared error, except that noise in f1 cannot raise it. That noise is no
    evidence: permuted values come from in-bag rows, whose targets the trees have memorized.
    """
    weights = oob.weights / oob.weights.sum()

    def center_rows(values: Array) -> Array:
        return values - np.sum(values * weights[:, None], axis=-2, keepdims=True)

    # A class's shifts and residuals both scale with its variance. Dividing by its square lets a
    # rare class count as it does in the mean AUC.
    targets = oob.get_perfect_means()
    variances = weights @ center_rows(targets) ** 2 if len(oob.classes) else np.ones(1)
    output_weights = np.divide(1, variances**2, out=np.zeros_like(variances), where=variances > 0)
    errors, shifts = center_rows(oob.means - targets), center_rows(shifts)
    other_shifts = (shifts.sum(axis=1, keepdims=True) - shifts) / (shifts.shape[1] - 1)
    by_row = np.sum(np.mean(shifts * (errors + other_shifts), axis=1) * output_weights, axis=-1)
    covariances = np.sum(by_row * weights, axis=1)
    return covariances, (by_row - covariances[:, None]) * weights


def _compute_mse_increases(oob: Predictions, shifts: Array) -> tuple[Array, Array]:
    """Return each set's increase in mean squared error, and each row's influence on it."""
    errors, shifts = oob.means[:, 0] - oob.target, shifts[..., 0]
    weights = oob.weights / oob.weights.sum()
    by_row = np.mean(shifts * (2 * errors + shifts), axis=1)
    increases = np.sum(by_row * weights, axis=1)
    return increases, (by_row - increases[:, None]) * weights


def _compute_auc_decreases(oob: Predictions, shifts: Array) -> tuple[Array, Array]:
    """Return each set's decrease in AUC, and each row's influence on it."""
    classes = get_auc_classes(oob)
    decreases, influences = np.zeros(len(shifts)), np.zeros((len(shifts), len(oob.target)))
    for c in classes:
        positive = oob.target == c
        weights = oob.weights / np.bincount(positive, oob.weights)[positive * 1]
        baseline = _compute_placements(oob.means[:, c], positive, weights)
        permuted = _compute_placements(oob.means[:, c] + shifts[..., c], positive, weights)
        by_row = np.mean(baseline - permuted, axis=1)
        by_row = by_row.round(10)  # a rounding error common to all rows would be significant
        decrease = np.sum(by_row * weights * positive, axis=1)
        decreases += decrease
        influences += (by_row - decrease[:, None]) * weights
    return decreases / len(classes), influences / len(classes)


def _compute_placements(scores: Array, positive: Array, weights: Array) -> Array:
    # DeLong's placement values. Rounding preserves ties despite floating-point error.
    flat = np.ascontiguousarray(scores.round(12).reshape(-1, len(positive)))
    placements = np.empty_like(flat)
    compute_placements(flat, flat.argsort(), positive, weights, placements)
    return placements.reshape(scores.shape)
