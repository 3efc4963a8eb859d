"""Tree growth: draw a sample, then split nodes until each is pure or reaches a limit."""

import numpy as np
from numba import int64, uintp

from ..jit import jit_entry_point, jit_inline
from ..layout import BEST, LEFT, NO_LIMIT, RIGHT, Array, Record, TrainingTable, TreeParams, Trees
from ..predict.traverse import get_tree, traverse
from ..rng import LEVELS_KEY, ROOT_KEY, RngState, spawn
from ..sample import draw_rows
from ..split.choose import choose_split
from ..split.node_sums import compute_node_stats
from ..split.partition import partition_rows
from ..split.thresholds import compute_thresholds, record_cut, should_send_missing_right
from ..workspace import Workspace, get_buffer_index
from .categories import order_levels
from .pack import pack_tree
from .prune import map_leaves, prune_tree, sync_buffers


def select_specialization(params: TreeParams, prunings: Array) -> tuple[TreeParams, bool | None]:
    """Return `params` and `has_leaf_limit` for `grow_trees`. Options set to None are not compiled.

    `splitter` and `max_leaf_nodes` are compiled together, to limit the number of specializations.
    """
    params = params._replace(
        scores_by_class=params.scores_by_class or None,  # type: ignore[arg-type]
        is_monotonic=params.is_monotonic or None,  # type: ignore[arg-type]
    )
    has_leaf_limit = bool(prunings["max_leaf_nodes"].min() < NO_LIMIT)
    if has_leaf_limit or params.splitter != BEST:
        return params, has_leaf_limit
    return params._replace(splitter=None), None  # type: ignore[arg-type]


@jit_entry_point
def grow_trees(
    seed: RngState,
    first_tree: int,
    table: TrainingTable,
    params: TreeParams,
    has_leaf_limit: bool | None,
    prunings: Array,
    workspace: Workspace,
    trees: Trees,
    leaf_ids: Array,
    cancelled: Array,
) -> None:
    """Grow `len(leaf_ids)` trees, and append each to `trees` once per element of `prunings`.

    `leaf_ids[tree, pruning, row]` is set to ~leaf for an out-of-bag row, and stays 0 for the
    others. If `prunings[0]` removes no split, the other prunings reuse its traversal. Another
    thread can cancel the call by setting `cancelled[0]`.
    """
    for batch_index in range(len(leaf_ids)):
        rng = spawn(seed, first_tree + batch_index)
        draw_rows(rng, params, table.groups, workspace.draw_counts)
        n_rows, n_draws = _fill_sample(table, workspace)
        oob_rows = workspace.oob_rows[: len(workspace.draw_counts) - n_rows]
        if table.n_levels > 0:
            in_bag_rows = workspace.row_stats.row_indices[:n_rows]
            order_levels(
                spawn(rng, LEVELS_KEY),
                in_bag_rows,
                workspace.draw_counts,
                table,
                workspace.level_order,
            )
        _init_node(workspace.nodes[0], spawn(rng, ROOT_KEY), 0, n_rows, n_draws, 0)
        n_nodes = _grow_nodes(table, params, prunings, workspace, cancelled)
        if cancelled[0]:
            return
        nodes, first_index = workspace.nodes[:n_nodes], batch_index * len(prunings)
        compute_thresholds(nodes, table, params, workspace.level_order)
        is_synced = has_full_tree = False
        for pruning in range(len(prunings)):
            is_pruned = prune_tree(nodes, prunings[pruning], has_leaf_limit)
            if is_pruned and not is_synced:
                sync_buffers(nodes, workspace.sample)
                is_synced = True
            pack_tree(table, params, workspace, trees, first_index + pruning)
            tree, oob_leaf_ids = get_tree(trees, first_index + pruning), leaf_ids[batch_index]
            if has_full_tree:
                map_leaves(get_tree(trees, first_index).leaves, tree.leaves, workspace.leaf_map)
                for row in oob_rows:
                    oob_leaf_ids[pruning, row] = ~workspace.leaf_map[uintp(~oob_leaf_ids[0, row])]
            else:
                traverse(tree, table.X, oob_rows, oob_leaf_ids[pruning], workspace.traversal, None)
                has_full_tree = pruning == 0 and not is_pruned


