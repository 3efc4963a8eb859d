"""Grid and random search on out-of-bag scores, which need no validation rows."""

import math
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils import check_random_state

from ._ensemble.oob import has_stalled
from ._ensemble.scoring import compute_rmse, resolve_metric
from ._ensemble.search import CandidateResult, Search
from ._input.parameters import (
    ForestParameters,
    check_parameters,
    count_features,
    get_textbook_rules,
    make_cache_key,
)
from ._input.training import prepare_training_data
from ._input.types import RandomSeed, ScoreFunction, TableLike
from ._kernels.layout import Array
from ._progress import show_progress
from .forest import Forest, check_forest

type Candidate = dict[str, Any]  # overrides for `set_params`
type Grid = dict[str, Any] | list[dict[str, Any]]  # as for ParameterGrid
type Scoring = str | ScoreFunction | None
type FitArguments = tuple[TableLike, ArrayLike, ArrayLike | None, ArrayLike | None]

MAX_CANDIDATES = 1_000_000
RESULT_COLUMNS = ["score", "oob_error", "trees", "higher_is_better"]


def grid_search(
    forest: Forest,
    X: TableLike,
    y: ArrayLike,
    grid: Grid,
    sample_weight: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    scoring: Scoring = None,
) -> pd.DataFrame:
    """The full Cartesian grid search: every combination's out-of-bag score, best first.

    Each row is what a fit with those parameters gives. Candidates that differ only in
    `n_estimators`, `min_samples_split`, `max_depth` or `max_leaf_nodes` share their trees, so they
    cost little. A parameter left at "oob" is selected separately for each candidate, by a pilot.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        Supplies the other parameters. It is not modified.
    X, y, sample_weight, groups
        As for `fit`.
    grid : dict of lists, or list of such dicts
        The values to try for each parameter.
    scoring : str or callable, optional
        For regression "rmse" (the default) or "mae"; for classes "brier" (the default),
        "log_loss", "auc" or "error_rate". These use the weights. Or a function, which gets only y
        and the OOB predictions. A classifier's are probabilities: for two classes, those of the
        second. To score predicted classes, give the forest an `oob_score` function instead. Whether
        higher is better is inferred from the function's score for perfect predictions.

    Returns
    -------
    DataFrame
        The parameters; the `score`, and whether `higher_is_better`; the `oob_error`, which is RMSE
        or error rate; and the `trees` grown. The index is the order in which rows were tried.
    """
    return _run_search(forest, (X, y, sample_weight, groups), _expand_grid(grid), scoring)


def random_search(
    forest: Forest,
    X: TableLike,
    y: ArrayLike,
    grid: Grid,
    max_models: int | None = None,
    max_seconds: float | None = None,
    stopping_rounds: int | None = None,
    tolerance: float = 0.001,
    random_state: RandomSeed = None,
    sample_weight: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    scoring: Scoring = None,
) -> pd.DataFrame:
    """The random grid search: combinations in random order, until a limit ends it.

    Parameters
    ----------
    forest, X, y, grid, sample_weight, groups, scoring
        As for `grid_search`.
    max_models : int, optional
        How many combinations to try at most.
    max_seconds : float, optional
        When to stop (h2o's max_runtime_secs). The first combination is always finished.
    stopping_rounds : int, optional
        Stop as h2o does: once this many best models' mean score (for RMSE, squared) is within
        `tolerance` of that of the next as many.
    tolerance : float, default 0.001
        That difference, relative (h2o's stopping_tolerance).
    random_state : int or RandomState, optional
        The seed of the order. The trees have the forest's own.

    Returns
    -------
    DataFrame
        As from `grid_search`.
    """
    for name, limit in (
        ("max_models", max_models),
        ("max_seconds", max_seconds),
        ("stopping_rounds", stopping_rounds),
    ):
        if limit is not None and not limit > 0:
            raise ValueError(f"{name} must be above 0, or None; got {limit!r}.")
    deadline = time.monotonic() + (max_seconds or math.inf)
    candidates = _expand_grid(grid)
    check_random_state(random_state).shuffle(candidates)

    def should_stop(losses: list[float]) -> bool:
        if not stopping_rounds:
            return False
        is_rmse = resolve_metric(scoring, forest.oob_score, is_classifier(forest)) is compute_rmse
        losses = [loss**2 if is_rmse else loss for loss in losses]  # as in h2o
        worst_first = sorted((loss for loss in losses if not math.isnan(loss)), reverse=True)
        return has_stalled(worst_first, stopping_rounds, tolerance)

    data = X, y, sample_weight, groups
    return _run_search(forest, data, candidates[:max_models], scoring, deadline, should_stop)


