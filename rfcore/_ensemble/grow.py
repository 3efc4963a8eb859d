"""Growing trees in parallel batches, which are scored out of bag in tree order."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from .._input.parameters import ForestParameters, make_tree_params
from .._kernels.grow.isotonic import project_leaf_values
from .._kernels.grow.tree import grow_trees, select_specialization
from .._kernels.jit import register_compile_notice
from .._kernels.layout import (
    LEAF,
    SPLIT,
    STOPPING,
    Array,
    TrainingTable,
    TreeParams,
    Trees,
    make_read_only_view,
)
from .._kernels.sample import get_max_sample_rows
from .._kernels.workspace import Workspace, allocate_workspace
from .._parallel.workers import Workers
from .._progress import show_notice
from .oob import OOBAccumulator
from .tree_arrays import select_trees
from .trend import Trend

# Cost per batch, in rows x features visited: about 1 to 10 ms, or 200 ms on a cluster.
MIN_BATCH_COST, BATCH_COST, CLUSTER_BATCH_COST = 1e6, 8e6, 160e6

register_compile_notice(grow_trees, show_notice)


@dataclass
class _BatchGrower:
    """The state that all batches of one fit share."""

    seed: int
    params: TreeParams
    prunings: Array
    cancelled: Array = field(default_factory=lambda: np.zeros(1, bool))
    idle_workspaces: list[Workspace] = field(default_factory=list)

    def grow_batch(self, table: TrainingTable, batch: range) -> tuple[Trees, Array]:
        # A cluster may deliver read-only arrays. Making all read-only avoids a second compilation.
        table = TrainingTable._make(
            make_read_only_view(x) if isinstance(x, np.ndarray) else x for x in table
        )
        try:
            workspace = self.idle_workspaces.pop()
        except IndexError:
            workspace = allocate_workspace(table, self.params)
        n_trees = len(batch) * len(self.prunings)
        max_leaves = get_max_sample_rows(self.params, len(table.X))
        min_leaf_records = max(table.n_classes, 1) if self.params.is_monotonic else 1
        capacity = n_trees * max_leaves * min_leaf_records  # untouched pages use no memory
        trees = Trees(
            splits=np.empty(capacity, SPLIT),
            leaves=np.empty(capacity, LEAF),
            leaf_weights=np.empty((capacity, 1 if len(table.weights) else 0)),
            starts=np.zeros((n_trees + 1, 2), np.int64),
            level_scores=np.empty((n_trees, table.n_levels), np.float32),
            gains=np.zeros((n_trees, len(table.columns))),
            first_levels=table.columns["first_level"].copy(),
        )
        leaf_ids = np.zeros((len(batch), len(self.prunings), len(table.X)), np.int32)
        grow_trees(
            np.uint64(self.seed),
            batch.start,
            table,
            *select_specialization(self.params, self.prunings),
            self.prunings,
            workspace,
            trees,
            leaf_ids,
            self.cancelled,
        )
        self.idle_workspaces.append(workspace)
        if self.params.is_monotonic and not self.cancelled[0]:
            project_leaf_values(trees, table.columns, min_leaf_records, np.empty((2, max_leaves)))
        return select_trees(trees, 0, n_trees), leaf_ids


def grow_forests(
    workers: Workers,
    table: TrainingTable,
    seed: int,
    params: TreeParams,
    accumulators: list[OOBAccumulator],
    on_batch: Callable[[Trees], object] = lambda trees: None,
) -> None:
    """Grow trees until every accumulator is done. Each scores one pruning of the same trees."""
    prunings = sorted(  # loosest first, so that `grow_trees` traverses each tree only once
        {oob.stopping for oob in accumulators},
        key=lambda limits: (limits.min_samples_split, -limits.max_depth, -limits.max_leaf_nodes),
    )
    first_tree = len(accumulators[0].curve)
    stop_tree = max(oob.target_tree_count for oob in accumulators)
    n_rows = len(table.X)
    tree_cost = n_rows * math.log2(n_rows + 1) * (params.max_features + 6 + 2 * len(prunings)) + 1e4
    max_batch_size = (CLUSTER_BATCH_COST if workers.client else BATCH_COST) / tree_cost
    # Four batches per worker balance the load, unless they would be too short for their overhead.
    trees_per_worker = math.ceil((stop_tree - first_tree) / workers.count)
    min_batch_size = min(MIN_BATCH_COST / tree_cost, trees_per_worker)
    batch_size = max(int(min(max_batch_size, max(trees_per_worker / 4, min_batch_size))), 1)
    batches = [
        range(start, min(start + batch_size, stop_tree))
        for start in range(first_tree, stop_tree, batch_size)
    ]

    grower = _BatchGrower(seed, params, np.array(prunings, STOPPING))
    try:
        with closing(workers.map(grower.grow_batch, batches)) as results:
            for trees, leaf_ids in results:
                for oob in accumulators:
                    oob.add(trees, leaf_ids, prunings.index(oob.stopping))
                on_batch(trees)
                if all(oob.done for oob in accumulators):
                    break
    finally:
        grower.cancelled[0] = True


def grow_candidates(
    workers: Workers,
    table: TrainingTable,
    seed: int,
    candidates: list[ForestParameters],
    on_batch: Callable[[Trees], object] = lambda trees: None,
    trend: Trend | None = None,
    tree_losses: bool = False,
) -> Iterator[tuple[int, OOBAccumulator]]:
    """Yield each candidate's index and OOB results. Equal `TreeParams` share their trees."""
    indices_by_params: dict[TreeParams, list[int]] = {}
    for index, candidate in enumerate(candidates):
        indices_by_params.setdefault(make_tree_params(candidate, table), []).append(index)
    for params, indices in indices_by_params.items():
        accumulators = [
            OOBAccumulator(table, candidates[i], trend, tree_losses=tree_losses) for i in indices
        ]
        grow_forests(workers, table, seed, params, accumulators, on_batch)
        yield from zip(indices, accumulators, strict=True)
