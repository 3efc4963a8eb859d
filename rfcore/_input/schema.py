"""The schema of the training columns, and the encoding of a table as a float matrix."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._kernels.layout import NUMERIC, Array, make_read_only_view, to_row_major
from .columns import (
    ColumnKind,
    ColumnValues,
    Label,
    cast_string_dtypes,
    convert_text_to_floats,
    convert_to_floats,
    detect_time_zones,
    factorize,
    infer_column_kind,
    normalize_level,
    to_python_scalar,
)
from .types import TableLike
lazy from ..table_io.column import ColumnType

MAX_ROWS = 100_000_000
MAX_CELLS = 4_000_000_000
MAX_ROWS_AS_OBJECTS = 32  # up to here, pandas' overhead per column exceeds Python's per cell
NUMBER_TYPES = {bool, int, float, *(np.dtype(code).type for code in "?bhilBHILfd")}

MISSING_LEVEL, UNSEEN, FIRST_LEVEL = range(3)  # level codes


def convert_to_frame(X: TableLike) -> pd.DataFrame:
    """Convert X to a DataFrame, without a copy where possible."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and (shape[0] > MAX_ROWS or shape[0] * shape[1] > MAX_CELLS):
        raise ValueError(
            f"X has shape {shape}; the limit is {MAX_ROWS:,} rows and {MAX_CELLS:,} cells."
        )
    if isinstance(X, pd.DataFrame):
        if 0 in shape:
            raise ValueError(f"X has shape {shape}; expected at least 1 row and 1 column.")
        return cast_string_dtypes(X)
    if hasattr(X, "to_pandas"):
        return convert_to_frame(X.to_pandas())
    if hasattr(X, "toarray"):  # a sparse matrix; one in DOK format is also a dict
        X = X.toarray()
    if _is_record(X):
        return convert_to_frame([dict(X)])
    if isinstance(X, Mapping) or _is_record_list(X):
        return convert_to_frame(pd.DataFrame(X, dtype=object if _is_record_list(X) else None))
    if hasattr(X, "collect"):  # its row order, which pairs X with y, can differ in each run
        raise TypeError(f"X is a lazy query ({type(X).__name__}). Pass X.collect().")
    dtype = object if isinstance(X, list | tuple) else None  # numpy would cast numbers to str
    return pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False), copy=False)


def has_column_names(X: TableLike) -> bool:
    has_keys = isinstance(X, pd.DataFrame | pd.Series | Mapping) or _is_record_list(X)
    return (has_keys and not hasattr(X, "toarray")) or hasattr(X, "to_pandas")


def _is_record(X: object) -> TypeGuard[Mapping[Label, object]]:
    """Return whether X is one row: a dict of scalars, or a Series indexed by column name."""
    if isinstance(X, pd.Series):
        return X.index.inferred_type == "string" and X.index.is_unique
    return isinstance(X, Mapping) and not any(map(pd.api.types.is_list_like, X.values()))


def _is_record_list(X: object) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and all(isinstance(row, Mapping) for row in X)


def get_categorical_mask(categorical_features: ArrayLike | None, frame: pd.DataFrame) -> Array:
    """Return which columns `categorical_features` selects, as in scikit-learn."""
    n_features = frame.shape[1]
    if isinstance(categorical_features, str):  # "from_dtype"
        return np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes])
    items = np.asarray([] if categorical_features is None else categorical_features, object)
    match pd.api.types.infer_dtype(items, skipna=False):
        case "empty":
            return np.zeros(n_features, bool)
        case "boolean" if len(items) == n_features:
            return items.astype(bool)
        case "integer" if 0 <= items.min() <= items.max() < n_features:
            return np.isin(np.arange(n_features), items.astype(int))
        case "string" if set(items) <= set(frame.columns):
            return frame.columns.isin(items)
    raise ValueError(
        f"categorical_features must be column names of X, indices from 0 to {n_features - 1}, or a"
        f" boolean mask of length {n_features}; got {categorical_features!r}."
    )


