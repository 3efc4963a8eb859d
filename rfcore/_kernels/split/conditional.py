"""The conditional inference rule: a test of association between a feature and the target.

The statistic is (n - 1) times the fraction of the target's variance that the feature explains: by
regression if it is numeric, by level means if it is categorical, and summed over classes. Under
independence it is approximately chi-squared, so the p-value is not biased toward features with many
cuts or levels (Hothorn et al. 2006).
"""

import math

from numba import uintp

from ..jit import jit_inline
from ..layout import MISSING, NUMERIC, Array, Record, TrainingTable, TreeParams
from ..workspace import RowStats, Workspace
from .candidates import gather_candidates
from .node_sums import NodeStats


@jit_inline
def sort_features_by_p_value(
    node_stats: NodeStats,
    table: TrainingTable,
    params: TreeParams,
    workspace: Workspace,
) -> None:
    """Sort `drawn_features` by increasing p-value."""
    candidates = workspace.candidates
    drawn_features, neg_log_p_values = candidates.drawn_features, candidates.neg_log_p_values
    stats, total_ss = workspace.row_stats, 0.0
    for i in range(0 if params.scores_by_class else node_stats.n_rows):
        total_ss += float(stats.residuals[i]) ** 2 / stats.weights[i]

    n_candidates = gather_candidates(
        stats.row_indices,
        node_stats.n_rows,
        drawn_features[: params.max_features],
        table,
        candidates,
    )
    candidate = 0
    for i in range(params.max_features):
        feature, neg_log_p = drawn_features[i], -1.0
        if candidate < n_candidates and candidates.features[candidate] == feature:  # else constant
            codes, column = candidates.codes[candidate], table.columns[feature]
            neg_log_p = compute_neg_log_p_value(
                codes, column, table, node_stats, total_ss, stats, candidates.scratch
            )
            candidate += 1
        index = i
        while index > 0 and neg_log_p_values[index - 1] < neg_log_p:
            drawn_features[index] = drawn_features[index - 1]
            neg_log_p_values[index] = neg_log_p_values[index - 1]
            index -= 1
        drawn_features[index], neg_log_p_values[index] = feature, neg_log_p


@jit_inline
def compute_neg_log_p_value(
    codes: Array,
    column: Record,
    table: TrainingTable,
    node_stats: NodeStats,
    total_ss: float,
    row_stats: RowStats,
    scratch: Array,
) -> float:
    """Return -log(p-value), or -1 for a feature that is constant in the node.

    `total_ss` is the residuals' sum of squares. With classes, each class's weight replaces it.
    """
    codes, weights = codes[: node_stats.n_rows], row_stats.weights
    is_numeric = column.first_level == NUMERIC
    if is_numeric:
        degrees_of_freedom = _standardize_regressors(
            codes, table.bin_min[column.first_value :], weights, scratch
        )
    else:
        degrees_of_freedom = _sum_level_weights(codes, weights, scratch) - 1
    if degrees_of_freedom < 1:
        return -1.0

    explained_fraction = 0.0
    for c in range(max(node_stats.n_classes, 1)):
        if node_stats.n_classes == 0:
            start, stop, target = 0, node_stats.n_rows, row_stats.residuals
        else:
            start, stop = row_stats.class_starts[c], row_stats.class_starts[c + 1]
            target, total_ss = weights, float(row_stats.class_weights[c])
        if is_numeric:
            explained_ss = _compute_dot_product(scratch[0], target, start, stop) ** 2
            if column.has_missing:
                explained_ss += _compute_dot_product(scratch[1], target, start, stop) ** 2
        else:
            explained_ss = _compute_between_level_ss(
                codes[start:stop], target[start:stop], node_stats, scratch
            )
        explained_fraction += explained_ss / total_ss
    return -_compute_chi2_log_sf(
        (node_stats.n_draws - 1) * explained_fraction,
        degrees_of_freedom * max(node_stats.n_classes - 1, 1),
    )


@jit_inline
def _standardize_regressors(codes: Array, values: Array, weights: Array, scratch: Array) -> int:
    """Set two orthonormal regressors, the value and a missing indicator. Count those that vary."""
    origin = present_weight = missing_weight = offset_sum = sum_of_squares = 0.0
    for i in range(len(codes)):
        if codes[i] == MISSING:
            missing_weight += weights[i]
            continue
        value = values[uintp(codes[i])]
        if present_weight == 0:
            origin = value
        scratch[0, i] = value - origin
        present_weight += weights[i]
        offset_sum += weights[i] * (value - origin)
        sum_of_squares += weights[i] * (value - origin) ** 2
    if present_weight == 0:
        return 0
    mean = offset_sum / present_weight
    missing_fraction = missing_weight / (missing_weight + present_weight)
    total_ss = sum_of_squares - offset_sum * mean
    value_scale = 1 / math.sqrt(total_ss) if total_ss > 0 else 0.0
    missing_scale = 1 / math.sqrt(present_weight * missing_fraction) if missing_weight > 0 else 0.0
    for i in range(len(codes)):
        is_missing = codes[i] == MISSING
        scratch[0, i] = 0.0 if is_missing else (scratch[0, i] - mean) * value_scale
        scratch[1, i] = (is_missing - missing_fraction) * missing_scale
    return (total_ss > 0) + (missing_weight > 0)


@jit_inline
def _compute_dot_product(regressor: Array, target: Array, start: int, stop: int) -> float:
    product = 0.0
    for i in range(uintp(start), uintp(stop)):
        product += regressor[i] * target[i]
    return product


@jit_inline
def _sum_level_weights(codes: Array, weights: Array, scratch: Array) -> int:
    """Sum the weights by level into `scratch[2]`. Return the number of levels present."""
    level_weights, n_levels = scratch[2], 0
    for code in codes:
        level_weights[code] = 0
    for i, code in enumerate(codes):
        n_levels += level_weights[code] == 0
        level_weights[code] += weights[i]
    return n_levels


@jit_inline
def _compute_between_level_ss(
    codes: Array, target: Array, node_stats: NodeStats, scratch: Array
) -> float:
    """Return the between-level sum of squares."""
    level_sums, level_weights = scratch[0], scratch[2]
    for code in codes:
        level_sums[code] = 0
    for i, code in enumerate(codes):
        level_sums[code] += target[i]
    sum_of_squares = target_sum = 0.0
    for i, code in enumerate(codes):
        sum_of_squares += target[i] * level_sums[code] / level_weights[code]
        target_sum += target[i]
    return sum_of_squares - target_sum * target_sum / node_stats.weight


@jit_inline
def _compute_chi2_log_sf(statistic: float, degrees_of_freedom: int) -> float:
    """Return log P(X > statistic), by the finite series for integer degrees of freedom.

    Every two degrees of freedom add a Poisson term. Logarithms keep tiny p-values from
    underflowing.
    """
    x = statistic / 2
    if x <= 0:
        return 0.0
    log_x, shape = math.log(x), 1.0 if degrees_of_freedom % 2 == 0 else 0.5
    if shape == 1:
        log_tail = -x
    elif x < 600:
        log_tail = math.log(math.erfc(math.sqrt(x)))
    else:  # erfc would underflow
        log_tail = -x - math.log(math.pi * (x + 1)) / 2
    log_term = shape * log_x - x - (0.0 if shape == 1 else math.log(math.sqrt(math.pi) / 2))
    while 2 * shape < degrees_of_freedom:
        log_tail = max(log_tail, log_term) + math.log1p(math.exp(-abs(log_tail - log_term)))
        shape += 1
        log_term += log_x - math.log(shape)
    return min(log_tail, 0.0)
