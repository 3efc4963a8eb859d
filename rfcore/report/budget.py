"""Size the forests for the time budget.

Times are estimated from the table's shape, not measured, so results don't depend on the machine.
"""

import math
from typing import NamedTuple

MAX_TREES, MIN_TREES, PROBE_TREES, MIN_ROWS = 300, 30, 100, 2_000
STEP_SECONDS = 3e-9  # for one row, one feature and one level of one tree, on two cores
MAX_ROW_TREES = 20_000_000  # rows x trees; at up to 40 bytes each, this bounds a forest's size


class Budget(NamedTuple):
    seconds: float
    tree_count: int
    sample_fraction: float  # below 1 only if MIN_TREES trees on all rows exceed the budget
    probe_tree_count: int  # probes are the forests that rank features and sweep parameters
    probe_row_count: int


def plan_budget(shape: tuple[int, int], class_count: int, seconds: float | None) -> Budget:
    """Give half of the time to three full forests, and half to about 25 probes."""
    row_count, feature_count = shape
    seconds = seconds or min(300, 12 + row_count * feature_count // 40_000)
    mtry = feature_count**0.5 if class_count else feature_count / 3
    step_count = math.log2(row_count) * (1.5 * mtry + 2) * max(class_count - 1, 1) ** 0.5
    row_trees = seconds / 2 / (STEP_SECONDS * step_count)
    affordable_trees = min(row_trees / 3, MAX_ROW_TREES) / row_count
    tree_count = int(min(MAX_TREES, max(MIN_TREES, affordable_trees // 10 * 10)))
    sample_fraction = min(max(affordable_trees / tree_count, MIN_ROWS / row_count), 1.0)
    probe_tree_count = min(tree_count, PROBE_TREES)
    probe_row_count = min(row_count, max(MIN_ROWS, row_trees / (25 * probe_tree_count)), 100_000)
    return Budget(seconds, tree_count, sample_fraction, probe_tree_count, int(probe_row_count))
