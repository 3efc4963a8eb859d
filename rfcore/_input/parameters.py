"""The forest's parameters: their fields, validation, and conversion to kernel parameters."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, FrozenInstanceError, dataclass
from numbers import Integral, Real
from types import UnionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.layout import NO_LIMIT, StoppingParams, TrainingTable, TreeParams
from .monotonic import MonotonicConstraints
from .schema import MAX_ROWS
from .targets import BALANCED, ClassWeight
from .types import RandomSeed, ScoreFunction


class Constraint(NamedTuple):
    is_valid: Callable[[Any], object]
    description: str  # of the allowed values

    def __or__(self, other: Constraint) -> Constraint:
        description = f"{self.description}, or {other.description}"
        return Constraint(lambda value: self.is_valid(value) or other.is_valid(value), description)


SPLITTERS = ("best", "random", "conditional")
FEATURE_RULES: dict[str, Callable[[int], float]] = {
    "third": lambda p: p / 3,
    "sqrt": math.sqrt,
    "log2": math.log2,
}
OOB = "oob"  # the pilot selects a parameter that has this value
MAX_TREES = 1_000_000


@dataclass(repr=False, eq=False)
class SharedParameters:
    """The constructor parameters of both estimators, documented in `_help`."""

    n_estimators: int = 500
    _: KW_ONLY
    max_features: float | str | None = "oob"
    min_samples_split: float | str = "oob"
    splitter: str = "best"
    redraw_features: bool = True
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    bootstrap: bool = True
    max_samples: float | str | None = "oob"
    categorical_features: ArrayLike | None = None
    category_order: str = "in_bag"
    max_bins: int | str | None = "oob"
    monotonic_cst: MonotonicConstraints = None
    n_iter_no_change: int | None = None
    tol: float = 0.005
    warm_start: bool = False
    oob_score: bool | ScoreFunction = False
    random_state: RandomSeed = None
    n_jobs: int | None = None
    verbose: int | None = None
    # Accepted for compatibility with scikit-learn, at their default values only.
    ccp_alpha: float = 0.0
    min_impurity_decrease: float = 0.0


@dataclass(kw_only=True, eq=False)
class ForestParameters(SharedParameters):
    """An immutable snapshot of an estimator's parameters."""

    criterion: str
    class_weight: ClassWeight = None
    trend_weight: float | str = 0.0

    def __setattr__(self, name: str, value: object) -> None:
        # frozen=True cannot inherit the fields of a mutable dataclass, which `set_params` needs.
        if name in vars(self):
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        super().__setattr__(name, value)


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _has_valid_directions(value: object) -> bool:
    items = list(value.values()) if isinstance(value, dict) else value
    items = items.tolist() if isinstance(items, np.ndarray) else items
    return isinstance(items, list | tuple) and all(
        isinstance(item, Real) and item in (-1, 0, 1) for item in items
    )


def _require_integer(minimum: int, maximum: int = NO_LIMIT) -> Constraint:
    bounds = f"from {minimum} to {maximum:,}" if maximum < NO_LIMIT else f"of at least {minimum}"
    return Constraint(
        lambda value: _is_integer(value) and minimum <= value <= maximum, f"an integer {bounds}"
    )


def _require_number(maximum: float) -> Constraint:
    return Constraint(
        lambda value: (
            isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= maximum
        ),
        f"a number from 0 to {maximum}",
    )


def _require_one_of(*allowed: str | None) -> Constraint:
    description = " or ".join(map(repr, allowed))
    return Constraint(lambda value: isinstance(value, str | None) and value in allowed, description)


def _require_type(value_type: type | UnionType, description: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, value_type), description)


def _require_default(default: float | None, hint: str) -> Constraint:
    return Constraint(
        lambda value: np.isscalar(value) == np.isscalar(default) and value == default,
        f"{default}, since other values are not supported ({hint})",
    )


