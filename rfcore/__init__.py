"""A small, fast random forest, with out-of-bag results from every fit."""

# scikit-learn and numba take a second to import, which `rfcore --help` must not wait for.
lazy from .effects import ice_curves, partial_dependence
lazy from .export import export_onnx
lazy from .forest import RandomForestClassifier, RandomForestRegressor
lazy from .importance import feature_importance, oob_permutation_importance
lazy from .inspection import summary, tree_shapes, tree_table
lazy from .linear_forest import LinearForestRegressor
lazy from .plotting import (
    plot_importance,
    plot_oob_curve,
    plot_partial_dependence,
    plot_reasons,
    plot_tree,
)
lazy from .shapley import shap_values
lazy from .similarity import find_similar_rows
lazy from .storage import load, save
lazy from .tuning import best_parameters, grid_search, random_search

__all__ = [
    "LinearForestRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "best_parameters",
    "export_onnx",
    "feature_importance",
    "find_similar_rows",
    "grid_search",
    "ice_curves",
    "load",
    "oob_permutation_importance",
    "partial_dependence",
    "plot_importance",
    "plot_oob_curve",
    "plot_partial_dependence",
    "plot_reasons",
    "plot_tree",
    "random_search",
    "save",
    "shap_values",
    "summary",
    "tree_shapes",
    "tree_table",
]
