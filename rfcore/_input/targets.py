"""Validation and encoding of y, sample_weight and groups."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight

from .._kernels.layout import Array
from .columns import Label, cast_string_dtypes
from .types import TableLike

type ClassWeight = dict[Label, float] | str | None

BALANCED = ("balanced", "balanced_subsample")
MAX_CLASSES = 10_000
MAX_TARGET = 1e100  # sums of squares must stay finite


def warn_if_misaligned(X: TableLike, **row_arrays: ArrayLike | None) -> None:
    """Rows are paired by position, which a pandas user may not expect."""
    for name, values in row_arrays.items():
        if (
            isinstance(X, pd.DataFrame | pd.Series)
            and isinstance(values, pd.DataFrame | pd.Series)
            and len(X) == len(values)
            and not X.index.equals(values.index)
        ):
            warnings.warn(
                f"X and {name} have different indexes, and their rows are paired by position. To"
                f" pair them by label, pass {name}.loc[X.index]; if the order is right, pass"
                f" {name}.to_numpy().",
                stacklevel=4,
            )


def validate_target(y: ArrayLike | None, n_rows: int) -> Array:
    if y is None:
        raise ValueError("A forest requires y to be passed, but the target y is None.")
    values = np.asarray(
        cast_string_dtypes(y), object if isinstance(y, list) and pd.isna(y).any() else None
    )
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(
            "y has several columns. Fit a forest for each, or use sklearn.multioutput."
        )
    values = column_or_1d(values, warn=True)
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(values)}.")
    if n_missing := pd.isna(values).sum():
        raise ValueError(f"y is missing (NaN) in {n_missing} row(s). Drop them before fitting.")
    return values


def encode_numeric_target(y: Array) -> Array:
    try:
        if y.dtype.kind in "mM":
            raise TypeError(f"it holds {y.dtype}")
        target = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must be numeric ({error}). For classes, use RandomForestClassifier."
        ) from None
    if not np.abs(target).max() <= MAX_TARGET:
        raise ValueError(f"y has an infinite value, or one beyond {MAX_TARGET:g}.")
    return target


def winsorize_target(target: Array) -> Array:
    """Winsorize the target: replace each outlier by the nearest inlier.

    An outlier lies more than three range widths outside the central range. That range covers the
    middle 90% of the rows and also of the distinct values, since most rows may have one value.
    """
    values = np.sort(target)
    distinct = values[np.append(True, values[1:] > values[:-1])]
    tails = [(sample, round(0.05 * len(sample))) for sample in (values, distinct)]
    bounds = [sample[[tail, -1 - tail]] for sample, tail in tails]
    low, high = np.min(bounds), np.max(bounds)
    inliers = distinct[(low - 3 * (high - low) <= distinct) & (distinct <= high + 3 * (high - low))]
    return np.clip(target, inliers[0], inliers[-1])


def encode_classes(y: Array) -> tuple[Array, Array]:
    """Return each row's class index, and the sorted classes."""
    if pd.api.types.infer_dtype(y) in ("mixed", "mixed-integer"):
        raise ValueError("Unknown label type: y has mixed types. Convert it to strings.")
    class_indices, classes = pd.factorize(y, sort=True)
    if pd.api.types.infer_dtype(y) in ("integer", "floating", "mixed-integer-float"):
        values = encode_numeric_target(classes)
        # A continuous target has many singleton values, whereas classes repeat.
        has_many_singletons = len(classes) > 20 and np.mean(np.bincount(class_indices) == 1) > 0.3
        if has_many_singletons or np.any(values % 1):
            raise ValueError(
                f"Unknown label type: continuous. y has {len(classes)} distinct numbers."
                " Use RandomForestRegressor or, if they are classes, convert them to strings."
            )
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return class_indices.astype(np.float64), classes.astype(y.dtype)


def compute_row_weights(
    sample_weight: ArrayLike | None, class_weight: ClassWeight, target: Array, classes: Array
) -> Array:
    """Return sample_weight * class_weight, scaled so that the positive weights have mean 1."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if weights.shape not in ((), target.shape):
        raise ValueError(f"sample_weight has shape {weights.shape}, not {target.shape}.")
    weights = np.broadcast_to(weights, target.shape)
    if class_weight is not None:
        labels = target.astype(np.intp)
        weights = weights * _compute_class_weights(class_weight, classes, labels, weights)[labels]
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError(
            f"sample_weight * class_weight must be finite and >= 0; got values from {weights.min()}"
            f" to {weights.max()}."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight * class_weight must contain a positive value; got all zeros."
        )
    weights = weights / weights.max()
    return weights / weights[weights > 0].mean()


def _compute_class_weights(
    class_weight: ClassWeight, classes: Array, labels: Array, weights: Array
) -> Array:
    if class_weight in BALANCED:
        totals = np.bincount(labels, np.abs(weights))
        return 1 / np.where(totals > 0, totals, 1)
    return compute_class_weight(class_weight, classes=classes, y=classes)


def encode_groups(groups: ArrayLike | None, has_positive_weight: Array) -> Array:
    """Index the groups by their first row of positive weight; -1 for a group without one."""
    if groups is None:
        return np.empty(0, np.int32)
    if np.shape(groups) not in (has_positive_weight.shape, (len(has_positive_weight), 1)):
        raise ValueError(
            f"groups has shape {np.shape(groups)}; expected {has_positive_weight.shape}."
        )
    values = np.asarray(cast_string_dtypes(groups), object if isinstance(groups, list) else None)
    labels, _ = pd.factorize(values.ravel())
    if n_missing := np.sum(labels < 0):
        raise ValueError(f"groups is missing in {n_missing} row(s). Give each a unique label.")
    ordered_labels = pd.Index(pd.unique(labels[has_positive_weight]))
    if len(ordered_labels) < 2:
        raise ValueError("groups must have at least 2 distinct labels for OOB rows; got one group.")
    return ordered_labels.get_indexer(labels).astype(np.int32)
