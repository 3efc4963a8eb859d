"""Quantile regression and the coverage of its intervals."""

import numpy as np
import pytest

from rfcore import RandomForestRegressor
from rfcore._ensemble.calibration import calibrate
from rfcore._kernels.predict.oob import OOBState


def compute_coverage(bounds, y, weights=None):
    return np.average((bounds[:, 0] <= y) & (y <= bounds[:, 1]), weights=weights)


@pytest.mark.parametrize(
    ("n_features", "noise", "settings"),
    [
        (8, 0.05, {}),  # uncalibrated, these intervals are too wide
        (8, 0.05, {"n_estimators": 50}),
        (2, 2, {"max_features": 1, "min_samples_split": 6}),  # and these too narrow
        (2, 2, {}),
    ],
)
def test_intervals_have_nominal_coverage(rng, n_features, noise, settings):
    X = rng.random((8000, n_features))
    y = np.sin(4 * X).sum(axis=1) + noise * rng.standard_t(4, 8000)
    forest = RandomForestRegressor(**{"n_estimators": 200, "random_state": 0} | settings)
    forest.fit(X[:3000], y[:3000])
    for level in 0.5, 0.8, 0.9:
        ends = [(1 - level) / 2, (1 + level) / 2]
        new, old = forest.predict_quantiles(X[3000:], ends), forest.oob_quantiles(X[:3000], ends)
        assert compute_coverage(new, y[3000:]) == pytest.approx(level, abs=0.035)
        assert compute_coverage(old, y[:3000]) == pytest.approx(level, abs=0.035)


@pytest.mark.parametrize(("target", "tie_rank"), [(np.zeros(50), 0), (np.arange(50), 1)])
def test_calibration_equals_rank_distribution_with_random_ties(rng, target, tie_rank):
    trees = rng.integers(1, 9, 50)
    below = rng.integers(0, trees + 1)
    tied, weights = rng.integers(0, trees - below + 1), rng.integers(1, 4, 50)
    state = OOBState(None, trees, None, None, np.column_stack([below, tied]), np.zeros(50), None)
    calibration = calibrate(state, target, weights)
    for levels, minimum in ([0.05, 0.1, 0.2], below + tie_rank * tied), ([0.8, 0.9, 0.95], below):
        ranks = (minimum + rng.random((4000, 50)) * ((1 - tie_rank) * tied + 1)) / (trees + 1)
        expected = np.quantile(np.repeat(ranks, weights, axis=1), levels)
        np.testing.assert_allclose(calibration.get_rank(levels), expected, atol=0.005)
    assert np.all(np.diff(calibration.get_rank(np.linspace(0, 1, 101))) >= 0)


def test_oob_quantiles_use_only_oob_trees(mixed):
    X, y, _ = mixed
    forest = RandomForestRegressor(11, min_samples_split=2, random_state=0).fit(X, y)
    unseen = np.ma.masked_array(forest.predict_trees(X), forest.inbag_counts() > 0)
    low, high = unseen.min(axis=1).filled(np.nan), unseen.max(axis=1).filled(np.nan)
    median = forest.oob_quantiles(X, 0.5)  # a leaf is one row, so its sample is its prediction
    np.testing.assert_allclose(median, median.clip(low, high))
    np.testing.assert_array_equal(np.isnan(median), np.isnan(low))
    distances = np.abs(unseen - np.asarray(y)[:, None]).min(axis=1).filled(np.inf)
    np.testing.assert_allclose(forest._model.oob.sample_distances, distances, atol=1e-9)
    with pytest.raises(ValueError, match="must match the training data"):
        forest.oob_quantiles(X[::-1])


LEVELS = [0.1, 0.9, 0.05, 0.95, 0.005, 0.995]
NOMINAL, TOLERANCE = np.array([0.8, 0.9, 0.99]), np.array([0.03, 0.03, 0.01])


def compute_coverages(quantiles, y, weights=None):
    return [compute_coverage(bounds, y, weights) for bounds in np.hsplit(quantiles, 3)]


