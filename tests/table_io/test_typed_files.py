"""Spreadsheets and Parquet files keep the types that they store."""

import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import assert_reads_as, flats, notes, typed

from rfcore._dataset import ColumnRoles, DropReason, load_dataset
from rfcore.table_io import InputError, NoteKind, ReadOptions, apply_types, read_cells


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def test_a_sheets_stored_values_are_not_parsed_but_its_text_is(tmp_path):
    rows = [
        ["x", "day", "took"],
        [1.234, dt.date(1955, 2, 1), dt.timedelta(hours=30)],
        ["1,5", "31/01/2024", dt.time(1, 30)],
    ]
    table = typed(read_cells(workbook(tmp_path, rows), ReadOptions(decimal="comma")))
    assert table.frame.to_dict("list") == {
        "x": [1.234, 1.5],
        "day": [dt.datetime(1955, 2, 1), dt.datetime(2024, 1, 31)],
        "took": [30, 1.5],
    }


@pytest.mark.parametrize("start", [0, 2])
def test_each_row_of_a_merged_range_has_its_value(tmp_path, start):
    table = flats().sort_values(["city", "rooms"]).set_index(["city", "rooms"])
    table.to_excel(tmp_path / "t.xlsx", startrow=start, startcol=start)
    found = read_cells(tmp_path / "t.xlsx")
    assert_reads_as(found, table.reset_index())
    assert "merged range" in notes(found)


def test_a_header_of_two_merged_rows_under_a_merged_title(tmp_path):
    top = [["Flats"], ["city", "Sales", None, "price"], [None, 2023, 2024, None]]
    merged = ["A1:D1", "A2:A3", "B2:C2", "D2:D3"]
    found = read_cells(workbook(tmp_path, top + flats().to_numpy().tolist(), merged))
    assert_reads_as(found, flats().set_axis(["city", "Sales 2023", "Sales 2024", "price"], axis=1))


def test_parquet_keeps_its_types(tmp_path):
    table = pd.DataFrame(
        {
            "grade": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
            "digits": ["10", "20"],
            "shop": pd.Categorical([7, 3]),
            "x": [1.234, 5.678],
            "at": pd.to_datetime(["2024-01-31T05:30+05:30"] * 2),
        }
    )
    table.to_parquet(tmp_path / "t.parquet")
    cells = read_cells(tmp_path / "t.parquet", ReadOptions(decimal="comma"))
    found = typed(cells)
    assert found.frame.grade.dtype == table.grade.dtype
    assert apply_types(cells, found.types).frame.grade.dtype == table.grade.dtype
    assert found.frame.iloc[0].tolist() == ["low", "10", "7", 1.234, dt.datetime(2024, 1, 31)]
    assert "stores it as text" in notes(cells)
    assert typed(cells, numeric=["digits"]).frame.digits.tolist() == [10, 20]


@pytest.mark.parametrize(
    "index", [pd.Index([7, 3]), pd.Index([7, 3], name="key"), pd.RangeIndex(5, 7, name="key")]
)
def test_a_stored_index_is_a_column(tmp_path, index):
    flats(2).set_axis(index).to_parquet(tmp_path / "t.parquet")
    frame = typed(read_cells(tmp_path / "t.parquet")).frame
    assert frame[index.name or "index"].tolist() == list(index)


def test_dates_stored_as_text_can_order_the_hold_out(tmp_path):
    days = pd.date_range("2024-01-01", periods=40).strftime("%Y-%m-%d")
    flats().assign(day=days).to_parquet(tmp_path / "t.parquet")
    dataset = load_dataset(tmp_path / "t.parquet", ColumnRoles(target="price", time="day"))
    assert dataset.table.frame["day"].tolist() == pd.to_datetime(days).tolist()


def test_an_unusable_column_is_left_out_by_name(tmp_path):
    flats().assign(tags=[["a"]] * 40, raw=b"\xff").to_parquet(tmp_path / "t.parquet")
    dataset = load_dataset(tmp_path / "t.parquet", ColumnRoles(target="price"))
    assert list(dataset.X) == ["city", "rooms", "size"]
    assert dataset.dropped["raw"] is DropReason.UNSUPPORTED_TYPE
    with pytest.raises(InputError, match="'tags' holds list"):
        load_dataset(tmp_path / "t.parquet", ColumnRoles(target="tags"))


