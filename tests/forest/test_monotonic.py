"""Monotonic constraints: no prediction moves against `monotonic_cst`."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import lsq_linear, nnls
from sklearn.base import is_classifier

import rfcore
from rfcore import LinearForestRegressor, RandomForestClassifier, RandomForestRegressor
from rfcore._ensemble import pilot, ridge

CONSTRAINTS = {"debt": 1, "income": -1, "grade": 1, "date": -1}
GRADES = ["low", "unused", "medium", "high", "top"]


def generate_table(rng, row_count=240):
    """Return features and a noisy target that is not monotonic in any of them."""
    debt, income, free = rng.normal(size=(3, row_count))
    grade, day = rng.choice([0, 2, 3, 4], row_count), rng.integers(0, 30, row_count)
    X = pd.DataFrame(
        {
            "debt": debt,
            "income": income.round(1),
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "free": free,
            "region": rng.choice(list("abcd"), row_count),
        }
    )
    y = debt + np.sin(3 * debt) - income * free + np.cos(grade) - np.sin(day / 5) + free
    return X.mask(rng.random(X.shape) < 0.1), y + rng.normal(size=row_count)


def predict_score(forest, X):
    return forest.predict_proba(X)[:, 1] if is_classifier(forest) else forest.predict(X)


def compute_steps(forest, X, name):
    """Return each row's changes in prediction as column `name` rises through its values."""
    grid = GRADES if name == "grade" else X[name].dropna().drop_duplicates().sort_values()
    rows = X.iloc[np.repeat(np.arange(30), len(grid))].assign(**{name: np.tile(grid, 30)})
    return np.diff(predict_score(forest, rows).reshape(30, -1))


def assert_monotonic(forest, X):
    steps = [sign * compute_steps(forest, X, name) for name, sign in CONSTRAINTS.items()]
    assert np.hstack(steps).min() >= 0
    assert np.hstack(steps).max() > 0


def fit_forest(task, X, y, fit_arguments=None, **parameters):
    parameters = {"n_estimators": 4, "monotonic_cst": CONSTRAINTS, "random_state": 0} | parameters
    if task == "squared_error":
        return RandomForestRegressor(**parameters).fit(X, y, **fit_arguments or {})
    if task == "linear":
        return LinearForestRegressor(**parameters).fit(X, y, **fit_arguments or {})
    forest = RandomForestClassifier(criterion=task, **parameters)
    return forest.fit(X, y > np.median(y), **fit_arguments or {})


TASKS = ["squared_error", "gini", "entropy"]


@pytest.mark.parametrize("task", [*TASKS, "linear"])
@pytest.mark.parametrize("splitter", ["best", "random", "conditional"])
def test_predictions_obey_constraints_for_random_parameters(task, splitter):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = generate_table(rng)
        options = {
            "max_features": ["oob", 1, None],
            "min_samples_split": ["oob", 2, 20],
            "min_samples_leaf": [1, 1, 4],
            "max_depth": [None, 5],
            "max_leaf_nodes": [None, None, 12],
            "max_bins": [None, 8],
            "bootstrap": [True, False],
            "category_order": ["in_bag", "global"],
        } | ({"trend_weight": ["oob", 0.5, 1]} if task == "linear" else {})
        parameters = {name: values[rng.integers(len(values))] for name, values in options.items()}
        fit_arguments = {
            "sample_weight": rng.integers(0, 4, len(y)) / 3 if seed % 2 else None,
            "groups": rng.integers(0, 40, len(y)) if seed % 3 == 0 else None,
        }
        assert_monotonic(fit_forest(task, X, y, fit_arguments, splitter=splitter, **parameters), X)


@pytest.mark.parametrize("task", TASKS[:2])
def test_unconstrained_forest_violates_each_constraint(task, rng):
    X, y = generate_table(rng)
    forest = fit_forest(task, X, y, monotonic_cst=None)
    for name, sign in CONSTRAINTS.items():
        assert (sign * compute_steps(forest, X, name)).min() < 0


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_splits_never_oppose_their_constraint(task, splitter, rng):
    X = rng.normal(size=(300, 3))
    y = np.sin(3 * X).sum(axis=1) + rng.normal(size=300)
    directions = [1, -1, 0]
    forest = fit_forest(task, X, y, monotonic_cst=directions, splitter=splitter, bootstrap=False)
    target, nodes = y if task == "squared_error" else y > np.median(y), rfcore.tree_table(forest)
    rows, signs = {0: np.arange(300)}, []
    for node in nodes.dropna(subset="left").itertuples():
        feature, node_rows = int(node.feature), rows[node.Index]
        goes_left = X[node_rows, feature] <= node.threshold
        rows[node.left], rows[node.right] = node_rows[goes_left], node_rows[~goes_left]
        difference = target[rows[node.right]].mean() - target[rows[node.left]].mean()
        signs.append(np.sign(difference.round(6)) * directions[feature])
    assert (min(signs), max(signs)) == (0, 1)


