import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone

from rfcore import (
    RandomForestClassifier,
    RandomForestRegressor,
    best_parameters,
    grid_search,
    random_search,
)
from rfcore._ensemble import search

GRID = {"max_features": [1, 2, 3, 5], "min_samples_leaf": [1, 2, 3, 4, 5], "max_depth": [4, None]}


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("n_iter_no_change", [None, 2])
def test_grid_search_equals_separate_fits(mixed, classify, n_iter_no_change):
    X, y = mixed[0], mixed[1 + classify]
    estimator_class = RandomForestClassifier if classify else RandomForestRegressor
    forest = estimator_class(random_state=0, n_iter_no_change=n_iter_no_change, tol=0.05)
    grid = {
        "n_estimators": [3, 20],
        "min_samples_split": [2, "oob"],
        "max_depth": [3, None],
        "max_leaf_nodes": [6, None],
        "splitter": ["best", "random"],
        "category_order": ["in_bag", "global"],
    }
    results = grid_search(forest, X, y, grid)
    assert len(results) == 64
    assert results["score"].is_monotonic_increasing
    for i in results.index:
        separate = clone(forest).set_params(**best_parameters(results.loc[[i]])).fit(X, y)
        assert results["oob_error"][i] == pytest.approx(separate.oob_error_, rel=1e-12)
        assert results["trees"][i] == separate.n_estimators_


def test_grid_search_distinguishes_integer_from_fraction(mixed):
    results = grid_search(
        RandomForestRegressor(30, random_state=0), *mixed[:2], {"max_features": [1, 1.0, 1]}
    )
    assert len(results) == 2
    assert repr(best_parameters(results)) == "{'max_features': 1.0}"


def test_random_search_samples_without_replacement_until_limit(mixed):
    forest, data = RandomForestRegressor(10, random_state=0), mixed[:2]
    all_results = random_search(forest, *data, GRID, random_state=1)
    assert (
        all_results["oob_error"].tolist() == grid_search(forest, *data, GRID)["oob_error"].tolist()
    )
    subset = random_search(forest, *data, GRID, max_models=7, random_state=1).sort_index()
    assert subset["oob_error"].tolist() == all_results.sort_index()["oob_error"][:7].tolist()
    assert len(random_search(forest, *data, GRID, max_seconds=1e-9)) == 1

    stopped = random_search(forest, *data, GRID, stopping_rounds=3, tolerance=0.1, random_state=1)
    errors = all_results.sort_index()["oob_error"].to_numpy() ** 2
    ratios = {
        n: np.sort(errors[:n])[:3].sum() / np.sort(errors[:n])[3:6].sum() for n in range(7, 41)
    }
    assert len(stopped) == min(n for n, ratio in ratios.items() if ratio >= 0.9) < 40


def test_early_stopping_ends_at_first_stall(mixed):
    full = RandomForestRegressor(300, random_state=0).fit(*mixed[:2])
    early = clone(full).set_params(n_iter_no_change=5, tol=0.005).fit(*mixed[:2])

    def has_stalled(n):
        averages = [full.oob_curve_[end - 5 : end].mean() for end in range(n - 5, n + 1)]
        return min(averages[1:]) / averages[0] >= 0.995

    assert early.n_estimators_ == next(filter(has_stalled, range(11, 300)))
    same = clone(full).set_params(n_estimators=early.n_estimators_).fit(*mixed[:2])
    assert early.predict(mixed[0]).tolist() == same.predict(mixed[0]).tolist()
    assert early.oob_prediction_.tolist() == same.oob_prediction_.tolist()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"mtry": [1]}, "no parameter 'mtry'"),
        ({"max_depth": [2, 0]}, "max_depth must be"),
        ([], "0 combinations"),
    ],
)
def test_invalid_grid_raises_value_error(mixed, grid, message):
    with pytest.raises(ValueError, match=message):
        grid_search(RandomForestRegressor(), *mixed[:2], grid)


def compute_auc(y, fractions):
    return metrics.roc_auc_score(y, fractions, multi_class="ovr")


