"""The saved schema is the contract: a new cell's value depends only on it and on the schema."""

import datetime as dt
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import column, flats, typed

from rfcore import RandomForestRegressor
from rfcore.report import model
from rfcore.table_io import InputError, Layout, NoteKind, ReadOptions, apply_types
from rfcore.table_io.column import ColumnType, TextColumn
from rfcore.table_io.inference import infer_column_type
from rfcore.table_io.numbers import parse_numbers
from rfcore.table_io.parsing import FileContext, apply_column_type


@pytest.fixture
def read_new(cells):
    def train_and_apply(training, new, training_options=None, **options):
        old = cells(training, **(training_options or {}))
        return apply_types(cells(new, saved=old.layout, **options), typed(old).types)

    return train_and_apply


# For each column: what it held in training, and what new rows may hold.
POOLS = {
    "comma": (["0,5", "1,780"], ["1,250", "0,800", "1.250", "7", "unknown", ""]),
    "point": (["0.5", "2"], ["1,250", "1.250", "3.5", "NA", "$4"]),
    "whole": (["1", "2"], ["3", "007", "0.5", "2,5", "-"]),
    "day": (["25/12/2024", "01/02/55"], ["04/12/2024", "01/02/03", "1/2/68", "2024-03-04", "?"]),
    "month": (["12/25/2024", "1/2/2024"], ["04/12/2024", "08/15/2024", "never"]),
    "took": (["1:30:00", "2:00:00"], ["45:30", "1:02:03", "9:30 PM"]),
    "label": (["Total", "yes"], ["Total", "YES.", "yes", "label", "12", "New one", ""]),
}


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_any_subset_of_rows_reads_as_it_does_within_the_whole(cells, delimiter):
    rng = np.random.default_rng(ord(delimiter))
    training = cells(
        pd.DataFrame({name: old for name, (old, _) in POOLS.items()}).to_csv(index=False)
    )
    types = typed(training).types
    new = pd.DataFrame({name: rng.choice(pool, 30) for name, (_, pool) in POOLS.items()})

    def read(rows):
        found = cells(new.iloc[rows].to_csv(index=False, sep=delimiter), saved=training.layout)
        return apply_types(found, types).frame.astype(object).set_axis(rows)

    whole = read(np.arange(30))
    for size in [1, 1, 1, 1, 2, 2, 3, 5, 10]:
        rows = rng.choice(30, size, replace=False)
        pd.testing.assert_frame_equal(read(rows), whole.loc[rows])


def test_the_saved_convention_rules(read_new):
    training = 'kg,a,b\n"0,860",25/12/2024,08/15/2024\n'
    row = read_new(training, 'B,other,Kg,a\n08/15/2024,x,"1,250",04/12/2024\n').frame.iloc[0]
    assert row.to_dict() == {
        "kg": 1.25,
        "a": dt.datetime(2024, 12, 4),
        "b": dt.datetime(2024, 8, 15),
    }


def test_a_contradiction_names_the_cell_and_the_option_that_cures_it(read_new):
    training, new = column(["0.5"]), column(["1,250", "2,5"])
    with pytest.raises(InputError, match=r"'2,5' in row 3.*use --decimal comma"):
        read_new(training, new)
    assert read_new(training, new, decimal="comma").frame["x"].tolist() == [1.25, 2.5]
    with pytest.raises(InputError, match="'12%' in row 2"):
        read_new(column(["50"]), column(["12%"]))


def test_where_training_showed_no_convention_no_other_cell_supplies_one(read_new):
    with pytest.raises(InputError, match=r"'01/02/2024' in row 3.*--dates"):
        read_new(column(["2024-01-31"]), column(["31/01/2024", "01/02/2024"]))


def test_repeating_the_training_option_changes_nothing(read_new):
    training, options = "a,b\n01/02/2024,08/15/2024\n", {"dates": "day-first"}
    frame = read_new(training, "a,b\n01/02/2024,01/02/2024\n", options, **options).frame
    assert list(frame.iloc[0]) == [dt.datetime(2024, 2, 1), dt.datetime(2024, 1, 2)]


def test_the_century_and_the_codes_are_saved(read_new):
    births = read_new(column(["3/14/55", "12/25/90"]), column(["1/1/30", "1/1/01"]))
    assert births.frame["x"].dt.year.tolist() == [1930, 2001]
    table = read_new(column([1, 2]), column([-200, "unknown", 3]), {"missing": [-200]})
    assert table.frame["x"].isna().tolist() == [True, True, False]
    assert "Words read as missing: 1, such as 'unknown' in row 3" in str(table.notes[-1])


def test_every_row_is_kept_except_the_captions_seen_in_training(read_new):
    names, records = flats().to_csv(index=False).split("\n", 1)
    total = ",".join(["Total", *flats().iloc[:, 1:].sum().astype(str)])
    text = f"Flats\n{names}\n,m2,,EUR\n{records}\n{total}\nSource: us\n"
    assert list(read_new(text, text).frame.index) == [*range(4, 44), 45, 46]
    assert len(read_new(text, f"{names}\nParis,,,\n,unknown,,\n").frame) == 2


def test_booleans_match_zero_and_one(read_new):
    assert read_new(column([0, 1]), column(["TRUE", "False"])).frame["x"].tolist() == [1, 0]
    assert read_new(column(["TRUE", "FALSE"]), column([0, 1])).frame["x"].tolist() == [
        "FALSE",
        "TRUE",
    ]


