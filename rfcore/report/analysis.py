"""Compute everything that the report shows or saves."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

import rfcore
from rfcore._dataset import Dataset, load_dataset
from rfcore.forest import DecisionRule
from rfcore.report.conclusions import Conclusions, draw_conclusions
from rfcore.report.evaluation import Evaluation
from rfcore.report.metrics import compute_loss
from rfcore.report.model import explain_rows
from rfcore.report.options import ReportOptions
from rfcore.report.problem import Problem, define_problem
from rfcore.report.training import Model, add_predictions, predict_interval, train_final_model
from rfcore.table_io import ReadOptions

NODE_SIZES, SWEEP_ROWS = (2, 6, 24, 96, 384), 2_000
SAMPLING_SCHEMES = (True, 0.5), (True, 1.0), (False, 0.5), (False, 0.75)
CURVE_COUNT, CURVE_ROWS, EXAMPLE_COUNT, REASON_COUNT = 4, 300, 5, 3


@dataclass(frozen=True)
class Report:
    path: Path
    dataset: Dataset
    problem: Problem
    conclusions: Conclusions
    final_model: Model  # fitted on all rows
    test_rows: pd.DataFrame  # the target, and the tuned, textbook and baseline predictions
    curves: dict[str, pd.DataFrame]  # partial dependence, by feature
    examples: pd.DataFrame
    sweeps: pd.DataFrame


def analyze_file(path: Path, options: ReportOptions, read_options: ReadOptions) -> Report:
    dataset = load_dataset(path, options, read_options)
    problem = define_problem(dataset, options)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of levels new in a fold
        conclusions = draw_conclusions(problem, dataset)
        model = train_final_model(problem, conclusions.main.models)
        test_rows, curves = _predict_test_rows(conclusions.main), _compute_curves(conclusions)
        examples, sweeps = _explain_examples(conclusions.main, test_rows), _sweep(problem, model)
    return Report(path, dataset, problem, conclusions, model, test_rows, curves, examples, sweeps)


def _predict_test_rows(evaluation: Evaluation) -> pd.DataFrame:
    problem, parts = evaluation.problem, []
    for model, rows in evaluation.iterate_folds():
        part = add_predictions(evaluation.outputs.loc[rows], model.rule)
        if not problem.classes:
            margin = model.rule.interval_margin
            part = part.join(predict_interval(model.forest, problem.X.loc[rows], margin))
        tree_count = model.forest.n_estimators_
        forest = problem.fit_forest(model.rows, tree_count, **problem.textbook_parameters)
        textbook = add_predictions(problem.predict(forest, rows), model.rule)
        parts.append(part.join(textbook.add_prefix("textbook_")))
    baseline = add_predictions(evaluation.baseline_outputs, DecisionRule()).add_prefix("baseline_")
    table = evaluation.y.to_frame("actual").join([pd.concat(parts), baseline]).rename_axis("row")
    return table.assign(block=problem.split.get_blocks(table.index), fold=problem.split.folds)


def _compute_curves(conclusions: Conclusions) -> dict[str, pd.DataFrame]:
    problem, model = conclusions.strictest.problem, conclusions.strictest.models[0]
    X = problem.X.loc[problem.sample_rows(model.rows, CURVE_ROWS)]
    names = conclusions.ranking.query("important").index[:CURVE_COUNT]
    return {n: rfcore.partial_dependence(model.forest, X, n) for n in names if X[n].notna().any()}


def _explain_examples(evaluation: Evaluation, test_rows: pd.DataFrame) -> pd.DataFrame:
    """Explain the test rows with the highest outputs."""
    problem, outputs, parts = evaluation.problem, evaluation.outputs, []
    scores = outputs.max(axis="columns") if problem.positive is None else outputs[problem.positive]
    examples = scores.nlargest(EXAMPLE_COUNT).to_frame("score")
    examples = examples.join(test_rows.filter(["prediction", "lower_90", "upper_90"]))
    for model, rows in evaluation.iterate_folds():
        if len(rows := rows.intersection(examples.index)):
            X, predictions = problem.X.loc[rows], examples["prediction"][rows]
            positive = problem.positive if problem.y[model.rows].nunique() > 1 else None
            parts.append(explain_rows(model.forest, X, predictions, positive, REASON_COUNT))
    return examples.join(pd.concat(parts)).rename_axis("row")


def _sweep(problem: Problem, model: Model) -> pd.DataFrame:
    """Vary each parameter around the model's values. The results select nothing."""
    rows = problem.sample_rows(model.rows, SWEEP_ROWS)
    defaults = model.tuned_parameters | {"bootstrap": True, "max_samples": 1.0}
    mtry = defaults["max_features"]
    mtrys = sorted({max(mtry // 2, 1), mtry, min(2 * mtry, problem.X.shape[1])})
    grids: dict[str, list[dict[str, float]]] = {
        "min_samples_split": [{"min_samples_split": size} for size in NODE_SIZES],
        "max_features": [{"max_features": count} for count in mtrys],
        "max_samples": [{"bootstrap": b, "max_samples": f} for b, f in SAMPLING_SCHEMES],
    }

    @cache
    def run_trial(**parameters: float) -> dict[str, float]:
        forest = problem.fit_forest(rows, problem.budget.probe_tree_count, **parameters)
        outputs = problem.predict_oob(forest, rows)
        loss, score = compute_loss(problem.y[outputs.index], outputs), problem.score(outputs)
        return parameters | {"oob_error": forest.oob_error_, problem.metric: score, "loss": loss}

    return pd.DataFrame({"swept": n} | run_trial(**defaults | p) for n in grids for p in grids[n])
