import warnings

import numpy as np
import pandas as pd
import pytest

from rfcore.study import datasets
from rfcore.table_io import InputError


def test_ames_has_the_chapters_columns_and_no_missing_values():
    data = datasets.load("ames")
    X = pd.concat([data.X, data.X_test])
    assert X.shape == (2930, 80)
    assert X.select_dtypes("category").shape[1] == 46
    assert X.notna().all(axis=None)
    assert (X.Mas_Vnr_Type == "None").sum() == 1775
    assert (X.Misc_Feature == "None").sum() == 2824
    assert X.Overall_Qual.nunique() == 10
    assert set(X.BsmtFin_SF_1) == set(range(8))


@pytest.mark.parametrize(
    ("split", "row_count", "target_sum", "intercept", "slope"),
    [
        ("book", 2054, 369_875_635, 17797.0728, 108.0344),
        ("companion", 2053, 371_585_363, 8732.938, 114.876),
    ],
)
def test_ames_splits_match_published_statistics(split, row_count, target_sum, intercept, slope):
    data = datasets.load("ames", split)
    assert (len(data.y), data.y.sum()) == (row_count, target_sum)
    assert np.polyfit(data.X.Gr_Liv_Area, data.y, 1) == pytest.approx([slope, intercept], abs=5e-4)


def test_churn_has_the_courses_rows_and_folds():
    data = datasets.load("churn")
    assert (data.X.shape, len(data.y_test)) == ((3400, 12), 850)
    assert data.y.value_counts().to_dict() == {"no churn": 2912, "churn": 488}
    folds = datasets.folds(data)
    assert [len(train) for train, _ in folds] == [2719, 2721, 2719, 2720, 2721]
    assert {(data.y.iloc[validation] == "churn").sum() for _, validation in folds} == {97, 98}


@pytest.mark.parametrize("name", datasets.TARGETS)
def test_fresh_splits_are_deterministic_distinct_and_stratified(name):
    book, first, second = (datasets.load(name, split) for split in ("book", 1, 2))
    assert first.y.index.equals(datasets.load(name, 1).y.index)
    assert not first.y.index.equals(second.y.index)
    assert len(first.y) == len(book.y)
    assert first.y.index.intersection(first.y_test.index).empty

    def compute_low_fraction(y):
        return (y == "churn").mean() if name == "churn" else (y <= 124_000).mean()

    assert compute_low_fraction(first.y) == pytest.approx(
        compute_low_fraction(first.y_test), abs=0.002
    )


def test_load_does_not_change_warning_filters():
    filters = list(warnings.filters)
    datasets.load("ames")
    assert warnings.filters == filters


def test_load_splits_returns_requested_split_first():
    def list_split_names(*arguments):
        return [data.split for data in datasets.load_splits(*arguments)]

    assert list_split_names("ames", "companion") == ["companion", "book"]
    assert list_split_names("ames", 3) == ["fresh 3", "book", "companion"]
    assert list_split_names("churn") == ["book"]


def test_load_unknown_name_or_split_raises_value_error():
    with pytest.raises(ValueError, match=r"dataset must be in \['ames', 'churn'\].*; got 'iris'"):
        datasets.load("iris")
    with pytest.raises(ValueError, match=r"\['book'\] for churn; got 'companion'"):
        datasets.load("churn", "companion")


def write_table(directory, row_count=100, feature_count=3, **columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, feature_count)).round(3)).add_prefix("x")
    table.assign(**{"y": table.x0 * 2, **columns}).to_csv(directory / "t.csv", index=False)
    return str(directory / "t.csv")


def test_load_file_drops_identifiers_and_takes_its_unit_from_the_target(tmp_path):
    data = datasets.load(write_table(tmp_path, id=range(100)), target="y")
    assert (list(data.X), len(data.X), len(data.X_test)) == (["x0", "x1", "x2"], 70, 30)
    assert not data.is_book
    assert data.error_label == "RMSE (units of y)"
    assert "'id' (row identifier)" in data.description
    assert "sampled" not in data.description


def test_load_file_reports_missing_targets_and_features(tmp_path):
    path = write_table(
        tmp_path, y=[None] * 7 + [0.5 * i for i in range(93)], x1=[None, 1, 2, 3] * 25
    )
    description = datasets.load(path, target="y").description
    assert "target is missing: 7." in description
    assert "Missing values are kept, in 'x1'." in description


def test_load_file_passes_options_to_the_reader(tmp_path):
    path = write_table(tmp_path, y=[1, 2, 3, 4] * 25, code=[-1, 5] * 50)
    assert datasets.load(path, target="y").is_classification
    options = {"task": "regression", "drop": ["x1"], "missing": ["code=-1"]}
    data = datasets.load(path, target="y", options=options)
    assert not data.is_classification
    assert list(data.X) == ["code", "x0", "x2"]
    assert set(data.X.code.dropna()) == {5}


def test_file_splits_and_folds_are_stratified_despite_a_class_of_one_row(tmp_path):
    path = write_table(tmp_path, 101, y=["a"] * 50 + ["b"] * 50 + ["c"])
    (data,) = datasets.load_splits(path, target="y")
    assert data.y_test.value_counts().to_dict() == {"a": 15, "b": 15}
    assert not data.y.index.equals(datasets.load(path, 1, "y").y.index)
    assert [(data.y.iloc[rows] == "a").sum() for _, rows in datasets.folds(data)] == [7] * 5


@pytest.mark.parametrize(
    ("shape", "expected_shape", "note"),
    [
        ((5_100, 2), (5_000, 2), "5,000 of 5,100 rows were sampled"),
        ((800, 210), (750, 200), "200 of 210 features were sampled"),
    ],
)
def test_large_file_is_sampled_and_says_so(tmp_path, shape, expected_shape, note):
    data = datasets.load(write_table(tmp_path, *shape), target="y")
    assert pd.concat([data.X, data.X_test]).shape == expected_shape
    assert data.y.index.equals(data.X.index)
    assert note in data.description


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "together with target"),
        ({"target": "price"}, "'price'"),
        ({"target": "y", "split": "companion"}, "split must be a seed or 'random'"),
        ({"target": "y", "options": {"dorp": []}}, "options must be a dict with keys in task"),
    ],
)
def test_load_file_with_bad_argument_names_it(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        datasets.load(write_table(tmp_path), **arguments)
