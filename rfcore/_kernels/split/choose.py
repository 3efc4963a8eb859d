"""Split selection: draw `max_features` features, score their cuts, and keep the best.

The search works on *rank codes*: a value's rank among its column's distinct values. A *cut* is a
code; rows with that code or less go left. `thresholds` converts the best cut back to a value.
"""

import numpy as np
from numba import int64

from ..jit import jit_inline
from ..layout import BEST, CONDITIONAL, RANDOM, Record, TrainingTable, TreeParams
from ..workspace import Workspace
from .candidates import (
    add_missing_right_copies,
    assume_all_bits_vary,
    draw_features,
    find_varying_bits,
    gather_candidates,
    reset_feature_order,
    should_check_constants,
)
from .conditional import sort_features_by_p_value
from .gains import BestSplit, create_scan_context
from .node_sums import NodeStats
from .random_cuts import draw_random_cuts
from .scan import scan_all_cuts, scan_random_cuts


@jit_inline
def choose_split(
    node: Record,
    node_stats: NodeStats,
    table: TrainingTable,
    params: TreeParams,
    workspace: Workspace,
) -> BestSplit:
    candidates, row_indices = workspace.candidates, workspace.row_stats.row_indices
    n_rows = node_stats.n_rows
    scan = create_scan_context(node_stats, params, workspace)
    checks_constants_first = should_check_constants(n_rows, params.max_features, candidates)
    if checks_constants_first:
        find_varying_bits(row_indices, n_rows, table, candidates)
    else:
        assume_all_bits_vary(candidates)

    # All splits of two rows are equal, so the first feature that has one is selected.
    n_drawn = int64(1) if n_rows == 2 and params.splitter == BEST else params.max_features
    rng = draw_features(node.rng, int64(0), n_drawn, candidates)
    start, stop = int64(0), n_drawn  # the slice of `drawn_features` to scan
    if params.splitter == CONDITIONAL:  # select the feature first, then its cut
        sort_features_by_p_value(node_stats, table, params, workspace)
        stop = 1

    max_drawn = len(table.columns) if params.redraw_features else params.max_features
    while True:
        n_candidates = gather_candidates(
            row_indices, n_rows, candidates.drawn_features[start:stop], table, candidates
        )
        n_candidates = add_missing_right_copies(n_candidates, n_rows, table, candidates)
        if params.is_monotonic:
            _set_directions(n_candidates, table, params, workspace)
        if params.splitter == RANDOM:
            draw_random_cuts(node, n_candidates, table, candidates, workspace.level_order)
            best = scan_random_cuts(scan, candidates, n_candidates)
        else:
            best = scan_all_cuts(scan, candidates, n_candidates)
        gain, candidate, cut = best
        if gain > -np.inf or stop == max_drawn:
            break
        if start == 0 and not checks_constants_first:
            # Saves 8% of a fit on low-cardinality columns.
            find_varying_bits(row_indices, n_rows, table, candidates)
        start, stop = stop, stop + 1  # no valid split so far: try one more feature
        if stop > n_drawn:
            rng = draw_features(rng, start, stop, candidates)

    reset_feature_order(max(stop, n_drawn), candidates)
    if gain > -np.inf:
        gain = max(gain, 0.0) * node_stats.gain_unit  # a gain of zero can round to just below it
    return BestSplit(gain, candidate, cut)


@jit_inline
def _set_directions(
    n_candidates: int, table: TrainingTable, params: TreeParams, workspace: Workspace
) -> None:
    """Set each candidate's direction; with `scores_by_class`, for the node's second class."""
    sign = -1 if params.scores_by_class and workspace.row_stats.targets[0] == 1 else 1
    candidates = workspace.candidates
    for candidate in range(n_candidates):
        column = table.columns[candidates.features[candidate]]
        candidates.directions[candidate] = sign * column.direction
