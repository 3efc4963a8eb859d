"""Plots of the OOB curve and of feature importance."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
lazy from matplotlib.axes import Axes

from .._formatting import format_list
from .._input.parameters import check_count
from ..forest import Forest, check_forest
from ._labels import (
    GREY,
    NO_MATHTEXT,
    draw_dot_plot,
    format_ticks,
    get_or_create_axes,
    shorten_labels,
)

MIN_CURVE_TREES = 10  # with fewer, many rows have no OOB prediction yet


def plot_oob_curve(forest: Forest, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw the out-of-bag error against the number of trees.

    Once the curve is flat, more trees won't help. It starts at the tenth tree, or in a forest of
    under 20 at the first.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        Passed to `Axes.plot`, such as `label` or `color`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    errors = check_forest(forest).oob_curve_
    if np.isnan(errors).all():
        raise ValueError("No row was ever out of bag, so there is no curve.")
    first_tree, ax = (
        MIN_CURVE_TREES if len(errors) >= 2 * MIN_CURVE_TREES else 1,
        get_or_create_axes(ax, 3.5),
    )
    ax.plot(np.arange(first_tree, len(errors) + 1), errors[first_tree - 1 :], **style)
    ax.set(xlabel="trees", ylabel="OOB error rate" if is_classifier(forest) else "OOB RMSE")
    format_ticks(ax)
    return ax


def plot_importance(
    importance: pd.DataFrame | pd.Series, *misplaced: object, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Draw the most important features, with whiskers of two standard errors each way.

    Parameters
    ----------
    importance : DataFrame or Series
        What `feature_importance` or `oob_permutation_importance` returned; or a Series of values
        by feature, which gets no whiskers.
    *misplaced
        Must be empty. It gives `plot_importance(forest, X, y)` an error that names the right call.
    top : int, default 20
        How many features to show. The title says so if there are more.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_count("top", top)
    table = importance.to_frame("importance") if isinstance(importance, pd.Series) else importance
    if misplaced or not (isinstance(table, pd.DataFrame) and "importance" in table):
        type_names = [type(argument).__name__ for argument in (importance, *misplaced)]
        raise TypeError(
            "plot_importance takes one positional argument, a Series or the result of "
            f"rfcore.feature_importance(forest, X, y); got {format_list(type_names)}."
        )
    top_features = table.sort_values("importance", ascending=False, kind="stable")[:top]
    values = top_features["importance"].set_axis(shorten_labels(top_features.index))
    ax = get_or_create_axes(ax, 1.2 + 0.25 * len(top_features))
    ax.axvline(0, color=GREY, lw=1)
    if "std_error" in top_features:
        margin = 2 * top_features["std_error"].to_numpy()
        draw_dot_plot(ax, values, values - margin, values + margin)
    else:
        draw_dot_plot(ax, values)
    ax.locator_params("x", nbins=5)
    format_ticks(ax)
    ax.set_xlabel(table.attrs.get("measure", "importance"), **NO_MATHTEXT)
    if len(top_features) < len(table):
        ax.set_title(f"The top {len(top_features)} of {len(table):,} features")
    return ax
