"""Prediction with fitted trees, in parallel blocks of rows."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np

from .._kernels.layout import Array, Trees, to_row_major
from .._kernels.predict.grid_totals import add_grid_totals
from .._kernels.predict.partial_dependence import add_grid_predictions
from .._kernels.predict.traverse import (
    add_predictions,
    add_row_predictions,
    allocate_traversal_buffers,
    find_leaves,
    get_block_size,
)
from .._parallel.workers import create_thread_pool
from .tree_arrays import select_trees

# Rows x trees per task. The minimum amortizes a thread; the maximum bounds interrupt latency.
MIN_TASK_SIZE, MAX_TASK_SIZE = 50_000, 4_000_000
MAX_FEW_ROWS = 8  # up to here, interleaving the trees is faster than interleaving the rows


def predict_means(trees: Trees, X: Array, n_classes: int, n_jobs: int | None) -> Array:
    """Return the mean over trees: one column for regression, otherwise one per class."""
    if 0 < len(X) <= MAX_FEW_ROWS and len(trees.gains) > len(X):
        totals = np.zeros((len(X), max(n_classes, 1)))
        cursors = np.empty((2, len(trees.gains)), np.int32)
        add_row_predictions(trees, to_row_major(X), cursors, totals)
        return totals / len(trees.gains)

    def predict_block(block: Array) -> Array:
        rows, leaf_ids = np.arange(len(block), dtype=np.uint32), np.empty(len(block), np.int32)
        totals = np.zeros((len(block), max(n_classes, 1)))
        if len(block):
            add_predictions(
                trees,
                to_row_major(block.T),
                rows,
                allocate_traversal_buffers(block),
                leaf_ids,
                totals,
            )
        return totals / len(trees.gains)

    return _map_row_blocks(predict_block, trees, X, n_jobs)


def predict_grid_means(
    trees: Trees, X: Array, feature: int, grid: Array, n_classes: int, n_jobs: int | None
) -> Array:
    """Return `predict_means` with `feature` set to each grid value: (grid, rows, outputs)."""
    max_nodes = np.diff(trees.starts, axis=0).sum(axis=1).max()

    def predict_block(block: Array) -> Array:
        moved_rows, leaf_ids = np.empty(len(block), np.uint32), np.empty(len(block), np.int32)
        totals = np.zeros((len(grid), len(block), max(n_classes, 1)))
        buffers, intervals = allocate_traversal_buffers(block), np.empty((max_nodes, 2))
        add_grid_predictions(
            trees, block.copy(), feature, grid, buffers, moved_rows, leaf_ids, intervals, totals
        )
        return totals.swapaxes(0, 1) / len(trees.gains)

    return _map_row_blocks(predict_block, trees, X, n_jobs).swapaxes(0, 1)


def average_over_rows(
    trees: Trees, X: Array, features: list[int], points: Array, n_outputs: int, n_jobs: int | None
) -> Array:
    """Return the mean prediction for X, with `features` set to each row of `points`."""
    is_varied = np.isin(np.arange(X.shape[1]), features)
    point_columns = np.zeros((X.shape[1], len(points)))
    point_columns[features] = points.T
    columns = to_row_major(X.T), to_row_major(point_columns)

    def compute_totals(_: None, index: int) -> Array:
        indices = np.arange(len(X), dtype=np.uint32), np.arange(len(points), dtype=np.uint32)
        split_count = trees.starts[index + 1, 0] - trees.starts[index, 0]
        stack, totals = np.empty((split_count + 1, 5), np.intp), np.zeros((len(points), n_outputs))
        add_grid_totals(trees, index, is_varied, columns, indices, stack, totals)
        return totals

    totals = create_thread_pool(None, n_jobs).map(compute_totals, range(len(trees.gains)))
    return reduce(np.add, totals) / (len(X) * len(trees.gains))


def map_leaves(
    function: Callable[[Array], Array], trees: Trees, X: Array, n_jobs: int | None
) -> Array:
    """Apply `function` to the leaf indices, of shape (trees, rows), of each block of X."""

    def map_block(block: Array) -> Array:
        rows = np.arange(len(block), dtype=np.uint32)
        leaf_ids = np.empty((len(trees.gains), len(block)), np.int32)
        find_leaves(trees, to_row_major(block), rows, allocate_traversal_buffers(block), leaf_ids)
        return function(~leaf_ids)

    return _map_row_blocks(map_block, trees, X, n_jobs)


def _map_row_blocks(
    function: Callable[[Array], Array], trees: Trees, X: Array, n_jobs: int | None
) -> Array:
    """Compute `function(X)` block by block. `function` must treat rows independently."""
    n_trees = len(trees.gains)
    if len(X) * n_trees < MIN_TASK_SIZE:
        return function(X)
    workers = create_thread_pool(X, n_jobs)
    max_rows = min(get_block_size(X), MAX_TASK_SIZE // n_trees)
    blocks_per_worker = math.ceil(len(X) / (max_rows * workers.count))
    n_blocks = min(blocks_per_worker * workers.count, len(X))

    bounds = np.arange(n_blocks + 1) * len(X) // n_blocks
    blocks: list[slice | Array] = [slice(start, stop) for start, stop in pairwise(bounds)]
    should_reorder = blocks_per_worker > 1 or (n_blocks > 1 and n_trees > X.shape[1])
    if should_reorder and n_trees > 1:
        # Rows that share a leaf in one tree take similar paths in the others: fewer cache misses.
        X = to_row_major(X)
        order = map_leaves(np.ravel, select_trees(trees, 0, 1), X, n_jobs).argsort()
        blocks = [order[rows] for rows in blocks]

    def run_block(_: Array, rows: slice | Array) -> Array:
        return function(X[rows] if isinstance(rows, slice) else X.take(rows, axis=0))

    parts = workers.map(run_block, blocks)
    first_result = function(X[:1])
    results = np.empty((len(X), *first_result.shape[1:]), first_result.dtype)
    for rows, part in zip(blocks, parts, strict=True):
        results[rows] = part
    return results
