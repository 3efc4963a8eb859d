"""Exact path-dependent Shapley values, by quadrature (Wettenstein, Mitchell and Yu 2026).

Along a leaf's path, the splits on feature j keep a fraction z of the training weight, and o is 1
if the explained row passes all of them. Let f_j(t) = t o + (1 - t) z. Feature i's value is the sum
over leaves of

    leaf value x the integral from 0 to 1 of (o_i - z_i) / f_i(t) x the product of all f_j(t).

That is a polynomial, so a few Gauss-Legendre points give its integral. An edge that tests feature
j replaces f_j by a new one. On descent it multiplies the product by a *factor*, new f / old f.
On ascent it adds its subtree's sum to the feature, times a *slope*: the change in (o - z) / f.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float64

from ..jit import jit_allocating, jit_entry_point, jit_inline
from ..layout import IF_MISSING, LEFT, NUMERIC, RIGHT, Array, Record, Tree, Trees
from ..memory import allocate_aligned
from ..simd import WIDTH, Lanes, full, load, store, where
from .leaves import compute_node_statistics
from .traverse import get_root, get_split_value, get_tree

BLOCK = 64  # rows explained together

EDGE = np.dtype(
    [
        ("threshold", "f8"),
        ("fraction", "f8"),  # z of its feature, including this edge
        ("previous_fraction", "f8"),  # z excluding this edge
        ("value", "f8"),  # of the leaf that it leads to, minus the tree's mean
        ("feature", "i4"),
        ("depth", "i4"),  # of the node that it leads to
        ("previous_depth", "i4"),  # of the nearest ancestor edge on the same feature, or 0
        ("goes_left", "?"),
        ("missing_go_left", "?"),
        ("to_leaf", "?"),
    ],
    align=True,
)
STACK = np.dtype([("edge", "i4"), ("parent", "i4"), ("n_features", "i4")])  # by depth
# A row PASSES an edge, FAILS it, or ALREADY_FAILED an ancestor edge on the same feature.
PASSES, FAILS, ALREADY_FAILED = range(3)
FACTORS, SLOPES = 0, 3  # offsets in `PathState.terms` of each group of those three cases


class PathState(NamedTuple):
    """The edges from the root to the current node, by depth."""

    edges: Array
    passed: Array  # by row: o, for the edge's feature
    products: Array  # by row and point
    sums: Array  # by row and point: leaf value x product, over the subtree's leaves so far
    terms: Array  # by kind and point: the factors, and the slopes times the points' weights


@jit_inline
def count_points(n_features: int) -> int:
    """Return the quadrature points needed for `n_features` on a path.

    Past 36 features, more points than this change only the rounding error.
    """
    return max(min((n_features + 1) // 2, math.ceil(3 * math.sqrt(n_features))), 1)


@jit_entry_point
def count_max_points(n_features: int) -> int:
    return count_points(n_features)


@jit_entry_point
def add_shapley_values(
    trees: Trees,
    output: int,
    n_outputs: int,
    X: Array,
    n_rows: int,
    quadrature_rules: Array,
    values: Array,
) -> float:
    """Add each tree's values to `values`, and return the sum of the trees' means.

    X and `values` are (blocks, features, BLOCK). `rules[n]` has n points, and their weights.
    """
    sum_of_means = 0.0
    for tree_index in range(len(trees.gains)):
        weights = trees.leaf_weights[trees.starts[tree_index, 1] :]
        tree = get_tree(trees, tree_index)
        sum_of_means += _explain_tree(
            tree, weights, output, n_outputs, X, n_rows, quadrature_rules, values
        )
    return sum_of_means


@jit_allocating
def _explain_tree(
    tree: Tree,
    leaf_weights: Array,
    output: int,
    n_outputs: int,
    X: Array,
    n_rows: int,
    quadrature_rules: Array,
    values: Array,
) -> float:
    """Allocate the buffers here, because reference counting would slow the inner loops."""
    node_weights, means = compute_node_statistics(tree, leaf_weights, output, n_outputs)
    edges = np.empty(2 * len(tree.splits), EDGE)
    stack = np.zeros(len(edges) + 2, STACK)
    last_depth = np.zeros(len(tree.first_levels), np.int32)
    max_depth, max_features = _list_edges(tree, node_weights, means, stack, last_depth, edges)

    n_points, n_depths = count_points(max_features), max_depth + 1
    path = PathState(
        np.empty(n_depths, np.int32),
        _allocate_aligned((n_depths, BLOCK), np.float64),
        _allocate_aligned((n_depths, n_points * BLOCK), np.float64),
        _allocate_aligned((n_depths, n_points * BLOCK), np.float64),
        np.zeros((n_depths, 6, n_points + WIDTH)),
    )
    path.passed[0].fill(1)
    path.products[0].fill(1)
    level_scores = np.empty(X.shape[1:])
    for block in range(len(X)):
        n_block_rows = min(BLOCK, n_rows - block * BLOCK)
        _traverse_edges(
            tree,
            edges,
            path,
            quadrature_rules[n_points],
            n_points,
            X[block],
            level_scores,
            n_block_rows,
            values[block],
        )
    return means[get_root(tree)]


_allocate_aligned = jit_allocating(allocate_aligned)


@jit_inline
def _list_edges(
    tree: Tree, node_weights: Array, means: Array, stack: Array, last_depth: Array, edges: Array
) -> tuple[int, int]:
    """Fill `edges` in preorder. Return the tree's depth and the maximum feature count of a path.

    `last_depth[feature]` is the depth of the last edge on the current path that tests the feature.
    """
    depth, max_depth, max_features, node, side = 0, 0, 0, 0, LEFT
    for i, edge in enumerate(edges):
        split, depth = tree.splits[node], depth + 1
        child, previous_depth = split.children[side], last_depth[split.feature]
        edge.feature, edge.threshold, edge.depth = split.feature, split.threshold, depth
        edge.goes_left = side == LEFT
        edge.missing_go_left = split.children[IF_MISSING] == split.children[LEFT]
        edge.to_leaf, edge.value = child < 0, means[child] - means[0]
        edge.previous_depth, last_depth[split.feature] = previous_depth, depth
        edge.previous_fraction = (
            edges[stack[previous_depth].edge].fraction if previous_depth else 1.0
        )
        edge.fraction = edge.previous_fraction * node_weights[child] / node_weights[node]
        stack[depth].edge, stack[depth].parent = i, node
        stack[depth].n_features = stack[depth - 1].n_features + (previous_depth == 0)
        max_depth, max_features = max(max_depth, depth), max(max_features, stack[depth].n_features)

        node, side = child, LEFT
        while node < 0 < depth:  # at a leaf: backtrack to the last left edge, then go right
            parent_edge = edges[stack[depth].edge]
            last_depth[parent_edge.feature] = parent_edge.previous_depth
            node = stack[depth].parent if parent_edge.goes_left else -1
            side = RIGHT
            depth = depth - 1
    return max_depth, max_features


@jit_inline
def _traverse_edges(
    tree: Tree,
    edges: Array,
    path: PathState,
    quadrature_rule: Array,
    n_points: int,
    X: Array,
    level_scores: Array,
    n_rows: int,
    values: Array,
) -> None:
    """Descend and ascend every edge for one block of rows."""
    for feature, first_level in enumerate(tree.first_levels):
        for row in range(0 if first_level == NUMERIC else n_rows):
            level_scores[feature, row] = get_split_value(tree, X[feature, row], first_level, True)
    for i, edge in enumerate(edges):
        feature_values = (
            X[edge.feature]
            if tree.first_levels[edge.feature] == NUMERIC
            else level_scores[edge.feature]
        )
        path.edges[edge.depth] = i
        _set_terms(edge, quadrature_rule, n_points, path.terms[edge.depth])
        _descend_edge(edge, feature_values, path, n_points, n_rows, values)
        next_depth = edges[i + 1].depth if i + 1 < len(edges) else 1
        for depth in range(edge.depth - 1, next_depth - 1, -1):
            _ascend_edge(edges[path.edges[depth]], path, n_points, n_rows, values)


@jit_inline
def _set_terms(edge: Record, quadrature_rule: Array, n_points: int, terms: Array) -> None:
    z, old_z = edge.fraction, edge.previous_fraction
    for point in range(0, n_points, WIDTH):
        t, weight = load(quadrature_rule[0], point), load(quadrature_rule[1], point)
        f, inverse_old_f = t + (1 - t) * z, 1 / (t + (1 - t) * old_z)
        old_slope = (1 - old_z) * inverse_old_f
        store(terms[FACTORS + PASSES], point, f * inverse_old_f)
        store(terms[FACTORS + FAILS], point, (1 - t) * z * inverse_old_f)
        store(terms[FACTORS + ALREADY_FAILED], point, full(z / old_z, float64))
        store(terms[SLOPES + PASSES], point, weight * ((1 - z) / f - old_slope))
        store(terms[SLOPES + FAILS], point, weight * (1 / (t - 1) - old_slope))


@jit_inline
def _descend_edge(
    edge: Record, feature_values: Array, path: PathState, n_points: int, n_rows: int, values: Array
) -> None:
    """An edge to a leaf also ascends immediately, so that its products need not be stored."""
    depth, terms = edge.depth, path.terms[edge.depth]
    parent_products, products = path.products[depth - 1], path.products[depth]
    left, right = 1.0 * edge.goes_left, 1.0 - edge.goes_left
    for row in range(0, n_rows, WIDTH):
        block, had_passed = load(feature_values, row), load(path.passed[edge.previous_depth], row)
        if edge.missing_go_left:  # any comparison with NaN is false
            passed = where(block > edge.threshold, had_passed * right, had_passed * left)
        else:
            passed = where(block <= edge.threshold, had_passed * left, had_passed * right)
        store(path.passed[depth], row, passed)
        contribution = load(values[edge.feature], row)
        for point in range(n_points):
            offset = row * n_points + point * WIDTH
            factor = _select_term(passed, had_passed, terms, point, FACTORS)
            if edge.to_leaf:
                subtree_sum = load(parent_products, offset) * factor * edge.value
                contribution += subtree_sum * _select_term(passed, had_passed, terms, point, SLOPES)
                _add_to_parent_sum(edge, path, offset, subtree_sum)
            else:
                store(products, offset, load(parent_products, offset) * factor)
        store(values[edge.feature], row, contribution)


@jit_inline
def _ascend_edge(edge: Record, path: PathState, n_points: int, n_rows: int, values: Array) -> None:
    depth, terms = edge.depth, path.terms[edge.depth]
    for row in range(0, n_rows, WIDTH):
        passed = load(path.passed[depth], row)
        had_passed = load(path.passed[edge.previous_depth], row)
        contribution = load(values[edge.feature], row)
        for point in range(n_points):
            offset = row * n_points + point * WIDTH
            subtree_sum = load(path.sums[depth], offset)
            contribution += subtree_sum * _select_term(passed, had_passed, terms, point, SLOPES)
            _add_to_parent_sum(edge, path, offset, subtree_sum)
        store(values[edge.feature], row, contribution)


@jit_inline
def _add_to_parent_sum(edge: Record, path: PathState, offset: int, subtree_sum: Lanes) -> None:
    """Add to the parent's sum; the left edge initializes it."""
    sums = path.sums[edge.depth - 1]
    store(sums, offset, subtree_sum if edge.goes_left else load(sums, offset) + subtree_sum)


@jit_inline
def _select_term(
    passed: Lanes, had_passed: Lanes, terms: Array, point: int, term_offset: int
) -> Lanes:
    fails = full(terms[term_offset + FAILS, point], float64)
    otherwise = where(had_passed > 0, fails, terms[term_offset + ALREADY_FAILED, point])
    return where(passed > 0, terms[term_offset + PASSES, point], otherwise)
