"""Compressed arrays: a .npy header, then one length-prefixed Zstandard frame per block.

A block is byte-shuffled: all first bytes of its elements, then all second bytes, and so on. That
separates the incompressible low bytes of floats from the rest.
"""

from collections.abc import Iterator
from compression import zstd
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from .._kernels.layout import Array

type Arrays = dict[str, Array]

BLOCK_LENGTH = 2**16  # elements
MAX_COMPRESSION_RATIO = 100  # bounds the memory of `load` by a multiple of the file size
LENGTH_BYTES = 8


def write_array(file: BinaryIO, array: Array) -> None:
    array = np.ascontiguousarray(array)
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
    for block in _split_into_blocks(array):
        # Padding keeps a constant array within the ratio that `read_array` accepts.
        frame = zstd.compress(block.T.tobytes()).ljust(block.size // MAX_COMPRESSION_RATIO + 1)
        file.write(len(frame).to_bytes(LENGTH_BYTES, "little") + frame)


def read_array(file: BinaryIO) -> Array:
    npy.read_magic(file)
    shape, _, dtype = npy.read_array_header_1_0(file)
    if dtype.hasobject:
        raise ValueError(f"an array has dtype {dtype}, which contains Python objects.")
    array = np.empty(shape, dtype)  # untouched pages use no memory
    for block in _split_into_blocks(array):
        frame = file.read(int.from_bytes(file.read(LENGTH_BYTES), "little"))
        if block.size > MAX_COMPRESSION_RATIO * len(frame):
            raise ValueError(f"a frame of {len(frame)} bytes declares {block.size} bytes of data.")
        shuffled = zstd.ZstdDecompressor().decompress(frame, max_length=block.size)
        block.T[:] = np.frombuffer(shuffled, np.uint8).reshape(block.T.shape)
    return array


def _split_into_blocks(array: Array) -> Iterator[Array]:
    """Yield views of the array's bytes, of shape (elements, itemsize)."""
    octets = array.reshape(-1).view(np.uint8).reshape(-1, array.itemsize)
    for start in range(0, len(octets), BLOCK_LENGTH):
        yield octets[start : start + BLOCK_LENGTH]
