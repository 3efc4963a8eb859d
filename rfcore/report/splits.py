"""Assign rows to test folds. A split never depends on which columns are features."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from rfcore.report.metrics import BLOCK_COUNT

FOLD_COUNT = 5
MIN_HOLDOUT_UNITS = 1_000  # with fewer rows or groups, every fold is tested
MAX_LEAVE_ONE_OUT_GROUPS = 12
UNTESTED = -1


class SplitKind(StrEnum):
    ROWS = "rows"
    GROUPS = "groups"
    TIME = "time"


@dataclass(frozen=True)
class Split:
    kind: SplitKind
    column: str | None  # the group or time column; None for a time split in file order
    folds: pd.Series  # by row: the fold that tests it, or UNTESTED
    keys: pd.Series  # by row: its time, or its sampling unit (a group, or a row and its duplicates)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def iterate_folds(self) -> Iterator[tuple[pd.Index, pd.Index]]:
        for fold in range(self.fold_count):
            yield self.folds.index[self.folds != fold], self.folds.index[self.folds == fold]

    def get_groups(self, rows: pd.Index) -> pd.Series | None:
        """Return `groups` for `fit`, so that OOB results are those of new groups or periods."""
        keys = self.keys[rows]
        if self.kind is SplitKind.TIME:
            return cut_periods(keys, BLOCK_COUNT)
        return keys if 1 < keys.nunique() < len(keys) else None

    def get_blocks(self, rows: pd.Index) -> pd.Series:
        """Partition `rows` into approximately independent blocks, for the jackknife."""
        keys = self.keys[rows]
        if self.kind is SplitKind.TIME:
            return cut_periods(keys, BLOCK_COUNT // 2)
        return (keys.rank(method="dense").astype(int) - 1) % BLOCK_COUNT


def split_units(kind: SplitKind, units: pd.Series, y: pd.Series, seed: int) -> Split:
    """Keep each unit in one fold. A split of rows is stratified by class."""
    codes, column = encode_units(units), units.name if kind is SplitKind.GROUPS else None
    keys = pd.Series(np.random.default_rng(seed).permutation(codes.max() + 1)[codes], y.index)
    if keys.nunique() <= MAX_LEAVE_ONE_OUT_GROUPS:
        return Split(kind, column, keys, keys)
    strata = y if kind is SplitKind.ROWS and y.dtype != float else pd.Series(0, y.index)
    table = strata.groupby(keys).agg(stratum="first", row_count="size")
    counts = table.groupby("stratum")["row_count"]
    quantiles = (counts.cumsum() - table["row_count"] / 2) / counts.transform("sum")
    folds = keys.map((quantiles * FOLD_COUNT // 1).rank(method="dense").astype(int) - 1)
    if len(table) >= MIN_HOLDOUT_UNITS:
        folds = folds.where(folds == 0, UNTESTED)
    return Split(kind, column, folds, keys)


def split_by_time(column: str | None, times: pd.Series) -> Split:
    folds = pd.Series(0, select_latest_rows(times, 1 / FOLD_COUNT))
    return Split(SplitKind.TIME, column, folds.reindex(times.index, fill_value=UNTESTED), times)


def select_latest_rows(times: pd.Series, fraction: float) -> pd.Index:
    """Select as near `fraction` of the rows as is possible without separating equal times."""
    later_fractions = 1 - times.value_counts(normalize=True).sort_index().cumsum().iloc[:-1]
    if fraction == 1 or later_fractions.empty:
        return times.index
    return times.index[times > (later_fractions - fraction).abs().idxmin()]


def cut_periods(times: pd.Series, count: int) -> pd.Series:
    """Number `count` consecutive periods. If the times are few, file order breaks their ties."""
    times = times if times.nunique() > 4 else times.rank(method="first")
    return pd.Series(bin_values(times, min(count, len(times) // 2)), times.index)


def bin_values(values: pd.Series, count: int) -> np.ndarray:
    """Number the levels, or else `count` quantile bins. Missing values get their own number."""
    if values.dtype == "category":
        return values.factorize(use_na_sentinel=False)[0]
    return ((values.rank(method="min") - 1) * count // len(values)).fillna(count).to_numpy(int)


def encode_units(values: pd.Series) -> np.ndarray:
    """Number the distinct values from 0. Each missing value gets a number of its own."""
    codes = values.factorize()[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def find_duplicates(text: pd.DataFrame, y: pd.Series) -> pd.Series:
    """Return a number for each row of the file's cells, which its duplicates share.

    Coarse columns, as in a survey, also give equal rows. Unlike those, duplicates agree on the
    target, and are more frequent than in a table whose columns are shuffled independently.
    """
    row_numbers = pd.Series(range(len(y)), y.index)
    codes = text.apply(lambda column: column.factorize()[0])
    is_unique = codes.max() + 1 == len(codes.drop_duplicates())
    top_cells = text.loc[:, is_unique].head(100).stack().astype(str)
    if not top_cells.str.contains(r"\d[.,]\d").any():  # identifiers, not measurements
        codes = codes.loc[:, ~is_unique | is_unique.all()]
    patterns = pd.util.hash_pandas_object(codes, index=False)
    if not (repeat_count := patterns.duplicated().sum()):
        return row_numbers
    sizes = patterns.map(patterns.value_counts())
    is_small = sizes.between(2, sizes[(sizes > 1) & ~patterns.duplicated()].median())
    disagreement = y[is_small].groupby(patterns[is_small]).nunique().gt(1).mean()
    chance_disagreement = 1 - (y.value_counts(normalize=True) ** 2).sum()
    chance_repeat_count = codes.apply(np.random.default_rng(0).permutation).duplicated().sum()
    is_coincidence = (
        disagreement > 0.2 * chance_disagreement
        or (chance_repeat_count >= 0.9 * repeat_count and sizes.eq(1).any())
        or patterns.nunique() < min(50, repeat_count)
    )
    return row_numbers if is_coincidence else patterns
