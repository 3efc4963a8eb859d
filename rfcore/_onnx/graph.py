"""A builder of ONNX graphs, which names the intermediate values and limits the size."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from .._kernels.layout import Array

ML_DOMAIN, ML_OPERATORS = "ai.onnx.ml", ("LabelEncoder", "TreeEnsemble")
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML_DOMAIN, 5)]
MAX_BYTES = 2**31 - 2**26  # protobuf's limit, less an allowance for names and node headers
TENSOR_ATTRIBUTES = {
    *("keys_tensor", "values_tensor", "default_tensor"),
    *("nodes_modes", "nodes_splits", "membership_values", "leaf_weights"),
}


class Graph:
    def __init__(self, reserved_names: Sequence[str]) -> None:
        self.model = helper.make_model_gen_version(
            helper.make_graph([], "forest", [], []), opset_imports=OPSETS, producer_name="rfcore"
        )
        reserved = set(reserved_names)
        self._names = (name for i in count() if (name := f"value_{i}") not in reserved)
        self._byte_count = 0

    def add_input(self, name: str, dtype: DTypeLike) -> None:
        self.model.graph.input.add(**_describe_value(name, dtype, ["rows"]))

    def add_output(self, name: str, value: str, dtype: DTypeLike, *shape: int) -> None:
        self.model.graph.node.add(op_type="Identity", input=[value], output=[name])
        self.model.graph.output.add(**_describe_value(name, dtype, ["rows", *shape]))

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: ArrayLike) -> str:
        """Return the name of the node's output. An input is a value's name, or a constant."""
        names = [each if isinstance(each, str) else self._add_constant(each) for each in inputs]
        domain, output = ML_DOMAIN if operator in ML_OPERATORS else "", next(self._names)
        node = self.model.graph.node.add(
            op_type=operator, domain=domain, input=names, output=[output]
        )
        for name, value in attributes.items():
            if name in TENSOR_ATTRIBUTES:
                node.attribute.add(name=name, type=AttributeProto.TENSOR, t=self._to_tensor(value))
            elif isinstance(value, np.ndarray):  # `make_attribute` would check each element's type
                # Each integer takes a tag byte, and a byte for every 7 bits.
                self._reserve(2 * value.size + sum(np.sum(value >= 128**i) for i in range(1, 5)))
                node.attribute.add(name=name, type=AttributeProto.INTS, ints=memoryview(value))
            else:
                node.attribute.append(helper.make_attribute(name, value))
        return output

    def _add_constant(self, value: ArrayLike) -> str:
        tensor = self._to_tensor(value)
        tensor.name = next(self._names)
        self.model.graph.initializer.append(tensor)
        return tensor.name

    def _to_tensor(self, value: ArrayLike) -> TensorProto:
        array: Array = np.asarray(value)
        is_string = array.dtype == object
        self._reserve(sum(len(s.encode()) + 4 for s in array) if is_string else array.nbytes)
        return numpy_helper.from_array(array)

    def _reserve(self, byte_count: int) -> None:
        self._byte_count += int(byte_count)
        if self._byte_count > MAX_BYTES:
            raise ValueError(
                "The forest exceeds ONNX's limit of 2 GB for a model. Fit it with a smaller"
                " n_estimators or a larger min_samples_split."
            )


def _describe_value(name: str, dtype: DTypeLike, shape: list[str | int]) -> dict:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return {"name": name, "type": helper.make_tensor_type_proto(element_type, shape)}
