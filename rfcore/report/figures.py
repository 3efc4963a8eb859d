"""The page's plots. They hold none of the user's text, which only the browser can lay out."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

import rfcore
from rfcore._notebook import plots
from rfcore.report.analysis import NODE_SIZES, Report
from rfcore.report.metrics import Metric

WIDTH, MAX_POINTS = 5, 2_000  # the width is in inches, and legible on a phone
SWEEP_LABELS = {
    "min_samples_split": "rows needed to split a node",
    "max_features": "features tried at each split",
    "max_samples": "fraction of the rows that a tree draws",
}


def plot_predictions(report: Report) -> Figure:
    rows = report.test_rows.loc[report.problem.sample_rows(report.test_rows.index, MAX_POINTS)]
    actual, predicted, lower, upper = rows.iloc[:, :4].to_numpy().T
    fig, ax = plots.create_figure(height=4, width=WIDTH)
    alpha = np.clip(15 / len(rows) ** 0.5, 0.3, 0.9)
    ax.vlines(predicted, lower, upper, plots.GREY, lw=1, alpha=alpha / 3, rasterized=True)
    colors = np.where((lower <= actual) & (actual <= upper), plots.BLUE, plots.ORANGE)
    ax.scatter(predicted, actual, 12, colors, alpha=alpha, lw=0, rasterized=True)
    ax.plot(*[np.sort(predicted)] * 2, color=plots.TEXT_COLOR, ls="--", lw=1)
    ax.set(xlabel="predicted", ylabel="actual")
    ax.locator_params("x", nbins=4)
    if report.problem.metric is Metric.RANK_CORRELATION and actual.any():
        threshold = 10 ** np.floor(np.log10(np.median(np.abs(actual[actual != 0]))))
        ax.set_xscale("symlog", linthresh=threshold)
        ax.set_yscale("symlog", linthresh=threshold)
        ax.autoscale()
    return fig


def plot_roc_curve(is_positive: pd.Series, probability: pd.Series) -> Figure:
    fig, ax = plots.create_figure(height=3.4, width=WIDTH)
    ax.plot(*roc_curve(is_positive, probability)[:2])
    ax.plot([0, 1], [0, 1], color=plots.GREY, ls="--", lw=1)
    ax.set(xlabel="false alarms, as a fraction of the other rows", ylabel="fraction found (recall)")
    return fig


def plot_curve(means: pd.Series, is_probability: bool) -> Figure:
    fig, ax = plots.create_figure(height=2.4, width=WIDTH)
    ax.plot(means[means.index.notna()], marker="o", ms=4)
    for mean in means[means.index.isna()]:
        plots.plot_guide_line(ax, "if missing", y=mean)
    ax.set(ylabel="mean probability" if is_probability else "mean prediction")
    if means.index.dtype.kind == "M":
        fig.autofmt_xdate()
    else:
        ax.locator_params("x", nbins=5, integer=not np.any(means.index.dropna() % 1))
    return fig


def plot_sweeps(report: Report) -> Figure:
    fig, axes = plots.create_figure(4, height=7.4, width=WIDTH)
    selected = report.final_model.tuned_parameters | {"max_samples": 1.0}
    for ax, (name, label) in zip(axes[:3], SWEEP_LABELS.items(), strict=True):
        for bootstrap, rows in report.sweeps.query("swept == @name").groupby("bootstrap"):
            scheme, color = ("with", plots.BLUE) if bootstrap else ("without", plots.ORANGE)
            ax.plot(rows[name], rows["loss"], "o-", color=color, label=f"{scheme} replacement")
        ax.axvline(selected[name], color=plots.GREY, ls="--", lw=1)
        ax.set(xlabel=label, ylabel="Brier score" if report.problem.classes else "squared error")
    axes[0].set_xscale("log")
    axes[0].set_xticks(NODE_SIZES, map(str, NODE_SIZES))
    axes[0].minorticks_off()
    axes[1].locator_params("x", integer=True, min_n_ticks=1)
    axes[2].legend()
    rfcore.plot_oob_curve(report.final_model.forest, ax=axes[3])
    return fig
