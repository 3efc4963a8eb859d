"""A fitted forest as tables: one tree's nodes, every tree's shape, and a summary."""

import numpy as np
import pandas as pd

from ._ensemble.model import Model
from ._ensemble.tree_arrays import find_leaf_starts, select_trees
from ._input.columns import ColumnKind
from ._input.schema import FIRST_LEVEL, MISSING_LEVEL
from ._input.types import TableLike
from ._kernels.layout import IF_MISSING, RIGHT, Array, Record, Tree
from ._kernels.predict.leaves import compute_node_means, find_argmax_records
from .forest import Forest, get_model


def tree_table(forest: Forest, index: int = 0) -> pd.DataFrame:
    """One tree, with a row for each node. Splits come first, and the root is node 0.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    index : int, default 0
        Which tree.

    Returns
    -------
    DataFrame
        A node has a `depth`, and a `size` that counts repeated draws. At a split, rows go to node
        `left` if their `feature` is at most `threshold`, or is among `left_levels`, and else to
        `right`; `missing` is the side for missing values, and an infinite threshold separates
        them from all others. A leaf has its index in `apply`, `leaf`, and a `prediction`; for a
        classifier, also that class's fraction, `share`.
    """
    model = get_model(forest)
    if not -model.n_trees <= index < model.n_trees:
        raise IndexError(
            f"index must be from {-model.n_trees} to {model.n_trees - 1}; got {index}."
        )
    tree = select_trees(model.trees, index % model.n_trees, index % model.n_trees + 1)
    n_splits, leaf_starts = len(tree.splits), find_leaf_starts(tree.leaves)
    children = tree.splits["children"][:, :2]
    children = np.where(children >= 0, children, n_splits + np.searchsorted(leaf_starts, ~children))

    depth = np.zeros(n_splits + len(leaf_starts), int)
    size = np.concatenate([np.zeros(n_splits, int), tree.leaves["size"][leaf_starts]])
    for node in range(n_splits):
        depth[children[node]] = depth[node] + 1
    for node in reversed(range(n_splits)):
        size[node] = size[children[node]].sum()

    splits = [
        _describe_split(model, split, tree.level_scores[0]) | {"left": left, "right": right}
        for split, (left, right) in zip(tree.splits, children, strict=True)
    ]
    majority_records = np.empty_like(leaf_starts)
    find_argmax_records(tree.leaves, leaf_starts, majority_records)
    leaves = [
        {"leaf": leaf_start} | _describe_leaf(model, record)
        for leaf_start, record in zip(leaf_starts, tree.leaves[majority_records], strict=True)
    ]
    columns = ["feature", "threshold", "left_levels", "missing", "left", "right", *leaves[0]]
    table = pd.DataFrame(splits + leaves, columns=columns).rename_axis("node")
    table.insert(0, "size", size)
    table.insert(0, "depth", depth)
    return table.astype(dict.fromkeys(["left", "right", "leaf"], "Int64"))


def tree_shapes(forest: Forest) -> pd.DataFrame:
    """The size of each tree.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.

    Returns
    -------
    DataFrame
        By tree: `depth`, `leaves` and `bytes`.
    """
    model, shapes = get_model(forest), []
    for index in range(model.n_trees):
        tree = select_trees(model.trees, index, index + 1)
        depth, level = 0, np.zeros(min(len(tree.splits), 1), int)
        while len(level):
            children = tree.splits["children"][level, :2]
            depth, level = depth + 1, children[children >= 0]
        shapes.append((depth, len(tree.splits) + 1, sum(part.nbytes for part in tree)))
    return pd.DataFrame(shapes, columns=["depth", "leaves", "bytes"]).rename_axis("tree")


