"""The `categorical_features` parameter, and the warning for unseen levels."""

import warnings

import numpy as np
import pandas as pd
import pytest

import rfcore
from rfcore import RandomForestRegressor


@pytest.fixture
def coded(rng):
    """The target depends on the parity of `code`, which no single threshold separates."""
    X = pd.DataFrame({"noise": rng.normal(size=300), "code": rng.choice(8, 300)})
    return X, X["code"] % 2 + rng.normal(0, 0.01, 300)


def create_stumps(**parameters):
    return RandomForestRegressor(
        10, max_depth=1, max_features=None, min_samples_split=2, random_state=0, **parameters
    )


@pytest.mark.parametrize(
    "selection", [[1], ("code",), [False, True], np.array([False, True]), pd.Index(["code"])]
)
def test_selected_column_equals_categorical_dtype_and_survives_saving(coded, selection, tmp_path):
    X, y = coded
    as_category = X.astype({"code": "category"})
    expected = create_stumps().fit(as_category, y).predict(as_category)
    forest = create_stumps(categorical_features=selection).fit(X, y)
    assert forest.feature_kinds_ == {"noise": "number", "code": "category"}
    np.testing.assert_array_equal(forest.predict(X), expected)

    rfcore.save(forest, tmp_path / "forest")
    loaded = rfcore.load(tmp_path / "forest")
    assert loaded.categorical_features == list(selection)
    np.testing.assert_array_equal(loaded.predict(X), expected)


@pytest.mark.parametrize("row_count", [1, 5, 300])
def test_integer_and_float_codes_are_one_level(coded, row_count):
    X, y = coded
    matrix = X[["code"]].to_numpy()
    for train, test in (matrix, matrix * 1.0), (matrix * 1.0, matrix):
        forest = create_stumps(categorical_features=[0]).fit(train, y)
        np.testing.assert_allclose(forest.predict(test[:row_count]), y[:row_count], atol=0.1)


def test_nan_is_missing_and_not_a_level():
    X = np.tile([0, np.nan, 1], 50)[:, None]
    forest = create_stumps(categorical_features=[0]).fit(X, np.isnan(X[:, 0]))
    assert forest.categories_ == {0: [0, 1]}
    np.testing.assert_allclose(forest.predict(X[:3]), [0, 1, 0])


def test_from_dtype_selects_categorical_dtypes_only(coded):
    X, y = coded
    X = X.astype({"code": pd.CategoricalDtype(ordered=True)})
    forest = create_stumps(categorical_features="from_dtype").fit(X, y)
    assert forest.feature_kinds_ == {"noise": "number", "code": "category"}


@pytest.mark.parametrize("selection", [[2], [-1], [True], ["Code"], "code", [0.0], [0, "code"], 1])
def test_invalid_selection_raises_value_error(coded, selection):
    with pytest.raises(ValueError, match="categorical_features must be"):
        create_stumps(categorical_features=selection).fit(*coded)


def test_grid_search_encodes_each_selection_separately(coded):
    selections = [np.array([False, False]), np.array([False, True])]
    results = rfcore.grid_search(create_stumps(), *coded, {"categorical_features": selections})
    expected = [create_stumps(categorical_features=s).fit(*coded).oob_error_ for s in selections]
    assert results.sort_index()["oob_error"].tolist() == expected
    assert rfcore.best_parameters(results)["categorical_features"].tolist() == [False, True]


def test_declared_level_is_unseen_without_warning_and_is_not_saved(tmp_path):
    towns = pd.Categorical(["a", "b"] * 50, ["a", "b", "private"])
    forest = create_stumps().fit(pd.DataFrame({"town": towns}), [0, 1] * 50)
    with warnings.catch_warnings(action="error"):
        declared = forest.predict(pd.DataFrame({"town": ["private"]}))
    with pytest.warns(UserWarning, match=r"1 row\(s\) .* not seen in training, such as 'new'"):
        both = forest.predict(pd.DataFrame({"town": ["private", "new"]}))
    assert both.tolist() == [declared[0]] * 2

    rfcore.save(forest, tmp_path / "forest")
    assert b"private" not in (tmp_path / "forest").read_bytes()