def test_saved_convention_is_noted_unless_the_new_cells_confirm_it(read_new):
    [note] = read_new(column(["0.5", "2"]), column(["1.250", "980"], ";")).notes
    assert "'1.250' in row 2 is 1.25, as in the training file" in str(note)
    assert not read_new(column(["0.5", "2"]), column(["1.250", "9.5"])).notes


def test_a_single_column_is_not_split(read_new):
    frame = read_new("zip code\nRome\n", "Zip code\nNew York\n").frame
    assert frame["zip code"].item() == "New York"
    frame = read_new("x\n2024-01-01\n", "x\n2024-01-02 09:00\n2024-01-03 09:00\n").frame
    assert frame["x"].dt.hour.tolist() == [9, 9]


def test_missing_columns_are_named(cells):
    types = typed(cells("zip code,day,size\n1,2,3\n")).types
    with pytest.raises(InputError, match="missing: 'day' and 'size'"):
        apply_types(cells("zip code\n1\n", saved=Layout(list(types))), types)


def test_a_model_from_the_first_release_answers_as_it_did(tmp_path):
    (tmp_path / "new.csv").write_text(
        "id,kg,day,zip,share,at,zone\n"
        'r0,"0,000",01/01/60,00000,unknown,0:30,north\n'
        'r1,"1,037",08/02/61,00613,11%,5:30,south\n'
        'r8,"2,296",01/09/68,02404,38%,16:30,south\n'
        'r9,"0,333",08/10/69,00517,49%,21:30,south\n'
    )
    forest = model.load_model(Path(__file__).parents[1] / "fixtures/report-version-1.rfcore")
    answers, _ = model.predict(forest, tmp_path / "new.csv", ReadOptions())
    assert answers.id.tolist() == ["r0", "r1", "r8", "r9"]
    # As printed by `rfcore predict` in version 0.1.0.
    assert answers.prediction.tolist() == pytest.approx([5.0832, 12.864, 17.035333, 12.772267])


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("integer", ["", "0", "01", "9", "98", "980", "012", "1980"])
def test_plain_number_equals_number_with_currency(sign, integer):
    for fraction in ["", ".", ",", ",5", ".5", ".50", ".234", ".000", ",234", ".2345", ".2.3"]:
        cell = sign + integer + fraction
        plain, with_currency = (
            parse_numbers(TextColumn(pd.Series([text])), None)[0] for text in [cell, f"${cell}"]
        )
        if any(map(str.isdigit, cell)):
            np.testing.assert_equal(plain, with_currency, cell)


@pytest.mark.parametrize("note", ["Exported 2024-01-02", "Source: our accounts, 2024 edition"])
def test_a_footnote_is_scored_without_stopping_the_run(cells, note):
    text = flats()[["size", "rooms", "price", "city"]].to_csv(index=False) + note
    old = cells(text)
    new = cells(text, saved=old.layout)
    assert apply_types(new, typed(old).types).frame.loc[42].isna().all()
    assert "Row 42 was scored, though it is a note." in map(str, new.notes)


@pytest.mark.parametrize(
    "encoding, label", [("cp1250", "Łódź"), ("cp1251", "Я"), ("gbk", "男"), ("cp932", "東京")]
)
@pytest.mark.parametrize("is_unicode", [False, True])
def test_new_rows_are_in_unicode_or_the_code_page_of_training(cells, encoding, label, is_unicode):
    text = f"x,y\n{label},1\n"
    layout = cells(text.encode(encoding), encoding=encoding).layout
    new = cells(text.encode("utf-8" if is_unicode else encoding), saved=layout)
    assert new.text["x"].item() == label


@pytest.mark.parametrize("year, expected", [(2021, []), (2031, [NoteKind.OUT_OF_RANGE])])
def test_column_outside_its_training_range_is_noted(read_new, year, expected):
    table = read_new(column(["2020-01-01", "2022-01-01"]), column([f"{year}-01-01", "2035-01-01"]))
    assert [note.kind for note in table.notes] == expected


@pytest.mark.parametrize(
    "training, new, expected",
    [(["$1,200", None, " $5"], "$2,500", 2500), (["1:30:00", "", "0:10:00"], "2:15", 2.25)],
)
def test_series_type_survives_json_and_converts_new_strings(training, new, expected):
    series = pd.Series(training, index=["a", "a", "b"], dtype="str", name="x")
    column_type, values = infer_column_type(TextColumn(series), FileContext())
    assert values.isna().tolist() == [False, True, False]
    saved = ColumnType.from_saved(json.loads(json.dumps(asdict(column_type))))
    assert apply_column_type(TextColumn(pd.Series([new])), saved, FileContext()).item() == expected


def test_empty_lines_of_a_single_column_are_missing_values(read_new):
    frame = read_new("x\n1\n2\n", 'x\n1\n\n""\n2\n\n').frame
    np.testing.assert_array_equal(frame["x"], [1, np.nan, np.nan, 2, np.nan])


def test_forest_fitted_on_zoned_dates_refuses_a_file_of_naive_dates(tmp_path):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=5, tz="Asia/Tokyo")})
    forest = RandomForestRegressor(1).fit(X, range(5))
    (tmp_path / "new.csv").write_text("at\n2024-01-02 09:00\n")
    with pytest.raises(InputError, match="in row 2 has no time zone"):
        model.read_new_rows(forest, tmp_path / "new.csv", ReadOptions())
