"""The data that kernels read and write: named tuples of flat arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # an element of a structured array; in compiled code its fields are attributes

MISSING = 0  # the rank code of a missing value; other codes start at 1
NUMERIC = -1  # `first_level` of a column whose order is the same in every tree
ROW_PADDING = 64  # bytes that may be read past the last row of `TrainingTable.codes`
BEST, RANDOM, CONDITIONAL = range(3)  # split rules
LEFT, RIGHT, IF_MISSING = range(3)  # indices into a split's `children`

COLUMN = np.dtype(
    [
        ("offset", "u4"),  # byte offset of its code within a row of `TrainingTable.codes`
        ("mask", "u4"),  # selects its code from the 32-bit word at `offset`
        ("n_codes", "i4"),
        ("first_level", "i4"),  # its offset in a tree's `level_scores`, or NUMERIC
        ("first_value", "i8"),  # its offset in `TrainingTable.bin_min` and `bin_max`
        ("has_missing", "?"),
        ("is_identifier", "?"),  # a category whose rare levels must not be scored
        ("read_from_rows", "?"),  # too many distinct values for `bin_min`: read them from X
        ("direction", "i1"),  # its monotonic constraint: -1, 0 or 1
    ],
    align=True,
)


class TrainingTable(NamedTuple):
    """The training data. Split search reads rank codes; fitted trees read `X`."""

    X: Array  # float64; a category is its level index, and a missing value is NaN
    codes: Array  # packed bytes, row-major; each code has the minimum width for its column
    row_bytes: int
    columns: Array  # COLUMN
    has_missing: bool
    bin_min: Array  # the minimum value of each code
    bin_max: Array  # the maximum; the same array unless values are binned
    categorical: Array  # indices of the features whose levels each tree orders
    levels: Array  # (rows, categorical): level index plus the column's `first_level`
    level_offsets: Array  # the `offset` of each categorical feature
    n_levels: int
    target: Array  # float64; a class is its index
    winsorized_target: Array  # winsorized, so that outliers do not mask the other rows' signal
    has_outliers: bool
    n_classes: int  # 0 for regression
    weights: Array  # empty if all weights are equal
    row_order: Array  # row indices sorted by class: the scan requires contiguous classes
    groups: Array  # group index by row, in order of first appearance; empty without groups
    group_order: Array  # row indices sorted by group

    @property
    def directions(self) -> list[int]:
        return self.columns["direction"].tolist()


class ScoringTargets(NamedTuple):
    """What predictions for the training rows are scored against."""

    values: Array
    weights: Array
    classify: bool


class TreeParams(NamedTuple):
    """How each tree is sampled and each split chosen."""

    sample_size: int  # number of draws: of groups if `n_groups` > 0, else of rows
    replace: bool
    n_groups: int  # 0 without groups
    max_features: int
    redraw_features: bool
    min_samples_leaf: int
    min_weight_leaf: float  # in units of the mean row weight
    splitter: int
    entropy: bool
    scores_by_class: bool  # False for regression, and for two-class Gini: variance on 0 and 1
    is_monotonic: bool  # some column has a nonzero `direction`


class StoppingParams(NamedTuple):
    """Growth limits. Tighter limits give exactly a pruning of the tree for looser ones."""

    min_samples_split: int
    max_depth: int
    max_leaf_nodes: int


NO_LIMIT = 2**40
STOPPING = np.dtype([(name, "i8") for name in StoppingParams._fields])  # for an array of them

# A child c >= 0 is split c, and c < 0 is leaf ~c. Both indices are relative to their tree.
SPLIT = np.dtype(
    [
        ("threshold", "<f8"),  # greater values go right
        ("children", "<i4", 3),  # LEFT, RIGHT, and IF_MISSING, which repeats one of those two
        ("feature", "<u4"),
    ]
)

# A regression leaf is one record. A classification leaf has one record per class present;
# with monotonic constraints, one per class, in class order.
# The field names of SPLIT and LEAF are keys in saved files.
LEAF = np.dtype(
    [
        ("value", "<f8"),  # the mean target, or the class fraction
        ("example", "<u4"),  # index of a row sampled from the leaf; quantiles use its target
        ("size", "<u4"),  # row count, including repeated draws
        ("output", "<u2"),  # the class index
        ("continues", "u1"),  # the next record is part of this leaf
    ]
)


class Trees(NamedTuple):
    """Fitted trees, concatenated."""

    splits: Array  # SPLIT
    leaves: Array  # LEAF
    leaf_weights: Array  # (leaf records, 1); no column if the weights equal the sizes
    starts: Array  # (trees + 1, 2): each tree's first split and first leaf
    level_scores: Array  # (trees, levels), float32: each level's target encoding
    gains: Array  # (trees, features): total impurity decrease
    first_levels: Array  # each feature's `first_level`


class Tree(NamedTuple):
    splits: Array
    leaves: Array
    level_scores: Array
    first_levels: Array


def make_read_only_view(array: Array) -> Array:
    """Return a read-only view. numba would compile writable arrays as a separate type."""
    view = array.view()
    view.flags.writeable = False
    return view


def to_row_major(matrix: Array) -> Array:
    """Return `matrix` in the layout that kernels expect: read-only and C-contiguous."""
    return make_read_only_view(np.ascontiguousarray(matrix))