def summary(forest: Forest) -> pd.DataFrame:
    """The forest's settings, size and out-of-bag results.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.

    Returns
    -------
    DataFrame
        One column of formatted strings.
    """
    model, shapes = get_model(forest), tree_shapes(forest)
    params, classify = model.params, len(model.classes) > 0
    replacement = "with" if params.replace else "without"
    units = "Groups" if params.n_groups else "Rows"
    suffix = " (weighted)" if np.ptp(model.positive_weights) else ""
    score_suffix = "" if callable(forest.oob_score) else suffix  # a callable gets no weights
    fields = {
        "Task": f"classification, {len(model.classes)} classes" if classify else "regression",
        "Training rows": f"{len(model.weights):,}",
        **({"Groups": f"{params.n_groups:,}"} if params.n_groups else {}),
        "Features": f"{forest.n_features_in_:,}, with {params.max_features:,} tried at each split",
        "Rows needed to split": f"{forest.min_samples_split_:,}",
        **({"Trend weight": f"{model.trend_weight:g}"} if hasattr(forest, "trend_weight") else {}),
        "Chosen out of bag": ", ".join(
            f"{name}={value}" for name, value in model.pilot_selection.items()
        )
        or "nothing",
        "Trees": f"{model.n_trees:,}",
        f"{units} for each tree": f"{params.sample_size:,}, {replacement} replacement",
        "Depth": _format_range(shapes["depth"]),
        "Leaves": _format_range(shapes["leaves"]),
        "Size": f"{shapes['bytes'].sum() / 1e6:,.2f} MB",
        "OOB error rate" if classify else "OOB RMSE": f"{forest.oob_error_:,.5g}{suffix}",
        "OOB score": f"{forest.oob_score_:.4f}{score_suffix}",
        "Rows never out of bag": f"{forest.n_never_oob_:,}",
    }
    positive_index, threshold, interval_margin = model.decision_rule
    if positive_index is not None:
        fields["Decision threshold"] = f"{threshold:g} for {model.classes[positive_index]}"
    if interval_margin:
        fields["Margin of the 90% interval"] = f"{interval_margin:,.5g}"
    return pd.Series(fields, name=type(forest).__name__).to_frame()


def _format_range(values: pd.Series) -> str:
    return f"{values.mean():,.1f} on average ({values.min():,} to {values.max():,})"


def _describe_split(model: Model, split: Record, scores: Array) -> dict[str, object]:
    j, threshold = split["feature"], split["threshold"]
    missing_go_right = split["children"][IF_MISSING] == split["children"][RIGHT]
    kind, levels = model.schema.kinds[j], model.schema.levels.get(j)
    if levels is not None:
        values = np.arange(FIRST_LEVEL + len(levels))
        if kind == ColumnKind.CATEGORY:
            values = scores[model.trees.first_levels[j] + values]
            missing_go_right = values[MISSING_LEVEL] > threshold
        left = [
            level
            for level, value in zip(levels, values[FIRST_LEVEL:], strict=True)
            if value <= threshold
        ]
        condition: dict[str, object] = {"left_levels": left}
    elif kind in (ColumnKind.DATE, ColumnKind.DURATION) and np.isfinite(threshold):
        condition = {
            "threshold": (pd.Timestamp if kind == ColumnKind.DATE else pd.Timedelta)(
                threshold, unit="s"
            )
        }
    else:
        condition = {"threshold": threshold}
    return {
        "feature": model.schema.names[j],
        "missing": "right" if missing_go_right else "left",
    } | condition


def _describe_leaf(model: Model, record: Record) -> dict[str, object]:
    if len(model.classes):
        return {"prediction": model.classes[record["output"]], "share": record["value"]}
    return {"prediction": record["value"]}


def get_root_features(forest: Forest) -> Array:
    """Return the column index of each tree's root split. Every tree must have a split."""
    trees = get_model(forest).trees
    return trees.splits["feature"][trees.starts[:-1, 0]]


def encode_features(forest: Forest, X: TableLike) -> Array:
    """Return X as the matrix of floats that the trees read."""
    return forest._encode(X)


def compute_node_predictions(forest: Forest, index: int) -> Array:
    """Return each `tree_table` node's prediction as if it were a leaf: (nodes, outputs)."""
    model = get_model(forest)
    selected = select_trees(model.trees, index % model.n_trees, index % model.n_trees + 1)
    means = np.empty((len(selected.splits) + len(selected.leaves), model.n_outputs))
    tree = Tree(selected.splits, selected.leaves, selected.level_scores[0], selected.first_levels)
    compute_node_means(tree, selected.leaf_weights, means)
    return means[np.append(np.arange(len(selected.splits)), ~find_leaf_starts(selected.leaves))]
