"""The front page's cards: a small plot of a result table, and the verdict that rests on it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes

from rfcore._notebook import plots
from rfcore.study import reference
from rfcore.study.formatting import format_comparison_summary
from rfcore.study.verdicts import Verdict


class Card(NamedTuple):
    title: str
    verdict: Verdict
    image: str
    sentence: str
    link: str


@matplotlib.style.context(plots.STYLE)
def create_cards(results_directory: Path, ledger: pd.DataFrame) -> list[Card]:
    """Return a card for each row of `_CARDS` that was measured."""
    cards = []
    for title, row_id, table_name, plot_table in _CARDS:
        if (row := ledger.loc[row_id]).verdict != Verdict.NOT_RUN:
            fig, ax = plots.create_figure(height=2.1, width=3.5)
            table = pd.read_csv(results_directory / f"{table_name}.csv")
            plot_table(ax, table.query("split == 'book'"))
            ax.locator_params(axis="x", nbins=3)
            sentence = row.summary or format_comparison_summary(ledger.loc[[row_id]])
            if row.verdict == Verdict.DIFFERS:
                sentence += f" {row.reason.partition('. ')[0]}."
            image, link = plots.render_figure(fig, title), f"{row.notebook}.html#{row_id}"
            cards.append(Card(title, row.verdict, image, sentence, link))
    return cards


def _plot_beside_target(ax: Axes, errors: dict[str, float], target_id: str) -> None:
    target = reference.load_targets().loc[target_id]
    plots.draw_dot_plot(ax, pd.Series({"printed": target.published} | errors))
    limits = (target.published * (1 + sign * target.tolerance) for sign in (-1, 1))
    ax.axvspan(*limits, color=plots.GREEN, alpha=0.12, lw=0)
    ax.margins(x=0.15)
    ax.set_xlabel("OOB RMSE\n(green: our tolerance)")


def _plot_default_forest(ax: Axes, table: pd.DataFrame) -> None:
    _plot_beside_target(ax, {"rfcore": table["mean"].iloc[0]}, "default_oob_rmse")


def _plot_random_search(ax: Axes, table: pd.DataFrame) -> None:
    errors = table.query("search == 'random'").set_index("forests")["mean"]
    labelled = {"rfcore,\nstopped early": errors.stopped, "rfcore,\nall trees": errors.regrown}
    _plot_beside_target(ax, labelled, "random_search_best_rmse")


def _plot_errors(ax: Axes, table: pd.DataFrame, parameter: str, label: str) -> None:
    ax.plot(table[parameter], table["mean"])
    ax.set(xlabel=label, ylabel="OOB RMSE")


def _plot_node_size(ax: Axes, table: pd.DataFrame) -> None:
    _plot_errors(ax, table, "node_size", "node size")
    ax.set_ylim(0, 1.2 * table["mean"].max())  # the verdict is on the relative change


def _plot_sampling(ax: Axes, table: pd.DataFrame) -> None:
    for bootstrap in True, False:
        _plot_errors(ax, table[table.bootstrap == bootstrap], "max_samples", "fraction of rows")
    ax.legend(["with replacement", "without"])


def _plot_top_features(ax: Axes, importance: pd.Series, label: str) -> None:
    largest = importance.nlargest(5)
    largest.index = largest.index.str.removeprefix("number_customer_").str.replace("_", " ")
    plots.draw_dot_plot(ax, largest)
    ax.set(xlabel=label, xlim=0)


def _plot_importance(ax: Axes, table: pd.DataFrame) -> None:
    means = table.pivot(index="feature", columns="measure", values="mean")
    percentages = (100 * means / means.sum()).mean(axis="columns")
    _plot_top_features(ax, percentages, "% of all importance")


def _plot_scaled_importance(ax: Axes, table: pd.DataFrame) -> None:
    scaled = table.query("measure == 'scaled'").set_index("feature")["mean"]
    _plot_top_features(ax, scaled, "scaled importance")


# The title, the id of the ledger row, the result table, and its plot.
_CARDS: list[tuple[str, str, str, Callable[[Axes, pd.DataFrame], None]]] = [
    ("The textbook forest", "default_oob_rmse", "default-forest", _plot_default_forest),
    (
        "The number of trees",
        "ten_p_trees_converge",
        "tree-count",
        partial(_plot_errors, parameter="n_estimators", label="trees"),
    ),
    (
        "Features per split",
        "mtry_21_beats_26",
        "mtry",
        partial(_plot_errors, parameter="max_features", label="mtry"),
    ),
    ("Node size", "node_size_moves_time_more", "node-size", _plot_node_size),
    ("Sampling", "without_replacement_wins", "sampling", _plot_sampling),
    ("The h2o search", "random_search_best_rmse", "random-search", _plot_random_search),
    ("What predicts a price", "top_three_ames_features", "importance", _plot_importance),
    ("What predicts churn", "churn_ranking", "scaled-importance", _plot_scaled_importance),
]
