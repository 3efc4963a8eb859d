"""A random forest on the residuals of a ridge regression."""

from dataclasses import dataclass

import numpy as np

from ._help import add_shared_help
from ._kernels.layout import Array
from .forest import RandomForestRegressor


@add_shared_help
@dataclass(repr=False, eq=False, kw_only=True)
class LinearForestRegressor(RandomForestRegressor):
    """A linear trend plus a random forest. Use this one on your own regression data.

    Trees approximate a slope by steps. So a ridge regression is fitted first, and the trees are
    grown on its cross-validated residuals: a regression-enhanced forest (Zhang, Nettleton and Zhu).
    Predictions are clipped to the training target's range.

    Predictions, quantiles, OOB results, `feature_importance`, partial dependence, `shap_values` and
    searches describe the whole model. `predict_trees`, `apply`, `feature_importances_`,
    `impurity_decrease_`, `oob_permutation_importance`, `tree_table` and `plot_tree` describe only
    the trees, which predict residuals.

    Parameters
    ----------
    criterion : {"squared_error"}
        Splits minimize the sum of squared errors (SSE).
    trend_weight : float or "oob", default "oob"
        The factor on the ridge regression's prediction, from 0 to 1. At 0 the model is exactly
        `RandomForestRegressor`. With "oob", the pilot selects 0, 0.5 or 1. It needs 50 rows and
        OOB rows; otherwise the weight is 0.
    """

    trend_weight: float | str = "oob"

    @property
    def trend_weight_(self) -> float:
        """The trend's weight that was used: the pilot's choice, unless one was given."""
        return self._model.trend_weight

    @property
    def trend_coef_(self) -> Array:
        """Each feature's ridge slope, before `trend_weight_` is applied; all 0 if that is 0.

        The unit is the target's per unit of the feature, per second for dates and durations, and
        per level for an ordered category. An unordered category has no slope: NaN.
        """
        model = self._model
        slopes = model.trend.linear_model.slopes if model.trend else 0.0
        return np.where(model.schema.level_counts, np.nan, slopes)
