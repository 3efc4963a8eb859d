"""Per-level statistics of a tree's sample, from which `categories` computes scores."""

import math

from numba import int64

from ..jit import jit_inline
from ..layout import Array, Record, TrainingTable
from ..rng import RngState, spawn, uniform
from ..split.node_sums import FIXED_POINT_SCALE
from ..workspace import LevelOrder

MAX_SCORE = 1e30  # scores are kept in single precision


@jit_inline
def standardize_targets(
    rng: RngState, row_indices: Array, table: TrainingTable, targets: Array
) -> float:
    """Standardize the winsorized target into `targets`, and return the scale factor.

    With three or more classes, each class is first mapped to a random number.
    """
    target_sum = sum_of_squares = 0.0
    for row in row_indices:
        target = table.winsorized_target[row]
        targets[row] = uniform(spawn(rng, int(target))) if table.n_classes > 2 else target
        target_sum += targets[row]
    mean = target_sum / len(row_indices)
    for row in row_indices:
        sum_of_squares += (targets[row] - mean) * (targets[row] - mean)
    scale = math.sqrt(len(row_indices) / sum_of_squares) if sum_of_squares > 0 else 0.0
    for row in row_indices:
        targets[row] = (targets[row] - mean) * scale
    return scale


@jit_inline
def sum_units(
    row_indices: Array,
    draw_counts: Array,
    scale: float,
    table: TrainingTable,
    level_order: LevelOrder,
) -> None:
    """Set `level_order.stats`. The general case: with weights, groups or outliers."""
    stats, targets, is_weighted = level_order.stats, level_order.targets, len(table.weights) > 0
    for level_stats in stats:
        level_stats.n_units = level_stats.target_sum = level_stats.sum_of_squares = 0
        level_stats.weight = level_stats.weighted_sum = 0
    target_sum = weight = 0.0
    for row in row_indices:
        target_sum += targets[row] * (table.weights[row] if is_weighted else 1.0)
        weight += table.weights[row] if is_weighted else 1.0
    mean = target_sum / weight

    is_grouped = len(table.groups) > 0
    order = table.group_order if is_grouped else row_indices
    group_start = 0
    for i, row in enumerate(order):
        if draw_counts[row] > 0:
            weight = table.weights[row] if is_weighted else 1.0
            clipped_excess = (table.target[row] - table.winsorized_target[row]) * scale
            clipped_excess = min(max(clipped_excess, -MAX_SCORE), MAX_SCORE)
            target = targets[row]
            residual = weight * (target + clipped_excess - mean)
            for level in table.levels[row]:
                level_stats = stats[level]
                level_stats.weight += weight
                level_stats.weighted_sum += residual
                if is_grouped:
                    level_stats.pending_count += 1
                    level_stats.pending_sum += target
                else:
                    _add_unit(level_stats, target)
        if is_grouped and (i + 1 == len(order) or table.groups[order[i + 1]] != table.groups[row]):
            if draw_counts[row] > 0:
                _flush_pending_units(order[group_start : i + 1], table, stats)
            group_start = i + 1


@jit_inline
def _flush_pending_units(group_rows: Array, table: TrainingTable, stats: Array) -> None:
    """Add the group as one unit to each of its levels, with its mean target in that level."""
    for row in group_rows:
        for level in table.levels[row]:
            level_stats = stats[level]
            if level_stats.pending_count > 0:
                _add_unit(level_stats, level_stats.pending_sum / level_stats.pending_count)
                level_stats.pending_count = level_stats.pending_sum = 0


@jit_inline
def _add_unit(level_stats: Record, mean: float) -> None:
    level_stats.n_units += 1
    level_stats.target_sum += mean
    level_stats.sum_of_squares += mean * mean


@jit_inline
def sum_unweighted_rows(row_indices: Array, table: TrainingTable, level_order: LevelOrder) -> None:
    """Fast path of `sum_units` without weights, groups or outliers: one addition per cell."""
    packed_stats = level_order.packed_stats
    for level in range(len(packed_stats)):
        packed_stats[level] = 0
    for row in row_indices:
        packed = (int64(level_order.targets[row] * FIXED_POINT_SCALE / len(row_indices)) << 32) + 1
        row_levels = table.levels[row]
        for j in range(len(row_levels)):
            packed_stats[row_levels[j]] += packed
    for level, level_stats in enumerate(level_order.stats):
        level_stats.n_units = level_stats.weight = packed_stats[level] & 0xFFFFFFFF
        target_sum = (packed_stats[level] >> 32) * (len(row_indices) / FIXED_POINT_SCALE)
        level_stats.target_sum = level_stats.weighted_sum = target_sum
        # Only the sum over a column is read, and the variance is 1.
        level_stats.sum_of_squares = level_stats.n_units
