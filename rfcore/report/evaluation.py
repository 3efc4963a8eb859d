"""Score a problem on its test rows, against a baseline that ignores the features."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from rfcore.report.metrics import Estimate, Metric, compute_loss, estimate_interval
from rfcore.report.problem import Problem
from rfcore.report.splits import SplitKind, select_latest_rows
from rfcore.report.training import Model, train_model

BASELINE_FRACTIONS = (1, 1 / 4, 1 / 16, 1 / 64)  # of the history, for a time split's recent mean


class Verdict(StrEnum):
    UNDEFINED = "undefined"  # the test rows have one target value
    INCONCLUSIVE = "inconclusive"  # a high score, but no significant lead
    NO_SKILL = "no skill"
    WEAK = "weak"
    MODERATE = "moderate"
    GOOD = "good"
    EXCELLENT = "excellent"


GRADES = Verdict.WEAK, Verdict.MODERATE, Verdict.GOOD, Verdict.EXCELLENT
GRADE_BOUNDARIES = {
    Metric.AUC: (0.7, 0.8, 0.9),
    Metric.R_SQUARED: (0.3, 0.6, 0.85),
    Metric.RANK_CORRELATION: (0.5, 0.75, 0.9),
}


@dataclass(frozen=True)
class Evaluation:
    problem: Problem
    models: list[Model]  # one for each fold
    outputs: pd.DataFrame
    baseline_outputs: pd.DataFrame
    score: Estimate
    baseline_score: float
    lead: Estimate  # the score minus the baseline's

    @property
    def y(self) -> pd.Series:
        return self.problem.y[self.outputs.index]

    def iterate_folds(self) -> Iterator[tuple[Model, pd.Index]]:
        """Yield each fold's model and test rows."""
        for model, (_, rows) in zip(self.models, self.problem.split.iterate_folds(), strict=True):
            yield model, rows

    @property
    def verdict(self) -> Verdict:
        metric, score = self.problem.metric, self.score.value
        grade = GRADES[np.searchsorted(GRADE_BOUNDARIES[metric], round(score, 2), "right")]
        if np.isnan(score):
            return Verdict.UNDEFINED
        if score <= metric.chance:
            return Verdict.NO_SKILL
        if self.lead.low > 0:
            return grade
        is_promising = score - metric.chance > 0.1 and self.lead.value > 0.1
        return Verdict.INCONCLUSIVE if is_promising else Verdict.NO_SKILL

    @property
    def beats_baseline(self) -> bool:
        return self.verdict in GRADES


def evaluate(problem: Problem) -> Evaluation:
    split, budget = problem.split, problem.budget
    tree_count = max(budget.tree_count // split.fold_count, budget.probe_tree_count)
    folds = list(split.iterate_folds())
    models = [train_model(problem, training_rows, tree_count) for training_rows, _ in folds]
    parts = [problem.predict(m.forest, rows) for m, (_, rows) in zip(models, folds, strict=True)]
    outputs = pd.concat(parts).sort_index()
    baseline = pd.concat([_predict_baseline(problem, *fold) for fold in folds]).sort_index()

    def compute_lead(mask: np.ndarray) -> float:
        return problem.score(outputs[mask]) - problem.score(baseline[mask])

    blocks, y = split.get_blocks(outputs.index), problem.y[outputs.index]
    score = estimate_interval(lambda mask: problem.score(outputs[mask]), blocks, y)
    # A constant ranks at chance. Pooled over folds it would score lower, which is an artifact.
    lead = Estimate(*np.subtract(score, problem.metric.chance))
    if problem.metric is Metric.R_SQUARED:
        lead = estimate_interval(compute_lead, blocks, y)
    score = score._replace(high=np.minimum(score.high, 1))
    return Evaluation(problem, models, outputs, baseline, score, score.value - lead.value, lead)


def _predict_baseline(problem: Problem, rows: pd.Index, test_rows: pd.Index) -> pd.DataFrame:
    """With a time split, use whichever recent mean tests best, so that a lead is conservative."""

    candidates = []
    for fraction in BASELINE_FRACTIONS if problem.split.kind is SplitKind.TIME else [1]:
        y = problem.y[select_latest_rows(problem.split.keys[rows], fraction)]
        means = {label: y.eq(label).mean() for label in problem.classes}
        candidates.append(pd.DataFrame(means or {"prediction": y.mean()}, test_rows))
    return min(candidates, key=lambda outputs: compute_loss(problem.y[test_rows], outputs))
