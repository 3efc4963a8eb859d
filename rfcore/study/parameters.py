"""Check the values in a chapter's parameters cell, so that an error names the parameter."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any

from rfcore._formatting import format_list
from rfcore.study.datasets import Dataset
from rfcore.table_io.options import InputError, quote

type Check = Callable[[Any], bool]

MIN_TREES = 10  # with fewer, many rows have no OOB prediction


def check_parameters(namespace: Mapping[str, Any]) -> None:
    """Check each known name in a notebook's `globals()`, which must include its `data`."""
    data: Dataset = namespace["data"]
    forest_names, feature_names = data.Forest().get_params(), map(quote, data.X.columns)
    rules: dict[str, tuple[Check, str]] = {
        "seeds": (_accept_list(_accept_integer(0, 2**32 - 1)), "a list of seeds, such as [1, 2]"),
        "n_trees": (_accept_integer(MIN_TREES), f"an integer of at least {MIN_TREES}"),
        "n_shown": (_accept_integer(1), "a positive integer"),
        "node_sizes": (_accept_list(_accept_integer(1)), "a list of positive integers"),
        "mtrys": (
            _accept_list(_accept_integer(1, data.p), is_optional=True),
            f"None or a list of integers from 1 to p={data.p}",
        ),
        "fractions": (
            _accept_list(lambda value: isinstance(value, Real) and 0 < float(value) <= 1),
            "a list of numbers above 0 and at most 1, such as [0.5, 1.0]",
        ),
        "features": (
            _accept_list(lambda name: name in list(data.X.columns), is_optional=True),
            f"None or a list of feature names, from {format_list(feature_names, 8)}",
        ),
        "grid": (
            lambda grid: (
                isinstance(grid, dict)
                and set(grid) <= set(forest_names) - {"n_estimators", "random_state"}
                and all(map(_accept_list(lambda _: True), grid.values()))
            ),
            "a dict from a forest's parameter to a list of values, such as {'max_depth': [8, 30]}",
        ),
    }
    for name, (is_valid, expected) in rules.items():
        if name in namespace and not is_valid(value := namespace[name]):
            raise InputError(f"{name} must be {expected}; got {value!r}.")


def _accept_integer(low: int, high: float = inf) -> Check:
    return lambda value: isinstance(value, Integral) and low <= int(value) <= high


def _accept_list(is_valid_item: Check, is_optional: bool = False) -> Check:
    """Accept a non-empty list without duplicates."""

    def is_valid(items: Any) -> bool:
        if not isinstance(items, list | tuple | range):
            return is_optional and items is None
        return 0 < len(items) == len(set(map(repr, items))) and all(map(is_valid_item, items))

    return is_valid