_NONE = _require_one_of(None)
_BOOLEAN = _require_type(bool | np.bool_, "True or False")
_FRACTION = Constraint(
    lambda value: isinstance(value, float | np.floating) and 0 < value <= 1, "a fraction in (0, 1]"
)
_POSITIVE_FLOAT = Constraint(
    lambda value: isinstance(value, float | np.floating) and 0 < value < math.inf,
    "a positive fraction, which may exceed 1.0",
)
_VECTOR = Constraint(lambda value: np.ndim(value) == 1, "a list of indices, names or booleans")
_DIRECTIONS = Constraint(_has_valid_directions, "a list of -1, 0 or 1, a dict of those by column")
_NONZERO = Constraint(lambda value: _is_integer(value) and value != 0, "a nonzero integer")
_RANDOM_STATE = _require_type(np.random.RandomState, "a RandomState")
_PRUNING_HINT = "use min_samples_leaf, max_depth or max_leaf_nodes for smaller trees"

_CONSTRAINTS: dict[str, Constraint] = {
    "n_estimators": _require_integer(1, MAX_TREES),
    "splitter": _require_one_of(*SPLITTERS),
    "max_features": _require_integer(1) | _FRACTION | _require_one_of(OOB, *FEATURE_RULES, None),
    "redraw_features": _BOOLEAN,
    "min_samples_split": _require_integer(2) | _FRACTION | _require_one_of(OOB),
    "min_samples_leaf": _require_integer(1) | _FRACTION,
    "min_weight_fraction_leaf": _require_number(0.5),
    "max_depth": _require_integer(1) | _NONE,
    "max_leaf_nodes": _require_integer(2) | _NONE,
    "bootstrap": _BOOLEAN,
    "max_samples": _require_integer(1, MAX_ROWS) | _POSITIVE_FLOAT | _require_one_of(OOB, None),
    "categorical_features": _VECTOR | _require_one_of("from_dtype", None),
    "category_order": _require_one_of("in_bag", "global"),
    "max_bins": _require_integer(2) | _require_one_of(OOB, None),
    "monotonic_cst": _DIRECTIONS | _NONE,
    "class_weight": _require_type(dict, "a dict") | _require_one_of(*BALANCED, None),
    "trend_weight": _require_number(1) | _require_one_of(OOB),
    "n_iter_no_change": _require_integer(1) | _NONE,
    "tol": _require_number(1),
    "warm_start": _BOOLEAN,
    "oob_score": _BOOLEAN | Constraint(callable, "a function of y_true and y_pred"),
    "random_state": _require_integer(0, 2**32 - 1) | _RANDOM_STATE | _NONE,
    "n_jobs": _NONZERO | _NONE,
    "verbose": _BOOLEAN | _require_integer(0) | _NONE,
    "ccp_alpha": _require_default(0.0, _PRUNING_HINT),
    "min_impurity_decrease": _require_default(0.0, _PRUNING_HINT),
}


def check_count(name: str, value: object, minimum: int = 1) -> None:
    if not (isinstance(value, int | np.integer) and value >= minimum):
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}.")


def check_parameters(values: Mapping[str, object], classify: bool) -> None:
    criteria = ("gini", "entropy", "log_loss") if classify else ("squared_error",)
    constraints = _CONSTRAINTS | {"criterion": _require_one_of(*criteria)}
    for name, (is_valid, allowed) in constraints.items():
        if name in values and not is_valid(values[name]):
            raise ValueError(f"{name} must be {allowed}; got {values[name]!r}.")
    if _is_integer(values.get("max_samples")) and values["max_samples"] == 1:
        raise ValueError("max_samples=1 samples one row per tree. For all rows, write 1.0.")


def make_cache_key(values: Iterable[object]) -> str:
    """Distinguish 1 from 1.0, unlike a hash, and long arrays, which their repr abbreviates."""
    return repr([value.tolist() if hasattr(value, "tolist") else value for value in values])


def get_textbook_rules(classify: bool) -> dict[str, Any]:
    """Return the `max_features` and `min_samples_split` that Breiman recommends."""
    if classify:
        return {"max_features": "sqrt", "min_samples_split": 2}
    return {"max_features": "third", "min_samples_split": 6}


