"""Predictions over a grid of values of one feature.

A row is traversed again only when the grid value leaves its leaf's interval. On Ames, with 20 grid
points, that is 7.6 times as fast as predicting at each point.
"""

import numpy as np
from numba import uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import LEFT, NUMERIC, RIGHT, Array, Tree, Trees
from .leaves import add_leaf
from .traverse import TraversalBuffers, get_root, get_split_value, get_tree, traverse

LOW, HIGH = range(2)


@jit_entry_point
def add_grid_predictions(
    trees: Trees,
    X: Array,
    feature: int,
    grid: Array,
    buffers: TraversalBuffers,
    changed_rows: Array,
    leaf_ids: Array,
    intervals: Array,
    totals: Array,
) -> None:
    """Add every tree's prediction to `totals[step, row]`. Overwrites `X[:, feature]`."""
    first_level = trees.first_levels[feature]
    for tree_index in range(len(trees.gains)):
        tree = get_tree(trees, tree_index)
        _find_intervals(tree, feature, intervals)
        leaf_ids[:] = ~0  # any valid leaf: step 0 traverses every row
        for step, grid_value in enumerate(grid):
            value = get_split_value(tree, grid_value, first_level, first_level != NUMERIC)
            n_changed = uintp(0)
            for row in range(len(X)):
                leaf = leaf_ids[row]
                is_same_leaf = (intervals[leaf, LOW] < value) & (value <= intervals[leaf, HIGH])
                changed_rows[n_changed] = row
                n_changed += uintp((step == 0) | (not is_same_leaf))
            for row in changed_rows[:n_changed]:
                X[row, feature] = grid_value
            traverse(tree, X, changed_rows[:n_changed], leaf_ids, buffers, None)
            for row in range(len(X)):
                add_leaf(tree.leaves, ~leaf_ids[row], totals[step, row])


@jit_inline
def _find_intervals(tree: Tree, feature: int, intervals: Array) -> None:
    """Set `intervals[child]` to the (low, high] of the feature's values that lead to that child."""
    intervals[get_root(tree), LOW], intervals[get_root(tree), HIGH] = -np.inf, np.inf
    for index, split in enumerate(tree.splits):
        low, high = intervals[index, LOW], intervals[index, HIGH]
        left_high, right_low = high, low
        if split.feature == feature:
            left_high, right_low = min(high, split.threshold), max(low, split.threshold)
        left, right = split.children[LEFT], split.children[RIGHT]
        intervals[left, LOW], intervals[left, HIGH] = low, left_high
        intervals[right, LOW], intervals[right, HIGH] = right_low, high
