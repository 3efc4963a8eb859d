"""A column's meaning comes from its own values, and nothing about it is assumed unsaid."""

import datetime as dt

import numpy as np
import pytest
from tables import column, notes, typed

from rfcore.table_io import InputError


@pytest.mark.parametrize(
    "values, expected",
    [
        (["$1,234.50", "($20.00)", "-$3", "4"], [1234.5, -20, -3, 4]),
        (["1.234,5 €", "20,25- €"], [1234.5, -20.25]),
        (["1\N{NO-BREAK SPACE}234,5", "\N{MINUS SIGN}2"], [1234.5, -2]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1.5E+03", ".5", "+2", "\N{FULLWIDTH DIGIT SEVEN}"], [1500, 0.5, 2, 7]),
        (["$5.00", " $-   ", "-$2"], [5, 0, -2]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["5 kg", "6.5kg"], [5, 6.5]),
        (["1", "NA", "n/a", "?", "#DIV/0!", "-"], [1] + [np.nan] * 5),
        (["9:30", "1:15 PM"], [9.5, 13.25]),
        (["25:30:00", "100:15", "2 days 01:00:00", "-0:30"], [25.5, 100.25, 49, -0.5]),
        (["45:00", "1:30:00"], [0.75, 1.5]),
        (["١٢", "٣\N{ARABIC DECIMAL SEPARATOR}\N{ARABIC-INDIC DIGIT SEVEN}", "४२"], [12, 3.7, 42]),
        (["0.234", "1234.567", "-1.234"], [0.234, 1234.567, -1.234]),
        (["0,234", "1,234"], [0.234, 1.234]),
        (["10.2018", "10.1999"], [10.2018, 10.1999]),
        (["980", "1.250", "2,5"], [980, 1250, 2.5]),
        (["1,234", "-12,345", "2.5"], [1234, -12345, 2.5]),
    ],
)
def test_numbers(cells, values, expected):
    np.testing.assert_array_equal(typed(cells(column(values))).frame["x"], expected)


@pytest.mark.parametrize(
    "value",
    [
        *["31/01/2024", "1/31/2024", "31.01.24", "2024/1/31", "31-Jan-24", "31st January 2024"],
        *["Wednesday, January 31, 2024", "1/31/2024 12:00 AM", "2024-01-31T05:30:00+05:30"],
    ],
)
def test_dates(cells, value):
    dates = typed(cells(column([value, "2020-05-06"]))).frame["x"]
    assert list(dates) == [dt.datetime(2024, 1, 31), dt.datetime(2020, 5, 6)]


@pytest.mark.parametrize(
    "value, option, choice, expected",
    [
        ("1,234", "decimal", "comma", 1.234),
        ("1.234", "decimal", "comma", 1234),
        ("1.234", "decimal", "point", 1.234),
        ("01/02/2024", "dates", "day-first", dt.datetime(2024, 2, 1)),
        ("01/02/2024", "dates", "month-first", dt.datetime(2024, 1, 2)),
    ],
)
def test_an_ambiguous_value_is_named_and_an_option_settles_it(
    cells, value, option, choice, expected
):
    text = column([value], ";")
    with pytest.raises(InputError, match=f"'{value}' in row 2 .* --{option} {choice}"):
        typed(cells(text))
    assert typed(cells(text, **{option: choice})).frame["x"].item() == expected


def test_another_column_can_settle_an_ambiguous_one(cells):
    frame = typed(cells("a;b;c;d\n1.234;2,5;01/02/2024;31/12/2024\n")).frame
    assert list(frame.iloc[0])[::2] == [1234, dt.datetime(2024, 2, 1)]


def test_an_unparsed_value_never_turns_numbers_into_categories(cells):
    table = typed(cells(column([*range(50), "unknown"])))
    assert table.frame["x"].isna().tolist() == [False] * 50 + [True]
    assert "'unknown' in row 52" in str(table.notes[0])
    for unparsed in ["about 7", "7 lb"]:
        with pytest.raises(InputError, match=f"'{unparsed}' in row 52"):
            typed(cells(column([*range(50), unparsed])))
    assert typed(cells(column([*range(50), "7b"])), ["x"]).types["x"].kind == "category"


@pytest.mark.parametrize(
    "levels", [["0", "1", "2", "3+"], ["AA", "Aa", "aa"], ["1st", "2nd", "3rd"], ["Q1", "Q2"]]
)
def test_codes_stay_distinct_labels(cells, levels):
    assert typed(cells(column(levels * 5))).types["x"].levels == levels


@pytest.mark.parametrize(
    "values",
    [
        [f"{day}-Jan" for day in range(1, 31)],
        ["1", "2", "1-", "2-", "3-"],
        [*range(12), *["none", "some"] * 15],
        [f"{week:02}.{year}" for year in (2018, 2019) for week in range(1, 53)],
        ["02134", *range(10_001, 10_040)],
        [2**53 + i for i in range(40)],
        [*(f"{n:02}" for n in range(1, 30)), *(f"{n:02}.0" for n in range(1, 30)), "A"] * 2,
        [*range(1, 40), "136A", "136A"],
        [*range(1, 40), "207a", "207a", "207b", "207b"],
        [*range(1, 17), "C", "D"],
        ["900B", "512B", "2K", "3K", "3M", "4M"],
        [*range(1000, 1030), *(f"PC {i}" for i in range(10))],
    ],
)
def test_what_a_number_would_not_keep_whole_is_a_label(cells, values):
    assert typed(cells(column(values))).frame["x"].tolist() == list(map(str, values))


def test_mixed_units_become_labels_aloud(cells):
    found = cells(column([*(f"{n} kg" for n in range(30)), *(f"{n} g" for n in range(30))]))
    assert "Read as labels, since '0 g' in row 32 isn't a number in kg" in notes(found)


def test_few_lists_among_many_integers_raise_input_error(cells):
    with pytest.raises(InputError, match=r"'4,6' in row 31.*--numeric or --categorical"):
        typed(cells(column([*range(1, 30), "4,6", "20,22"], ",")))


def test_decimals_that_end_in_a_year_are_not_parsed_as_dates(cells, monkeypatch):
    monkeypatch.delattr("rfcore.table_io.parsing.parse_dates")
    assert typed(cells("x\n45.2013\n10.1999\n")).frame["x"].tolist() == [45.2013, 10.1999]


def test_zero_padded_decimals_are_numbers(cells):
    assert typed(cells(column(["05.3", "12.1"]))).frame["x"].tolist() == [5.3, 12.1]


@pytest.mark.parametrize(
    "spelling",
    [
        *["{m:02}/{y}", "{m}/{y}", "{m:02}.{y}", "{y}/{m:02}", "{y}M{m:02}", "{y}年{m}月"],
        *["{y}Q{q}", "{y}-Q{q}", "{y} {name}", "{y}. {m}. 1.", "{m}/1/{y}", "01.{m:02}.{y}"],
    ],
)
def test_months_and_quarters_are_dates(cells, spelling):
    days = [dt.datetime(year, month, 1) for year in range(2016, 2020) for month in (1, 4, 7, 10)]
    values = [
        spelling.format(y=d.year, m=d.month, q=d.month // 3 + 1, name=f"{d:%b}") for d in days
    ]
    assert list(typed(cells(column(values))).frame["x"]) == days


def test_one_leading_zero_among_amounts_is_a_question(cells):
    found = cells(column(["05", *range(200)]))
    with pytest.raises(InputError, match=r"'05' in row 2.*--numeric or --categorical"):
        typed(found)
    assert typed(found, numeric=["x"]).frame["x"].iloc[0] == 5


def test_many_notes_never_make_levels_of_numbers(cells):
    assert typed(cells(column([*range(70), *["not asked", "lost"] * 15]))).frame["x"].count() == 70
    for note in ["see note {}", "{}²"]:
        with pytest.raises(InputError, match="30 such cells"):
            typed(cells(column([*range(70), *map(note.format, range(30))])))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("x,odd\n1.234,7\n", 1.234),
        ('x,odd\n"1,234",2.5\n', 1234),
        ("x;odd\n1.234;2.5\n", 1.234),
        ("x\todd\n1,234\t2,5\n", 1.234),
    ],
)
def test_a_tie_is_broken_aloud(cells, text, expected):
    assert typed(cells(text)).frame["x"].item() == expected
    assert f"is {expected}, as" in notes(cells(text))


