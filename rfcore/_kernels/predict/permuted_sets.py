"""Forest-level permutation importance: OOB predictions under 64 feature sets in one traversal.

A *cursor* is a row and a permutation, with a bit mask of feature sets. Where a split sends the row
and its donor to different children, the sets that hold the split's feature fork into a new cursor.
Until then, they share all the work.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, intp, uint64, uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import IF_MISSING, LEFT, NUMERIC, RIGHT, Array, Record, Tree, Trees
from ..simd import count_trailing_zeros, select_scalar
from .leaves import add_leaf
from .permutation import (
    WORD_BITS,
    PermutationBuffers,
    SamplingInputs,
    compute_path_masks,
    count_max_leaf_records,
    find_affected_rows,
    traverse_oob_rows,
)
from .traverse import get_split_value, get_tree

CURSOR = np.dtype([("key", "u8"), ("sets", "u8")], align=True)
ROW_BITS = 27  # a key packs a row, its donor and the repeat: 27 + 27 + 10 bits
MAX_ROOT_CURSORS = 2**15  # per traversal; each forks into at most WORD_BITS


class PermutedSets(NamedTuple):
    columns: Array  # X transposed, so that the values that a split reads are contiguous
    masks: Array  # bit b of [word, feature]: the feature is in set WORD_BITS * word + b
    donors: Array  # [repeat, row]: the row that supplies its values of a set's features


class CursorStacks(NamedTuple):
    cursors: Array  # two stacks: a split's right side stays in place, and its left changes stack
    pending: Array  # the state of `_traverse_cursors` at each right child that it has postponed


def allocate_cursor_stacks(trees: Trees) -> CursorStacks:
    capacity = MAX_ROOT_CURSORS * WORD_BITS + 1  # untouched pages use no memory
    pending = np.empty((count_max_leaf_records(trees), 5), np.int32)
    return CursorStacks(np.empty((2, capacity), CURSOR), pending)


@jit_entry_point
def add_prediction_changes(
    sampling: SamplingInputs,
    trees: Trees,
    first_tree: int,
    permuted: PermutedSets,
    row_range: tuple[int, int],
    buffers: PermutationBuffers,
    stacks: CursorStacks,
    changes: Array,
) -> None:
    """Add to `changes[row, repeat, set]` the change in the trees' OOB predictions."""
    block_size, leaf_ids = MAX_ROOT_CURSORS // len(permuted.donors), buffers.leaf_ids_before
    for index in range(len(trees.gains)):
        tree = get_tree(trees, index)
        oob_count = traverse_oob_rows(sampling, tree, first_tree + index, row_range, buffers)
        for word in range(len(permuted.masks)):
            compute_path_masks(tree, permuted.masks[word], buffers.path_masks)
            n_affected = find_affected_rows(buffers.oob_rows[:oob_count], ~uint64(0), buffers)
            for start in range(0, n_affected, block_size):
                count = 0
                for row in buffers.affected_rows[start : min(start + block_size, n_affected)]:
                    for repeat, donor in enumerate(permuted.donors[:, row]):
                        key = uint64((repeat << ROW_BITS | donor) << ROW_BITS | row)
                        _set_cursor(
                            stacks.cursors[0, count], key, buffers.path_masks[leaf_ids[row]]
                        )
                        count += 1
                _traverse_cursors(tree, permuted, word, count, stacks, leaf_ids, changes)


@jit_inline
def _traverse_cursors(
    tree: Tree,
    permuted: PermutedSets,
    word: int,
    count: int,
    stacks: CursorStacks,
    leaf_ids_before: Array,
    changes: Array,
) -> None:
    """Move the first `count` cursors from the root to the leaves, depth first."""
    pending, n_pending = stacks.pending, 0
    # The node's cursors are start:stop, the top of one stack. The other's top is `other_top`.
    node, stack, start, stop, other_top = int64(0), int64(0), int64(0), count, int64(0)
    while True:
        cursors = stacks.cursors[stack][uintp(start) : uintp(stop)]
        if node >= 0 and start < stop:
            split, left = tree.splits[node], stacks.cursors[1 - stack][uintp(other_top) :]
            if split.children[IF_MISSING] == split.children[LEFT]:  # specializes the loop
                n_left, n_right = _partition(tree, split, True, permuted, word, cursors, left)
            else:
                n_left, n_right = _partition(tree, split, False, permuted, word, cursors, left)
            state = pending[n_pending]
            state[0], state[1], state[2] = split.children[RIGHT], stack, start
            state[3], state[4] = start + n_right, other_top
            n_pending += n_right > 0
            node, stack = split.children[LEFT], 1 - stack
            start, stop, other_top = other_top, other_top + n_left, start + n_right
            continue
        for cursor in cursors:
            row, _, repeat = _unpack_key(cursor.key)
            before = leaf_ids_before[row]
            sets = cursor.sets & -uint64(node != before)
            while sets:
                set_index = WORD_BITS * word + count_trailing_zeros(sets)
                totals = changes[row, repeat, uintp(set_index)]
                add_leaf(tree.leaves, ~node, totals, 1.0)
                add_leaf(tree.leaves, ~before, totals, -1.0)
                sets &= sets - uint64(1)
        if n_pending == 0:
            return
        n_pending -= 1
        state = pending[n_pending]
        node, stack, start, stop, other_top = state[0], state[1], state[2], state[3], state[4]


@jit_inline
def _partition(
    tree: Tree,
    split: Record,
    missing_go_left: bool,
    permuted: PermutedSets,
    word: int,
    cursors: Array,
    left: Array,
) -> tuple[int, int]:
    """Write the left child's cursors to `left`, and the right's in place. Return both counts."""
    column, members = permuted.columns[split.feature], permuted.masks[word, split.feature]
    first_level, threshold = tree.first_levels[split.feature], split.threshold

    def select_left(row: int, sets: int) -> int:
        value = get_split_value(tree, column[row], first_level, first_level != NUMERIC)
        is_left = not value > threshold if missing_go_left else value <= threshold
        return select_scalar(is_left, sets, uint64(0))

    n_left, n_right = uintp(0), uintp(0)
    for i in range(uintp(len(cursors))):
        key, sets = cursors[i].key, cursors[i].sets
        row, donor, _ = _unpack_key(key)
        left_sets = select_left(row, sets & ~members) | select_left(donor, sets & members)
        _set_cursor(left[n_left], key, left_sets)
        _set_cursor(cursors[n_right], key, sets ^ left_sets)
        n_left += uintp(left_sets != 0)
        n_right += uintp(left_sets != sets)
    return intp(n_left), intp(n_right)


@jit_inline
def _set_cursor(cursor: Record, key: int, sets: int) -> None:
    cursor.key, cursor.sets = key, sets


@jit_inline
def _unpack_key(key: int) -> tuple[int, int, int]:
    """Return the row, the donor and the repeat. Loading the donor instead would miss the cache."""
    mask, shift = uint64(2**ROW_BITS - 1), uint64(ROW_BITS)
    return key & mask, key >> shift & mask, key >> shift >> shift
