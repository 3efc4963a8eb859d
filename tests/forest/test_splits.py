"""Every split of a tree, against a brute-force search."""

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from rfcore import RandomForestClassifier, RandomForestRegressor, tree_table
from rfcore._input import rank_codes
from rfcore._kernels.split.gains import MAX_INTEGER_GINI_WEIGHT

TASKS = [("squared_error", 0), ("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 4)]


def make_table(rng, n_rows, cardinalities, missing_fraction, n_classes):
    X = np.column_stack([rng.integers(0, count, n_rows) ** 1.5 for count in cardinalities])
    y = X[:, 0] / (X[:, 0].max() + 1) + rng.standard_t(3, n_rows)
    X[rng.random(X.shape) < missing_fraction] = np.nan
    return pd.DataFrame(X), (y.argsort().argsort() * n_classes // n_rows if n_classes else y)


def make_single_tree_forest(criterion, **settings):
    Forest = RandomForestRegressor if criterion == "squared_error" else RandomForestClassifier
    settings.setdefault("min_samples_split", 6 if criterion == "squared_error" else 2)
    return Forest(1, criterion=criterion, max_features=None, **settings)


def assert_splits_are_optimal(forest, X, y, weights):
    """Assert that each node has the best split or meets a stopping rule. Return feature gains."""
    draw_counts, criterion = forest.inbag_counts()[:, 0], forest.criterion
    X, y, weights, draw_counts = (
        a[draw_counts > 0] for a in (X, y, weights * draw_counts, draw_counts)
    )
    gains = np.zeros(X.shape[1])
    for node, row_indices in reference.iterate_nodes(tree_table(forest), X):
        assert (
            node["size"]
            == draw_counts[row_indices].sum()
            >= min(forest.min_samples_leaf, draw_counts.sum())
        )
        x, target, weight = X.to_numpy()[row_indices], y[row_indices], weights[row_indices]
        best = reference.find_best_gain(
            x, target, weight, draw_counts[row_indices], criterion, forest.min_samples_leaf
        )
        must_stop = node["size"] < forest.min_samples_split or len(set(target)) == 1 or best is None
        assert reference.is_leaf(node) == must_stop
        if not must_stop:
            left = reference.goes_left(node, x[:, int(node["feature"])])
            gain = reference.compute_gain(target, weight, left, criterion)
            assert best - gain <= 1e-4 * reference.compute_impurity(target, weight, criterion)
            gains[int(node["feature"])] += gain
        elif criterion == "squared_error":
            assert node["prediction"] == pytest.approx(np.average(target, weights=weight))
        else:
            fractions = np.bincount(target, weight) / weight.sum()
            assert node["share"] == pytest.approx(fractions.max())
            assert fractions[int(node["prediction"])] == pytest.approx(fractions.max())
    return gains


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([2, 7, 16, 17, 40, 100, 200]),
    cardinalities=st.lists(st.sampled_from([1, 2, 9, 30, 10_000]), min_size=1, max_size=5),
    missing_fraction=st.sampled_from([0, 0.2]),
    task=st.sampled_from(TASKS),
    weighted=st.booleans(),
    min_leaf=st.sampled_from([1, 4]),
    bootstrap=st.booleans(),
)
def test_splits_match_brute_force_search(
    seed, n_rows, cardinalities, missing_fraction, task, weighted, min_leaf, bootstrap
):
    rng = np.random.default_rng(seed)
    X, y = make_table(rng, n_rows, cardinalities, missing_fraction, task[1])
    weights = rng.lognormal(size=n_rows) if weighted else np.ones(n_rows)
    forest = make_single_tree_forest(
        task[0], min_samples_leaf=min_leaf, bootstrap=bootstrap, random_state=seed
    )
    gains = assert_splits_are_optimal(forest.fit(X, y, weights), X, y, weights / weights.mean())
    np.testing.assert_allclose(forest.impurity_decrease_, gains, atol=1e-4 * (1 + gains.sum()))


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS[:4])
@pytest.mark.parametrize("weighted", [False, True])
def test_splits_are_optimal_in_large_nodes_with_sparse_codes(rng, criterion, n_classes, weighted):
    """Zero weights would remove codes, so a small sample is used to make a node's codes sparse."""
    n_rows = 100_000
    X, y = make_table(rng, n_rows, [10**9, 10**9, 300], 0.05, n_classes)
    weights = rng.lognormal(size=n_rows) if weighted else np.ones(n_rows)
    forest = make_single_tree_forest(
        criterion, max_samples=700, min_samples_split=100, min_samples_leaf=3, random_state=0
    )
    assert assert_splits_are_optimal(forest.fit(X, y, weights), X, y, weights).sum() > 0


@settings(max_examples=20)
@given(
    seed=st.integers(0, 1000),
    skew=st.sampled_from([0.1, 2, 20]),
    task=st.sampled_from(TASKS[:2]),
    weighted=st.booleans(),
    min_leaf=st.sampled_from([1, 1, 30]),
)
def test_gain_bounds_never_exclude_the_best_cut(seed, skew, task, weighted, min_leaf):
    """Noise has many nearly equal cuts, and a skewed target has its best ones at the extremes."""
    rng, n_rows = np.random.default_rng(seed), 3000
    X, _ = make_table(rng, n_rows, [10**9, 2000], 0.02, 0)
    y = np.exp(skew * rng.random(n_rows))
    y = (y > np.quantile(y, 0.8)) * 1 if task[1] else y
    weights = rng.lognormal(size=n_rows) if weighted else np.ones(n_rows)
    forest = make_single_tree_forest(
        task[0], max_samples=250, min_samples_split=80, min_samples_leaf=min_leaf, random_state=seed
    )
    assert assert_splits_are_optimal(forest.fit(X, y, weights), X, y, weights).sum() > 0


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS[:3])
@pytest.mark.parametrize("n_features", [70, 150])
def test_splits_are_optimal_with_rows_wider_than_one_vector(rng, criterion, n_classes, n_features):
    """Constant features are found 64 bytes at a time. Only the last few columns vary here."""
    X, y = make_table(rng, 300, [30, 2, 10_000, 2, 9], 0.1, n_classes)
    padding = np.zeros((300, n_features - 5))
    padding[:, 61] = rng.permutation(300)  # two bytes, which shift the others
    X, weights = pd.DataFrame(np.column_stack([padding, X])), np.ones(300)
    forest = make_single_tree_forest(criterion, min_samples_split=10, random_state=0).fit(X, y)
    assert np.count_nonzero(assert_splits_are_optimal(forest, X, y, weights)[-5:]) >= 3


