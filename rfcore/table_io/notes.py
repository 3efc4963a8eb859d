"""Records of what the reader skipped, merged, filled or assumed, and their text."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import Enum

from rfcore._formatting import format_list
from rfcore.table_io.options import quote


class NoteKind(Enum):
    """Each value is a format string over the fields of a Note."""

    ENCODING = "The encoding was guessed to be {detail}, which gives {value}; see --encoding."
    SHEET = "Of {count} sheets, {value} is the largest; --sheet selects another."
    ERROR_CELLS = "Error cells read as missing: {cells}."
    EMPTY_FORMULAS = "Formulas with no stored value, read as missing: {count}. Save from Excel."
    MERGED_CELLS = "Cells filled with the value of their merged range: {count}."
    UNFILLED_MERGES = "Merged ranges whose value is read only in their first cell: {count}."
    TITLE = "The text above the header, in row {row}, was skipped."
    TWO_ROW_HEADER = "Rows {detail} together name the columns (--header-row)."
    ROW_NAMES = "The header is one cell short, so the first column was read as row names."
    AMBIGUOUS_HEADER = "Row {row} is the header, but {value} looks like data; see --no-header."
    CAPTIONS = "Rows skipped as part of the header: {detail} (--skip-rows)."
    EMPTY_ROWS = "Empty rows were skipped: {count}."
    REPEATED_HEADER = "Rows skipped for repeating the header: {detail}."
    SKIPPED_ROW = "Row {row} was skipped: it is {detail}."
    SCORED_ROW = "Row {row} was scored, though it is {detail}."
    MISSING_MARKERS = "Markers read as missing: {cells}."
    MISSING_WORDS = "Words read as missing: {cells}."
    MISSING_CODES = "Codes read as missing: {cells}."
    SUSPECTED_CODE = (
        "{value}, in {count} cells, is far from the other values. If it means a missing value, "
        "use --missing {detail}."
    )
    READ_AS_LABELS = "Read as labels, since {cell} {detail}."
    MERGED_SPELLINGS = "Other spellings merged into their levels: {cells}, read as {detail}."
    FLAGS = "Letters after numbers were ignored as flags: {cells}."
    MULTIPLIERS = "Suffixes are multipliers: {cell} is {detail}."
    ASSUMED_CONVENTION = "{cell} is {detail}."
    OTHER_CONVENTION = "Read as {detail}."
    TWO_DIGIT_YEARS = "Two-digit years were read as {detail}; --first-year changes the century."
    TEXT_DATES = "{detail} dates are stored as text. Check the others for swapped day and month."
    OUT_OF_RANGE = "Every value, such as {cell}, is outside the training range."


@dataclass(frozen=True)
class Note:
    """`row` and `value` are those of the first of `count` affected cells or rows."""

    kind: NoteKind
    column: str | None = None
    row: object = None
    value: str | None = None
    count: int = 1
    detail: str = ""

    def __str__(self) -> str:
        cell, count = f"{quote(self.value)} in row {self.row}", f"{self.count:,}"
        fields = {"value": quote(self.value), "count": count, "cells": f"{count}, such as {cell}"}
        text = self.kind.value.format_map(asdict(self) | fields | {"cell": cell})
        return text if self.column is None else f"Column {quote(self.column)}: {text}"


def format_notes(notes: Iterable[Note], max_per_kind: int | None = None) -> list[str]:
    """Return lines grouped by kind. Routine missing-value markers take one line in all."""
    groups: dict[NoteKind, list[Note]] = {}
    for note in notes:
        groups.setdefault(note.kind, []).append(note)
    lines: list[str] = []
    for kind, group in groups.items():
        count = 1 if kind is NoteKind.MISSING_MARKERS else max_per_kind or len(group)
        lines += map(str, group[:count])
        if others := [quote(n.column) if n.column else f"row {n.row}" for n in group[count:]]:
            lines[-1] += f" Likewise {format_list(others, 20)}."
    return lines
