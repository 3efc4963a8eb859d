"""Type inference for one column, and its conversion to floats or levels."""

import datetime
import re
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._kernels.layout import Array
from .text import infer_text_type, parse_text
lazy from ..table_io.column import ColumnType

type Label = Any  # a column name, level or class: any hashable value
type ColumnValues = Any  # a numpy array, a pandas extension array or a `Factor`


class ColumnKind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    DURATION = "duration"
    CATEGORY = "category"  # unordered: each tree orders the levels
    ORDERED = "ordered"


EPOCH = pd.Timestamp(0, unit="s", tz="UTC")

_INFERRED_KINDS = {
    **dict.fromkeys(
        ["integer", "floating", "mixed-integer-float", "decimal", "boolean"], ColumnKind.NUMBER
    ),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], ColumnKind.DATE),
    **dict.fromkeys(["timedelta64", "timedelta", "time"], ColumnKind.DURATION),
    "empty": ColumnKind.NUMBER,
}
_MISSING_STRINGS = ("", "nan", "NaT", "<NA>")  # string forms of a missing value
_INTERVAL = re.compile(r"[(\[]\S+, \S+[)\]]")
_TIME_ZONE = re.compile(r":\d\d.*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")


class Factor(NamedTuple):
    codes: Array  # -1 for a missing value
    levels: list[Label]


def infer_column_kind(
    column: pd.Series, name: Label
) -> tuple[ColumnKind, ColumnValues, ColumnType | None]:
    """Return a training column's kind, its values (a `Factor` for a category) and its text type."""
    values: ColumnValues = column.array
    if values.dtype.kind in "biuf":
        return ColumnKind.NUMBER, values, None
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if isinstance(values, pd.Categorical):
        if values.ordered:
            return ColumnKind.ORDERED, values, None
        return ColumnKind.CATEGORY, factorize(values, name), None
    inferred = pd.api.types.infer_dtype(_unwrap_numpy_array(values))
    if inferred != "string":  # missing values can change the inferred type
        inferred = pd.api.types.infer_dtype(_unwrap_numpy_array(values.dropna()))
    if inferred in _INFERRED_KINDS:
        return _INFERRED_KINDS[inferred], values, None
    factor = factorize(values, name)
    labels = [str(level) for level in factor.levels]
    if re.search(r"\d", "".join(labels)):  # as levels, numbers and dates would lose their order
        strings = pd.array(labels, "str").take(factor.codes, allow_fill=True)
        if text_type := infer_text_type(pd.Series(strings, column.index, name=name)):
            return ColumnKind(text_type.kind.replace("time", "duration")), values, text_type
    return ColumnKind.CATEGORY, factor, None


def factorize(values: ColumnValues, name: Label) -> Factor:
    if isinstance(values, Factor):
        return values
    if isinstance(values, pd.Categorical):  # it has codes; `pd.factorize` takes twice as long
        is_used = np.zeros(len(values.categories) + 1, bool)
        is_used[values.codes] = True  # a missing value's code, -1, selects the additional element
        used_codes = np.append(is_used[:-1].cumsum() - 1, -1)
        uniques = np.asarray(values.categories, object)[is_used[:-1]]
        return Factor(used_codes[values.codes], list(map(to_python_scalar, uniques)))
    try:
        codes, uniques = pd.factorize(_unwrap_numpy_array(values))
    except TypeError as error:
        message = f"Column {name!r}: each argument must be a string, a date or a number ({error})."
        raise TypeError(message) from None
    return Factor(codes, [to_python_scalar(level) for level in uniques])


def to_python_scalar(label: object) -> Label:
    """Normalize a name or level, so that its dtype affects neither comparison nor saving."""
    if type(label) in (str, int):
        return label
    if isinstance(label, np.number | np.bool_):
        return label.item()
    return label if isinstance(label, int | float) else str(label)


def normalize_level(level: Label) -> str:
    """Return a spelling that does not depend on the dtype.

    7, 7.0 and "7" are all "7"; True is "true"; and `pd.cut`'s "(18.0, 30.0]" is "(18, 30]".
    """
    if str(level).lower() in ("true", "false"):
        return str(level).lower()
    if isinstance(level, str) and not _INTERVAL.fullmatch(level):
        return level
    return re.sub(r"\.0\b", "", str(level))


def cast_string_dtypes(data: ColumnValues) -> ColumnValues:
    """Cast numpy's StringDType and Arrow's string_view, which pandas or scikit-learn reject."""
    if isinstance(data, np.ndarray) and data.dtype.kind == "T":
        return data.astype(object)
    if isinstance(data, pd.DataFrame) and any(map(_is_string_view, data.dtypes.to_numpy())):
        return data.apply(cast_string_dtypes)
    if isinstance(data, pd.Series) and _is_string_view(data.dtype):
        return pd.Series(data.tolist(), data.index, object, data.name)
    return data


def _is_string_view(dtype: object) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and "string_view" in dtype.name


def detect_time_zones(dates: ColumnValues) -> set[bool]:
    """Return whether the dates have a time zone: {True}, {False}, both, or neither if missing."""
    dates = dates[~pd.isna(dates)]
    texts = map(str, dates if dates.dtype.kind in "OU" else dates[:1])
    return {bool(_TIME_ZONE.search(text.strip())) for text in texts if re.search(r"\d", text)}


def convert_text_to_floats(
    values: ColumnValues, kind: ColumnKind, text_type: ColumnType, name: Label, warn: bool
) -> Array:
    """Parse the strings in `values` as in training. Other values keep their own meaning."""
    cells, floats = np.asarray(values, object), np.empty(len(values))
    is_string = np.array([isinstance(cell, str) for cell in cells])
    strings = pd.Series(cells, dtype=object, name=name)[is_string].astype("str")
    floats[is_string] = parse_text(strings, text_type, warn)
    floats[~is_string] = convert_to_floats(values[~is_string], kind)
    return floats


def convert_to_floats(values: ColumnValues, kind: ColumnKind) -> Array:
    """Dates and durations become seconds. A period is its start, and a time of day a duration."""
    values = _unwrap_numpy_array(values)
    if kind == ColumnKind.NUMBER and values.dtype.kind in "mM":
        raise TypeError(f"it holds {values.dtype}")
    if values.dtype.kind in "OU":
        values = np.array([_normalize_value(value) for value in np.asarray(values, object)], object)
    if kind == ColumnKind.NUMBER:
        return np.asarray(values, np.float64)
    series = pd.Series(values, dtype=values.dtype)
    non_missing = series.dropna()
    if len(non_missing) and pd.api.types.infer_dtype(non_missing) in ("integer", "floating"):
        raise TypeError("it holds numbers without a unit")
    if kind == ColumnKind.DATE:
        series = pd.to_datetime(series, utc=True, format="ISO8601") - EPOCH
    return (pd.to_timedelta(series) / np.timedelta64(1, "s")).to_numpy(np.float64, na_value=np.nan)


def _normalize_value(value: object) -> object:
    """Return `value` in a form that numpy or pandas can convert to a number."""
    if isinstance(value, str):
        text = value.strip()
        return None if text in _MISSING_STRINGS else re.sub(r"^\d+:\d\d$", r"\g<0>:00", text)
    if isinstance(value, datetime.time):
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, pd.Period):
        return value.start_time
    return None if pd.isna(value) is True else value


def _unwrap_numpy_array(values: ColumnValues) -> ColumnValues:
    return np.asarray(values) if type(values) is pd.arrays.NumpyExtensionArray else values
