"""Load a file, and drop the columns that can say nothing about a new row."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import numpy as np
import pandas as pd

from rfcore._dataset.roles import ColumnRoles, Task
from rfcore._dataset.target import MIN_ROWS, read_target
from rfcore._formatting import format_list
from rfcore.table_io import Cells, InputError, Note, ReadOptions, Table, infer_types, read_cells
from rfcore.table_io.header import is_placeholder_name
from rfcore.table_io.options import quote
from rfcore.table_io.strings import get_name_key

MIN_DISTINCT_FRACTION = 0.9  # of the labels of an identifier or of free text
IDENTIFIER_WORDS = {"id", "ids", "uuid", "guid", "rownames", "unnamed"}


class DropReason(StrEnum):
    """Why a column is not a feature. Values are for display only."""

    REQUESTED = "dropped on request"
    UNSUPPORTED_TYPE = "unsupported data type"
    CONSTANT = "the same in every row"
    ROW_IDENTIFIER = "row identifier"
    FREE_TEXT = "free text"
    GROUP = "defines the groups"
    TIME = "defines the time order"


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target, indexed by their row number in the file."""

    X: pd.DataFrame  # sorted by column name, so that results don't depend on the file's order
    y: pd.Series  # floats, or class labels as strings
    task: Task
    dropped: dict[str, DropReason]
    notes: list[Note]
    roles: ColumnRoles  # with the file's spelling of each name
    cells: Cells  # the whole file, as strings
    table: Table  # typed columns: X, the group and the time among them
    untimed_rows: pd.Index  # those with a target, but no value in the time column


def load_dataset(
    path: str | Path, roles: ColumnRoles, read_options: ReadOptions | None = None
) -> Dataset:
    """Read the file at `path`. Unusable input raises InputError."""
    cells = read_cells(path, read_options)
    roles = roles.resolve_names(cells)
    y, task, target_notes = read_target(cells, roles)
    text = cells.text.loc[y.index]
    is_first_copy = ~text.duplicated()  # a repeated line would hide an identifier
    split_names = [name for name in (roles.group, roles.time) if name]
    names = sorted(text.columns.drop(roles.target), key=get_name_key)
    candidates = [name for name in names if name not in (*roles.keep, *split_names)]

    # These are dropped before their types are inferred, so that their cells raise no error.
    dropped = {n: DropReason.UNSUPPORTED_TYPE for n, s in cells.storage.items() if s.unsupported}
    for name in candidates:
        if name not in roles.numeric and _is_named_identifier(text.loc[is_first_copy, name]):
            dropped[name] = DropReason.ROW_IDENTIFIER
    dropped |= dict.fromkeys(roles.drop, DropReason.REQUESTED)
    typed_names = [name for name in names if name not in dropped or name in split_names]
    table = _infer_types(replace(cells, text=text), typed_names, roles)

    distinct_rows = table.frame[is_first_copy[table.frame.index]]
    for name in candidates:
        if name not in dropped and (reason := _find_drop_reason(distinct_rows[name])):
            dropped[name] = reason
    for name in set(split_names) - set(roles.keep):
        dropped[name] = DropReason.GROUP if roles.group else DropReason.TIME
    X = table.frame[[name for name in names if name not in dropped]]
    if X.columns.empty:
        reasons = format_list([f"{quote(name)} ({why})" for name, why in dropped.items()], 3)
        detail = f": {reasons}; --keep restores a column" if dropped else ""
        raise InputError(f"No column is left to predict from{detail}.")
    notes = [*cells.notes, *target_notes, *table.notes]
    return Dataset(
        X, y[X.index], task, dropped, notes, roles, cells, table, y.index.difference(X.index)
    )


def _infer_types(cells: Cells, names: list[str], roles: ColumnRoles) -> Table:
    categorical = [*roles.categorical, *filter(None, [roles.group])]
    text_times = [n for n, stored in cells.storage.items() if stored.is_text and n == roles.time]
    table = infer_types(cells, names, categorical, [*roles.numeric, *text_times])
    if not roles.time:
        return table
    if table.types[roles.time].kind == "category":
        raise InputError(f"--time needs dates or numbers, but {quote(roles.time)} holds text.")
    if table.frame[roles.time].count() < MIN_ROWS:
        raise InputError(f"Fewer than {MIN_ROWS} rows have a value in {quote(roles.time)}.")
    return replace(table, frame=table.frame.dropna(subset=roles.time))


def _is_named_identifier(text: pd.Series) -> bool:
    """A name such as customerID only confirms a column of non-fractions that all differ."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name := str(text.name))
    if IDENTIFIER_WORDS.isdisjoint(map(str.lower, words)) and not is_placeholder_name(name):
        return False
    filled = text[text != ""].dropna()
    return len(filled) >= 10 and filled.is_unique and not filled.str.contains(r"\d[.,]\d").any()


def _find_drop_reason(column: pd.Series) -> DropReason | None:
    if column.nunique(dropna=False) == 1:
        return DropReason.CONSTANT
    filled = column.dropna()
    if len(filled) < 10:
        return None
    if column.dtype == "category" and filled.nunique() >= MIN_DISTINCT_FRACTION * len(filled):
        is_sparse = len(filled) < MIN_DISTINCT_FRACTION * len(column)
        is_prose = filled[:1000].astype(str).str.count(" ").mean() > 2.5
        return DropReason.FREE_TEXT if is_sparse or is_prose else DropReason.ROW_IDENTIFIER
    if column.dtype == float and not filled.mod(1).any():
        # A measurement with so many consecutive values would also have ties. A counter has none.
        steps = np.diff(np.sort(filled))
        if steps.min() > 0 and np.sum(steps == 1) >= 10:
            return DropReason.ROW_IDENTIFIER
    return None