@jit_inline
def _fill_sample(table: TrainingTable, workspace: Workspace) -> tuple[int, int]:
    """List the in-bag and the OOB rows. Return the in-bag row count and the draw count."""
    n_in_bag = n_oob = uintp(0)
    n_draws = 0
    for row in table.row_order:
        # Writing to both lists and advancing one index avoids an unpredictable branch.
        entry, draw_count = workspace.sample[0, n_in_bag], workspace.draw_counts[row]
        entry.target, entry.index, entry.draw_count = table.target[row], row, draw_count
        workspace.row_stats.row_indices[n_in_bag] = workspace.oob_rows[n_oob] = row
        n_in_bag += uintp(draw_count > 0)
        n_oob += uintp(draw_count == 0)
        n_draws += draw_count
    return int64(n_in_bag), n_draws


@jit_inline
def _init_node(node: Record, rng: RngState, start: int, stop: int, size: int, depth: int) -> None:
    node.rng, node.start, node.stop, node.size, node.depth = rng, start, stop, size, depth
    node.left = 0


@jit_inline
def _grow_nodes(
    table: TrainingTable,
    params: TreeParams,
    prunings: Array,
    workspace: Workspace,
    cancelled: Array,
) -> int:
    """Split depth first, up to the loosest limits in `prunings`. Return the node count."""
    nodes, stack = workspace.nodes, workspace.stack
    min_size, max_depth = int64(nodes[0].size) + 1, 0
    for stopping in prunings:
        min_size = min(min_size, max(stopping.min_samples_split, 2 * params.min_samples_leaf))
        max_depth = max(max_depth, min(stopping.max_depth, stopping.max_leaf_nodes - 1))

    stack[0], n_nodes = 0, 1
    stack_size = 1 if nodes[0].size >= min_size else 0
    while stack_size > 0 and not cancelled[0]:
        stack_size -= 1
        node = nodes[stack[stack_size]]
        if _split_node(node, nodes[n_nodes], nodes[n_nodes + 1], table, params, workspace):
            node.left = n_nodes
            for child_index in n_nodes + RIGHT, n_nodes + LEFT:
                child = nodes[child_index]
                may_split = (child.size >= min_size) & (child.depth < max_depth)
                may_split &= _may_be_impure(child, table, workspace.sample)
                stack[stack_size] = child_index
                stack_size += may_split  # branchless push
            n_nodes += 2
    return n_nodes


@jit_inline
def _may_be_impure(node: Record, table: TrainingTable, sample: Array) -> bool:
    """Classes are contiguous, so a node's first and last rows show whether it has only one."""
    rows, first, last = sample[get_buffer_index(node)], node.start, uintp(node.stop - 1)
    return (first < last) & ((table.n_classes == 0) | (rows[first].target != rows[last].target))


@jit_inline
def _split_node(
    node: Record,
    left: Record,
    right: Record,
    table: TrainingTable,
    params: TreeParams,
    workspace: Workspace,
) -> bool:
    """Split `node` and initialize `left` and `right`. Return False if it has no valid split."""
    node_stats = compute_node_stats(node, table, params, workspace.sample, workspace.row_stats)
    if node_stats.is_pure:
        return False
    best = choose_split(node, node_stats, table, params, workspace)
    if best.gain == -np.inf:
        return False
    candidates, row_indices = workspace.candidates, workspace.row_stats.row_indices
    partition = partition_rows(
        node, candidates.codes[best.candidate], best.cut, workspace.sample, workspace.row_stats
    )

    node.feature, node.gain = candidates.features[best.candidate], best.gain
    record_cut(node, row_indices, best.candidate, partition, table, candidates)
    node.missing_go_right = should_send_missing_right(
        best.candidate, partition, node_stats, candidates
    )

    start, stop, depth = int64(node.start), int64(node.stop), node.depth + 1
    middle = start + partition.n_rows_left
    _init_node(left, spawn(node.rng, LEFT), start, middle, partition.n_draws_left, depth)
    _init_node(
        right, spawn(node.rng, RIGHT), middle, stop, node.size - partition.n_draws_left, depth
    )
    return True
