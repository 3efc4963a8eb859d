"""A node's per-row statistics in fixed point, and their sums."""

import math
from typing import NamedTuple

from numba import float64, int32, int64, uintp

from ..jit import jit_inline
from ..layout import Array, Record, TrainingTable, TreeParams
from ..simd import (
    WIDTH,
    convert,
    full,
    iota,
    load,
    load_records,
    reduce_add,
    reduce_max,
    reduce_min,
    store,
    view,
    where,
)
from ..workspace import RowStats, get_buffer_index

# A node's weights, and its absolute residuals, are scaled to this sum, so sums fit in 32 bits.
FIXED_POINT_SCALE = 2.0**29
NO_CODE = 2**31 - 1


class NodeStats(NamedTuple):
    """A node's sums, which a cut divides between two sides."""

    n_rows: int
    n_draws: int  # row count, including repeated draws
    weight: int
    residual: int  # the sum of residuals: 0 but for rounding error
    n_classes: int  # classes present in the node if `scores_by_class`, else 0
    is_pure: bool
    min_side_weight: int
    needs_draw_counts: bool  # with weights, `min_samples_leaf` needs separate sums
    gain_unit: float  # converts a fixed-point gain to the target's units


@jit_inline
def compute_node_stats(
    node: Record, table: TrainingTable, params: TreeParams, sample: Array, stats: RowStats
) -> NodeStats:
    """Fill `stats` for the node's rows, and return their sums."""
    rows = sample[get_buffer_index(node)]
    start, n_rows = int64(node.start), int64(node.stop) - int64(node.start)
    for i in range(0, n_rows, WIDTH):
        targets, indices_and_counts = load_records(rows, start + i)  # see SAMPLE_ROW
        counts = where(iota() < n_rows - i, convert(indices_and_counts >> 32, int32), 0)
        store(stats.targets, i, view(targets, float64))
        store(stats.row_indices, i, convert(indices_and_counts, int32))
        store(stats.draw_counts, i, counts)
        store(stats.weights, i, counts)

    weight, weight_unit, is_weighted = int64(node.size), 1.0, len(table.weights) > 0
    if is_weighted:
        weight, weight_unit = _quantize_weights(stats.row_indices[:n_rows], table.weights, stats)
    # Without weights, a side's weight is its draw count, so one bound enforces both limits.
    min_weight = math.ceil(min(params.min_weight_leaf / weight_unit, weight))
    min_weight = max(min_weight, 1 if is_weighted else params.min_samples_leaf)
    needs_draw_counts = is_weighted and params.min_samples_leaf > 1

    if params.scores_by_class:
        residual, n_classes = 0, _find_class_ranges(stats.targets[:n_rows], stats)
        is_pure, gain_unit = n_classes == 1, weight_unit
    else:
        residual, residual_unit = _quantize_residuals(n_rows, weight, stats)
        # `compute_variance_gain` is in squared residual units, times the node's weight.
        n_classes = 0
        is_pure = residual_unit == 0
        gain_unit = weight_unit * residual_unit * residual_unit / weight
    n_draws = int64(node.size)
    return NodeStats(
        n_rows,
        n_draws,
        weight,
        residual,
        n_classes,
        is_pure,
        min_weight,
        needs_draw_counts,
        gain_unit,
    )


@jit_inline
def _quantize_weights(row_indices: Array, row_weights: Array, stats: RowStats) -> tuple[int, float]:
    """Convert weights to fixed point, at least 1 each. Return their sum and the unit."""
    exact_sum = 0.0
    for i in range(len(row_indices)):
        exact_sum += row_weights[row_indices[i]] * stats.draw_counts[i]
    weight, scale = 0, FIXED_POINT_SCALE / exact_sum
    for i in range(len(row_indices)):
        stats.weights[i] = int64(row_weights[row_indices[i]] * stats.draw_counts[i] * scale) + 1
        weight += stats.weights[i]
    return weight, 1 / scale


@jit_inline
def _find_class_ranges(labels: Array, stats: RowStats) -> int:
    """Set each class's row range and weight. Return the number of classes present."""
    class_index, weight = uintp(0), 0
    for i in range(len(labels)):
        is_new_class = labels[i] != labels[max(i - 1, 0)]
        class_index += uintp(is_new_class)
        weight = stats.weights[i] + (0 if is_new_class else weight)
        stats.class_weights[class_index] = weight
        stats.class_starts[class_index + uintp(1)] = i + 1
    return int64(class_index) + 1


@jit_inline
def _quantize_residuals(n_rows: int, weight: int, stats: RowStats) -> tuple[int, float]:
    """Convert residuals to fixed point. Return their sum and the unit, which is 0 if pure."""
    targets = stats.targets
    origin = targets[0]  # relative to an actual target, equal targets cancel exactly
    offset_sum = absolute_sum = full(0, float64)
    for i in range(0, n_rows, WIDTH):
        offset_sum += convert(load(stats.weights, i), float64) * (load(targets, i) - origin)
    mean = origin + reduce_add(offset_sum) / weight
    for i in range(0, n_rows, WIDTH):
        residuals = convert(load(stats.weights, i), float64) * (load(targets, i) - mean)
        store(targets, i, residuals)
        absolute_sum += max(residuals, 0 - residuals)
    residual_unit = reduce_add(absolute_sum) / FIXED_POINT_SCALE
    if residual_unit == 0:
        return 0, 0.0
    residual_sum, scale = full(0, int32), 1 / residual_unit
    for i in range(0, n_rows, WIDTH):
        rounded = convert(load(targets, i) * scale, int32)
        store(stats.residuals, i, rounded)
        residual_sum += rounded
    return int64(reduce_add(residual_sum)), residual_unit


@jit_inline
def find_code_range(codes: Array, n_rows: int) -> tuple[int, int]:
    # The last block overlaps the one before it, or repeats the first code, so the loop has no mask.
    start = max(n_rows - WIDTH, 0)
    min_code = max_code = where(iota() < n_rows, load(codes, start), codes[0])
    for i in range(0, start, WIDTH):
        min_code, max_code = min(min_code, load(codes, i)), max(max_code, load(codes, i))
    return int64(reduce_min(min_code)), int64(reduce_max(max_code))