def assert_nominal_coverage(coverages):
    np.testing.assert_array_less(np.abs(np.mean(coverages, axis=0) - NOMINAL), TOLERANCE)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "make_target", "settings"),
    [
        (5000, 1, lambda x, noise: 100 * x + noise, {"min_samples_split": 6}),
        (1000, 1, lambda x, noise: x + noise / 20, {"min_samples_split": 2}),
        (200, 1, lambda x, noise: 100 * x + noise, {}),
        (200, 3, lambda x, noise: np.exp(x + noise / 3), {}),
        (1000, 2, lambda x, noise: np.sin(4 * x), {}),
        (1000, 1, lambda x, noise: np.round(30 * x + noise), {}),
    ],
    ids=["steep", "small_nodes", "few_rows", "skewed", "noiseless", "ties"],
)
def test_conformal_tails_give_nominal_coverage(n_rows, n_features, make_target, settings):
    new, oob = [], []
    for seed in range(max(4000 // n_rows, 2)):
        rng = np.random.default_rng(seed)
        X = rng.random((n_rows + 1000, n_features))
        y = make_target(X.sum(axis=1), rng.normal(size=len(X)))
        forest = RandomForestRegressor(200, random_state=seed, **settings)
        forest.fit(X[:n_rows], y[:n_rows])
        new.append(compute_coverages(forest.predict_quantiles(X[n_rows:], LEVELS), y[n_rows:]))
        oob.append(compute_coverages(forest.oob_quantiles(X[:n_rows], LEVELS), y[:n_rows]))
    assert_nominal_coverage(new)
    assert_nominal_coverage(oob)


def test_conformal_tails_use_sample_weight(rng):
    x, is_noisy = rng.random(12_000), rng.random(12_000) < 0.3
    y, weights = x + rng.normal(size=len(x)) * np.where(is_noisy, 0.3, 0.01), 1 + 9 * is_noisy
    forest = RandomForestRegressor(200, min_samples_split=2, random_state=0)
    forest.fit(x[:6000, None], y[:6000], weights[:6000])
    quantiles = forest.predict_quantiles(x[6000:, None], LEVELS)
    assert_nominal_coverage([compute_coverages(quantiles, y[6000:], weights[6000:])])


def test_conformal_tails_cover_new_groups(rng):
    groups = np.arange(12_000) // 4
    X = rng.random((3000, 1))[groups]
    y = X[:, 0] + rng.normal(0, 0.1, 3000)[groups] + rng.normal(0, 0.01, len(X))
    forest = RandomForestRegressor(200, min_samples_split=2, random_state=0)
    forest.fit(X[:6000], y[:6000], groups=groups[:6000])
    quantiles = forest.predict_quantiles(X[6000:], LEVELS)
    assert_nominal_coverage([compute_coverages(quantiles, y[6000:])])


@pytest.mark.parametrize("n_trees", [1, 5, 100])
def test_quantiles_are_monotone_and_respect_bounds_of_target(rng, n_trees):
    X = rng.random((500, 2))
    y = np.minimum(np.exp(4 * X[:, 0] + rng.normal(size=500)), 40)  # positive, and censored at 40
    forest = RandomForestRegressor(n_trees, min_samples_split=2, random_state=0).fit(X, y)
    quantiles = forest.predict_quantiles(rng.random((200, 2)), np.linspace(0, 1, 401))
    assert np.all(np.diff(quantiles) >= 0)
    assert quantiles.min() >= 0 and quantiles.max() == 40


def test_quantiles_track_heteroscedasticity(rng):
    x = rng.random((6000, 1))
    y = 5 * x[:, 0] + rng.normal(size=6000) * (0.1 + x[:, 0])
    forest = RandomForestRegressor(200, min_samples_leaf=40, random_state=0).fit(x[:4000], y[:4000])
    low, high = forest.predict_quantiles(x[4000:], [0.1, 0.9]).T
    assert np.mean((low <= y[4000:]) & (y[4000:] <= high)) == pytest.approx(0.8, abs=0.04)
    assert np.corrcoef(high - low, x[4000:, 0])[0, 1] > 0.85
    assert forest.predict_quantiles(x[:3], 0.5).shape == (3,)
    with pytest.raises(ValueError, match="from 0 to 1"):
        forest.predict_quantiles(x, [10, 90])


def test_quantiles_use_sample_weight():
    forest = RandomForestRegressor(2000, bootstrap=False, random_state=0)
    forest.fit(np.zeros((2, 1)), [0, 1], sample_weight=[3, 1])
    assert forest.predict_quantiles([[0]], [0.7, 0.8]).tolist() == [[0, 1]]
