"""Parse a column as one kind under every convention, and select the convention.

A convention is a decimal mark, an order of day, month and year, or the unit of 45 in 45:30.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from rfcore.table_io.column import ColumnType, Kind, TextColumn
from rfcore.table_io.dates import parse_dates, parse_times
from rfcore.table_io.notes import NoteKind
from rfcore.table_io.numbers import parse_numbers
from rfcore.table_io.options import ReadOptions
from rfcore.table_io.strings import MISSING_MARKER, NO_VALUE, fullmatch

OPTION_NAMES = {Kind.NUMBER: "--decimal", Kind.DATE: "--dates"}


@dataclass(frozen=True)
class FileContext:
    """The evidence outside a column. The defaults are those of a comma-separated file."""

    options: ReadOptions = field(default_factory=ReadOptions)
    delimiter: str | None = ","
    get_conventions: Callable[[Kind], dict[str, str]] = lambda kind: {}  # by unambiguous column
    footnote_rows: Iterable[int] = ()

    def get_option(self, kind: Kind) -> str | None:
        return {Kind.NUMBER: self.options.decimal, Kind.DATE: self.options.dates}.get(kind)


class ParsedColumn:
    """The `values` of a column's cells under each convention; NaN where it cannot read a cell."""

    def __init__(
        self, column: TextColumn, kind: Kind, context: FileContext, saved: ColumnType | None = None
    ) -> None:
        self.column, self.context = column, context
        self.kind, self.type = kind, saved or ColumnType(kind)
        self.has_short_year = np.zeros(len(column.cells), bool)
        if kind == Kind.DATE:
            first_year = context.options.first_year or (saved.first_year if saved else None)
            self.values, self.has_short_year = parse_dates(column.ascii_cells, first_year)
        elif kind == Kind.TIME:
            self.values = parse_times(column.ascii_cells)
        elif column.storage.is_duration and saved:  # version 1 models hold durations as seconds
            self.values = {"point": parse_times(column.ascii_cells)["hours"] * 3600}
        else:
            self.values, self.type = parse_numbers(column, saved)
        self.any_value = reduce(np.fmin, self.values.values())
        self.is_parsed = ~np.isnan(self.any_value)

    def match_unparsed(self, pattern: str) -> np.ndarray:
        """Return a mask of the cells that no convention reads and that match `pattern`."""
        if (mask := ~self.is_parsed).any():
            mask[~self.is_parsed] = fullmatch(self.column.cells.filter(mask), pattern)
        return mask

    @cached_property
    def is_invalid(self) -> np.ndarray:
        """Unparsed cells with a digit. Unlike a word, such a cell has a value to lose."""
        return ~self.is_parsed & ~self.match_unparsed(NO_VALUE)

    def get_values(self, convention: str | None) -> np.ndarray:
        return self.values[convention] if convention else self.any_value

    def find_conflicts(self, convention: str) -> np.ndarray:
        return self.is_parsed & np.isnan(self.values[convention])

    def find_ambiguous(self, conventions: Iterable[str]) -> np.ndarray:
        values = [self.values[convention] for convention in conventions]
        return reduce(np.fmin, values) < reduce(np.fmax, values)

    def list_best_conventions(self) -> list[str]:
        """Return the conventions that read the most rows."""
        errors = {name: self.column.count_rows(self.find_conflicts(name)) for name in self.values}
        if "year-first" in errors:
            # Most short dates can be read backwards, but then their days scatter over 30 years.
            usual = min("day-first", "month-first", key=errors.__getitem__)
            pair = np.array([self.values["year-first"], self.values[usual]])
            both = pair[:, ~np.isnan(pair).any(axis=0)]
            is_scattered = both.size and np.ptp(both[0]) >= np.ptp(both[1])
            is_needed = (~np.isnan(pair[0])).sum() > 2 * both.shape[1]
            if not self.has_short_year.any() or (is_scattered and not is_needed):
                del errors["year-first"]
        return [name for name, count in errors.items() if count == min(errors.values())]

    def add_example(self, kind: NoteKind, mask: np.ndarray, convention: str, reason: str) -> None:
        if mask.any():
            value = self.values[convention][mask.argmax()]
            text = str(value.astype("M8[D]")) if self.kind == Kind.DATE else f"{value:.10g}"
            self.column.add_note(kind, mask, text + reason)

    def break_tie(self, conventions: list[str]) -> str | None:
        """Follow the other columns, or else the delimiter. None if no cell depends on it."""
        if not (is_ambiguous := self.find_ambiguous(conventions)).any():
            return None
        delimiter, option = self.context.delimiter, OPTION_NAMES[self.kind]
        # Other columns can't tell whether this one starts with the year.
        others = {} if "year-first" in conventions else self.context.get_conventions(self.kind)
        agreed = [name for name in conventions if {name} == {*others.values()}]
        choice, reason = min(agreed, default=""), "as in the file's other columns"
        if self.kind == Kind.NUMBER:  # files with decimal commas are separated by semicolons
            has_comma = fullmatch(self.column.cells.filter(is_ambiguous), ".*,.*").any()
            expected = {",": "point", ";": "comma" if has_comma else choice}.get(delimiter or "")
            if not choice and delimiter != ";" and (expected or not has_comma):
                choice, reason = "point", "as is usual in such a file"
            choice = choice if expected in (None, choice) else ""
        if not choice:
            remedy = "use " + " or ".join(f"{option} {name}" for name in conventions)
            self.column.reject_cells(is_ambiguous, "can be read more than one way", remedy)
        detail = f", {reason} ({option})"
        self.add_example(NoteKind.ASSUMED_CONVENTION, is_ambiguous, choice, detail)
        return choice

    def convert(self, convention: str | None, remedy: str) -> pd.Series:
        """Return a value for each row. Words are missing; an invalid cell raises InputError."""
        column, unit = self.column, self.type.unit
        if self.is_invalid.any():
            record_codes = column.codes[~column.rows.isin(self.context.footnote_rows)]
            is_invalid = self.is_invalid & np.isin(np.arange(len(column.cells)), record_codes)
            problem = f"isn't written like a {self.kind}{unit and f' in {unit}'}"
            column.reject_cells(is_invalid, problem, f"correct it, or use {remedy}")
        is_marker = self.match_unparsed(MISSING_MARKER)
        column.add_note(NoteKind.MISSING_MARKERS, is_marker)
        column.add_note(NoteKind.MISSING_WORDS, ~self.is_parsed & ~is_marker)
        values = self.get_values(convention)
        if (is_short := self.has_short_year & ~np.isnan(values)).any():
            years = values[is_short].astype("M8[Y]")
            column.add_note(NoteKind.TWO_DIGIT_YEARS, is_short, f"{years.min()} to {years.max()}")
        if self.type.has_flags:
            column.add_note(NoteKind.FLAGS, fullmatch(column.cells, r".*\d [a-z]+"))
        if self.type.has_multipliers:
            has_suffix = self.is_parsed & fullmatch(column.cells, r".*\pL")
            self.add_example(NoteKind.MULTIPLIERS, has_suffix, convention or "point", "")
        return pd.Series(column.decode(values), column.rows, copy=False)


