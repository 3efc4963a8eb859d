"""Leaf values: a mean, or class fractions."""

import numpy as np
from numba import intp, uintp

from ..jit import jit_allocating, jit_entry_point, jit_inline
from ..layout import LEFT, RIGHT, Array, Tree


@jit_inline
def add_leaf(leaves: Array, leaf: int, totals: Array, sign: float = 1.0) -> int:
    """Add a leaf's mean or class fractions to `totals`. Return the index past its last record."""
    record = uintp(leaf)
    while True:
        totals[leaves[record].output] += sign * leaves[record].value
        if not leaves[record].continues:
            return intp(record) + 1
        record += uintp(1)


@jit_inline
def add_two_class_leaf(leaves: Array, leaf: int, totals: Array) -> None:
    """Branchless `add_leaf` for two classes: whether a leaf is pure is unpredictable."""
    first = leaves[uintp(leaf)]
    last = leaves[uintp(leaf) + uintp(first.continues)]
    totals[first.output] += first.value
    totals[uintp(first.output ^ 1)] += last.value * first.continues


@jit_inline
def find_argmax_record(leaves: Array, leaf: int) -> int:
    """Return the index of the leaf's record with the largest value; ties go to the lowest class."""
    best_record = record = leaf
    while leaves[record].continues:
        record += 1
        best, current = leaves[best_record], leaves[record]
        if current.value > best.value or (
            current.value == best.value and current.output < best.output
        ):
            best_record = record
    return best_record


@jit_entry_point
def find_argmax_records(leaves: Array, leaf_indices: Array, records: Array) -> None:
    for i, leaf in enumerate(leaf_indices):
        records[i] = find_argmax_record(leaves, leaf)


@jit_allocating
def compute_node_statistics(
    tree: Tree, leaf_weights: Array, output: int, n_outputs: int
) -> tuple[Array, Array]:
    """Return each node's training weight and mean prediction. Leaves are indexed by ~leaf."""
    node_weights, totals = np.zeros(len(tree.splits) + len(tree.leaves)), np.zeros(n_outputs)
    means, leaf = np.zeros(len(node_weights)), 0
    while leaf < len(tree.leaves):
        totals[output] = 0
        end = add_leaf(tree.leaves, leaf, totals)
        node_weights[~leaf] = (
            leaf_weights[leaf, 0] if leaf_weights.shape[1] else tree.leaves[leaf].size
        )
        means[~leaf], leaf = totals[output], end
    for node in range(len(tree.splits) - 1, -1, -1):
        left, right = tree.splits[node].children[LEFT], tree.splits[node].children[RIGHT]
        node_weights[node] = node_weights[left] + node_weights[right]
        means[node] = (
            means[left] + (means[right] - means[left]) * node_weights[right] / node_weights[node]
        )
    return node_weights, means


@jit_entry_point
def compute_node_means(tree: Tree, leaf_weights: Array, means: Array) -> None:
    """Set `means[node, output]`."""
    for output in range(means.shape[1]):
        for node, mean in enumerate(
            compute_node_statistics(tree, leaf_weights, output, means.shape[1])[1]
        ):
            means[node, output] = mean