def get_mtry_candidates(classify: bool, n_features: int) -> list[int]:
    """Return the textbook mtry times 1, 2 and 5, as distinct feature counts, ascending."""
    rule = get_textbook_rules(classify)["max_features"]
    unrounded = FEATURE_RULES[rule](n_features)
    multiples = (min(round(factor * unrounded), n_features) for factor in (2, 5))
    return sorted({count_features(rule, n_features), *multiples})


def count_features(max_features: float | str | None, n_features: int) -> int:
    """Return mtry, the number of candidate features per split."""
    if isinstance(max_features, str):
        return max(int(FEATURE_RULES[max_features](n_features)), 1)
    return min(_resolve_count(max_features, n_features, math.floor), n_features)


def count_groups(table: TrainingTable) -> int:
    return int(table.groups.max()) + 1 if len(table.groups) else 0


def count_sampling_units(table: TrainingTable) -> int:
    """Return the number of sampling units: groups if there are any, otherwise rows."""
    return count_groups(table) or len(table.X)


def get_max_bins(parameters: ForestParameters) -> int | None:
    """Return None for "oob": cuts are exact unless the pilot selects a bin count."""
    return None if isinstance(parameters.max_bins, str) else parameters.max_bins


def get_sample_size(parameters: ForestParameters, table: TrainingTable) -> int:
    n_units = count_sampling_units(table)
    max_samples = None if isinstance(parameters.max_samples, str) else parameters.max_samples
    size = _resolve_count(max_samples, n_units, math.floor)
    if size > MAX_ROWS:
        raise ValueError(f"max_samples must give at most {MAX_ROWS:,} draws; got {size:,}.")
    if size > n_units and len(table.groups):
        raise ValueError(f"max_samples must be at most the {n_units} groups; got {size}.")
    if size > n_units and not parameters.bootstrap:
        raise ValueError(
            f"Without bootstrap, max_samples must be at most the {n_units} rows; got {size}."
        )
    return size


def has_oob_rows(parameters: ForestParameters, table: TrainingTable) -> bool:
    return bool(parameters.bootstrap) or get_sample_size(parameters, table) < count_sampling_units(
        table
    )


def make_tree_params(parameters: ForestParameters, table: TrainingTable) -> TreeParams:
    n_rows, n_features = table.X.shape
    n_groups, n_draws = count_groups(table), get_sample_size(parameters, table)
    mean_sample_rows = n_draws * n_rows / (n_groups or n_rows)
    entropy = parameters.criterion in ("entropy", "log_loss")
    return TreeParams(
        sample_size=n_draws,
        replace=bool(parameters.bootstrap),
        n_groups=n_groups,
        max_features=count_features(parameters.max_features, n_features),
        redraw_features=bool(parameters.redraw_features),
        min_samples_leaf=min(
            _resolve_count(parameters.min_samples_leaf, n_rows, math.ceil), MAX_ROWS
        ),
        min_weight_leaf=float(parameters.min_weight_fraction_leaf * mean_sample_rows),
        splitter=SPLITTERS.index(parameters.splitter),
        entropy=entropy,
        scores_by_class=entropy or table.n_classes > 2,
        is_monotonic=any(table.directions),
    )


def make_stopping_params(parameters: ForestParameters, table: TrainingTable) -> StoppingParams:
    assert not isinstance(parameters.min_samples_split, str), "the pilot resolves 'oob' first"
    return StoppingParams(
        _resolve_count(parameters.min_samples_split, len(table.X), math.ceil),
        parameters.max_depth or NO_LIMIT,
        parameters.max_leaf_nodes or NO_LIMIT,
    )


def _resolve_count(value: float | None, total: int, rounding: Callable[[float], int]) -> int:
    """Convert an integer, a fraction of `total`, or None (all) to a count."""
    if value is None:
        return total
    return int(value) if _is_integer(value) else max(rounding(round(value * total, 6)), 1)
