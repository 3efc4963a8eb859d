"""The random rule's cuts: a threshold uniform between a node's minimum and maximum value."""

from numba import int32, int64, uintp

from ..jit import jit_inline
from ..layout import MISSING, Array, Record, TrainingTable
from ..rng import FIRST_RANDOM_CUT_KEY, spawn, uniform
from ..simd import (
    WIDTH,
    Lanes,
    count_true,
    full,
    iota,
    load,
    select_scalar,
    store,
    transpose_words,
    where,
)
from ..workspace import Candidates, LevelOrder
from .node_sums import NO_CODE
from .thresholds import get_code_values


@jit_inline
def draw_random_cuts(
    node: Record,
    n_candidates: int,
    table: TrainingTable,
    candidates: Candidates,
    level_order: LevelOrder,
) -> None:
    """Set each candidate's threshold, and its cut: the last code with value <= threshold."""
    features, thresholds = candidates.features, candidates.random_thresholds
    cuts = candidates.random_cuts
    spans = candidates.code_spans
    wide_candidates = candidates.wide_candidates
    n_rows = int64(node.stop) - int64(node.start)
    for block_start in range(0, n_candidates, WIDTH):
        min_code, max_code = _transpose_codes(n_rows, block_start, n_candidates, table, candidates)
        store(cuts, block_start, where(min_code < max_code, min_code, MISSING))
        store(spans, block_start, max(max_code - min_code, 0))

    # Most code spans fit one vector comparison. Wider spans are deferred to the binary search.
    n_wide, max_span = uintp(0), 0
    for c in range(uintp(n_candidates)):
        values, offset = get_code_values(table.columns[features[c]], table.bin_min, level_order)
        start, span = offset + cuts[c], spans[c]
        fraction = uniform(spawn(node.rng, FIRST_RANDOM_CUT_KEY + int64(features[c])))
        threshold = values[uintp(start)] * (1 - fraction) + values[uintp(start + span)] * fraction
        thresholds[c], wide_candidates[n_wide] = threshold, c
        cuts[c] += select_scalar(span > WIDTH, 0, _count_at_most(values, start, span, threshold))
        n_wide += uintp(span > WIDTH)
        max_span = max(max_span, span)

    while max_span > WIDTH:  # interleaved binary searches, so that their loads overlap
        max_span -= max_span >> 1
        for i in range(n_wide):
            c = wide_candidates[i]
            values, offset = get_code_values(table.columns[features[c]], table.bin_min, level_order)
            half = spans[c] >> 1
            cuts[c] += select_scalar(
                values[uintp(offset + cuts[c] + half)] <= thresholds[c], half, 0
            )
            spans[c] -= half
            if max_span <= WIDTH:
                cuts[c] += _count_at_most(values, offset + cuts[c], spans[c], thresholds[c])


@jit_inline
def _transpose_codes(
    n_rows: int, block_start: int, n_candidates: int, table: TrainingTable, candidates: Candidates
) -> tuple[Lanes, Lanes]:
    """Set `codes_by_row` for 16 candidates. Return their min and max non-missing codes."""
    codes_by_row = candidates.codes_by_row[block_start // WIDTH]
    n_codes = candidates.code_spans[block_start:]  # borrowed as scratch space
    for lane in range(WIDTH):
        candidate = uintp(min(block_start + lane, n_candidates - 1))
        candidates.transpose_starts[lane] = candidate * uintp(candidates.codes.shape[1])
        n_codes[lane] = table.columns[candidates.features[candidate]].n_codes
    min_code, max_code = full(NO_CODE, int32), full(MISSING, int32)
    for block in range(0, n_rows, WIDTH):
        transpose_words(candidates.codes, candidates.transpose_starts, block, codes_by_row[block:])
    for i in range(n_rows):
        codes = load(codes_by_row[i], 0)
        min_code = min(min_code, where(codes > MISSING, codes, NO_CODE))
        max_code = max(max_code, where(codes <= load(n_codes, 0), codes, MISSING))
    return min_code, max_code


@jit_inline
def _count_at_most(values: Array, start: int, span: int, threshold: float) -> int:
    """Count the elements <= `threshold` in `values[start + 1 : start + span]` (16 at most)."""
    return count_true((load(values, start + 1) <= threshold) & (iota() < span - 1))
