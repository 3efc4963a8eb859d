"""Monotonic constraints: isotonic regression of a tree's leaf values.

A tree is monotonic in a feature if, at each split on it, no leaf on the lower side exceeds a leaf
on the upper side. The weighted least-squares projection onto that order is computed bottom-up:
with both subtrees solved, clip the lower side from above and the upper side from below, at the
bound that preserves their weighted mean.

The projection alone guarantees the constraints. The scan also rejects cuts in the wrong direction,
since projecting such a split would flatten its subtrees.
"""

import numpy as np
from numba import uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import LEFT, RIGHT, Array, Trees
from ..simd import select_scalar


@jit_entry_point
def project_leaf_values(trees: Trees, columns: Array, n_outputs: int, scratch: Array) -> None:
    """Make each tree monotonic in its last output. Each leaf must have `n_outputs` records.

    `scratch` has shape (2, leaves of a tree).
    """
    values, weights = scratch[0], scratch[1]
    for tree_index in range(len(trees.gains)):
        start, stop = trees.starts[tree_index], trees.starts[tree_index + 1]
        splits = trees.splits[start[0] : stop[0]]
        records = range(start[1] + n_outputs - 1, stop[1], n_outputs)
        is_weighted = trees.leaf_weights.shape[1] > 0
        for leaf, record in enumerate(records):
            values[leaf] = trees.leaves[record].value
            weights[leaf] = (
                trees.leaf_weights[record, 0] if is_weighted else trees.leaves[record].size
            )

        for index in range(len(splits) - 1, -1, -1):  # reverse preorder: children first
            split = splits[index]
            direction = columns[split.feature].direction
            # An infinite threshold isolates the missing values, which have no order.
            if direction == 0 or np.isinf(split.threshold):
                continue
            first = _find_outer_leaf(splits, index, LEFT) // n_outputs
            middle = _find_outer_leaf(splits, split.children[RIGHT], LEFT) // n_outputs
            last = _find_outer_leaf(splits, index, RIGHT) // n_outputs
            left, right = slice(first, middle), slice(middle, last + 1)
            lower, upper = (left, right) if direction > 0 else (right, left)
            _pool_violators(values[lower], weights[lower], values[upper], weights[upper])

        for leaf, record in enumerate(records):
            trees.leaves[record].value = values[leaf]
            if n_outputs == 2:
                trees.leaves[record - 1].value = 1 - values[leaf]


@jit_inline
def _find_outer_leaf(splits: Array, node: int, side: int) -> int:
    """Return the record index of the leftmost or rightmost leaf under `node`."""
    while node >= 0:
        node = splits[node].children[side]
    return ~node


@jit_inline
def _pool_violators(lower: Array, lower_weights: Array, upper: Array, upper_weights: Array) -> None:
    """Clip `lower` from above and `upper` from below, at the weighted mean of the clipped values.

    That bound is the root of a piecewise linear function: Newton's method, with bisection.
    """
    min_bound, max_bound = upper[0], lower[0]
    for i in range(uintp(len(upper))):
        min_bound = min(min_bound, upper[i])
    for i in range(uintp(len(lower))):
        max_bound = max(max_bound, lower[i])
    if max_bound <= min_bound:
        return

    bound = min_bound / 2 + max_bound / 2
    while min_bound < bound < max_bound:
        total = weight = 0.0
        for i in range(uintp(len(lower))):
            clipped_weight = select_scalar(lower[i] > bound, lower_weights[i], 0.0)
            total, weight = total + clipped_weight * lower[i], weight + clipped_weight
        for i in range(uintp(len(upper))):
            clipped_weight = select_scalar(upper[i] < bound, upper_weights[i], 0.0)
            total, weight = total + clipped_weight * upper[i], weight + clipped_weight
        mean = total / weight
        if mean == bound:
            break
        min_bound, max_bound = (bound, max_bound) if mean > bound else (min_bound, bound)
        bound = mean if min_bound < mean < max_bound else min_bound / 2 + max_bound / 2

    for i in range(uintp(len(lower))):
        lower[i] = min(lower[i], bound)
    for i in range(uintp(len(upper))):
        upper[i] = max(upper[i], bound)
