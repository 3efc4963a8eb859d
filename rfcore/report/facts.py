"""Statistics of the test rows, which the page quotes beside the conclusions."""

import numpy as np
import pandas as pd

from rfcore.report.analysis import Report
from rfcore.report.metrics import estimate_interval
from rfcore.report.splits import SplitKind

MAX_MATRIX_CLASSES = 10
CALIBRATION_EDGES = [0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, np.inf]


class RegressionFacts:
    def __init__(self, rows: pd.DataFrame) -> None:
        self.median_error = (rows["actual"] - rows["prediction"]).abs().median()
        self.coverage = rows["actual"].between(rows["lower_90"], rows["upper_90"]).mean()
        rows = rows.assign(width=rows["upper_90"] - rows["lower_90"]).sort_values("width")
        self.example = rows.iloc[len(rows) // 2]


class ClassFacts:
    def __init__(self, rows: pd.DataFrame) -> None:
        y, predictions = rows["actual"], rows["prediction"]
        self.accuracy = y.eq(predictions).mean()
        self.baseline_accuracy = y.value_counts(normalize=True).max()
        labels = sorted(y.value_counts().index[:MAX_MATRIX_CLASSES])
        counts = pd.crosstab(y, predictions).loc[labels]
        self.confusion = counts.reindex(columns=labels, fill_value=0)
        self.other_counts = counts.sum(axis="columns") - self.confusion.sum(axis="columns")


class PositiveClassFacts:
    def __init__(self, rows: pd.DataFrame, label: str) -> None:
        self.is_positive = is_positive = rows["actual"] == label
        self.probability = probability = rows[f"probability_{label}"]
        self.hits = is_positive[rows["prediction"] == label]  # of the flagged rows

        shared = is_positive.groupby(probability).transform("mean")  # ties share their positives
        found = shared[probability.sort_values(ascending=False).index].cumsum().to_numpy()
        counts = pd.Series({f"{p}%": max(len(rows) * p // 100, 1) for p in (5, 10, 20, 50, 100)})
        precision, recall = found[counts - 1] / counts, found[counts - 1] / found[-1]
        lift = {"precision": precision, "recall": recall, "lift": precision / is_positive.mean()}
        self.lift = counts.to_frame("rows").assign(**lift).rename_axis("top")

        bins = pd.cut(probability, CALIBRATION_EDGES, right=False)
        means = pd.DataFrame({"predicted": probability, "observed": is_positive}).groupby(bins)
        self.calibration = means.mean().assign(rows=means.size()).reset_index(drop=True)


def estimate_bias(report: Report, output: str) -> float | None:
    """Return the mean error in the test period of a time split, if it is significant."""
    main = report.conclusions.main
    errors = main.outputs[output] - (main.y == output if report.problem.classes else main.y)
    bias = estimate_interval(lambda mask: errors[mask].mean(), report.test_rows["block"], main.y)
    is_biased = report.problem.split.kind is SplitKind.TIME and bias.low * bias.high > 0
    return bias.value if is_biased else None


def count_duplicates(report: Report) -> int:
    split, y = report.problem.split, report.problem.y
    return len(y) - y.groupby(split.keys).nunique().sum() if split.kind is SplitKind.ROWS else 0


def list_important_dates(report: Report) -> list[str]:
    """Return none if the test already holds out later rows."""
    problem, ranking = report.conclusions.strictest.problem, report.conclusions.ranking
    dates = problem.X[ranking.query("important")["feature"].explode()].select_dtypes("datetime")
    return [] if problem.split.kind is SplitKind.TIME else list(dates)


def select_common_levels(means: pd.Series, column: pd.Series, max_count: int) -> pd.Series:
    """Return the means of the commonest levels, sorted unless the levels are ordered."""
    means = means[means.index.isin(column.value_counts(dropna=False).index[:max_count])]
    return means if column.cat.ordered else means.sort_values(ascending=False)
