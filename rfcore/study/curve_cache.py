"""A disk cache of OOB curves, keyed on the training data and the forest's parameters.

A smaller forest is a prefix of a larger one, so a curve serves every tree count up to its own.
The chapters of one build share a cache directory. Any other process uses a temporary one.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np

from rfcore._files import create_temporary_path
from rfcore.forest import Forest
from rfcore.study import CURVE_CACHE_VARIABLE
from rfcore.study.datasets import Dataset
from rfcore.tuning import compute_oob_curves

type Overrides = Mapping[str, object]  # keyword arguments of `set_params`

_get_process_directory = cache(TemporaryDirectory)


def get_oob_curves(
    forest: Forest, data: Dataset, variants: Sequence[Overrides]
) -> list[np.ndarray]:
    """Return the `oob_curve_` of `forest` for each variant, and fit only the cache misses."""
    root = Path(os.environ.get(CURVE_CACHE_VARIABLE) or _get_process_directory().name)
    data_hash = joblib.hash((data.X, data.y, type(forest).__name__))
    parameter_sets = [forest.get_params() | dict(overrides) for overrides in variants]
    tree_counts = [parameters.pop("n_estimators") for parameters in parameter_sets]
    entries = [root / joblib.hash((data_hash, repr(parameters))) for parameters in parameter_sets]

    curves = list(map(_load_cached_curve, entries, tree_counts, strict=True))
    if misses := [index for index, curve in enumerate(curves) if curve is None]:
        computed = compute_oob_curves(forest, data.X, data.y, [variants[index] for index in misses])
        for index, curve in zip(misses, computed, strict=True):
            curves[index] = curve
            _save_cached_curve(entries[index], tree_counts[index], curve)
    return curves  # type: ignore[return-value]


def _load_cached_curve(directory: Path, tree_count: int) -> np.ndarray | None:
    """A file is named for its `n_estimators`; with early stopping, its curve may be shorter."""
    paths = (path for path in directory.glob("*.npy") if int(path.stem) >= tree_count > 0)
    return next((np.load(path)[:tree_count] for path in paths), None)


def _save_cached_curve(directory: Path, tree_count: int, curve: np.ndarray) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with (temporary_path := create_temporary_path(directory)).open("wb") as file:
        np.save(file, curve)
    with suppress(PermissionError):  # on Windows, if another chapter has the same curve open
        temporary_path.replace(directory / f"{tree_count}.npy")