@dataclass(frozen=True)
class Schema:
    """The training table's columns."""

    names: list[Label]
    named: bool  # False for an array, whose columns are matched by position
    kinds: list[ColumnKind]
    levels: dict[int, list[Label]]  # by column index, for the kinds CATEGORY and ORDERED
    # By index of a DATE column. Empty in files before version 4, which can still warm start.
    has_time_zone: dict[int, bool] = field(default_factory=dict, compare=False)
    # By index of a column that was parsed from strings. Also empty before version 4.
    text_types: dict[int, ColumnType] = field(default_factory=dict, compare=False)
    # By column index, the level that stands for all rare ones, and so for unseen ones too.
    pooled_levels: dict[int, Label] = field(default_factory=dict)
    # The indices of boolean columns, and of those with no missing value. Only for labels.
    boolean_columns: list[int] = field(default_factory=list, compare=False)
    complete_columns: list[int] = field(default_factory=list, compare=False)
    # The categories of each categorical dtype. Never saved: unused ones can be private.
    dtype_categories: dict[int, pd.Index] = field(default_factory=dict, compare=False)

    @classmethod
    def infer(cls, frame: pd.DataFrame, named: bool, is_categorical: Array) -> tuple[Schema, Array]:
        """Return the schema of a training table, and the encoded table."""
        names = [to_python_scalar(name) for name in frame.columns.tolist()]
        _check_unique_names(names, names)
        if _is_numeric(frame) and not is_categorical.any():
            schema = cls(names, named, [ColumnKind.NUMBER] * len(names), {})
            return schema, to_row_major(schema.encode(frame))

        values: ColumnValues
        kinds, columns, levels, dtype_categories, text_types = [], [], {}, {}, {}
        for j, (_, column) in enumerate(frame.items()):
            if is_categorical[j]:
                kind, values = ColumnKind.CATEGORY, factorize(column.array, names[j])
            else:
                kind, values, text_type = infer_column_kind(column, names[j])
                if text_type:
                    text_types[j] = text_type
            if isinstance(column.dtype, pd.CategoricalDtype):
                dtype_categories[j] = column.dtype.categories
            kinds.append(kind)
            columns.append(values)
            if kind == ColumnKind.ORDERED:
                levels[j] = [to_python_scalar(level) for level in values.categories]
            elif kind == ColumnKind.CATEGORY:
                levels[j] = sorted(
                    set(values.levels), key=lambda level: (isinstance(level, str), level)
                )
        schema = cls(names, named, kinds, levels, {}, text_types, dtype_categories=dtype_categories)
        matrix = schema._check_finite(schema._encode_columns(columns, warn=True))
        has_time_zone = {}
        for j in (j for j, kind in enumerate(kinds) if kind == ColumnKind.DATE):
            if len(flags := detect_time_zones(columns[j])) > 1:
                raise ValueError(f"Column {names[j]!r} mixes dates with and without a time zone.")
            if flags:
                has_time_zone[j] = flags.pop()
        return replace(schema, has_time_zone=has_time_zone), to_row_major(matrix)

    @cached_property
    def level_counts(self) -> Array:
        """The number of level codes of each CATEGORY column; 0 for the other kinds."""
        counts = np.zeros(len(self.kinds), np.int32)
        for j, levels in self.levels.items():
            if self.kinds[j] == ColumnKind.CATEGORY:
                counts[j] = FIRST_LEVEL + len(levels)
        return counts

    @cached_property
    def first_levels(self) -> Array:
        """Each column's offset in the concatenated levels of all columns, or NUMERIC."""
        counts = self.level_counts
        return np.where(counts, np.cumsum(counts) - counts, NUMERIC)

    @cached_property
    def _level_codes(self) -> dict[int, dict[Label, int]]:
        """Each level's code, by its normalized form and, with priority, its exact form."""
        return {
            j: {normalize_level(level): code for code, level in enumerate(levels, FIRST_LEVEL)}
            | {level: code for code, level in enumerate(levels, FIRST_LEVEL)}
            for j, levels in self.levels.items()
        }

    @cached_property
    def _declared_levels(self) -> dict[int, set[Label]]:
        return {j: set(map(to_python_scalar, index)) for j, index in self.dtype_categories.items()}

    def encode(self, X: TableLike, estimator_name: str = "the forest", warn: bool = True) -> Array:
        """Return the training columns of X as a read-only matrix, in C or Fortran order."""
        frame = self._select_columns(convert_to_frame(X), has_column_names(X), estimator_name)
        if set(self.kinds) == {ColumnKind.NUMBER} and _is_numeric(frame):
            return self._check_finite(frame.to_numpy(np.float64))
        if len(frame) == 1 and frame.shape[1] > 1:
            return self._check_finite(self._encode_row(frame, warn))
        return self._check_finite(self._encode_columns(_extract_columns(frame), warn))

    def _encode_row(self, frame: pd.DataFrame, warn: bool) -> Array:
        """Call `encode_column`, which is slow for one cell, only for those that need conversion."""
        encoded = []
        # A private method of pandas: `iloc[0]`, the fastest public one, takes twice as long.
        for j, values in enumerate(frame._iter_column_arrays()):
            cell, kind = values[0], self.kinds[j]
            is_number = type(cell) in NUMBER_TYPES
            if is_number and kind is ColumnKind.NUMBER:
                encoded.append(cell)
            elif (is_number or type(cell) is str) and cell in self._level_codes.get(j, ()):
                encoded.append(self._level_codes[j][cell])
            else:
                encoded.append(self.encode_column(j, np.asarray(values, object), warn)[0])
        return np.array([encoded], float)

    def _encode_columns(self, columns: Iterable[ColumnValues], warn: bool) -> Array:
        encoded = [self.encode_column(j, values, warn) for j, values in enumerate(columns)]
        return np.array(encoded, float).T

    def _check_finite(self, matrix: Array) -> Array:
        if (is_infinite := np.isinf(matrix)).any():
            name = self.names[is_infinite.any(axis=0).argmax()]
            raise ValueError(f"Column {name!r} has an infinite value. Use NaN for a missing one.")
        return make_read_only_view(matrix)

    def encode_column(self, j: int, values: ColumnValues, warn: bool = True) -> Array:
        if j in self.levels:
            return self._encode_levels(j, values, warn)
        try:
            if j in self.text_types and values.dtype.kind in "OU":
                text_type, name = self.text_types[j], self.names[j]
                floats = convert_text_to_floats(values, self.kinds[j], text_type, name, warn)
            else:
                floats = convert_to_floats(values, self.kinds[j])
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {self.names[j]!r} should hold {self.kinds[j]}s: {error}"
            ) from None
        if j in self.has_time_zone and detect_time_zones(values) - {self.has_time_zone[j]}:
            expected, actual = ("with", "without") if self.has_time_zone[j] else ("without", "with")
            raise ValueError(
                f"Column {self.names[j]!r} has dates {actual} a time zone, but the training dates"
                f" were {expected} one. Use Series.dt.tz_localize to add or remove it."
            )
        return floats

    def _encode_levels(self, j: int, values: ColumnValues, warn: bool) -> Array:
        code_by_level = self._level_codes[j]
        codes, uniques = factorize(values, self.names[j])
        level_codes = [
            code_by_level.get(level) or code_by_level.get(normalize_level(level), UNSEEN)
            for level in uniques
        ]
        result = np.array([*level_codes, MISSING_LEVEL])[codes]  # a missing value's code is -1
        if j in self.pooled_levels:
            return np.where(result == UNSEEN, code_by_level[self.pooled_levels[j]], result)
        unseen = [i for i, code in enumerate(level_codes) if code == UNSEEN]
        # A level that the training dtype declared is unseen too, but it is no sign of bad input.
        undeclared = [i for i in unseen if uniques[i] not in self._declared_levels.get(j, ())]
        if warn and undeclared:
            treatment = (
                "an average level" if self.kinds[j] == ColumnKind.CATEGORY else "a missing value"
            )
            warnings.warn(
                f"Column {self.names[j]!r}: {np.isin(codes, undeclared).sum()} row(s) have a level"
                f" not seen in training, such as {uniques[undeclared[0]]!r}."
                f" It counts as {treatment}.",
                stacklevel=2,
            )
        return (
            result
            if self.kinds[j] == ColumnKind.CATEGORY
            else np.where(result > UNSEEN, result, np.nan)
        )

    def _select_columns(
        self, frame: pd.DataFrame, named: bool, estimator_name: str
    ) -> pd.DataFrame:
        if not (named and self.named):
            if frame.shape[1] != len(self.names):
                raise ValueError(
                    f"X has {frame.shape[1]} features, but {estimator_name} is expecting"
                    f" {len(self.names)} features as input."
                )
            if self.named and self.names != list(range(len(self.names))):
                warnings.warn(
                    "X has no column names, so its columns are assumed to be the training columns,"
                    f" in the same order: {self.names[:10]}.",
                    stacklevel=2,
                )
            return frame
        names = [to_python_scalar(name) for name in frame.columns.tolist()]
        if names == self.names:
            return frame
        _check_unique_names(names, self.names)
        index_by_name = {name: j for j, name in enumerate(names)}
        if missing := [name for name in self.names if name not in index_by_name]:
            raise ValueError(f"X lacks {len(missing)} column(s) seen in training: {missing[:10]}.")
        return frame.iloc[:, [index_by_name[name] for name in self.names]]


def _extract_columns(frame: pd.DataFrame) -> Iterable[ColumnValues]:
    """Return each column's values, by the fastest pandas method for this row count."""
    # For a single column, `to_numpy` casts integer categories to float if a value is missing.
    if len(frame) <= MAX_ROWS_AS_OBJECTS and frame.shape[1] > 1:
        return frame.to_numpy(object).T
    return (column.array for _, column in frame.items())


def _is_numeric(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in "biuf" for dtype in set(frame.dtypes))


def _check_unique_names(names: list[Label], required_names: list[Label]) -> None:
    counts = Counter(names)
    for name in required_names:
        if counts[name] > 1:
            raise ValueError(f"X has {counts[name]} columns named {name!r}.")
