"""The trees as one TreeEnsemble node.

An ONNX leaf adds to one class only. So copy r of a tree adds each leaf's record r, and omits the
subtrees that have none. The size then grows with the records, not with the number of classes.

A split on a category lists its left levels, which onnxruntime turns into a bit mask. Long lists are
large and slow, so with many levels each tree compares its own level scores, as in the kernels.
"""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from .._ensemble.model import Model
from .._ensemble.tree_arrays import find_leaf_starts, select_trees
from .._kernels.layout import IF_MISSING, LEFT, RIGHT, SPLIT, Array, Trees
from .graph import Graph

BRANCH_LEQ, BRANCH_MEMBER = np.uint8(0), np.uint8(6)
MAX_MEMBERS = 32
CODE_OFFSET = 1  # added to level codes: onnx's reference evaluator ends a member list at 0


def add_tree_means(graph: Graph, model: Model, columns: list[str]) -> str:
    """Add the mean over the trees, of shape (rows, outputs). Each column has shape (rows, 1)."""
    trees, level_counts = model.trees, model.schema.level_counts
    has_scores, inputs = level_counts > MAX_MEMBERS, columns * 2  # see `_alternate_along_chains`
    for j in np.flatnonzero(has_scores):  # one more input column for each tree
        scores = trees.level_scores[:, trees.first_levels[j] :][:, : level_counts[j]]
        table = np.pad(scores.T, [(CODE_OFFSET, 0), (0, 0)])
        codes = graph.add_node("Cast", columns[j], to=TensorProto.INT64)
        row_scores = graph.add_node("GatherND", table, codes)
        inputs.append(graph.add_node("Cast", row_scores, to=TensorProto.DOUBLE))
    score_columns = 2 * len(columns) + model.n_trees * (has_scores.cumsum() - 1)
    member_counts = np.where(has_scores, 0, level_counts)

    copies, node_count, leaf_count = [], 0, 0
    for index in range(model.n_trees):
        tree = select_trees(trees, index, index + 1)
        feature_ids = np.where(has_scores, score_columns + index, np.arange(len(columns)))
        for splits, records in _split_by_record(tree):
            copies.append(
                _describe_conditions(tree, splits, feature_ids, member_counts)
                | _describe_branches(splits, node_count, leaf_count)
                | {"leaf_targetids": records["output"], "leaf_weights": records["value"]}
            )
            node_count, leaf_count = node_count + len(splits), leaf_count + len(records)
    attributes = {name: np.concatenate([c.pop(name) for c in copies]) for name in list(copies[0])}
    if not len(attributes["membership_values"]):
        del attributes["membership_values"]
    matrix = graph.add_node("Concat", *inputs, axis=1)
    totals = graph.add_node("TreeEnsemble", matrix, n_targets=model.n_outputs, **attributes)
    return graph.add_node("Div", totals, float(model.n_trees))  # after the sum, to keep exact ties


def _split_by_record(tree: Trees) -> Iterator[tuple[Array, Array]]:
    """Yield the splits and the leaves of each copy of a tree. Each leaf is one record."""
    # ONNX needs a split in every tree.
    splits = tree.splits if len(tree.splits) else np.array([(0, [~0] * 3, 0)], SPLIT)
    children, leaf_starts = splits["children"][:, :IF_MISSING], find_leaf_starts(tree.leaves)
    max_records = np.ones(len(splits) + len(tree.leaves), int)  # under each child index
    max_records[~leaf_starts] = np.diff(leaf_starts, append=len(tree.leaves))
    by_split = max_records[: len(splits)]
    while np.any(by_split < (updated := np.maximum(*max_records[children.T]))):
        by_split[:] = updated

    for rank in range(by_split[0]):
        is_kept = by_split > rank
        copy, old_children = splits[is_kept], children[is_kept]
        has_record = max_records[old_children] > rank
        is_leaf = (old_children < 0) | ~has_record
        records = tree.leaves[np.where(has_record, rank + ~old_children, 0)[is_leaf]]
        records["value"][~has_record[is_leaf]] = 0
        new_children = (is_kept.cumsum() - 1)[old_children.clip(0)]
        new_children[is_leaf] = ~np.arange(len(records))
        missing_go_left = copy["children"][:, IF_MISSING] == old_children[:, LEFT]
        copy["children"] = np.c_[new_children, np.where(missing_go_left, *new_children.T)]
        yield copy, records


def _describe_conditions(
    tree: Trees, splits: Array, feature_ids: Array, member_counts: Array
) -> dict[str, Array]:
    features, thresholds = splits["feature"], splits["threshold"]
    has_members, codes = member_counts[features] > 0, np.arange(MAX_MEMBERS + 1)
    categorical = features[has_members, None]
    scores = tree.level_scores.take(tree.first_levels[categorical] + codes, mode="clip")
    is_member = (scores <= thresholds[has_members, None]) & (codes < member_counts[categorical])
    is_member[:, -1] = True  # NaN ends each list
    members = np.append(codes[:-1] + CODE_OFFSET, np.nan)
    offsets = len(feature_ids) * (has_members & _alternate_along_chains(splits))
    return {
        "nodes_featureids": (feature_ids[features] + offsets).astype(np.int32),
        "nodes_modes": np.where(has_members, BRANCH_MEMBER, BRANCH_LEQ),
        "nodes_splits": thresholds,
        "membership_values": members[is_member.nonzero()[1]],
    }


def _alternate_along_chains(splits: Array) -> Array:
    """Return a flag for each split that differs from its right child's.

    onnxruntime merges a membership split with its right child if both read one input column and
    their left leaves have equal weights, even for different classes. So they read different copies.
    """
    parents = np.flatnonzero(splits["children"][:, RIGHT] >= 0)
    children, flags = splits["children"][parents, RIGHT], np.zeros(len(splits), bool)
    while np.any(flags[children] == flags[parents]):
        flags[children] = ~flags[parents]
    return flags


def _describe_branches(splits: Array, first_node: int, first_leaf: int) -> dict[str, Array]:
    children = splits["children"]
    is_leaf = (children < 0).astype(np.uint8)
    ids = np.where(is_leaf, first_leaf + ~children, first_node + children)
    missing_go_left = children[:, IF_MISSING] == children[:, LEFT]
    return {
        "tree_roots": np.array([first_node]),
        "nodes_truenodeids": ids[:, LEFT],
        "nodes_trueleafs": is_leaf[:, LEFT],
        "nodes_falsenodeids": ids[:, RIGHT],
        "nodes_falseleafs": is_leaf[:, RIGHT],
        "nodes_missing_value_tracks_true": missing_go_left.astype(np.uint8),
    }
