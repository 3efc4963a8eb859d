"""Which features depend on each other, whether numeric or categorical."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

from .._kernels.layout import Array

MAX_ROWS = 5000
N_BINS = 8  # quantile bins of a numeric feature
SIGNIFICANCE_LEVEL = 0.05  # for all of one feature's tests together
MIN_RELATIVE_STRENGTH = 0.25  # a correlate's explained variance, over the strongest correlate's


def add_correlates(
    X: Array, is_categorical: Array, n_units: int, feature_sets: dict[int, list[int]]
) -> dict[int, list[int]]:
    """Return the feature sets that have correlates, each extended by its correlates.

    Dependence is the squared correlation ratio: the fraction of one feature's rank variance that
    the other's bins or levels explain, in the stronger direction. The threshold is relative to the
    strongest correlate, so that a weakly related cause does not join a set of noise features.
    `n_units` is the number of independent rows or groups in X.
    """
    if not feature_sets:
        return {}
    ranks = pd.DataFrame(X[:: 1 + len(X) // MAX_ROWS]).rank(na_option="top")
    n_rows, n_features = ranks.shape
    z_scores = np.ascontiguousarray(((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0))
    bins = np.where(is_categorical, ranks, (ranks - 1) * N_BINS // n_rows)
    projection, offsets = _build_bin_projection(bins)
    bin_dof = np.diff(offsets) - 1
    critical_ratios = stats.chi2.isf(SIGNIFICANCE_LEVEL / n_features, bin_dof.clip(1))
    critical_ratios /= min(n_units, n_rows)

    def adjust_ratios(ratios: Array, binned: int | slice) -> Array:
        """Subtract the ratio expected by chance; return 0 where it is not significant."""
        return np.where(ratios > critical_ratios[binned], ratios - bin_dof[binned] / n_rows, 0)

    def measure_dependence(j: int) -> Array:
        from_others = np.add.reduceat((projection @ z_scores[:, j]) ** 2, offsets[:-1])
        to_others = np.sum((projection[offsets[j] : offsets[j + 1]] @ z_scores) ** 2, axis=0)
        return np.maximum(adjust_ratios(from_others, slice(None)), adjust_ratios(to_others, j))

    extended = {}
    for key, columns in feature_sets.items():
        strengths = np.max([measure_dependence(j) for j in columns], axis=0)
        strengths[columns] = 0
        if correlates := np.flatnonzero(
            strengths > MIN_RELATIVE_STRENGTH * strengths.max()
        ).tolist():
            extended[key] = sorted(columns + correlates)
    return extended


def _build_bin_projection(bins: Array) -> tuple[sparse.csr_array, Array]:
    """Return a (bins of all features, rows) matrix, and each feature's range of bins in it.

    In its product with a standardized column, a feature's squares sum to the variance explained.
    """
    n_rows = len(bins)
    codes = np.array([pd.factorize(column)[0] for column in bins.T])
    offsets = np.cumsum([0, *(codes.max(axis=1) + 1)])
    bin_indices = (codes + offsets[:-1, None]).ravel()
    values = (n_rows * np.bincount(bin_indices)[bin_indices]) ** -0.5
    row_indices = np.tile(np.arange(n_rows), len(codes))
    return sparse.csr_array((values, (bin_indices, row_indices))), offsets
