"""The conversion of a model to an ONNX graph."""
