"""Out-of-bag calibration of quantiles.

A training row's target has a rank, from 0 to 1, among the targets sampled in the leaves of its OOB
trees. If those were drawn from the row's conditional distribution, the ranks would be uniform. They
are not, so level q is evaluated at the q-th quantile of the ranks.

No rank covers a target that lies outside all of its samples. The levels in these two tails add a
margin instead: a quantile of the OOB distances from such a target to its nearest sample, as in
conformalized quantile regression (Romano, Patterson and Candès 2019).
"""

from typing import NamedTuple

import numpy as np

from .._kernels.layout import Array
from .._kernels.predict.oob import BELOW, TIED, OOBState

MIN_DISCRETE_FRACTION = 0.1  # a target is discrete if one value has this fraction of the rows
SUPPORT_GAPS = 4  # gaps between the most extreme targets, by which quantiles may exceed them


class RankDistribution(NamedTuple):
    """The piecewise linear CDF of the ranks."""

    ranks: Array
    probabilities: Array

    def get_rank(self, levels: Array | float) -> Array | float:
        return np.interp(levels, self.probabilities, self.ranks)


class Tail(NamedTuple):
    """The probability that a target lies beyond its samples by each margin, on one side."""

    margins: Array  # descending
    probabilities: Array

    def get_margin(self, probabilities: Array) -> Array:
        return np.interp(probabilities, self.probabilities, self.margins, right=0)


NO_TAIL = Tail(np.zeros(1), np.zeros(1))


class Calibration(NamedTuple):
    """Intervals are closed, so ties are resolved separately for the lower and upper bound."""

    lower_bound: RankDistribution
    upper_bound: RankDistribution
    lower_tail: Tail
    upper_tail: Tail

    def get_rank(self, levels: Array) -> Array:
        tail_start = self.lower_tail.probabilities[-1], 1 - self.upper_tail.probabilities[-1]
        levels = np.clip(levels, *tail_start)
        median = (self.lower_bound.get_rank(0.5) + self.upper_bound.get_rank(0.5)) / 2
        return np.clip(median, self.upper_bound.get_rank(levels), self.lower_bound.get_rank(levels))

    def get_margin(self, levels: Array) -> Array:
        return self.upper_tail.get_margin(1 - levels) - self.lower_tail.get_margin(levels)


def calibrate(oob: OOBState, target: Array, weights: Array) -> Calibration | None:
    """Return None if there are no OOB rows or no stored ranks."""
    rows = np.flatnonzero(oob.n_oob_trees)
    if not (len(rows) and len(oob.sampled_target_ranks)):
        return None
    n_samples, weights = oob.n_oob_trees[rows], weights[rows]
    below, tied = oob.sampled_target_ranks[rows].T[[BELOW, TIED]]
    if len(oob.sample_distances):
        distances, tie_fraction = oob.sample_distances[rows], 1.0
        tails = [_fit_tail(distances, weights, below == count) for count in (0, n_samples)]
    else:  # a file of format version 2 or 3, whose quantiles must not change
        tails, tie_fraction = [NO_TAIL, NO_TAIL], 0.5

    # n samples define n + 1 gaps. A row's rank is uniform over the gaps that its ties span.
    n_gaps = n_samples + 1
    low, high = below / n_gaps, (below + tied + 1) / n_gaps
    # Repeated values, such as prices, cause overcoverage unless each bound counts ties as covered.
    # For a discrete target, that would collapse intervals to a point.
    max_count = np.unique(target, return_counts=True)[1].max()
    is_discrete = max_count >= MIN_DISCRETE_FRACTION * len(target)
    tie_offset = 0 if is_discrete else tied / n_gaps * tie_fraction
    return Calibration(
        _mix_uniform_distributions(low + tie_offset, high, weights),
        _mix_uniform_distributions(low, high - tie_offset, weights),
        *tails,
    )


def estimate_support(target: Array) -> tuple[float, float]:
    """Return the limits of all quantiles.

    2 / (n + 1) of new targets lie outside the range of n training targets, so it is extended.
    A repeated extreme, such as the best rating, stays a limit, and so does the sign.
    """
    values, n_gaps = np.sort(target), min(SUPPORT_GAPS, len(target) - 1)
    low, high = 2 * values[[0, -1]] - values[[n_gaps, -1 - n_gaps]]
    return max(low, 0) if values[0] >= 0 else low, min(high, 0) if values[-1] <= 0 else high


def _fit_tail(distances: Array, weights: Array, is_extreme: Array) -> Tail:
    """`is_extreme` marks the rows that have no sample beyond their target, on one side."""
    rows = np.flatnonzero(is_extreme & (distances > 0))
    if not len(rows):
        return NO_TAIL
    rows = rows[np.argsort(-distances[rows], kind="stable")]
    # A new row exceeds the k-th largest of n distances with probability k / (n + 1).
    total_weight = weights.sum() + np.average(weights, weights=weights)
    return Tail(distances[rows], np.cumsum(weights[rows]) / total_weight)


def _mix_uniform_distributions(low: Array, high: Array, weights: Array) -> RankDistribution:
    density = weights / (high - low)
    ranks, point_indices = np.unique(np.concatenate([low, high]), return_inverse=True)
    slopes = np.bincount(point_indices, np.concatenate([density, -density])).cumsum()
    probabilities = np.append(0, np.cumsum(slopes[:-1].clip(0) * np.diff(ranks)))
    return RankDistribution(ranks, probabilities / probabilities[-1])
