"""Conversion of a chosen cut from a rank code to a threshold value."""

import numpy as np

from ..jit import jit_inline
from ..layout import MISSING, NUMERIC, RANDOM, RIGHT, Array, Record, TrainingTable, TreeParams
from ..simd import WIDTH, count_true, iota, load, reduce_min, select_scalar, where
from ..workspace import Candidates, LevelOrder
from .candidates import NO_MISSING_VALUES, get_missing_right_code
from .node_sums import NodeStats
from .partition import Partition


@jit_inline
def record_cut(
    node: Record,
    row_indices: Array,
    candidate: int,
    partition: Partition,
    table: TrainingTable,
    candidates: Candidates,
) -> None:
    """Store in `node` the inputs of `compute_thresholds`."""
    column, codes = table.columns[node.feature], candidates.codes[candidate]
    node.max_left_code, node.min_right_code = partition.max_left_code, partition.min_right_code
    if partition.max_left_code == MISSING:  # only missing values go left
        node.threshold = -np.inf
    elif partition.min_right_code == get_missing_right_code(column):  # only missing values go right
        node.threshold = np.inf
    else:
        node.threshold = candidates.random_thresholds[candidate]
        if column.read_from_rows:
            node.max_left_code = row_indices[_find_first_index(codes, partition.max_left_code)]
            node.min_right_code = row_indices[_find_first_index(codes, partition.min_right_code)]


@jit_inline
def compute_thresholds(
    nodes: Array, table: TrainingTable, params: TreeParams, level_order: LevelOrder
) -> None:
    """Set each split's threshold between its sides' values: the midpoint, or the random draw.

    Those values are seldom cached. A separate loop over all nodes overlaps the cache misses.
    """
    for node in nodes:
        if node.left == 0 or np.isinf(node.threshold):
            continue
        column = table.columns[node.feature]
        if column.read_from_rows:
            left_value = table.X[node.max_left_code, node.feature]
            right_value = table.X[node.min_right_code, node.feature]
        else:
            left_value = _get_code_value(column, node.max_left_code, table.bin_max, level_order)
            right_value = _get_code_value(column, node.min_right_code, table.bin_min, level_order)
        threshold = (
            node.threshold if params.splitter == RANDOM else left_value / 2 + right_value / 2
        )
        # Rounding can make the threshold equal to `right_value`.
        is_between = (left_value <= threshold) & (threshold < right_value)
        node.threshold = select_scalar(is_between, threshold, left_value)


@jit_inline
def should_send_missing_right(
    candidate: int, partition: Partition, node_stats: NodeStats, candidates: Candidates
) -> bool:
    if candidates.missing_sides[candidate] == NO_MISSING_VALUES:  # default to the heavier side
        return 2 * partition.weight_left < node_stats.weight
    return candidates.missing_sides[candidate] == RIGHT


@jit_inline
def get_code_values(column: Record, values: Array, level_order: LevelOrder) -> tuple[Array, int]:
    """Return the array of values (or level scores) by code, and the column's offset in it."""
    is_numeric = column.first_level == NUMERIC
    value_offset = select_scalar(is_numeric, column.first_value, column.first_level)
    return select_scalar(is_numeric, values, level_order.sorted_scores), value_offset


@jit_inline
def _get_code_value(column: Record, code: int, values: Array, level_order: LevelOrder) -> float:
    code_values, value_offset = get_code_values(column, values, level_order)
    return code_values[value_offset + code]


@jit_inline
def _find_first_index(codes: Array, code: int) -> int:
    """Return the first index of `code`, which must occur in `codes`."""
    start = 0
    while not count_true(load(codes, start) == code):
        start += WIDTH
    return start + reduce_min(where(load(codes, start) == code, iota(), WIDTH))
