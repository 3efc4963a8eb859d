"""Detect dependent rows, by how far the OOB score falls on new groups or new periods."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rfcore._dataset import Dataset
from rfcore.report import splits
from rfcore.report.evaluation import Evaluation
from rfcore.report.problem import Problem
from rfcore.report.splits import Split, SplitKind, bin_values

CANDIDATE_COUNT, PERIOD_COUNT, TREE_COUNT, MAX_ROWS, MIN_SAMPLED_GROUPS = 3, 10, 60, 5_000, 50
MAX_GROUP_FRACTION = 0.1  # of the rows, for any one value of a candidate
MIN_FALL, MIN_RELATIVE_FALL = 0.1, 0.25  # of the skill: R², rank correlation, or 2 AUC - 1
MIN_SUBJECT_FALL, MIN_SUBJECT_COUNT, MIN_SUBJECT_EFFECT = 0.05, 30, 0.1


def find_dependent_splits(evaluation: Evaluation, dataset: Dataset) -> list[Split]:
    """Return the best split by group, and then that by time, each only if the score falls on it."""
    problem, best, best_fall = evaluation.problem, None, 0.0
    for values, is_subject in _select_candidates(problem, dataset):
        split = splits.split_units(SplitKind.GROUPS, values, problem.y, problem.options.seed)
        skill, fall = _measure_fall(evaluation, problem.split.keys, split.keys)
        margin = max(MIN_FALL, MIN_RELATIVE_FALL * skill)
        if fall > best_fall + (MIN_SUBJECT_FALL if is_subject and not best else margin):
            best, best_fall = split, fall
    return list(filter(None, [best, _find_time_split(evaluation)]))


def _find_time_split(evaluation: Evaluation) -> Split | None:
    """Order the rows by a complete date column, or else as in the file."""
    problem, y = evaluation.problem, evaluation.problem.y
    dates = problem.X.select_dtypes("datetime").dropna(axis="columns").nunique()
    name = dates.idxmax() if dates.max() >= 2 * PERIOD_COUNT else None
    split = splits.split_by_time(name, problem.X[name] if name else y.index.to_series())
    periods, control = splits.cut_periods(split.keys, PERIOD_COUNT), problem.split.keys
    if not name:  # the file's order may only follow the target, which this control does too
        strata = y if problem.classes else bin_values(y, 2 * PERIOD_COUNT)
        control = periods.groupby(strata).transform(np.random.default_rng(0).permutation)
        is_seen = y[split.folds == 0].isin(y[split.folds != 0])
        if problem.classes and (is_seen.mean() < 0.5 or y.ne(y.shift()).sum() <= 2 * y.nunique()):
            return None  # sorted by class, so a test on the last rows would be on other classes
    skill, fall = _measure_fall(evaluation, control, periods)
    # Across a gap, a trend only doubles a small error. So does sorting by a measurement.
    steps = problem.X.select_dtypes(float).diff()[1:]
    is_trend = fall > 1 - skill and (name or not (steps.ge(0).all() | steps.le(0).all()).any())
    return split if is_trend or fall > max(MIN_FALL, MIN_RELATIVE_FALL * skill) else None


def _select_candidates(problem: Problem, dataset: Dataset) -> list[tuple[pd.Series, bool]]:
    """Return the columns of repeated integers or labels whose values explain the most variance.

    Dropped columns count, since others can identify their groups. A number's smooth effect does
    not. A column is flagged as a subject if it has many values, whose effect is clear and rough.
    """
    y, candidates = problem.y, []
    for name in sorted(dataset.cells.text.columns.drop(dataset.roles.target)):
        if (values := dataset.table.frame.get(name)) is None:
            values = dataset.cells.text.loc[y.index, name].replace("", None)
        counts = np.bincount(codes := splits.encode_units(values))
        is_discrete = values.dtype != float or not values.mod(1).any()
        if is_discrete and counts.max() <= MAX_GROUP_FRACTION * len(y) < len(y) - len(counts):
            is_number = values.dtype.kind in "fM"
            smooth_effect = problem.explain_variance(bin_values(values, 5)) if is_number else 0
            effect = problem.explain_variance(codes) - smooth_effect
            std_error = np.sqrt(2 * len(counts) / len(y) / (len(y) - len(counts)))
            is_clear = effect > max(MIN_SUBJECT_EFFECT, smooth_effect, 4 * std_error)
            candidates.append((effect, values, is_clear and len(counts) >= MIN_SUBJECT_COUNT))
    top = sorted(candidates, key=lambda candidate: -candidate[0])[:CANDIDATE_COUNT]
    top.sort(key=lambda candidate: -candidate[1].nunique())  # a subject before its attributes
    return [(values, is_subject) for effect, values, is_subject in top if effect > 0.01]


def _measure_fall(evaluation: Evaluation, units: pd.Series, groups: pd.Series) -> list[float]:
    """Return the OOB skill on new `units`, and its fall on new `groups`, sampled whole."""
    problem, parameters = evaluation.problem, evaluation.models[0].tuned_parameters
    max_rows, chance = min(MAX_ROWS, problem.budget.probe_row_count), problem.metric.chance
    group_count = max(groups.nunique() * max_rows // len(groups), MIN_SAMPLED_GROUPS)
    rows, skills = problem.sample_rows(groups.index[groups < group_count], max_rows), []
    for keys in units, groups:
        grouped = replace(problem, split=replace(problem.split, keys=keys))
        outputs = problem.predict_oob(grouped.fit_forest(rows, TREE_COUNT, **parameters), rows)
        skills.append(max(problem.score(outputs) - chance, 0) / (1 - chance))
    return [skills[0], skills[0] - skills[1]]
