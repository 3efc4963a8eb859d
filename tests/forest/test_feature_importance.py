"""Whole-forest permutation importance: its values, power and false positive rate."""

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.metrics import mean_squared_error, roc_auc_score

from rfcore import RandomForestClassifier, RandomForestRegressor, feature_importance
from rfcore._ensemble import permutation
from rfcore.importance._correlates import add_correlates

MAX_FALSE_POSITIVE_RATE = 0.07  # at p < 0.05


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_importance_equals_score_decrease_of_permuted_oob_predictions(
    mixed, rng, n_classes, weighted
):
    X, y, _ = mixed
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    weights = rng.lognormal(size=300) ** weighted
    estimator_class = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = estimator_class(7, min_samples_split=9, random_state=0).fit(X, y, weights)
    counts = forest.inbag_counts()
    ok = (counts == 0).any(axis=1)

    def compute_score(X):
        means = reference.compute_oob_means(forest.predict_trees(X), counts)[ok].round(12)
        if not n_classes:
            return -mean_squared_error(y[ok], means, sample_weight=weights[ok])
        return roc_auc_score(pd.get_dummies(y[ok]), means, sample_weight=weights[ok])

    random = np.random.RandomState(forest._model.seed % 2**32)
    permutations = [random.permutation(300) for _ in range(2)]
    result = feature_importance(forest, X, y, together={"pair": ["age", "size"]})
    assert result.index.tolist() == ["rooms", "town", "noise", "pair"]
    for label in result.index:
        names = ["age", "size"] if label == "pair" else [label]
        after = [
            compute_score(X.assign(**{n: X[n].to_numpy()[order] for n in names}))
            for order in permutations
        ]
        assert result["importance"][label] == pytest.approx(
            compute_score(X) - np.mean(after), abs=1e-9
        )


def test_correlated_noise_is_rarely_significant():
    p_values = []
    for seed in range(1, 21):
        rng = np.random.default_rng(seed)
        foreign, web = rng.random((2, 4000)) < [[0.25], [0.4]]
        X = np.c_[rng.normal(size=(4000, 1)) + 0.2 * rng.normal(size=(4000, 3)), foreign, web]
        y = rng.random(4000) < 1 / (1 + np.exp(4.9 - 2 * foreign - 1.7 * web))
        forest = RandomForestClassifier(100, random_state=seed).fit(X, y)
        p_values.append(feature_importance(forest, X, y)["p_value"])
    significant = np.array(p_values) < 0.05
    assert significant[:, :3].mean() <= MAX_FALSE_POSITIVE_RATE
    assert significant[:, 3:].all()


@pytest.mark.parametrize("held_out", [False, True])
def test_moderately_correlated_noise_is_rarely_significant_for_skewed_target(rng, held_out):
    def make_dataset():
        cause = rng.random(2000) < 0.25
        noise = 1.4 * rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 3))  # correlation 0.66
        return np.c_[cause, noise], 2 * cause + rng.lognormal(size=2000)

    significant = []
    for seed in range(40):
        X, y = make_dataset()
        forest = RandomForestRegressor(50, max_features=2, min_samples_split=96, random_state=seed)
        forest.fit(X, y)
        X, y = make_dataset() if held_out else (X, y)
        significant.append(feature_importance(forest, X, y, held_out=held_out)["p_value"] < 0.05)
    rates = np.mean(significant, axis=0)
    assert rates[0] == 1
    assert rates[1:].mean() <= MAX_FALSE_POSITIVE_RATE


def test_memorized_group_level_noise_is_rarely_significant(rng):
    groups, significant = np.arange(1000) // 5, []
    for seed in range(60):
        X, y = rng.normal(size=(200, 3))[groups], rng.normal(size=200)[groups]
        forest = RandomForestRegressor(40, max_features=3, min_samples_split=2, random_state=seed)
        result = feature_importance(forest.fit(X, y, groups=groups), X, y, together=[[0, 1, 2]])
        significant.append(result["p_value"] < 0.05)
    assert np.mean(significant) <= MAX_FALSE_POSITIVE_RATE


def test_correlates_include_categories_and_nonmonotonic_dependence(rng):
    x, district = rng.normal(size=2000), rng.integers(0, 40, 2000)
    X = pd.DataFrame(
        {
            "x": x,
            "square": x**2,
            "weakly_related": 0.2 * x + rng.normal(size=2000),
            "district": district,
            "city": rng.permutation(40)[district] // 8,
            "independent": rng.normal(size=2000),
            "identifier": rng.permutation(2000),
        }
    )
    is_categorical = X.columns.isin(["district", "city", "identifier"])
    extended = add_correlates(X.to_numpy(), is_categorical, 2000, {j: [j] for j in (0, 3, 4, 5)})
    assert extended == {0: [0, 1], 3: [3, 4], 4: [3, 4]}


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_std_error_matches_variation_across_datasets(rng, classify, grouped):
    results = []
    for seed in range(40):
        unit = np.arange(400) // (5 if grouped else 1)
        X = rng.normal(size=(400, 2))[unit]
        y = X[:, 0] + rng.normal(size=400)[unit]
        estimator_class, y = (
            (RandomForestClassifier, y > 0) if classify else (RandomForestRegressor, y)
        )
        forest = estimator_class(
            40, max_features=2, max_depth=2, min_samples_split=2, random_state=seed
        )
        results.append(feature_importance(forest.fit(X, y, groups=unit), X, y).loc[0])
    results = pd.DataFrame(results)
    assert 0.8 < results["std_error"].mean() / results["importance"].std() < 1.8


