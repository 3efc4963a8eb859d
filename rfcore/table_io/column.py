"""One column of strings, and the type that is inferred for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rfcore.table_io.notes import Note, NoteKind
from rfcore.table_io.options import InputError, quote
from rfcore.table_io.strings import fold_text, fullmatch, normalize_digits, trim_cells


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TIME = "time"  # a time of day or a duration, in hours
    CATEGORY = "category"


@dataclass(frozen=True)
class ColumnType:
    """How a column is read. Models save it as JSON, so the fields' names are a file format."""

    kind: Kind
    unit: str = ""
    convention: str | None = None  # such as the decimal mark; None if no cell depended on one
    option: str | None = None  # the convention that the user gave, which only breaks ties
    first_year: int = 1969  # of the 100 years that two-digit years map to
    missing_codes: list[str] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    ordered: bool = False
    has_multipliers: bool = False  # as in 19M and 201k
    has_flags: bool = False  # as in "8.7 p", for provisional
    has_time_zone: bool | None = None  # None if the training dates were mixed
    value_range: list[float] = field(default_factory=list)  # in training; dates in microseconds

    @classmethod
    def from_saved(cls, saved: dict) -> ColumnType:
        return cls(**{item.name: saved[item.name] for item in fields(cls) if item.name in saved})


@dataclass(frozen=True)
class Storage:
    """What a typed file records about a column, beyond its strings."""

    numbers: pd.Series | None = None  # by row number; they override the parsed strings
    is_text: bool = False
    is_duration: bool = False
    levels: list[str] = field(default_factory=list)  # of an ordered category
    unsupported: str | None = None  # the name of a type that has no string form


class TextColumn:
    """A dictionary-encoded column. Every rule and mask applies to its distinct filled `cells`."""

    def __init__(
        self, text: pd.Series, storage: Storage | None = None, missing_codes: Sequence[str] = ()
    ) -> None:
        self.name, self.rows, self.storage = str(text.name), text.index, storage or Storage()
        self.missing_codes, self.notes = list(missing_codes), list[Note]()
        if self.storage.unsupported:
            problem = f"Column {quote(self.name)} holds {self.storage.unsupported}"
            raise InputError(problem, "use --drop")
        if len(text) > 50_000 and text.iloc[:5_000].nunique() > 4_000:  # encoding would not pay
            self.codes, self.counts, distinct = np.arange(len(text)), np.ones(len(text), int), text
        else:
            self.codes, distinct = text.array.factorize(use_na_sentinel=False)
            self.counts = np.bincount(self.codes)
        self.cells = trim_cells(distinct).fill_null("")
        is_filled = np.asarray(pc.binary_length(self.cells)) > 0
        if missing_codes:
            pattern = "|".join(map(_get_code_pattern, missing_codes))
            is_code = fullmatch(normalize_digits(self.cells), f"(?i:{pattern})")
            self.add_note(NoteKind.MISSING_CODES, is_code)
            is_filled &= ~is_code
        if not is_filled.all():
            self.codes = np.where(is_filled, is_filled.cumsum() - 1, -1)[self.codes]
            self.cells, self.counts = self.cells.filter(is_filled), self.counts[is_filled]
        self.ascii_cells = normalize_digits(self.cells)

    def count_rows(self, mask: np.ndarray) -> int:
        return int(self.counts.sum(where=mask)) if mask.any() else 0

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Return each row's entry of the per-cell `values`, or NaN for a blank row."""
        return np.append(values, np.array([None], values.dtype))[self.codes]

    def add_note(self, kind: NoteKind, mask: np.ndarray, detail: str = "") -> None:
        if mask.any():
            row, value = self._locate(mask)
            self.notes.append(Note(kind, self.name, row, value, self.count_rows(mask), detail))

    def reject_cells(self, mask: np.ndarray, problem: str, remedy: str) -> None:
        """Raise InputError, naming the first cell in `mask`, if there is one."""
        if count := self.count_rows(mask):
            row, value = self._locate(mask)
            cell = f"In column {quote(self.name)}, {quote(value)} in row {row}"
            raise InputError(f"{cell} {problem}" + f" ({count:,} such cells)" * (count > 1), remedy)

    def _locate(self, mask: np.ndarray) -> tuple[object, str]:
        code = mask.argmax()
        return self.rows[self.codes == code][:1].tolist()[0], self.cells[code].as_py()


def _get_code_pattern(code: str) -> str:
    """Match a missing-value code with any trailing zeros, except three, which may be thousands."""
    if not (number := re.fullmatch(r"(-?\d+)(?:[.,](\d*?)0*)?", fold_text(code))):
        return re.escape(fold_text(code).removesuffix(".")) + r"\.?"
    whole, decimals = number.groups()
    return f"{whole}[.,]{decimals}0*" if decimals else whole + r"(?:[.,](?:0{0,2}|0{4,}))?"
