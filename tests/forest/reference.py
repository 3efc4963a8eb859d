"""Plain, slow reference implementations of the kernels. They share no code with them."""

from itertools import combinations
from math import comb

import numpy as np
from scipy import stats


def compute_impurity(y, weights, criterion):
    """Return a node's impurity times its weight."""
    total_weight = weights.sum()
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    fractions = np.array([weights[y == label].sum() for label in np.unique(y)]) / total_weight
    return total_weight * (
        1 - fractions @ fractions if criterion == "gini" else -fractions @ np.log(fractions)
    )


def compute_gain(y, weights, left, criterion):
    child_impurity = sum(
        compute_impurity(y[side], weights[side], criterion) for side in (left, ~left)
    )
    return compute_impurity(y, weights, criterion) - child_impurity


def find_best_gain(X, y, weights, draw_counts, criterion, min_samples_leaf):
    """Return the best gain of all cuts, with missing values on either side; None if no cut."""
    gains = []
    for x in X.T:
        missing = np.isnan(x)
        for cut in np.unique(x[~missing]):
            for left in [x <= cut, (x <= cut) | missing][: 1 + missing.any()]:
                if min(draw_counts[left].sum(), draw_counts[~left].sum()) >= min_samples_leaf:
                    gains.append(compute_gain(y, weights, left, criterion))
    return max(gains, default=None)


def find_best_subset_gain(levels, y, weights, criterion):
    """Return the best gain over all two-way partitions of a category's levels."""
    names = np.unique(levels)
    subsets = (subset for size in range(1, len(names)) for subset in combinations(names, size))
    return max(compute_gain(y, weights, np.isin(levels, subset), criterion) for subset in subsets)


def find_best_ordered_gain(levels, order, y, weights, criterion):
    """Return the best gain of a cut of the levels in `order`; None if only one is present."""
    ranks = np.array([order.index(level) for level in levels])
    cuts = np.unique(ranks)[:-1]
    return max((compute_gain(y, weights, ranks <= cut, criterion) for cut in cuts), default=None)


def goes_left(node, x):
    """Return the mask of values in `x` that a row of `tree_table` sends left."""
    if isinstance(node["left_levels"], list):
        missing = np.array([value is None or value != value for value in x], bool)
        return np.where(
            missing, node["missing"] == "left", np.isin(x.astype(str), node["left_levels"])
        )
    x = x.astype(float)
    return np.where(np.isnan(x), node["missing"] == "left", x <= node["threshold"])


def iterate_nodes(table, X):
    """Yield each node of a `tree_table`, with the rows of the DataFrame that reach it."""
    nodes, stack = table.to_dict("records"), [(0, np.arange(len(X)))]
    columns = {name: X[name].to_numpy() for name in X}
    while stack:
        index, row_indices = stack.pop()
        node = nodes[index]
        yield node, row_indices
        if not is_leaf(node):
            left = goes_left(node, columns[node["feature"]][row_indices])
            stack += [(node["left"], row_indices[left]), (node["right"], row_indices[~left])]


def is_leaf(node):
    return node["leaf"] is not None


def traverse(table, X, field):
    """Return `field` of the leaf that each row reaches."""
    leaf_values = np.empty(len(X), object)
    for node, row_indices in iterate_nodes(table, X):
        if is_leaf(node):
            leaf_values[row_indices] = node[field]
    return leaf_values


def compute_oob_means(per_tree, counts):
    """Return each row's mean over the trees for which it is out of bag."""
    is_oob = (counts == 0).reshape(counts.shape + (1,) * (per_tree.ndim - 2))
    with np.errstate(invalid="ignore"):
        return (per_tree * is_oob).sum(axis=1) / is_oob.sum(axis=1)


def estimate_infinite_forest_loss(errors, counts):
    """Two different trees' errors are independent, so their product estimates the squared bias."""
    by_row = [
        np.mean([a @ b for a, b in combinations(row_errors[row_counts == 0], 2)])
        for row_errors, row_counts in zip(errors, counts, strict=True)
        if np.sum(row_counts == 0) > 1
    ]
    return np.mean(by_row)


def compute_loss_increase_moments(table, X, y, weights, feature, loss):
    """Return the mean and variance of a tree's loss increase over all permutations of `feature`.

    The variance of a sum over a random permutation is Hoeffding's (1951).
    """
    n = len(X)
    row_indices, donors = np.divmod(np.arange(n * n), n)
    permuted = X.iloc[row_indices].assign(**{feature: X[feature].to_numpy()[donors]})
    losses = (
        loss(traverse(table, permuted, "prediction"), y[row_indices]).astype(float).reshape(n, n)
    )
    terms = losses * weights[:, None] / weights.sum()
    centred = terms - terms.mean(0) - terms.mean(1)[:, None] + terms.mean()
    return terms.sum() / n - terms.trace(), (centred**2).sum() / (n - 1)


def compute_conditional_expectation(nodes, index, row, known_features):
    """Predict from `known_features` only. Other splits average their children by `cover`."""
    node = nodes[index]
    if is_leaf(node):
        return node["value"]
    if node["feature"] in known_features:
        side = "left" if goes_left(node, row[node["feature"]])[0] else "right"
        return compute_conditional_expectation(nodes, node[side], row, known_features)
    sides = node["left"], node["right"]
    values = [compute_conditional_expectation(nodes, side, row, known_features) for side in sides]
    return np.average(values, weights=[nodes[side]["cover"] for side in sides])


def compute_shapley_values(nodes, row):
    """Return each feature's mean marginal contribution over all subsets of the others."""
    n, values = len(row), dict.fromkeys(row, 0.0)
    subsets = [frozenset(subset) for size in range(n + 1) for subset in combinations(row, size)]
    subset_values = {
        subset: compute_conditional_expectation(nodes, 0, row, subset) for subset in subsets
    }
    for subset in subsets:
        for name in row.keys() - subset:
            values[name] += (subset_values[subset | {name}] - subset_values[subset]) / (
                n * comb(n - 1, len(subset))
            )
    return list(values.values())


def compute_independence_log_p(x, y, x_is_category, y_is_class):
    """partykit's quadratic test, by the textbook statistic for each pair of types."""
    n = len(x)
    if x_is_category and y_is_class:
        test = stats.chi2_contingency(stats.contingency.crosstab(x, y).count, correction=False)
        return stats.chi2.logsf((n - 1) / n * test.statistic, test.dof)
    if x_is_category or y_is_class:
        groups, values = (x, y) if x_is_category else (y, x)
        within = sum(values[groups == g].var() * np.sum(groups == g) for g in np.unique(groups))
        return stats.chi2.logsf((n - 1) * (1 - within / n / values.var()), len(set(groups)) - 1)
    return stats.chi2.logsf((n - 1) * np.corrcoef(x, y)[0, 1] ** 2, 1)
