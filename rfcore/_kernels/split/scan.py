"""Exhaustive search for a node's best cut: list each candidate's cuts with their left-side sums.

With few rows or few cuts, direct summation is fastest; otherwise the sums come from a cumulative
histogram. The cuts of several candidates share a `CutList`, so that scoring fills all 16 lanes.
"""

import numpy as np
from numba import float32, int32, int64, uintp

from ..jit import jit_inline
from ..layout import LEFT, MISSING, Array
from ..simd import (
    HALF_WIDTH,
    WIDTH,
    Lanes,
    count_true,
    full,
    get_low_half,
    iota,
    load,
    reduce_add,
    store,
    where,
)
from ..workspace import DRAW_COUNT, MAX_PENDING_CUTS, RESIDUAL, WEIGHT, Candidates
from .buckets import merge_eliminated_rows, should_use_buckets
from .gains import BestSplit, ScanContext, update_best_split
from .histogram import assign_bins, pack_stats, sum_by_histogram
from .node_sums import find_code_range

MAX_DIRECT_SUM_ROWS = 48  # up to this row count, direct summation is faster than ranking the codes


@jit_inline
def scan_all_cuts(scan: ScanContext, candidates: Candidates, n_candidates: int) -> BestSplit:
    """Score every distinct cut of each candidate. Only codes present in the node differ."""
    n_rows, cut_list, max_span = scan.node_stats.n_rows, scan.cut_list, 0
    # In its own loop, so that the branches on a span do not wait for its computation.
    for c in range(n_candidates if n_rows > WIDTH else 0):
        min_code, max_code = find_code_range(candidates.codes[c], n_rows)
        candidates.min_codes[c], candidates.code_spans[c] = min_code, max_code - min_code
        max_span = max(max_span, max_code - min_code)
    if max_span > HALF_WIDTH and not scan.params.scores_by_class:
        pack_stats(n_rows, scan.row_stats)

    best, candidate = BestSplit(-np.inf, 0, 0), uintp(0)
    while candidate < uintp(n_candidates):
        end = int64(0)
        while candidate < uintp(n_candidates) and end < MAX_PENDING_CUTS:
            if n_rows > WIDTH:
                end += _append_cuts(scan, candidates, candidate, end)
            else:  # most nodes: the rows' codes are the cuts, and fit one vector
                codes = candidates.codes[candidate]
                cuts = load(codes, 0)
                store(cut_list.cuts, end, cuts)
                _label_cuts(scan, end, candidate, candidates.directions[candidate])
                if n_rows <= HALF_WIDTH:
                    _sum_directly(scan, codes, get_low_half(cuts), end)
                else:
                    _sum_directly(scan, codes, cuts, end)
                end += n_rows
            candidate += uintp(1)
        best = update_best_split(scan, end, best)
    return best


