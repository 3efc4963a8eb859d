"""The linear trend, as in `Trend.combine` and `LinearModel.compute_terms`."""

import numpy as np
from onnx import TensorProto

from .._ensemble.trend import Trend
from .._kernels.layout import NUMERIC
from .graph import Graph
from .trees import CODE_OFFSET


def add_trend(graph: Graph, trend: Trend, columns: list[str], tree_means: str) -> str:
    """Add the whole model's prediction, of shape (rows, 1)."""
    add, model, (low, high) = graph.add_node, trend.linear_model, trend.target_range
    matrix = add("Concat", *columns, axis=1)
    clipped = add("Min", add("Max", matrix, model.lower_bounds), model.upper_bounds)
    terms = add("Mul", add("Sub", clipped, model.fill_values), model.slopes)
    terms = add("Where", add("IsNaN", matrix), model.missing_offsets, terms)
    if len(categorical := np.flatnonzero(model.first_levels != NUMERIC)):  # their slopes are 0
        codes = add("Cast", add("Gather", matrix, categorical, axis=1), to=TensorProto.INT64)
        levels = add("Add", codes, model.first_levels[categorical].astype(np.int64) - CODE_OFFSET)
        terms = add("Concat", terms, add("Gather", model.level_offsets, levels), axis=1)
    linear = add("Clip", add("Add", add("ReduceSum", terms, [1]), model.intercept), low, high)
    return add("Clip", add("Add", add("Mul", linear, trend.weight), tree_means), low, high)
