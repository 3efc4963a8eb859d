"""Saving and loading forests.

A file is the line `rfcore forest <version>`, a line of JSON, the arrays that the JSON names, each
compressed, and the SHA-256 of all that. Loading executes no code from it.
"""

import hashlib
import json
import os
import re
from compression.zstd import ZstdError
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from sklearn.base import is_classifier

from ._files import open_replacement
from ._format.arrays import read_array, write_array
from ._format.fields import VERSION, deserialize_model, serialize_model
from ._format.labels import deserialize_label, serialize_label
from ._format.migrate import migrate_fields
from ._format.validate import check_model
from .forest import Forest, RandomForestClassifier, RandomForestRegressor, get_model
from .linear_forest import LinearForestRegressor

DIGEST_BYTES = 32
DICT_PARAMETERS = ("class_weight", "monotonic_cst")  # saved as pairs: JSON keys must be strings
_PARSE_ERRORS = (
    *(ValueError, TypeError, LookupError, AttributeError),
    *(EOFError, MemoryError, OverflowError, ZstdError),
)


def save(forest: Forest, path: str | os.PathLike[str], notes: dict[str, Any] | None = None) -> None:
    """Write a forest to a file that later versions of rfcore will open.

    Parameters
    ----------
    forest : RandomForestRegressor or RandomForestClassifier
        A fitted forest.
    path : str or path
        An existing file is replaced atomically, and keeps its mode. A symlink is followed.
    notes : dict, optional
        JSON-serializable metadata, restored as the loaded forest's `notes_`.
    """
    fields, arrays = serialize_model(get_model(forest))
    header = {
        "classify": is_classifier(forest),
        "parameters": _serialize_parameters(forest.get_params(deep=False)),
        "notes": getattr(forest, "notes_", {}) if notes is None else notes,
        **fields,
        "arrays": list(arrays),
    }
    text = json.dumps(header, default=_serialize_scalar)

    with open_replacement(Path(path)) as file:
        file.write(f"rfcore forest {VERSION}\n{text}\n".encode())
        for array in arrays.values():
            write_array(file, array)
        file.write(_compute_digest(file, file.tell()))


def load(path: str | os.PathLike[str]) -> Forest:
    """Read a forest that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A file that is damaged, or of a newer format, raises a ValueError that says so.

    Returns
    -------
    RandomForestRegressor or RandomForestClassifier
    """
    with Path(path).open("rb") as file:
        signature = re.fullmatch(rb"rfcore forest ([1-9]\d*)\n", file.readline(32))
        if not signature:
            raise ValueError(f"{path} is not an rfcore forest.")
        if int(signature[1]) > VERSION:
            raise ValueError(
                f"{path} has format version {int(signature[1])}, which needs a newer rfcore."
            )
        if _compute_digest(file, file.seek(0, os.SEEK_END) - DIGEST_BYTES) != file.read():
            raise ValueError(f"{path} is damaged: checksum mismatch (truncated or modified).")
        file.seek(signature.end())
        try:
            return _read_forest(file, int(signature[1]))
        except _PARSE_ERRORS as error:
            raise ValueError(f"{path} is damaged: {error}") from error


def _read_forest(file: BinaryIO, version: int) -> Forest:
    header = json.loads(file.readline())
    arrays = {
        name: read_array(file) if version >= 4 else np.load(file, allow_pickle=False)
        for name in header["arrays"]
    }
    header, arrays = migrate_fields(header, arrays, version)
    model = deserialize_model(header, arrays)
    check_model(model, header["classify"])

    parameters = header["parameters"]
    for name in DICT_PARAMETERS:
        if isinstance(pairs := parameters.get(name), list) and all(type(x) is list for x in pairs):
            parameters[name] = {deserialize_label(key): value for key, value in pairs}
    regressor = LinearForestRegressor if "trend_weight" in parameters else RandomForestRegressor
    forest = (RandomForestClassifier if header["classify"] else regressor)(**parameters)
    forest.__dict__ |= {"_fitted": model, "notes_": header["notes"]}
    return forest


def _compute_digest(file: BinaryIO, length: int) -> bytes:
    """Return the SHA-256 of the first `length` bytes, and leave the position after them."""
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, length, 2**20):
        digest.update(file.read(min(2**20, length - start)))
    return digest.digest()


def _serialize_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Convert parameters to JSON values. Functions and RandomState objects are dropped."""
    parameters["oob_score"] = bool(parameters["oob_score"])
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None
    for name in DICT_PARAMETERS:
        if isinstance(parameters.get(name), dict):
            parameters[name] = [
                (serialize_label(key), value) for key, value in parameters[name].items()
            ]
    for name in "categorical_features", "monotonic_cst":
        parameters[name] = np.asarray(parameters[name], object).tolist()
    return parameters


def _serialize_scalar(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(f"{value!r} can't be saved: notes must be strings, numbers, lists or dicts.")
