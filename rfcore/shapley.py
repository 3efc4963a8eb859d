"""Shapley values: each feature's contribution to each row's prediction."""

import math
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import roots_legendre

from ._ensemble.tree_arrays import select_trees
from ._input.columns import Label
from ._input.types import TableLike
from ._kernels.layout import Array, Trees
from ._kernels.predict.shapley import BLOCK, add_shapley_values, count_max_points
from ._kernels.simd import WIDTH
from ._parallel.workers import create_thread_pool
from ._progress import show_progress
from .forest import Forest, get_model

# Bounds KeyboardInterrupt latency to under a second, and keeps a task's rows in the cache.
SPLITS_PER_TASK, ROWS_PER_TASK, CELLS_PER_TASK = 50_000, 512, 50_000


def shap_values(forest: Forest, X: TableLike, target_class: Label = None) -> pd.DataFrame:
    """Shapley values: how much each feature moves each row's prediction from the average.

    They are exact, and path-dependent as in TreeSHAP (Lundberg et al. 2020): a feature that is left
    out follows the training rows' weight down both sides of its splits. They explain the forest,
    not the data-generating process: correlated features share their contribution.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    X : DataFrame or array
        Rows with the training columns. Time grows with rows times tree nodes.
    target_class : label, optional
        For a classifier, the class whose probability is explained. With two classes, by default the
        second of `classes_`; with more, it must be given.

    Returns
    -------
    DataFrame
        Rows by features, in the target's unit or in probability. A row's values add up to its
        prediction less `attrs["base_value"]`, the mean over the training rows. With a linear trend,
        they include its terms, and are scaled down in a row whose prediction is clipped.
    """
    model = get_model(forest)
    output, trees = model.get_output_index(target_class), model.trees
    if np.ptp(model.positive_weights) and not trees.leaf_weights.size:
        raise ValueError("This forest was saved without its leaves' weights. Refit it first.")
    matrix = forest._encode(X)
    rules, n_features = (
        _compute_quadrature_rules(count_max_points(matrix.shape[1])),
        matrix.shape[1],
    )

    def explain_batch(matrix: Array, task: tuple[slice, Trees]) -> tuple[Array, float]:
        rows, tree_batch = task
        chunk = matrix[rows]
        padded = np.resize(chunk, (math.ceil(len(chunk) / BLOCK), BLOCK, n_features))
        blocks = np.ascontiguousarray(padded.swapaxes(1, 2))
        values = np.zeros_like(blocks)
        total = add_shapley_values(
            tree_batch, output, model.n_outputs, blocks, len(chunk), rules, values
        )
        return values.swapaxes(1, 2).reshape(-1, n_features)[: len(chunk)], total

    # The batches depend only on the forest, so results are independent of n_jobs and other rows.
    trees_per_task = 1 + SPLITS_PER_TASK * model.n_trees // (len(trees.splits) + 1)
    tree_batches = [
        select_trees(trees, i, i + trees_per_task) for i in range(0, model.n_trees, trees_per_task)
    ]
    rows_per_task = max(min(ROWS_PER_TASK, CELLS_PER_TASK // n_features) // BLOCK, 1) * BLOCK
    tasks = list(
        product(
            (slice(i, i + rows_per_task) for i in range(0, len(matrix), rows_per_task)),
            tree_batches,
        )
    )
    values, base_value = np.zeros(matrix.shape), 0.0
    with show_progress(len(tasks), "batch", forest.verbose) as progress_bar:
        results = create_thread_pool(matrix, forest.n_jobs).map(explain_batch, tasks)
        for (rows, _), (chunk, total) in zip(tasks, results, strict=True):
            values[rows] += chunk / model.n_trees
            base_value += total / model.n_trees if rows.start == 0 else 0
            progress_bar.update()

    if model.trend:
        values, base_value = model.trend.add_shapley_values(matrix, values, base_value)
    index = X.index if isinstance(X, pd.DataFrame) else None
    result = pd.DataFrame(values, index, model.schema.names, copy=False)
    result.attrs["base_value"] = base_value
    return result


@cache
def _compute_quadrature_rules(max_points: int) -> Array:
    """`rules[n]` holds the n Gauss-Legendre points on [0, 1], and their weights."""
    rules = np.full((max_points + 1, 2, max_points + WIDTH), 0.5)
    for n in range(1, max_points + 1):
        points, weights = roots_legendre(n)
        rules[n, :, :n] = (points + 1) / 2, weights / 2
    return rules
