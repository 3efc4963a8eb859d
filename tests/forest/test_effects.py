from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfcore import (
    LinearForestRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    ice_curves,
    partial_dependence,
)

LinearForest = partial(LinearForestRegressor, trend_weight=1)


@pytest.mark.parametrize("feature", ["size", "age", "town", "day"])
def test_ice_curves_equal_predictions_with_feature_replaced(mixed, feature):
    X, y, _ = mixed
    X = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(y.round(), unit="D"))
    forest = RandomForestRegressor(10, random_state=0).fit(X, y)
    curves = ice_curves(forest, X, feature, 4)
    assert len(curves.columns) == 4 + X[feature].isna().any()
    assert curves.columns.dropna().isin(X[feature]).all()
    for value in curves:
        np.testing.assert_allclose(curves[value], forest.predict(X.assign(**{feature: value})))
    np.testing.assert_allclose(
        partial_dependence(forest, X, feature, 4)["prediction"], curves.mean()
    )


@given(
    seed=st.integers(0, 999),
    rows=st.integers(1, 80),
    grid=st.lists(st.sampled_from([*np.arange(-1, 6, 0.5), np.nan]), min_size=1, max_size=40),
    splitter=st.sampled_from(["best", "random"]),
)
def test_ice_curves_unsorted_grid_equals_separate_predictions(seed, rows, grid, splitter):
    """The grid has NaNs, repeats, and values that lie exactly on thresholds."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.choice([0, 1, 2, 3, 4, np.nan], (rows, 3)), columns=list("abc"))
    forest = RandomForestRegressor(3, min_samples_split=2, splitter=splitter, random_state=seed)
    forest.fit(X, random.normal(size=rows))
    expected = np.column_stack([forest.predict(X.assign(a=value)) for value in grid])
    np.testing.assert_array_equal(ice_curves(forest, X, "a", grid), expected)


def test_partial_dependence_has_one_column_per_class(mixed):
    X, _, y = mixed
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    dependence = partial_dependence(forest, X, "size", [2, -2, np.nan])
    expected = [
        forest.predict_proba(X.assign(size=value)).mean(axis=0) for value in (2, -2, np.nan)
    ]
    np.testing.assert_allclose(dependence[forest.classes_], expected)
    np.testing.assert_allclose(
        ice_curves(forest, X, "size", [2], "top").mean(), dependence["top"].iloc[0]
    )
    with pytest.raises(ValueError, match="target_class must be one of"):
        ice_curves(forest, X, "size")
    with pytest.raises(ValueError, match="no feature 'Size'"):
        partial_dependence(forest, X, "Size")


def test_default_grid_uses_observed_values(rng):
    X = pd.DataFrame(
        {"calls": rng.poisson(1.5, 2000), "rare": rng.random(2000) * (np.arange(2000) < 15)}
    )
    X["rare"] = X["rare"].mask(X.index % 250 == 20, X.index.to_numpy())
    forest = RandomForestRegressor(1).fit(X, X["calls"])
    assert partial_dependence(forest, X, "calls").index.tolist() == sorted(set(X["calls"]))
    grid = partial_dependence(forest, X, "rare", 10).index
    assert len(grid) == 10
    assert grid.isin(X["rare"]).all()


@pytest.mark.parametrize("features", [("size", "age"), ("town", "age"), ("day", "town")])
@pytest.mark.parametrize("estimator", [RandomForestRegressor, RandomForestClassifier, LinearForest])
def test_partial_dependence_two_features_equals_brute_force(mixed, features, estimator):
    X, y, labels = mixed
    X = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(y.round(), unit="D"))
    classify = estimator is RandomForestClassifier
    forest = estimator(10, random_state=0).fit(X, labels if classify else y)
    predict = forest.predict_proba if classify else forest.predict
    dependence = partial_dependence(forest, X, features, 4)
    assert dependence.index.names == list(features)
    assert len(dependence) == np.prod([4 + X[name].isna().any() for name in features])
    for point, means in dependence.iterrows():
        modified = X.assign(**dict(zip(features, point, strict=True)))
        np.testing.assert_allclose(means, predict(modified).mean(axis=0), rtol=1e-12)


@given(
    seed=st.integers(0, 999),
    row_count=st.integers(1, 80),
    grid=st.lists(st.sampled_from([*np.arange(-1, 6, 0.5), np.nan]), min_size=1, max_size=5),
)
def test_partial_dependence_two_unsorted_grids_equal_separate_predictions(seed, row_count, grid):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice([0, 1, 2, 3, 4, np.nan], (row_count, 3)), columns=list("abc"))
    forest = RandomForestRegressor(3, min_samples_split=2, random_state=seed)
    forest.fit(X, rng.random(row_count))
    expected = [[forest.predict(X.assign(c=c, a=a)).mean()] for c in grid for a in grid]
    np.testing.assert_allclose(partial_dependence(forest, X, ("c", "a"), (grid, grid)), expected)


def test_partial_dependence_two_features_finds_planted_interaction(rng):
    X = rng.uniform(-1, 1, (1000, 3))
    forest = RandomForestRegressor(20, random_state=0).fit(X, np.sign(X[:, 0] * X[:, 1]))
    grids = [0.5, -0.5], [-0.5, 0.5]
    matrix = partial_dependence(forest, X, (0, 1), grids)["prediction"].unstack(sort=False)
    np.testing.assert_allclose(matrix, [[-1, 1], [1, -1]], atol=0.2)
    np.testing.assert_allclose(partial_dependence(forest, X, (0, 2), grids), 0, atol=0.2)


@pytest.mark.parametrize(
    ("feature", "grid", "message"),
    [
        (("size", "size"), 5, "two different ones"),
        (("size", "age", "town"), 5, "two different ones"),
        (("size", "Age"), 5, "no feature 'Age'"),
        (("size", "age"), [1, 2, 3], "an integer or a pair"),
        (("size", "age"), [0.5, 1.5], "non-empty list; got 0.5"),
        ("size", [], "non-empty list"),
    ],
)
def test_partial_dependence_invalid_arguments_raise_value_error(mixed, feature, grid, message):
    X, y, _ = mixed
    with pytest.raises(ValueError, match=message):
        partial_dependence(RandomForestRegressor(1).fit(X, y), X, feature, grid)
