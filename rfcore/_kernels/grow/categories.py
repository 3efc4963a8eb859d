"""Per-tree target encoding: each tree orders a category's levels from its in-bag rows.

A level's score is its weighted mean target minus the sample's. The tree then treats the column as
numeric. No out-of-bag target enters a score, so OOB error has no target leakage.

Ordering levels by a few noisy rows each would overfit any identifier column. So a level whose mean
has a signal-to-noise ratio below 1 scores 0, the average, as does a level absent from the sample.
Sample size is counted in independent *units*: groups if there are any, else rows. The ratio uses
the winsorized target, because outliers would dominate it. The score uses the raw target, so that
one split can isolate the levels with outliers.

An identifier column counts as having no signal, however well its repeated rows agree. A new row
will probably have an unseen level, for which a split on the column is wasted.
"""

from ..jit import jit_inline
from ..layout import Array, TrainingTable
from ..rng import RngState, spawn, uniform
from ..simd import store_word
from ..workspace import LevelOrder
from .level_sums import standardize_targets, sum_units, sum_unweighted_rows

SUFFICIENT_UNITS = 20  # a level this large always keeps its score: it may interact
SUFFICIENT_FRACTION = 0.05  # as does a level with this fraction of a small sample
PRIOR_UNITS = 5  # prior weight that shrinks within-level variance toward total variance


@jit_inline
def order_levels(
    rng: RngState,
    row_indices: Array,
    draw_counts: Array,
    table: TrainingTable,
    level_order: LevelOrder,
) -> None:
    """Score every level, and recode `row_indices` so that codes increase with the score."""
    scale = standardize_targets(rng, row_indices, table, level_order.targets)
    if len(table.weights) or len(table.groups) or table.has_outliers:
        sum_units(row_indices, draw_counts, scale, table, level_order)
    else:
        sum_unweighted_rows(row_indices, table, level_order)

    for j in range(len(table.categorical)):
        column = table.columns[table.categorical[j]]
        level_range = slice(column.first_level, column.first_level + column.n_codes)
        scores, order = level_order.scores[level_range], level_order.order[level_range]
        stats = level_order.stats[level_range]
        min_units = _estimate_min_units(stats, column.is_identifier)
        _score_levels(spawn(rng, table.n_classes + j), stats, min_units, scores)
        _argsort(scores, order)
        _assign_codes(
            order,
            scores,
            level_order.codes[level_range],
            level_order.sorted_scores[column.first_level :],
        )
    _recode_rows(row_indices, table, level_order)


@jit_inline
def _score_levels(rng: RngState, stats: Array, min_units: float, scores: Array) -> None:
    for level, level_stats in enumerate(stats):
        tiebreak = 1e-6 * (uniform(spawn(rng, level)) - 0.5)  # lets a split separate equal means
        scores[level] = (
            level_stats.weighted_sum / level_stats.weight + tiebreak
            if level_stats.n_units >= min_units
            else 0
        )


@jit_inline
def _estimate_min_units(stats: Array, is_identifier: bool) -> float:
    """Estimate by one-way ANOVA the unit count at which a level mean's signal exceeds its noise."""
    n_units = n_levels = target_sum = sum_of_squares = between_ss = squared_counts = 0.0
    for level_stats in stats:
        if level_stats.n_units > 0:
            n_levels += 1
            n_units += level_stats.n_units
            target_sum += level_stats.target_sum
            sum_of_squares += level_stats.sum_of_squares
            between_ss += level_stats.target_sum * level_stats.target_sum / level_stats.n_units
            squared_counts += level_stats.n_units * level_stats.n_units
    within_ss, mean_ss = sum_of_squares - between_ss, target_sum * target_sum / n_units
    variance = (sum_of_squares - mean_ss) / n_units
    noise = (within_ss + PRIOR_UNITS * variance) / (n_units - n_levels + PRIOR_UNITS)
    signal = between_ss - mean_ss - (n_levels - 1) * noise
    signal /= max(n_units - squared_counts / n_units, 1)
    min_units = min(SUFFICIENT_UNITS, SUFFICIENT_FRACTION * n_units)
    if signal > 0 and not is_identifier:
        min_units = min(min_units, noise / signal)
    return max(min_units, 1)


@jit_inline
def _argsort(scores: Array, order: Array) -> None:
    """Shellsort. `np.argsort` would allocate, and add seconds to the first compilation."""
    for i in range(len(order)):
        order[i] = i
    gap = len(order)
    while gap > 1:
        gap = max(gap * 3 // 8, 1)
        for i in range(gap, len(order)):
            level, index = order[i], i
            while index >= gap and scores[order[index - gap]] > scores[level]:
                order[index] = order[index - gap]
                index -= gap
            order[index] = level


@jit_inline
def _assign_codes(order: Array, scores: Array, codes: Array, sorted_scores: Array) -> None:
    code = 0
    for level in order:
        if code == 0 or scores[level] > sorted_scores[code]:
            code += 1
            sorted_scores[code] = scores[level]
        codes[level] = code


@jit_inline
def _recode_rows(row_indices: Array, table: TrainingTable, level_order: LevelOrder) -> None:
    # Categorical columns come last in a row, so a word's excess bytes land on the next code to be
    # written, or on padding.
    for i in range(len(row_indices)):
        row_levels, start = table.levels[row_indices[i]], row_indices[i] * table.row_bytes
        for j in range(len(row_levels)):
            store_word(
                level_order.table_codes,
                start + table.level_offsets[j],
                level_order.codes[row_levels[j]],
            )
