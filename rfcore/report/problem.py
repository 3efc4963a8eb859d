"""A prediction problem: the features, the target and the split, and how to fit a forest to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import rfcore
from rfcore._dataset import Dataset, Task
from rfcore.forest import Forest
from rfcore.report import splits
from rfcore.report.budget import Budget, plan_budget
from rfcore.report.metrics import Metric, select_metric
from rfcore.report.options import DIRECTIONS, ReportOptions
from rfcore.report.privacy import pool_rare_levels
from rfcore.report.splits import Split, SplitKind
from rfcore.table_io import InputError
from rfcore.table_io.labels import get_label_key
from rfcore.table_io.options import quote
from rfcore.tuning import get_textbook_parameters

MIN_TRAINING_ROWS = 10
NEGATIVE_LABELS = {"0", "no", "n", "false", "f", "none"}


@dataclass(frozen=True)
class Problem:
    X: pd.DataFrame
    y: pd.Series
    split: Split
    classes: list[str]  # empty for regression
    positive: str | None  # of exactly two classes
    metric: Metric
    constraints: dict[str, int]  # the forest's monotonic_cst
    budget: Budget
    options: ReportOptions

    @property
    def textbook_parameters(self) -> dict[str, float]:
        trend = {} if self.classes else {"trend_weight": 0.0}
        return trend | get_textbook_parameters(bool(self.classes), self.X.shape[1])

    def drop_features(self, names: Sequence[str | None]) -> Problem:
        """If no feature remains, a constant takes their place, since a forest requires one."""
        X = self.X.drop(columns=names, errors="ignore")
        return replace(self, X=X if X.shape[1] else pd.DataFrame(0.0, X.index, self.X.columns[:1]))

    def sample_rows(self, rows: pd.Index, max_count: int) -> pd.Index:
        order = np.random.default_rng(self.options.seed).permutation(len(rows))
        return rows[np.sort(order[:max_count])]

    def fit_forest(self, rows: pd.Index, tree_count: int, **parameters: float | None) -> Forest:
        """The forest tunes whichever `parameters` are not given."""
        estimator = rfcore.RandomForestClassifier if self.classes else rfcore.LinearForestRegressor
        constraints = {name: sign for name, sign in self.constraints.items() if name in self.X}
        forest = estimator(tree_count, random_state=self.options.seed, verbose=False)
        if constraints and self.y[rows].nunique() > 1:
            forest.set_params(monotonic_cst=constraints)
        if len(rows) > self.budget.probe_row_count:
            forest.set_params(max_samples=self.budget.sample_fraction)
        groups = self.split.get_groups(rows)
        return forest.set_params(**parameters).fit(self.X.loc[rows], self.y[rows], groups=groups)

    def predict(self, forest: Forest, rows: pd.Index) -> pd.DataFrame:
        method = forest.predict_proba if self.classes else forest.predict
        return self._label_outputs(forest, method(self.X.loc[rows]), rows)

    def predict_oob(self, forest: Forest, rows: pd.Index) -> pd.DataFrame:
        """`rows` are the forest's training rows. Those that were never out of bag are omitted."""
        values = forest.oob_decision_function_ if self.classes else forest.oob_prediction_
        return self._label_outputs(forest, values, rows).dropna()

    def score(self, outputs: pd.DataFrame) -> float:
        return self.metric.score(self.y[outputs.index], outputs)

    def explain_variance(self, codes: np.ndarray) -> float:
        """Return the adjusted R² of the target's ranks, or five largest classes, on `codes`."""
        counts = np.bincount(codes)
        between = sum(np.sum(np.bincount(codes, t) ** 2 / counts.clip(1)) for t in self._targets)
        unexplained = 1 - between / np.sum(self._targets**2)
        return 1 - unexplained * (len(codes) - 1) / max(len(codes) - np.count_nonzero(counts), 1)

    @cached_property
    def _targets(self) -> np.ndarray:
        labels = self.y.value_counts().index[:5] if self.classes else []
        targets = np.array([self.y == label for label in labels] or [self.y.rank()], float)
        return targets - targets.mean(axis=1, keepdims=True)

    def _label_outputs(self, forest: Forest, values: np.ndarray, rows: pd.Index) -> pd.DataFrame:
        if not self.classes:
            return pd.DataFrame({"prediction": values}, rows)
        probabilities = pd.DataFrame(values.clip(0, 1), rows, forest.classes_)
        return probabilities.reindex(columns=self.classes, fill_value=0.0)


def define_problem(dataset: Dataset, options: ReportOptions) -> Problem:
    """Raise InputError if `options` don't suit the dataset."""
    y, X = dataset.y, dataset.X.copy()
    for name in X.columns.difference(dataset.roles.keep):
        X[name] = pool_rare_levels(X[name])
    classes = sorted(y.unique()) if dataset.task is Task.CLASSIFICATION else []
    positive = _select_positive_class(y, classes, options)
    constraints = _resolve_constraints(dataset, options, classes, positive)
    budget = plan_budget(X.shape, len(classes), options.time_budget)
    split = _split_rows(dataset, options.seed)
    return Problem(X, y, split, classes, positive, select_metric(y), constraints, budget, options)


def _split_rows(dataset: Dataset, seed: int) -> Split:
    roles, y, frame = dataset.roles, dataset.y, dataset.table.frame
    if roles.time:
        split = splits.split_by_time(roles.time, frame[roles.time])
    elif roles.group:
        split = splits.split_units(SplitKind.GROUPS, frame[roles.group], y, seed)
    else:
        text = dataset.cells.text.loc[y.index].drop(columns=roles.target)
        split = splits.split_units(SplitKind.ROWS, splits.find_duplicates(text, y), y, seed)
    if (row_count := min(len(rows) for rows, _ in split.iterate_folds())) < MIN_TRAINING_ROWS:
        raise InputError(
            f"The split leaves {row_count} training rows; it needs {MIN_TRAINING_ROWS}."
        )
    return split


def _select_positive_class(y: pd.Series, classes: list[str], options: ReportOptions) -> str | None:
    if len(classes) != 2:
        if options.positive is not None or options.fixed_threshold:
            names = "--positive, --threshold and --cost-ratio"
            raise InputError(f"{names} require two classes; got {len(classes) or 'numbers'}.")
        return None
    if options.positive is None:
        candidates = [label for label in classes if label.casefold() not in NEGATIVE_LABELS]
        return y.value_counts()[(candidates or classes)[::-1]].idxmin()
    requested = str(options.positive)
    for label in sorted(classes, key=lambda label: label != requested):
        if get_label_key(label) == get_label_key(requested):
            return label
    expected = " or ".join(map(quote, classes))
    raise InputError(f"--positive must be {expected}; got {quote(requested)}.")


def _resolve_constraints(
    dataset: Dataset, options: ReportOptions, classes: list[str], positive: str | None
) -> dict[str, int]:
    """The forest constrains its second class, and the option constrains the positive one."""
    constraints, sign = {}, -1 if classes[:1] == [positive] else 1
    for entry in options.monotonic:
        name, _, direction = entry.rpartition("=")
        column = dataset.X.get(name := dataset.cells.require_column(name))
        if len(classes) > 2:
            raise InputError(f"--monotonic supports at most two classes; got {len(classes)}.")
        if column is None or (column.dtype == "category" and not column.cat.ordered):
            raise InputError(f"--monotonic requires an ordered feature; got {quote(name)}.")
        constraints[name] = sign * DIRECTIONS[direction]
    return constraints
