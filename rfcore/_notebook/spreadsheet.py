"""Keep text in a CSV file from being evaluated by a spreadsheet."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd


def write_csv(frame: pd.DataFrame, file: Path | BinaryIO) -> None:
    """Write the columns, and the index if it has a name, with formulas escaped."""
    frame = frame.reset_index(drop=frame.index.name is None).apply(escape_formulas)
    header = list(escape_formulas(pd.Series(frame.columns)))
    # With CRLF as the line terminator, a value that contains either character is quoted.
    frame.to_csv(file, header=header, index=False, lineterminator="\r\n")


def escape_formulas(values: pd.Series) -> pd.Series:
    """Prefix text such as "=1+1" with an apostrophe. Numbers are unchanged."""
    if values.dtype.kind in "biuf":
        return values
    text = values.astype("str")
    is_number = text.str.fullmatch(r"[-+][\d.]*(?:e[-+]?\d+)?")
    is_formula = text.str.match(r"[-+=@\t\r]") & ~is_number
    return values.astype(object).mask(is_formula, "'" + text)
