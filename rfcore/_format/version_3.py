"""Decoding of the splits and leaves of format version 3: one array per field, bit-packed.

Child indices are not stored. Nodes are numbered depth first, so one `is_split` bit per node
determines the tree's structure.
"""

from itertools import pairwise

import numpy as np

from .._ensemble.tree_arrays import find_leaf_starts
from .._kernels.layout import IF_MISSING, LEAF, LEFT, RIGHT, SPLIT, Array
from .arrays import Arrays

_INTEGER_FIELDS = {"leaf_examples": "example", "leaf_sizes": "size", "leaf_outputs": "output"}


def read_nodes(arrays: Arrays) -> tuple[Array, Array]:
    splits = np.empty(len(arrays["thresholds"]), SPLIT)
    splits["threshold"] = arrays["thresholds"]
    splits["feature"] = _unpack_integers(arrays["features"])
    leaves = np.empty(len(arrays["leaf_sizes"]), LEAF)
    is_one = _unpack_bits(arrays["leaf_is_one"], len(leaves))
    leaves["value"][is_one], leaves["value"][~is_one] = 1, arrays["leaf_values"]
    leaves["continues"] = _unpack_bits(arrays["leaf_continues"], len(leaves))
    for name, field in _INTEGER_FIELDS.items():
        leaves[field] = _unpack_integers(arrays[name])

    is_split = np.unpackbits(arrays["is_split"]).view(bool)
    for start, stop in pairwise(arrays["starts"]):
        tree_splits = splits[start[0] : stop[0]]
        leaf_starts = find_leaf_starts(leaves[start[1] : stop[1]])
        structure, is_split = np.split(is_split, [len(tree_splits) + len(leaf_starts)])
        _link_children(structure, leaf_starts, tree_splits["children"])
    children, go_right = splits["children"], _unpack_bits(arrays["missing_go_right"], len(splits))
    children[:, IF_MISSING] = np.where(go_right, children[:, RIGHT], children[:, LEFT])
    return splits, leaves


def _link_children(is_split: Array, leaf_starts: Array, children: Array) -> None:
    """Fill `children`. The left child is the next node; the right, the next at equal stack size."""
    steps = np.where(is_split, 1, -1)
    stack_size = np.cumsum(steps) - steps  # right children not yet visited
    if steps.sum() != -1 or stack_size.min() < 0:
        raise ValueError("Invalid model: is_split does not describe a binary tree.")
    integers = np.empty(len(is_split), np.int32)
    integers[is_split], integers[~is_split] = np.arange(len(children)), ~leaf_starts
    order = stack_size.astype(np.min_scalar_type(stack_size.max())).argsort(kind="stable")
    next_at_same_size = np.empty_like(integers)
    next_at_same_size[order[:-1]] = integers[order[1:]]
    children[:, LEFT], children[:, RIGHT] = integers[1:][is_split[:-1]], next_at_same_size[is_split]


def _unpack_bits(packed: Array, count: int) -> Array:
    return np.unpackbits(packed)[:count].view(bool)


def _unpack_integers(octets: Array) -> Array:
    """Decode one integer per row of little-endian bytes."""
    integers = np.zeros(len(octets), np.uint32)
    for byte_index, column in enumerate(octets.T):
        integers |= column.astype(np.uint32) << 8 * byte_index
    return integers
