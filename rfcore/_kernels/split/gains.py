"""Scoring a `CutList`: each cut's gain from its left-side sums, and the best cut."""

from typing import NamedTuple

import numpy as np
from numba import float32, float64, int32, int64
from numpy.typing import DTypeLike

from ..jit import jit_inline
from ..layout import MISSING, TreeParams
from ..simd import WIDTH, Lanes, convert, full, load, reduce_max, reduce_min, store, where
from ..workspace import (
    DRAW_COUNT,
    RESIDUAL,
    WEIGHT,
    Buckets,
    CutList,
    Histogram,
    RowStats,
    Workspace,
)
from .criteria import compute_class_term, compute_purity, compute_variance_gain, reject_small_sides
from .node_sums import NO_CODE, NodeStats

MAX_INTEGER_GINI_WEIGHT = 46_340  # its square fits in an int32


class ScanContext(NamedTuple):
    """The inputs and buffers for scoring any cut of the current node."""

    node_stats: NodeStats
    node_purity: float  # 0 unless `scores_by_class`
    params: TreeParams
    row_stats: RowStats
    histogram: Histogram
    buckets: Buckets
    cut_list: CutList


class BestSplit(NamedTuple):
    gain: float  # impurity decrease; -inf if there is no valid split
    candidate: int
    cut: int


@jit_inline
def create_scan_context(
    node_stats: NodeStats, params: TreeParams, workspace: Workspace
) -> ScanContext:
    stats, purity = workspace.row_stats, 0.0
    if params.scores_by_class:
        terms = full(0, float64)
        for class_index in range(node_stats.n_classes):
            weight = full(stats.class_weights[class_index], float64)
            terms += compute_class_term(weight, params.entropy)
        purity = reduce_max(compute_purity(terms, full(node_stats.weight, int32), params.entropy))
    workspace.buckets.gain_lower_bound[0] = -np.inf
    return ScanContext(
        node_stats,
        purity,
        params,
        stats,
        workspace.histogram,
        workspace.buckets,
        workspace.cut_list,
    )


@jit_inline
def update_best_split(scan: ScanContext, n_cuts: int, best: BestSplit) -> BestSplit:
    """Return the best of `best` and the first `n_cuts` listed cuts."""
    cut_list, max_gains = scan.cut_list, full(-np.inf, float32)
    for statistic in range(max(scan.node_stats.n_classes, 1)):  # pad with cuts of weight 0
        store(cut_list.left_sums[statistic], n_cuts, full(0, int32))
    for block in range(0, n_cuts, WIDTH):
        gains = _compute_gains(scan, block)
        store(cut_list.gains, block, gains)
        max_gains = max(max_gains, gains)
    gain = reduce_max(max_gains)
    if gain <= best.gain:
        return best

    # Each lane keeps its first tie. Among the lanes, the first candidate's lowest cut wins.
    candidates = cuts = full(NO_CODE, int32)
    for block in range((n_cuts - 1) & -WIDTH, -1, -WIDTH):
        is_best = load(cut_list.gains, block) == gain
        candidates = where(is_best, load(cut_list.candidates, block), candidates)
        cuts = where(is_best, load(cut_list.cuts, block), cuts)
    candidate = reduce_min(candidates)
    cut = reduce_min(where(candidates == candidate, cuts, NO_CODE))
    return BestSplit(float64(gain), int64(candidate), int64(cut))


@jit_inline
def _compute_gains(scan: ScanContext, block: int) -> Lanes:
    """Return the gains of 16 cuts; -inf where a side is too small or a constraint is violated."""
    node_stats, entropy, sums = scan.node_stats, scan.params.entropy, scan.cut_list.left_sums
    if not scan.params.scores_by_class:
        weight, residual = load(sums[WEIGHT], block), load(sums[RESIDUAL], block)
        gain = compute_variance_gain(weight, residual, node_stats)
        if scan.params.is_monotonic:
            gain = _reject_violations(gain, scan.cut_list, block, convert(residual, float32))
    else:
        if not entropy and node_stats.weight <= MAX_INTEGER_GINI_WEIGHT:  # equal, and faster
            weight, left_terms, right_terms = _sum_class_terms(scan, block, None, int32)
        else:
            weight, left_terms, right_terms = _sum_class_terms(scan, block, entropy, float64)
        left_purity = compute_purity(left_terms, weight, entropy)
        right_purity = compute_purity(right_terms, node_stats.weight - weight, entropy)
        gain = convert(left_purity + right_purity - scan.node_purity, float32)
        if scan.params.is_monotonic:  # compare the second of the two classes with its expectation
            class_weight = scan.row_stats.class_weights[1]
            expected = convert(weight, float64) * class_weight / node_stats.weight
            excess = convert(convert(load(sums[1], block), float64) - expected, float32)
            gain = _reject_violations(gain, scan.cut_list, block, excess)

    if node_stats.needs_draw_counts:
        n_draws_left = load(sums[DRAW_COUNT], block)
        min_side_draws = min(n_draws_left, node_stats.n_draws - n_draws_left)
        gain = where(min_side_draws >= scan.params.min_samples_leaf, gain, -np.inf)
    return reject_small_sides(gain, weight, node_stats)


@jit_inline
def _sum_class_terms(
    scan: ScanContext, block: int, entropy: bool | None, dtype: DTypeLike
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the left side's weight, and each side's sum of class terms, computed in `dtype`."""
    weight = full(0, int32)
    left_terms = right_terms = full(0, dtype)
    for class_index in range(scan.node_stats.n_classes):
        left = load(scan.cut_list.left_sums[class_index], block)
        right = scan.row_stats.class_weights[class_index] - left
        weight += left
        left_terms += compute_class_term(convert(left, dtype), entropy)
        right_terms += compute_class_term(convert(right, dtype), entropy)
    return weight, convert(left_terms, float64), convert(right_terms, float64)


@jit_inline
def _reject_violations(gain: Lanes, cut_list: CutList, block: int, residual_left: Lanes) -> Lanes:
    """Reject the cuts that oppose their direction. Missing values have no order."""
    is_violation = residual_left * load(cut_list.directions, block) > 0
    return where(is_violation & (load(cut_list.cuts, block) > MISSING), -np.inf, gain)
