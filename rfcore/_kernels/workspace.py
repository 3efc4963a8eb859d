"""Preallocated memory for growing trees, reused from one tree to the next."""

import math
from typing import NamedTuple

import numpy as np

from .jit import jit_inline
from .layout import (
    CONDITIONAL,
    RANDOM,
    ROW_PADDING,
    Array,
    Record,
    TrainingTable,
    TreeParams,
    make_read_only_view,
)
from .memory import allocate_aligned
from .predict.traverse import TraversalBuffers, allocate_traversal_buffers
from .sample import get_max_sample_rows
from .simd import WIDTH

NODE = np.dtype(
    [
        ("rng", "u8"),  # depends only on its path from the root
        ("gain", "f8"),
        ("threshold", "f8"),
        ("start", "u4"),  # its rows are start:stop in `Workspace.sample`
        ("stop", "u4"),
        ("size", "u4"),  # row count, including repeated draws
        ("depth", "u4"),
        ("left", "u4"),  # index of the left child; the right is left + 1; 0 in a leaf
        ("feature", "u4"),
        ("max_left_code", "u4"),  # the codes adjacent to the cut; rows if `read_from_rows`
        ("min_right_code", "u4"),
        ("missing_go_right", "?"),
        ("is_kept", "?"),  # it remains a split in the current pruning
    ],
    align=True,
)

# Statistics of one level in a tree's sample. A unit is a row, or a group's rows of that level.
LEVEL_STATS = np.dtype(
    [
        ("n_units", "f8"),
        ("target_sum", "f8"),  # of the units' mean targets
        ("sum_of_squares", "f8"),
        ("weight", "f8"),
        ("weighted_sum", "f8"),  # of the rows' targets minus the sample's weighted mean
        ("pending_count", "f8"),  # of the unit being accumulated; 0 between uses
        ("pending_sum", "f8"),
    ]
)


# One of a tree's distinct in-bag rows. A split moves it as a single 16-byte vector.
SAMPLE_ROW = np.dtype([("target", "f8"), ("index", "u4"), ("draw_count", "i4")])

CODE_LOCATION = np.dtype([("offset", "u4"), ("mask", "u4")])  # as in COLUMN

MAX_PENDING_CUTS = 256  # a `CutList` is scored at this length, while it is in the L1 cache
MAX_BUCKETS = 512  # per candidate
WEIGHT, RESIDUAL, DRAW_COUNT = 0, 1, -1  # rows of `CutList.left_sums`


@jit_inline
def get_buffer_index(node: Record) -> int:
    """Return the index of the `Workspace.sample` buffer that holds the node's rows."""
    return node.depth % 2


class RowStats(NamedTuple):
    """Per-row statistics of the current node, in fixed point so that sums are exact."""

    row_indices: Array
    targets: Array  # scratch space once `residuals` is set
    weights: Array
    residuals: Array  # weight x (target - mean)
    packed_stats: Array  # residual << 32 | weight, so that one addition sums both
    draw_counts: Array
    class_starts: Array  # the node's c-th class has rows class_starts[c]:class_starts[c + 1]
    class_weights: Array


class Histogram(NamedTuple):
    packed_stats: Array  # by bin; all zero between uses
    bins: Array  # each row's bin
    code_bitset: Array  # a bit for each code; all zero between uses
    bitset_ranks: Array  # by word of `code_bitset`: the popcount of all earlier words


class Buckets(NamedTuple):
    """A candidate's ranges of codes, and its rows after the eliminated ranges are merged."""

    codes: Array
    packed_stats: Array
    signed_sums: Array  # packed: of positive residuals, then of negative; all zero between uses
    totals: Array
    gain_upper_bounds: Array  # by bucket
    is_live: Array  # indexed as `signed_sums`: 1 if the bucket could hold the best cut
    gain_lower_bound: Array  # one element: the greatest gain found so far in this node


