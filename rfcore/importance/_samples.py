"""Encoding of X and y for both importance measures."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._ensemble.model import Model
from .._input.targets import encode_numeric_target, validate_target
from .._input.types import TableLike
from .._kernels.layout import Array, make_read_only_view
from .._kernels.predict.permutation import SamplingInputs


def encode_training_samples(model: Model, X: TableLike, y: ArrayLike) -> SamplingInputs:
    if not model.oob.n_oob_trees.any():
        raise ValueError("No row was ever out of bag. Use bootstrap=True, or max_samples below 1.")
    matrix = model.schema.encode(X, warn=False)
    matrix = make_read_only_view(
        model.check_training_rows(matrix, encode_target(model, y, len(matrix)))
    )
    return SamplingInputs(matrix, np.uint64(model.seed), model.params, model.positive_weight_groups)


def encode_target(model: Model, y: ArrayLike, n_rows: int) -> Array:
    y = validate_target(y, n_rows)
    if len(model.classes):
        return pd.Index(model.classes).get_indexer(y) * 1.0
    return encode_numeric_target(y)
