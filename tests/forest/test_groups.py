"""With groups, all OOB results estimate performance on new groups."""

import numpy as np
import pandas as pd
import pytest
import reference
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import rfcore
from rfcore import RandomForestClassifier, RandomForestRegressor


@pytest.fixture
def visits(rng):
    """Dose has an effect. Height and clinic only identify the patient."""
    patient = np.repeat(np.arange(150), rng.integers(6, 16, 150))
    X = pd.DataFrame(
        {
            "dose": rng.normal(size=len(patient)),
            "height": rng.normal(size=150)[patient],
            "clinic": pd.Categorical(rng.integers(0, 100, 150)[patient]),
        }
    )
    y = X["dose"] + 1.5 * rng.normal(size=150)[patient] + 0.3 * rng.normal(size=len(patient))
    return X, y.to_numpy(), patient


@given(
    sizes=st.lists(st.sampled_from([1, 2, 5, 150]), min_size=2, max_size=12),
    bootstrap=st.booleans(),
    share=st.sampled_from([0.5, 1.0]),
    weighted=st.booleans(),
)
def test_bootstrap_samples_whole_groups(sizes, bootstrap, share, weighted):
    rng = np.random.default_rng(sum(sizes))
    groups = rng.permutation(np.repeat([f"g{i}" for i in range(len(sizes))], sizes))
    X = pd.DataFrame({"x": rng.random(len(groups)), "t": rng.choice(list("abc"), len(groups))})
    y, weights = rng.normal(size=len(X)), rng.uniform(1, 2, len(X)) if weighted else None
    forest = RandomForestRegressor(6, bootstrap=bootstrap, max_samples=share, random_state=0)
    counts = forest.fit(X, y, weights, groups).inbag_counts()
    by_group = pd.DataFrame(counts).groupby(groups)
    assert by_group.min().equals(by_group.max())
    assert set(by_group.min().sum()) == {int(share * len(sizes))}
    for node, rows in reference.iterate_nodes(rfcore.tree_table(forest), X):
        assert node["size"] == counts[rows, 0].sum()
    expected = reference.compute_oob_means(forest.predict_trees(X), counts)
    np.testing.assert_allclose(forest.oob_prediction_, expected)


def test_grouped_oob_error_matches_group_cross_validation(visits):
    X, y, patient = visits
    forest = RandomForestRegressor(150, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = sklearn.clone(forest).set_fit_request(groups=True)
        held_out = cross_val_predict(routed, X, y, cv=GroupKFold(10), params={"groups": patient})
    error = np.mean((held_out - y) ** 2) ** 0.5
    assert forest.fit(X, y, groups=patient).oob_error_ == pytest.approx(error, rel=0.04)
    assert forest.fit(X, y).oob_error_ < 0.6 * error


def test_importance_search_and_quantiles_respect_groups(visits):
    X, y, patient = visits
    forest = RandomForestRegressor(200, random_state=0).fit(X, y, groups=patient)
    importance = rfcore.oob_permutation_importance(forest, X, y)["importance"]
    assert importance["dose"] > 4 * importance.drop("dose").abs().max()
    results = rfcore.grid_search(forest, X, y, {"min_samples_leaf": [1]}, groups=patient)
    assert results["oob_error"][0] == forest.oob_error_
    low, high = forest.predict_quantiles(X.assign(height=X["height"] + 0.03), [0.1, 0.9]).T
    assert np.mean(high - low) > 2 * 1.28 * 1.3  # a new patient's own level is unknown


def test_levels_in_few_groups_are_pooled(rng):
    patient = np.repeat(np.arange(200), 30)
    X = pd.DataFrame({"clinic": pd.Categorical(patient // 2)})
    y = rng.normal(size=200)[patient] + 0.1 * rng.normal(size=len(patient))
    forest = RandomForestRegressor(20, min_samples_split=2, random_state=0)
    assert rfcore.tree_shapes(forest.fit(X, y))["leaves"].median() > 90
    assert rfcore.tree_shapes(forest.fit(X, y, groups=patient))["leaves"].median() == 1


def test_informative_level_within_large_groups_is_kept(rng):
    site, item = rng.integers(0, 8, 4000), rng.integers(0, 50, 4000)
    y = rng.normal(size=50)[item] + rng.normal(size=4000)
    forest = RandomForestRegressor(50, random_state=0)
    assert (
        forest.fit(pd.DataFrame({"item": pd.Categorical(item)}), y, groups=site).oob_score_ > 0.35
    )


def test_singleton_groups_equal_no_groups(mixed):
    X, _, y = mixed
    forest = RandomForestClassifier(10, random_state=0)
    baseline = forest.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(forest.fit(X, y, groups=-np.arange(300)).predict_proba(X), baseline)


def test_zero_weight_row_is_oob_only_with_its_group(visits):
    X, y, patient = visits
    X, weights = X[["dose", "height"]], (np.arange(len(y)) % 4 > 0) & (patient > 0)
    forest = RandomForestRegressor(30, random_state=0).fit(X, y, weights, patient)
    counts = pd.DataFrame(forest.inbag_counts()).groupby(patient).transform("max").to_numpy()
    expected = reference.compute_oob_means(forest.predict_trees(X), counts)
    np.testing.assert_allclose(forest.oob_prediction_, expected)


def test_groups_work_with_pipeline_and_save(visits, tmp_path):
    X, y, patient = visits
    pipeline = make_pipeline("passthrough", RandomForestRegressor(10, random_state=0))
    pipeline.fit(X, y, randomforestregressor__groups=patient)
    rfcore.save(pipeline[-1], tmp_path / "forest")
    loaded = rfcore.load(tmp_path / "forest").set_params(warm_start=True, n_estimators=20)
    with pytest.raises(ValueError, match="same data and parameters"):
        loaded.fit(X, y)
    whole = RandomForestRegressor(20, random_state=0).fit(X, y, groups=patient)
    assert loaded.fit(X, y, groups=patient).oob_curve_.tolist() == whole.oob_curve_.tolist()
    assert rfcore.summary(loaded).squeeze()["Groups"] == "150"


@pytest.mark.parametrize(
    ("groups", "settings", "message"),
    [
        ([1, 2], {}, r"expected \(3,\)"),
        (["a", None, "b"], {}, "missing in 1 row"),
        ([7, 7, 7], {}, "one group"),
        ([1, 1, 2], {"max_samples": 3}, "at most the 2 groups; got 3"),
    ],
)
def test_invalid_groups_raise_value_error(groups, settings, message):
    with pytest.raises(ValueError, match=message):
        RandomForestRegressor(**settings).fit([[0], [1], [2]], [0, 1, 2], groups=groups)


def test_metadata_routing_passes_groups_by_default(rng):
    X, groups = rng.random((60, 2)), np.arange(60) // 5
    search = GridSearchCV(RandomForestRegressor(3), {"max_depth": [1, 2]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, X[:, 0], groups=groups)
    assert rfcore.summary(search.best_estimator_).squeeze()["Groups"] == "12"