def test_dates_that_a_spreadsheet_only_partly_understood_are_named(tmp_path):
    days = [pd.Timestamp("2020-01-03"), "13/03/2020", "14/03/2020"]
    pd.DataFrame({"key": "k", "day": days}).to_excel(tmp_path / "t.xlsx", index=False)
    assert "2 of 3 dates are stored as text" in notes(read_cells(tmp_path / "t.xlsx"))


def test_error_cells_and_formulas_without_values_are_counted(tmp_path):
    rows = [["x", "y"], [1, "#DIV/0!"], [2, "=A2+1"], [3, 4], [4, "#N/A"]]
    result = read_cells(workbook(tmp_path, rows))
    assert typed(result).frame["y"].isna().tolist() == [True, True, False, True]
    counts = {note.kind: note.count for note in result.notes}
    assert counts == {NoteKind.ERROR_CELLS: 2, NoteKind.EMPTY_FORMULAS: 1}


def test_workbook_with_only_hidden_sheets_names_them(tmp_path):
    with (
        zipfile.ZipFile(workbook(tmp_path, [["x"], [1]])) as source,
        zipfile.ZipFile(path := tmp_path / "hidden.xlsx", "w") as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'"visible"', b'"hidden"'))
    with pytest.raises(InputError, match=r"no visible sheet.*'Sheet'.*--sheet"):
        read_cells(path)
    assert list(read_cells(path, ReadOptions(sheet="Sheet")).text) == ["x"]


def test_parquet_directory_is_read(tmp_path):
    table = flats().sort_values("city", kind="stable", ignore_index=True)
    table.to_parquet(tmp_path / "t.parquet", partition_cols=["city"], index=False)
    assert_reads_as(read_cells(tmp_path / "t.parquet"), table[["size", "rooms", "price", "city"]])


def test_parquet_parts_keep_their_numeric_order_and_all_their_columns(tmp_path):
    table, directory = flats(12), tmp_path / "parts"
    directory.mkdir()
    table.loc[0, "price"] = None
    for index in table.index:
        table.loc[[index]].dropna(axis="columns").to_parquet(directory / f"part-{index}.parquet")
    assert_reads_as(read_cells(directory), table)


def test_parquet_int96_periods_and_durations_keep_their_values(tmp_path):
    days = [dt.datetime(9999, 12, 31), dt.datetime(2020, 1, 1)]
    table = pd.DataFrame({"end": days, "month": pd.PeriodIndex(["2020-01", None], freq="M")})
    table["took"] = pd.to_timedelta([-0.5, 30], "h")
    table.to_parquet(tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    frame = typed(read_cells(tmp_path / "t.parquet")).frame
    assert frame.to_dict("list") == {"end": days, "month": [days[1], pd.NaT], "took": [-0.5, 30]}


def test_damaged_parquet_metadata_raises_input_error(tmp_path):
    pq.write_table(pa.table({"x": [1]}, metadata={"pandas": "{broken"}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="can't be read"):
        read_cells(tmp_path / "t.parquet")


def test_equal_values_match_whether_stored_or_formatted(tmp_path, cells):
    formatted = cells("code,share\n02134,53.8%\n60614,7.0%\n")
    stored = read_cells(workbook(tmp_path, [["code", "share"], [2134, 0.538], [60614, 0.07]]))
    for training, new in (formatted, stored), (stored, formatted):
        table = typed(training)
        pd.testing.assert_frame_equal(
            apply_types(new, table.types).frame, table.frame, check_exact=True
        )
    with pytest.raises(InputError, match="'30' in row 2"):
        apply_types(cells("code,share\n02134,30\n"), typed(formatted).types)


def test_zoned_dates_match_across_formats_and_never_match_naive_dates(tmp_path, cells):
    table = pd.DataFrame({"at": pd.date_range("2024-03-30 09:00", periods=3, tz="Europe/Oslo")})
    table["x"] = 1
    table.to_parquet(tmp_path / "t.parquet")
    stored, text = read_cells(tmp_path / "t.parquet"), cells(table.to_csv(index=False))
    naive = cells(table.assign(at=table["at"].dt.tz_localize(None)).to_csv(index=False))
    for training, new in (stored, text), (text, stored):
        expected = typed(training)
        assert apply_types(new, expected.types).frame["at"].tolist() == list(expected.frame["at"])
        with pytest.raises(InputError, match="in row 2 has no time zone"):
            apply_types(naive, expected.types)
        with pytest.raises(InputError, match="has a time zone"):
            apply_types(new, typed(naive).types)
