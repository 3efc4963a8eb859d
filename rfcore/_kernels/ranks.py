"""Conversion of values to rank codes. Each column is sorted once, so no node sorts."""

import numpy as np

from .jit import jit_entry_point
from .layout import MISSING, Array
from .simd import store_word


@jit_entry_point
def rank_columns(
    columns: Array,
    sort_orders: Array,
    max_bins: int,
    positions: Array,
    codes: Array,
    bin_min: Array,
    bin_max: Array,
    n_codes: Array,
) -> None:
    """Assign rank codes to `columns`, given their argsorts. Missing values are -inf here.

    Each distinct value gets a code. With more than `max_bins` distinct values, each code is a bin
    of consecutive values, and bins have about equal widths in `positions[rank]`.
    """
    for column in range(len(columns)):
        values, order = columns[column], sort_orders[column]
        n_distinct = len(order)
        if max_bins < n_distinct:
            n_distinct = 1
            for i in range(1, len(order)):
                n_distinct += values[order[i]] != values[order[i - 1]]
            n_distinct -= values[order[0]] == -np.inf  # missing values need no bin
        is_binned = n_distinct > max_bins
        code, previous_value, next_bin_start = MISSING, -np.inf, -np.inf
        bin_min[column, MISSING] = bin_max[column, MISSING] = np.nan
        for i, row in enumerate(order):
            if values[row] != previous_value and (not is_binned or positions[i] >= next_bin_start):
                if is_binned:
                    width = (positions[-1] - positions[i]) / (max_bins - code)
                    next_bin_start = positions[i] + width
                code += 1
                bin_min[column, code] = values[row]
            codes[column, row] = code
            bin_max[column, code] = previous_value = values[row]
        n_codes[column] = code


@jit_entry_point
def pack_rows(
    codes: Array, feature_order: Array, offsets: Array, row_bytes: int, packed: Array
) -> None:
    """Pack `codes[feature, row]` row-major. A word's excess bytes are overwritten by the next."""
    for row in range(codes.shape[1]):
        for feature in feature_order:
            store_word(packed, row * row_bytes + offsets[feature], codes[feature, row])
