"""Conversion of a grown tree's nodes to the compact arrays of `Trees`."""

from numba import uintp

from ..jit import jit_inline
from ..layout import IF_MISSING, LEFT, RIGHT, Array, Record, TrainingTable, TreeParams, Trees
from ..rng import uniform
from ..workspace import Workspace, get_buffer_index


@jit_inline
def pack_tree(
    table: TrainingTable, params: TreeParams, workspace: Workspace, trees: Trees, tree_index: int
) -> None:
    """Append the kept splits and their leaves to `trees`, in preorder."""
    splits = trees.splits[trees.starts[tree_index, 0] :]
    leaves = trees.leaves[trees.starts[tree_index, 1] :]
    nodes, stack, parents = workspace.nodes, workspace.stack, workspace.parents
    n_splits = n_leaves = 0
    stack[0], stack_size = 0, 1
    while stack_size > 0:
        stack_size -= 1
        node = nodes[stack[stack_size]]
        if node.depth > 0:
            parent, side = parents[stack_size, 0], parents[stack_size, 1]
            splits[parent].children[side] = n_splits if node.is_kept else ~n_leaves
        if node.is_kept:
            split = splits[n_splits]
            split.threshold, split.feature = node.threshold, node.feature
            split.children[IF_MISSING] = RIGHT if node.missing_go_right else LEFT
            trees.gains[tree_index, node.feature] += node.gain
            for child_side in RIGHT, LEFT:
                stack[stack_size] = node.left + child_side
                parents[stack_size, 0], parents[stack_size, 1] = n_splits, child_side
                stack_size += 1
            n_splits += 1
        else:
            if table.n_classes == 0:
                n_records, weight = _write_regression_leaf(
                    node, table.weights, workspace.sample, leaves[n_leaves]
                )
            else:
                n_records, weight = _write_classification_leaf(
                    node, table, params, workspace, leaves[n_leaves:]
                )
            if len(table.weights):
                for record in range(n_leaves, n_leaves + n_records):
                    trees.leaf_weights[trees.starts[tree_index, 1] + record, 0] = weight
            n_leaves += n_records

    for split in splits[:n_splits]:  # replace the missing values' side by that child's index
        split.children[IF_MISSING] = split.children[split.children[IF_MISSING]]
    trees.starts[tree_index + 1, 0] = trees.starts[tree_index, 0] + n_splits
    trees.starts[tree_index + 1, 1] = trees.starts[tree_index, 1] + n_leaves
    for level, score in enumerate(workspace.level_order.scores):
        trees.level_scores[tree_index, level] = score


@jit_inline
def _get_row_weight(row: Record, weights: Array) -> float:
    return row.draw_count * weights[row.index] if len(weights) else float(row.draw_count)


@jit_inline
def _write_regression_leaf(
    node: Record, weights: Array, sample: Array, leaf: Record
) -> tuple[int, float]:
    """Write the leaf's single record. Return the record count and the leaf's weight."""
    rows = sample[get_buffer_index(node)]
    origin, weight, offset_sum = rows[node.start].target, 0.0, 0.0
    for i in range(uintp(node.start), uintp(node.stop)):
        weight += _get_row_weight(rows[i], weights)
        offset_sum += _get_row_weight(rows[i], weights) * (rows[i].target - origin)
    # Sample one row with probability proportional to its weight.
    sampled_row, remaining_weight = rows[node.start].index, weight * uniform(node.rng)
    for i in range(uintp(node.start), uintp(node.stop)):
        sampled_row = rows[i].index if remaining_weight >= 0 else sampled_row
        remaining_weight -= _get_row_weight(rows[i], weights)
    leaf.value, leaf.example, leaf.size = origin + offset_sum / weight, sampled_row, node.size
    leaf.output, leaf.continues = 0, False
    return 1, weight


@jit_inline
def _write_classification_leaf(
    node: Record, table: TrainingTable, params: TreeParams, workspace: Workspace, leaves: Array
) -> tuple[int, float]:
    """Write one record per class in the node. Return the record count and the leaf's weight."""
    weights, sample, class_weights = table.weights, workspace.sample, workspace.class_weights
    rows = sample[get_buffer_index(node)]
    n_records, weight = 0, 0.0
    if params.is_monotonic:  # `project_leaf_values` can give an absent class a positive fraction
        n_records = table.n_classes
        for record in range(n_records):
            leaves[record].output = record
    for i in range(uintp(node.start), uintp(node.stop)):
        label = uintp(rows[i].target)
        if class_weights[label] == 0 and not params.is_monotonic:
            leaves[n_records].output = label
            n_records += 1
        class_weights[label] += _get_row_weight(rows[i], weights)
        weight += _get_row_weight(rows[i], weights)
    for record in range(n_records):
        leaf = leaves[record]
        leaf.value, class_weights[leaf.output] = class_weights[leaf.output] / weight, 0
        leaf.example, leaf.size, leaf.continues = 0, node.size, record < n_records - 1
    return n_records, weight
