"""Slicing and concatenation of the arrays of fitted trees."""

import numpy as np

from .._kernels.layout import LEAF, SPLIT, Array, Trees

MAX_RESERVED_RECORDS = (
    2**26
)  # records; beyond this, capacity grows in steps, since a fit may stop early


def select_trees(trees: Trees, start: int, stop: int) -> Trees:
    """Return a view of the trees from `start` to `stop`, which is clipped as in a slice."""
    stop = min(stop, len(trees.gains))
    first, end = trees.starts[start], trees.starts[stop]
    return Trees(
        trees.splits[first[0] : end[0]],
        trees.leaves[first[1] : end[1]],
        trees.leaf_weights[first[1] : end[1]],
        trees.starts[start : stop + 1] - first,
        trees.level_scores[start:stop],
        trees.gains[start:stop],
        trees.first_levels,
    )


def find_leaf_starts(leaves: Array) -> Array:
    """Return the index of each leaf's first record in one tree."""
    return np.flatnonzero(np.append(True, leaves["continues"][:-1] == 0))


class TreeStore:
    """Concatenates batches of trees incrementally, so that the forest is never stored twice."""

    def __init__(self, target_tree_count: int) -> None:
        self.target_tree_count, self.count = target_tree_count, 0
        self.splits, self.leaves = np.empty(0, SPLIT), np.empty(0, LEAF)
        self.starts = [np.zeros((1, 2), np.int64)]
        self.level_scores: list[Array] = []
        self.gains: list[Array] = []

    def add(self, trees: Trees) -> None:
        if self.count == 0:  # the first batch sets the width: format 1 has no leaf weights
            self.leaf_weights = np.empty_like(trees.leaf_weights[:0])
        self.count += len(trees.gains)
        weights = trees.leaf_weights[:, : self.leaf_weights.shape[1]]
        n_used = self.starts[-1][-1]
        self.splits = self._append_records(self.splits, n_used[0], trees.splits)
        self.leaves = self._append_records(self.leaves, n_used[1], trees.leaves)
        self.leaf_weights = self._append_records(self.leaf_weights, n_used[1], weights)
        self.starts.append(trees.starts[1:] + n_used)
        self.level_scores.append(trees.level_scores)
        self.gains.append(trees.gains)
        self.first_levels = trees.first_levels

    def get_first_trees(self, count: int) -> Trees:
        other_arrays = map(np.concatenate, (self.starts, self.level_scores, self.gains))
        all_trees = Trees._make(
            [self.splits, self.leaves, self.leaf_weights, *other_arrays, self.first_levels]
        )
        return select_trees(all_trees, 0, count)

    def _append_records(self, store: Array, n_used: int, records: Array) -> Array:
        """Reserve the expected capacity in one allocation. Untouched pages use no memory."""
        end = n_used + len(records)
        if end > len(store):
            expected = int(1.25 * end * self.target_tree_count / self.count)
            capacity = min(expected, max(8 * end, MAX_RESERVED_RECORDS))
            old_store, store = store, np.empty((capacity, *store.shape[1:]), store.dtype)
            _copy_bytes(old_store[:n_used], store[:n_used])
        _copy_bytes(records, store[n_used:end])
        return store


def _copy_bytes(source: Array, target: Array) -> None:
    target.view(np.uint8)[:] = source.view(np.uint8)  # numpy would copy records field by field
