import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfcore import (
    LinearForestRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    find_similar_rows,
    similarity,
)

LinearForest = partial(LinearForestRegressor, trend_weight=1)


def find_similar_rows_naively(forest, X_train, X_new, n_neighbors):
    train_leaves = forest.apply(X_train)
    for row, leaves in enumerate(train_leaves if X_new is None else forest.apply(X_new)):
        proximity = (train_leaves == leaves).mean(axis=1)
        if X_new is None:
            proximity[row] = 0
        nearest = np.argsort(-proximity, kind="stable")[:n_neighbors]
        yield from ((row, i, proximity[i]) for i in nearest if proximity[i])


@given(
    seed=st.integers(0, 999),
    row_count=st.integers(2, 60),
    tree_count=st.sampled_from([1, 7, 300]),
    n_neighbors=st.integers(1, 70),
    estimator=st.sampled_from([RandomForestRegressor, RandomForestClassifier, LinearForest]),
    has_new_rows=st.booleans(),
)
def test_find_similar_rows_equals_dense_proximity_matrix(
    seed, row_count, tree_count, n_neighbors, estimator, has_new_rows
):
    rng = np.random.default_rng(seed)
    X, X_new = (rng.choice([0, 1, 2, 3, np.nan], (count, 3)) for count in (row_count, 9))
    forest = estimator(tree_count, random_state=seed).fit(X, np.arange(row_count) % 3)
    arguments = forest, X, X_new if has_new_rows else None, n_neighbors
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(similarity, "MAX_PAIRS", 100)
        result = find_similar_rows(*arguments)
    assert list(result.itertuples(index=False)) == list(find_similar_rows_naively(*arguments))


def test_find_similar_rows_returns_index_labels_and_ignores_noise_features(rng):
    X = pd.DataFrame({"town": rng.choice(list("abcd"), 400), "noise": 1e6 * rng.random(400)})
    X.index = [f"sale {i}" for i in range(400)]
    y = X["town"].map(ord) + rng.normal(0, 0.1, 400)
    forest = RandomForestRegressor(30, random_state=0).fit(X[:300], y[:300])
    result = find_similar_rows(forest, X[:300], X[300:])
    assert result["row"].tolist() == X.index[300:].repeat(5).tolist()
    assert X["town"][result["neighbor"]].tolist() == X["town"][result["row"]].tolist()


def test_find_similar_rows_memory_is_not_quadratic_when_all_rows_share_a_leaf(rng):
    X = rng.random((6000, 1))
    forest = RandomForestRegressor(1).fit(X, np.zeros(len(X)))
    find_similar_rows(forest, X[:2])  # loads the kernels
    tracemalloc.start()
    result = find_similar_rows(forest, X, n_neighbors=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["neighbor"].tolist() == [1] + [0] * (len(X) - 1)
    assert peak_bytes < len(X) ** 2  # less than one byte per pair


@pytest.mark.parametrize("n_neighbors", [0, 1.5, None])
def test_find_similar_rows_invalid_n_neighbors_raises_value_error(mixed, n_neighbors):
    X, y, _ = mixed
    with pytest.raises(ValueError, match=f"n_neighbors must be .* got {n_neighbors}"):
        find_similar_rows(RandomForestRegressor(1).fit(X, y), X, X, n_neighbors)
