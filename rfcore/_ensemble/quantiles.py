"""Quantile regression: each leaf stores one sampled target, and a row's leaves form a sample."""

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.layout import Array, make_read_only_view
from .._kernels.predict.traverse import gather_sampled_targets
from .model import Model
from .predict import MAX_TASK_SIZE, map_leaves


def predict_quantiles(model: Model, X: Array, quantiles: ArrayLike, n_jobs: int | None) -> Array:
    levels = _check_levels(quantiles)

    def compute_block_quantiles(leaves: Array) -> Array:
        samples = _get_leaf_samples(model, leaves)
        return _interpolate_quantiles(model, samples, np.full(1, model.n_trees), levels)

    results = map_leaves(compute_block_quantiles, model.trees, X, n_jobs)
    if trend := model.trend:
        results += trend.compute_offsets(trend.sum_terms(X))[:, None]
    return results.clip(*model.target_support).reshape(len(X), *levels.shape)


def predict_oob_quantiles(
    model: Model, X: Array, quantiles: ArrayLike, n_jobs: int | None
) -> Array:
    """Return the quantiles of each training row from its OOB trees."""
    levels, trees = _check_levels(quantiles), range(model.n_trees)
    in_bag = np.vstack(
        [np.packbits(model.count_inbag_draws(trees[i : i + 8]) > 0, 0) for i in trees[::8]]
    )
    results, step = np.empty((len(X), levels.size)), 1 + MAX_TASK_SIZE // model.n_trees
    for rows in (slice(start, start + step) for start in range(0, len(X), step)):
        samples = map_leaves(
            lambda leaves: _get_leaf_samples(model, leaves), model.trees, X[rows], n_jobs
        )
        is_in_bag = np.unpackbits(in_bag[:, rows], 0, model.n_trees).T.astype(bool)
        samples[is_in_bag] = np.nan
        results[rows] = _interpolate_quantiles(model, samples, np.sum(~is_in_bag, axis=1), levels)
    if trend := model.trend:
        results += trend.compute_offsets(trend.sum_terms(X, folds=trend.folds), trend.folds)[
            :, None
        ]
    return results.clip(*model.target_support).reshape(len(X), *levels.shape)


def _check_levels(quantiles: ArrayLike) -> Array:
    levels = np.asarray(quantiles, np.float64)
    if levels.ndim > 1 or not np.all((levels >= 0) & (levels <= 1)):
        raise ValueError(f"quantiles must be numbers from 0 to 1; got {quantiles!r}.")
    return levels


def _get_leaf_samples(model: Model, leaves: Array) -> Array:
    samples = np.empty(leaves.shape[::-1])
    gather_sampled_targets(model.trees, leaves, make_read_only_view(model.tree_target), samples)
    return samples


def _interpolate_quantiles(model: Model, samples: Array, counts: Array, levels: Array) -> Array:
    """Return the quantiles of each row of `samples`, which has `counts` values and then NaN."""
    samples.sort()  # numpy's vectorised sort is faster than its selection
    last_index = np.maximum(counts[:, None] - 1, 0)
    if model.calibration is None:
        positions, margins = levels * last_index, np.zeros(1)
    else:  # the k-th smallest of n samples has rank k / (n + 1)
        ranks, margins = model.calibration.get_rank(levels), model.calibration.get_margin(levels)
        positions = np.clip(ranks * (counts[:, None] + 1) - 1, 0, last_index)
    below = np.take_along_axis(samples, np.floor(positions).astype(int), axis=1)
    above = np.take_along_axis(samples, np.ceil(positions).astype(int), axis=1)
    return below + (above - below) * (positions % 1) + margins