@pytest.mark.parametrize("text", ['x,odd\n1.234,"1,2"\n', "x;odd\n1,234;2.5\n"])
def test_another_column_never_overrules_the_delimiter(cells, text):
    with pytest.raises(InputError, match="--decimal point or --decimal comma"):
        typed(cells(text))


def test_another_column_never_overrules_a_columns_own_values(cells):
    frame = typed(cells("a,b\n25/12/2024,08/15/2024\n04/12/2024,01/02/2024\n")).frame
    assert list(frame.iloc[1]) == [dt.datetime(2024, 12, 4), dt.datetime(2024, 1, 2)]


@pytest.mark.parametrize("values", [["25/12/2024", "12/25/2024"], ["1,5", "2.5"]])
def test_a_column_that_contradicts_itself_is_refused(cells, values):
    with pytest.raises(InputError, match="in two ways"):
        typed(cells(column(values * 20)))


@pytest.mark.parametrize("years", [[1955, 1968, 1969, 1990], [1950, 1999, 2010], [2019, 2031]])
def test_two_digit_years_keep_the_column_together(cells, years):
    found = cells(column([f"12/25/{year % 100:02}" for year in years]))
    assert typed(found).frame["x"].dt.year.tolist() == years
    assert f"{years[0]} to {years[-1]}" in notes(found)


