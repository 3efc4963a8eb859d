"""Partial dependence without a prediction for each pair of a row and a grid point.

The pairs that reach a node are all those of a set of rows and a set of points. A split on a varied
feature partitions the points, and any other split the rows. A leaf then adds its value to each of
its points, times its row count.
"""

from numba import intp, uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import IF_MISSING, LEFT, NUMERIC, RIGHT, Array, Record, Tree, Trees
from .leaves import add_leaf
from .traverse import get_root, get_split_value, get_tree

ROWS, POINTS = range(2)


@jit_entry_point
def add_grid_totals(
    trees: Trees,
    tree_index: int,
    is_varied: Array,
    columns: tuple[Array, Array],
    indices: tuple[Array, Array],
    stack: Array,
    totals: Array,
) -> None:
    """Add one tree's predictions, summed over the rows, to `totals[point]`.

    `columns` (features, items) and `indices` are indexed by ROWS or POINTS. An entry of `stack` is
    a node, then the start and stop of its range in each array of `indices`.
    """
    tree, top = get_tree(trees, tree_index), 0
    stack[0, 0], stack[0, 1], stack[0, 3] = get_root(tree), 0, 0
    stack[0, 2], stack[0, 4] = len(indices[ROWS]), len(indices[POINTS])
    while top >= 0:
        node, row_count = stack[top, 0], stack[top, 2] - stack[top, 1]
        points = indices[POINTS][stack[top, 3] : stack[top, 4]]
        if not (row_count and len(points)):
            top -= 1
        elif node < 0:
            for point in points:
                add_leaf(tree.leaves, ~node, totals[point], float(row_count))
            top -= 1
        else:
            split = tree.splits[node]
            kind = intp(is_varied[split.feature])
            start, stop = 1 + 2 * kind, 2 + 2 * kind
            items = indices[kind][stack[top, start] : stack[top, stop]]
            left_count = _partition(tree, split, columns[kind][split.feature], items)
            for i in range(stack.shape[1]):
                stack[top + 1, i] = stack[top, i]
            stack[top, 0], stack[top + 1, 0] = split.children[RIGHT], split.children[LEFT]
            stack[top, start] = stack[top + 1, stop] = stack[top, start] + left_count
            top += 1


@jit_inline
def _partition(tree: Tree, split: Record, values: Array, items: Array) -> int:
    """Move the items that go left to the front, without a branch, and return their count."""
    first_level, threshold, left_count = tree.first_levels[split.feature], split.threshold, uintp(0)
    missing_go_left = split.children[IF_MISSING] == split.children[LEFT]
    for i in range(uintp(len(items))):
        item = items[i]
        value = get_split_value(tree, values[item], first_level, first_level != NUMERIC)
        items[i], items[left_count] = items[left_count], item
        left_count += uintp(not value > threshold if missing_go_left else value <= threshold)
    return intp(left_count)