@pytest.mark.parametrize("task", TASKS[:2])
def test_leaf_values_equal_weighted_least_squares_solution(task, rng):
    X, weights = rng.normal(size=(200, 3)), rng.uniform(0.2, 2, 200)
    y, directions = X[:, 0] - X[:, 1] + X[:, 2] + rng.normal(size=200), [1, -1, 0]
    parameters = {"n_estimators": 1, "bootstrap": False, "min_samples_split": 8}
    forest = fit_forest(
        task, X, y, {"sample_weight": weights}, monotonic_cst=directions, **parameters
    )
    target = y if task == "squared_error" else y > np.median(y)
    row_leaves = np.unique(forest.apply(X)[:, 0], return_inverse=True)[1]
    leaf_weights = np.bincount(row_leaves, weights)
    means = np.bincount(row_leaves, weights * target) / leaf_weights

    nodes, identity, inequalities = rfcore.tree_table(forest), np.eye(len(means)), []
    leaves = {node: [i] for i, node in enumerate(nodes.dropna(subset="leaf").index)}
    for node in nodes.dropna(subset="left")[::-1].itertuples():
        left, right, direction = (
            leaves[node.left],
            leaves[node.right],
            directions[int(node.feature)],
        )
        leaves[node.Index] = left + right
        if direction:
            inequalities += [direction * (identity[j] - identity[i]) for i in left for j in right]
    # The dual of the projection onto {v: inequalities @ v >= 0} is nonnegative least squares.
    scale = np.sqrt(leaf_weights)
    matrix = np.transpose(inequalities) / scale[:, None]
    expected = means + matrix @ nnls(matrix, -scale * means)[0] / scale
    assert not np.allclose(expected, means)
    np.testing.assert_allclose(predict_score(forest, X), expected[row_leaves], atol=1e-9)


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("missing_effect", [-5, 5])
def test_missing_values_are_unconstrained(direction, missing_effect, rng):
    x = np.where(rng.random(200) < 0.3, np.nan, rng.normal(size=200))
    forest = RandomForestRegressor(5, monotonic_cst=[direction], random_state=0)
    forest.fit(x[:, None], missing_effect * np.isnan(x))
    np.testing.assert_allclose(forest.predict([[np.nan], [0]]), [missing_effect, 0])


@pytest.mark.parametrize("task", TASKS[:2])
def test_oob_results_shap_values_and_tree_table_use_constrained_leaves(task, rng):
    X, y = generate_table(rng)
    forest = fit_forest(task, X, y, n_estimators=30)
    per_tree, is_oob = forest.predict_trees(X), forest.inbag_counts() == 0
    nodes = rfcore.tree_table(forest).dropna(subset="leaf").set_index("leaf")
    leaves = nodes.loc[forest.apply(X)[:, 0]]
    if is_classifier(forest):
        np.testing.assert_allclose(per_tree.sum(axis=2), 1)
        np.testing.assert_array_equal(leaves["share"], per_tree[:, 0].max(axis=1))
        per_tree, oob = per_tree[..., 1], forest.oob_decision_function_[:, 1]
    else:
        np.testing.assert_array_equal(leaves["prediction"], per_tree[:, 0])
        oob = forest.oob_prediction_
    np.testing.assert_allclose(oob, np.average(per_tree, axis=1, weights=is_oob))
    values = rfcore.shap_values(forest, X)
    totals = values.sum(axis=1) + values.attrs["base_value"]
    np.testing.assert_allclose(totals, predict_score(forest, X), atol=1e-9)


def test_trend_slopes_obey_constraints_in_every_fold(rng):
    X = rng.normal(size=(300, 3))
    y = X @ [2, -2, -1] + rng.normal(size=300)
    forest = fit_forest("linear", X, y, monotonic_cst=[1, 1, 0], trend_weight=1)
    np.testing.assert_allclose(forest.trend_coef_, [2, 0, -1], atol=0.4)
    assert {model.slopes[1] for model in forest._model.trend.fold_models} == {0}
    assert np.all(np.diff(forest.predict([[0, x, 0] for x in range(-5, 6)])) >= 0)


