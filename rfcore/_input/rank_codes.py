"""The training table: each value replaced by its rank code, and the codes packed row-major."""

import numpy as np
import pandas as pd

from .._kernels.layout import COLUMN, MISSING, ROW_PADDING, Array, TrainingTable
from .._kernels.ranks import pack_rows, rank_columns
from .._kernels.simd import WIDTH
from .._parallel.workers import create_thread_pool
from .parameters import ForestParameters, get_max_bins
from .schema import MISSING_LEVEL, Schema
from .targets import winsorize_target

CELLS_PER_TASK = 100_000
MAX_LOOKUP_CODES = 50_000  # maximum size of a column's code-to-value lookup table
TAIL_BIN_SHARE = 0.25  # of the bins, spaced evenly in the logit of the rank instead of the rank


def build_table(
    X: Array,
    schema: Schema,
    directions: list[int],
    target: Array,
    n_classes: int,
    weights: Array,
    groups: Array,
    parameters: ForestParameters,
) -> TrainingTable:
    max_bins, n_jobs = get_max_bins(parameters), parameters.n_jobs
    # splitter="best" needs only two values per split, and can read them from X.
    max_lookup_codes = len(X) if max_bins or parameters.splitter != "best" else MAX_LOOKUP_CODES
    level_counts = schema.level_counts
    categorical = np.flatnonzero(level_counts)
    codes = np.empty(X.shape[::-1], np.uint32)
    n_codes, bin_min, bin_max = _compute_rank_codes(X, codes, max_bins, max_lookup_codes, n_jobs)

    columns = np.zeros(X.shape[1], COLUMN)
    columns["n_codes"] = np.where(level_counts, level_counts, n_codes)
    n_values = np.where(n_codes > max_lookup_codes, 0, n_codes + 1)
    columns["first_value"] = np.cumsum(n_values) - n_values
    columns["read_from_rows"] = (n_values == 0) & (level_counts == 0)
    columns["first_level"] = schema.first_levels
    columns["direction"] = directions
    columns["has_missing"] = codes.min(axis=1) == MISSING
    columns["is_identifier"][categorical] = [_is_identifier(X[:, j], groups) for j in categorical]

    # Categorical columns go last, where each tree rewrites them.
    column_order = np.argsort(level_counts > 0, kind="stable")
    widths = 1 + np.digitize(columns["n_codes"], [2**8, 2**16, 2**24])
    columns["mask"] = 256**widths - 1
    columns["offset"][column_order] = np.cumsum(widths[column_order]) - widths[column_order]
    overrun_bytes = (
        3 if len(categorical) else 0
    )  # a code is written as four bytes, whatever its width
    row_bytes = int(widths.sum()) + overrun_bytes
    packed = np.zeros(len(X) * row_bytes + ROW_PADDING, np.uint8)
    pack_rows(codes, column_order, columns["offset"].copy(), row_bytes, packed)

    levels = X[:, categorical] + columns["first_level"][categorical]
    rows_by_class = (
        np.argsort(target.astype(np.uint16), kind="stable") if n_classes else np.arange(len(X))
    )
    winsorized = target if n_classes else winsorize_target(target)
    return TrainingTable(
        X=X,
        codes=packed,
        row_bytes=row_bytes,
        columns=columns,
        has_missing=bool(columns["has_missing"].any()),
        bin_min=bin_min,
        bin_max=bin_max,
        categorical=categorical,
        levels=levels.astype(np.uint32, order="C"),
        level_offsets=columns["offset"][categorical],
        n_levels=int(level_counts.sum()),
        target=target,
        winsorized_target=winsorized,
        has_outliers=bool(np.any(winsorized != target)),
        n_classes=n_classes,
        weights=weights if np.ptp(weights) else weights[:0],
        row_order=rows_by_class.astype(np.uint32),
        groups=groups,
        group_order=np.argsort(groups, kind="stable").astype(np.uint32),
    )


def _is_identifier(levels: Array, groups: Array) -> bool:
    """Return whether at least half of the units (groups, or else rows) introduce a new level.

    Such a column is mostly singletons and pairs, so its splits do not transfer to new identifiers.
    """
    is_present = levels != MISSING_LEVEL
    levels = levels[is_present].astype(np.int64)
    n_units = len(pd.unique(levels << 32 | groups[is_present])) if len(groups) else len(levels)
    return 2 * int(np.count_nonzero(np.bincount(levels))) >= n_units


def _compute_rank_codes(
    X: Array, codes: Array, max_bins: int | None, max_lookup_codes: int, n_jobs: int | None
) -> tuple[Array, Array, Array]:
    """Fill `codes[feature, row]`. Return each feature's code count, and each bin's bounds."""
    n_rows, n_features = X.shape
    n_codes = np.empty(n_features, np.int64)
    positions = _compute_bin_positions(n_rows if max_bins else 0)

    def rank_block(X: Array, block: slice) -> tuple[Array, Array]:
        values = np.fmax(X[:, block].T, -np.inf, order="C")  # NaN would slow the sort down
        bin_min = np.empty((len(values), min(n_rows, max_bins or n_rows) + 1))
        bin_max = np.empty_like(bin_min) if max_bins else bin_min
        rank_columns(
            values,
            values.argsort(),
            max_bins or n_rows,
            positions,
            codes[block],
            bin_min,
            bin_max,
            n_codes[block],
        )
        is_used = np.arange(bin_min.shape[1]) <= n_codes[block, None]
        is_used[n_codes[block] > max_lookup_codes] = False
        lower_bounds = bin_min[is_used]
        return lower_bounds, bin_max[is_used] if max_bins else lower_bounds[:0]

    block_width = 1 + CELLS_PER_TASK // n_rows
    blocks = [slice(j, j + block_width) for j in range(0, n_features, block_width)]
    results = create_thread_pool(X, n_jobs).map(rank_block, blocks)
    padding = np.zeros(WIDTH)
    bin_min, bin_max = (np.concatenate([*parts, padding]) for parts in zip(*results, strict=True))
    return n_codes, bin_min, bin_max if max_bins else bin_min


def _compute_bin_positions(n_rows: int) -> Array:
    """Return the position of each rank, and of the end, on the scale that bins divide evenly.

    Bins of equal row count would merge a heavy tail, where values differ the most, into one.
    """
    fractions = (np.arange(n_rows + 1) + 1) / (n_rows + 2)
    logits = np.log(fractions / (1 - fractions)) / (2 * np.log(n_rows + 2))
    return (1 - TAIL_BIN_SHARE) * fractions + TAIL_BIN_SHARE * logits
