"""A file as people really save it reads like a clean one, or the error names the cause."""

import bz2
import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from tables import assert_reads_as, flats, notes, typed

from rfcore.table_io import InputError, NoteKind, ReadOptions, read_cells, read_header
from rfcore.table_io import cells as cells_module

CLEAN = """\
city,joined,income,plan
Köln,2024-01-31,1234.5,None
São Paulo,2024-02-01,-20.25,NA
Köln,2023-12-25,,plus
Paris,2024-03-04,7000,
"""
EXPECTED = pd.DataFrame(
    {
        "city": pd.Categorical(["Köln", "São Paulo", "Köln", "Paris"]),
        "joined": np.array(["2024-01-31", "2024-02-01", "2023-12-25", "2024-03-04"], "M8[us]"),
        "income": [1234.5, -20.25, np.nan, 7000],
        "plan": pd.Categorical(["None", "NA", "plus", None]),
    }
)
HEADER, BODY = CLEAN.split("\n", 1)


def assert_is_clean(cells):
    pd.testing.assert_frame_equal(typed(cells).frame.reset_index(drop=True), EXPECTED)


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": f"Übersicht für Köln, März\n\n{CLEAN}".replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accent": CLEAN.replace("ö", "o\N{COMBINING DIAERESIS}", 1),
    "semicolons": CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Customers,,,\nExported:,2024-05-01\n,,,\n" + CLEAN,
    "Excel's hint": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "units row": f"{HEADER}\n,,EUR,\n{BODY}",
    "dashes for units": f"{HEADER}\n,,-,\n{BODY}",
    "repeated header": CLEAN.replace("Paris", f"{HEADER}\nParis"),
    "total and source": CLEAN + "Total,,8214.25,\nSource: our accounts\n",
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "quotes after spaces": CLEAN.replace(",plus", ', "plus"'),
    "quoted": CLEAN.replace("Paris", '"Paris"'),
    "DOS end of file": CLEAN + "\x1a",
    "note with a comma": CLEAN + "Source: our accounts, 2024\n",
    "note with commas": CLEAN + "Source: accounts, 2023, 2024\n",
    "row count": CLEAN + "(4 rows)\n",
    "other case": CLEAN.replace("Köln,2023", "KÖLN,2023"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_reads_like_the_clean_file(cells, form):
    assert_is_clean(cells(SAVED_AS[form]))


def test_parquet_reads_like_the_clean_file(tmp_path):
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    assert_is_clean(read_cells(tmp_path / "table.parquet"))


def test_a_workbook_gives_its_largest_sheet_or_the_one_asked_for(tmp_path):
    path = tmp_path / "book.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"about": ["us"]}).to_excel(book, sheet_name="Notes", index=False)
        EXPECTED.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_is_clean(read_cells(path))
    assert list(read_cells(path).text.index) == [4, 5, 6, 7]
    assert list(read_cells(path, ReadOptions(sheet="Notes")).text) == ["about"]
    with pytest.raises(InputError, match="The sheets are 'Notes' and 'Data'"):
        read_cells(path, ReadOptions(sheet="Other"))


def test_blank_and_repeated_names_get_their_position(cells):
    names = cells(",x,x,y\n1,2,3,4\n").text.columns
    assert list(names) == ["(column 1)", "x (column 2)", "x (column 3)", "y"]


@pytest.mark.parametrize(
    "content, options, message",
    [
        ("", {}, "is empty"),
        ("\n,,\n", {}, "is empty"),
        ("a,b\n", {}, "no rows"),
        (CLEAN + "Rome, Italy,2024-01-01,5,plus\n", {}, "Row 6 has more cells"),
        (CLEAN.replace("Köln", '"Köln', 1), {}, "Row 2 has an unmatched"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "can't be read as utf-8"),
        (CLEAN, {"encoding": "nonsense"}, "--encoding"),
        (CLEAN.replace("2024-02-01,", ""), {}, "Row 3 has 3 of the table's 4 cells"),
        (CLEAN.replace("2024-03-04,", ""), {}, "Row 5 has 3 of the table's 4 cells"),
        (CLEAN, {"header_row": 99}, "Row 99"),
        (bytes(range(256)) * 20, {}, "isn't text"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(cells, content, options, message):
    with pytest.raises(InputError, match=message):
        cells(content, **options)


@pytest.mark.parametrize("name", ["broken.xlsx", "broken.parquet"])
def test_a_damaged_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text(f"PK\x03\x04{CLEAN}")
    with pytest.raises(InputError, match="can't be read"):
        read_cells(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
def test_a_table_past_a_limit_is_refused(cells, monkeypatch, limit):
    monkeypatch.setattr(cells_module, limit, 3)
    with pytest.raises(InputError, match="over the limit"):
        cells(CLEAN)


def test_another_code_page_can_be_named(cells):
    assert cells("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250").text["a"].item() == "Łódź"


@pytest.mark.parametrize("last", ["Average,3,4", "Total,diesel,4"])
def test_a_last_row_that_could_be_data_is_kept(cells, last):
    assert len(cells(f"a,b,c\nGood,1,2\n{last}\n").text) == 2


FLATS = flats()
NAMES, RECORDS = FLATS.to_csv(index=False).split("\n", 1)
QUESTIONS = "Which city?,How big is it?,How many rooms?,What price?\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(4)) + "\n"


def summary(label, statistic):
    return ",".join([label, *FLATS.iloc[:, 1:].agg(statistic).round(2).astype(str)]) + "\n"


@pytest.mark.parametrize(
    "above, below, note",
    [
        (f"{NAMES}\n{QUESTIONS}{IMPORT_IDS}", "", "part of the header: 2 and 3"),
        (f"{NAMES}\nname,m²,count,[EUR]\n", "", "part of the header: 2"),
        ("city,Flat,,price\n,size,rooms,\n", "", "Rows 1 and 2 together"),
        (f"Place,Flat,Flat,Flat\n{NAMES}\n", "", "Rows 1 and 2 together"),
        (f"{NAMES}\n", summary("Average", "mean"), "Row 42 was skipped: it is the mean"),
        (f"{NAMES}\n", summary("Moyenne", "mean"), "Row 42 was skipped: it is the mean"),
        (f"{NAMES}\n", summary("Итого", "sum"), "Row 42 was skipped: it is the sum"),
        (f"{NAMES}\n", summary("Sum", "sum") + summary("Mean", "mean"), "Row 43 was skipped"),
        (f"{NAMES}\n", "Source: our accounts,,,\n", "Row 42 was skipped: it is a note"),
        (f"{NAMES}\n", "1) Prices are before any tax,,,\n", "Row 42 was skipped: it is a note"),
        (
            f"{NAMES}\n",
            summary("Mean", "mean") + summary("SD", "std") + summary("Max", "max"),
            "Row 44 was skipped: it is the max",
        ),
        (f"Flats in Bern, Oslo, Rome, 2024\n\n{NAMES}\n", "", "above the header, in row 3"),
        (f"Agent,Smith,Desk,North\nYear,2024,Month,May\n\n{NAMES}\n", "", "header, in row 4"),
        (f"{NAMES}\n\nname,m²,count,[EUR]\n", "", "part of the header: 3"),
        (f"{NAMES}\n", "\nConfidential,,,\n", "Row 43 was skipped: it is a note"),
    ],
)
def test_what_surrounds_the_records_is_skipped_and_named(cells, above, below, note):
    found = cells(above + RECORDS + below)
    assert_reads_as(found, FLATS)
    assert note in notes(found)


@pytest.mark.parametrize(
    "first, last",
    [
        ("Paris,unknown,unknown,pending\n", ""),
        ("Paris,unknown,tbd,pending\n", ""),
        ("", "New York,,,\n"),
        ("", "Max,81.5,5,310.2\n"),
        ("", ",(12),,\n"),
        ("", "Total,81.5,3,310.2\n"),
        ("", "Average,41.5,3,210.2\n"),
    ],
)
def test_a_record_that_looks_like_an_aside_is_kept(cells, first, last):
    assert len(cells(f"{NAMES}\n{first}{RECORDS}{last}").text) == 41


def test_units_are_skipped_above_a_column_that_starts_blank(cells):
    table = flats(200).assign(price=lambda table: table.price.where(table.index > 150))
    assert_reads_as(
        cells(f"{NAMES}\n,(m²),(n),(EUR)\n{table.to_csv(index=False, header=False)}"), table
    )


def test_total_among_records_is_skipped(cells):
    found = cells(f"{NAMES}\n{RECORDS}{summary('North Total', 'sum')}{RECORDS}")
    assert [(note.kind, note.row) for note in found.notes] == [(NoteKind.SKIPPED_ROW, 42)]
    assert_reads_as(found, pd.concat([FLATS] * 2, ignore_index=True))


def test_a_survey_keeps_its_questions_in_the_names(cells):
    found = cells(f"city,How big?,How many?,\n,Open-Ended Response,rooms,price\n{RECORDS}")
    assert list(found.text) == ["city", "How big? Open-Ended Response", "rooms", "price"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_a_long_table_keeps_its_row_numbers_between_titles_and_notes(cells, line_end, quoting):
    table = flats(12_000)
    lines = table.to_csv(index=False, quoting=quoting).splitlines()
    lines = ['"Flats\nfor sale"', "", *lines[:5001], "", *lines[5001:], "Source: our accounts"]
    found = cells(line_end.join(lines))
    assert_reads_as(found, table)
    assert list(found.text.index) == [*range(5, 5005), *range(5006, 12_006)]
    assert "Row 12006 was skipped" in notes(found)


@pytest.mark.parametrize(
    "fault, message",
    [("Bern,1,2", "has 3 of"), ("Bern,1,2,3,4", "has more"), ('"B"n,1,2,3', "has an un")],
)
@pytest.mark.parametrize("copies_below", [1, 50])
def test_a_broken_row_deep_in_a_table_is_named(cells, fault, message, copies_below):
    with pytest.raises(InputError, match=f"Row 2002 {message}"):
        cells(f"{NAMES}\n{RECORDS * 50}{fault}\n{RECORDS * copies_below}")


def test_rows_under_the_header_are_skipped_on_request(cells):
    assert_reads_as(cells(f"{NAMES}\n0,1,2,3\n4,5,6,7\n{RECORDS}", skip_rows=2), FLATS)
    assert len(cells(f"{NAMES}\n{QUESTIONS}{RECORDS}", skip_rows=0).text) == 41


def test_a_missing_header_is_noticed_and_an_option_reads_the_file(cells):
    with pytest.raises(InputError, match=r"Row 1 looks like data.*--no-header"):
        cells(RECORDS)
    expected = FLATS.set_axis([f"column {i}" for i in range(1, 5)], axis=1)
    assert_reads_as(cells(RECORDS, no_header=True), expected)
    assert_reads_as(cells(f"Flats\n{RECORDS}", no_header=True, skip_rows=1), expected)
    assert "--no-header" in notes(cells("yes,red\nno,red\nyes,blue\n"))


@pytest.mark.parametrize("name, hint", [("prise", "Did you mean 'price'? "), ("sales", "")])
def test_unknown_column_error_lists_the_columns(cells, name, hint):
    with pytest.raises(InputError) as error:
        cells(f"{NAMES}\n{RECORDS}").require_column(name)
    assert f"{name!r}. {hint}The columns are 'city', 'size', 'rooms' and" in str(error.value)


def test_years_can_be_names(cells):
    assert list(cells(f"city,2022,2023,2024\n{RECORDS}").text) == ["city", "2022", "2023", "2024"]


def test_other_delimiters_and_compression(cells):
    assert_reads_as(cells(FLATS.to_string(index=False)), FLATS)
    plain = FLATS.to_csv(index=False).encode()
    assert_reads_as(cells(gzip.compress(plain), "t.csv.gz"), FLATS)
    assert_reads_as(cells(bz2.compress(plain), "T.CSV.BZ2"), FLATS)
    renamed = FLATS[["size", "price"]].add_suffix(", net")
    assert_reads_as(cells(renamed.to_csv(index=False, sep=";", decimal=",")), renamed)
    placed = pd.DataFrame({"city": FLATS.city + ", EU", "rooms": 3, "floor": 1})
    assert_reads_as(cells("Flats, v2\n" + placed.to_csv(index=False, sep=";")), placed)
    tagged = FLATS.assign(tags="a;b;c")
    assert_reads_as(cells(tagged.to_csv(index=False)), tagged)


def test_r_writes_no_cell_for_the_name_of_its_row_names(cells):
    found = cells(FLATS.to_csv(sep="\t").removeprefix("\t"))
    assert_reads_as(found, FLATS.reset_index(names="(column 1)"))


def test_the_limit_holds_after_decompression(cells, monkeypatch):
    monkeypatch.setattr(cells_module, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="once decompressed"):
        cells(gzip.compress(b"a,b\n" * 1000), "t.csv.gz")


def test_a_long_cell_and_a_line_break_are_kept(cells):
    found = cells(f'a,b\n"{"x" * 140_000}\ny",1\nz,2\n').text
    assert found["a"].str.len().to_dict() == {2: 140_002, 4: 1}


@pytest.mark.parametrize("rows", [5, 3000])
@pytest.mark.parametrize(
    "encoding, spellings",
    [
        *[("cp1252", [sign]) for sign in ["€{}", "{} €", "{}°"]],
        ("cp1250", ["Plzeňský", "Středočeský", "Jihočeský"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1254", ["İstanbul", "Muğla", "Eskişehir"]),
        ("cp932", ["さいたま市", "札幌", "福岡"]),
        ("cp949", ["서울", "부산", "대구"]),
        ("big5", ["台北", "高雄", "臺中"]),
        ("cp1252", ["café", "thé"]),
        ("cp1251", ["Москва", "Казань", "Омск"]),
        ("gbk", ["北京", "上海", "广州"]),
    ],
)
def test_a_guessed_encoding_is_right_and_shown(cells, encoding, spellings, rows):
    table = flats(rows)[["price", "rooms"]]
    written = [spellings[i % len(spellings)].format(v) for i, v in enumerate(table.price)]
    found = cells(table.assign(price=written).to_csv(index=False).encode(encoding))
    assert found.text["price"].tolist() == written
    assert written[0] in found.notes[0].value
    assert "--encoding" in str(found.notes[0])


@pytest.mark.parametrize("rows", [5, 3000])
@pytest.mark.parametrize("spelling", ["£{}", "{} µg", "{} m²"])
def test_numbers_are_read_even_if_their_sign_is_decoded_wrongly(cells, spelling, rows):
    table = flats(rows)[["price", "rooms"]]
    text = table.assign(price=table.price.map(spelling.format)).to_csv(index=False)
    assert_reads_as(cells(text.encode("cp1252")), table)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_late_in_a_file_is_read(cells, encoding):
    text = f"{NAMES}\n{RECORDS * 400}Köln,50,2,300\n"
    assert cells(text.encode(encoding)).text["city"].iloc[-1] == "Köln"


def test_the_header_is_read_without_the_rest(tmp_path):
    (tmp_path / "t.csv").write_text(f'Flats\n{NAMES}\n{RECORDS * 10}"broken')
    assert list(read_header(tmp_path / "t.csv", ReadOptions()).text) == list(FLATS)
    with pytest.raises(InputError, match="quote"):
        read_cells(tmp_path / "t.csv")


@pytest.mark.parametrize("statistic", ["sum", "mean", "min"])
def test_a_long_table_loses_only_a_sum_or_a_mean(cells, statistic):
    table = flats(12_000)
    last = ",".join(["", *table.iloc[:, 1:].agg(statistic).round(3).astype(str)])
    assert len(cells(table.to_csv(index=False) + last).text) == 12_000 + (statistic == "min")


def test_name_that_starts_with_a_digit_is_a_name(cells):
    result = cells(f",North,North,North\ncity,10min,rooms,price\n{RECORDS}")
    assert list(result.text) == ["city", "10min", "rooms", "price"]


def test_row_names_are_found_in_a_narrow_table(cells):
    table = FLATS[["size", "price"]]
    result = cells(table.to_csv(sep="\t").removeprefix("\t"))
    assert_reads_as(result, table.reset_index(names="(column 1)"))
