"""`monotonic_cst`, resolved against the training columns."""

from collections.abc import Sequence

from .._kernels.layout import Array
from .columns import ColumnKind, Label
from .schema import Schema

type MonotonicConstraints = dict[Label, int] | Sequence[int] | Array | None


def resolve_directions(
    constraints: MonotonicConstraints, schema: Schema, n_classes: int
) -> list[int]:
    """Return each feature's constraint: -1, 0 or 1."""
    names = schema.names
    if constraints is None:
        return [0] * len(names)
    if isinstance(constraints, dict):
        if unknown := [name for name in constraints if name not in names]:
            raise ValueError(f"monotonic_cst has keys that are not columns of X: {unknown[:10]}.")
        constraints = [constraints.get(name, 0) for name in names]
    if len(constraints) != len(names):
        raise ValueError(
            f"monotonic_cst must have one value for each of the {len(names)} features;"
            f" got {len(constraints)}."
        )
    for name, kind, direction in zip(names, schema.kinds, constraints, strict=True):
        if direction and kind == ColumnKind.CATEGORY:
            raise ValueError(
                f"monotonic_cst must be 0 for the unordered categorical column {name!r}; got"
                f" {direction}. To constrain it, use pd.Categorical(values, levels, ordered=True)."
            )
    if any(constraints) and n_classes > 2:
        raise ValueError(f"monotonic_cst supports at most 2 classes; y has {n_classes}.")
    return [int(direction) for direction in constraints]