class CutList(NamedTuple):
    """Cuts of consecutive candidates that await scoring."""

    cuts: Array
    candidates: Array
    directions: Array
    left_sums: Array  # (statistics, cuts): WEIGHT and RESIDUAL, or class weights; DRAW_COUNT
    gains: Array


class Candidates(NamedTuple):
    """A node's split candidates. A candidate is a feature and a side for its missing values."""

    table_codes: Array  # `TrainingTable.codes`, with levels in this tree's order
    feature_order: Array  # all features; 0, 1, 2, ... between uses
    drawn_features: Array  # in order of drawing
    varying_bits: Array  # a bit mask over one row of codes; empty if the rows are too wide
    transpose_starts: Array  # offsets of the 16 candidates being transposed
    features: Array  # by candidate
    code_locations: Array  # by candidate: CODE_LOCATION
    missing_sides: Array  # by candidate
    directions: Array  # by candidate: its monotonic constraint
    codes: Array  # by candidate and row of the node
    min_codes: Array  # by candidate
    codes_by_row: Array  # random rule: `codes` by group of 16 candidates, row and lane
    random_thresholds: Array  # by candidate
    random_cuts: Array
    code_spans: Array  # by candidate: its range of codes, which a binary search may narrow
    wide_candidates: Array  # the candidates whose span is over 16
    neg_log_p_values: Array  # conditional rule: by drawn feature
    scratch: Array  # conditional rule: (3, rows or levels)


class LevelOrder(NamedTuple):
    """This tree's order of each category's levels."""

    targets: Array  # by row of the table, standardized
    packed_stats: Array  # by level: sum of `targets` << 32 | row count
    stats: Array  # LEVEL_STATS
    order: Array
    scores: Array  # by level
    codes: Array  # by level
    sorted_scores: Array  # by code
    table_codes: Array  # a private copy of `TrainingTable.codes`; empty without categories


class Workspace(NamedTuple):
    draw_counts: Array  # by row of the table
    oob_rows: Array
    nodes: Array
    stack: Array  # indices of pending nodes
    parents: Array  # while packing, by stack entry: the parent split's index, and the side
    leaf_map: Array  # by leaf record of the unpruned tree: its leaf in a pruning
    class_weights: Array  # by class; all zero between uses
    traversal: TraversalBuffers
    sample: Array  # (2, rows), SAMPLE_ROW: a split moves its rows to the other buffer
    row_stats: RowStats
    histogram: Histogram
    buckets: Buckets
    cut_list: CutList
    candidates: Candidates
    level_order: LevelOrder


