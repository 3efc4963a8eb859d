"""Prediction and out-of-bag results, against a reference traversal of `tree_table`."""

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.metrics import r2_score

from rfcore import RandomForestClassifier, RandomForestRegressor, tree_table
from rfcore._ensemble import tree_arrays


@pytest.mark.parametrize("order", ["in_bag", "global"])
@pytest.mark.parametrize("splitter", ["best", "random", "conditional"])
def test_apply_and_predict_trees_match_tree_table(mixed, order, splitter):
    X, y, _ = mixed
    forest = RandomForestRegressor(3, category_order=order, splitter=splitter, random_state=0)
    forest.fit(X[:200], y[:200])
    for i, counts in enumerate(forest.inbag_counts().T):
        table = tree_table(forest, i)
        assert forest.apply(X)[:, i].tolist() == reference.traverse(table, X, "leaf").tolist()
        assert (
            forest.predict_trees(X)[:, i].tolist()
            == reference.traverse(table, X, "prediction").tolist()
        )
        for node, row_indices in reference.iterate_nodes(table, X[:200]):
            assert node["size"] == counts[row_indices].sum()
    np.testing.assert_allclose(forest.predict(X), forest.predict_trees(X).mean(axis=1))


def test_predictions_are_independent_of_batch_size(mixed, rng):
    X, y, classes = mixed
    regressor = RandomForestRegressor(20, random_state=0, n_jobs=2).fit(X, y)
    classifier = RandomForestClassifier(20, random_state=0, n_jobs=2).fit(X, classes)
    row_indices = rng.integers(len(X), size=70_001)  # enough to be sorted into several blocks
    for method in (
        regressor.predict,
        regressor.predict_quantiles,
        regressor.apply,
        classifier.predict_proba,
    ):
        np.testing.assert_array_equal(method(X.iloc[row_indices]), method(X)[row_indices])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_trees", [3, 40])  # with many trees, threads get their rows sorted
def test_binary_predict_proba_matches_leaves_in_any_memory_order(rng, order, n_trees):
    X = np.asarray(
        np.where(rng.random((20_000, 4)) < 0.1, np.nan, rng.random((20_000, 4))), order=order
    )
    y = np.nan_to_num(X[:200, 0]) + rng.normal(0, 0.2, 200) > 0.5
    forest = RandomForestClassifier(n_trees, min_samples_split=20, random_state=0, n_jobs=2)
    forest.fit(X[:200], y)
    fractions = []
    for table in (tree_table(forest, i) for i in range(n_trees)):
        table["true"] = np.where(table["prediction"] == 1, table["share"], 1 - table["share"])
        fractions.append(reference.traverse(table, pd.DataFrame(X), "true").astype(float))
    expected = np.mean(fractions, axis=0)
    np.testing.assert_allclose(forest.predict_proba(X), np.c_[1 - expected, expected], atol=1e-12)


def test_trees_exceeding_reserved_capacity_are_preserved(mixed, monkeypatch):
    X, y, _ = mixed
    forest = RandomForestRegressor(64, random_state=0, n_jobs=16)  # one tree per batch
    expected = forest.fit(X, y).predict_trees(X)
    monkeypatch.setattr(tree_arrays, "MAX_RESERVED_RECORDS", 1)
    np.testing.assert_array_equal(forest.fit(X, y).predict_trees(X), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_regression_oob_results_match_reference(mixed, rng, weighted):
    X, y, _ = mixed
    weights = rng.integers(0, 4, len(X)) if weighted else np.ones(len(X))
    forest = RandomForestRegressor(12, random_state=0).fit(X, y, weights)
    per_tree, counts = forest.predict_trees(X), forest.inbag_counts()
    for n_trees in range(1, 13):
        means = reference.compute_oob_means(per_tree[:, :n_trees], counts[:, :n_trees])
        has_oob = ~np.isnan(means)
        error = np.average((means - y)[has_oob] ** 2, weights=weights[has_oob]) ** 0.5
        assert forest.oob_curve_[n_trees - 1] == pytest.approx(error)
    np.testing.assert_allclose(forest.oob_prediction_, means)
    assert forest.oob_score_ == pytest.approx(
        r2_score(y[has_oob], means[has_oob], sample_weight=weights[has_oob])
    )


@pytest.mark.parametrize("min_leaf", [1, 5])
def test_classification_oob_results_match_reference(mixed, min_leaf):
    X, _, y = mixed
    weights = np.where(y == "low", 3, 1)
    forest = RandomForestClassifier(
        12, min_samples_leaf=min_leaf, class_weight={"low": 3}, random_state=0
    )
    per_tree, counts = forest.fit(X, y).predict_trees(X), forest.inbag_counts()
    for n_trees in range(1, 13):
        fractions = reference.compute_oob_means(per_tree[:, :n_trees], counts[:, :n_trees])
        has_oob = ~np.isnan(fractions[:, 0])
        is_error = forest.classes_[fractions.argmax(axis=1)] != y
        assert forest.oob_curve_[n_trees - 1] == pytest.approx(
            np.average(is_error[has_oob], weights=weights[has_oob])
        )
    np.testing.assert_allclose(forest.oob_decision_function_, fractions)
    assert (forest.oob_prediction_[has_oob] != y[has_oob]).tolist() == is_error[has_oob].tolist()


@pytest.mark.parametrize(
    ("bootstrap", "max_samples", "size", "oob_fraction"),
    [
        (True, None, 300, np.exp(-1)),
        (True, 0.5, 150, np.exp(-0.5)),
        (False, 0.8, 240, 0.2),
        (False, 7, 7, 293 / 300),
    ],
)
def test_samples_have_requested_size_and_are_uniform(
    mixed, bootstrap, max_samples, size, oob_fraction
):
    forest = RandomForestRegressor(
        max_depth=1, bootstrap=bootstrap, max_samples=max_samples, random_state=0
    )
    counts = forest.fit(*mixed[:2]).inbag_counts()
    assert set(counts.sum(axis=0)) == {size}
    assert (counts.max() > 1) == bootstrap
    assert np.mean(counts == 0) == pytest.approx(oob_fraction, abs=0.005)
    assert np.mean(counts == 0, axis=1).std() == pytest.approx(
        (oob_fraction * (1 - oob_fraction) / 500) ** 0.5, rel=0.15
    )


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("row_count", [1, 3])
def test_few_rows_get_the_predictions_of_the_whole_table(mixed, classify, row_count):
    X, y, labels = mixed
    forest = (RandomForestClassifier if classify else RandomForestRegressor)(9, random_state=0)
    forest.fit(X, labels if classify else y)
    predict = forest.predict_proba if classify else forest.predict
    parts = [predict(X[i : i + row_count]) for i in range(0, 90, row_count)]
    np.testing.assert_array_equal(np.concatenate(parts), predict(X)[:90])
