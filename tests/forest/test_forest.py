"""The estimators: scikit-learn's contract, parameters, targets and weights."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, inspection
from sklearn.compose import make_column_transformer
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import rfcore
from rfcore import RandomForestClassifier, RandomForestRegressor, tree_shapes
from rfcore.study import datasets

# A row of weight 2 is drawn or left out as one; two copies of it are drawn separately.
EXPECTED_FAILED_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "as in scikit-learn's forests"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [RandomForestRegressor(20), RandomForestClassifier(20), rfcore.LinearForestRegressor(20)],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_estimator_works_with_scikit_learn_tools(mixed):
    X, y, labels = mixed
    forest = RandomForestRegressor(30, random_state=0)
    assert cross_val_score(forest, X, y, cv=3).mean() > 0.7
    assert GridSearchCV(forest, {"max_depth": [1, 9]}, cv=2).fit(X, y).best_params_ == {
        "max_depth": 9
    }
    one_hot = make_column_transformer(
        (OneHotEncoder(), ["town"]), remainder="passthrough", sparse_threshold=1
    )
    assert make_pipeline(one_hot, RandomForestClassifier(30)).fit(X, labels).score(X, labels) > 0.9

    forest.fit(X, y)
    assert (
        inspection.permutation_importance(forest, X, y, n_repeats=1).importances_mean.argmax() == 0
    )
    curve = inspection.partial_dependence(forest, X, ["size"], grid_resolution=3).average[0]
    assert curve[0] < curve[1] < curve[2]
    assert pickle.loads(pickle.dumps(forest)).predict(X).tolist() == forest.predict(X).tolist()


def test_estimator_accepts_scikit_learn_parameters(mixed):
    X, y, labels = mixed
    for estimator_class, reference_class, target in (
        (RandomForestRegressor, ensemble.RandomForestRegressor, y),
        (RandomForestClassifier, ensemble.RandomForestClassifier, labels),
    ):
        assert (
            estimator_class(
                **reference_class(oob_score=True, n_jobs=-1, random_state=0).get_params()
            )
            .fit(X, target)
            .oob_score_
            > 0.7
        )
    forest = RandomForestRegressor(50, oob_score=mean_absolute_error).fit(X, y)
    assert forest.oob_score_ == mean_absolute_error(y, forest.oob_prediction_)


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("n_estimators", 0, "an integer"),
        ("n_estimators", 10**9, "1,000,000"),
        ("max_features", "auto", "'sqrt'"),
        ("max_features", 1.5, "fraction"),
        ("max_samples", 0.0, "fraction"),
        ("max_depth", 2.0, "an integer"),
        ("min_samples_split", 1, "at least 2"),
        ("bootstrap", "no", "True or False"),
        ("criterion", "squared_error", "'gini'"),
        ("splitter", "extra", "'random'"),
        ("class_weight", "equal", "'balanced'"),
        ("ccp_alpha", 0.1, "use min_samples_leaf"),
        ("n_jobs", 0, "nonzero"),
    ],
)
def test_invalid_parameter_error_names_allowed_values(name, value, allowed):
    with pytest.raises(ValueError, match=f"{name} must be .*{allowed}"):
        RandomForestClassifier(**{name: value}).fit([[0], [1]], [0, 1])


def test_max_samples_integer_one_raises_value_error():
    with pytest.raises(ValueError, match=r"write 1\.0"):
        RandomForestRegressor(max_samples=1).fit([[0], [1]], [0, 1])


def test_pipeline_argument_raises_type_error(mixed, tmp_path):
    X, y, _ = mixed
    pipeline = make_pipeline(RandomForestRegressor(2)).fit(X, y)
    for function, *arguments in (
        (rfcore.save, tmp_path / "forest"),
        (rfcore.summary,),
        (rfcore.partial_dependence, X, "size"),
        (rfcore.oob_permutation_importance, X, y),
        (rfcore.grid_search, X, y, {"max_depth": [1]}),
    ):
        with pytest.raises(TypeError, match=r"pipeline\[-1\]"):
            function(pipeline, *arguments)


def test_fingerprint_detects_one_changed_cell(rng):
    X, y = rng.random((20_000, 30)), rng.random(20_000)
    forest = RandomForestRegressor(1, max_depth=1, warm_start=True).fit(X, y)
    X[12_347, 7] += 1
    for action in forest.fit, partial(rfcore.oob_permutation_importance, forest):
        with pytest.raises(ValueError, match=r"must match|same data"):
            action(X, y)


def test_warm_start_equals_single_fit(mixed):
    X, _, y = mixed
    single_fit = RandomForestClassifier(30, random_state=0).fit(X, y)
    warm_started = RandomForestClassifier(7, random_state=0, warm_start=True).fit(X, y)
    warm_started.set_params(n_estimators=30).fit(X, y).fit(X, y)
    for name in "oob_curve_", "oob_decision_function_", "feature_importances_":
        np.testing.assert_array_equal(getattr(warm_started, name), getattr(single_fit, name))
    with pytest.raises(ValueError, match="same data and parameters"):
        warm_started.fit(X[::-1], y[::-1])
    with pytest.raises(ValueError, match="at least the 30 trees"):
        warm_started.set_params(n_estimators=5).fit(X, y)
    np.testing.assert_array_equal(warm_started.predict_trees(X), single_fit.predict_trees(X))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9), (1e12, 0)])
def test_predictions_are_equivariant_to_affine_target(mixed, scale, shift):
    X, y, _ = mixed
    forest = RandomForestRegressor(20, random_state=0)
    baseline = forest.fit(X, y).predict(X)
    np.testing.assert_allclose(
        (forest.fit(X, y * scale + shift).predict(X) - shift) / scale, baseline, atol=1e-5
    )


@pytest.mark.parametrize(
    ("estimator_class", "X", "y"),
    [
        (RandomForestRegressor, np.arange(20.0)[:, None], [0.1] * 20),
        (RandomForestClassifier, np.arange(20.0)[:, None], ["a"] * 20),
        (RandomForestRegressor, [[1, "a"]], [5]),
        (RandomForestRegressor, [[1, "a", None]] * 20, np.arange(20)),
    ],
)
def test_constant_data_gives_single_leaf(estimator_class, X, y):
    forest = estimator_class(5, random_state=0).fit(X, y)
    assert set(tree_shapes(forest)["leaves"]) == {1}
    assert not forest.feature_importances_.any()
    assert min(y) <= forest.predict(X)[0] <= max(y)


def test_predict_proba_columns_follow_sorted_classes():
    y = np.repeat([30, 10, 20], [50, 49, 1])
    forest = RandomForestClassifier(50, random_state=0).fit(y[:, None], y)
    fractions = forest.predict_proba([[10], [20], [30]])
    assert forest.classes_.tolist() == [10, 20, 30]
    assert fractions.argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_allclose(fractions.sum(axis=1), 1)


def test_predict_breaks_ties_by_first_class():
    forest = RandomForestClassifier(4, bootstrap=False).fit([[0], [0]], ["b", "a"])
    assert forest.predict_proba([[0]]).tolist() == [[0.5, 0.5]]
    assert forest.predict([[0]]) == "a"


def test_never_oob_rows_have_nan_predictions(mixed):
    X, y, labels = mixed
    for forest, target in (RandomForestRegressor(3), y), (RandomForestClassifier(3), labels):
        with pytest.warns(UserWarning, match=r"\d+ row\(s\) were never out of bag"):
            forest.set_params(oob_score=True).fit(X, target)
        is_never_oob = forest.inbag_counts().all(axis=1)
        assert pd.isna(forest.oob_prediction_).tolist() == is_never_oob.tolist()
        assert forest.n_never_oob_ == is_never_oob.sum()
        assert np.isfinite(forest.oob_score_)
        forest.set_params(oob_score=False, bootstrap=False).fit(X, target)
        assert pd.isna([*forest.oob_prediction_, forest.oob_score_, forest.oob_error_]).all()


@pytest.mark.parametrize(
    ("estimator_class", "y", "message"),
    [
        (RandomForestRegressor, [1, np.nan, 2], "missing"),
        (RandomForestRegressor, [1, np.inf, 2], "infinite"),
        (RandomForestRegressor, ["a", "b", "a"], "RandomForestClassifier"),
        (RandomForestRegressor, [1, 2], "3 rows, but y has 2"),
        (RandomForestClassifier, ["a", np.nan, "b"], "missing"),
        (RandomForestClassifier, pd.array([True, None, False]), "missing"),
        (RandomForestClassifier, [0.5, 1, 2], "RandomForestRegressor"),
    ],
)
def test_invalid_target_raises_value_error(estimator_class, y, message):
    with pytest.raises(ValueError, match=message):
        estimator_class().fit([[0], [1], [2]], y)


def test_classifier_rejects_continuous_integer_target():
    ames = datasets.load("ames")
    with pytest.raises(ValueError, match="RandomForestRegressor"):
        RandomForestClassifier().fit(ames.X, ames.y)


def test_equal_weights_and_zero_weight_rows_have_no_effect(mixed):
    X, y, _ = mixed
    forest = RandomForestRegressor(20, random_state=0)
    baseline = forest.fit(X[:200], y[:200]).predict(X)
    assert forest.fit(X[:200], y[:200], np.full(200, 0.1)).predict(X).tolist() == baseline.tolist()
    modified = X.assign(town=X["town"].where(X.index < 200, "aa"))
    assert (
        forest.fit(modified, y + 99 * (X.index >= 200), X.index < 200).predict(X).tolist()
        == baseline.tolist()
    )


def test_extreme_weight_does_not_mask_other_rows(mixed):
    X, y, _ = mixed
    forest = RandomForestRegressor(100, random_state=0).fit(X, y, np.r_[1e15, np.ones(299)])
    assert np.isfinite(forest.oob_score_)
    assert np.corrcoef(forest.oob_prediction_, y)[0, 1] > 0.85


@pytest.mark.parametrize("weights", [[1, -1, 1], [0, 0, 0], [1, np.nan, 1], [1, 1]])
def test_invalid_sample_weight_raises_value_error(weights):
    with pytest.raises(ValueError, match="weight"):
        RandomForestRegressor().fit([[0], [1], [2]], [0, 1, 2], weights)


def test_min_weight_fraction_leaf_bounds_leaf_weight(mixed, rng):
    weights = rng.lognormal(size=300)
    forest = RandomForestRegressor(
        1, bootstrap=False, min_weight_fraction_leaf=0.05, random_state=0
    )
    leaves = forest.fit(*mixed[:2], weights).apply(mixed[0])[:, 0]
    assert 0.05 <= pd.Series(weights).groupby(leaves).sum().min() / weights.sum() < 0.06


def test_balanced_class_weight_equalizes_class_totals():
    forest = RandomForestClassifier(2, bootstrap=False, class_weight="balanced")
    forest.fit(np.zeros((10, 1)), [0] * 9 + [1])
    np.testing.assert_allclose(forest.predict_proba([[0]]), 0.5)


@pytest.mark.parametrize("constants", [0, 1, 10])
def test_accuracy_with_few_features_matches_scikit_learn(rng, constants):
    X = np.column_stack([rng.integers(0, 2, 60), rng.integers(0, 3, 60)])
    y = 4 * X[:, 0] + 6 * X[:, 1] + rng.normal(size=60)
    theirs = ensemble.RandomForestRegressor(
        300, max_features=1, min_samples_split=6, oob_score=True, random_state=0
    )
    actual = RandomForestRegressor(300, random_state=0).fit(np.c_[X, np.ones((60, constants))], y)
    assert actual.oob_score_ > theirs.fit(X, y).oob_score_ - 0.01


def test_max_samples_above_one_oversamples(mixed):
    forest = RandomForestRegressor(3, max_samples=1.5).fit(*mixed[:2])
    assert forest.inbag_counts().sum(axis=0).tolist() == [450] * 3
    for parameters in {"bootstrap": False}, {"max_samples": 1e9}, {"max_samples": np.inf}:
        with pytest.raises(ValueError, match="max_samples must"):
            RandomForestRegressor(3, **{"max_samples": 1.5} | parameters).fit(*mixed[:2])