@pytest.mark.parametrize(
    ("n_classes", "scoring", "metric", "best"),
    [
        (0, None, metrics.root_mean_squared_error, min),
        (0, "mae", metrics.mean_absolute_error, min),
        (0, metrics.r2_score, metrics.r2_score, max),
        (0, metrics.max_error, metrics.max_error, min),
        (2, None, metrics.brier_score_loss, min),
        (2, "log_loss", metrics.log_loss, min),
        (2, "auc", compute_auc, max),
        (2, metrics.average_precision_score, metrics.average_precision_score, max),
        (3, "auc", compute_auc, max),
        (3, "log_loss", metrics.log_loss, min),
        (3, "error_rate", lambda y, fractions: np.mean(fractions.argmax(axis=1) != y), min),
    ],
)
def test_search_score_matches_refit_and_sorts_results(mixed, n_classes, scoring, metric, best):
    X, y, _ = mixed
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    estimator_class = RandomForestClassifier if n_classes else RandomForestRegressor
    forest, expected = estimator_class(40, max_features=2, min_samples_split=4, random_state=0), {}
    results = grid_search(forest, X, y, {"max_depth": [1, 9, 2]}, scoring=scoring)
    for depth in 1, 9, 2:
        forest.set_params(max_depth=depth).fit(X, y)
        predicted = forest.oob_decision_function_ if n_classes else forest.oob_prediction_
        expected[depth] = metric(y, predicted[:, 1] if n_classes == 2 else predicted)
    assert results.set_index("max_depth")["score"].to_dict() == pytest.approx(expected)
    best_row = {"max_depth": best(expected, key=expected.get)}
    assert results["max_depth"].iloc[0] == best_row["max_depth"]
    assert best_parameters(results) == best_parameters(results[::-1]) == best_row


def test_callable_oob_score_ranks_search(mixed):
    X, _, y = mixed
    forest = RandomForestClassifier(40, oob_score=metrics.balanced_accuracy_score, random_state=0)
    results = grid_search(forest, X, y, {"max_depth": [1, 9]})
    assert best_parameters(results) == {"max_depth": 9}
    assert results["score"].iloc[0] == forest.set_params(max_depth=9).fit(X, y).oob_score_
    with pytest.raises(ValueError, match="scoring must be 'brier', "):
        grid_search(forest, X, y, {"max_depth": [1]}, scoring="mae")


def test_best_parameters_without_scores_raises_value_error(mixed):
    X, y, _ = mixed
    forest, grid = RandomForestRegressor(9, bootstrap=False), {"max_samples": [1.0, 0.5]}
    assert best_parameters(grid_search(forest, X, y, grid)) == {"max_samples": 0.5}
    for results in (
        grid_search(forest, X, y, {"max_depth": [1, 2]}),
        grid_search(forest, X, np.full(len(X), 0.1), grid),
    ):
        with pytest.raises(ValueError, match="No row has a score"):
            best_parameters(results)
    assert np.isnan(RandomForestRegressor(30).fit(X, np.full(len(X), 0.1)).oob_score_)


def test_deadline_interrupts_shared_trees_and_batch_size_is_bounded(mixed, monkeypatch):
    """The mock clock advances one second per call, that is, per batch of trees."""
    ticks, sizes, grow_candidates = itertools.count(), [], search.grow_candidates

    def record_candidates(workers, table, seed, settings, *others):
        sizes.append(len(settings))
        return grow_candidates(workers, table, seed, settings, *others)

    monkeypatch.setattr(search, "grow_candidates", record_candidates)
    monkeypatch.setattr("rfcore._ensemble.grow.MIN_BATCH_COST", 0)  # several batches per forest
    forest = RandomForestRegressor(8, max_features=2, n_jobs=1, random_state=0)
    grid = {"max_depth": range(1, 21), "min_samples_split": range(2, 22)}
    all_results = grid_search(forest, *mixed[:2], grid)
    assert max(sizes) == search.MAX_SHARING

    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr("rfcore.tuning.time", search.time)
    subset = random_search(forest, *mixed[:2], grid, max_seconds=100)
    assert next(ticks) == 101
    assert 10 < len(subset) < 400
    both = subset.merge(all_results, on=list(grid))
    np.testing.assert_allclose(both["score_x"], both["score_y"], rtol=1e-12)
