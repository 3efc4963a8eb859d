"""The pilot's selection of bins, node size and sample size for a large table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import rfcore
from rfcore import LinearForestRegressor, RandomForestClassifier, RandomForestRegressor
from rfcore._ensemble.large_pilot import MIN_LARGE_ROWS


@pytest.fixture
def noisy(rng):
    X = rng.normal(size=(MIN_LARGE_ROWS, 3))
    return X, np.sin(X[:, 0]) + 1.5 * rng.normal(size=len(X))


@pytest.mark.parametrize(
    "estimator_class", [RandomForestRegressor, RandomForestClassifier, LinearForestRegressor]
)
def test_noisy_table_gets_bins_and_small_samples_as_if_given(noisy, estimator_class):
    X, y = noisy
    y = y > 0 if estimator_class is RandomForestClassifier else y
    forest = estimator_class(3, random_state=0).fit(X, y)
    assert forest.max_bins_ == 255
    assert forest.max_samples_ <= len(X) / 2
    explicit = clone(forest).set_params(**forest._model.pilot_selection).fit(X, y)
    assert explicit.oob_error_ == forest.oob_error_


def test_rare_class_keeps_full_samples(rng):
    X = rng.normal(size=(MIN_LARGE_ROWS, 3))
    y = rng.random(len(X)) < 0.007 * np.exp(X[:, 0] / 2)
    assert RandomForestClassifier(1, random_state=0).fit(X, y).max_samples_ == len(X)


def test_weak_signal_keeps_full_samples(rng):
    """The levels explain under 1% of the loss, and a small sample cannot estimate their effects."""
    levels = rng.integers(0, 1000, MIN_LARGE_ROWS)
    X = pd.DataFrame({"level": pd.Categorical(levels), "x": rng.normal(size=len(levels))})
    y = 0.12 * rng.normal(size=1000)[levels] + rng.normal(size=len(levels))
    assert RandomForestRegressor(1, random_state=0).fit(X, y).max_samples_ == len(X)


def test_step_inside_a_bin_keeps_exact_cuts(rng):
    X = rng.random((MIN_LARGE_ROWS, 2))
    y = (X[:, 0] > 0.3712) * np.sign(X[:, 1] - 0.5) + 0.01 * rng.normal(size=len(X))
    assert RandomForestRegressor(1, random_state=0).fit(X, y).max_bins_ is None


def test_noise_free_target_keeps_full_samples_and_small_nodes(rng):
    X = rng.random((MIN_LARGE_ROWS, 3))
    y = np.sin(9 * X).prod(axis=1)
    y[0] = 1e9  # its loss dwarfs any that the selection could add
    forest = RandomForestRegressor(1, random_state=0).fit(X, y)
    assert forest.max_samples_ == len(X)
    assert forest.min_samples_split_ <= 6


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"max_bins": None, "max_samples": None}, (None, MIN_LARGE_ROWS)),
        ({"max_bins": 1000, "max_samples": 0.9}, (1000, 0.9 * MIN_LARGE_ROWS)),
        ({"min_samples_split": 400}, (None, MIN_LARGE_ROWS)),
    ],
)
def test_given_values_are_used_as_given(noisy, parameters, expected):
    forest = RandomForestRegressor(1, random_state=0, **parameters).fit(*noisy)
    assert (forest.max_bins_, forest.max_samples_) == expected


def test_smaller_table_keeps_exact_cuts_and_full_samples(noisy):
    X, y = (values[1:] for values in noisy)
    forest = RandomForestRegressor(1, random_state=0).fit(X, y)
    assert (forest.max_bins_, forest.max_samples_) == (None, len(X))


def test_search_and_warm_start_of_saved_forest_equal_one_fit(noisy, tmp_path):
    forest = RandomForestRegressor(4, random_state=0).fit(*noisy)
    search = rfcore.grid_search(forest, *noisy, {"n_estimators": [4]})
    assert search["oob_error"].item() == pytest.approx(forest.oob_error_, rel=1e-12)
    rfcore.save(clone(forest).set_params(n_estimators=2).fit(*noisy), tmp_path / "forest")
    resumed = rfcore.load(tmp_path / "forest").set_params(n_estimators=4, warm_start=True)
    assert resumed.fit(*noisy).oob_error_ == forest.oob_error_


def test_bins_resolve_a_heavy_tail(rng):
    x = np.sort(rng.pareto(1, (50_000, 1)), axis=0)
    tree = RandomForestRegressor(1, min_samples_split=2, bootstrap=False, max_bins=255)
    predictions = tree.fit(x, x[:, 0]).predict(x)
    assert len(np.unique(predictions)) <= 255
    assert np.abs(predictions / x[:, 0] - 1)[-1000:].max() < 1  # equal row counts give over 5
