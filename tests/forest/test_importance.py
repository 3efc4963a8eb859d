import numpy as np
import pytest
import reference

from rfcore import (
    RandomForestClassifier,
    RandomForestRegressor,
    oob_permutation_importance,
    tree_table,
)


@pytest.mark.parametrize("classify", [False, True])
def test_importance_equals_mean_loss_increase_over_permutations(mixed, rng, classify):
    X, y, weights = mixed[0][:90], mixed[1 + classify][:90], rng.uniform(1, 5, 90)
    estimator_class = RandomForestClassifier if classify else RandomForestRegressor
    loss = (lambda p, y: p != y) if classify else (lambda p, y: (p - y) ** 2)
    forest = estimator_class(60, max_depth=3, random_state=0).fit(X, y, weights)
    result = oob_permutation_importance(forest, X, y)
    trees = [(tree_table(forest, i), oob) for i, oob in enumerate(forest.inbag_counts().T == 0)]
    for name in X:
        means, variances = np.transpose(
            [
                reference.compute_loss_increase_moments(t, X[oob], y[oob], weights[oob], name, loss)
                for t, oob in trees
            ]
        )
        permutation_noise = np.sqrt(variances.sum()) / len(trees)
        std_error = np.sqrt((means.var() + variances.mean()) / len(trees))
        assert result["importance"][name] == pytest.approx(means.mean(), abs=3 * permutation_noise)
        assert result["std_error"][name] == pytest.approx(std_error, rel=0.35)
    assert result["importance"].idxmax() == "size"
    assert result["scaled"]["size"] > 5
    np.testing.assert_allclose(result["scaled"], result["importance"] / result["std_error"])


def test_importance_handles_over_64_and_unused_features(rng):
    X = rng.random((200, 130))
    X[:, 1] = 0
    forest = RandomForestRegressor(50, random_state=0).fit(X, X[:, 129])
    result = oob_permutation_importance(forest, X, X[:, 129])
    assert result["importance"].idxmax() == 129
    assert result.loc[1].tolist() == [0, 0, 0]


def test_per_class_importance_identifies_affected_classes(rng):
    X = rng.random((600, 2))
    y = np.where(X[:, 0] < 0.4, "a", np.where(X[:, 1] < 0.5, "b", "c"))
    forest = RandomForestClassifier(50, max_features=2, random_state=0).fit(X, y)
    result = oob_permutation_importance(forest, X, y, per_class=True)
    assert result["importance[a]"][1] < 0.02 < 0.4 < result["importance[b]"][1]
    np.testing.assert_allclose(result.iloc[:, :3], oob_permutation_importance(forest, X, y))


def test_non_training_rows_raise_value_error(mixed):
    X, y, _ = mixed
    forest = RandomForestRegressor(5).fit(X, y)
    for other in (X[:-1], y[:-1]), (X[::-1], y), (X, y[::-1]):
        with pytest.raises(ValueError, match="must match the training data"):
            oob_permutation_importance(forest, *other)
    with pytest.raises(ValueError, match="No row was ever out of bag"):
        oob_permutation_importance(forest.set_params(bootstrap=False).fit(X, y), X, y)
