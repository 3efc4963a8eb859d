"""Partitioning a node's rows between its children."""

from typing import NamedTuple

from numba import int32, int64, uintp

from ..jit import jit_inline, jit_unrolled
from ..layout import Array, Record
from ..simd import (
    WIDTH,
    copy_record,
    full,
    iota,
    load,
    reduce_add,
    reduce_max,
    reduce_min,
    select_scalar,
    where,
)
from ..workspace import RowStats, get_buffer_index
from .node_sums import NO_CODE


class Partition(NamedTuple):
    """The left side's totals, and the codes adjacent to the cut."""

    n_rows_left: int
    n_draws_left: int
    weight_left: int
    max_left_code: int
    min_right_code: int


@jit_inline
def partition_rows(
    node: Record, codes: Array, cut: int, sample: Array, stats: RowStats
) -> Partition:
    """Move the node's rows to the sample's other buffer, those with code <= `cut` first."""
    n_rows = int64(node.stop) - int64(node.start)
    n_draws_left = weight_left = max_left_code = full(0, int32)
    min_right_code = full(NO_CODE, int32)
    for i in range(0, n_rows, WIDTH):
        block = where(iota() < n_rows - i, load(codes, i), NO_CODE)
        goes_left = block <= cut
        n_draws_left += where(goes_left, load(stats.draw_counts, i), 0)
        weight_left += where(goes_left, load(stats.weights, i), 0)
        max_left_code = max(max_left_code, where(goes_left, block, 0))
        min_right_code = min(min_right_code, where(goes_left, NO_CODE, block))

    buffer, start = uintp(get_buffer_index(node)), uintp(node.start)
    source, destination = sample[buffer][start:], sample[buffer ^ uintp(1)][start:]
    return Partition(
        _move_rows(codes, uintp(n_rows), cut, source, destination),
        int64(reduce_add(n_draws_left)),
        int64(reduce_add(weight_left)),
        int64(reduce_max(max_left_code)),
        int64(reduce_min(min_right_code)),
    )


@jit_unrolled
def _move_rows(codes: Array, n_rows: int, cut: int, source: Array, destination: Array) -> int:
    """Copy the rows to `destination`, left side first, and return that side's count.

    The sides fill from opposite ends, without a branch. Each class's rows stay contiguous.
    """
    next_left = uintp(0)
    for i in range(n_rows):
        is_left, remaining_rows = codes[i] <= cut, n_rows - uintp(1) - i
        # next_left + remaining_rows is the last free index, where the right side grows.
        index = next_left + select_scalar(is_left, uintp(0), remaining_rows)
        copy_record(source[i], destination[index])
        next_left += uintp(is_left)
    return int64(next_left)
