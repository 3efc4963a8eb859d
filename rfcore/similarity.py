"""Nearest neighbors by proximity: the fraction of trees in which two rows share a leaf."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from ._input.parameters import check_count
from ._input.types import TableLike
from ._kernels.layout import Array
from .forest import Forest, get_model

MAX_PAIRS = 2**21  # pairs of rows per block; bounds memory


def find_similar_rows(
    forest: Forest, X_train: TableLike, X_new: TableLike | None = None, n_neighbors: int = 5
) -> pd.DataFrame:
    """The training rows that share a leaf with each new row in the most trees.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    X_train : DataFrame or array
        The rows to search: usually the training rows, but any with the training columns.
    X_new : DataFrame or array, optional
        The rows to find neighbors for. By default each row of `X_train`, among the others.
    n_neighbors : int, default 5
        The maximum number for each row. Rows that share no leaf are never neighbors.

    Returns
    -------
    DataFrame
        `row` and `neighbor` are index labels of `X_new` and `X_train`, or positions in an array.
        `proximity` is the fraction of trees in which they share a leaf, as in R's randomForest.
        Each row's nearest neighbor comes first, and ties keep the order of `X_train`.
    """
    n_trees = get_model(forest).n_trees
    check_count("n_neighbors", n_neighbors)
    train_leaves = _encode_leaves(forest, X_train)
    new_leaves = train_leaves if X_new is None else _encode_leaves(forest, X_new)

    row_count, neighbors, counts = train_leaves.shape[0], [], []
    for row, (candidates, shared) in enumerate(_count_shared_leaves(new_leaves, train_leaves)):
        keys = candidates - shared.astype(np.int64) * row_count  # by count, then by position
        if X_new is None:
            keys = keys[candidates != row]
        if len(keys) > n_neighbors:
            keys = np.partition(keys, n_neighbors)[:n_neighbors]
        negative_counts, positions = np.divmod(np.sort(keys), row_count)
        neighbors.append(positions)
        counts.append(-negative_counts)
    rows = np.repeat(np.arange(len(neighbors)), list(map(len, neighbors)))
    return pd.DataFrame(
        {
            "row": _get_labels(X_train if X_new is None else X_new, rows),
            "neighbor": _get_labels(X_train, np.concatenate(neighbors)),
            "proximity": np.concatenate(counts) / n_trees,
        }
    )


def _encode_leaves(forest: Forest, X: TableLike) -> sparse.csr_array:
    """Return the indicator matrix of each row's leaves: (rows, leaf records of all trees)."""
    leaves, leaf_offsets = forest.apply(X), get_model(forest).trees.starts[:, 1]
    index_dtype = sparse.get_index_dtype(maxval=max(leaves.size, leaf_offsets[-1]))
    indices = np.add(leaves, leaf_offsets[:-1], dtype=index_dtype).ravel()
    row_starts = np.arange(0, leaves.size + 1, leaves.shape[1], dtype=index_dtype)
    ones = np.ones(leaves.size, np.min_scalar_type(leaves.shape[1]))
    return sparse.csr_array((ones, indices, row_starts), (len(leaves), leaf_offsets[-1]))


def _count_shared_leaves(
    new_leaves: sparse.csr_array, train_leaves: sparse.csr_array
) -> Iterator[tuple[Array, Array]]:
    """Yield for each new row the training rows that share a leaf with it, and the tree counts."""
    rows_by_leaf = train_leaves.T.tocsr()
    pair_counts = new_leaves @ np.diff(rows_by_leaf.indptr).astype(np.int64)  # an upper bound
    _, block_starts = np.unique(pair_counts.cumsum() // MAX_PAIRS, return_index=True)
    for start, stop in pairwise([*block_starts, len(pair_counts)]):
        shared = new_leaves[start:stop] @ rows_by_leaf
        for first, end in pairwise(shared.indptr):
            yield shared.indices[first:end], shared.data[first:end]


def _get_labels(X: TableLike, positions: Array) -> pd.Index | Array:
    return X.index.to_flat_index()[positions] if isinstance(X, pd.DataFrame) else positions
