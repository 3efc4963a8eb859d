"""Permutation importance of the whole forest, with standard errors and p-values."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._ensemble.model import Model
from .._ensemble.permutation import PermutationData, ScoreDecrease, compute_score_decreases
from .._ensemble.predict import predict_means
from .._ensemble.scoring import Predictions
from .._input.columns import Label
from .._input.targets import encode_groups, warn_if_misaligned
from .._input.types import TableLike
from .._kernels.predict.permutation import SamplingInputs
from ..forest import Forest, get_model
from ._correlates import add_correlates
from ._samples import encode_target, encode_training_samples

type FeatureSets = Mapping[Label, Sequence[Label]] | Sequence[Sequence[Label]]

RETEST_P_VALUE = 0.1  # below this, a feature is tested again together with its correlates


def feature_importance(
    forest: Forest,
    X: TableLike,
    y: ArrayLike,
    *,
    together: FeatureSets | None = None,
    n_repeats: int = 2,
    held_out: bool = False,
    groups: ArrayLike | None = None,
) -> pd.DataFrame:
    """Permutation importance with standard errors and p-values. Use this one on your own data.

    A feature is permuted, and the whole forest's out-of-bag predictions are scored again: by mean
    squared error, or by the area under the ROC curve (AUC; for more than two classes, the mean
    one-vs-rest AUC). The standard error is over rows, so more trees do not make noise significant.
    If rows are grouped, pass `groups` to `fit`; otherwise any group-level feature is significant.

    A feature that is correlated with others gets a small p-value only if they are also significant
    when permuted jointly. A correlate of a cause can still be significant, and two copies of one
    cause can mask each other: permute those `together`. The p-values are not corrected for multiple
    testing.

    `forest.feature_importances_` is a different measure: each feature's fraction of the impurity
    decrease on in-bag rows. It gives noise a positive value, and has no p-value.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    X, y
        The rows that the forest was fitted on, in the same order. Its weights and groups apply.
    together : list of lists, or dict of lists, optional
        Sets of features to permute jointly. Each replaces its members in the result, under
        its key or their joined names.
    n_repeats : int, default 2
        Permutations to average over; `p_value` uses at least 4. The forest's seed determines them.
    held_out : bool, default False
        X and y are other rows than the training rows, such as later ones. All trees score them.
    groups : array-like, optional
        With `held_out`, a label for each row. Rows with one label are one sampling unit.

    Returns
    -------
    DataFrame
        By feature: `importance`, the decrease in AUC or the increase in mean squared error; its
        `std_error`; and a one-sided `p_value` for the null hypothesis that the feature does not
        help predict y. The test discounts the noise that permuting adds to predictions, so
        `p_value` is not a function of the other two columns.
    """
    model = get_model(forest)
    if not (isinstance(n_repeats, int | np.integer) and 1 <= n_repeats <= 1000):
        raise ValueError(f"n_repeats must be an integer from 1 to 1,000; got {n_repeats!r}.")
    if groups is not None and not held_out:
        raise ValueError("groups requires held_out=True; otherwise those of fit apply.")
    feature_sets = _resolve_feature_sets(model.schema.names, together or ())
    data = (
        _prepare_held_out_data(forest, X, y, groups) if held_out else _prepare_oob_data(model, X, y)
    )

    def measure_sets(sets: list[list[int]]) -> ScoreDecrease:
        return compute_score_decreases(model, data, sets, n_repeats, forest.n_jobs, forest.verbose)

    members = list(feature_sets.values())
    importance, std_error, p_value = measure_sets(members)
    # Permuting one of several correlated features extrapolates, which can lower the score even if
    # all are noise. So a significant feature must also be significant jointly with its correlates.
    significant = {i: members[i] for i in np.flatnonzero(p_value < RETEST_P_VALUE).tolist()}
    is_categorical, n_units = model.schema.level_counts > 0, data.get_units().max() + 1
    if extended := add_correlates(data.samples.X, is_categorical, n_units, significant):
        indices = list(extended)
        joint = measure_sets(list(extended.values()))
        p_value[indices] = np.maximum(p_value[indices], joint.p_value)
    columns = {"importance": importance, "std_error": std_error, "p_value": p_value}
    index = pd.Index(list(feature_sets), name="feature", tupleize_cols=False)
    result = pd.DataFrame(columns, index)
    result.attrs["measure"] = "fall in AUC" if len(model.classes) else "rise in squared error"
    return result


def _resolve_feature_sets(names: list[Label], together: FeatureSets) -> dict[Label, list[int]]:
    """Return the column indices to permute, by label: single features first, then the sets."""
    name_lists = together.values() if isinstance(together, Mapping) else together
    if any(
        isinstance(features, str) or not np.iterable(features) or not list(features)
        for features in name_lists
    ):
        raise ValueError(
            f"together must hold lists of features, as in [['a', 'b']]; got {together!r}."
        )
    if not isinstance(together, Mapping):
        together = {" + ".join(map(str, features)): features for features in together}
    indices = {name: j for j, name in enumerate(names)}
    members = [name for features in together.values() for name in features]
    if unknown := [name for name in members if name not in indices]:
        raise ValueError(f"The forest has no feature {unknown[0]!r}.")
    singles = {name: [j] for name, j in indices.items() if name not in members}
    if clashes := singles.keys() & together.keys():
        raise ValueError(f"{clashes.pop()!r} names both a feature and a set.")
    return singles | {
        label: [indices[name] for name in features] for label, features in together.items()
    }


def _prepare_oob_data(model: Model, X: TableLike, y: ArrayLike) -> PermutationData:
    samples, oob = encode_training_samples(model, X, y), model.get_oob_predictions()
    n_trees, groups = model.oob.n_oob_trees, model.positive_weight_groups
    tree_means = model.oob.totals[n_trees > 0] / n_trees[n_trees > 0, None]
    folds = model.trend.folds[model.has_positive_weight] if model.trend else None
    return PermutationData(samples, oob, n_trees, groups, tree_means, folds)


def _prepare_held_out_data(
    forest: Forest, X: TableLike, y: ArrayLike, groups: ArrayLike | None
) -> PermutationData:
    """Treat new rows as out of bag for every tree, by setting the sample size to 0."""
    warn_if_misaligned(X, y=y, groups=groups)
    model, matrix = forest._model, forest._encode(X)
    target, ones = encode_target(model, y, len(matrix)), np.ones(len(matrix))
    if len(model.classes) and target.min() < 0:
        raise ValueError(f"y has a class that is not in classes_={model.classes.tolist()}.")
    params = model.params._replace(sample_size=0, n_groups=0)
    samples = SamplingInputs(matrix, np.uint64(model.seed), params, np.empty(0, np.int32))
    tree_means = predict_means(model.trees, matrix, len(model.classes), forest.n_jobs)
    target = target.astype(np.intp) if len(model.classes) else target
    predictions = Predictions(target, model.add_trend(matrix, tree_means), ones, model.classes)
    groups = encode_groups(groups, ones > 0)
    return PermutationData(samples, predictions, model.n_trees * ones, groups, tree_means, None, 1)
