"""Branch and bound for a large node's many cuts: most rows are merged before they are ranked.

A *bucket* is a range of codes. The sums of its positive and of its negative residuals bound the
gain of any cut within it. If that bound is below the gain of a known cut, the bucket is eliminated,
and its rows count as one. The others are *live*. The result is that of the exhaustive search.
"""

import numpy as np
from numba import float32, int32, int64, uint32, uint64, uintp

from ..jit import jit_inline, jit_unrolled
from ..layout import Array
from ..simd import (
    WIDTH,
    Lanes,
    broadcast_last,
    convert,
    count_trailing_zeros,
    full,
    load,
    prefix_sum,
    reduce_max,
    store,
    where,
)
from ..workspace import MAX_BUCKETS, Buckets
from .criteria import compute_variance_gain, reject_small_sides
from .gains import ScanContext
from .histogram import add_to_bins
from .node_sums import NodeStats

MIN_ROWS, MIN_SPAN = 64, 1024  # below either, ranking all rows is as fast
ROWS_PER_BUCKET = 4
ROUNDING_MARGIN = 1.001  # gains are in single precision


@jit_inline
def should_use_buckets(scan: ScanContext, span: int) -> bool:
    """The bound is for variance, and a cut's validity must follow from its weight alone."""
    if scan.params.scores_by_class or scan.params.is_monotonic:
        return False
    n_rows = scan.node_stats.n_rows
    has_many_cuts = n_rows >= MIN_ROWS and span > max(n_rows, MIN_SPAN)
    return has_many_cuts and not scan.node_stats.needs_draw_counts


@jit_inline
def merge_eliminated_rows(scan: ScanContext, codes: Array, min_code: int, span: int) -> int:
    """Fill `buckets.codes` and `buckets.packed_stats`, and return their length."""
    n_rows, bins, buckets, shift = scan.node_stats.n_rows, scan.histogram.bins, scan.buckets, 0
    while span >> shift >= min(n_rows // ROWS_PER_BUCKET, MAX_BUCKETS):
        shift += 1
    n_buckets = (span >> shift) + 1
    for i in range(0, n_rows, WIDTH):
        indices = (load(codes, i) - min_code) >> shift
        is_negative = load(scan.row_stats.residuals, i) < 0
        store(bins, i, where(is_negative, indices + MAX_BUCKETS, indices))
    add_to_bins(bins, scan.row_stats.packed_stats, int64(0), n_rows, buckets.signed_sums)
    if not _mark_live_buckets(scan.node_stats, n_buckets, buckets):
        return 0

    n_merged = uintp(0)
    for start in range(0, n_rows, 64):  # few rows are live, so a bit mask is the fastest filter
        mask = _find_live_rows(bins, start, min(start + 64, n_rows), buckets.is_live)
        while mask:
            row = uintp(start + count_trailing_zeros(mask))
            buckets.codes[n_merged] = codes[row]
            buckets.packed_stats[n_merged] = scan.row_stats.packed_stats[row]
            n_merged, mask = n_merged + uintp(1), mask & (mask - uint64(1))
    run_sum = 0
    for bucket in range(uintp(n_buckets)):  # each run of eliminated buckets becomes one row
        is_live = buckets.is_live[bucket]
        run_sum = (run_sum + buckets.totals[bucket]) * (1 - is_live)
        buckets.codes[n_merged] = min_code + min(((int64(bucket) + 1) << shift) - 1, span)
        buckets.packed_stats[n_merged] = run_sum
        is_last = buckets.is_live[bucket + uintp(1)] | (int64(bucket) + 1 == n_buckets)
        n_merged += uintp(is_last & (run_sum != 0))
    return int64(n_merged)


@jit_inline
def _mark_live_buckets(node_stats: NodeStats, n_buckets: int, buckets: Buckets) -> bool:
    """Raise `gain_lower_bound` to the best cut between buckets. Return whether any is live."""
    sums, carry = buckets.signed_sums, full(0, int64)
    edge_gains, max_bound = full(buckets.gain_lower_bound[0], float32), full(-np.inf, float32)
    for block in range(0, n_buckets, WIDTH):
        positive, negative = load(sums, block), load(sums, MAX_BUCKETS + block)
        store(sums, block, full(0, int64))
        store(sums, MAX_BUCKETS + block, full(0, int64))
        store(buckets.totals, block, positive + negative)
        end = prefix_sum(positive + negative) + carry
        start, carry = end - positive - negative, broadcast_last(end)
        weight = convert(end, int32)
        gain = compute_variance_gain(weight, convert(end >> 32, int32), node_stats)
        edge_gains = max(edge_gains, reject_small_sides(gain, weight, node_stats))
        # The gain is convex in the left side's sums, so its maximum is at a corner of their range.
        upper_bound = max(
            _bound_gain(start, end, start + positive, node_stats),
            _bound_gain(start, end, start + negative, node_stats),
        )
        store(buckets.gain_upper_bounds, block, upper_bound * ROUNDING_MARGIN)
        max_bound = max(max_bound, upper_bound * ROUNDING_MARGIN)
    buckets.gain_lower_bound[0] = gain_lower_bound = reduce_max(edge_gains)
    for block in range(0, n_buckets, WIDTH):
        is_live = where(
            load(buckets.gain_upper_bounds, block) < gain_lower_bound, 0, full(1, int32)
        )
        store(buckets.is_live, block, is_live)
        store(buckets.is_live, MAX_BUCKETS + block, is_live)
    return reduce_max(max_bound) >= gain_lower_bound


@jit_inline
def _bound_gain(start: Lanes, end: Lanes, corner: Lanes, node_stats: NodeStats) -> Lanes:
    """Return the greater gain of the residual in `corner`, at the weight in `start` or `end`."""
    residual, max_weight = convert(corner >> 32, int32), node_stats.weight - 1
    low_weight = min(max(convert(start, int32), 1), max_weight)
    high_weight = min(convert(end, int32), max_weight)
    return max(
        compute_variance_gain(low_weight, residual, node_stats),
        compute_variance_gain(high_weight, residual, node_stats),
    )


@jit_unrolled
def _find_live_rows(bins: Array, start: int, stop: int, is_live: Array) -> int:
    """Return a mask whose bit i is set if row `start + i` is in a live bucket."""
    mask = uint64(0)
    for row in range(stop - 1, start - 1, -1):
        mask = mask + mask + uint64(uint32(is_live[uint32(bins[uintp(row)])]))
    return mask
