"""Conversion between a model and the header fields and arrays of a file."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._ensemble.decision import DecisionRule
from .._ensemble.model import Model
from .._input.columns import ColumnKind
from .._input.schema import Schema
from .._input.training import Fingerprint
from .._kernels.layout import StoppingParams, TreeParams, Trees
from .._kernels.predict.oob import OOBState
from .arrays import Arrays
from .labels import deserialize_label, serialize_label
from .trend import deserialize_trend, serialize_trend
lazy from ..table_io.column import ColumnType

VERSION = 4

type Header = dict[str, Any]  # parsed JSON

# The file's names for the fields of each record, in the record's order.
_SCHEMA = ("names", "named", "kinds", "levels")
_TREE_PARAMS = (
    *("sample_size", "replace", "n_groups", "max_features", "redraw_features"),
    *("min_samples_leaf", "min_weight_leaf", "splitter", "entropy", "by_class", "is_monotonic"),
)
_STOPPING = ("min_samples_split", "max_depth", "max_leaf_nodes")
_FINGERPRINT = ("checksum", "step")
_TREES = ("splits", "leaves", "leaf_weights", "starts", "level_scores", "gains", "first_levels")
_OOB_STATE = (
    *("oob_totals", "n_oob_trees", "oob_classes", "oob_losses"),
    *("example_ranks", "sample_distances"),
)


def serialize_model(model: Model) -> tuple[Header, Arrays]:
    schema = model.schema
    *oob, _ = model.oob  # only the pilot uses per-tree losses
    trend, trend_arrays = serialize_trend(model.trend)
    arrays = {
        "classes": model.classes,
        "target": model.target,
        "weights": model.weights,
        "groups": model.groups,
        "weightless_means": model.zero_weight_predictions,
        "curve": model.curve,
        **_zip_fields(_TREES, model.trees),
        **_zip_fields(_OOB_STATE, oob),
        **trend_arrays,
    }
    header: Header = {
        "schema": _zip_fields(_SCHEMA, (schema.names, schema.named, schema.kinds, schema.levels)),
        "has_time_zone": list(schema.has_time_zone.items()),
        "text_types": [(j, vars(text_type)) for j, text_type in schema.text_types.items()],
        "pooled_levels": list(schema.pooled_levels.items()),
        "boolean_columns": schema.boolean_columns,
        "complete_columns": schema.complete_columns,
        "decision_rule": model.decision_rule._asdict(),
        "seed": model.seed,
        "tree_params": _zip_fields(_TREE_PARAMS, model.params),
        "stopping": _zip_fields(_STOPPING, model.stopping),
        "chosen": model.pilot_selection,
        "trend": trend,
        "max_bins": model.max_bins,
        "directions": model.directions,
        "fingerprint": _zip_fields(_FINGERPRINT, model.fingerprint),
        "labels": None,
    }
    if model.classes.dtype.hasobject:
        header["labels"] = list(map(serialize_label, arrays.pop("classes")))
    return header, arrays


def deserialize_model(header: Header, arrays: Arrays) -> Model:
    names, named, kinds, levels = _get_fields(_SCHEMA, header["schema"])
    if (labels := header["labels"]) is not None:
        arrays = arrays | {"classes": np.array(list(map(deserialize_label, labels)), object)}
    return Model(
        schema=Schema(
            names,
            named,
            list(map(ColumnKind, kinds)),
            {int(j): values for j, values in levels.items()},
            dict(header["has_time_zone"]),
            {j: ColumnType.from_saved(saved) for j, saved in header["text_types"]},
            pooled_levels=dict(header["pooled_levels"]),
            boolean_columns=list(header.get("boolean_columns", [])),
            complete_columns=list(header.get("complete_columns", [])),
        ),
        decision_rule=DecisionRule(**header["decision_rule"]),
        classes=arrays["classes"],
        seed=header["seed"],
        params=TreeParams._make(_get_fields(_TREE_PARAMS, header["tree_params"])),
        stopping=StoppingParams._make(_get_fields(_STOPPING, header["stopping"])),
        pilot_selection=dict(header["chosen"]),
        max_bins=header["max_bins"],
        directions=header["directions"],
        trees=Trees._make(_get_fields(_TREES, arrays)),
        fingerprint=Fingerprint._make(_get_fields(_FINGERPRINT, header["fingerprint"])),
        target=arrays["target"],
        weights=arrays["weights"],
        groups=arrays["groups"],
        oob=OOBState._make([*_get_fields(_OOB_STATE, arrays), np.empty(0)]),
        zero_weight_predictions=arrays["weightless_means"],
        curve=arrays["curve"],
        trend=deserialize_trend(header["trend"], arrays),
    )


def _zip_fields(names: tuple[str, ...], values: Iterable[object]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _get_fields(names: tuple[str, ...], fields: dict[str, Any]) -> list[Any]:
    return [fields[name] for name in names]
