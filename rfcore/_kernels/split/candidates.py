"""Split candidates: randomly drawn features, with their codes gathered contiguously."""

from numba import int32, int64, uintp

from ..jit import jit_inline
from ..layout import LEFT, MISSING, RIGHT, Array, Record, TrainingTable
from ..rng import RngState, randint
from ..simd import (
    HALF_WIDTH,
    WIDTH,
    full,
    gather_words,
    get_low_half,
    load,
    load_word,
    load_words,
    store,
    where,
)
from ..workspace import Candidates
from .node_sums import find_code_range

NO_MISSING_VALUES = -1  # a candidate's missing side if the node has no missing value


@jit_inline
def draw_features(rng: RngState, start: int, stop: int, candidates: Candidates) -> RngState:
    """Set `drawn_features[start:stop]` by those steps of a Fisher-Yates shuffle."""
    order = candidates.feature_order
    for i in range(uintp(start), uintp(stop)):
        rng, skip = randint(rng, len(order) - int64(i))
        chosen = i + uintp(skip)
        candidates.drawn_features[i], order[chosen] = order[chosen], order[i]
    return rng


@jit_inline
def reset_feature_order(n_drawn: int, candidates: Candidates) -> None:
    """Undo the shuffle, so that no node's draws depend on another's."""
    for i in range(n_drawn):
        candidates.feature_order[candidates.drawn_features[i]] = candidates.drawn_features[i]


@jit_inline
def should_check_constants(n_rows: int, n_features: int, candidates: Candidates) -> bool:
    """`find_varying_bits` saves time up to 16 rows, or 128 with four features per 64 bytes."""
    n_bytes = len(candidates.varying_bits)
    return n_bytes > 0 and n_rows <= (128 if n_bytes <= WIDTH * n_features else WIDTH)


@jit_inline
def find_varying_bits(
    row_indices: Array, n_rows: int, table: TrainingTable, candidates: Candidates
) -> None:
    """Mark the bits that vary across rows, so that constant features can be skipped.

    It reads 64 bytes of a row at a time. Without it a fit on Ames takes 6% longer.
    """
    codes = candidates.table_codes
    for byte in range(0, len(candidates.varying_bits), 4 * WIDTH):
        first_row = load_words(codes, row_indices[0] * table.row_bytes + byte)
        varying = full(0, int32)
        for i in range(n_rows):
            words = load_words(codes, row_indices[i] * table.row_bytes + byte)
            varying = varying | (first_row ^ words)
        store(candidates.varying_bits, byte, varying)


@jit_inline
def assume_all_bits_vary(candidates: Candidates) -> None:
    for byte in range(0, len(candidates.varying_bits), 4 * WIDTH):
        store(candidates.varying_bits, byte, full(-1, int32))


@jit_inline
def gather_candidates(
    row_indices: Array, n_rows: int, features: Array, table: TrainingTable, candidates: Candidates
) -> int:
    """Gather the codes of `features`, except those known to be constant. Return their count."""
    n_candidates, varying_bits = uintp(0), candidates.varying_bits
    for i in range(len(features)):
        feature, location = features[i], candidates.code_locations[n_candidates]
        offset, mask = table.columns[feature].offset, table.columns[feature].mask
        may_vary = len(varying_bits) == 0 or (load_word(varying_bits, offset) & mask) != 0
        candidates.features[n_candidates], location.offset, location.mask = feature, offset, mask
        n_candidates += uintp(may_vary)

    for i in range(0, n_rows, HALF_WIDTH):  # x86 has registers for the addresses of 8 rows
        rows = get_low_half(load(row_indices, i))
        for candidate in range(n_candidates):
            location = candidates.code_locations[candidate]
            words = gather_words(candidates.table_codes, rows, table.row_bytes, location.offset)
            store(candidates.codes[candidate], i, words & location.mask)
    return int64(n_candidates)


@jit_inline
def get_missing_right_code(column: Record) -> int:
    return column.n_codes + 1


@jit_inline
def add_missing_right_copies(
    n_candidates: int, n_rows: int, table: TrainingTable, candidates: Candidates
) -> int:
    """Duplicate each candidate that has missing values. Return the new candidate count.

    Missing values have the lowest code, so they go left. The duplicate gives them the highest code.
    """
    for candidate in range(n_candidates):
        candidates.missing_sides[candidate] = NO_MISSING_VALUES
    if not table.has_missing:
        return n_candidates
    copy_index = n_candidates
    for candidate in range(n_candidates):
        feature, codes = candidates.features[candidate], candidates.codes[candidate]
        column = table.columns[feature]
        if column.has_missing and find_code_range(codes, n_rows)[0] == MISSING:
            for i in range(0, n_rows, WIDTH):
                block = load(codes, i)
                recoded = where(block == MISSING, get_missing_right_code(column), block)
                store(candidates.codes[copy_index], i, recoded)
            candidates.features[copy_index] = feature
            candidates.missing_sides[candidate], candidates.missing_sides[copy_index] = LEFT, RIGHT
            copy_index += 1
    return copy_index
