"""Train a model. Every choice is made on validation rows: out of bag, or the latest ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rfcore.forest import DecisionRule, Forest
from rfcore.report.metrics import compute_loss, select_threshold
from rfcore.report.problem import MIN_TRAINING_ROWS, Problem
from rfcore.report.splits import FOLD_COUNT, SplitKind, select_latest_rows

HISTORY_FRACTIONS = (1, 1 / 2, 1 / 4, 1 / 8)
HISTORY_PENALTY = 0.03  # the relative decrease in loss that each halving must bring
MIN_HISTORY_ROWS = 50


class Validation(NamedTuple):
    forest: Forest
    rows: pd.Index
    outputs: pd.DataFrame  # for `rows`, except any that were never out of bag
    is_oob: bool


@dataclass(frozen=True)
class Model:
    forest: Forest
    rows: pd.Index  # the forest's training rows
    history_fraction: float
    rule: DecisionRule

    @property
    def tuned_parameters(self) -> dict[str, float]:
        names = "max_features", "min_samples_split", "trend_weight"
        return {n: getattr(self.forest, f"{n}_") for n in names if hasattr(self.forest, f"{n}_")}


def train_model(problem: Problem, rows: pd.Index, tree_count: int) -> Model:
    if problem.split.kind is not SplitKind.TIME:
        validation = validate(problem, rows, tree_count)
        return Model(validation.forest, rows, 1, _select_decision_rule(problem, validation))
    fraction, validation = _select_history_fraction(problem, rows)
    rows, rule = select_history(problem, rows, fraction), _select_decision_rule(problem, validation)
    return Model(problem.fit_forest(rows, tree_count), rows, fraction, rule)


def train_final_model(problem: Problem, tested_models: list[Model]) -> Model:
    """Fit on all rows, with the tested model's choices unless several folds each made their own."""
    model, tree_count = tested_models[0], problem.budget.tree_count
    if len(tested_models) > 1:
        return train_model(problem, problem.y.index, tree_count)
    rows = select_history(problem, problem.y.index, model.history_fraction)
    parameters = model.tuned_parameters | {"max_bins": model.forest.max_bins_}
    forest = problem.fit_forest(rows, tree_count, **parameters)
    return replace(model, forest=forest, rows=rows)


def validate(
    problem: Problem, rows: pd.Index, tree_count: int, history_fraction: float = 1
) -> Validation:
    """Fit a forest, and predict the latest of `rows` or, if they have no order, all out of bag."""
    if problem.split.kind is SplitKind.TIME:
        latest_rows = select_latest_rows(problem.split.keys[rows], 1 / FOLD_COUNT)
        if len(earlier_rows := rows.difference(latest_rows)) >= MIN_TRAINING_ROWS:
            history = select_history(problem, earlier_rows, history_fraction)
            forest = problem.fit_forest(history, tree_count)
            return Validation(forest, latest_rows, problem.predict(forest, latest_rows), False)
    forest = problem.fit_forest(rows, tree_count)
    return Validation(forest, rows, problem.predict_oob(forest, rows), True)


def select_history(problem: Problem, rows: pd.Index, fraction: float) -> pd.Index:
    """Return the latest `fraction` of `rows`, doubled until it has enough rows and every class."""
    history = select_latest_rows(problem.split.keys[rows], fraction)
    lacks_class = problem.classes and problem.y[history].nunique() < problem.y[rows].nunique()
    if fraction < 1 and (len(history) < MIN_HISTORY_ROWS or lacks_class):
        return select_history(problem, rows, 2 * fraction)
    return history


def predict_interval(forest: Forest, X: pd.DataFrame, margin: float = 0) -> pd.DataFrame:
    bounds = forest.predict_quantiles(X, [0.05, 0.95]) + np.array([-margin, margin])
    return pd.DataFrame(bounds, X.index, ["lower_90", "upper_90"])


def add_predictions(outputs: pd.DataFrame, rule: DecisionRule) -> pd.DataFrame:
    """Return the columns `prediction` and, for each class, `probability_CLASS`."""
    if outputs.shape[1] == 1:
        return outputs
    table = outputs.add_prefix("probability_")
    table.insert(0, "prediction", rule.predict(outputs.to_numpy(), outputs.columns.to_numpy()))
    return table


def _select_history_fraction(problem: Problem, rows: pd.Index) -> tuple[float, Validation]:
    def compute_penalized_loss(fraction: float) -> float:
        outputs = validations[fraction].outputs
        loss = compute_loss(problem.y[outputs.index], outputs)
        return loss * (1 - HISTORY_PENALTY * np.log2(fraction))

    rows = problem.sample_rows(rows, problem.budget.probe_row_count)
    tree_count = problem.budget.probe_tree_count
    validations = {f: validate(problem, rows, tree_count, f) for f in HISTORY_FRACTIONS}
    fraction = min(validations, key=compute_penalized_loss)
    return fraction, validations[fraction]


def _select_decision_rule(problem: Problem, validation: Validation) -> DecisionRule:
    y, positive = problem.y[validation.outputs.index], problem.positive
    if positive is not None:
        threshold = problem.options.fixed_threshold
        threshold = threshold or select_threshold(y == positive, validation.outputs[positive])
        return DecisionRule(problem.classes.index(positive), threshold)
    if problem.classes or validation.is_oob:  # the forest calibrates its quantiles out of bag
        return DecisionRule()
    lower, upper = predict_interval(validation.forest, problem.X.loc[y.index]).to_numpy().T
    conformal_margin = np.maximum(lower - y, y - upper).quantile(0.9, "higher")
    return DecisionRule(interval_margin=max(float(conformal_margin), 0.0))
