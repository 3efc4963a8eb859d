"""Per-tree permutation importance: a tree's loss on its OOB rows with a feature shuffled.

Only a row whose path tests a shuffled feature can change leaf, so only those are traversed again.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, intp, uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import LEFT, RIGHT, Array, ScoringTargets, Tree, TreeParams, Trees
from ..rng import SHUFFLE_KEY, RngState, randint, spawn
from ..sample import draw_rows
from .leaves import find_argmax_record
from .traverse import TraversalBuffers, allocate_traversal_buffers, get_root, get_tree, traverse

WORD_BITS = 64


class SamplingInputs(NamedTuple):
    """The training matrix, and the inputs that regenerate each tree's sample."""

    X: Array
    seed: RngState
    params: TreeParams
    groups: Array


class PermutationBuffers(NamedTuple):
    draw_counts: Array
    oob_rows: Array
    donor_pool: Array  # `oob_rows`, shuffled
    affected_rows: Array  # the OOB rows whose path tests a shuffled feature
    donors: Array  # by row: the row that supplies its values of the shuffled feature
    leaf_ids_before: Array  # by row: ~leaf
    leaf_ids_after: Array
    traversal: TraversalBuffers
    predictions: Array  # by leaf
    path_masks: Array  # by node, the union of the feature masks on its path; leaves are at ~leaf
    feature_bits: Array  # by feature: one of 64 bits. A collision only causes a redundant traversal
    last_tree: Array  # by feature: the last tree that tests it


def count_max_leaf_records(trees: Trees) -> int:
    return int(np.diff(trees.starts[:, 1]).max())


def allocate_permutation_buffers(X: Array, trees: Trees) -> PermutationBuffers:
    max_leaves = count_max_leaf_records(trees)
    n_rows, n_features = X.shape
    return PermutationBuffers(
        draw_counts=np.empty(n_rows, np.int32),
        oob_rows=np.empty(n_rows, np.uint32),
        donor_pool=np.empty(n_rows, np.uint32),
        affected_rows=np.empty(n_rows, np.uint32),
        donors=np.empty(n_rows, np.uint32),
        leaf_ids_before=np.empty(n_rows, np.int32),
        leaf_ids_after=np.empty(n_rows, np.int32),
        traversal=allocate_traversal_buffers(X),
        predictions=np.empty(max_leaves),
        path_masks=np.empty(2 * max_leaves, np.uint64),
        feature_bits=1 << np.arange(n_features, dtype=np.uint64) % WORD_BITS,
        last_tree=np.full(n_features, -1),
    )


@jit_entry_point
def add_tree_losses(
    sampling: SamplingInputs,
    trees: Trees,
    first_tree: int,
    targets: ScoringTargets,
    strata: Array,
    buffers: PermutationBuffers,
    loss_increases: Array,
    weights: Array,
) -> None:
    """Accumulate Breiman's importance, in which each tree has independent permutations.

    Adds to `loss_increases[tree, feature, stratum]` and `weights[tree, stratum]`.
    """
    X, ids_before, ids_after = sampling.X, buffers.leaf_ids_before, buffers.leaf_ids_after
    for index in range(len(loss_increases)):
        tree, tree_number = get_tree(trees, index), first_tree + index
        oob_count = traverse_oob_rows(sampling, tree, tree_number, (int64(0), len(X)), buffers)
        oob_rows = buffers.oob_rows[:oob_count]
        compute_path_masks(tree, buffers.feature_bits, buffers.path_masks)
        for split in tree.splits:
            buffers.last_tree[split.feature] = tree_number
        for i, row in enumerate(oob_rows):
            buffers.donor_pool[i] = row
            weights[index, strata[row]] += targets.weights[row]
        for leaf in range(len(tree.leaves)):
            argmax = tree.leaves[find_argmax_record(tree.leaves, leaf)]
            buffers.predictions[leaf] = argmax.output if targets.classify else argmax.value

        rng = spawn(spawn(sampling.seed, tree_number), SHUFFLE_KEY)
        for feature in range(X.shape[1]):
            if buffers.last_tree[feature] != tree_number:
                continue
            n_affected = find_affected_rows(oob_rows, buffers.feature_bits[feature], buffers)
            affected_rows = buffers.affected_rows[:n_affected]
            rng = _draw_donors(
                rng, affected_rows, buffers.donor_pool[: len(oob_rows)], buffers.donors
            )
            permutation = feature, buffers.donors
            traverse(tree, X, affected_rows, ids_after, buffers.traversal, permutation)
            for row in affected_rows:
                loss_before = _compute_loss(buffers.predictions[~ids_before[row]], row, targets)
                loss_after = _compute_loss(buffers.predictions[~ids_after[row]], row, targets)
                increase = targets.weights[row] * (loss_after - loss_before)
                loss_increases[index, feature, strata[row]] += increase


@jit_inline
def traverse_oob_rows(
    sampling: SamplingInputs,
    tree: Tree,
    tree_number: int,
    row_range: tuple[int, int],
    buffers: PermutationBuffers,
) -> int:
    """Set `oob_rows` to the tree's OOB rows in `row_range`, and their leaves. Return the count."""
    draw_rows(
        spawn(sampling.seed, tree_number), sampling.params, sampling.groups, buffers.draw_counts
    )
    n_oob = 0
    for row in range(row_range[0], row_range[1]):
        buffers.oob_rows[n_oob] = row
        n_oob += buffers.draw_counts[row] == 0
    traverse(
        tree, sampling.X, buffers.oob_rows[:n_oob], buffers.leaf_ids_before, buffers.traversal, None
    )
    return n_oob


@jit_inline
def compute_path_masks(tree: Tree, feature_masks: Array, path_masks: Array) -> None:
    path_masks[get_root(tree)] = 0
    for index, split in enumerate(tree.splits):
        for side in LEFT, RIGHT:
            path_masks[split.children[side]] = path_masks[index] | feature_masks[split.feature]


@jit_inline
def find_affected_rows(row_indices: Array, feature_bits: int, buffers: PermutationBuffers) -> int:
    n_affected = uintp(0)
    for row in row_indices:
        buffers.affected_rows[n_affected] = row
        path_bits = buffers.path_masks[buffers.leaf_ids_before[row]]
        n_affected += uintp((path_bits & feature_bits) != 0)
    return intp(n_affected)


@jit_inline
def _draw_donors(rng: RngState, row_indices: Array, donor_pool: Array, donors: Array) -> RngState:
    """Draw a distinct donor for each row, by a partial Fisher-Yates shuffle of `donor_pool`."""
    for i, row in enumerate(row_indices):
        rng, skip = randint(rng, len(donor_pool) - i)
        donor_pool[i], donor_pool[i + skip] = donor_pool[i + skip], donor_pool[i]
        donors[row] = donor_pool[i]
    return rng


@jit_inline
def _compute_loss(prediction: float, row: int, targets: ScoringTargets) -> float:
    error = prediction - targets.values[row]
    return 1.0 * (error != 0) if targets.classify else error * error