@pytest.mark.parametrize("shape", [(40, 1), (40, 6), (5, 12)])
def test_constrained_ridge_equals_bounded_least_squares(shape, rng):
    for penalty in 1e-6, 1e-2, 10:
        X, y = rng.normal(size=shape).cumsum(axis=1), rng.normal(size=shape[0])
        directions = np.append(1, rng.integers(-1, 2, shape[1] - 1))
        bounds = np.where(directions > 0, 0, -np.inf), np.where(directions < 0, 0, np.inf)
        system = np.vstack([X, penalty**0.5 * np.eye(shape[1])]), np.pad(y, (0, shape[1]))
        expected = lsq_linear(*system, bounds, method="bvls", tol=1e-14).x
        actual = ridge._solve_constrained_ridge(X, y, penalty, directions)
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_list_equals_dict_and_zeros_equal_none(rng):
    X, y = generate_table(rng)
    as_array = np.array([CONSTRAINTS.get(name, 0) for name in X])
    for first, second in (CONSTRAINTS, as_array), (None, [0] * 6), (None, {}):
        forests = [fit_forest("gini", X, y, monotonic_cst=value) for value in (first, second)]
        np.testing.assert_array_equal(*(forest.predict_proba(X) for forest in forests))


def test_search_candidates_equal_separate_fits(rng):
    X, y = generate_table(rng)
    grid = {"monotonic_cst": [None, CONSTRAINTS, {"debt": -1}], "max_depth": [3, None]}
    forest = RandomForestRegressor(10, random_state=0)
    results = rfcore.grid_search(forest, X, y, grid)
    assert results["oob_error"].nunique() == 6
    for index in results.index:
        forest.set_params(**rfcore.best_parameters(results.loc[[index]])).fit(X, y)
        assert forest.oob_error_ == results.loc[index, "oob_error"]


def test_pilot_subsample_keeps_constraints(rng, monkeypatch):
    from_pilot, grow_candidates = [], pilot.grow_candidates

    def record_table(workers, table, *arguments, **keywords):
        from_pilot.append((len(table.X), table.directions))
        return grow_candidates(workers, table, *arguments, **keywords)

    monkeypatch.setattr(pilot, "MAX_ROWS", 150)
    monkeypatch.setattr(pilot, "grow_candidates", record_table)
    fit_forest("squared_error", *generate_table(rng))
    assert from_pilot[0] == (150, [1, -1, 1, -1, 0, 0])


@pytest.mark.parametrize("constraints", [CONSTRAINTS, np.array([1, -1, 1, -1, 0, 0]), {}])
def test_warm_start_after_load_equals_one_larger_fit(constraints, rng, tmp_path):
    X, y = generate_table(rng)
    parameters = {"monotonic_cst": constraints, "min_samples_split": 2, "bootstrap": False}
    rfcore.save(fit_forest("gini", X, y, **parameters), tmp_path / "forest")
    forest = rfcore.load(tmp_path / "forest").set_params(warm_start=True, n_estimators=8)
    np.testing.assert_equal(forest.monotonic_cst, constraints)
    expected = fit_forest("gini", X, y, n_estimators=8, **parameters).predict_proba(X)
    np.testing.assert_array_equal(forest.fit(X, y > np.median(y)).predict_proba(X), expected)
    with pytest.raises(ValueError, match="warm_start=True requires the same"):
        forest.set_params(monotonic_cst={"debt": -1}).fit(X, y > np.median(y))


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([1, 0], "one value for each of the 6 features; got 2"),
        ([2, 0, 0, 0, 0, 0], r"must be a list of -1, 0 or 1.*got \[2, "),
        ({"debt": "up"}, "must be a list.*got {'debt': 'up'}"),
        ({"debt": 0.5}, "must be a list"),
        (1, "must be a list"),
        (np.ones((6, 1)), "must be a list"),
        ({"dept": 1}, r"not columns of X: \['dept'\]"),
        ({"region": 1}, "must be 0 for the unordered categorical column 'region'; got 1"),
    ],
)
def test_invalid_constraints_raise_value_error(constraints, message, rng):
    X, y = generate_table(rng)
    with pytest.raises(ValueError, match=f"monotonic_cst .*{message}"):
        fit_forest("gini", X, y, monotonic_cst=constraints, category_order="global")


def test_three_classes_raise_value_error(rng):
    X, y = generate_table(rng)
    with pytest.raises(ValueError, match="monotonic_cst supports at most 2 classes; y has 3"):
        RandomForestClassifier(monotonic_cst=CONSTRAINTS).fit(X, np.digitize(y, [-1, 1]))
