"""Export to ONNX, so that a service needs neither Python nor numba."""

import os
from importlib.util import find_spec
from pathlib import Path

from ._files import open_replacement
from .forest import Forest, get_model
lazy from ._onnx.model import convert_model


def export_onnx(forest: Forest, path: str | os.PathLike[str]) -> None:
    """Write an ONNX model that computes `predict` and `predict_proba`. Needs the `onnx` extra.

    Each column is an input of shape [rows], under its name: doubles with NaN for missing, or
    strings with "" for missing if its levels are not numbers. Dates are seconds since 1970 in UTC,
    and durations are seconds. The outputs are `prediction` and, for a classifier, `probabilities`.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest. One that exceeds ONNX's limit of 2 GB raises a ValueError.
    path : str or path
        An existing file is replaced atomically.
    """
    if not find_spec("onnx"):
        raise ModuleNotFoundError("ONNX export needs the onnx package: pip install onnx")
    content = convert_model(get_model(forest)).SerializeToString()
    with open_replacement(Path(path)) as file:
        file.write(content)
