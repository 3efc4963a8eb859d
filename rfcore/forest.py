"""The two estimators. `_help` describes the parameters that they share."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, Never, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ._ensemble.decision import DecisionRule
from ._ensemble.fit import fit_model
from ._ensemble.model import Model
from ._ensemble.predict import map_leaves, predict_means
from ._ensemble.quantiles import predict_oob_quantiles, predict_quantiles
from ._ensemble.scoring import compute_r_squared, convert_to_predictions, wrap_prediction_metric
from ._ensemble.tree_arrays import select_trees
from ._help import add_shared_help
from ._input.columns import Label, cast_string_dtypes
from ._input.parameters import ForestParameters, SharedParameters, check_parameters
from ._input.targets import ClassWeight, warn_if_misaligned
from ._input.training import prepare_training_data
from ._input.types import TableLike
from ._kernels.layout import Array


class Forest(SharedParameters, BaseEstimator):
    """The base class of the regressor and the classifier."""

    __metadata_request__fit: ClassVar = {"groups": True}  # without them, OOB results would leak

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the trees, and score them out of bag.

        Parameters
        ----------
        X : DataFrame or array
            The features. They may hold strings, dates and missing values.
        y : array-like
            The target. Rows are paired with those of X by position.
        sample_weight : array-like, optional
            Each row's weight in splits, leaves and OOB results. A row of weight 0 has no effect.
        groups : array-like, optional
            A label for each row, such as its patient. Trees then sample whole groups, so that all
            OOB results estimate performance on new groups.

        Returns
        -------
        self
        """
        values, classify = self.get_params(deep=False), is_classifier(self)
        check_parameters(values, classify)
        parameters = ForestParameters(**values)
        training = prepare_training_data(X, y, sample_weight, groups, parameters, classify)
        previous_model = self._model if self.warm_start and self.__sklearn_is_fitted__() else None
        self._fitted = fit_model(training, parameters, previous_model)  # atomic
        if self.oob_score and self.n_never_oob_:
            message = f"{self.n_never_oob_} row(s) were never out of bag, and have no OOB result."
            warnings.warn(message, stacklevel=2)
        return self

    def predict(self, X: TableLike) -> Array:
        """The trees' mean plus any trend; or the most probable class, the first on a tie.

        The model of a report applies its decision threshold, which `summary` shows.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns.

        Returns
        -------
        array of shape (rows,)
        """
        return self._model.decision_rule.predict(self._predict_means(X), self._model.classes)

    def apply(self, X: TableLike) -> Array:
        """The leaf that each row reaches in each tree, numbered as in `tree_table`.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns.

        Returns
        -------
        array of shape (rows, trees)
        """
        return map_leaves(np.transpose, self._model.trees, self._encode(X), self.n_jobs)

    def predict_trees(self, X: TableLike) -> Array:
        """Each tree's own prediction: of the residual, if there is a linear trend.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns.

        Returns
        -------
        array of shape (rows, trees), or (rows, trees, classes) of probabilities
        """
        model, matrix = self._model, self._encode(X)
        trees = (select_trees(model.trees, i, i + 1) for i in range(model.n_trees))
        predictions = [
            predict_means(tree, matrix, len(model.classes), self.n_jobs) for tree in trees
        ]
        return np.stack(predictions, axis=1) if len(model.classes) else np.hstack(predictions)

    def inbag_counts(self) -> Array:
        """How often each training row was drawn for each tree: (rows, trees)."""
        model = self._model
        return (model.count_inbag_draws(range(model.n_trees)) * model.has_positive_weight).T

    @property
    def oob_prediction_(self) -> Array:
        """Each training row's prediction by its OOB trees; NaN if there are none."""
        means = self._model.compute_oob_means()
        predictions, is_missing = (
            convert_to_predictions(means, self._model.classes),
            np.isnan(means[:, 0]),
        )
        if is_missing.any() and is_classifier(self):
            return np.where(is_missing, np.nan, predictions.astype(object))
        return predictions

    @property
    def oob_score_(self) -> float:
        """The OOB R squared or accuracy; or the result of a callable `oob_score`."""
        model = self._model
        if not model.oob.n_oob_trees.any():
            return np.nan
        oob = model.get_oob_predictions()
        if callable(self.oob_score):
            return wrap_prediction_metric(self.oob_score)(oob)
        return 1 - self.oob_error_ if is_classifier(self) else compute_r_squared(oob)

    @property
    def oob_error_(self) -> float:
        """RMSE or the misclassification rate, out of bag."""
        return float(self._model.curve[-1])

    @property
    def oob_curve_(self) -> Array:
        """`oob_error_` after 1, 2, ... trees."""
        return self._model.curve.copy()

    @property
    def n_never_oob_(self) -> int:
        """The number of training rows that are in every tree's sample. OOB results omit them."""
        return int(np.sum(self._model.oob.n_oob_trees == 0))

    @property
    def impurity_decrease_(self) -> Array:
        """Impurity importance in ranger's units: the mean decrease per tree, without any trend."""
        model = self._model
        uses_variance = (
            len(model.classes) and not model.params.scores_by_class
        )  # Gini is twice that
        return model.trees.gains.mean(axis=0) * (2 if uses_variance else 1)

    @property
    def feature_importances_(self) -> Array:
        """`impurity_decrease_` normalized to sum to 1, as in scikit-learn.

        It is computed on in-bag rows, so noise gets a positive value, more so if it has many
        distinct values. `rfcore.feature_importance` instead permutes each feature on out-of-bag
        rows, which gives noise about 0, and adds standard errors and p-values.
        """
        decrease = self.impurity_decrease_
        return decrease / (decrease.sum() or 1)

    @property
    def max_features_(self) -> int:
        """The mtry that was used, as a count: the pilot's choice, unless one was given."""
        return self._model.params.max_features

    @property
    def min_samples_split_(self) -> int:
        """The minimum rows to split a node: the chapters' node size, plus one."""
        return self._model.stopping.min_samples_split

    @property
    def max_bins_(self) -> int | None:
        """The maximum number of bins per column that was used; None for exact cuts."""
        return self._model.max_bins

    @property
    def max_samples_(self) -> int:
        """Each tree's sample size that was used, as a count of rows or groups."""
        return self._model.params.sample_size

    @property
    def n_estimators_(self) -> int:
        """How many trees were grown. Early stopping can make that fewer than `n_estimators`."""
        return self._model.n_trees

    @property
    def estimators_(self) -> Never:
        """Not available, because the trees are stored as arrays and not as estimators."""
        raise AttributeError(
            f"{type(self).__name__} has no estimators_. For one tree, use "
            "rfcore.tree_table(forest, index) or rfcore.plot_tree(forest, index); for every "
            "tree's predictions, forest.predict_trees(X)."
        )

    @property
    def n_features_in_(self) -> int:
        """The number of features, p."""
        return len(self._model.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        """The training columns' names, if they are all strings."""
        names = self._model.schema.names
        if not all(isinstance(name, str) for name in names):
            raise AttributeError("feature_names_in_ requires column names that are all strings.")
        return np.array(names, object)

    @property
    def feature_kinds_(self) -> dict[Label, str]:
        """How each column was read: "number", "date", "duration", "category" or "ordered"."""
        schema = self._model.schema
        return dict(zip(schema.names, map(str, schema.kinds), strict=True))

    @property
    def categories_(self) -> dict[Label, list[Label]]:
        """The levels of each categorical column."""
        schema = self._model.schema
        return {schema.names[j]: list(levels) for j, levels in schema.levels.items()}

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _encode(self, X: TableLike) -> Array:
        return self._model.schema.encode(X, type(self).__name__)

    def _predict_means(self, X: TableLike) -> Array:
        return self._model.predict_means(self._encode(X), self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class _AlignedScoreMixin:
    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R squared, or accuracy.

        Parameters
        ----------
        X, y, sample_weight
            Rows to score, as for `fit`.
        """
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        return super().score(X, cast_string_dtypes(y), sample_weight)  # type: ignore[misc]


@add_shared_help
@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(_AlignedScoreMixin, RegressorMixin, Forest):
    """A random forest for a numeric target.

    By default it selects its own mtry and node size. Out-of-bag (OOB) results come with every fit.

    Parameters
    ----------
    criterion : {"squared_error"}
        Splits minimize the sum of squared errors (SSE).
    """

    criterion: str = "squared_error"

    def predict_quantiles(self, X: TableLike, quantiles: ArrayLike = (0.1, 0.5, 0.9)) -> Array:
        """Quantiles of the target given each row, for prediction intervals.

        Each leaf stores the target of one of its training rows, and a row's leaves form a sample
        (Meinshausen 2006). The quantile levels are calibrated out of bag, and conformal margins
        extend the tails past the sample, so that a 99% interval covers about 99% of new rows.
        Without OOB rows there is no calibration.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns.
        quantiles : float or list of float, default (0.1, 0.5, 0.9)
            Levels from 0 to 1.

        Returns
        -------
        array of shape (rows, quantiles), or (rows,) for a single number
        """
        matrix = self._encode(X)
        results = predict_quantiles(self._model, matrix, quantiles, self.n_jobs)
        return self._model.decision_rule.widen_quantiles(results, np.asarray(quantiles, float))

    def oob_quantiles(self, X: TableLike, quantiles: ArrayLike = (0.1, 0.5, 0.9)) -> Array:
        """`predict_quantiles` for the training rows, each from its OOB trees.

        Parameters
        ----------
        X : DataFrame or array
            The rows that the forest was fitted on, in the same order.
        quantiles : float or list of float, default (0.1, 0.5, 0.9)
            Levels from 0 to 1.

        Returns
        -------
        array of shape (rows, quantiles), with NaN for a row that is never out of bag
        """
        matrix = self._model.schema.encode(X, warn=False)
        self._model.check_training_rows(matrix)
        return predict_oob_quantiles(self._model, matrix, quantiles, self.n_jobs)


@add_shared_help
@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(_AlignedScoreMixin, ClassifierMixin, Forest):
    """A random forest for a target with any number of classes.

    By default it selects its own mtry and node size. Out-of-bag (OOB) results come with every fit.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default "gini"
        The impurity that splits minimize. The last two are the same.
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies `sample_weight`. "balanced" gives the classes
        equal total weight, as does "balanced_subsample". That raises a rare class's recall only if
        leaves are impure, so keep `min_samples_split="oob"`.
    """

    criterion: str = "gini"
    class_weight: ClassWeight = None

    def predict_proba(self, X: TableLike) -> Array:
        """The mean of the trees' class fractions.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns.

        Returns
        -------
        array of shape (rows, classes), in the order of `classes_`
        """
        return self._predict_means(X)

    def predict_log_proba(self, X: TableLike) -> Array:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def classes_(self) -> Array:
        """The classes, sorted."""
        return self._model.classes

    @property
    def n_classes_(self) -> int:
        """How many classes there are."""
        return len(self.classes_)

    @property
    def oob_decision_function_(self) -> Array:
        """Each training row's class probabilities by its OOB trees."""
        return self._model.compute_oob_means()


def apply_decision_rule(
    forest: Forest, rule: DecisionRule, pooled_levels: dict[Label, Label]
) -> Forest:
    """Return a copy that predicts by `rule`, and maps unseen levels to their column's pool."""
    model, forest = get_model(forest), copy.copy(forest)
    by_index = {model.schema.names.index(name): level for name, level in pooled_levels.items()}
    schema = replace(model.schema, pooled_levels=by_index)
    forest._fitted = replace(model, schema=schema, decision_rule=rule)
    return forest


def check_forest(forest: object) -> Forest:
    if isinstance(forest, Forest):
        return forest
    type_name = f"{type(forest).__module__.partition('.')[0]}.{type(forest).__name__}"
    hint = (
        " Pass its forest, pipeline[-1]; to keep a whole pipeline, pickle it."
        if hasattr(forest, "steps")
        else ""
    )
    raise TypeError(f"forest must be an rfcore forest; got {type_name}.{hint}")


def get_model(forest: object) -> Model:
    return check_forest(forest)._model
