"""The pilot's selection of max_features and min_samples_split."""

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.base import clone
from sklearn.metrics import recall_score

from rfcore import RandomForestClassifier, RandomForestRegressor, summary
from rfcore._ensemble import pilot
from rfcore._ensemble.grow import grow_candidates
from rfcore._input.parameters import ForestParameters
from rfcore._input.training import prepare_training_data
from rfcore._parallel.workers import create_thread_pool


def get_selection(forest):
    return forest.max_features_, forest.min_samples_split_


def test_pilot_selects_high_mtry_and_small_nodes_for_sparse_signal(rng):
    X = rng.random((2000, 30))
    y = np.sin(9 * X[:, 0]) * X[:, 1]
    forest = RandomForestRegressor(100, random_state=0).fit(X, y)
    textbook = clone(forest).set_params(max_features="third", min_samples_split=6).fit(X, y)
    assert forest.max_features_ >= 20
    assert forest.min_samples_split_ <= 6
    assert forest.oob_error_ < 0.8 * textbook.oob_error_
    assert f"max_features={forest.max_features_}" in summary(forest).squeeze()["Chosen out of bag"]


@pytest.mark.parametrize("max_pilot_rows", [30_000, 1000])
@pytest.mark.parametrize("grouped", [False, True])
def test_pilot_selects_large_nodes_for_noisy_labels(rng, monkeypatch, max_pilot_rows, grouped):
    monkeypatch.setattr(pilot, "MAX_ROWS", max_pilot_rows)
    X = pd.DataFrame(rng.random((6000, 3))).assign(town=rng.choice(list("abc"), 6000))
    probability, groups = 0.3 + 0.4 * X[0], rng.integers(0, 500, 6000) if grouped else None
    y, weights = rng.random(6000) < probability, np.arange(6000) % 9 > 0
    forest = RandomForestClassifier(50, random_state=0).fit(X, y, weights, groups)
    assert forest.min_samples_split_ >= 48
    assert np.abs(forest.oob_decision_function_[:, 1] - probability).mean() < 0.06


def test_pilot_loss_equals_mean_product_of_pairwise_tree_errors(mixed):
    X, y, labels = mixed
    for estimator_class, target in (RandomForestRegressor, y), (RandomForestClassifier, labels):
        forest = estimator_class(8, max_features=2, min_samples_split=20, random_state=0).fit(
            X, target
        )
        parameters, classify = (
            ForestParameters(**forest.get_params()),
            estimator_class is RandomForestClassifier,
        )
        table = prepare_training_data(X, target, None, None, parameters, classify).table
        seed = forest._model.seed
        [(_, oob)] = grow_candidates(
            create_thread_pool(table, 1), table, seed, [parameters], tree_losses=True
        )
        truth = target[:, None] == forest.classes_ if classify else target[:, None]
        errors = np.atleast_3d(forest.predict_trees(X)) - truth[:, None]
        expected = reference.estimate_infinite_forest_loss(errors, forest.inbag_counts())
        assert np.nanmean(pilot.estimate_infinite_forest_losses(oob)) == pytest.approx(expected)


def test_pilot_is_independent_of_tree_and_thread_count(mixed):
    X, y, _ = mixed
    for seed in range(4):
        forests = [
            RandomForestRegressor(trees, n_jobs=n_jobs, random_state=seed).fit(X, y)
            for trees, n_jobs in [(1, 1), (40, 3)]
        ]
        assert get_selection(forests[0]) == get_selection(forests[1])
        mtry, node_size = get_selection(forests[1])
        given = clone(forests[1]).set_params(max_features=mtry, min_samples_split=node_size)
        assert given.fit(X, y).predict(X).tolist() == forests[1].predict(X).tolist()


def test_pilot_selects_only_oob_parameters(rng):
    X, y = rng.random((1000, 9)), rng.normal(size=1000)
    forest = RandomForestRegressor(2, max_features=7, random_state=0).fit(X, y)
    assert forest.max_features_ == 7
    assert forest.min_samples_split_ > 50
    assert RandomForestRegressor(2, min_samples_split=5).fit(X, y).min_samples_split_ == 5


def test_insufficient_data_uses_textbook_parameters(rng):
    X, y = rng.random((300, 9)), rng.integers(0, 2, 300)
    for estimator_class, textbook in (
        (RandomForestRegressor, (3, 6)),
        (RandomForestClassifier, (3, 2)),
    ):
        for forest in (
            estimator_class(2).fit(X[:15], y[:15]),
            estimator_class(2, bootstrap=False).fit(X, y),
            estimator_class(2, max_samples=30_000).fit(X, y),
            estimator_class(2).fit(X, y, groups=np.arange(300) % 3),
            estimator_class(2).fit(X, 0 * y),
        ):
            assert get_selection(forest) == textbook
            assert summary(forest).squeeze()["Chosen out of bag"] == "nothing"


def test_pilot_does_not_bias_oob_error_on_noise(rng):
    ratios = []
    for seed in range(20):
        X, y = rng.random((2200, 10)), rng.normal(size=2200)
        y[:200], y[200:] = (part / part.std() for part in (y[:200], y[200:]))
        forest = RandomForestRegressor(100, random_state=seed).fit(X[:200], y[:200])
        ratios.append(forest.oob_error_ / np.mean((forest.predict(X[200:]) - y[200:]) ** 2) ** 0.5)
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balanced_class_weight_raises_rare_class_recall(rng, class_weight):
    X = rng.normal(size=(8000, 6))
    y = rng.random(8000) < 1 / (1 + np.exp(4 - 1.5 * X[:, 0] - X[:, 1]))
    baseline, balanced = (
        recall_score(y[4000:], forest.fit(X[:4000], y[:4000]).predict(X[4000:]))
        for forest in (
            RandomForestClassifier(100, random_state=0),
            RandomForestClassifier(100, class_weight=class_weight, random_state=0),
        )
    )
    assert balanced > baseline + 0.3


# Even winsorized, outliers in 2% of the rows add noise, which favors larger nodes.
@pytest.mark.parametrize(("outlier_rows", "largest_node"), [(1, 24), (10, 24), (40, 96)])
def test_target_outliers_do_not_affect_level_order_or_pilot(rng, outlier_rows, largest_node):
    shop = rng.integers(0, 200, 4000)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "x": rng.random(4000), "z": rng.random(4000)})
    y = rng.normal(100, 30, 200)[shop] + rng.normal(0, 3, 4000)
    corrupted = np.where(np.arange(2000) < outlier_rows, 100, 1) * y[:2000]
    forest = RandomForestRegressor(100, random_state=0).fit(X[:2000], corrupted)
    # The noise alone gives a median error of 2, and ignoring the shops gives 20.
    assert np.median(np.abs(forest.predict(X[2000:]) - y[2000:])) < 4
    assert forest.min_samples_split_ <= largest_node
