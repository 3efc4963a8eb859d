"""The pilot's second stage, on all rows of a large table: the cheapest forest of equal accuracy.

The reference is the first stage's selection, with exact cuts and full samples. Bins, larger nodes
and smaller samples replace it while their total increase in OOB loss stays within a tolerance.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

import numpy as np

from .._input.parameters import OOB, ForestParameters, make_tree_params
from .._input.training import TrainingData, rebuild_table
from .._kernels.layout import Array, TrainingTable, Trees
from .._kernels.predict.traverse import allocate_traversal_buffers, find_leaves
from .._kernels.sample import count_draws
from .._parallel.workers import create_thread_pool
from .grow import grow_candidates
from .oob import OOBAccumulator
from .pilot_loss import estimate_infinite_forest_losses
from .tree_arrays import select_trees
from .trend import Trend, apply_trend

MIN_LARGE_ROWS = 100_000
TREE_COUNT = 6  # per trial
BIN_COUNTS, SAMPLE_FRACTIONS = (255, 4095), (0.5, 0.25, 0.125)
NODE_SIZES = (2, 6, 10, 14, 24, 48, 96, 192, 384, 768, 1536)
MAX_PRUNINGS = 4  # per trial; larger nodes save little more, and could pass by chance
MIN_CLASS_DRAWS = 1_000  # per tree; the Brier score barely reflects a rare class's ranking
TOLERANCE = 0.01  # of the squared error or Brier score, which is 0.5% of its root
SIGNAL_TOLERANCE = 0.05  # of the loss that the features explain, which can itself be under 1%


def select_cheaper_parameters(
    training: TrainingData,
    trend: Trend | None,
    parameters: ForestParameters,
    seed: int,
    on_batch: Callable[[Trees], object],
) -> dict[str, float]:
    """Return a node size, and `max_bins` and `max_samples` if they are "oob" and can be reduced."""
    parameters = replace(parameters, n_estimators=TREE_COUNT, n_iter_no_change=None)
    table, _ = apply_trend(training.table, trend, parameters.trend_weight)
    reference_size, batches = int(parameters.min_samples_split), list[Trees]()

    def run_trial(
        fraction: float | str | None, min_size: float, on_batch: Callable[[Trees], object]
    ) -> dict[int, Array]:
        """Return the row losses for each node size from `min_size`."""
        sizes = [size for size in NODE_SIZES if size >= min_size][:MAX_PRUNINGS]
        candidates = [replace(parameters, max_samples=fraction, min_samples_split=n) for n in sizes]
        workers = create_thread_pool(table, parameters.n_jobs)
        results = grow_candidates(workers, table, seed, candidates, on_batch, tree_losses=True)
        return {sizes[i]: estimate_infinite_forest_losses(oob) for i, oob in results}

    def store_batch(trees: Trees) -> None:
        batches.append(trees)
        on_batch(trees)

    losses = run_trial(parameters.max_samples, reference_size, store_batch)
    reference = losses[reference_size]
    trees = [
        select_trees(b, i, i + 1) for b in batches for i in range(0, len(b.gains), len(losses))
    ]
    # An outlier's loss must not widen the tolerance for the other rows.
    inlier_losses = reference[(table.target == table.winsorized_target) & ~np.isnan(reference)]
    if not inlier_losses.sum() > 0:
        return {}

    explained_fraction = _compute_constant_loss(training.table) / np.nanmean(reference) - 1

    def is_acceptable(row_losses: Array, std_error_count: int = 1) -> bool:
        """Require a precise estimate too: with heavy tails, a decrease can be chance."""
        increases = (row_losses - reference) / inlier_losses.mean()
        increases = increases[~np.isnan(increases)]
        mean, margin = increases.mean(), std_error_count * increases.std() / len(increases) ** 0.5
        keeps_signal = mean + margin < SIGNAL_TOLERANCE * max(explained_fraction, 0)
        return bool(max(mean, 0) + margin < TOLERANCE and keeps_signal)

    def find_largest_size(losses: dict[int, Array], std_error_count: int = 1) -> int | None:
        sizes = takewhile(lambda size: is_acceptable(losses[size], std_error_count), losses)
        return max(sizes, default=None)

    selection: dict[str, float] = {}
    for max_bins in BIN_COUNTS if parameters.max_bins == OOB else ():
        if np.delete(table.columns["n_codes"], table.categorical).max(initial=0) <= max_bins:
            break
        binned = rebuild_table(training, replace(parameters, max_bins=max_bins))
        binned, _ = apply_trend(binned, trend, parameters.trend_weight)
        binned_losses = _score_binned_trees(trees, binned, parameters, seed)
        if is_acceptable(binned_losses):
            selection["max_bins"], table = max_bins, binned
            losses = {size: rows + binned_losses - reference for size, rows in losses.items()}
            break
    selection["min_samples_split"] = find_largest_size(losses) or reference_size
    # Samples of groups differ by more than a standard error over rows shows.
    can_subsample = parameters.max_samples == OOB and not len(table.groups)
    for fraction in _get_sample_fractions(table) if can_subsample else ():
        losses = run_trial(fraction, reference_size * fraction, on_batch)
        # These are other trees, and a standard error over rows omits their variation.
        if not (size := find_largest_size(losses, std_error_count=2)):
            break
        selection |= {"min_samples_split": size, "max_samples": fraction}
    return selection


def _compute_constant_loss(table: TrainingTable) -> float:
    """Return the mean weighted loss of the best constant prediction."""
    weights = table.weights if len(table.weights) else np.ones(len(table.target))
    if table.n_classes:
        fractions = np.bincount(table.target.astype(np.intp), weights) / weights.sum()
        return weights.mean() * (1 - fractions @ fractions)
    return np.mean(weights * (table.target - np.average(table.target, weights=weights)) ** 2)


def _get_sample_fractions(table: TrainingTable) -> list[float]:
    """Return the fractions that draw at least `MIN_CLASS_DRAWS` rows of each class on average."""
    row_count = np.unique_counts(table.target).counts.min() if table.n_classes else np.inf
    return [fraction for fraction in SAMPLE_FRACTIONS if fraction * row_count >= MIN_CLASS_DRAWS]


def _score_binned_trees(
    trees: list[Trees], binned: TrainingTable, parameters: ForestParameters, seed: int
) -> Array:
    """Return the row losses of exact trees whose thresholds are moved to the nearest bin edge.

    Growing other trees on the bins would add their random differences to the comparison.
    """
    oob = OOBAccumulator(binned, parameters, tree_losses=True)
    draw_counts = np.empty((len(trees), len(binned.X)), np.int32)
    count_draws(
        np.uint64(seed), 0, make_tree_params(parameters, binned), binned.groups, draw_counts
    )
    for tree, counts in zip(trees, draw_counts, strict=True):
        tree = tree._replace(splits=_round_thresholds(tree.splits, binned))
        rows, leaf_ids = np.flatnonzero(counts == 0).astype(np.uint32), np.zeros_like(counts[None])
        find_leaves(tree, binned.X, rows, allocate_traversal_buffers(binned.X), leaf_ids)
        oob.add(tree, leaf_ids[None], 0)
    return estimate_infinite_forest_losses(oob)


def _round_thresholds(splits: Array, binned: TrainingTable) -> Array:
    splits = splits.copy()
    thresholds = splits["threshold"]
    features = np.where(np.isfinite(thresholds), splits["feature"].astype(int), -1)
    for feature, column in enumerate(binned.columns):
        if feature in binned.categorical or column["n_codes"] < 2:
            continue
        codes = column["first_value"] + np.arange(1, column["n_codes"])
        edges = binned.bin_max[codes] / 2 + binned.bin_min[codes + 1] / 2
        indices = np.flatnonzero(features == feature)
        nearest = np.searchsorted(edges[:-1] / 2 + edges[1:] / 2, thresholds[indices])
        thresholds[indices] = edges[nearest]
    return splits
