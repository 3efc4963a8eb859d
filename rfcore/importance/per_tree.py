"""Breiman's permutation importance: the mean increase in a single tree's OOB loss."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._ensemble.tree_arrays import select_trees
from .._input.types import TableLike
from .._kernels.layout import Array, ScoringTargets
from .._kernels.predict.permutation import add_tree_losses, allocate_permutation_buffers
from .._parallel.workers import create_thread_pool
from .._progress import show_progress
from ..forest import Forest, get_model
from ._samples import encode_training_samples

CELLS_PER_TASK = 2_000_000


def oob_permutation_importance(
    forest: Forest, X: TableLike, y: ArrayLike, per_class: bool = False
) -> pd.DataFrame:
    """The chapters' permutation importance: a tree's loss increase with a feature permuted.

    This is Breiman's measure, as in ranger and randomForest; use it to compare with them. For your
    own data, use `feature_importance`: this measure overrates noise that is correlated with other
    noise, scores rare classes by accuracy, and its standard error tends to 0 as trees are added.

    It describes only the trees: with a linear trend, their error on its residuals.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    X, y
        The rows that the forest was fitted on, in the same order. Its weights and groups apply.
    per_class : bool, default False
        Add columns such as `importance[yes]`, for the rows of each class.

    Returns
    -------
    DataFrame
        By feature: `importance`, the mean increase in a tree's OOB squared error or error rate; its
        `std_error` over trees; and their ratio, `scaled`, which randomForest prints.
    """
    model = get_model(forest)
    if per_class and not len(model.classes):
        raise ValueError("per_class=True requires a classifier; got a regressor.")
    samples = encode_training_samples(model, X, y)
    matrix = samples.X
    targets = ScoringTargets(model.tree_target, model.positive_weights, len(model.classes) > 0)
    labels = list(model.classes) if per_class else []
    strata = (model.target if per_class else np.zeros(len(matrix))).astype(np.uint32)
    scale = 1.0 if len(model.classes) else model.target.var() or 1.0  # keeps squares finite

    def compute_moments(X: Array, batch: range) -> Array:
        """Return the count, sum and sum of squares of these trees' loss increases."""
        increases = np.zeros((len(batch), X.shape[1], max(len(labels), 1)))
        stratum_weights = np.zeros((len(batch), increases.shape[2]))
        trees = select_trees(model.trees, batch.start, batch.stop)
        buffers = allocate_permutation_buffers(X, trees)
        add_tree_losses(
            samples, trees, batch.start, targets, strata, buffers, increases, stratum_weights
        )
        if per_class:  # all classes together come first
            increases = np.concatenate([increases.sum(-1, keepdims=True), increases], -1)
            stratum_weights = np.concatenate(
                [stratum_weights.sum(-1, keepdims=True), stratum_weights], -1
            )
        stratum_weights = np.broadcast_to(stratum_weights[:, None], increases.shape)
        means = increases / np.where(stratum_weights > 0, stratum_weights, 1) / scale
        return np.stack([stratum_weights > 0, means, means**2]).sum(axis=1)

    batch_size = 1 + CELLS_PER_TASK // matrix.size
    batches = [
        range(i, min(i + batch_size, model.n_trees)) for i in range(0, model.n_trees, batch_size)
    ]
    moments = np.zeros((3, matrix.shape[1], 1 + len(labels)))
    with show_progress(len(batches), "batch", forest.verbose) as progress_bar:
        for result in create_thread_pool(matrix, forest.n_jobs).map(compute_moments, batches):
            moments += result
            progress_bar.update()

    n_trees = np.maximum(moments[0], 1)
    mean = moments[1] / n_trees
    std_error = np.sqrt(np.maximum(moments[2] / n_trees - mean**2, 0) / n_trees)
    statistics = {
        "importance": mean * scale,
        "std_error": std_error * scale,
        "scaled": mean / np.where(std_error > 0, std_error, 1),
    }
    suffixes = ["", *(f"[{label}]" for label in labels)]
    columns = {
        name + suffix: values[:, i]
        for i, suffix in enumerate(suffixes)
        for name, values in statistics.items()
    }
    result = pd.DataFrame(columns, pd.Index(model.schema.names, name="feature"))
    result.attrs["measure"] = "a tree's " + (
        "fall in accuracy" if len(model.classes) else "rise in squared error"
    )
    if model.trend:
        result.attrs["measure"] += "\non the linear trend's residuals only"
    return result
