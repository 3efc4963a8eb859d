"""Numbers, dates and times that are stored as strings, typed by the file reader's engine."""

import warnings

import numpy as np
import pandas as pd

from .._kernels.layout import Array
lazy from ..table_io.column import ColumnType, Kind, TextColumn
lazy from ..table_io.inference import FEW_VALUES, infer_column_type
lazy from ..table_io.notes import NoteKind
lazy from ..table_io.options import InputError
lazy from ..table_io.parsing import FileContext, apply_column_type


def infer_text_type(strings: pd.Series) -> ColumnType | None:
    """Return how to parse `strings`, or None if they are labels."""
    column = TextColumn(strings)
    label_hint = f"If they are labels, use X[{strings.name!r}].astype('category')."
    hint = f"Convert it with pd.to_numeric or pd.to_datetime. {label_hint}"
    try:
        result = infer_column_type(column, FileContext())
    except InputError as error:
        if len(column.cells) <= FEW_VALUES:
            return None
        if 2 * len(column.cells) <= len(strings) and strings.dropna().str.isalnum().all():  # codes
            warnings.warn(f"{error.problem}. It is read as labels. {hint}", stacklevel=2)
            return None
        raise ValueError(f"{error.problem}. {hint}") from None
    for note in column.notes:
        if note.kind is NoteKind.READ_AS_LABELS and len(column.cells) > FEW_VALUES:
            message = f"Column {strings.name!r} has {note.value!r}. It is read as labels."
            warnings.warn(f"{message} {hint}", stacklevel=2)
    if (
        result
        and 2 < len(column.cells) <= len(strings) / 2
        and strings.dropna().str.isdigit().all()
    ):
        message = f"Column {strings.name!r} holds integers as strings, and is read as numbers."
        warnings.warn(f"{message} {label_hint}", stacklevel=2)
    return result[0] if result else None


def parse_text(strings: pd.Series, text_type: ColumnType, warn: bool) -> Array:
    """Return numbers, or seconds for dates and times."""
    column = TextColumn(strings)
    try:
        values = apply_column_type(column, text_type, FileContext()).to_numpy()
    except InputError as error:
        raise ValueError(f"{error.problem}. Use pd.to_numeric or pd.to_datetime.") from None
    for note in column.notes:
        if warn and note.kind in (NoteKind.MISSING_WORDS, NoteKind.FLAGS):
            warnings.warn(str(note), stacklevel=2)
    if text_type.kind == Kind.DATE:
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return (values * 3600).round(6) if text_type.kind == Kind.TIME else values
