"""A table as strings: the Grid that a file holds, and the named Cells found in it."""

import difflib
from dataclasses import dataclass, field

import pandas as pd

from rfcore._formatting import format_list
from rfcore.table_io.column import Storage
from rfcore.table_io.notes import Note
from rfcore.table_io.options import InputError, ReadOptions, quote
from rfcore.table_io.strings import fold_text, get_name_key

MAX_BYTES, MAX_CELLS, MAX_COLUMNS = 1_000_000_000, 50_000_000, 10_000
TOP_ROW_COUNT = 100  # the delimiter and the header are inferred from these rows


def check_size(byte_count: int = 0, row_count: int = 0, column_count: int = 0) -> None:
    for count, limit, unit in [
        (byte_count, MAX_BYTES, "bytes once decompressed"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise InputError(f"The table is over the limit of {limit:,} {unit}", "use a sample")


@dataclass
class Grid:
    """Cells by row number and column position. A cell past the end of its line is NaN."""

    text: pd.DataFrame
    delimiter: str | None = None
    code_page: str | None = None
    names: list[str] | None = None  # only Parquet stores them apart from the rows
    storage: dict[int, Storage] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    """How a file was laid out. It is saved with the model, to read new files."""

    names: list[str]
    captions: list[dict[str, str]] = field(default_factory=list)  # rows of units or questions
    has_row_names: bool = False  # as R writes them: a first column with no header cell
    code_page: str | None = None  # a few new rows are too little text to detect it from


@dataclass(frozen=True)
class Cells:
    """Named columns of trimmed strings, indexed by row number in the file."""

    text: pd.DataFrame
    storage: dict[str, Storage]
    layout: Layout
    options: ReadOptions
    delimiter: str | None
    notes: list[Note]
    footnote_rows: list[int]  # kept only so that every row is scored

    def find_column(self, name: str) -> str | None:
        """Return `name`, or the only column name that differs from it in case and spacing."""
        if name in self.text:
            return name
        matches = [column for column in self.text if get_name_key(column) == get_name_key(name)]
        return matches[0] if len(matches) == 1 else None

    def require_column(self, name: str) -> str:
        if (column := self.find_column(name)) is not None:
            return column
        names = {fold_text(column): column for column in self.text}
        nearest = difflib.get_close_matches(fold_text(name), names, n=1, cutoff=0.7)
        hint = f"Did you mean {quote(names[nearest[0]])}? " if nearest else ""
        raise InputError(f"There is no column {quote(name)}. {hint}{self.describe_header()}")

    def describe_header(self) -> str:
        return (
            f"The columns are {format_list(map(quote, self.text), 30)}; if those aren't the names, "
            "set --header-row, --no-header, --delimiter or --encoding."
        )
