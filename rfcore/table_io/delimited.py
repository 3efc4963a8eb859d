"""Split UTF-8 text into cells with Arrow's CSV parser."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rfcore.table_io.cells import TOP_ROW_COUNT, check_size
from rfcore.table_io.options import InputError
from rfcore.table_io.strings import get_name_key

DELIMITERS = ",;\t| "
OTHER_DELIMITER = re.compile(r"[;\t|]|(?<!\d),|,(?!\d)")  # a comma between digits is a number's
QUOTED_CELL = rb'(?:"[^"]*+")++'


def read_delimited(
    data: bytes, delimiter: str | None, saved_names: list[str], max_rows: int | None
) -> tuple[pd.DataFrame, str]:
    """Return the cells, indexed by line number, and the delimiter."""
    if re.match(rb"(?i)\s*<(?:[!?]|html|table)", data):
        raise InputError("The file is HTML or XML", "open it in a spreadsheet and save it as CSV")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    sample = _take_lines(data, TOP_ROW_COUNT)
    delimiter = {"tab": "\t", "space": " "}.get(delimiter or "", delimiter) or max(
        DELIMITERS, key=lambda candidate: _score_delimiter(sample, candidate, saved_names)
    )
    data, error_offset = _validate_quotes(data, delimiter)
    data = _take_lines(data, max_rows) if max_rows else data
    if error_offset < len(data):
        row = data.count(b"\n", 0, error_offset) + 1
        raise InputError(f"Row {row} has an unmatched or misplaced quote.")
    column_count = _parse_csv(_take_lines(data, TOP_ROW_COUNT), delimiter).shape[1]
    text = _parse_csv(data, delimiter, column_count).to_pandas().rename(columns=int)
    text.index += 1
    if b'"' in data and _count_line_breaks(memoryview(data)[:-1]) >= len(text):  # cells span lines
        break_counts = sum(cells.str.count("\n").fillna(0) for _, cells in text.items())
        text.index += pd.Series(break_counts).cumsum().shift(fill_value=0).to_numpy(int)
    return text, delimiter


def _count_line_breaks(data: bytes | memoryview) -> int:
    """Several times as fast as `bytes.count`. Blocks keep the mask in the CPU cache."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**19 + 1)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _take_lines(data: bytes, line_count: int) -> bytes:
    return next(re.finditer(rb"(?:\n*+.*+){0,%d}" % line_count, data))[0]


def _validate_quotes(data: bytes, delimiter: str) -> tuple[bytes, int]:
    """Strip padding that Arrow would keep, and return the offset of the first misplaced quote.

    Arrow itself lets an unmatched quote consume the following lines.
    """
    other = rb"[^%b\n]" % re.escape(delimiter.encode())
    if delimiter == " ":
        data = re.sub(rb"(?m)(%b)|^ +| +(?= |$)" % QUOTED_CELL, rb"\1", data)
    if b'"' not in data:
        return data, len(data)
    if delimiter != " " and (b' "' in data or b'" ' in data):
        data = re.sub(rb"(?<!%b) *+(%b) *" % (other, QUOTED_CELL), rb"\1", data)
    valid_text = rb'(?:[^"]++|(?<=%b)"|%b(?!%b))*+' % (other, QUOTED_CELL, other)
    return data, next(re.finditer(valid_text, data)).end()


def _score_delimiter(sample: bytes, delimiter: str, saved_names: list[str]) -> tuple[int, int, int]:
    """Rank by saved names found, then by rows that split evenly and fully, then by width."""
    sample, error_offset = _validate_quotes(sample, delimiter)
    try:
        block = _parse_csv(sample[:error_offset], delimiter).to_pandas().to_numpy()
    except InputError:  # too many columns
        return 0, 0, 1
    rows = [cells for row in block if any(cells := row[pd.notna(row)].tolist())]
    keys = set(map(get_name_key, saved_names))
    name_counts = [len(keys.intersection(map(get_name_key, row))) for row in rows if keys]
    width = max(pd.Series(map(len, rows)).mode(), default=1)
    even_rows = [row for row in rows if len(row) == width > 1]
    # Titles have spaces too, and so may the values of a model's only column.
    if delimiter == " " and (len(even_rows) <= len(rows) / 2 or len(keys) == 1):
        even_rows = []
    score = sum(1 if OTHER_DELIMITER.search(" ".join(row)) else 2 for row in even_rows)
    return max(name_counts, default=0), score, width if even_rows else 0


def _parse_csv(data: bytes, delimiter: str, column_count: int = 1) -> pa.Table:
    """Pad short rows with nulls. If a row is longer than `column_count`, parse again."""
    check_size(row_count=_count_line_breaks(data), column_count=column_count)
    names, long_row_lengths = list(map(str, range(column_count))), set()

    def record_long_row(row: csv.InvalidRow) -> str:
        long_row_lengths.add(row.actual_columns)
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(data or b"\n"),
        csv.ReadOptions(column_names=names, block_size=2**23),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            pad_short_rows=True,
            invalid_row_handler=record_long_row,
        ),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
    )
    return _parse_csv(data, delimiter, max(long_row_lengths)) if long_row_lengths else table
