"""LinearForestRegressor: the trend's fit, and every result that includes it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import rfcore
from rfcore import LinearForestRegressor, RandomForestRegressor
from rfcore._ensemble import ridge

TOWN_EFFECTS = {"a": 0.0, "b": 2.0, "c": -1.0}


def make_data(n_rows, seed=0):
    """Return slopes, a step, level and missing-value effects, and a target censored at 0."""
    rng = np.random.default_rng(seed)
    area, age, day = rng.uniform(0, 100, n_rows), rng.normal(size=n_rows), rng.random(n_rows) * 365
    X = pd.DataFrame(
        {
            "area": area,
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, age),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day.round(), "D"),
            "town": rng.choice(list(TOWN_EFFECTS), n_rows),
            "step": rng.random(n_rows),
            "noise": rng.random(n_rows),
        }
    )
    y = 0.1 * area - 2 * X["age"].fillna(-1) + day / 100 + X["town"].map(TOWN_EFFECTS)
    return X, (y + 2 * (X["step"] > 0.5) - 2 + rng.normal(0, 0.3, n_rows)).clip(0).to_numpy()


def compute_rmse(predictions, y, weights=None):
    return np.average((predictions - y) ** 2, weights=weights) ** 0.5


@pytest.fixture(scope="module")
def fitted():
    X, y = make_data(600)
    return LinearForestRegressor(100, random_state=0).fit(X, y), X, y


def test_trend_reduces_test_error_on_slopes(fitted):
    (forest, X, y), (X_test, y_test) = fitted, make_data(2000, seed=1)
    plain = RandomForestRegressor(100, random_state=0).fit(X, y)
    assert forest.trend_weight_ == 1
    assert rfcore.summary(forest).loc["Trend weight"].item() == "1"
    error = compute_rmse(forest.predict(X_test), y_test)
    assert error < 0.5 * compute_rmse(plain.predict(X_test), y_test)


def test_trend_coef_is_in_feature_units():
    X, y = make_data(3000)
    forest = LinearForestRegressor(1, trend_weight=0.5).fit(X, y, sample_weight=X["area"] > 60)
    expected = [0.1, -2, 1 / 100 / 86_400, np.nan]
    np.testing.assert_allclose(forest.trend_coef_[:4], expected, rtol=0.05)


def test_trend_equals_weighted_ridge(rng, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([0.1]))
    X, weights = rng.normal(size=(200, 3)) * [1, 10, 100] + 5, rng.uniform(0.1, 3, 200)
    y = X @ [1, 0.1, 0] + rng.normal(size=200)
    forest = LinearForestRegressor(1, trend_weight=1).fit(X, y, weights)
    scales = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))
    reference = Ridge(0.1 * weights.sum()).fit(X / scales, y, weights)
    np.testing.assert_allclose(forest.trend_coef_ * scales, reference.coef_, atol=1e-4)
    sums = forest._model.trend.sum_terms(X)
    np.testing.assert_allclose(sums, reference.predict(X / scales), atol=1e-3)


@pytest.mark.parametrize("trend_weight", [0, "oob"])
def test_weight_zero_is_the_plain_forest(rng, trend_weight):
    X = rng.random((1000, 4))
    y = 10.0 * (X[:, 0] > 0.5) + 5 * (X[:, 1] > 0.5) + rng.normal(0, 0.01, 1000)  # only steps
    forest = LinearForestRegressor(20, trend_weight=trend_weight, max_features=4, random_state=0)
    plain = RandomForestRegressor(20, max_features=4, random_state=0).fit(X, y)
    assert forest.fit(X, y).trend_weight_ == 0
    assert not forest.trend_coef_.any()
    np.testing.assert_array_equal(forest.predict(X), plain.predict(X))


@pytest.mark.parametrize("trend_weight", [-0.1, 2, "auto", None, True])
def test_invalid_trend_weight_raises_value_error(trend_weight):
    with pytest.raises(ValueError, match=f"trend_weight must be .*; got {trend_weight!r}"):
        LinearForestRegressor(trend_weight=trend_weight).fit([[0], [1]], [0, 1])


def test_predictions_stay_in_target_range(fitted):
    forest, X, y = fitted
    extreme = pd.concat([X.assign(area=1e300, age=-50), X.assign(area=-1e9, age=50)])
    predictions = forest.predict(extreme)
    assert (predictions.min(), predictions.max()) == (y.min(), y.max())


def test_prediction_does_not_depend_on_batch_or_threads(fitted):
    forest, X, y = fitted
    expected = forest.predict(X)
    assert [forest.predict(X[i : i + 1])[0] for i in range(20)] == expected[:20].tolist()
    np.testing.assert_array_equal(clone(forest).set_params(n_jobs=1).fit(X, y).predict(X), expected)


def test_last_bits_of_ridge_solution_do_not_change_predictions(fitted, monkeypatch):
    (forest, X, y), solve = fitted, ridge.ridge_regression
    monkeypatch.setattr(ridge, "ridge_regression", lambda *a, **k: solve(*a, **k) * (1 + 1e-13))
    np.testing.assert_array_equal(clone(forest).fit(X, y).predict(X), forest.predict(X))


def test_oob_results_describe_the_whole_model(fitted):
    forest, _, y = fitted
    assert forest.oob_prediction_.min() == 0
    assert forest.oob_error_ == pytest.approx(compute_rmse(forest.oob_prediction_, y))
    assert forest.oob_score_ == pytest.approx(1 - forest.oob_error_**2 / y.var())


@pytest.mark.parametrize("group_size", [1, 10])
def test_oob_score_is_not_positive_on_noise(rng, monkeypatch, group_size):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([1e-3]))  # fits most of the noise in sample
    groups = np.arange(100).repeat(group_size)
    X, y = rng.normal(size=(100, 60))[groups], rng.normal(size=100)[groups]
    forest = LinearForestRegressor(50, trend_weight=0.5, random_state=0).fit(X, y, groups=groups)
    assert forest.oob_score_ < 0
    assert forest.score(X, y) > 0.3


@pytest.mark.parametrize("trend_weight", [0.5, 1])
def test_oob_results_exclude_the_target_range_of_own_group(rng, trend_weight):
    groups = np.arange(30).repeat(10)
    X = rng.random((300, 1)) + (groups == 0)[:, None]  # group 0 is beyond all other groups
    y, weights = X[:, 0] + rng.normal(0, 0.01, 300), np.arange(300) > 0
    forest = LinearForestRegressor(50, trend_weight=trend_weight, random_state=0)
    forest.fit(X, y, weights, groups)
    assert forest.oob_prediction_[:10].max() <= y[10:].max()
    assert forest.oob_quantiles(X, 0.5)[:10].max() < y[10:].max() + 0.05
    assert forest.oob_error_ == pytest.approx(compute_rmse(forest.oob_prediction_, y, weights))
    trend = forest._model.trend
    assert trend.fold_models[trend.folds[1]].upper_bounds[0] < 2
    assert np.all(forest.predict(X[:10]) < y[:10] + 0.05)  # the excess is not added twice


@pytest.mark.parametrize("outliers", [[99], [-9999], [99, 9999, -1e30], [999] * 10])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_feature_outliers_do_not_determine_the_slope(rng, outliers, is_discrete):
    X = rng.normal(size=(1000, 2)).round(0 if is_discrete else 9)
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]  # collinear
    y = X @ [2, 1] + rng.normal(0, 0.1, 1000)
    X[: len(outliers), 0] = outliers
    forest = LinearForestRegressor(1, trend_weight=1).fit(X, y)
    np.testing.assert_allclose(forest.trend_coef_, [2, 1], atol=0.15)


def test_skewed_and_sparse_features_have_no_outliers(rng):
    skewed, rows = rng.lognormal(size=1000), np.arange(1000)
    for column in skewed, -skewed, skewed * (rows < 30), 1.0 * (rows < 2):
        np.testing.assert_array_equal(ridge._clip_outliers(column), column)


def test_group_identifier_is_not_fitted_twice(rng):
    groups = np.arange(40).repeat(20)
    X = pd.DataFrame({"x": rng.random(800), "patient": pd.Categorical(groups)})
    y = X["x"] + rng.normal(size=40)[groups]
    forest = LinearForestRegressor(50, trend_weight=1, random_state=0).fit(X, y, groups=groups)
    assert not forest._model.trend.linear_model.level_offsets.any()


def test_zero_weight_rows_have_no_effect_and_get_oob_predictions(fitted):
    (forest, X, y), (X_new, y_new) = fitted, make_data(50, seed=2)
    weights = np.repeat([0, 1], [50, len(X)])
    padded = clone(forest).fit(pd.concat([X_new, X]), np.append(y_new, y), weights)
    np.testing.assert_array_equal(padded.predict(X), forest.predict(X))
    np.testing.assert_array_equal(padded.oob_prediction_[:50], forest.predict(X_new))


def test_zero_weight_copy_in_a_group_gets_the_same_oob_results(fitted):
    forest, X, y = fitted
    X, groups = pd.concat([X, X]), np.tile(np.arange(len(X)) // 3, 2)
    forest = clone(forest).fit(X, np.tile(y, 2), np.repeat([1, 0], len(y)), groups)
    np.testing.assert_allclose(*np.split(forest.oob_prediction_, 2))
    np.testing.assert_allclose(*np.split(forest.oob_quantiles(X), 2))


def test_design_matrix_is_bounded(rng, monkeypatch):
    shapes, solve = [], ridge._cross_fit_ridge
    monkeypatch.setattr(ridge, "MAX_CELLS", 100_000)
    monkeypatch.setattr(
        ridge, "_cross_fit_ridge", lambda *a: shapes.append(a[0].shape) or solve(*a)
    )
    X = pd.DataFrame({"x": rng.random(10_000), "zip": pd.Categorical(np.arange(10_000) % 999)})
    forest = LinearForestRegressor(1, trend_weight=1).fit(X, 3 * X["x"])
    [(n_rows, n_columns)] = shapes
    assert n_columns == 1 + ridge.MAX_LEVELS
    assert n_rows <= 100_000 // n_columns + ridge.N_FOLDS
    assert forest.trend_coef_[0] == pytest.approx(3, rel=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0]], [2.0]),
        ([[0.1], [0.1], [0.1]], [1, 2, 3]),
        ([[1, np.nan], [2, np.nan], [3, np.nan]], [5, 5, 5]),
        ([["a"], ["b"], ["a"]], [1, 2, 3]),
        ([[1e-100, 1e300], [2e-100, 2e300], [4e-100, 0]], [1e99, 2e99, -1e99]),
    ],
    ids=["one_row", "constant_feature", "constant_target", "rare_levels", "extreme_scales"],
)
def test_degenerate_data_gives_predictions_in_range(X, y):
    predictions = LinearForestRegressor(5, trend_weight=1, random_state=0).fit(X, y).predict(X)
    assert np.all((min(y) <= predictions) & (predictions <= max(y)))


def test_quantiles_have_nominal_coverage():
    X, y = make_data(6000)
    X, y = X[y > 0], y[y > 0]
    forest = LinearForestRegressor(200, trend_weight=1, random_state=0).fit(X[:2000], y[:2000])
    for level, tolerance in (0.8, 0.03), (0.9, 0.03), (0.99, 0.01):
        ends = [(1 - level) / 2, (1 + level) / 2]
        quantiles = [forest.oob_quantiles(X[:2000], ends), forest.predict_quantiles(X[2000:], ends)]
        for bounds, target in zip(quantiles, np.split(y, [2000]), strict=True):
            is_covered = (bounds[:, 0] <= target) & (target <= bounds[:, 1])
            assert is_covered.mean() == pytest.approx(level, abs=tolerance)
            assert np.ptp(bounds, axis=1).mean() < y.std()


@pytest.mark.parametrize(
    ("feature", "grid"), [("area", [-500, 3, 90]), ("age", [0, np.nan]), ("town", ["c", "b"])]
)
def test_ice_curves_equal_predictions(fitted, feature, grid):
    forest, X, _ = fitted
    expected = np.column_stack([forest.predict(X.assign(**{feature: value})) for value in grid])
    np.testing.assert_allclose(rfcore.ice_curves(forest, X, feature, grid), expected, atol=1e-12)


def test_shap_values_add_up_and_include_the_trend(fitted):
    forest, X, y = fitted
    values, predictions = rfcore.shap_values(forest, X), forest.predict(X)
    assert np.any(predictions == 0)  # clipped
    total = values.sum(axis=1) + values.attrs["base_value"]
    np.testing.assert_allclose(total, predictions, atol=1e-9)
    assert values.attrs["base_value"] == pytest.approx(y.mean(), abs=0.1)
    assert np.polyfit(X["area"], values["area"], 1)[0] == pytest.approx(0.1, rel=0.1)
    assert values["noise"].abs().mean() < 0.05


@pytest.mark.parametrize("held_out", [False, True])
def test_feature_importance_includes_the_trend(fitted, held_out):
    forest, X, y = fitted
    X, y = make_data(600, seed=3) if held_out else (X, y)
    result = rfcore.feature_importance(forest, X, y, n_repeats=5, held_out=held_out)
    permuted = forest.predict(X.assign(area=np.roll(X["area"], 1)))
    assert result["importance"]["area"] == pytest.approx(compute_rmse(permuted, y) ** 2, rel=0.15)
    assert result["p_value"].drop("noise").max() < 1e-6
    assert abs(result["importance"]["noise"]) < 0.01


def test_feature_importance_ignores_noise_that_the_ridge_fits(rng, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([1e-6]))
    X = pd.DataFrame({"x": rng.random(2000), "zip": pd.Categorical(np.arange(2000) % 250)})
    y = 5 * X["x"] + rng.normal(size=2000)
    forest = LinearForestRegressor(50, trend_weight=1, random_state=0).fit(X, y)
    importance, std_error, _ = rfcore.feature_importance(forest, X, y).loc["zip"]
    assert abs(importance) < 3 * std_error < 0.2  # in-sample coefficients would give 0.25


def test_grid_search_equals_separate_fits(fitted):
    _, X, y = fitted
    forest = LinearForestRegressor(20, random_state=0)
    grid = {"trend_weight": [0, 0.5, "oob"], "min_samples_split": [6, 300]}
    for row in rfcore.grid_search(forest, X, y, grid).to_dict("records"):
        forest.set_params(**{name: row[name] for name in grid}).fit(X, y)
        assert row["oob_error"] == forest.oob_error_
        assert row["score"] == pytest.approx(forest.oob_error_)


def test_warm_start_equals_one_fit(fitted):
    expected, X, y = fitted
    forest = LinearForestRegressor(30, warm_start=True, random_state=0).fit(X, y)
    forest.set_params(n_estimators=100).fit(X, y)
    np.testing.assert_array_equal(forest.predict_quantiles(X), expected.predict_quantiles(X))
    np.testing.assert_array_equal(forest.oob_curve_, expected.oob_curve_)
    forest = LinearForestRegressor(
        5, trend_weight=1, max_features=2, min_samples_split=6, warm_start=True
    ).fit(X, y)
    with pytest.raises(ValueError, match="same data and parameters"):
        forest.set_params(n_estimators=10, trend_weight=0.5).fit(X, y)


def test_saved_model_gives_the_same_results(fitted, tmp_path):
    forest, X, _ = fitted
    rfcore.save(forest, tmp_path / "model.rfcore")
    loaded = rfcore.load(tmp_path / "model.rfcore")
    assert type(loaded) is LinearForestRegressor
    for method in "predict", "predict_quantiles", "oob_quantiles":
        np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(forest, method)(X))
    np.testing.assert_array_equal(loaded.oob_prediction_, forest.oob_prediction_)
    pd.testing.assert_frame_equal(
        rfcore.shap_values(loaded, X[:9]), rfcore.shap_values(forest, X[:9])
    )


def test_oob_permutation_importance_plot_says_that_it_shows_residuals(fitted):
    importance = rfcore.oob_permutation_importance(*fitted)
    assert "residuals" in rfcore.plot_importance(importance).get_xlabel()


def test_plot_tree_says_that_it_shows_residuals(fitted):
    assert "residuals" in rfcore.plot_tree(fitted[0]).get_title()
