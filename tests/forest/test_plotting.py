"""The plots' contents, read back from their axes."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rfcore
from rfcore import RandomForestClassifier, RandomForestRegressor

INVALID_MATHTEXT = r"cost $\bad{$ _x"  # raises if parsed as mathtext


@pytest.fixture
def ax():
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.savefig(io.BytesIO())


def get_tick_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_plot_tree_labels_conditions_and_missing_direction(ax):
    X = pd.DataFrame(
        {"town": [INVALID_MATHTEXT, "b", "c", "c"] * 20, "age": [1, 1, 2, np.nan] * 20}
    )
    X.loc[X.index[2::8], "age"] = 5
    y = np.select(
        [X["town"] == INVALID_MATHTEXT, X["town"] == "b", X["age"] == 2], [0, 0, 100], 120
    )
    forest = RandomForestRegressor(1, max_features=None, bootstrap=False, random_state=0)
    forest.fit(X.assign(age=X["age"].mask(y == 0, np.resize([2, 5, np.nan], 80))), y)
    assert rfcore.plot_tree(forest, ax=ax) is ax
    boxes = {" ".join(text.get_text().split()) for text in ax.texts}
    assert {"all rows 80 rows: 57.5", "age ≤ 3.5 10 rows: 100"} < boxes
    assert "age > 3.5; or missing 30 rows: 120" in boxes
    assert any(box.startswith("town is c ") and box.endswith("40 rows: 115") for box in boxes)
    assert any(f"town is b, {INVALID_MATHTEXT}" in box for box in boxes)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([False, True], {"x is False", "x is True"}),
        (pd.array([False, True, True, None]), {"x is False", "x is True; or missing"}),
        ([0, 1], {"x ≤ 0.5", "x > 0.5"}),
        (["a", "b"], {"x is a", "x is b"}),
        (["a", "b", "b", None], {"x is a", "x is b; or missing"}),
    ],
)
def test_plot_tree_mentions_only_observed_values(values, expected, ax, tmp_path):
    X = pd.DataFrame({"x": values})
    X = X.loc[X.index.repeat(20)]
    forest = RandomForestRegressor(1, bootstrap=False).fit(X, 1.0 * (X.index > 0))
    rfcore.save(forest, tmp_path / "forest.rfcore")
    rfcore.plot_tree(rfcore.load(tmp_path / "forest.rfcore"), ax=ax)
    assert {text.get_text().split("\n")[0] for text in ax.texts} == {"all rows", *expected}


def test_plot_importance_labels_large_values_without_multiplier(ax):
    rfcore.plot_importance(pd.Series({"a": 8e8, "b": 1e8}), ax=ax).figure.draw_without_rendering()
    assert "800M" in [label.get_text() for label in ax.get_xticklabels()]
    assert not ax.xaxis.get_offset_text().get_text()


def test_scikit_learn_idioms_raise_errors_that_name_the_replacement(mixed):
    forest = RandomForestRegressor(5).fit(*mixed[:2])
    with pytest.raises(TypeError, match=r"feature_importance\(forest, X, y\); got RandomForest"):
        rfcore.plot_importance(forest, *mixed[:2])
    with pytest.raises(AttributeError, match="tree_table"):
        _ = forest.estimators_


def test_plot_tree_respects_max_depth(mixed, ax):
    X, _, y = mixed
    forest = RandomForestClassifier(1, bootstrap=False, random_state=0).fit(X[:250], y[:250])
    texts = [text.get_text() for text in rfcore.plot_tree(forest, max_depth=1, ax=ax).texts]
    fractions = pd.Series(y[:250]).value_counts(normalize=True)
    assert texts[-1] == f"all rows\n250 rows: {fractions.max():.0%} {fractions.idxmax()}"
    assert [text.endswith("…") for text in texts] == [True, True, False]


def test_plot_importance_sorts_truncates_and_keeps_labels_distinct(ax):
    names = [f"{'a' * 30}{i}{'z' * 30}" for i in range(2)] + [INVALID_MATHTEXT, "least"]
    table = pd.DataFrame({"importance": [2, 3, 1, 0], "std_error": 0.25}, names)
    rfcore.plot_importance(table, top=3, ax=ax)
    expected = [f"{'a' * 30}{i}{'z' * 6}…{'z' * 19}" for i in (1, 0)]
    assert get_tick_labels(ax) == [*expected, INVALID_MATHTEXT]
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == [2.5, 3.5]
    assert "top 3 of 4" in ax.get_title() + ax.get_title("left")


def test_plot_oob_curve_draws_oob_curve(mixed, ax):
    forest = RandomForestRegressor(30).fit(*mixed[:2])
    trees, errors = rfcore.plot_oob_curve(forest, ax=ax).lines[0].get_data()
    assert errors.tolist() == forest.oob_curve_[trees - 1].tolist()


@pytest.mark.parametrize("feature", ["size", "town", "day", "wait", "shop"])
def test_plot_partial_dependence_draws_ice_curves(mixed, ax, feature):
    X, _, y = mixed
    wait = pd.to_timedelta(X["rooms"], unit="h")
    X = X.assign(day=pd.Timestamp("2020") + wait, wait=wait, shop=[f"s{i % 50}" for i in X.index])
    X, y = X.rename(columns={feature: INVALID_MATHTEXT}), np.where(y == "top", INVALID_MATHTEXT, y)
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    rfcore.plot_partial_dependence(
        forest, X, INVALID_MATHTEXT, target_class=INVALID_MATHTEXT, ice=7, ax=ax
    )
    expected = rfcore.partial_dependence(forest, X, INVALID_MATHTEXT)[INVALID_MATHTEXT].rename(
        lambda v: v if v == v else "missing"
    )
    assert len(ax.lines) == 8
    if feature in ("town", "shop"):
        np.testing.assert_allclose(ax.lines[-1].get_xdata(), expected[get_tick_labels(ax)])
        assert ("40 commonest of 50" in ax.get_title() + ax.get_title("left")) == (
            feature == "shop"
        )
    else:
        np.testing.assert_allclose(ax.lines[-1].get_ydata(), expected)


def test_plot_partial_dependence_draws_missing_value(mixed, ax):
    X = mixed[0]
    forest = RandomForestRegressor(10, max_features=None).fit(X, 7.0 * X["age"].isna())
    rfcore.plot_partial_dependence(forest, X, "age", ice=0, ax=ax)
    assert [set(line.get_ydata()) for line in ax.lines] == [{0}, {7}]
    assert ax.texts[0].get_text() == "if missing"


def test_plot_reasons_sums_to_prediction(mixed, ax):
    X, y, _ = mixed
    X = X.rename(columns={"size": INVALID_MATHTEXT})
    forest, row = RandomForestRegressor(20, random_state=0).fit(X, y), X[INVALID_MATHTEXT].idxmax()
    rfcore.plot_reasons(forest, X.iloc[row, ::-1], top=2, ax=ax)
    assert get_tick_labels(ax)[0] == f"{INVALID_MATHTEXT} = {X[INVALID_MATHTEXT].max():.4g}"
    assert get_tick_labels(ax)[2] == "3 other feature(s)"
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(forest.predict(X[row : row + 1])[0])
    with pytest.raises(ValueError, match="one row; got 300"):
        rfcore.plot_reasons(forest, X)


def test_plot_partial_dependence_two_features_cells_match_tick_labels(mixed, ax):
    X, y, _ = mixed
    X = X.assign(town=X["town"].replace("c", INVALID_MATHTEXT))
    forest = RandomForestRegressor(10, random_state=0).fit(X, y)
    rfcore.plot_partial_dependence(forest, X, ("rooms", "town"), grid=([5, 1, 5, 3], 20), ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["5", "1", "3"]
    towns = [None if label == "missing" else label for label in get_tick_labels(ax)]
    assert set(towns[:2]) == {"a", INVALID_MATHTEXT}
    expected = [
        [forest.predict(X.assign(rooms=rooms, town=town)).mean() for rooms in (5, 1, 3)]
        for town in towns
    ]
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
