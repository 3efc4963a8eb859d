"""`category_order="global"`. By default each tree orders the levels: see `_kernels/grow`."""

from dataclasses import replace

import numpy as np

from .._kernels.layout import Array, make_read_only_view
from .columns import ColumnKind
from .schema import FIRST_LEVEL, Schema


def order_levels_globally(
    schema: Schema, X: Array, target: Array, weights: Array, n_classes: int
) -> tuple[Schema, Array]:
    """ranger's "order": sort each category's levels once, by the targets of all training rows."""
    levels, X = dict(schema.levels), X.copy()
    for j in np.flatnonzero(schema.level_counts).tolist():
        has_level = X[:, j] >= FIRST_LEVEL
        level_indices = X[has_level, j].astype(np.intp) - FIRST_LEVEL
        X[:, j] = np.nan
        if has_level.any():
            keys = _compute_sort_keys(
                level_indices, target[has_level], weights[has_level], n_classes
            )
            order = np.argsort(keys, kind="stable")
            levels[j] = [levels[j][i] for i in order]
            X[has_level, j] = order.argsort()[level_indices] + FIRST_LEVEL
    kinds: list[ColumnKind] = [
        ColumnKind.ORDERED if kind == ColumnKind.CATEGORY else kind for kind in schema.kinds
    ]
    return replace(schema, kinds=kinds, levels=levels), make_read_only_view(X)


def _compute_sort_keys(
    level_indices: Array, target: Array, weights: Array, n_classes: int
) -> Array:
    """Return each level's target mean; if multiclass, its class fractions' first PCA score."""
    level_weights = np.bincount(level_indices, weights)
    if n_classes <= 2:
        return np.bincount(level_indices, weights * target) / level_weights
    counts = np.zeros((len(level_weights), n_classes))
    np.add.at(counts, (level_indices, target.astype(np.intp)), weights)
    centered_fractions = counts / level_weights[:, None] - counts.sum(axis=0) / level_weights.sum()
    axis = np.linalg.svd(
        centered_fractions * np.sqrt(level_weights)[:, None], full_matrices=False
    ).Vh[0]
    return centered_fractions @ axis * np.sign(axis[np.abs(axis).argmax()])