@jit_inline
def scan_random_cuts(scan: ScanContext, candidates: Candidates, n_candidates: int) -> BestSplit:
    """Score one candidate per lane: the cut that isolates missing values, and its random cut."""
    end = int64(0)
    for first in range(0, n_candidates, WIDTH):
        is_used = iota() < n_candidates - first
        random_cuts = where(is_used, load(candidates.random_cuts, first), MISSING - 1)
        has_missing = is_used & (load(candidates.missing_sides, first) == LEFT)
        cuts = where(has_missing, MISSING, random_cuts)
        for _ in range(2 if count_true(has_missing) else 1):
            store(scan.cut_list.cuts, end, cuts)
            _label_cuts(scan, end, iota() + first, load(candidates.directions, first))
            _sum_directly(scan, candidates.codes_by_row[first // WIDTH], cuts, end)
            cuts, end = random_cuts, end + WIDTH
    return update_best_split(scan, end, BestSplit(-np.inf, 0, 0))


@jit_inline
def _append_cuts(scan: ScanContext, candidates: Candidates, candidate: int, start: int) -> int:
    """List a candidate's cuts from index `start`, and return their count."""
    n_rows, cuts = scan.node_stats.n_rows, scan.cut_list.cuts
    codes, direction = candidates.codes[candidate], candidates.directions[candidate]
    min_code, span = int64(candidates.min_codes[candidate]), int64(candidates.code_spans[candidate])
    has_two_statistics = not (scan.params.scores_by_class or scan.node_stats.needs_draw_counts)
    sums_per_cut = has_two_statistics and span * (n_rows + 64) < 12 * n_rows  # as measured
    if sums_per_cut or span <= HALF_WIDTH:
        store(cuts, start, iota() + min_code)
        _label_cuts(scan, start, candidate, direction)
        if sums_per_cut:
            _sum_left_per_cut(scan, codes, min_code, span, start)
        else:
            _sum_directly(scan, codes, get_low_half(iota() + min_code), start)
        return span

    if span > n_rows and n_rows <= MAX_DIRECT_SUM_ROWS:  # the rows' codes are the shorter list
        for block in range(0, n_rows, WIDTH):
            row_codes = where(iota() < n_rows - block, load(codes, block), MISSING)
            store(cuts, start + block, row_codes)
            _label_cuts(scan, start + block, candidate, direction)
            _sum_directly(scan, codes, row_codes, start + block)
        return (n_rows + WIDTH - 1) & -WIDTH

    packed_stats = scan.row_stats.packed_stats
    if should_use_buckets(scan, span):
        n_rows = merge_eliminated_rows(scan, codes, min_code, span)
        codes, packed_stats = scan.buckets.codes, scan.buckets.packed_stats
        if n_rows == 0:
            return 0
    n_bins = assign_bins(scan, codes, n_rows, min_code, span, cuts[uintp(start) :])
    for block in range(0, n_bins, WIDTH):
        _label_cuts(scan, start + block, candidate, direction)
    sum_by_histogram(scan, packed_stats, n_rows, n_bins, uintp(start))
    return n_bins - 1


@jit_inline
def _label_cuts(
    scan: ScanContext, start: int, candidate: int | Lanes, direction: float | Lanes
) -> None:
    store(scan.cut_list.candidates, start, full(0, int32) + candidate)
    if scan.params.is_monotonic:
        store(scan.cut_list.directions, start, full(0, float32) + direction)


@jit_inline
def _sum_directly(scan: ScanContext, codes: Array, cuts: Lanes, start: int) -> None:
    """Set the left-side sums of `cuts`. Two-dimensional `codes` have one candidate per lane."""
    stats, sums, all_rows = scan.row_stats, scan.cut_list.left_sums, (0, scan.node_stats.n_rows)
    if scan.params.scores_by_class:
        for class_index in range(scan.node_stats.n_classes):
            row_range = stats.class_starts[class_index], stats.class_starts[class_index + 1]
            weight, _ = _sum_left(codes, cuts, stats.weights, stats.weights, row_range)
            store(sums[class_index], start, weight)
    else:
        weight, residual = _sum_left(codes, cuts, stats.weights, stats.residuals, all_rows)
        store(sums[WEIGHT], start, weight)
        store(sums[RESIDUAL], start, residual)
    if scan.node_stats.needs_draw_counts:
        n_draws, _ = _sum_left(codes, cuts, stats.draw_counts, stats.draw_counts, all_rows)
        store(sums[DRAW_COUNT], start, n_draws)


@jit_inline
def _sum_left(
    codes: Array, cuts: Lanes, first_stat: Array, second_stat: Array, row_range: tuple[int, int]
) -> tuple[Lanes, Lanes]:
    """Sum two statistics over the rows in `row_range` that each cut sends left.

    For a single statistic, pass it twice: the compiler eliminates the unused sum.
    """
    start, stop = uintp(row_range[0]), uintp(row_range[1])
    zeros = cuts - cuts
    first_sum = second_sum = zeros
    # Loading one row ahead lets LLVM fuse each load with its broadcast on AVX2.
    first, second = zeros + first_stat[start], zeros + second_stat[start]
    for i in range(start, stop):
        code = load(codes[i], 0) if codes.ndim == 2 else codes[i]
        goes_left = code < cuts + 1  # `<=` would cost an extra instruction: 5% on Ames
        first_sum += where(goes_left, first, 0)
        second_sum += where(goes_left, second, 0)
        first, second = zeros + first_stat[i + uintp(1)], zeros + second_stat[i + uintp(1)]
    return first_sum, second_sum


@jit_inline
def _sum_left_per_cut(
    scan: ScanContext, codes: Array, min_code: int, n_cuts: int, start: int
) -> None:
    """`_sum_directly` for weights and residuals, vectorized over rows: faster for few cuts."""
    stats, sums = scan.row_stats, scan.cut_list.left_sums
    for j in range(n_cuts):
        weight = residual = full(0, int32)
        for i in range(0, scan.node_stats.n_rows, WIDTH):
            goes_left = load(codes, i) < min_code + j + 1
            weight = where(goes_left, weight + load(stats.weights, i), weight)
            residual = where(goes_left, residual + load(stats.residuals, i), residual)
        sums[WEIGHT, uintp(start + j)] = reduce_add(weight)
        sums[RESIDUAL, uintp(start + j)] = reduce_add(residual)
