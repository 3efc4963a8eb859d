"""Pruning a grown tree to the one that tighter stopping parameters would have grown."""

import heapq

from numba import uintp

from ..jit import jit_allocating, jit_inline
from ..layout import Array, Record
from ..simd import copy_record
from ..workspace import get_buffer_index


@jit_inline
def prune_tree(nodes: Array, stopping: Record, has_leaf_limit: bool | None) -> bool:
    """Set each node's `is_kept`, and return whether any split is removed.

    With `has_leaf_limit=None`, best-first pruning is not compiled.
    """
    n_splits, n_kept = len(nodes) // 2, 0
    too_many_leaves = n_splits + 1 > stopping.max_leaf_nodes
    for node in nodes:
        node.is_kept = _allows_split(stopping, node) & (not too_many_leaves)
        n_kept += node.is_kept
    if has_leaf_limit is not None and too_many_leaves and _allows_split(stopping, nodes[0]):
        _keep_best_first(nodes, stopping)
    return n_kept < n_splits


@jit_inline
def _allows_split(stopping: Record, node: Record) -> bool:
    is_split = node.left > 0
    return is_split & (node.size >= stopping.min_samples_split) & (node.depth < stopping.max_depth)


@jit_allocating
def _keep_best_first(nodes: Array, stopping: Record) -> None:
    frontier, n_leaves = [(-nodes[0].gain, 0)], 1
    while frontier and n_leaves < stopping.max_leaf_nodes:
        node = nodes[heapq.heappop(frontier)[1]]
        node.is_kept, n_leaves = True, n_leaves + 1
        for child in range(node.left, node.left + 2):
            if _allows_split(stopping, nodes[child]):
                heapq.heappush(frontier, (-nodes[child].gain, child))


@jit_inline
def sync_buffers(nodes: Array, sample: Array) -> None:
    """Copy each leaf's rows to the other buffer, so that a pruned split's rows are in both."""
    for node in nodes:
        if node.left == 0:
            source, destination = get_buffer_index(node), 1 - get_buffer_index(node)
            for i in range(uintp(node.start), uintp(node.stop)):
                copy_record(sample[source, i], sample[destination, i])


@jit_inline
def map_leaves(full_leaves: Array, pruned_leaves: Array, leaf_map: Array) -> None:
    """Set `leaf_map[leaf]` to the index of the pruned tree's leaf that contains `leaf`.

    Both trees list their leaves in preorder, so the sizes show where each pruned leaf ends.
    """
    pruned_leaf, size = uintp(0), 0
    for leaf in range(len(full_leaves)):
        leaf_map[leaf] = pruned_leaf
        size += full_leaves[leaf].size * (not full_leaves[leaf].continues)
        is_complete = size == pruned_leaves[pruned_leaf].size
        while pruned_leaves[pruned_leaf].continues and is_complete:
            pruned_leaf += uintp(1)
        pruned_leaf += uintp(is_complete)
        size *= not is_complete
