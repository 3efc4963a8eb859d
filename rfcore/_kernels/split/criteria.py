"""Impurity criteria. Each function scores 16 cuts from their left-side sums."""

import math

from numba import float32, float64, int64

from ..jit import jit_inline
from ..simd import Lanes, convert, view, where
from .node_sums import NodeStats


@jit_inline
def compute_variance_gain(weight_left: Lanes, residual_left: Lanes, node_stats: NodeStats) -> Lanes:
    """Return the decrease in squared error, times the node's weight.

    With sums s and weights w on the two sides, the decrease is (sl/wl - sr/wr)^2 wl wr / (wl + wr).
    This form is symmetric in the sides, so equally good cuts tie exactly.
    """
    wl, wr = convert(weight_left, float32), convert(node_stats.weight - weight_left, float32)
    sl, sr = convert(residual_left, float32), convert(node_stats.residual - residual_left, float32)
    contrast = sl * wr - sr * wl
    return contrast * contrast / (wl * wr)


@jit_inline
def reject_small_sides(gain: Lanes, weight_left: Lanes, node_stats: NodeStats) -> Lanes:
    """Return `gain`, or -inf where a side's weight is below `min_side_weight`."""
    min_weight, weight_right = node_stats.min_side_weight, node_stats.weight - weight_left
    return where((weight_left >= min_weight) & (weight_right >= min_weight), gain, -math.inf)


@jit_inline
def compute_class_term(weight: Lanes, entropy: bool | None) -> Lanes:
    """Return one class's term in a side's sum. With `entropy=None`, `weight` may be an integer."""
    if entropy is not None and entropy:
        return weight * _log(max(weight, 1))
    return weight * weight


@jit_inline
def compute_purity(class_terms: Lanes, weight: Lanes, entropy: bool) -> Lanes:
    """Return a side's negated weighted impurity, up to a constant. Gain is the increase in purity.

    With class weights c that sum to w, Gini is w - sum(c^2) / w, and entropy is w log w - sum(c log
    c).
    """
    total = convert(weight, float64)
    return class_terms - compute_class_term(total, entropy) if entropy else class_terms / total


@jit_inline
def _log(x: Lanes) -> Lanes:
    """Return the natural logarithm to ten digits. The C library's is not vectorized."""
    bits = view(x, int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # the bit pattern of sqrt(1/2)
    mantissa = view(bits - (exponent << 52), float64)  # x = mantissa * 2^exponent; near 1
    z = (mantissa - 1) / (mantissa + 1)
    zz = z * z
    atanh = z * (1 + zz * (1 / 3 + zz * (1 / 5 + zz * (1 / 7 + zz * (1 / 9 + zz * (1 / 11))))))
    return convert(exponent, float64) * math.log(2) + 2 * atanh