@given(
    seed=st.integers(0, 1000),
    counts=st.lists(st.integers(2, 7), min_size=1, max_size=3),
    task=st.sampled_from([("squared_error", 0), ("gini", 2), ("entropy", 2)]),
    order=st.sampled_from(["in_bag", "global"]),
)
def test_categorical_splits_match_brute_force_search(seed, counts, task, order):
    """The root is optimal over all level subsets; other nodes, over cuts of the root's order."""
    rng, (criterion, n_classes), n_rows = np.random.default_rng(seed), task, 210
    codes = {f"x{j}": rng.permutation(np.arange(n_rows) % count) for j, count in enumerate(counts)}
    y = sum(rng.normal(size=7)[column] for column in codes.values()) + rng.normal(size=n_rows)
    X, y = "L" + pd.DataFrame(codes).astype(str), (y > np.median(y)) * 1 if n_classes else y
    forest = make_single_tree_forest(
        criterion, bootstrap=False, category_order=order, random_state=seed
    )
    means = {name: pd.Series(y).groupby(X[name]).mean().sort_values() for name in X}
    has_ties = any(level_means.duplicated().any() for level_means in means.values())

    for node, row_indices in reference.iterate_nodes(tree_table(forest.fit(X, y)), X):
        assert node["size"] == len(row_indices)
        if reference.is_leaf(node) or (node["depth"] > 0 and has_ties):
            continue
        node_data = y[row_indices], np.ones(len(row_indices)), criterion
        columns = {name: X[name].to_numpy(str)[row_indices] for name in X}
        if node["depth"] == 0:
            gains = [reference.find_best_subset_gain(columns[name], *node_data) for name in X]
        else:
            orders = {name: list(means[name].index) for name in X}
            gains = [
                reference.find_best_ordered_gain(columns[name], orders[name], *node_data)
                for name in X
            ]
        left = reference.goes_left(node, columns[node["feature"]])
        gain = reference.compute_gain(*node_data[:2], left, criterion)
        assert max(filter(None, gains), default=0) - gain <= 1e-4 * reference.compute_impurity(
            *node_data
        )


