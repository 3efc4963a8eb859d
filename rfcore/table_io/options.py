"""The reader's options and its error. `rfcore --help` imports this module, so it uses no numpy."""

from collections.abc import Sequence
from dataclasses import dataclass

from rfcore._command import UserError

DECIMAL_MARKS = ("point", "comma")
DATE_ORDERS = ("day-first", "month-first", "year-first")


class InputError(UserError, ValueError):
    """Unusable input. `remedy` names command options, so other callers replace it."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}: {remedy}." if remedy else problem)
        self.problem = problem


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each option overrides something that is otherwise inferred from the file."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    no_header: bool = False
    skip_rows: int | None = None  # under the header
    decimal: str | None = None
    dates: str | None = None
    first_year: int | None = None  # of the 100 years that two-digit years map to
    missing: Sequence[str | float] = ()  # each is CODE or COLUMN=CODE

    def __post_init__(self) -> None:
        def require(name: str, is_valid: bool, expected: str) -> None:
            if (value := getattr(self, name)) is not None and not is_valid:
                raise InputError(f"--{name.replace('_', '-')} must be {expected}; got {value!r}.")

        delimiters = {"tab", "space", *map(chr, range(1, 128))} - {*'"\r\n'}
        require("delimiter", self.delimiter in delimiters, "tab, space or one ASCII character")
        require("header_row", not self.no_header, "omitted with --no-header")
        require("header_row", (self.header_row or 0) >= 1, "at least 1 (see also --no-header)")
        require("skip_rows", (self.skip_rows or 0) >= 0, "at least 0")
        require("decimal", self.decimal in DECIMAL_MARKS, " or ".join(DECIMAL_MARKS))
        require("dates", self.dates in DATE_ORDERS, " or ".join(DATE_ORDERS))
        require("first_year", 1000 <= (self.first_year or 0) <= 9900, "a four-digit year")
        require("missing", not isinstance(self.missing, str | int | float), "a list of codes")


def quote(value: object) -> str:
    """Format a user's name or cell for a message: quoted, on one line, and truncated."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")