def test_dates_that_may_start_with_the_year_are_a_question(cells):
    text = column(["24-01-31", "24-02-01", "23-12-25"])
    with pytest.raises(InputError, match="--dates year-first"):
        typed(cells(text))
    assert typed(cells(text, dates="year-first")).frame["x"].iloc[0] == dt.datetime(2024, 1, 31)


@pytest.mark.parametrize("code", [-200, -999, 9999, -1])
def test_a_missing_value_code_is_named_and_an_option_removes_it(cells, code):
    readings = np.random.default_rng(0).uniform(0, 12, 300).round(1)
    assert notes(cells(column(readings))) == ""
    readings[::6] = code
    assert f"--missing 'x={code}'" in notes(cells(column(readings)))
    for given in [code, f"X={code}"]:
        found = cells(column(readings), missing=[given])
        assert typed(found).frame["x"].isna().tolist() == (readings == code).tolist()
        assert "Codes read as missing: 50" in notes(found)
    assert typed(cells(column(readings), missing=[f"key={code}"])).frame["x"].notna().all()


def test_a_code_is_not_taken_for_its_thousands(cells):
    values = typed(cells(column(["99", "99,000", "99.0", "5.5"]), missing=[99])).frame["x"]
    np.testing.assert_array_equal(values, [np.nan, 99_000, np.nan, 5.5])


def test_merged_spellings_are_named(cells):
    assert "'YES.' in row 4, read as 'yes'" in notes(cells(column(["yes", "yes", "YES.", "no"])))


@pytest.mark.parametrize(
    "values, expected",
    [
        (["19M", "201k", "8.5M", "900"], [19e6, 201e3, 8.5e6, 900]),
        (["$1.5M", "$20K"], [1.5e6, 20e3]),
        (
            ["8.7 p", "4.5", "5", "6.5", "7.5 bp", ": c"] + ["5"] * 99,
            [8.7, 4.5, 5, 6.5, 7.5, np.nan] + [5] * 99,
        ),
        (["1.5", ":", "…", "2.5", "***"], [1.5, np.nan, np.nan, 2.5, np.nan]),
    ],
)
def test_multipliers_flags_and_symbols_among_numbers(cells, values, expected):
    np.testing.assert_array_equal(typed(cells(column(values))).frame["x"], expected)


@pytest.mark.parametrize(
    "levels",
    [
        ["3.1", "3.10", "3.9"],
        ["250.0", "250.00", "401.9"],
        ["1", "1,2", "2"],
        ["1", "1,3", "2", "2,3"],
        ["1.10", "1.11", "1.9", "2.0"],
        ["100E1", "10E2", "12E3"],
        ["E11.65", "E11.9"],
        ["Lot 1", "Lot 2"],
        ["2009-10", "2010-11", "2011-12"],
        ["2011-12", "2012-13"],
        ["2009/10", "2010/11"],
    ],
)
def test_labels_that_resemble_values_stay_distinct(cells, levels):
    assert typed(cells(column(levels * 5))).types["x"].levels == levels


def test_many_decimals_with_two_spellings_raise_input_error(cells):
    result = cells(column([f"3.{minor}" for minor in range(1, 30)]))
    with pytest.raises(InputError, match=r"'3.10' in row 11.*--numeric or --categorical"):
        typed(result)
    assert typed(result, categorical=["x"]).frame["x"].nunique() == 29


def test_month_with_two_digit_year_is_a_date(cells):
    dates = typed(cells(column(["Jan-09", "Dec-12"]))).frame["x"]
    assert list(dates) == [dt.datetime(2009, 1, 1), dt.datetime(2012, 12, 1)]


@pytest.mark.parametrize(
    "first, last, first_year",
    [(2029, 2038, None), (1925, 2010, None), (1930, 1960, None), (1829, 1838, 1800)],
)
def test_century_of_consecutive_years(cells, first, last, first_year):
    years = list(range(first, last + 1))
    text = column([f"25-Dec-{year % 100:02}" for year in years])
    assert typed(cells(text, first_year=first_year)).frame["x"].dt.year.tolist() == years


def test_missing_markers_take_one_line_for_all_columns(cells):
    assert notes(cells("a,b,c\n1,NA,3\nNA,2,?\n3,4,5\n")) == (
        "Column 'a': Markers read as missing: 1, such as 'NA' in row 3. Likewise 'b' and 'c'."
    )