def test_rare_class_causes_rank_first_and_noise_is_not_significant(rng):
    foreign, web = rng.random((2, 4000)) < [[0.25], [0.4]]
    noise = rng.normal(size=(4000, 1)) + 0.2 * rng.normal(size=(4000, 3))
    X = pd.DataFrame(noise).add_prefix("noise").assign(foreign=foreign, web=web)
    y = rng.random(4000) < 1 / (1 + np.exp(4.9 - 2 * foreign - 1.7 * web))
    result = feature_importance(RandomForestClassifier(200, random_state=0).fit(X, y), X, y)
    assert set(result.nlargest(2, "importance").index) == {"foreign", "web"}
    assert set(result.index[result["p_value"] < 0.01]) == {"foreign", "web"}


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_false_positive_rate_is_low_on_pure_noise(rng, classify, grouped):
    p_values = []
    for seed in range(20):
        unit = np.arange(400) // (8 if grouped else 1)
        X = rng.normal(size=(400, 10))[unit] + rng.normal(size=(400, 1))[unit]
        y = rng.normal(size=400)[unit]
        estimator_class, y = (
            (RandomForestClassifier, y > 0.5) if classify else (RandomForestRegressor, y)
        )
        forest = estimator_class(100, random_state=seed).fit(X, y, groups=unit)
        p_values += feature_importance(forest, X, y)["p_value"].tolist()
    assert np.mean(np.array(p_values) < 0.05) <= MAX_FALSE_POSITIVE_RATE


def test_together_detects_duplicates_and_unused_feature_scores_zero(rng):
    x = rng.normal(size=500)
    X, y = pd.DataFrame({"a": x, "b": x, "c": x, "same": 1}), x + rng.normal(size=500)
    forest = RandomForestRegressor(100, random_state=0).fit(X, y)
    separate, joint = (
        feature_importance(forest, X, y, together=t) for t in ((), [["a", "b", "c"]])
    )
    assert joint["importance"]["a + b + c"] > 2 * separate["importance"].sum()
    assert separate.loc["same"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(("n_features", "n_repeats"), [(150, 2), (2, 400)])
def test_many_sets_or_repeats_equal_separate_predictions(rng, n_features, n_repeats):
    X = rng.normal(size=(240, n_features))
    y = X.sum(axis=1)
    forest = RandomForestRegressor(3, min_samples_split=2, random_state=0).fit(X[:120], y[:120])
    X, y, random_state = X[120:], y[120:], np.random.RandomState(forest._model.seed % 2**32)
    permutations = [random_state.permutation(120) for _ in range(n_repeats)]
    errors = [
        [mean_squared_error(y, forest.predict(np.where(mask, X[rows], X))) for rows in permutations]
        for mask in np.eye(n_features, dtype=bool)
    ]
    expected = np.mean(errors, axis=1) - mean_squared_error(y, forest.predict(X))
    result = feature_importance(
        forest.set_params(n_jobs=1), X, y, n_repeats=n_repeats, held_out=True
    )
    np.testing.assert_allclose(result["importance"], expected, atol=1e-9)


def test_importance_is_independent_of_threads_and_batch_size(mixed, monkeypatch):
    X, _, y = mixed
    forest = RandomForestClassifier(30, n_jobs=1, random_state=0).fit(X, y)
    expected = feature_importance(forest, X, y)
    monkeypatch.setattr(permutation, "MAX_CHANGES", 1)
    monkeypatch.setattr(permutation, "MAX_ROW_TREES", 2000)
    assert feature_importance(forest.set_params(n_jobs=3), X, y).equals(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"together": ["size", "age"]}, "lists of features"),
        ({"together": [["size", "Age"]]}, "no feature 'Age'"),
        ({"together": {"age": ["size"]}}, "both a feature and a set"),
        ({"n_repeats": 0}, "n_repeats must be"),
    ],
)
def test_invalid_options_raise_value_error(mixed, options, message):
    X, y, _ = mixed
    with pytest.raises(ValueError, match=message):
        feature_importance(RandomForestRegressor(3).fit(X, y), X, y, **options)


def test_rounding_error_is_not_significant_for_separable_classes(rng):
    y = rng.integers(0, 3, 333)
    X = np.column_stack([y, -y, 2 * y, rng.random((333, 6)) < 0.5])
    for seed in range(5):
        forest = RandomForestClassifier(100, max_features=2, random_state=seed).fit(X, y)
        assert feature_importance(forest, X, y)["p_value"][3:].min() > 0.01


def test_held_out_importance_uses_all_trees(mixed):
    X, y, _ = mixed
    forest = RandomForestRegressor(9, random_state=0).fit(X[20:], y[20:])
    X, y = X[:20], y[:20]  # fewer rows than a tree has leaves
    order = np.random.RandomState(forest._model.seed % 2**32).permutation(20)
    permuted = X.assign(size=X["size"].to_numpy()[order])
    increases = pd.Series((forest.predict(permuted) - y) ** 2 - (forest.predict(X) - y) ** 2)
    for groups in np.arange(20), np.arange(20) // 4:
        result = feature_importance(forest, X, y, n_repeats=1, held_out=True, groups=groups)
        expected = [increases.mean(), increases.groupby(groups).mean().sem()]
        assert result.loc["size", ["importance", "std_error"]].tolist() == pytest.approx(expected)
