"""Speed of Shapley values and feature importance, and the importance test's false positives."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance
lazy import shap
lazy import xgboost

import rfcore
from benchmarks.peers import SHAP, XGBOOST
from benchmarks.speed import create_scikit_learn_forest
from benchmarks.timing import time_functions
from benchmarks.workloads import Workload
from rfcore.inspection import compute_node_predictions

SHAPLEY_PEERS = SHAP, XGBOOST


def create_shap_explainer(forest: rfcore.RandomForestRegressor) -> shap.TreeExplainer:
    """Return the shap package's explainer for the trees of a regressor with numeric features."""
    model, trees = forest._model, []
    for index in range(forest.n_estimators_):
        table = rfcore.tree_table(forest, index)
        left, right = (table[side].fillna(-1).to_numpy(int) for side in ("left", "right"))
        node_weights = table["size"].to_numpy(float, copy=True)
        if model.trees.leaf_weights.size:
            leaf_range = slice(*model.trees.starts[index : index + 2, 1])
            node_weights[left < 0] = model.trees.leaf_weights[leaf_range, 0]
            for node in np.flatnonzero(left >= 0)[::-1]:
                node_weights[node] = node_weights[left[node]] + node_weights[right[node]]
        trees.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": np.where(table["missing"] == "left", left, right),
                "features": table["feature"].fillna(-1).to_numpy(int),
                "thresholds": table["threshold"].fillna(0).to_numpy(),
                "values": compute_node_predictions(forest, index) / forest.n_estimators_,
                "node_sample_weight": node_weights,
            }
        )
    return shap.TreeExplainer({"trees": trees})


def time_shapley_values(workload: Workload, row_count: int) -> pd.Series:
    """Return the nanoseconds per node and row, on one thread."""
    X, y = workload.matrices[0], workload.encoded_target
    forest = workload.create_textbook_forest(n_jobs=1).fit(X, y)
    leaf_counts, rows = rfcore.tree_shapes(forest)["leaves"], X[:row_count]
    explainers: dict[str, Callable[[], object]] = {
        "rfcore": partial(rfcore.shap_values, forest, rows)
    }
    if SHAP.is_available:
        explainers[SHAP.name] = partial(create_shap_explainer(forest).shap_values, rows)
    node_counts = dict.fromkeys(explainers, np.sum(2 * leaf_counts - 1))
    if XGBOOST.is_available:
        booster = _fit_xgboost_forest(workload, round(leaf_counts.mean()))
        matrix = xgboost.DMatrix(rows)
        explainers[XGBOOST.name] = partial(booster.predict, matrix, pred_contribs=True)
        node_counts[XGBOOST.name] = sum(tree.count("\n") for tree in booster.get_dump())
    seconds = time_functions(explainers, workload.round_count)
    return 1e9 * seconds / pd.Series(node_counts) / len(rows)


def time_single_row_explanation(workload: Workload) -> float:
    """Return the seconds to explain one row of a DataFrame with the default forest."""
    X, y = workload.data.X, workload.data.y
    explain = partial(rfcore.shap_values, workload.create_default_forest().fit(X, y), X[:1])
    return time_functions({"rfcore": explain}, workload.round_count).item()


def time_importances(workload: Workload, n_repeats: int = 2) -> pd.Series:
    """Return the seconds for each importance measure, with the textbook's parameters."""
    X, y, (matrix, _) = workload.data.X, workload.data.y, workload.matrices
    forest = workload.create_textbook_forest().fit(X, y)
    reference = create_scikit_learn_forest(workload).fit(matrix, y)
    measures = {
        "feature_importance": lambda: rfcore.feature_importance(forest, X, y, n_repeats=n_repeats),
        "oob_permutation_importance": lambda: rfcore.oob_permutation_importance(forest, X, y),
        "scikit-learn": lambda: permutation_importance(reference, matrix, y, n_repeats=n_repeats),
    }
    return time_functions(measures, workload.round_count)


def compute_false_positive_rate(
    workload: Workload, group_column: str | None, shuffle_count: int
) -> float:
    """Return the fraction of features with p < 0.05 after the target is shuffled.

    Groups must have equal sizes. They exchange targets as blocks, which preserves the correlation
    within a group. Each block is shuffled too, so that a feature such as the year has no effect.
    """
    X, groups = workload.data.X, None
    blocks = np.arange(len(X))[:, None]
    if group_column:
        X, groups = X.drop(columns=group_column), X[group_column].to_numpy()
        blocks = np.argsort(groups, kind="stable").reshape(len(set(groups)), -1)
    is_significant = []
    for seed in range(1, shuffle_count + 1):
        y, rng = workload.data.y.to_numpy(copy=True), np.random.default_rng(seed)
        y[blocks] = y[rng.permuted(rng.permutation(blocks), axis=1)]
        forest = workload.create_default_forest(seed).fit(X, y, groups=groups)
        is_significant.append(rfcore.feature_importance(forest, X, y)["p_value"] < 0.05)
    return float(np.mean(is_significant))


def _fit_xgboost_forest(workload: Workload, leaf_count: int) -> xgboost.Booster:
    """Grow a random forest of similar size, because XGBoost can explain only its own trees."""
    parameters = {
        "num_parallel_tree": workload.tree_count,
        "max_leaves": leaf_count,
        "max_depth": 0,
        "grow_policy": "lossguide",
        "subsample": 0.632,
        "colsample_bynode": 1 / 3,
        "reg_lambda": 0,
        "eta": 1,
        "nthread": 1,
    }
    matrix = xgboost.DMatrix(workload.matrices[0], workload.encoded_target)
    return xgboost.train(parameters, matrix, num_boost_round=1)
