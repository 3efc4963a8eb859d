"""Row sampling. A tree's sample is regenerated from its seed instead of being stored."""

from .jit import jit_entry_point, jit_inline
from .layout import Array, TreeParams
from .rng import SAMPLE_KEY, RngState, randint, spawn


@jit_inline
def draw_rows(tree_rng: RngState, params: TreeParams, groups: Array, draw_counts: Array) -> None:
    """Set each row's count in a tree's sample. The rows of a group are drawn together."""
    n_units = params.n_groups if params.n_groups else len(draw_counts)
    _draw_units(
        spawn(tree_rng, SAMPLE_KEY), params.sample_size, params.replace, draw_counts[:n_units]
    )
    # groups[row] <= row, so iterating backwards expands group counts to rows in place.
    for row in range(len(groups) - 1, -1, -1):
        draw_counts[row] = draw_counts[groups[row]]


@jit_inline
def _draw_units(rng: RngState, size: int, replace: bool, draw_counts: Array) -> None:
    for unit in range(len(draw_counts)):
        draw_counts[unit] = 0
    if replace:
        for _ in range(size):
            rng, unit = randint(rng, len(draw_counts))
            draw_counts[unit] += 1
    else:
        # Selection sampling: the probability is draws remaining / units remaining.
        for unit in range(len(draw_counts)):
            rng, random_index = randint(rng, len(draw_counts) - unit)
            draw_counts[unit] = random_index < size
            size -= draw_counts[unit]


@jit_entry_point
def count_draws(
    seed: RngState, first_tree: int, params: TreeParams, groups: Array, draw_counts: Array
) -> None:
    """Set `draw_counts[tree, row]` for some of a forest's trees."""
    for tree in range(len(draw_counts)):
        draw_rows(spawn(seed, first_tree + tree), params, groups, draw_counts[tree])


def get_max_sample_rows(params: TreeParams, n_rows: int) -> int:
    """Return an upper bound on the number of distinct rows in a sample."""
    return n_rows if params.n_groups else min(n_rows, params.sample_size)
