"""Column type inference and encoding."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rfcore
from rfcore import RandomForestClassifier, RandomForestRegressor

DAYS = pd.Series(pd.to_datetime(["2020-01-01", "2021-06-01", None, "1969-01-05"]))
TIMES = ["09:00:00", "23:30:00", None, "00:15:07"]
SAME_VALUES = {
    "text": [
        pd.Series(["b", "None", None, "a"], dtype=t)
        for t in (
            object,
            "str",
            "string[python]",
            "string[pyarrow]",
            "category",
            pd.CategoricalDtype(["z", "b", "a", "None"]),
        )
    ],
    "numbers": [
        pd.Series([3, 1, None, 2], dtype=t)
        for t in (float, "float32", object, "Int64", "Float64", "int64[pyarrow]")
    ],
    "numbers as text": [
        pd.Series(values)
        for values in ([3.5, -1, None, 20], ["3.5", " -1", "", "2e1"], [3.5, "-1", "nan", 20])
    ],
    "times": [
        pd.Series(pd.to_timedelta(TIMES)),
        pd.Series(["9:00", *TIMES[1:]]),
        pd.Series(pd.to_datetime(TIMES, format="%X")).dt.time,
        pd.Series(pd.to_datetime(TIMES, format="%X")).dt.time.astype("time64[us][pyarrow]"),
    ],
    "flags": [
        pd.Series([True, False, None, True], dtype=t)
        for t in (object, "boolean", "bool[pyarrow]", float)
    ],
    "whole flags": [pd.Series([True, False, False, True], dtype=t) for t in (bool, object, int)],
    "dates": [
        DAYS,
        DAYS.astype("datetime64[s]"),
        DAYS.dt.date,
        DAYS.dt.strftime("%Y-%m-%d").str.removesuffix("-01"),
        DAYS.dt.to_period("D"),
        DAYS.dt.strftime("%Y-%m-%d"),
        DAYS.astype("timestamp[ms][pyarrow]"),
    ],
    "dates with a time zone": [
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.dt.tz_localize("UTC").astype("timestamp[ms, tz=UTC][pyarrow]"),
        DAYS.dt.strftime("%Y-%m-%dT01:00+01:00"),
    ],
    "intervals": [
        pd.cut(pd.Series([20, 40, None, 70]), edges)
        for edges in ([18, 30, 65, 99], [18.0, 30.0, 65.0, 99.0])
    ],
    "large integer levels": [
        pd.Series(pd.Categorical.from_codes([0, 1, -1, 2], 2**60 + np.arange(3)))
    ],
    "durations": [DAYS - DAYS[0], (DAYS - DAYS[0]).astype(object)],
}


def fit_small_forest():
    return RandomForestRegressor(10, random_state=0)


@pytest.mark.parametrize("kind", SAME_VALUES)
@pytest.mark.parametrize("with_text", [False, True])
def test_equivalent_dtypes_give_equal_model(rng, kind, with_text):
    rows = rng.integers(0, 4, 100)
    y, tables = rows + rng.normal(size=100), []
    for column in SAME_VALUES[kind]:
        tables.append(
            pd.DataFrame({"x": column.iloc[rows].array} | ({"t": "t"} if with_text else {}))
        )
    expected = fit_small_forest().fit(tables[0], y).predict(tables[0]).tolist()
    assert len(set(expected)) > 1
    for X in tables:
        before = X.copy()
        forest = fit_small_forest().fit(X, y)
        assert forest.predict(X).tolist() == forest.predict(tables[0]).tolist() == expected
        assert [forest.predict(X[i : i + 1])[0] for i in range(10)] == expected[:10]
        assert forest.predict(X[:20]).tolist() == expected[:20]
        pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize("row_count", [1, 4, 40])
@pytest.mark.parametrize("step", [1, -1])
def test_time_zone_mismatch_raises_value_error(row_count, step):
    training, other = [SAME_VALUES["dates"], SAME_VALUES["dates with a time zone"]][::step]
    forest = fit_small_forest().fit(pd.DataFrame({"x": training[0], "z": 0}), range(4))
    for column in other:
        X = pd.DataFrame({"x": column, "z": 0}).iloc[np.arange(row_count) % 4]
        with pytest.raises(ValueError, match=r"Column 'x' has dates with(out)? a time zone"):
            forest.predict(X)
        assert forest.predict(X.iloc[:1].assign(x=pd.NaT)) == forest.predict({"x": None, "z": 0})


def test_dates_with_and_without_time_zone_raise_value_error():
    X = pd.DataFrame({"x": ["2020-01-01 09:00", "2020-01-01 09:00+09:00"]})
    with pytest.raises(ValueError, match="Column 'x' mixes dates with and without a time zone"):
        fit_small_forest().fit(X, [0, 1])


def test_records_are_matched_by_name(mixed):
    X, y, _ = mixed
    forest, reordered = fit_small_forest().fit(X, y), X.iloc[:, ::-1]
    expected = forest.predict(X).tolist()
    for table in reordered.to_dict("records"), reordered.to_dict("list"):
        assert forest.predict(table).tolist() == expected
    for row in reordered.iloc[7], reordered.iloc[7].to_dict():
        assert forest.predict(row).tolist() == [expected[7]]
    assert fit_small_forest().fit(X.to_dict("records"), y).predict(X).tolist() == expected
    with pytest.raises(ValueError, match="Pass a DataFrame"):
        forest.predict(X["age"])


def test_lazy_query_error_suggests_collect():
    class LazyFrame:
        def collect(self): ...

    with pytest.raises(TypeError, match=r"\(LazyFrame\)\. Pass X\.collect\(\)"):
        fit_small_forest().fit(LazyFrame(), [0, 1])


@pytest.mark.parametrize("library", ["numpy", "arrow"])
def test_string_dtypes_work_as_features_target_and_groups(tmp_path, library):
    labels = list("abcd" * 15)
    if library == "numpy":
        column = np.array(labels, np.dtypes.StringDType())
        X = column[:, None]
    else:
        column = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(labels, pa.string_view())))
        X = column.to_frame().assign(number=1)
    forest = RandomForestClassifier(30, random_state=0).fit(X, column, np.arange(60) % 5, column)
    rfcore.save(forest, tmp_path / "forest")
    forest = rfcore.load(tmp_path / "forest")
    assert forest.predict(X).tolist() == labels
    assert forest.predict(X[:2]).tolist() == labels[:2]
    assert forest.score(X, column) == 1


def test_array_memory_layout_does_not_change_model(rng):
    X = rng.integers(0, 50, (100, 4))
    frozen = X.astype(float)
    frozen.flags.writeable = False
    forms = (
        X,
        X.tolist(),
        frozen,
        np.asfortranarray(frozen),
        X.astype(object),
        np.repeat(X, 2, 1)[:, ::2],
    )
    assert len({tuple(fit_small_forest().fit(form, X[:, 0]).predict(form)) for form in forms}) == 1


def test_ordered_category_keeps_order():
    sizes = pd.Categorical(["S", "M", "L"] * 20, ["S", "M", "L"], ordered=True)
    X, y = pd.DataFrame({"x": sizes}), [0, 9, 1] * 20
    stump = RandomForestRegressor(1, max_depth=1, bootstrap=False)
    assert stump.fit(X, y).predict(X[:3]).tolist() == [0, 5, 5]
    assert stump.fit(X.astype(str), y).predict(X[:3]).tolist() == [0.5, 9, 0.5]


def test_columns_are_matched_by_name(mixed):
    X, y, _ = mixed
    forest = fit_small_forest().fit(X, y)
    expected = forest.predict(X).tolist()
    assert forest.predict(X.iloc[:, ::-1].assign(extra="x")).tolist() == expected
    with pytest.warns(UserWarning, match="no column names"):
        assert forest.predict(X.to_numpy()).tolist() == expected
    with pytest.raises(ValueError, match=r"lacks.*'age'"):
        forest.predict(X.drop(columns="age"))
    for action in forest.predict, lambda X: forest.fit(X, y):
        with pytest.raises(ValueError, match="2 columns named 'age'"):
            action(pd.concat([X, X["age"]], axis=1))


@pytest.mark.parametrize("value", ["big", np.inf, pd.Timestamp(0)])
@pytest.mark.parametrize("rows", [1, 300])
def test_invalid_value_error_names_column(mixed, value, rows):
    forest = fit_small_forest().fit(*mixed[:2])
    with pytest.raises(ValueError, match="Column 'age'"):
        forest.predict(mixed[0].assign(age=value)[:rows])


def test_oversized_table_raises_value_error():
    with pytest.raises(ValueError, match="the limit is"):
        fit_small_forest().fit(np.broadcast_to(0.0, (200_000_000, 1)), None)


@pytest.mark.parametrize(
    "values",
    [
        [1, np.nextafter(1, 2)],
        [0, 1e-9],
        [-1e308, 1e308],
        1.7e9 + np.arange(60),
        pd.date_range("2024-01-01", periods=60, freq="s"),
    ],
)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_nearly_equal_values_are_separable(values, splitter):
    X, y = pd.DataFrame({"x": values}), np.arange(len(values)) % 2
    assert RandomForestClassifier(3, bootstrap=False, splitter=splitter).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("splitter", ["best", "random", "conditional"])
@pytest.mark.parametrize("as_text", [False, True])
def test_missingness_is_learned_as_signal(rng, splitter, as_text):
    x, blank = pd.Series(rng.integers(0, 50, 300)), rng.random(300) < 0.3
    X = ("x" + x.astype(str) if as_text else x).mask(blank).to_frame()
    assert (
        RandomForestClassifier(30, splitter=splitter, random_state=0).fit(X, blank).oob_score_ == 1
    )


@pytest.mark.parametrize("cut", [20, 80])
def test_missing_value_unseen_in_training_follows_larger_child(cut):
    x = np.arange(100)
    forest = RandomForestClassifier(5, random_state=0).fit(x[:, None], x > cut)
    assert forest.predict([[np.nan]]) == (cut < 50)


@pytest.mark.parametrize(
    ("format_value", "values"),
    [
        ("${:,}".format, pd.Series(range(900, 3900, 100))),
        (lambda x: f"{x:.2f} kg".replace(".", ","), pd.Series(np.arange(30) / 4)),
        ("{:%d/%m/%Y}".format, pd.Series(pd.date_range("2024-01-01", periods=30))),
        (lambda x: str(x)[-8:], pd.Series(pd.to_timedelta(range(30), "min"))),
    ],
)
def test_formatted_strings_equal_their_values_also_after_saving(tmp_path, format_value, values):
    X, text, y = values.to_frame("x"), values.map(format_value).to_frame("x"), np.arange(30)
    expected = fit_small_forest().fit(X, y).predict(X)
    rfcore.save(fit_small_forest().fit(text, y), tmp_path / "forest")
    forest = rfcore.load(tmp_path / "forest")
    np.testing.assert_array_equal(forest.predict(text), expected)
    np.testing.assert_array_equal(forest.predict(X), expected)
    assert forest.predict(text[3:4]) == expected[3]  # alone, 04/01/2024 would be ambiguous


@pytest.mark.parametrize("numbers", [np.arange(30) / 4, [4, 6, 8] * 10])
def test_words_among_numbers_are_missing_with_warning(numbers):
    X = pd.DataFrame({"x": [*numbers, "?", "unknown"]})
    with pytest.warns(UserWarning, match="missing: 1, such as 'unknown' in row 31"):
        assert fit_small_forest().fit(X, np.arange(32)).feature_kinds_ == {"x": "number"}


@pytest.mark.parametrize(
    ("values", "first"),
    [
        ([*np.arange(30) / 4, "about 7"], "'about 7' in row 30"),
        ([f"{day}/1/2024" for day in range(1, 13)], "'2/1/2024' in row 1"),
    ],
)
def test_unparsable_numbers_and_dates_raise_value_error(values, first):
    X, y = pd.DataFrame({"x": values}), np.arange(len(values))
    with pytest.raises(ValueError, match=f"olumn 'x'.* {re.escape(first)}.*pd.to_numeric"):
        fit_small_forest().fit(X, y)
    assert fit_small_forest().fit(X.astype("category"), y).feature_kinds_ == {"x": "category"}


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3", "4+"],
        ["3.1", "3.10", "3.9"],
        ["02134", "10001", "94110"],
        [f"A{n}" for n in range(30)],
    ],
)
def test_labels_with_digits_are_categorical(values):
    forest = fit_small_forest().fit(pd.DataFrame({"x": values}), np.arange(len(values)))
    assert forest.categories_ == {"x": sorted(values)}


def test_repeated_alphanumeric_codes_are_categorical_with_warning():
    X = pd.DataFrame({"x": [*map(str, range(1, 23)), "X", "136A"] * 3})
    with pytest.warns(UserWarning, match="has 'X'. It is read as labels"):
        assert fit_small_forest().fit(X, np.arange(72)).feature_kinds_ == {"x": "category"}


def test_repeated_integer_strings_are_numeric_with_warning():
    X = pd.DataFrame({"x": ["10", "9", "8"] * 5})
    with pytest.warns(UserWarning, match="read as numbers"):
        assert fit_small_forest().fit(X, np.arange(15)).feature_kinds_ == {"x": "number"}


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_misaligned_index_warns(mixed, name):
    arguments = {"y": pd.Series(mixed[1]), name: pd.Series(np.arange(300) + 1)[::-1]}
    with pytest.warns(UserWarning, match=f"X and {name} have different indexes"):
        forest = fit_small_forest().fit(mixed[0], **arguments)
    with pytest.warns(UserWarning, match="X and y have different indexes"):
        forest.score(mixed[0], arguments[name])


def test_partial_dependence_grid_has_time_zone():
    X = pd.DataFrame({"x": pd.date_range("2020-01-01", periods=9, tz="Asia/Tokyo")})
    curves = rfcore.ice_curves(fit_small_forest().fit(X, range(9)), X, "x")
    assert curves.columns.tolist() == X["x"].tolist()


@pytest.mark.parametrize("levels", [["false", "true"], ["FALSE", "TRUE"]])
def test_booleans_match_their_spelling_in_a_file(levels):
    X = pd.DataFrame({"flag": pd.Categorical(levels * 20)})
    forest = RandomForestRegressor(5, random_state=0).fit(X, [0.0, 1.0] * 20)
    assert forest.predict(pd.DataFrame({"flag": [False, True]})).tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:.*read as labels")
def test_rare_code_among_repeated_integers_is_a_level():
    values = [*map(str, range(1, 120))] * 3 + ["57B"]
    forest = fit_small_forest().fit(pd.DataFrame({"x": values}), np.arange(len(values)))
    assert "57B" in forest.categories_["x"]
