"""Shapley values, against their definition and against the shap package."""

from pathlib import Path

import fixture_table
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

import rfcore
from benchmarks import explaining
from rfcore import RandomForestClassifier, RandomForestRegressor, shap_values


def build_reference_nodes(forest, index, X, outcome, weights):
    """A tree's nodes, with their training weight and mean outcome worked out from the rows."""
    table, weights = rfcore.tree_table(forest, index), weights * forest.inbag_counts()[:, index]
    table["node"] = table.index
    nodes = {
        node["node"]: node
        | {"cover": weights[rows].sum(), "value": np.average(outcome[rows], weights=weights[rows])}
        for node, rows in reference.iterate_nodes(table, X)
    }
    return nodes


@given(
    seed=st.integers(0, 999),
    n_classes=st.sampled_from([0, 2, 3]),
    weighted=st.booleans(),
    n_rows=st.sampled_from([1, 8, 40]),
)
def test_shap_values_match_definition(seed, n_classes, weighted, n_rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice([0, 1, 2, 3, np.nan], (n_rows, 3)), columns=list("abc"))
    X["town"] = rng.choice(["u", "v", "w", None], n_rows)
    y = rng.integers(0, n_classes, n_rows) if n_classes else rng.normal(size=n_rows)
    weights = rng.lognormal(size=n_rows) if weighted else np.ones(n_rows)
    estimator_class = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = estimator_class(2, max_features=2, min_samples_split=3, random_state=seed).fit(
        X, y, weights
    )
    values = shap_values(forest, X[:3], y[0] if n_classes else None)

    trees = [
        build_reference_nodes(forest, i, X, y == y[0] if n_classes else y, weights)
        for i in range(2)
    ]
    for i in range(len(values)):
        row = {name: X[name].to_numpy()[i : i + 1] for name in X}
        expected = np.mean(
            [reference.compute_shapley_values(nodes, row) for nodes in trees], axis=0
        )
        np.testing.assert_allclose(values.iloc[i], expected, atol=1e-12)
    assert values.attrs["base_value"] == pytest.approx(np.mean([t[0]["value"] for t in trees]))


def test_shap_values_are_additive_for_any_batch_and_thread_count(mixed, monkeypatch):
    monkeypatch.setattr("rfcore.shapley.SPLITS_PER_TASK", 500)
    monkeypatch.setattr("rfcore.shapley.ROWS_PER_TASK", 128)
    X, y, _ = mixed
    X = X.set_axis(X.index * 7)
    forest = RandomForestRegressor(20, n_jobs=3, random_state=0).fit(X, y + 1e6)
    values = shap_values(forest, X)
    assert values.index.equals(X.index)
    np.testing.assert_allclose(
        values.sum(axis=1) + values.attrs["base_value"], forest.predict(X), rtol=1e-13
    )
    assert values.equals(shap_values(forest.set_params(n_jobs=1), X))
    assert values[100:101].equals(shap_values(forest, X[100:101]))


def test_shap_values_are_additive_on_deep_paths():
    """Each split peels off one row, and a row of ones fails every one of them."""
    X, y = np.eye(300), 1.01 ** np.arange(300)
    forest = RandomForestRegressor(1, max_features=None, min_samples_split=2, bootstrap=False)
    assert rfcore.tree_shapes(forest.fit(X, y))["depth"][0] > 250
    rows = np.vstack([np.ones(300), np.zeros(300), np.arange(300) % 2])
    values = shap_values(forest, rows)
    np.testing.assert_allclose(values.sum(axis=1) + y.mean(), forest.predict(rows), rtol=1e-11)


def test_shap_values_recover_known_effect(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 3)), columns=["strong", "weak", "noise"])
    y = 5 * X["strong"] - X["weak"] + 0.1 * rng.normal(size=3000)
    values = shap_values(RandomForestRegressor(40, random_state=0).fit(X, y), X[:200])
    assert np.abs(values - X[:200] * [5, -1, 0]).mean().max() < 0.1


def test_shap_values_invalid_input_raises_value_error(mixed):
    X, _, labels = mixed
    with pytest.raises(ValueError, match="target_class must be one of"):
        shap_values(RandomForestClassifier(2).fit(X, labels), X)
    old = rfcore.load(Path(__file__).parents[1] / "fixtures/version-1-weighted.rfcore")
    with pytest.raises(ValueError, match="Refit"):
        shap_values(old, fixture_table.X)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_shap_values_match_shap_package(rng, weighted):
    X = rng.integers(0, 50, (1500, 25)) * 1.0  # shap compares in single precision
    y = X[:, :9].sum(axis=1) + X[:, 0] * X[:, 1] / 9 + rng.normal(size=1500)
    X[rng.random(X.shape) < 0.05] = np.nan
    forest = RandomForestRegressor(5, min_samples_split=2, random_state=0)
    explainer = explaining.create_shap_explainer(
        forest.fit(X, y, rng.lognormal(size=1500) ** weighted)
    )
    actual = shap_values(forest, X[:70])
    np.testing.assert_allclose(actual, explainer.shap_values(X[:70]), atol=1e-7)
    assert actual.attrs["base_value"] == pytest.approx(np.ravel(explainer.expected_value)[0])

    import shap  # the two lines of the manual

    rows = pd.DataFrame(X[:70])
    base = np.full(len(actual), actual.attrs["base_value"])
    explanation = shap.Explanation(
        actual.to_numpy(), base, rows.to_numpy(), feature_names=list(map(str, actual))
    )
    assert shap.plots.waterfall(explanation[0], show=False).get_yticklabels()
