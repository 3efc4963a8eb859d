"""Categorical features: no target leakage out of bag, and no loss of accuracy from noise."""

import numpy as np
import pandas as pd
import pytest

from rfcore import (
    RandomForestClassifier,
    RandomForestRegressor,
    oob_permutation_importance,
    tree_table,
)
from rfcore._input.targets import winsorize_target
from rfcore.study import datasets


@pytest.mark.parametrize("n_levels", [150, 300])
def test_in_bag_order_does_not_leak_random_target(rng, n_levels):
    X = pd.DataFrame({"id": pd.Categorical(np.arange(300) % n_levels), "x": rng.random(300)})
    y = rng.integers(0, 2, 300)
    forest = RandomForestClassifier(200, random_state=0).fit(X, y)
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.08)
    assert abs(oob_permutation_importance(forest, X, y)["importance"]["id"]) < 0.01
    assert forest.set_params(category_order="global").fit(X, y).oob_score_ > 0.65  # leakage


@pytest.mark.filterwarnings("ignore:Column")
def test_noise_column_leaves_ames_oob_and_test_error_unbiased(rng):
    errors = []
    for split in range(8):
        ames = datasets.load("ames", split)
        for n_levels in 1, 200, 1000:
            X, X_test = (
                table.assign(noise=pd.Categorical(rng.integers(0, n_levels, len(table))))
                for table in (ames.X, ames.X_test)
            )
            forest = RandomForestRegressor(150, random_state=split).fit(X, ames.y)
            errors.append(
                (n_levels, forest.oob_error_, ames.compute_test_error(forest.predict(X_test)))
            )
    means = pd.DataFrame(errors, columns=["levels", "oob", "test"]).groupby("levels").mean()
    np.testing.assert_allclose(means["oob"], means["test"], rtol=0.03)
    assert means["test"].max() <= 1.02 * means["test"][1]


@pytest.mark.parametrize(("n_levels", "rows_per_level"), [(4, 3), (100, 3)])
def test_pooling_preserves_signal_in_small_levels(rng, n_levels, rows_per_level):
    level = np.repeat(np.arange(n_levels), rows_per_level)
    X, y = pd.DataFrame({"x": pd.Categorical(level)}), rng.permutation(n_levels)[level]
    forest = RandomForestRegressor(100, min_samples_split=2, random_state=0).fit(X, y)
    assert forest.score(X, y) > 0.95
    assert forest.oob_score_ > 0.6


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize(
    ("n_repeated_ids", "rows_per_id", "exact_copies"),
    [(20, 2, True), (200, 2, True), (200, 2, False), (50, 5, False)],
)
def test_repeated_identifiers_do_not_raise_error_on_new_ones(
    rng, classify, n_repeated_ids, rows_per_id, exact_copies
):
    n_repeats = n_repeated_ids * (rows_per_id - 1)  # of 400 training rows; 2,000 test rows follow
    ids = np.r_[np.arange(n_repeats) % n_repeated_ids, np.arange(2400 - n_repeats)]
    estimator_class = RandomForestClassifier if classify else RandomForestRegressor
    squared_errors = []
    for seed in range(5):
        values = rng.normal(size=(2400, 5))[ids if exact_copies else slice(None)]
        y = values[:, :3].sum(axis=1) + 1.5 * rng.normal(size=2400)[ids]
        y = y > 0 if classify else y
        for column in np.zeros_like(ids), ids:
            X = pd.DataFrame(values).assign(id=pd.Categorical(column))
            forest = estimator_class(50, random_state=seed).fit(X[:400], y[:400])
            means = forest.predict_proba(X[400:])[:, 1] if classify else forest.predict(X[400:])
            squared_errors.append(np.mean((means - y[400:]) ** 2))
    constant_error, identifier_error = np.reshape(squared_errors, (-1, 2)).mean(axis=0) ** 0.5
    assert identifier_error <= 1.02 * constant_error


@pytest.mark.parametrize("grouped", [False, True])
def test_identifier_rule_counts_groups_and_ignores_missing_values(rng, grouped):
    """Each identifier has two units with one target, and most rows have no identifier."""
    units = np.arange(3000) // (3 if grouped else 1)
    ids = np.where(units < 400, units // 2, np.nan)
    X = pd.DataFrame({"id": pd.Categorical(ids)})
    y = np.where(units < 400, rng.normal(size=3000)[units // 2], 0)
    forest = RandomForestRegressor(20, min_samples_split=2, random_state=0)
    forest.fit(X, y, groups=units if grouped else None)
    assert np.ptp(forest.predict(X.dropna())) == 0


@pytest.mark.filterwarnings("ignore:Column")
def test_thousand_informative_levels_are_learned(rng):
    levels, effects = rng.integers(0, 1000, 8000), rng.normal(size=1000)
    X = pd.DataFrame({"level": pd.Categorical(levels), "noise": rng.random(8000)})
    y = effects[levels] + 0.5 * rng.normal(size=8000)  # the true effects have an R² of 0.8
    forest = RandomForestRegressor(50, random_state=0).fit(X[:5000], y[:5000])
    assert forest.score(X[5000:], y[5000:]) > 0.65


@pytest.mark.parametrize("n_levels", [65, 257, 70_000])
@pytest.mark.parametrize("order", ["in_bag", "global"])
def test_high_cardinality_category_fits_three_classes(rng, n_levels, order):
    level = np.repeat(np.arange(n_levels), 4)
    X = pd.DataFrame({"x": pd.Categorical(level), "flag": rng.choice(["u", "v"], len(level))})
    y = rng.integers(0, 3, n_levels)[level]
    assert (
        RandomForestClassifier(9, max_features=2, category_order=order, random_state=0)
        .fit(X, y)
        .score(X, y)
        > 0.99
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_unseen_level_predicts_mean_and_warns_once(sign):
    X = pd.DataFrame({"town": ["a", "b"] * 100})
    forest = RandomForestRegressor(random_state=0).fit(X, [sign, -sign] * 100)
    with pytest.warns(UserWarning, match=r"'town': 3 row\(s\)") as caught:
        predictions = forest.predict(pd.DataFrame({"town": ["new", "newer", "new", "a"]}))
    assert len(caught) == 1
    np.testing.assert_allclose(predictions, [0, 0, 0, sign], atol=0.15)


def test_global_order_sorts_levels_by_mean_target():
    X = pd.DataFrame({"x": list("abcabc")})
    forest = RandomForestRegressor(1, category_order="global").fit(X, [5, 9, 1, 5, 7, 2])
    assert forest.categories_ == {"x": ["c", "a", "b"]}


@pytest.mark.parametrize("order", ["in_bag", "global"])
def test_level_order_uses_sample_weights(order):
    """Unweighted, the mean of b is between those of a and c. Weighted, it is above that of c."""
    X = pd.DataFrame({"x": np.repeat(list("abbc"), [50, 40, 10, 50])})
    y = np.repeat([0, 0, 10, 3], [50, 40, 10, 50])
    weights = np.repeat([1, 0.01, 5, 1], [50, 40, 10, 50])
    stump = RandomForestRegressor(1, max_depth=1, bootstrap=False, category_order=order)
    assert tree_table(stump.fit(X, y, weights))["left_levels"][0] == ["a", "c"]


@pytest.mark.parametrize(
    "target", [[0] * 98 + [40, 900], [0, 1], [*range(30), *[1000] * 20], np.linspace(1, 2, 9) ** 4]
)
def test_clip_outliers_preserves_skewed_target(target):
    target = np.array(target, float)
    assert winsorize_target(target).tolist() == target.tolist()
