"""Read workbooks and Parquet. Numbers keep their stored values; dates become ISO 8601 strings."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from rfcore._formatting import format_list
from rfcore.table_io.cells import Grid, check_size
from rfcore.table_io.column import Storage
from rfcore.table_io.notes import Note, NoteKind
from rfcore.table_io.options import InputError, quote

# What calamine reads as blank cells without reporting it, as patterns in a workbook's XML.
UNREPORTED_BLANKS = {
    NoteKind.EMPTY_FORMULAS: rb'(?<!t="str")><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>',
    NoteKind.UNFILLED_MERGES: rb'<table:table-cell [^>]*-spanned="(?!1")',
}


def read_workbook(data: bytes, sheet_name: str | None, max_rows: int | None) -> Grid:
    notes, is_ods = [], False
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            is_ods = "content.xml" in archive.namelist()
            parts = [name for name in archive.namelist() if name.endswith(".xml") and not max_rows]
            for kind, pattern in UNREPORTED_BLANKS.items():
                if count := sum(len(re.findall(pattern, archive.read(name))) for name in parts):
                    notes.append(Note(kind, count=count))
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [name for name in book.sheet_names if name == sheet_name] if sheet_name else visible
        if not names:
            target = f"sheet {quote(sheet_name)}" if sheet_name else "visible sheet"
            choices = format_list(map(quote, book.sheet_names))
            raise InputError(f"There is no {target}. The sheets are {choices}", "use --sheet")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(names) > 1:
        notes.append(Note(NoteKind.SHEET, value=sheet.name, count=len(names)))
    check_size(row_count=sheet.height, column_count=sheet.width)
    cells = np.array(sheet.to_python(nrows=max_rows, preserve_errors=True), object, ndmin=2)
    origin = np.array(sheet.start or (0, 0))
    rows = pd.RangeIndex(len(cells)) + origin[0] + 1
    if count := _fill_merged_ranges(cells, [] if is_ods else sheet.merged_cell_ranges, origin):
        notes.append(Note(NoteKind.MERGED_CELLS, count=count))
    match_type = np.vectorize(lambda cell, *types: type(cell) in types, [bool], excluded={1, 2})
    if (is_error := match_type(cells, CellError)).any():
        row, value = rows[is_error.any(axis=1)][0], cells[is_error][0].value
        notes.append(Note(NoteKind.ERROR_CELLS, None, row, value, int(is_error.sum())))
        cells[is_error] = ""
    text, storage = {}, {}
    for position, column in enumerate(cells.T):
        is_number = match_type(column, int, float)
        strings = pd.Series(map(str, column), rows, "str")
        text[position] = strings.mask(is_number, strings.str.removesuffix(".0"))
        storage[position] = Storage(pd.Series(column[is_number], rows[is_number], float))
    return Grid(pd.DataFrame(text), storage=storage, notes=notes)


def _fill_merged_ranges(cells: np.ndarray, ranges: list, origin: np.ndarray) -> int:
    """Copy each range's first cell over the range, and return the number of cells filled."""
    count = 0
    for corners in ranges:
        (top, left), (bottom, right) = corners - origin
        if min(top, left) >= 0 and (block := cells[top : bottom + 1, left : right + 1]).size:
            is_heading = left == 0 and (cells[top, 1:] == "").all()  # or a footnote
            if not is_heading:
                block[:] = block[0, 0]
                count += block.size - 1
    return count


def read_parquet(path: Path, max_rows: int | None) -> Grid:
    """Read a file, or a directory of parts."""
    file_format = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")  # ns ends in 2262
    dataset = ds.dataset(path, format=file_format, partitioning="hive")
    if not (parts := sorted(dataset.get_fragments(), key=lambda part: _pad_numbers(part.path))):
        raise InputError(f"The directory {path.name} holds no Parquet file.")
    schemas = [dataset.schema, *(part.physical_schema for part in parts)]  # a part may add columns
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    dataset = ds.FileSystemDataset(parts, schema, file_format, dataset.filesystem)
    byte_count = sum(group.total_byte_size for part in parts for group in part.row_groups)
    check_size(byte_count, dataset.count_rows(), len(schema))
    table = dataset.head(0) if max_rows else dataset.to_table()
    metadata = json.loads((parts[0].metadata.metadata or {}).get(b"pandas", "{}"))
    for index in metadata.get("index_columns", []):  # pandas stores a RangeIndex as metadata only
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            labels = index["start"] + index["step"] * np.arange(len(table))
            table = table.append_column(str(index["name"] or "__index_level_0__"), [labels])
    pandas_types = {column.get("field_name"): column for column in metadata.get("columns", [])}
    text, storage, rows = {}, {}, pd.RangeIndex(1, len(table) + 1)
    for position, (name, column) in enumerate(zip(table.column_names, table, strict=True)):
        try:
            strings, storage[position] = _convert_column(column, pandas_types.get(name, {}))
        except pa.ArrowException:  # lists, structs and bytes have no string form
            strings, storage[position] = [""] * len(table), Storage(unsupported=str(column.type))
        text[position] = pd.Series(strings, dtype="str").fillna("").set_axis(rows)
    index_name = "(index)" if "index" in table.column_names else "index"
    names = [re.sub(r"^__index_level_\d+__$", index_name, name) for name in table.column_names]
    return Grid(pd.DataFrame(text), names=names, storage=storage)


def _pad_numbers(name: str) -> str:
    """Return a sort key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _convert_column(chunks: pa.ChunkedArray, pandas_type: dict) -> tuple[pa.Array, Storage]:
    column, types = chunks.combine_chunks(), pa.types
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if (dtype := pandas_type.get("numpy_type", "")).startswith("period"):
        ordinals = column.fill_null(pd.NaT.value).to_numpy()
        column = pa.array(pd.arrays.PeriodArray(ordinals, dtype).to_timestamp())
    if types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    if types.is_duration(column.type):
        return pa.array(column.to_pandas().map(str, na_action="ignore")), Storage(is_duration=True)
    if types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    strings = column.cast(pa.large_string())
    if types.is_dictionary(column.type) and column.type.ordered:
        return strings, Storage(is_text=True, levels=column.dictionary.cast("str").to_pylist())
    # Parquet does not record that a column of numbers was a pandas category.
    is_category = pandas_type.get("pandas_type") == "categorical"
    is_number = any(f(column.type) for f in (types.is_integer, types.is_floating, types.is_decimal))
    if is_number and not (is_category and not pandas_type["metadata"]["ordered"]):
        numbers = np.asarray(column.cast(pa.float64(), safe=False))
        return strings, Storage(pd.Series(numbers, range(1, len(numbers) + 1)))
    return strings, Storage(is_text=not types.is_temporal(column.type))
