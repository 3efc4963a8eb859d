"""Read the target column, and infer the task."""

from dataclasses import replace

import pandas as pd

from rfcore._dataset.roles import ColumnRoles, Task
from rfcore.table_io import Cells, InputError, Note, NoteKind, infer_types
from rfcore.table_io.options import quote
from rfcore.table_io.strings import NOT_AVAILABLE, fullmatch

MIN_ROWS = 20
MAX_CLASSES = 200
MAX_INTEGER_CLASSES = 10  # an integer target with more distinct values is a regression target


def read_target(cells: Cells, roles: ColumnRoles) -> tuple[pd.Series, Task, list[Note]]:
    """Return floats or class labels, for the rows whose target is not missing."""
    name, is_categorical = roles.target, roles.task == Task.CLASSIFICATION
    text = cells.text[~fullmatch(cells.text[name], NOT_AVAILABLE)]
    is_number = fullmatch(text[name], r"[-+]?\d[\d.,]*")
    is_symbol = fullmatch(text[name], r"[^\pL\pN+]+")
    if is_categorical and is_number.any() and (is_number | is_symbol).all():
        text = text[is_number]  # as in a numeric column, a cell such as ":" is missing
    cells = replace(cells, text=text)
    table = infer_types(cells, [name], categorical=[name] if is_categorical else [])
    note_kinds = {note.kind for note in table.notes}
    if roles.task == Task.REGRESSION and NoteKind.READ_AS_LABELS in note_kinds:
        table = infer_types(cells, [name], numeric=[name])
    for note in table.notes:
        if note.kind is NoteKind.SUSPECTED_CODE and name not in roles.numeric:
            raise InputError(
                f"The target has {quote(note.value)} in row {note.row}, far from its other values",
                f"if it means a missing value, use --missing {note.detail}; if not, use "
                f"--numeric {quote(name)} or --task classification",
            )
    y, kind = table.frame[name].dropna(), table.types[name].kind
    if len(y) < MIN_ROWS:
        raise InputError(
            f"{quote(name)} has a value in {len(y)} rows; expected {MIN_ROWS} or more."
        )
    if y.nunique() == 1:
        constant = quote(text[name][y.index[0]])
        raise InputError(f"{quote(name)} is always {constant}, so there is nothing to predict.")
    if kind == "date" or (kind == "category" and roles.task == Task.REGRESSION):
        content = "dates" if kind == "date" else "text"
        raise InputError(f"{quote(name)} holds {content}, and regression needs numbers.")

    task = Task(roles.task or _infer_task(y))
    if task is Task.CLASSIFICATION:
        labels = _read_class_labels(replace(cells, text=text.loc[y.index]), name)
        y = labels.groupby(y).transform("first")  # so that 1 and 1.0 are one class
    return y, task, [note for note in table.notes if note.kind is not NoteKind.SUSPECTED_CODE]


def _infer_task(y: pd.Series) -> Task:
    if y.dtype == "category" or y.nunique() == 2:
        return Task.CLASSIFICATION
    is_coded = y.mod(1).eq(0).all() and y.nunique() <= min(MAX_INTEGER_CLASSES, len(y) / 5)
    return Task.CLASSIFICATION if is_coded else Task.REGRESSION


def _read_class_labels(cells: Cells, name: str) -> pd.Series:
    """Labels keep their spelling, so that class 007 is predicted as 007."""
    labels = infer_types(cells, [name], categorical=[name]).frame[name].astype("str")
    if labels.nunique() > min(MAX_CLASSES, len(labels) / 2):
        raise InputError(
            f"{quote(name)} has {labels.nunique():,} labels in {len(labels):,} rows, such as "
            f"{quote(labels.iloc[0])}. Classification takes up to {MAX_CLASSES} that repeat."
        )
    return labels
