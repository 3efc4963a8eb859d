"""Cumulative histograms: the left-side sums of all of a candidate's cuts in one pass."""

from numba import int32, int64, uint32, uint64, uintp

from ..jit import jit_inline, jit_unrolled
from ..layout import Array
from ..simd import WIDTH, broadcast_last, convert, full, iota, load, popcount, prefix_sum, store
from ..workspace import DRAW_COUNT, RESIDUAL, WEIGHT, Histogram, RowStats
from .gains import ScanContext


@jit_inline
def pack_stats(n_rows: int, stats: RowStats) -> None:
    for i in range(0, n_rows, WIDTH):
        residuals, weights = load(stats.residuals, i), load(stats.weights, i)
        store(stats.packed_stats, i, (convert(residuals, int64) << 32) + convert(weights, int64))


@jit_inline
def sum_by_histogram(
    scan: ScanContext, packed_stats: Array, n_rows: int, n_bins: int, start: int
) -> None:
    """Set the left-side sums of a cut for each bin, from index `start` of the cut list."""
    stats, sums = scan.row_stats, scan.cut_list.left_sums
    bins, packed_sums = scan.histogram.bins, scan.histogram.packed_stats
    if scan.params.scores_by_class:
        for c in range(scan.node_stats.n_classes):
            first, stop = int64(stats.class_starts[c]), int64(stats.class_starts[c + 1])
            _accumulate_histogram(bins, stats.weights, first, stop, sums[c][start:], n_bins)
    else:
        add_to_bins(bins, packed_stats, int64(0), n_rows, packed_sums)
        carry = full(0, int64)
        for block in range(0, n_bins, WIDTH):
            block_sums = prefix_sum(load(packed_sums, block))
            store(packed_sums, block, full(0, int64))
            store(sums[WEIGHT], int64(start) + block, convert(block_sums + carry, int32))
            store(sums[RESIDUAL], int64(start) + block, convert((block_sums + carry) >> 32, int32))
            carry += broadcast_last(block_sums)
    if scan.node_stats.needs_draw_counts:
        draw_sums = sums[DRAW_COUNT][start:]
        _accumulate_histogram(bins, stats.draw_counts, int64(0), n_rows, draw_sums, n_bins)


@jit_inline
def _accumulate_histogram(
    bins: Array, stats: Array, start: int, stop: int, sums: Array, n_bins: int
) -> None:
    """Set `sums[b]` to the sum of `stats[start:stop]` over rows with bin <= b."""
    carry = full(0, int32)
    for block in range(0, n_bins, WIDTH):
        store(sums, block, carry)
    add_to_bins(bins, stats, start, stop, sums)
    for block in range(0, n_bins, WIDTH):
        block_sums = prefix_sum(load(sums, block))
        store(sums, block, block_sums + carry)
        carry += broadcast_last(block_sums)


@jit_unrolled
def add_to_bins(bins: Array, stats: Array, start: int, stop: int, sums: Array) -> None:
    for i in range(uintp(start), uintp(stop)):
        sums[uint32(bins[i])] += stats[i]


@jit_inline
def assign_bins(
    scan: ScanContext, codes: Array, n_rows: int, min_code: int, span: int, bin_codes: Array
) -> int:
    """Set each row's bin and each bin's code. Return the bin count.

    Each code in the span gets a bin, unless most bins would be empty. Then the codes present are
    ranked in a bitset; if that too would be long and sparse, six bits at a time, from the highest.
    """
    bins, shift = scan.histogram.bins, 0
    while span >> (shift + 6) > 4 * n_rows:
        shift += 6
    for i in range(0, n_rows, WIDTH):
        store(bins, i, (load(codes, i) - min_code) >> shift)
    if span * max(scan.node_stats.n_classes, 2) <= 5 * n_rows:
        for block in range(0, span + 1, WIDTH):
            store(bin_codes, block, iota() + (min_code + block))
        return span + 1

    n_words = (span >> (shift + 6)) + 1
    while True:
        n_bins = _replace_by_ranks(uintp(n_rows), uintp(n_words), scan.histogram)
        if shift == 0:
            _scatter_codes(codes, n_rows, bins, bin_codes)
            return n_bins
        shift, n_words = shift - 6, n_bins
        for i in range(0, n_rows, WIDTH):
            store(bins, i, (load(bins, i) << 6) | ((load(codes, i) - min_code) >> shift & 63))


@jit_unrolled
def _replace_by_ranks(n_rows: int, n_words: int, histogram: Histogram) -> int:
    """Replace each row's bin, which is below 64 * `n_words`, by its rank. Return the rank count."""
    bins, bitset, ranks = histogram.bins, histogram.code_bitset, histogram.bitset_ranks
    for i in range(n_rows):
        word, bit = _locate_bit(bins[i])
        bitset[word] |= bit
    n_bins = 0
    for word in range(n_words):
        ranks[word] = n_bins
        n_bins += popcount(bitset[word])
    for i in range(n_rows):
        word, bit = _locate_bit(bins[i])
        bins[i] = ranks[word] + popcount(bitset[word] & (bit - uint64(1)))
    for word in range(n_words):
        bitset[word] = 0
    return n_bins


@jit_inline
def _locate_bit(index: int) -> tuple[int, int]:
    """Return a bit's word in a bitset, and its mask."""
    return uint64(uint32(index) >> 6), uint64(1) << uint64(index & 63)


@jit_unrolled
def _scatter_codes(codes: Array, n_rows: int, bins: Array, bin_codes: Array) -> None:
    for i in range(uintp(n_rows)):
        bin_codes[uintp(bins[i])] = codes[i]
