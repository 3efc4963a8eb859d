"""The graph's inputs and outputs: a model's schema and decision rule."""

import json

import numpy as np
import pandas as pd
from onnx import ModelProto

from .._ensemble.model import Model
from .._input.columns import Label
from .._input.schema import Schema
from .._kernels.layout import Array
from .graph import Graph
from .trees import CODE_OFFSET, add_tree_means
from .trend import add_trend

OUTPUT_NAMES = "prediction", "probabilities"


def convert_model(model: Model) -> ModelProto:
    names = _make_input_names(model.schema.names)
    graph = Graph(names)
    columns = [
        graph.add_node("Unsqueeze", _add_column(graph, model.schema, j, name), [1])
        for j, name in enumerate(names)
    ]
    means = add_tree_means(graph, model, columns)
    if model.trend:
        means = add_trend(graph, model.trend, columns, means)
    if not len(model.classes):
        graph.add_output("prediction", graph.add_node("Squeeze", means, [1]), float)
        return graph.model

    classes = pd.Series(model.classes).infer_objects().to_numpy()
    if classes.dtype.kind not in "biuf":
        classes = np.array(list(map(str, model.classes)), object)
    positive_index, threshold, _ = model.decision_rule
    if positive_index is None:
        indices = graph.add_node("ArgMax", means, axis=1, keepdims=0)
    else:
        probability = graph.add_node("Gather", means, positive_index, axis=1)
        is_positive = graph.add_node("GreaterOrEqual", probability, np.array(threshold, float))
        indices = graph.add_node("Where", is_positive, positive_index, 1 - positive_index)
    graph.add_output("prediction", graph.add_node("Gather", classes, indices), classes.dtype)
    graph.add_output("probabilities", means, float, len(classes))
    graph.model.metadata_props.add(key="classes", value=json.dumps(classes.tolist()))
    return graph.model


def _make_input_names(labels: list[Label]) -> list[str]:
    """Append underscores to a name that ONNX forbids: empty, repeated, or that of an output."""
    names = list(map(str, labels))
    original_names, used_names = set(names), {"", *OUTPUT_NAMES}
    for j, name in enumerate(names):
        while names[j] in used_names or (names[j] != name and names[j] in original_names):
            names[j] += "_"
        used_names.add(names[j])
    return names


def _add_column(graph: Graph, schema: Schema, j: int, name: str) -> str:
    """Add an input, and return its values as the schema encodes them."""
    if j not in schema.levels:
        graph.add_input(name, float)
        return name
    keys = _convert_levels(schema.levels[j], name)
    graph.add_input(name, keys.dtype)
    unseen_level = object()
    codes = schema.encode_column(
        j, np.array([unseen_level, *schema.levels[j], None], object), warn=False
    )
    codes = codes + (float(CODE_OFFSET) if schema.level_counts[j] else 0.0)
    encoded = graph.add_node(
        "LabelEncoder", name, keys_tensor=keys, values_tensor=codes[1:], default_tensor=codes[:1]
    )
    if keys.dtype == object:
        return encoded
    # Not every runtime matches a NaN key.
    return graph.add_node("Where", graph.add_node("IsNaN", name), codes[-1], encoded)


def _convert_levels(levels: list[Label], name: str) -> Array:
    """Return each level, then the missing value, as doubles if that is exact; else as strings."""
    if levels and all(isinstance(level, int | float) and float(level) == level for level in levels):
        return np.array([*levels, np.nan])
    keys = np.array([*map(str, levels), ""], object)
    distinct_keys, counts = np.unique(keys, return_counts=True)
    if counts.max() > 1:
        raise ValueError(
            f"Column {name!r} has two values that are both {distinct_keys[counts.argmax()]!r} in"
            " ONNX, where levels are strings and '' is missing. Replace one, and fit again."
        )
    return keys
