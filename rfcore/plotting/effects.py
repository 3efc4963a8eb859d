"""Plots of partial dependence and of one row's Shapley values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib import dates
lazy from matplotlib.axes import Axes

from .._input.columns import ColumnKind, Label
from .._input.parameters import check_count
from .._input.schema import FIRST_LEVEL, MISSING_LEVEL, convert_to_frame, has_column_names
from .._input.types import TableLike
from ..effects import Grid, ice_curves, pair_with_grids, partial_dependence
from ..forest import Forest, check_forest, get_model
from ..shapley import shap_values
from ._labels import (
    GREY,
    NO_MATHTEXT,
    format_ticks,
    format_value,
    get_or_create_axes,
    set_row_labels,
    shorten_labels,
)

MAX_LEVELS = 40


class _AxisPlan(NamedTuple):
    feature: Label
    grid: Grid
    title: str
    sorts_by_effect: bool


def plot_partial_dependence(
    forest: Forest,
    X: TableLike,
    feature: Label | tuple[Label, Label],
    *,
    grid: Grid = 20,
    target_class: Label = None,
    ice: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """Draw a feature's partial dependence, over some single rows' ICE curves.

    Two features are drawn as a heat map with a cell for each grid point, the first on the x axis.
    Levels with no order of their own are sorted by their effect. Of more than 40 it shows the
    commonest in X, and says so. Missing values have a row, or a dashed line, of their own.

    Parameters
    ----------
    forest, X, feature, grid
        As for `partial_dependence`. Levels in a `grid` of your own keep their order.
    target_class : label, optional
        As for `ice_curves`.
    ice : int, default 50
        How many rows, evenly spread through X, get a thin curve of their own, for one feature.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_count("ice", ice, minimum=0)
    axes = [_plan_axis(forest, X, *pair) for pair in pair_with_grids(feature, grid)]
    if len(axes) == 2:
        return _draw_heat_map(forest, X, axes, target_class, ax)
    _, grid, title, sorts_by_effect = axes[0]
    curves, kind = (
        ice_curves(forest, X, feature, grid, target_class),
        forest.feature_kinds_[feature],
    )
    if sorts_by_effect:
        curves = _sort_columns_by_mean(curves)
    rows = np.linspace(0, len(curves) - 1, min(ice, len(curves))).astype(int)
    ice_values, mean, values = curves.to_numpy()[rows].T, curves.mean().to_numpy(), curves.columns
    ice_style: dict[str, Any] = {"color": GREY, "alpha": 0.35, "lw": 0.6}
    output_label = _format_output_label(forest, target_class)

    if feature in forest.categories_:
        ax = get_or_create_axes(ax, 1.4 + 0.24 * len(values))
        ax.plot(ice_values, np.arange(len(values)), **ice_style)
        ax.plot(mean, np.arange(len(values)), "o")
        set_row_labels(ax, shorten_labels(map(format_value, values), 24))
        ax.locator_params("x", nbins=5)
        ax.set_xlabel(output_label, **NO_MATHTEXT)
        ax.set_title(title, **NO_MATHTEXT)
        format_ticks(ax)
        return ax

    ax = get_or_create_axes(ax, 4)
    if kind == ColumnKind.DURATION:
        values, title = pd.to_timedelta(values) / pd.Timedelta(hours=1), f"{title} (hours)"
    is_present = values.notna()
    ax.plot(values[is_present], ice_values[is_present], **ice_style)
    (line,) = ax.plot(values[is_present], mean[is_present], marker="o", ms=4, lw=2.2)
    for level in mean[~is_present]:
        ax.axhline(level, color=line.get_color(), ls="--", lw=1.2)
        coordinates: dict[str, Any] = {
            "xycoords": ax.get_yaxis_transform(),
            "textcoords": "offset points",
        }
        ax.annotate(
            "if missing", (1, level), (-2, 3), ha="right", color=line.get_color(), **coordinates
        )
    ax.set_xlabel(title, **NO_MATHTEXT)
    ax.set_ylabel(output_label, **NO_MATHTEXT)
    if kind == ColumnKind.DATE:
        ax.xaxis.set_major_locator(ticks := dates.AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
    else:
        ax.locator_params("x", nbins=5, integer=bool(np.all(values[is_present] % 1 == 0)))
    format_ticks(ax)
    return ax


def plot_reasons(
    forest: Forest,
    row: TableLike,
    *,
    target_class: Label = None,
    top: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw one row's Shapley values, as steps from the base value to its prediction.

    The dashed line is the base value. Steps up and steps down have a colour each.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    row : DataFrame, Series or array
        One row, such as `X.iloc[0]`.
    target_class : label, optional
        As for `shap_values`.
    top : int, default 10
        How many features get a step of their own. The others share the last.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_count("top", top)
    if isinstance(row, pd.Series):
        row = row.to_frame().T
    X = np.array([row], object) if np.ndim(row) == 1 else row
    if np.shape(X)[0] != 1:
        raise ValueError(f"plot_reasons explains one row; got {np.shape(X)[0]}.")
    values = shap_values(forest, X, target_class)
    frame, contributions, base = (
        convert_to_frame(X),
        values.to_numpy()[0],
        values.attrs["base_value"],
    )
    cells = (
        frame[values.columns] if has_column_names(X) and get_model(forest).schema.named else frame
    )
    order = np.argsort(-np.abs(contributions), kind="stable")
    top_indices, other_indices = order[:top], order[top:]
    names, cell_labels = (
        values.columns[top_indices],
        (format_value(cells.iloc[0, j]) for j in top_indices),
    )
    labels = [
        f"{name} = {shorten_labels([cell], 22)[0]}"
        for name, cell in zip(shorten_labels(names), cell_labels, strict=True)
    ]
    steps = contributions[top_indices]
    if len(other_indices):
        labels.append(f"{len(other_indices):,} other feature(s)")
        steps = np.append(steps, contributions[other_indices].sum())

    ax, ends = get_or_create_axes(ax, 1.5 + 0.3 * len(steps)), base + np.cumsum(steps)
    colours = np.where(steps > 0, "C1", "C0")
    ax.barh(np.arange(len(steps)), steps, 0.6, ends - steps, color=colours)
    for i, (step, end) in enumerate(zip(steps, ends, strict=True)):
        text = ("+" if step > 0 else "") + format_value(step, 2)
        ax.annotate(
            text,
            (max(end, end - step), i),
            (3, 0),
            textcoords="offset points",
            va="center",
            size="small",
        )
    ax.axvline(base, color=GREY, ls="--", lw=1, zorder=0.9)  # over the grid, under the bars
    set_row_labels(ax, labels)
    ax.locator_params("x", nbins=5)
    low, high = min(base, *ends), max(base, *ends)
    span = high - low or 1
    ax.set_xlim(low - 0.05 * span, high + 0.22 * span)
    format_ticks(ax)
    ax.set_xlabel(_format_output_label(forest, target_class), **NO_MATHTEXT)
    prediction = round(ends[-1], 12) + 0.0  # removes rounding error and -0.0
    ax.set_title(f"From the base value, {format_value(base, 3)}, to {format_value(prediction, 3)}")
    return ax


def _plan_axis(forest: Forest, X: TableLike, feature: Label, grid: Grid) -> _AxisPlan:
    levels = check_forest(forest).categories_.get(feature, [])
    (title,), has_default_grid = shorten_labels([feature], 40), np.ndim(grid) == 0
    if has_default_grid and len(levels) > MAX_LEVELS:
        grid = _get_most_frequent_levels(forest, X, feature)
        title += f" ({pd.notna(grid).sum()} commonest of {len(levels):,} levels)"
    is_unordered = forest.feature_kinds_.get(feature) == ColumnKind.CATEGORY
    return _AxisPlan(feature, grid, title, has_default_grid and is_unordered)


def _sort_columns_by_mean(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:, np.argsort(-table.mean().to_numpy(), kind="stable")]


def _draw_heat_map(
    forest: Forest, X: TableLike, axes: list[_AxisPlan], target_class: Label, ax: Axes | None
) -> Axes:
    (x, y), output = axes, get_model(forest).get_output_index(target_class)
    grids: Any = x.grid, y.grid
    means = partial_dependence(forest, X, (x.feature, y.feature), grids).iloc[:, output]
    means = means[~means.index.duplicated()]
    x_values, y_values = means.index.unique(0), means.index.unique(1)
    table = pd.DataFrame(means.to_numpy().reshape(len(x_values), -1), x_values, y_values)
    table = (_sort_columns_by_mean(table) if y.sorts_by_effect else table).T
    table = _sort_columns_by_mean(table) if x.sorts_by_effect else table

    ax = get_or_create_axes(ax, max(4.5, 2 + 0.18 * len(table)), max(7, 3 + 0.2 * table.shape[1]))
    origin: Any = "upper" if y.feature in forest.categories_ else "lower"
    image = ax.imshow(table, aspect="auto", origin=origin, interpolation="nearest")
    colorbar = ax.figure.colorbar(image, ax=ax)
    colorbar.set_label(_format_output_label(forest, target_class), **NO_MATHTEXT)
    for axis, plan, values in (ax.xaxis, x, table.columns), (ax.yaxis, y, table.index):
        step = 1 if plan.feature in forest.categories_ else 1 + len(values) // MAX_LEVELS
        ticks = np.arange(len(values))[::-step][::-1]  # includes the last, which may be "missing"
        axis.set_ticks(ticks, shorten_labels(map(format_value, values[ticks]), 24), **NO_MATHTEXT)
        axis.set_label_text(plan.title, **NO_MATHTEXT)
    ax.tick_params(labelsize="small")
    ax.tick_params("x", labelrotation=45, labelrotation_mode="xtick")
    ax.grid(False)
    return ax


def _format_output_label(forest: Forest, target_class: Label) -> str:
    model = get_model(forest)
    if not len(model.classes):
        return "prediction"
    label = model.classes[model.get_output_index(target_class)]
    return f"probability of {shorten_labels([label], 20)[0]}"


def _get_most_frequent_levels(forest: Forest, X: TableLike, feature: Label) -> list[Label]:
    schema = get_model(forest).schema
    j = schema.names.index(feature)
    level_indices = pd.Series(schema.encode(X, warn=False)[:, j] - FIRST_LEVEL)
    most_frequent = level_indices[level_indices >= 0].value_counts().index[:MAX_LEVELS]
    missing = (
        [np.nan]
        if (level_indices.isna() | (level_indices == MISSING_LEVEL - FIRST_LEVEL)).any()
        else []
    )
    return [*(schema.levels[j][int(index)] for index in sorted(most_frequent)), *missing]