def test_fixed_point_sums_preserve_rare_class_in_large_node():
    x = np.arange(400_000.0)
    forest = make_single_tree_forest("gini", bootstrap=False).fit(x[:, None], x >= 399_997)
    assert tree_table(forest)["threshold"].dropna().tolist() == [399_996.5]


@pytest.mark.parametrize("n_rows", [MAX_INTEGER_GINI_WEIGHT, MAX_INTEGER_GINI_WEIGHT + 3])
def test_gini_gain_does_not_overflow_at_integer_weight_limit(n_rows):
    x = np.arange(n_rows)
    y = np.maximum(x - (n_rows - 3), 0)  # the last two rows are classes 1 and 2
    forest = make_single_tree_forest("gini", bootstrap=False, max_depth=1).fit(x[:, None], y)
    assert tree_table(forest)["threshold"].dropna().tolist() == [n_rows - 2.5]


def test_thresholds_are_midpoints_of_values_in_node():
    X = np.array([[0, 0], [0, 10], [1, 1], [1, 2]])
    forest = make_single_tree_forest(
        "squared_error", bootstrap=False, min_samples_split=2, random_state=0
    )
    thresholds = tree_table(forest.fit(X, [0, 1, 100, 100]))["threshold"]
    assert thresholds.dropna().tolist() == [0.5, 5]


@pytest.mark.parametrize(
    "settings", [{}, {"max_bins": 9}, {"splitter": "random"}, {"splitter": "conditional"}]
)
def test_high_cardinality_column_gives_identical_thresholds(mixed, monkeypatch, settings):
    """Its thresholds are read from X, unless the settings require values by code."""
    forest = make_single_tree_forest("squared_error", random_state=0, **settings)
    expected = tree_table(forest.fit(*mixed[:2]))
    monkeypatch.setattr(rank_codes, "MAX_LOOKUP_CODES", 4)
    pd.testing.assert_frame_equal(tree_table(forest.fit(*mixed[:2])), expected, check_exact=True)


def test_zero_gain_split_allows_learning_xor():
    X = pd.DataFrame({"a": list("xxyy") * 10, "b": [0, 1, 0, 1] * 10})
    y = [0, 1, 1, 0] * 10
    assert RandomForestClassifier(5, bootstrap=False, random_state=0).fit(X, y).score(X, y) == 1


def test_tied_features_are_selected_uniformly(rng):
    x = rng.random(100)
    forest = RandomForestRegressor(300, max_features=None, random_state=0)
    forest.fit(np.column_stack([x, -x, x]), x + rng.normal(size=100))
    np.testing.assert_allclose(forest.feature_importances_, 1 / 3, atol=0.04)


def test_redraw_features_false_makes_leaf_on_constant_feature(rng):
    X = np.column_stack([rng.random(50), np.zeros((50, 3))])
    for redraw, unsplit_fraction in (True, 0), (False, 0.75):
        forest = RandomForestRegressor(400, max_features=1, redraw_features=redraw, random_state=0)
        forest.fit(X, X[:, 0])
        assert np.mean(forest.apply(X).max(axis=0) == 0) == pytest.approx(
            unsplit_fraction, abs=0.06
        )


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("weighted", [False, True])
def test_random_splitter_selects_best_drawn_cut(rng, criterion, n_classes, weighted):
    """A column with two values has only one cut, so the random rule must find the best split."""
    X, y = make_table(rng, 120, [2] * 21, 0.1, n_classes)
    weights = rng.lognormal(size=120) if weighted else np.ones(120)
    forest = make_single_tree_forest(
        criterion, splitter="random", min_samples_leaf=2, random_state=0
    )
    assert assert_splits_are_optimal(forest.fit(X, y, weights), X, y, weights).sum() > 0


