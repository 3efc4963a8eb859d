"""Validation of a loaded model, since the kernels do not check array bounds."""

import numpy as np
import pandas as pd

from .._ensemble.model import Model
from .._ensemble.tree_arrays import find_leaf_starts, select_trees
from .._ensemble.trend import NO_FOLD, Trend
from .._input.columns import ColumnKind
from .._input.schema import MAX_ROWS
from .._kernels.layout import IF_MISSING, LEAF, LEFT, RIGHT, SPLIT, Trees


def check_model(model: Model, classify: bool) -> None:
    schema, trees, oob = model.schema, model.trees, model.oob
    n_trees, n_rows, n_outputs = model.n_trees, len(model.target), model.n_outputs
    level_columns = {
        j
        for j, kind in enumerate(schema.kinds)
        if kind in (ColumnKind.CATEGORY, ColumnKind.ORDERED)
    }
    _require(
        "schema names, kinds, levels and first_levels are inconsistent",
        len(schema.names) == len(schema.kinds) == len(model.directions) > 0,
        set(schema.levels) == level_columns,
        np.array_equal(trees.first_levels, schema.first_levels),
    )
    layouts = [
        (trees.splits, SPLIT, (len(trees.splits),)),
        (trees.leaves, LEAF, (len(trees.leaves),)),
        (trees.leaf_weights, "f8", (len(trees.leaves), min(trees.leaf_weights.shape[1], 1))),
        (trees.starts, "i8", (n_trees + 1, 2)),
        (trees.level_scores, "f4", (n_trees, schema.level_counts.sum())),
        (trees.gains, "f8", (n_trees, len(schema.names))),
        (trees.first_levels, "i4", (len(schema.names),)),
        (oob.totals, "f8", (n_rows, n_outputs)),
        (oob.n_oob_trees, "i4", (n_rows,)),
        (oob.predicted_class, "u2", (n_rows,)),
        (oob.losses, "f8", (n_rows,)),
        (oob.sampled_target_ranks, "i4", (len(oob.sampled_target_ranks) and n_rows, 2)),
        (oob.sample_distances, "f8", (len(oob.sample_distances) and n_rows,)),
        (model.groups, "i4", (model.params.n_groups and len(model.weights),)),
        (model.target, "f8", (n_rows,)),
        (model.positive_weights, "f8", (n_rows,)),
    ]
    _require(
        "an array has an unexpected dtype, shape or memory order",
        *((a.dtype, a.shape, a.flags.c_contiguous) == (t, s, True) for a, t, s in layouts),
    )
    _require(
        "the tree count, row count, sample_size, seed or a class index is out of range",
        n_trees > 0
        and n_rows > 0
        and 0 < model.params.sample_size <= MAX_ROWS
        and 0 <= model.seed < 2**64,
        classify == (len(model.classes) > 0),
        not classify or np.isin(model.target, np.arange(n_outputs)).all(),
        oob.predicted_class.max() < n_outputs,
    )
    positive_index, threshold, interval_margin = model.decision_rule
    _require(
        "decision_rule or pooled_levels does not match the classes and levels",
        positive_index in (None, 0, 1) and interval_margin >= 0,
        positive_index is None or (n_outputs == 2 and 0 <= (threshold or -1) <= 1),
        all(level in schema.levels[j] for j, level in schema.pooled_levels.items()),
    )
    groups = model.positive_weight_groups
    _require(
        f"groups are not consecutive indices below n_groups={model.params.n_groups}",
        np.array_equal(pd.unique(groups), np.arange(model.params.n_groups)),
        np.all((model.groups >= -1) & (model.groups < model.params.n_groups)),
    )
    _require(
        "starts does not partition the splits and leaves",
        trees.starts[[0, -1]].tolist() == [[0, 0], [len(trees.splits), len(trees.leaves)]],
        np.all(trees.starts >= 0) and np.all(np.diff(trees.starts, axis=0) >= [0, 1]),
    )
    if model.trend:
        _check_trend(model.trend, model)
    for index in range(n_trees):
        _check_tree(select_trees(trees, index, index + 1), n_outputs, n_rows)


def _check_trend(trend: Trend, model: Model) -> None:
    linear_model, schema = trend.linear_model, model.schema
    shapes = dict.fromkeys(linear_model._fields, schema.first_levels.shape)
    shapes |= {"intercept": (), "level_offsets": (schema.level_counts.sum(),)}
    _require(
        "the trend does not match the schema or the training rows",
        [np.asarray(field).shape for field in linear_model] == list(shapes.values()),
        np.array_equal(linear_model.first_levels, schema.first_levels),
        (trend.folds.shape, trend.oob_sums.shape) == (model.weights.shape, model.target.shape),
        np.isin(trend.folds, range(NO_FOLD, len(trend.fold_models))).all(),
        not len(model.classes),
    )


def _check_tree(tree: Trees, n_outputs: int, n_rows: int) -> None:
    splits, leaves, children = tree.splits, tree.leaves, tree.splits["children"]
    left, right, if_missing = (children[:, side] for side in (LEFT, RIGHT, IF_MISSING))
    nodes = np.append(~find_leaf_starts(leaves)[::-1], np.arange(1, len(splits)))
    _require(
        "splits['children'] does not describe a binary tree",
        np.array_equal(np.sort(np.append(left, right)), nodes if len(splits) else nodes[1:]),
        np.all((children < 0) | (children > np.arange(len(splits))[:, None])),  # no cycles
        np.all((if_missing == left) | (if_missing == right)),
    )
    _require(
        "a tree has a feature, row or class index out of range",
        len(splits) < len(leaves) <= 2 * n_rows,  # a constrained leaf has a record for each class
        np.all(splits["feature"] < len(tree.first_levels)),
        leaves["example"].max() < n_rows,
        leaves["output"].max() < n_outputs and not leaves["continues"][-1],
    )


def _require(message: str, *conditions: object) -> None:
    if not all(conditions):
        raise ValueError(f"Invalid model: {message}.")
