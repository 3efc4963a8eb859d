"""Validation and encoding of the arguments of `fit`."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.layout import Array, TrainingTable
from .category_order import order_levels_globally
from .monotonic import resolve_directions
from .parameters import ForestParameters
from .rank_codes import build_table
from .schema import MISSING_LEVEL, Schema, convert_to_frame, get_categorical_mask, has_column_names
from .targets import (
    compute_row_weights,
    encode_classes,
    encode_groups,
    encode_numeric_target,
    validate_target,
    warn_if_misaligned,
)
from .types import TableLike

CELLS_PER_BLOCK = 30_000  # a checksum's working copy stays in the cache


@dataclass(frozen=True)
class TrainingData:
    """The encoded training data. `table` excludes rows of weight 0, so they have no effect."""

    schema: Schema
    classes: Array  # empty for regression
    weights: Array  # of all rows
    groups: Array  # of all rows; empty without groups
    table: TrainingTable  # the rows of positive weight
    zero_weight_rows: Array  # the encoded rows of weight 0


def prepare_training_data(
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    parameters: ForestParameters,
    classify: bool,
) -> TrainingData:
    frame = convert_to_frame(X)
    warn_if_misaligned(X, y=y, sample_weight=sample_weight, groups=groups)
    y = validate_target(y, len(frame))
    target, classes = encode_classes(y) if classify else (encode_numeric_target(y), np.empty(0))
    weights = compute_row_weights(sample_weight, parameters.class_weight, target, classes)
    groups = encode_groups(groups, weights > 0)
    kept_rows = slice(None) if weights.all() else weights > 0

    target = target[kept_rows]
    is_categorical = get_categorical_mask(parameters.categorical_features, frame)
    schema, matrix = Schema.infer(frame.iloc[kept_rows], has_column_names(X), is_categorical)
    directions = resolve_directions(parameters.monotonic_cst, schema, len(classes))
    if parameters.category_order == "global":
        schema, matrix = order_levels_globally(
            schema, matrix, target, weights[kept_rows], len(classes)
        )
    table = build_table(
        matrix,
        schema,
        directions,
        target,
        len(classes),
        weights[kept_rows],
        groups[kept_rows] if len(groups) else groups,
        parameters,
    )
    has_missing = table.columns["has_missing"].copy()
    for j in schema.levels:
        has_missing[j] |= MISSING_LEVEL in matrix[:, j]
    schema = replace(
        schema,
        boolean_columns=[j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "b"],
        complete_columns=np.flatnonzero(~has_missing).tolist(),
    )
    zero_weight_rows = (
        matrix[:0] if weights.all() else schema.encode(frame.iloc[weights == 0], warn=False)
    )
    return TrainingData(schema, classes, weights, groups, table, zero_weight_rows)


def rebuild_table(training: TrainingData, parameters: ForestParameters) -> TrainingTable:
    """Return the training table with the rank codes for `parameters.max_bins`."""
    table, weights = training.table, training.weights[training.weights > 0]
    targets = table.target, table.n_classes, weights, table.groups
    return build_table(table.X, training.schema, table.directions, *targets, parameters)


class Fingerprint(NamedTuple):
    """A checksum that identifies the training data."""

    checksum: int
    step: int  # the row stride: 1, except in files of format version 1

    def matches(self, X: Array, target: Array) -> bool:
        return compute_fingerprint(X, target, self.step) == self


def compute_fingerprint(X: Array, target: Array, step: int = 1) -> Fingerprint:
    return Fingerprint(_update_checksum(X[::step], _update_checksum(target, 0)), step)


def _update_checksum(values: Array, checksum: int) -> int:
    """Return the CRC-32, with NaN payloads and -0.0 normalized so that equal values match."""
    for block in np.array_split(values, min(1 + values.size // CELLS_PER_BLOCK, len(values))):
        checksum = zlib.crc32((np.where(np.isnan(block), np.pi, block) + 0.0).data, checksum)
    return checksum
