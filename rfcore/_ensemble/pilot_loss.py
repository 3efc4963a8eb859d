"""The loss by which the pilot compares forests of a few trees."""

import numpy as np

from .._kernels.layout import Array
from .oob import OOBAccumulator


def estimate_infinite_forest_losses(oob: OOBAccumulator) -> Array:
    """Return each row's squared error or Brier score, extrapolated to infinitely many trees.

    The mean of a few trees has a variance that grows with depth, which would favor large nodes.
    It is subtracted from each row's loss. A row with under two OOB trees gets NaN.
    """
    state, targets = oob.state, oob.targets
    rows = np.flatnonzero(state.n_oob_trees > 1)
    n_trees = state.n_oob_trees[rows]
    errors = state.totals[rows] / n_trees[:, None]
    if targets.classify:
        errors[np.arange(len(rows)), targets.values[rows].astype(np.intp)] -= 1
    else:
        errors[:, 0] -= targets.values[rows]
    loss = np.einsum("ij,ij->i", errors, errors)
    variance = (state.tree_losses[rows] / n_trees - loss) / (n_trees - 1)
    row_losses = np.full(len(targets.values), np.nan)
    row_losses[rows] = (loss - variance) * targets.weights[rows]
    return row_losses
