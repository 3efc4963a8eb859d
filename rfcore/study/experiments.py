"""The forests that the chapters' experiments fit, and their parameters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.base import clone

from rfcore.forest import Forest
from rfcore.importance import oob_permutation_importance
from rfcore.study.curve_cache import get_oob_curves
from rfcore.study.datasets import Dataset
from rfcore.tuning import get_textbook_parameters

# Two conventions of the R packages that are not rfcore's defaults: categories are ordered once,
# on all training rows, and a node whose sampled features cannot split becomes a leaf.
LIKE_R = {"category_order": "global", "redraw_features": False}

# The result of each text's tuning.
TUNED_PARAMETERS: dict[str, dict[str, object]] = {
    "ames": {"max_features": 32, "min_samples_split": 2, "bootstrap": False, "max_samples": 0.8},
    "churn": {"max_features": 7},
}
EXAMPLE_FEATURES = {
    "ames": ["Gr_Liv_Area", "Year_Built", "Overall_Qual"],
    "churn": ["total_day_minutes", "number_customer_service_calls", "international_plan"],
}


def create_textbook_forest(data: Dataset, n_trees: int = 500, **overrides: object) -> Forest:
    """Return an unfitted forest with the textbook's mtry and node size, and any `overrides`.

    Those are p/3 and 5 for regression, and √p and 1 for classification.
    """
    parameters = get_textbook_parameters(data.is_classification, data.p)
    return data.Forest(n_trees, **(parameters | overrides))


def like_r(forest: Forest) -> Forest:
    """Return a copy with the two conventions of the R packages, only for comparisons with them.

    `category_order="global"` makes OOB error optimistic, and `redraw_features=False` stops some
    branches early.
    """
    return clone(forest).set_params(**LIKE_R)


def create_chapter_forest(data: Dataset, n_trees: int = 500, **overrides: object) -> Forest:
    """Return the textbook forest, with R's conventions only on the texts' own data sets."""
    forest = create_textbook_forest(data, n_trees, **overrides)
    return like_r(forest) if data.is_book else forest


def get_tuned_parameters(data: Dataset) -> Mapping[str, object]:
    """Return the result of a text's tuning, or no overrides for another table."""
    return TUNED_PARAMETERS[data.name] if data.is_book else {}


def select_example_features(forest: Forest, data: Dataset) -> list[str]:
    """Return three features to plot: on a user's table, the most important to `forest`."""
    if data.is_book:
        return EXAMPLE_FEATURES[data.name]
    return list(oob_permutation_importance(forest, data.X, data.y)["importance"].nlargest(3).index)


def list_evenly_spaced_mtrys(data: Dataset, count: int) -> list[int]:
    """Return up to `count` values from 2 to p, rounded down. With p < 3, they start at 1."""
    return sorted({int(mtry) for mtry in np.linspace(2 if data.p > 2 else 1, data.p, count)})


def fit_forest(template: Forest, data: Dataset, seed: int, **overrides: object) -> Forest:
    """Fit a copy of `template` on `data`, with this `seed` and these parameter `overrides`."""
    return clone(template).set_params(random_state=seed, **overrides).fit(data.X, data.y)


def get_oob_curve(template: Forest, data: Dataset, seed: int, **overrides: object) -> pd.Series:
    """Return the OOB error by tree count of the same forest as `fit_forest`, cached."""
    (curve,) = get_oob_curves(template, data, [{"random_state": seed, **overrides}])
    return pd.Series(curve, range(1, len(curve) + 1))