def allocate_workspace(table: TrainingTable, params: TreeParams) -> Workspace:
    n_features, n_classes, n_levels = len(table.columns), table.n_classes, table.n_levels
    row_capacity = _pad_length(get_max_sample_rows(params, len(table.X)))
    bin_capacity = _pad_length(table.columns["n_codes"].max() + 2)
    n_bitset_words = max(row_capacity, bin_capacity // 64 + 1)
    max_candidates = params.max_features * (2 if table.has_missing else 1)
    cut_capacity = _pad_length(MAX_PENDING_CUTS + bin_capacity + 2 * max_candidates)
    n_lane_groups = math.ceil(max_candidates / WIDTH) if params.splitter == RANDOM else 0
    n_blocks = table.row_bytes // ROW_PADDING + 1
    compared_bytes = n_blocks * ROW_PADDING if n_blocks <= max(params.max_features // 4, 1) else 0
    scratch_length = max(row_capacity, bin_capacity) if params.splitter == CONDITIONAL else 0
    private_codes = table.codes.copy() if n_levels else _allocate(0, dtype="u1")

    return Workspace(
        draw_counts=_allocate(len(table.X)),
        oob_rows=_allocate(len(table.X), dtype="u4"),
        nodes=np.empty(2 * row_capacity, NODE),
        stack=np.empty(row_capacity, "u4"),
        parents=np.empty((row_capacity, 2), "u4"),
        leaf_map=np.empty(2 * row_capacity, "i4"),
        class_weights=_allocate(n_classes, dtype="f8"),
        traversal=allocate_traversal_buffers(table.X),
        sample=allocate_aligned((2, row_capacity), SAMPLE_ROW),
        row_stats=RowStats(
            row_indices=_allocate(row_capacity, dtype="u4"),
            targets=_allocate(row_capacity, dtype="f8"),
            weights=_allocate(row_capacity),
            residuals=_allocate(row_capacity),
            packed_stats=_allocate(row_capacity, dtype="i8"),
            draw_counts=_allocate(row_capacity),
            class_starts=_allocate(n_classes + 2),
            class_weights=_allocate(n_classes + 1),
        ),
        histogram=Histogram(
            packed_stats=_allocate(bin_capacity, dtype="i8"),
            bins=_allocate(row_capacity),
            code_bitset=_allocate(n_bitset_words, dtype="u8"),
            bitset_ranks=_allocate(n_bitset_words),
        ),
        buckets=Buckets(
            codes=_allocate(row_capacity),
            packed_stats=_allocate(row_capacity, dtype="i8"),
            signed_sums=_allocate(2 * MAX_BUCKETS, dtype="i8"),
            totals=_allocate(MAX_BUCKETS, dtype="i8"),
            gain_upper_bounds=_allocate(MAX_BUCKETS, dtype="f4"),
            is_live=_allocate(2 * MAX_BUCKETS),
            gain_lower_bound=_allocate(1, dtype="f4"),
        ),
        cut_list=CutList(
            cuts=_allocate(cut_capacity),
            candidates=_allocate(cut_capacity),
            directions=_allocate(cut_capacity, dtype="f4"),
            gains=_allocate(cut_capacity, dtype="f4"),
            left_sums=_allocate(max(n_classes, 2) + 1, cut_capacity),
        ),
        candidates=Candidates(
            table_codes=make_read_only_view(private_codes if n_levels else table.codes),
            feature_order=np.arange(n_features, dtype="u4"),
            drawn_features=_allocate(n_features, dtype="u4"),
            varying_bits=_allocate(compared_bytes, dtype="u1"),
            transpose_starts=_allocate(WIDTH, dtype="i8"),
            features=_allocate(max_candidates, dtype="u4"),
            code_locations=np.empty(max_candidates, CODE_LOCATION),
            missing_sides=_allocate(_pad_length(max_candidates)),
            directions=_allocate(_pad_length(max_candidates), dtype="f4"),
            codes=_allocate(max_candidates, row_capacity),
            min_codes=_allocate(max_candidates),
            codes_by_row=_allocate(n_lane_groups, row_capacity, WIDTH),
            random_cuts=_allocate(_pad_length(max_candidates)),
            code_spans=_allocate(_pad_length(max_candidates)),
            wide_candidates=_allocate(max_candidates, dtype="u4"),
            random_thresholds=_allocate(max_candidates, dtype="f8"),
            neg_log_p_values=_allocate(params.max_features, dtype="f8"),
            scratch=_allocate(3, scratch_length, dtype="f8"),
        ),
        level_order=LevelOrder(
            targets=_allocate(len(table.X) if n_levels else 0, dtype="f8"),
            packed_stats=_allocate(n_levels, dtype="i8"),
            stats=np.zeros(n_levels, LEVEL_STATS),
            order=_allocate(n_levels, dtype="u4"),
            scores=_allocate(n_levels, dtype="f4"),
            codes=_allocate(n_levels, dtype="u4"),
            sorted_scores=_allocate(_pad_length(n_levels), dtype="f8"),
            table_codes=private_codes,
        ),
    )


def _pad_length(length: int) -> int:
    """Pad for a final 16-lane load, to an odd number of cache lines to avoid set conflicts."""
    cache_lines = int(length) // WIDTH + 2
    return WIDTH * (cache_lines if cache_lines % 2 else cache_lines + 1)


def _allocate(*shape: int, dtype: str = "i4") -> Array:
    return allocate_aligned(shape, np.dtype(dtype))
