"""Axes and labels. User strings are never parsed as mathtext."""

import re
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot, ticker
lazy from matplotlib.axes import Axes

from .._formatting import format_number

GREY = "#8c959f"
NO_MATHTEXT: dict[str, Any] = {"parse_math": False}


def get_or_create_axes(ax: Axes | None, height: float, width: float = 7) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    if ax is not None:
        return ax
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def format_value(value: object, digits: int = 4) -> str:
    """Format a cell value of any type for a label."""
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, Real) or isinstance(value, bool):
        return " ".join(str(value).split())
    text = re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", format_number(float(value), digits))
    return text.replace(",", "") if abs(float(value)) < 10_000 else text  # years have no separator


def shorten_labels(names: Iterable[object], length: int = 30) -> list[str]:
    """Elide the middle of long names. Where two would become equal, keep more of both."""
    full_names, tail_length = [" ".join(str(name).split()) for name in names], length // 3
    short_names = [
        name if len(name) <= length else f"{name[: length - tail_length - 1]}…{name[-tail_length:]}"
        for name in full_names
    ]
    short_by_name = dict(zip(full_names, short_names, strict=True))
    counts = Counter(short_by_name.values())
    if clashes := [name for name, short_name in short_by_name.items() if counts[short_name] > 1]:
        short_by_name.update(zip(clashes, shorten_labels(clashes, length * 5 // 4), strict=True))
    return [short_by_name[name] for name in full_names]


def format_ticks(ax: Axes) -> None:
    """Label large numbers as 25,000 or 200M, and never with a multiplier at the end of the axis."""
    for axis in (ax.xaxis, ax.yaxis):
        magnitude = np.abs(axis.get_view_interval()).max()
        formatter = type(axis.get_major_formatter())
        is_large = formatter is ticker.ScalarFormatter and magnitude >= 5_000  # not a year
        if is_large or formatter is ticker.LogFormatterSciNotation:
            axis.set_major_formatter(
                "{x:,.10g}" if magnitude < 1e7 else ticker.EngFormatter(sep="")
            )
            axis.set_minor_formatter("")


def set_row_labels(ax: Axes, labels: list[str]) -> None:
    """Label the y axis with one row per label, the first on top."""
    ax.set_yticks(np.arange(len(labels)), labels, **NO_MATHTEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def draw_dot_plot(
    ax: Axes,
    values: pd.Series,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    **style: Any,
) -> None:
    """Draw a dot per value, labelled by its index, with optional whiskers from `low` to `high`."""
    rows = np.arange(len(values))
    (dots,) = ax.plot(values, rows, **{"marker": "o", "linestyle": "none", **style})
    if low is not None and high is not None:
        ax.hlines(rows, low, high, color=dots.get_color(), alpha=0.45, lw=3)
    set_row_labels(ax, [str(label) for label in values.index])
