"""Convert a table's cells to typed columns, by inference or by a model's saved types."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import pandas as pd

from rfcore._formatting import format_list
from rfcore.table_io.cells import Cells
from rfcore.table_io.column import ColumnType, Kind, TextColumn
from rfcore.table_io.dates import DATE, ZONED_DATE
from rfcore.table_io.inference import infer_column_type
from rfcore.table_io.labels import convert_labels, infer_levels
from rfcore.table_io.notes import Note
from rfcore.table_io.options import InputError, quote
from rfcore.table_io.parsing import FileContext, ParsedColumn, apply_column_type
from rfcore.table_io.strings import fullmatch

type TypedColumn = tuple[ColumnType, pd.Series, list[Note]]


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # indexed by row number in the file
    types: dict[str, ColumnType]
    notes: list[Note]


def infer_types(
    cells: Cells,
    names: Iterable[str],
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
) -> Table:
    """Read the columns in `names` as numbers, dates or times where they are, or else as labels."""
    get_conventions = cache(lambda kind: _find_conventions(cells, kind))
    context = FileContext(cells.options, cells.delimiter, get_conventions)

    def convert(name: str) -> TypedColumn:
        codes, is_labels = get_missing_codes(cells, name), name in categorical
        column = TextColumn(cells.text[name], cells.storage.get(name), codes)
        if not is_labels and (result := infer_column_type(column, context, name in numeric)):
            return *result, column.notes
        levels, ordered = column.storage.levels or infer_levels(column), bool(column.storage.levels)
        label_type = ColumnType(Kind.CATEGORY, missing_codes=codes, levels=levels, ordered=ordered)
        return label_type, convert_labels(column, label_type), column.notes

    return _build_table(convert, list(names), cells.text.index)


def apply_types(cells: Cells, types: dict[str, ColumnType]) -> Table:
    """Read columns as they were read in training, under the names that they had then."""
    file_names = match_columns(cells, list(types))
    context = FileContext(cells.options, cells.delimiter, footnote_rows=cells.footnote_rows)

    def convert(name: str) -> TypedColumn:
        saved, file_name = types[name], file_names[name]
        codes = saved.missing_codes + get_missing_codes(cells, file_name)
        column = TextColumn(cells.text[file_name], cells.storage.get(file_name), codes)
        if saved.kind == Kind.CATEGORY:
            return saved, convert_labels(column, saved), column.notes
        if saved.has_time_zone is not None:
            _check_time_zones(column, saved.has_time_zone)
        return saved, apply_column_type(column, saved, context), column.notes

    return _build_table(convert, list(types), cells.text.index)


def _check_time_zones(column: TextColumn, expects_zone: bool) -> None:
    """Zoned dates become UTC and naive ones don't, so mixing them would shift the new dates."""
    is_mismatch = fullmatch(column.ascii_cells, ZONED_DATE) != expects_zone
    problem = f"has {'no' if expects_zone else 'a'} time zone, unlike the training dates"
    remedy = "add its offset, such as Z or +01:00" if expects_zone else "remove the offset"
    column.reject_cells(is_mismatch & fullmatch(column.ascii_cells, DATE), problem, remedy)


def match_columns(cells: Cells, names: list[str]) -> dict[str, str]:
    """Map each of a model's column names to the file's."""
    matches = {name: column for name in names if (column := cells.find_column(name))}
    if missing := format_list([quote(name) for name in names if name not in matches], 5):
        hint = "" if matches else f" {cells.describe_header()}"
        raise InputError(f"The model needs columns that are missing: {missing}.{hint}")
    return matches


def get_missing_codes(cells: Cells, name: str) -> list[str]:
    """Return the `missing` option's codes for every column, and those for column `name`."""
    entries = [str(entry).rpartition("=") for entry in cells.options.missing]
    if not all(code for _, _, code in entries):
        raise InputError("--missing takes CODE or COLUMN=CODE, and a code can't be empty.")
    return [
        code for column, _, code in entries if not column or cells.require_column(column) == name
    ]


def _build_table(convert: Callable[[str], TypedColumn], names: list[str], rows: pd.Index) -> Table:
    # Arrow and numpy release the GIL, but on short columns threads only contend for it.
    with ThreadPoolExecutor(4 if len(rows) > 5_000 else 1) as pool:
        results = dict(zip(names, pool.map(convert, names), strict=True))
    return Table(
        pd.DataFrame({name: result[1] for name, result in results.items()}, rows, copy=False),
        {name: result[0] for name, result in results.items()},
        [note for result in results.values() for note in result[2]],
    )


def _find_conventions(cells: Cells, kind: Kind) -> dict[str, str]:
    """Return the convention of each column whose first rows can be read in only one way."""
    conventions = {}
    for name, text in cells.text.head(1_000).items():
        if text.str.contains(r"\d[-/.,]\d").any():
            parsed = ParsedColumn(TextColumn(text, cells.storage.get(name)), kind, FileContext())
            best, *ties = parsed.list_best_conventions()
            if not (ties or parsed.is_invalid.any()):
                conventions[name] = best
    return conventions
