"""Out-of-bag scoring."""

from typing import NamedTuple

from numba import uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import Array, ScoringTargets, Trees
from ..simd import select_scalar
from .leaves import add_leaf
from .traverse import get_tree

BELOW, TIED = range(2)


class OOBState(NamedTuple):
    """Each training row's accumulated out-of-bag predictions."""

    totals: Array  # (rows, outputs)
    n_oob_trees: Array
    predicted_class: Array  # argmax of `totals`; ties go to the lowest class
    losses: Array  # weighted: the squared error, or 1 for a wrong class
    # The next three are empty unless requested.
    sampled_target_ranks: Array  # (rows, 2): counts of leaf samples BELOW or TIED with the target
    sample_distances: Array  # from the target to the nearest leaf sample
    tree_losses: Array  # sum of the single trees' squared errors, of the target or class fractions


@jit_entry_point
def add_oob_predictions(
    trees: Trees,
    leaf_ids: Array,
    first_tree: int,
    pruning: int,
    targets: ScoringTargets,
    bounds: Array,
    state: OOBState,
    oob_rows: Array,
    mean_losses: Array,
) -> None:
    """Add trees from `first_tree` on to the state, and set the mean loss after each.

    Unless `bounds` is empty, a regression loss is that of the mean clipped to `bounds[row]`.
    """
    n_prunings = leaf_ids.shape[1]
    for step in range(len(mean_losses)):
        tree = get_tree(trees, (first_tree + step) * n_prunings + pruning)
        tree_leaf_ids, n_oob = leaf_ids[first_tree + step, pruning], uintp(0)
        for row in range(len(tree_leaf_ids)):
            oob_rows[n_oob] = row
            n_oob += uintp(tree_leaf_ids[row] < 0)
        for i in range(n_oob):
            leaf = ~tree_leaf_ids[oob_rows[i]]
            _add_prediction(oob_rows[i], tree.leaves, leaf, targets, bounds, state)

        loss_sum = weight_sum = 0.0
        for row in range(len(tree_leaf_ids)):
            loss_sum += state.losses[row]
            weight_sum += targets.weights[row] * (state.n_oob_trees[row] > 0)
        mean_losses[step] = loss_sum / weight_sum


@jit_inline
def _add_prediction(
    row: int, leaves: Array, leaf: int, targets: ScoringTargets, bounds: Array, state: OOBState
) -> None:
    totals = state.totals[row]
    end = add_leaf(leaves, leaf, totals)
    state.n_oob_trees[row] += 1
    if len(state.sampled_target_ranks):
        sampled_target = targets.values[leaves[leaf].example]
        state.sampled_target_ranks[row, BELOW] += sampled_target < targets.values[row]
        state.sampled_target_ranks[row, TIED] += sampled_target == targets.values[row]
        if len(state.sample_distances):
            distance = abs(sampled_target - targets.values[row])
            state.sample_distances[row] = min(state.sample_distances[row], distance)
    if len(state.tree_losses):
        state.tree_losses[row] += _compute_squared_error(
            leaves[leaf:end], targets.values[row], targets
        )
    if not targets.classify:
        mean = totals[0] / state.n_oob_trees[row]
        if len(bounds):
            mean = min(max(mean, bounds[row, 0]), bounds[row, 1])
        error = mean - targets.values[row]
        state.losses[row] = targets.weights[row] * error * error
        return
    predicted = state.predicted_class[row]
    for record in range(uintp(leaf), uintp(end)):  # only these classes' totals have increased
        leaf_class = leaves[record].output
        margin = totals[leaf_class] - totals[predicted]
        predicted = select_scalar(
            (margin > 0) | ((margin == 0) & (leaf_class < predicted)), leaf_class, predicted
        )
    state.predicted_class[row] = predicted
    state.losses[row] = targets.weights[row] * (predicted != targets.values[row])


@jit_inline
def _compute_squared_error(records: Array, target: float, targets: ScoringTargets) -> float:
    """Return the squared error of a leaf's mean, or of its class fractions against one-hot."""
    if not targets.classify:
        return (records[0].value - target) ** 2
    error = 1.0
    for record in records:
        error += record.value * (record.value - 2 * (record.output == target))
    return error
