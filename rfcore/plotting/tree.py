"""A diagram of one tree."""

import math
import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from .._formatting import format_list
from .._input.columns import Label
from .._input.parameters import check_count
from .._kernels.layout import Array
from ..forest import Forest, get_model
from ..inspection import compute_node_predictions, tree_table
from ._labels import (
    GREY,
    NO_MATHTEXT,
    format_value,
    get_or_create_axes,
    shorten_labels,
)

MAX_BOXES = 300
LINE_WIDTH, MAX_LEVELS_WIDTH = 24, 40  # characters per line, and per list of levels
BOX_WIDTH, BOX_HEIGHT, FONT_SIZE = 2.2, 0.85, 9  # inches per box at this font size


class Box(NamedTuple):
    node: int
    depth: int
    position: float  # vertical, in boxes from the top
    condition: str  # of the edge from the parent
    children: list[Box]


def plot_tree(
    forest: Forest, index: int = 0, *, max_depth: int | None = 3, ax: Axes | None = None
) -> Axes:
    """Draw the top of one tree, with its root on the left.

    A box has the condition that leads to it, and whether the training rows' missing values go
    there too; then the number of the tree's rows that reach it, and their prediction. Dots follow
    a node that is split further.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    index : int, default 0
        Which tree.
    max_depth : int or None, default 3
        How many splits deep to draw; None for all. The limit is 300 boxes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure that is large enough.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if max_depth is not None:
        check_count("max_depth", max_depth)
    table, classes = tree_table(forest, index), get_model(forest).classes
    depth = int(min(table["depth"].max(), max_depth or math.inf))
    if (count := (table["depth"] <= depth).sum()) > MAX_BOXES:
        raise ValueError(f"max_depth={max_depth} gives {count:,} boxes; the limit is {MAX_BOXES}.")
    schema = get_model(forest).schema
    indices = table["feature"].map({name: j for j, name in enumerate(schema.names)})
    table["missing"] = table["missing"].mask(indices.isin(schema.complete_columns))
    table["is_boolean"] = indices.isin(schema.boolean_columns)
    boxes: list[Box] = []
    _add_boxes(table, 0, "all rows", forest.categories_, depth, boxes)
    n_rows, predictions = (
        sum(not box.children for box in boxes),
        compute_node_predictions(forest, index),
    )

    ax = get_or_create_axes(ax, 0.2 + BOX_HEIGHT * n_rows, 0.2 + BOX_WIDTH * (depth + 1))
    ax.set(xlim=(-0.05, depth + 1), ylim=(n_rows - 0.5, -0.5))
    ax.set_axis_off()
    notes = ["Predictions are residuals of the linear trend"] if get_model(forest).trend else []
    if np.ptp(get_model(forest).weights):
        notes.append("Predictions are weighted; counts of rows are not")
    ax.set_title("\n".join(notes), size=FONT_SIZE)
    width, height = np.array(ax.bbox.size) / ax.figure.dpi
    font_size = FONT_SIZE * min(
        1, 1.25 * width / (BOX_WIDTH * (depth + 1)), 1.25 * height / (BOX_HEIGHT * n_rows)
    )
    box_style = {"boxstyle": "round,pad=0.3", "facecolor": "#f3f6f9", "edgecolor": GREY}
    for box in boxes:
        for child in box.children:
            x = [box.depth + 0.1, box.depth + 0.1, child.depth]
            y = [box.position, child.position, child.position]
            ax.plot(x, y, color=GREY, lw=1)
        prediction = _format_prediction(predictions[box.node], classes)
        caption = f"{table['size'][box.node]:,} rows: {prediction}"
        ellipsis = " …" if not box.children and pd.isna(table["leaf"][box.node]) else ""
        text = "\n".join([*textwrap.wrap(box.condition, LINE_WIDTH), caption + ellipsis])
        ax.text(
            box.depth,
            box.position,
            text,
            va="center",
            size=font_size,
            bbox=box_style,
            in_layout=False,
            **NO_MATHTEXT,
        )
    return ax


def _add_boxes(
    table: pd.DataFrame,
    node: int,
    condition: str,
    levels: dict[Label, list[Label]],
    depth: int,
    boxes: list[Box],
) -> Box:
    """Add a node's box to `boxes`, after those below it. `levels` are those that can reach it."""
    row, children = table.loc[node], []
    if row["depth"] < depth and pd.isna(row["leaf"]):
        for side in "left", "right":
            text, child_levels = _format_condition(row, side, levels)
            children.append(_add_boxes(table, row[side], text, child_levels, depth, boxes))
    if children:
        position = (children[0].position + children[1].position) / 2
    else:
        position = sum(not box.children for box in boxes)
    boxes.append(Box(node, row["depth"], position, condition, children))
    return boxes[-1]


def _format_condition(
    split: pd.Series, side: str, levels: dict[Label, list[Label]]
) -> tuple[str, dict[Label, list[Label]]]:
    feature, threshold, is_left = split["feature"], split["threshold"], side == "left"
    (name,), takes_missing = shorten_labels([feature], LINE_WIDTH), split["missing"] == side
    if feature in levels:
        left = set(split["left_levels"])
        branch_levels = [level for level in levels[feature] if (level in left) == is_left]
        other_levels = [level for level in levels[feature] if (level in left) != is_left]
        predicate = f"is {_format_levels(branch_levels)}" if branch_levels else ""
        if len(branch_levels) > 3 and 0 < len(other_levels) <= 3:
            predicate = f"is not {', '.join(shorten_labels(other_levels, 18))}"
        levels = levels | {feature: branch_levels}
    elif threshold in (-np.inf, np.inf):
        predicate = "" if takes_missing else "has a value"
    elif split["is_boolean"]:
        predicate = f"is {not is_left}"
    else:
        predicate = f"{'≤' if is_left else '>'} {format_value(threshold, 7)}"
    if takes_missing:
        return f"{name} {predicate}; or missing" if predicate else f"{name} is missing", levels
    return f"{name} {predicate or 'is a new level'}", levels


def _format_levels(levels: list[Label]) -> str:
    names = shorten_labels(levels, 18)
    count = max(int(np.sum(np.cumsum([len(name) + 2 for name in names]) <= MAX_LEVELS_WIDTH)), 1)
    return format_list(names, count) if len(names) > count else ", ".join(names)


def _format_prediction(means: Array, classes: Array) -> str:
    if len(classes):
        return f"{means.max():.0%} {shorten_labels([classes[means.argmax()]], 14)[0]}"
    return format_value(means[0])