def test_random_threshold_partitions_rows_like_its_cut(rng):
    """With a wrong cut, the threshold would be clamped to one of the values."""
    X, y = make_table(rng, 1000, [3, 16, 17, 18, 40, 10_000] * 3, 0.1, 0)
    forest = make_single_tree_forest(
        "squared_error", splitter="random", bootstrap=False, random_state=0
    )
    for node, row_indices in reference.iterate_nodes(tree_table(forest.fit(X, y)), X):
        assert node["size"] == len(row_indices)
        assert reference.is_leaf(node) or node["threshold"] not in X[node["feature"]].to_numpy()


def test_random_thresholds_are_uniform_in_value():
    x = np.r_[np.linspace(0, 1, 99), 100, np.nan]
    forest = RandomForestRegressor(
        300, splitter="random", max_depth=1, bootstrap=False, random_state=0
    )
    forest.fit(x[:, None], np.nan_to_num(x))
    cuts = [tree_table(forest, i)["threshold"][0] for i in range(300)]
    assert stats.kstest(cuts, stats.uniform(0, 100).cdf).pvalue > 0.01


@given(seed=st.integers(0, 1000), n_classes=st.sampled_from([0, 2, 3]))
def test_conditional_splitter_selects_smallest_p_value(seed, n_classes):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"skewed": rng.lognormal(size=240), "flag": rng.integers(0, 2, 240)})
    for count in 2, 3, 6:
        X[f"levels{count}"] = pd.Categorical(rng.permutation(np.arange(240) % count))
    y = rng.integers(0, n_classes, 240) if n_classes else rng.normal(size=240)
    criterion = "gini" if n_classes else "squared_error"
    forest = make_single_tree_forest(
        criterion, splitter="conditional", bootstrap=False, max_depth=1
    )
    forest.set_params(random_state=seed).fit(X, y)
    log_p = {
        name: reference.compute_independence_log_p(
            X[name].to_numpy(), y, "levels" in name, n_classes > 0
        )
        for name in X
    }
    assert log_p[tree_table(forest)["feature"][0]] == pytest.approx(min(log_p.values()), rel=1e-4)


def test_conditional_splitter_orders_underflowing_p_values(rng):
    y = rng.normal(size=5000)
    X = np.column_stack([y + rng.normal(size=5000) * noise for noise in (0.3, 0.1, 0.2)])
    forest = make_single_tree_forest("squared_error", splitter="conditional", max_depth=1)
    assert {
        tree_table(forest.set_params(random_state=s).fit(X, y))["feature"][0] for s in range(5)
    } == {1}


def test_max_leaf_nodes_matches_sklearn_best_first_tree(rng):
    X, y = rng.random((200, 3)).astype(np.float32), rng.normal(size=200)
    forest = make_single_tree_forest("squared_error", bootstrap=False, max_leaf_nodes=12).fit(X, y)
    sklearn_tree = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_split=6).fit(X, y)
    np.testing.assert_allclose(forest.predict(X), sklearn_tree.predict(X))


def test_max_bins_limits_cuts_and_keeps_low_cardinality_columns_exact(rng):
    X = np.column_stack([rng.lognormal(size=1000), rng.integers(0, 8, 1000)])
    X[:50, 0] = np.nan
    for column, n_leaves in (0, 9), (1, 8):
        x = X[:, [column]]
        forest = make_single_tree_forest("squared_error", bootstrap=False, max_bins=8).fit(
            x, np.nan_to_num(x[:, 0])
        )
        sizes = np.unique(forest.apply(x), return_counts=True)[1]
        assert len(sizes) == n_leaves
        assert sorted(sizes) == sorted(tree_table(forest).dropna(subset="leaf")["size"])
        assert sizes.max() < 160