def best_parameters(results: pd.DataFrame) -> Candidate:
    """The parameters of a search's best `score`, ready for `set_params`.

    Parameters
    ----------
    results : DataFrame
        From `grid_search` or `random_search`, or some of its rows.

    Returns
    -------
    dict
    """
    if results["score"].isna().all():
        raise ValueError(
            "No row has a score. That needs a target that varies, and rows that are out of bag:"
            " bootstrap=True, or max_samples below 1.0."
        )
    return _sort_best_first(results)[:1].drop(columns=RESULT_COLUMNS).to_dict("records")[0]


def get_textbook_parameters(is_classification: bool, feature_count: int) -> dict[str, int]:
    """Return the textbooks' `max_features`, as a count, and `min_samples_split`."""
    parameters = get_textbook_rules(is_classification)
    return parameters | {"max_features": count_features(parameters["max_features"], feature_count)}


def compute_oob_curves(
    forest: Forest, X: TableLike, y: ArrayLike, candidates: Sequence[Mapping[str, Any]]
) -> list[Array]:
    """Return the `oob_curve_` of `forest` under each set of parameter overrides."""
    return [result.curve for result in _evaluate_candidates(forest, (X, y, None, None), candidates)]


def _expand_grid(grid: Grid) -> list[Candidate]:
    combinations = ParameterGrid(grid)
    if not 0 < len(combinations) <= MAX_CANDIDATES:
        raise ValueError(
            f"The grid has {len(combinations):,} combinations; it may have 1 to {MAX_CANDIDATES:,}."
        )
    return list(
        {
            make_cache_key(overrides.values()) + repr(list(overrides)): overrides
            for overrides in combinations
        }.values()
    )


def _evaluate_candidates(
    forest: Forest,
    data: FitArguments,
    candidates: Sequence[Mapping[str, Any]],
    scoring: Scoring = None,
    deadline: float = math.inf,
) -> Generator[CandidateResult]:
    """Yield the result of each set of parameter overrides, in order, until `deadline`."""
    defaults, classify = check_forest(forest).get_params(deep=False), is_classifier(forest)
    if unknown := [name for overrides in candidates for name in overrides if name not in defaults]:
        raise ValueError(f"{type(forest).__name__} has no parameter {unknown[0]!r}.")
    for values in defaults | dict(candidates[0]), *candidates:
        check_parameters(values, classify)
    base = ForestParameters(**defaults)
    parameter_sets = [replace(base, **candidate) for candidate in candidates]

    metric = resolve_metric(scoring, forest.oob_score, classify)
    search = Search(partial(prepare_training_data, *data, classify=classify), metric)
    with (
        show_progress(len(parameter_sets), "model", forest.verbose) as progress_bar,
        closing(search.run(parameter_sets, deadline)) as results,
    ):
        for result in results:
            progress_bar.update()
            yield result


def _run_search(
    forest: Forest,
    data: FitArguments,
    candidates: list[Candidate],
    scoring: Scoring,
    deadline: float = math.inf,
    should_stop: Callable[[list[float]], bool] = lambda losses: False,
) -> pd.DataFrame:
    rows, losses = [], []
    with closing(_evaluate_candidates(forest, data, candidates, scoring, deadline)) as results:
        for result in results:
            rows.append(
                (result.score, result.curve[-1], len(result.curve), result.higher_is_better)
            )
            losses.append(result.loss)
            if should_stop(losses):
                break

    defaults, evaluated = forest.get_params(deep=False), candidates[: len(rows)]
    names = dict.fromkeys(name for candidate in candidates for name in candidate)
    table = {
        name: _make_parameter_column(
            [overrides.get(name, defaults[name]) for overrides in evaluated]
        )
        for name in names
    }
    scores = pd.DataFrame(rows, columns=RESULT_COLUMNS)
    scores["higher_is_better"] = scores["higher_is_better"].any()  # a row with no score can't tell
    return _sort_best_first(pd.concat([pd.DataFrame(table), scores], axis="columns"))


def _sort_best_first(results: pd.DataFrame) -> pd.DataFrame:
    ascending = not results["higher_is_better"].any()
    return results.sort_values("score", ascending=ascending, kind="stable")


def _make_parameter_column(values: list[object]) -> pd.Series:
    """Keep mixed types as objects: `max_features=1` and `1.0` have different meanings."""
    has_mixed_types = len({type(value) for value in values}) > 1
    return pd.Series(values, dtype=object if has_mixed_types else None)