def apply_column_type(column: TextColumn, saved: ColumnType, context: FileContext) -> pd.Series:
    """Convert new cells to the numbers, dates or hours that `saved` describes."""
    parsed = ParsedColumn(column, saved.kind, context, saved)
    convention, option = saved.convention, context.get_option(saved.kind)
    if saved.kind == Kind.TIME:
        convention = convention or "hours"
    # Repeating the training run's option says only that this file is written like that one.
    elif option and (option != saved.option or convention is None):
        convention = option
    elif convention is None and (is_ambiguous := parsed.find_ambiguous(parsed.values)).any():
        fitting = [name for name, v in parsed.values.items() if not np.isnan(v[is_ambiguous][0])]
        convention = parsed.break_tie(fitting)
    if convention and (conflicts := parsed.find_conflicts(convention)).any():
        other = next(name for name, v in parsed.values.items() if not np.isnan(v[conflicts][0]))
        remedy = f"if the whole file is written like it, use {OPTION_NAMES[saved.kind]} {other}"
        column.reject_cells(conflicts, f"isn't {convention}, the column's convention", remedy)
    if saved.convention not in (None, convention):
        detail = f"{convention}, not {saved.convention} as in training"
        column.add_note(NoteKind.OTHER_CONVENTION, parsed.is_parsed, detail)
    elif convention and saved.convention and saved.kind != Kind.TIME:
        reason = f", as in the training file ({OPTION_NAMES[saved.kind]})"
        is_ambiguous = parsed.find_ambiguous(parsed.values)
        if is_ambiguous.any() and len(parsed.list_best_conventions()) > 1:
            parsed.add_example(NoteKind.ASSUMED_CONVENTION, is_ambiguous, convention, reason)
    numbers, limits = parsed.get_values(convention).astype(float), saved.value_range
    if limits and ((numbers < limits[0]) | (numbers > limits[1]))[parsed.is_parsed].all():
        column.add_note(NoteKind.OUT_OF_RANGE, parsed.is_parsed)
    return parsed.convert(convention, "--missing")
