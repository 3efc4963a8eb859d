"""Draw R's results on a chapter's figure. Nothing is drawn unless R ran on the same rows."""

import pandas as pd
from matplotlib.axes import Axes

from rfcore._notebook import plots
from rfcore.study import reference
from rfcore.study.datasets import Dataset

LABEL = "ranger (R), run by us on the same rows"


def plot_r_errors(
    ax: Axes, data: Dataset, experiment: str, points: pd.Index, **fixed: object
) -> None:
    """Draw OOB error against the last level of `points`, as selected by `select_ranger_runs`."""
    runs = reference.select_ranger_runs(data, experiment, points, **fixed)
    plots.plot_reference_points(ax, runs.index.get_level_values(-1), runs.oob_error, LABEL)


def plot_r_importances(
    ax: Axes, data: Dataset, tree_count: int, measure: str, features: pd.Index, scale: float
) -> None:
    """Draw the importance of each of `features`, divided by `scale`, in a row of its own."""
    if "ranger_impurity_top_five" in reference.select_targets(data, tree_count).index:
        values = reference.read_table("ames_importance_ranger")[measure][features] / scale
        plots.plot_reference_points(ax, values, range(len(features)), LABEL)


def plot_caret_scores(
    ax: Axes, data: Dataset, tree_count: int, name: str, mtrys: list[int]
) -> None:
    """Draw the cross-validated score `name` that the text prints for each of `mtrys`."""
    published = reference.select_targets(data, tree_count).published
    scores = pd.Series({mtry: published.get(f"churn_{name}_mtry{mtry}") for mtry in mtrys}).dropna()
    plots.plot_reference_points(
        ax, scores.index, scores, "printed in the text", plots.PRINTED_MARKER
    )
