"""The linear trend in a file. Each array has a row for the final model, and one for each fold's."""

from typing import Any

import numpy as np

from .._ensemble.trend import LinearModel, Trend
from .arrays import Arrays

# The file's names for the fields of `LinearModel`, in its order.
_LINEAR_MODEL = (
    *("trend_intercepts", "trend_lower_bounds", "trend_upper_bounds", "trend_fill_values"),
    *("trend_slopes", "trend_missing_offsets", "trend_first_levels", "trend_level_offsets"),
    "trend_term_means",
)


def serialize_trend(trend: Trend | None) -> tuple[dict[str, Any] | None, Arrays]:
    if trend is None:
        return None, {}
    fields = map(np.array, zip(trend.linear_model, *trend.fold_models, strict=True))
    arrays = dict(zip(_LINEAR_MODEL, fields, strict=True))
    header = {"weight": trend.weight, "target_range": trend.target_range}
    return header, arrays | {"trend_folds": trend.folds, "trend_oob_sums": trend.oob_sums}


def deserialize_trend(header: dict[str, Any] | None, arrays: Arrays) -> Trend | None:
    if header is None:
        return None
    fields = zip(*(arrays[name] for name in _LINEAR_MODEL), strict=True)
    linear_model, *fold_models = map(LinearModel._make, fields)
    low, high = map(float, header["target_range"])
    return Trend(
        weight=float(header["weight"]),
        target_range=(low, high),
        linear_model=linear_model,
        fold_models=tuple(fold_models),
        oob_sums=arrays["trend_oob_sums"],
        folds=arrays["trend_folds"],
        target=arrays["target"],
        weights=arrays["weights"],
    )
