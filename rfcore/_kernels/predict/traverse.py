"""Tree traversal. Prediction, OOB error and permutation importance all use `traverse`."""

from typing import NamedTuple

import numpy as np
from numba import intp, uintp

from ..jit import jit_entry_point, jit_inline, jit_unrolled
from ..layout import IF_MISSING, LEFT, NUMERIC, RIGHT, Array, Record, Tree, Trees
from ..simd import prefetch, select_scalar
from .leaves import add_leaf, add_two_class_leaf

BLOCK_CELLS, BLOCK_ROWS = 500_000, 32_768  # limits on a block, so that it stays in the cache
MIN_BATCH_ROWS = 12  # the minimum row count at a split for which partitioning is faster

Permutation = tuple[int, Array] | None


class TraversalBuffers(NamedTuple):
    """Scratch memory for one block of rows."""

    batches: Array  # (2, rows); a split partitions its rows from one buffer into the other
    stack: Array  # pending batches: node, buffer, start and stop
    row_indices: Array  # the active rows of `_descend_interleaved`
    nodes: Array  # the current node of each active row


def get_block_size(X: Array) -> int:
    return min(max(BLOCK_CELLS // X.shape[1], 1024), BLOCK_ROWS)


def allocate_traversal_buffers(X: Array) -> TraversalBuffers:
    size = min(len(X), get_block_size(X))
    return TraversalBuffers(
        batches=np.empty((2, size), np.uint32),
        stack=np.empty((size + 2, 4), np.int32),
        row_indices=np.empty(size, np.uint32),
        nodes=np.empty(size, np.int32),
    )


@jit_inline
def get_tree(trees: Trees, tree_index: int) -> Tree:
    starts = trees.starts
    return Tree(
        trees.splits[starts[tree_index, 0] : starts[tree_index + 1, 0]],
        trees.leaves[starts[tree_index, 1] : starts[tree_index + 1, 1]],
        trees.level_scores[tree_index],
        trees.first_levels,
    )


@jit_inline
def get_root(tree: Tree) -> int:
    """Return split 0, or ~0 (leaf 0) if the tree has no split."""
    return 0 if len(tree.splits) else ~0


@jit_inline
def traverse(
    tree: Tree,
    X: Array,
    row_indices: Array,
    leaf_ids: Array,
    buffers: TraversalBuffers,
    permutation: Permutation,
) -> None:
    """Set `leaf_ids[row]` to ~leaf for each of `row_indices`.

    With `permutation = (feature, donors)`, a row reads that feature from row `donors[row]`.
    """
    for start in range(0, len(row_indices), len(buffers.row_indices)):
        block = row_indices[start : start + len(buffers.row_indices)]
        for i in range(len(block)):
            buffers.batches[0, i] = block[i]
        n_active = _descend_in_batches(tree, X, len(block), leaf_ids, buffers, permutation)
        _descend_interleaved(tree, X, n_active, leaf_ids, buffers, permutation)


@jit_inline
def _descend_in_batches(
    tree: Tree,
    X: Array,
    n_rows: int,
    leaf_ids: Array,
    buffers: TraversalBuffers,
    permutation: Permutation,
) -> int:
    """Near the root, load each split once for all its rows. Return the count not yet at a leaf."""
    stack, stack_size, n_active = buffers.stack, 0, uintp(0)
    node, buffer, start, stop = get_root(tree), 0, 0, n_rows
    while True:
        row_indices, other_buffer = buffers.batches[buffer], buffers.batches[1 - buffer]
        if node >= 0 and stop - start >= MIN_BATCH_ROWS:
            split = tree.splits[node]
            for child in LEFT, RIGHT:
                prefetch(tree.splits, max(split.children[child], 0))
            batch_rows = row_indices[uintp(start) : uintp(stop)]
            output_rows = other_buffer[uintp(start) :]
            # Specialize the loop on the missing side, so that it has one comparison.
            if split.children[IF_MISSING] == split.children[LEFT]:
                next_left = start + _partition_batch(
                    tree, X, split, True, batch_rows, output_rows, permutation
                )
            else:
                next_left = start + _partition_batch(
                    tree, X, split, False, batch_rows, output_rows, permutation
                )
            stack[stack_size, 0], stack[stack_size, 1] = split.children[RIGHT], 1 - buffer
            stack[stack_size, 2], stack[stack_size, 3] = next_left, stop
            stack_size += next_left < stop  # push the right side unless it is empty
            node, buffer, stop = split.children[LEFT], 1 - buffer, next_left
            continue
        for i in range(uintp(start), uintp(stop)):
            leaf_ids[row_indices[i]] = buffers.nodes[n_active] = node
            buffers.row_indices[n_active] = row_indices[i]
            n_active += uintp(node >= 0)
        if stack_size == 0:
            return intp(n_active)
        stack_size -= 1
        batch = stack[stack_size]
        node, buffer, start, stop = batch[0], batch[1], batch[2], batch[3]


@jit_unrolled
def _partition_batch(
    tree: Tree,
    X: Array,
    split: Record,
    missing_go_left: bool,
    row_indices: Array,
    output_rows: Array,
    permutation: Permutation,
) -> int:
    """Write the rows to `output_rows`, left side first. Return the left side's count."""
    feature, threshold, next_left = split.feature, split.threshold, uintp(0)
    first_level = tree.first_levels[feature]
    remaining_rows = uintp(len(row_indices))
    while remaining_rows:
        remaining_rows -= uintp(1)
        row = row_indices[remaining_rows]
        value = _read_split_value(
            tree, X, row, feature, first_level, first_level != NUMERIC, permutation
        )
        # The sides fill from opposite ends. The row is written to both, and one index advances.
        output_rows[next_left] = output_rows[next_left + remaining_rows] = row
        # Any comparison with NaN is false.
        next_left += uintp(not value > threshold if missing_go_left else value <= threshold)
    return intp(next_left)


@jit_inline
def _descend_interleaved(
    tree: Tree,
    X: Array,
    n_active: int,
    leaf_ids: Array,
    buffers: TraversalBuffers,
    permutation: Permutation,
) -> None:
    """Advance every active row one level per pass, and drop those that reach a leaf.

    The steps are branchless and independent, so the processor overlaps their loads.
    """
    row_indices, nodes, has_levels = buffers.row_indices, buffers.nodes, len(tree.level_scores) > 0
    while n_active > 0:
        for i in range(n_active):
            split = tree.splits[uintp(nodes[i])]
            first_level = tree.first_levels[split.feature]
            value = _read_split_value(
                tree, X, row_indices[i], split.feature, first_level, has_levels, permutation
            )
            nodes[i] = split.children[select_child(value, split.threshold)]
        n_remaining = uintp(0)
        for i in range(n_active):
            row, node = row_indices[i], nodes[i]
            row_indices[n_remaining], nodes[n_remaining], leaf_ids[row] = row, node, node
            n_remaining += uintp(node >= 0)
        n_active = intp(n_remaining)


@jit_inline
def select_child(value: float, threshold: float) -> int:
    """Return LEFT (0), RIGHT (1) or IF_MISSING (2) without a branch. NaN counts in both terms."""
    return uintp(not value <= threshold) + uintp(np.isnan(value))


@jit_inline
def _read_split_value(
    tree: Tree,
    X: Array,
    row: int,
    feature: int,
    first_level: int,
    may_be_level: bool,
    permutation: Permutation,
) -> float:
    if permutation is not None:
        shuffled_feature, donors = permutation
        row = select_scalar(feature == shuffled_feature, donors[row], row)
    return get_split_value(tree, X[row, feature], first_level, may_be_level)


@jit_inline
def get_split_value(tree: Tree, value: float, first_level: int, may_be_level: bool) -> float:
    """Return the value to compare with a threshold: a level's score, or `value` itself."""
    if may_be_level:
        level = select_scalar(first_level == NUMERIC, 0, first_level + intp(value))
        return select_scalar(first_level == NUMERIC, value, tree.level_scores[uintp(level)])
    return value


@jit_entry_point
def find_leaves(
    trees: Trees, X: Array, row_indices: Array, buffers: TraversalBuffers, leaf_ids: Array
) -> None:
    """Set `leaf_ids[tree, row]` to ~leaf."""
    for tree_index in range(len(leaf_ids)):
        traverse(get_tree(trees, tree_index), X, row_indices, leaf_ids[tree_index], buffers, None)


@jit_entry_point
def add_predictions(
    trees: Trees,
    columns: Array,
    row_indices: Array,
    buffers: TraversalBuffers,
    leaf_ids: Array,
    totals: Array,
) -> None:
    """Add every tree's prediction to `totals[row]`, in tree order.

    `columns` is X transposed, so that the values that a split reads are contiguous.
    """
    for tree_index in range(len(trees.gains)):
        tree = get_tree(trees, tree_index)
        traverse(tree, columns.T, row_indices, leaf_ids, buffers, None)
        if totals.shape[1] == 2:
            for row in range(len(leaf_ids)):
                add_two_class_leaf(tree.leaves, ~leaf_ids[row], totals[row])
        else:
            for row in range(len(leaf_ids)):
                add_leaf(tree.leaves, ~leaf_ids[row], totals[row])


@jit_entry_point
def add_row_predictions(trees: Trees, X: Array, cursors: Array, totals: Array) -> None:
    """`add_predictions` for a few rows: the trees are interleaved, so their cache misses overlap.

    `cursors` is scratch memory of shape (2, trees).
    """
    nodes, active_trees, has_levels = cursors[0], cursors[1], trees.level_scores.shape[1] > 0
    for row in range(len(X)):
        n_active = 0
        for index in range(len(nodes)):
            nodes[index], active_trees[n_active] = get_root(get_tree(trees, index)), index
            n_active += nodes[index] >= 0
        while n_active:
            for i in range(n_active):
                index = uintp(active_trees[i])
                split = trees.splits[uintp(trees.starts[index, 0] + nodes[index])]
                tree = Tree(
                    trees.splits, trees.leaves, trees.level_scores[index], trees.first_levels
                )
                first_level = trees.first_levels[split.feature]
                value = get_split_value(tree, X[row, split.feature], first_level, has_levels)
                nodes[index] = split.children[select_child(value, split.threshold)]
            n_previous, n_active = n_active, 0
            for i in range(n_previous):
                index = active_trees[n_active] = active_trees[i]
                n_active += nodes[index] >= 0
        for index in range(len(nodes)):
            add_leaf(trees.leaves, trees.starts[index, 1] + ~nodes[index], totals[row])


@jit_entry_point
def gather_sampled_targets(
    trees: Trees, leaves: Array, target: Array, sampled_targets: Array
) -> None:
    """Set `sampled_targets[row, tree]` to the target of the row sampled in `leaves[tree, row]`."""
    for tree_index in range(len(leaves)):
        tree = get_tree(trees, tree_index)
        for row, leaf in enumerate(leaves[tree_index]):
            sampled_targets[row, tree_index] = target[tree.leaves[leaf].example]
