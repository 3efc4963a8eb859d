"""Partial dependence and individual conditional expectation (ICE)."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._ensemble.predict import average_over_rows
from ._input.columns import ColumnKind, Label
from ._input.schema import MISSING_LEVEL, Schema
from ._input.types import TableLike
from ._kernels.layout import Array, make_read_only_view
from .forest import Forest, get_model

MAX_GRID_POINTS, MAX_PREDICTIONS = 32, 2**24  # per batch; bounds time and memory

type Grid = int | ArrayLike


class _Axis(NamedTuple):
    """One feature's grid."""

    column: int
    values: pd.Index
    encoded: Array


def partial_dependence(
    forest: Forest, X: TableLike, feature: Label | tuple[Label, Label], grid: Grid = 20
) -> pd.DataFrame:
    """The mean prediction for X, as one or two features are set to each grid point in every row.

    Parameters
    ----------
    forest, X
        As for `ice_curves`, whose mean this is.
    feature : label, or a pair of labels
        The column or columns to vary.
    grid : int or list, default 20
        As for `ice_curves`. For two features, an integer or a pair, such as `(10, [1, 2])`.

    Returns
    -------
    DataFrame
        A row for each value, with the column `prediction`, or one for each class. For two features
        the index has two levels, and `result["prediction"].unstack(sort=False)` is a matrix.
    """
    model, matrix = get_model(forest), forest._encode(X)
    columns = model.classes if len(model.classes) else ["prediction"]
    axes = [_make_axis(model.schema, matrix, *pair) for pair in pair_with_grids(feature, grid)]

    def compute_means(matrix: Array) -> list[Array]:
        return [means.mean(axis=0) for means in _predict_over_grid(forest, matrix, axes[-1])]

    if len(axes) == 1:
        return pd.DataFrame(compute_means(matrix), axes[0].values, columns)
    index = pd.MultiIndex.from_product([axis.values for axis in axes])
    if not model.trend:
        features = [axis.column for axis in axes]
        points = np.array(list(product(*(axis.encoded for axis in axes))))
        averages = average_over_rows(
            model.trees, matrix, features, points, model.n_outputs, forest.n_jobs
        )
        return pd.DataFrame(averages, index, columns)
    matrix, means = matrix.copy(), []  # with a trend, each row's prediction is clipped
    for value in axes[0].encoded:
        matrix[:, axes[0].column] = value
        means += compute_means(make_read_only_view(matrix))
    return pd.DataFrame(means, index, columns)


def ice_curves(
    forest: Forest, X: TableLike, feature: Label, grid: Grid = 20, target_class: Label = None
) -> pd.DataFrame:
    """Individual conditional expectation (ICE): each row's prediction as one feature is varied.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    X : DataFrame or array
        Rows with the training columns.
    feature : label
        The column to vary.
    grid : int or list, default 20
        The values to set it to; or how many to take from X, at even quantiles from 1% to 99%. A
        column with no more values than that uses them all, and a category uses its levels. If
        X has missing values there, "missing" comes last.
    target_class : label, optional
        For a classifier, the class whose probability is explained. With two classes, by default the
        second of `classes_`; with more, it must be given.

    Returns
    -------
    DataFrame
        A row for each row of X, and a column for each value.
    """
    model, matrix = get_model(forest), forest._encode(X)
    output = model.get_output_index(target_class)
    axis = _make_axis(model.schema, matrix, feature, grid)
    curves = np.column_stack([p[:, output] for p in _predict_over_grid(forest, matrix, axis)])
    return pd.DataFrame(curves, X.index if isinstance(X, pd.DataFrame) else None, axis.values)


def pair_with_grids(feature: Label, grid: Grid) -> list[tuple[Label, Grid]]:
    """Return each of one or two features with its grid."""
    if not isinstance(feature, tuple | list):
        return [(feature, grid)]
    if len(feature) != 2 or feature[0] == feature[1]:
        raise ValueError(f"feature must be one column or two different ones; got {feature!r}.")
    grids = [grid, grid] if isinstance(grid, int | np.integer) else grid
    if not isinstance(grids, tuple | list) or len(grids) != 2:
        raise ValueError(f"For two features, grid must be an integer or a pair; got {grid!r}.")
    return list(zip(feature, grids, strict=True))


def _make_axis(schema: Schema, matrix: Array, feature: Label, grid: Grid) -> _Axis:
    if feature not in schema.names:
        raise ValueError(f"The forest has no feature {feature!r}.")
    j = schema.names.index(feature)
    if isinstance(grid, int | np.integer):
        grid = _make_grid(schema, j, matrix[:, j], int(grid))
    if not (pd.api.types.is_list_like(grid) and np.size(grid)):
        raise ValueError(f"grid must be an integer or a non-empty list; got {grid!r}.")
    values = pd.Index(grid, name=feature)
    return _Axis(j, values, np.array(schema.encode_column(j, values.array), float))


def _predict_over_grid(forest: Forest, matrix: Array, axis: _Axis) -> Iterator[Array]:
    """Yield the predictions, of shape (rows, outputs), for each value of `axis`."""
    model = get_model(forest)
    batch_size = np.clip(MAX_PREDICTIONS // (len(matrix) * model.n_outputs), 1, MAX_GRID_POINTS)
    for start in range(0, len(axis.encoded), batch_size):
        batch = axis.encoded[start : start + batch_size]
        yield from model.predict_grid_means(matrix, axis.column, batch, forest.n_jobs)


def _make_grid(schema: Schema, j: int, encoded: Array, count: int) -> ArrayLike:
    """Return a grid of about `count` values that occur in column j."""
    is_missing = (
        encoded == MISSING_LEVEL if schema.kinds[j] == ColumnKind.CATEGORY else np.isnan(encoded)
    )
    missing, encoded = [np.nan] if is_missing.any() else [], encoded[~is_missing]
    if j in schema.levels:
        return [*schema.levels[j], *missing]
    if count < 1 or not len(encoded):
        raise ValueError(
            f"grid must be at least 1 and {schema.names[j]!r} must have a non-missing value; got"
            f" grid={count} and {len(encoded)} values."
        )

    def compute_quantiles(values: Array, count: int) -> Array:
        return np.quantile(values, np.linspace(0.01, 0.99, count), method="inverted_cdf")

    points = distinct = np.unique(encoded)
    if len(distinct) > count:
        points = np.unique(compute_quantiles(encoded, count))
        # Ties merge quantiles, so fill the remaining grid points from the other distinct values.
        points = np.union1d(
            points, compute_quantiles(np.setdiff1d(distinct, points), count - len(points))
        )
    points = np.append(points, missing)
    if schema.kinds[j] == ColumnKind.DATE:
        return pd.to_datetime(points, unit="s", utc=schema.has_time_zone.get(j, False)).round("us")
    return (
        pd.to_timedelta(points, unit="s").round("us")
        if schema.kinds[j] == ColumnKind.DURATION
        else points
    )
